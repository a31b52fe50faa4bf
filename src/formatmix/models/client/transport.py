"""One HTTP exchange with a deadline and a limit on its size. Only a command that sends something imports this."""

import asyncio
import json
from collections.abc import Mapping
from contextlib import suppress
from ipaddress import ip_address, ip_network
from typing import Any, NamedTuple
from urllib.request import getproxies, proxy_bypass

import aiohttp
from yarl import URL

from formatmix import __version__
from formatmix.core.errors import InputError
from formatmix.models.client.failures import FailedAttempt, Trouble
from formatmix.models.client.wire import read_reply
from formatmix.models.protocol import Reply

MAX_REPLY_BYTES = 4 * 2**20

_CONNECT_SECONDS = 5
_NEVER_PROXIED = ("localhost", "127.0.0.1", "::1")


class HttpAnswer(NamedTuple):
    status: int
    headers: Mapping[str, str]
    content: bytes


class Transport:
    """The connections to one server. `headers` hold its key, and go with every request."""

    def __init__(self, url: str, headers: dict[str, str]) -> None:
        try:
            self._url = URL(url)
        except ValueError:
            raise InputError("a server's URL holds characters that no URL has") from None
        # The key must not be among the session's default headers. aiohttp copies those into the CONNECT request,
        # which a proxy reads in clear text.
        self._headers = headers
        proxy = _proxy_for(self._url)
        self._http = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            headers={"User-Agent": f"formatmix/{__version__}"},
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(sock_connect=_CONNECT_SECONDS),
            proxy=proxy,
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
        data: object = body
        if isinstance(body, dict):
            data = aiohttp.BytesPayload(json.dumps(body).encode(), content_type="application/json")
        try:
            # The deadline covers the whole exchange, because keep-alive lines would defeat a read time-out.
            async with (
                asyncio.timeout(seconds),
                self._http.request(method, url, data=data, headers=self._headers, allow_redirects=False) as response,
            ):
                return HttpAnswer(response.status, response.headers, await _read(response, limit))
        except aiohttp.ClientConnectorError as error:
            whom = " to the proxy" if isinstance(error, aiohttp.ClientProxyConnectionError) else ""
            raise FailedAttempt(Trouble.UNREACHABLE, f"cannot connect{whom}: {error.os_error}", tokens=(0, 0)) from None
        except aiohttp.ConnectionTimeoutError:
            raise FailedAttempt(Trouble.UNREACHABLE, f"cannot connect in {_CONNECT_SECONDS} s", tokens=(0, 0)) from None
        except TimeoutError:
            raise FailedAttempt(Trouble.TIMEOUT, f"no reply in {seconds:g} s") from None
        except aiohttp.ClientHttpProxyError as error:
            refusal = f"the proxy refused the connection with HTTP {error.status}: {error.message}"
            raise FailedAttempt(Trouble.FOREIGN, refusal, tokens=(0, 0)) from None
        except aiohttp.ClientResponseError as error:
            raise FailedAttempt(Trouble.FOREIGN, f"the answer is not HTTP: {error.message}") from None
        except aiohttp.InvalidURL:
            raise FailedAttempt(Trouble.MISCONFIGURED, "the URL is not valid", tokens=(0, 0)) from None
        except aiohttp.ClientPayloadError:
            raise FailedAttempt(Trouble.BROKEN, "the connection broke in the middle of the reply") from None
        except (aiohttp.ClientError, OSError):
            raise FailedAttempt(Trouble.FOREIGN, "the connection was closed without an answer") from None

    async def close(self) -> None:
        await self._http.close()


def _proxy_for(url: URL) -> URL | None:
    """The proxy that the environment names for this server.

    aiohttp's own `trust_env` would look it up in a thread for each request, and would send the passwords in .netrc.
    """
    settings = getproxies()
    named = settings.get(url.scheme, "").strip()
    if not named or _is_exempt(url, settings.get("no", "")):
        return None
    with suppress(ValueError):
        proxy = URL(named if "://" in named else f"http://{named}")
        if proxy.scheme in ("http", "https") and proxy.host:
            return proxy
    # The value is not shown, because it may hold a password.
    raise InputError(f"{url.scheme.upper()}_PROXY must have the form HOST:PORT, http://HOST:PORT or https://HOST:PORT")


def _is_exempt(url: URL, no_proxy: str) -> bool:
    host = url.host or ""
    if host in _NEVER_PROXIED or proxy_bypass(host) or proxy_bypass(f"{host}:{url.port}"):
        return True
    # Clusters often list whole networks, such as 10.0.0.0/8, which the standard library does not read.
    for entry in no_proxy.split(","):
        with suppress(ValueError):
            if ip_address(host) in ip_network(entry.strip(), strict=False):
                return True
    return False


async def _read(response: aiohttp.ClientResponse, limit: int) -> bytes:
    content = bytearray()
    while chunk := await response.content.readany():
        content += chunk
        if len(content) > limit:
            raise FailedAttempt(Trouble.REFUSED, f"the reply is larger than the limit of {limit // 2**20} MiB")
    return bytes(content)
