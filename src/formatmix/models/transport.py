"""One HTTP exchange with a deadline and a limit on its size. Only a command that sends something imports this."""

import asyncio
import json
from collections.abc import Mapping
from typing import Any, NamedTuple
from urllib.request import getproxies, proxy_bypass

import aiohttp
from yarl import URL

from formatmix import __version__
from formatmix.core.errors import InputError
from formatmix.models.protocol import Reply
from formatmix.models.wire import FailedAttempt, Trouble, read_reply

MAX_REPLY_BYTES = 4 * 2**20

_CONNECT_SECONDS = 5


class HttpAnswer(NamedTuple):
    status: int
    headers: Mapping[str, str]
    content: bytes


class Transport:
    def __init__(self, url: str, headers: dict[str, str]) -> None:
        try:
            self._url = URL(url)
        except ValueError:
            raise InputError("a server's URL holds characters that no URL has") from None
        # aiohttp's own trust_env looks the proxy up in a thread for each request, and sends .netrc's passwords.
        host = self._url.host or ""
        direct = host in ("localhost", "127.0.0.1", "::1") or proxy_bypass(host)
        self._http = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            headers={"User-Agent": f"formatmix/{__version__}", **headers},
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(sock_connect=_CONNECT_SECONDS),
            proxy=None if direct else getproxies().get(self._url.scheme),
        )

    async def post(self, body: dict[str, Any], seconds: float) -> Reply:
        """Return the reply or raise FailedAttempt."""
        return read_reply(*await self.exchange("POST", self._url, body, seconds=seconds))

    async def exchange(
        self,
        method: str,
        url: str | URL,
        body: dict[str, Any] | aiohttp.FormData | None = None,
        *,
        seconds: float,
        limit: int = MAX_REPLY_BYTES,
    ) -> HttpAnswer:
        """Any route of the same server. Raises FailedAttempt unless a whole answer comes, whatever its status."""
        data = (
            aiohttp.BytesPayload(json.dumps(body).encode(), content_type="application/json")
            if isinstance(body, dict)
            else body
        )
        try:
            # A deadline for the whole, because keep-alive lines defeat one for each read.
            async with (
                asyncio.timeout(seconds),
                self._http.request(method, url, data=data, allow_redirects=False) as response,
            ):
                return HttpAnswer(response.status, response.headers, await _read(response, limit))
        except aiohttp.ClientConnectorError as error:
            raise FailedAttempt(Trouble.UNREACHABLE, f"cannot connect: {error.os_error}", tokens=(0, 0)) from None
        except aiohttp.ConnectionTimeoutError:
            raise FailedAttempt(Trouble.UNREACHABLE, f"cannot connect in {_CONNECT_SECONDS} s", tokens=(0, 0)) from None
        except TimeoutError:
            raise FailedAttempt(Trouble.TIMEOUT, f"no reply in {seconds:g} s") from None
        except aiohttp.ClientResponseError as error:
            raise FailedAttempt(
                Trouble.FOREIGN, f"the answer is not HTTP, or a proxy refused: {error.message}"
            ) from None
        except aiohttp.InvalidURL:
            raise FailedAttempt(Trouble.MISCONFIGURED, "the URL or its proxy's is not valid", tokens=(0, 0)) from None
        except aiohttp.ClientPayloadError:
            raise FailedAttempt(Trouble.BROKEN, "the connection broke in the middle of the reply") from None
        except (aiohttp.ClientError, OSError):
            raise FailedAttempt(Trouble.FOREIGN, "the connection was closed without an answer") from None

    async def close(self) -> None:
        await self._http.close()


async def _read(response: aiohttp.ClientResponse, limit: int) -> bytes:
    content = bytearray()
    while chunk := await response.content.readany():
        content += chunk
        if len(content) > limit:
            raise FailedAttempt(Trouble.REFUSED, f"the reply is larger than the limit of {limit // 2**20} MiB")
    return bytes(content)
