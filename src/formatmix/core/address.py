"""A server's URL and credentials."""

import os
import re
from base64 import b64encode
from collections.abc import Iterable, Mapping
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

from formatmix.core.errors import InputError
from formatmix.core.hashing import digest
from formatmix.core.secrets import HIDDEN, LIKE_A_KEY, SECRET_PARAMETER, any_spelling

SERVED_MODEL = re.compile(r"(.*?)@(https?://.*)", re.IGNORECASE | re.DOTALL)
"""How a served model is written: NAME@URL."""

_ROUTE = "/chat/completions"
# Shorter keys are placeholders, such as vLLM's "EMPTY", and ordinary words that a reply must keep.
_SHORTEST_KEY_IN_A_REPLY = 8
_SHORTEST_KEY_IN_AN_ERROR = 3


class Address:
    def __init__(self, url: str, key_variable: str | None = None, other_secrets: Iterable[str] = ()) -> None:
        try:
            parts = urlsplit(url.strip())
            usable = parts.scheme in ("http", "https") and (parts.hostname or "").encode("idna") and parts.port != 0
        except ValueError:
            usable = False
        if not usable:
            raise InputError("a server's URL has the form http://HOST:PORT/v1 or https://HOST/v1")
        self._key_variable = key_variable
        self._key = os.environ.get(key_variable, "").strip() if key_variable else ""
        login, _, host = parts.netloc.rpartition("@")
        self._basic = b64encode(unquote(login if ":" in login else f"{login}:").encode()).decode() if login else ""

        query = parse_qsl(parts.query)
        secrets = {self._key, self._basic, unquote(parts.password or login)}
        secrets.update(value for name, value in query if SECRET_PARAMETER.search(name))
        routing = [value for _, value in query if value not in secrets]
        # These may be keys under another name, or tell one deployment from another.
        suspects = [part for part in (*parts.path.split("/"), *routing) if LIKE_A_KEY.fullmatch(part)]
        hidden = {*secrets, *suspects, *other_secrets, parts.query}
        self._in_errors = any_spelling(secret for secret in hidden if len(secret) >= _SHORTEST_KEY_IN_AN_ERROR)
        self._in_replies = any_spelling(secret for secret in hidden if len(secret) >= _SHORTEST_KEY_IN_A_REPLY)

        base = f"{parts.scheme}://{host.lower()}{parts.path.rstrip('/').removesuffix(_ROUTE)}"
        self._base, self._query = base, parts.query
        self.target = self.route(_ROUTE)
        """Where requests go. It may hold a secret."""
        self.public = self.clean_reply(base)
        unseen = [part for part in (*routing, *suspects) if part not in secrets]
        self.unseen_digest = digest(unseen)[:16] if unseen else None
        """Tells apart URLs that differ only in what is not shown."""

    def route(self, path: str, query: Mapping[str, str] | None = None) -> str:
        """The URL of one of the server's routes. It may hold a secret."""
        both = "&".join(filter(None, (self._query, urlencode(query or {}))))
        return self._base + path + (f"?{both}" if both else "")

    def headers(self) -> dict[str, str]:
        if self._key_variable is None:
            return {"Authorization": f"Basic {self._basic}"} if self._basic else {}
        # A value that does not look like a variable's name may be the key itself.
        variable = f"the variable {self._key_variable}" if self._key_variable.isupper() else "api_key_env's variable"
        if not self._key:
            raise InputError(f"{variable} should hold the key for {self.public}, and is not set")
        if not (self._key.isascii() and self._key.isprintable()):
            raise InputError(f"{variable} holds characters that no key has")
        return {"Authorization": f"Bearer {self._key}"}

    def clean_error(self, text: str) -> str:
        return self.clean_reply(self._in_errors.sub(HIDDEN, text) if self._in_errors else text)

    def clean_reply(self, text: str) -> str:
        text = self._in_replies.sub(HIDDEN, text) if self._in_replies else text
        # JSON can hold half a surrogate pair, which no file can.
        return text.encode(errors="replace").decode()


def public_name(spec: str) -> str:
    """A model's spec without the password or query that its URL may hold. Only this form may be shown or stored."""
    served = SERVED_MODEL.fullmatch(spec)
    return f"{served[1]}@{Address(served[2]).public}" if served else spec
