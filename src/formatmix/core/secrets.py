"""Finds keys and passwords, and hides them in text and in request fields."""

import re
from collections.abc import Iterable, Iterator, Mapping

from pydantic import JsonValue

HIDDEN = "[hidden]"
SECRET_PARAMETER = re.compile(r"key|token|secret|sig|auth|pass|code|cred", re.IGNORECASE)
LIKE_A_KEY = re.compile(r"(sk-|hf_)[\w-]{5,}|(?=.*\d)[\w-]{24,}")

# Narrower than a URL's parameters, because `eos_token` and `design` are ordinary request fields.
_SECRET_FIELD = re.compile(
    r"(key|secret|password|auth|authorization|credentials?|(^|access|auth|api|bearer|hf|session)[_-]?token)$",
    re.IGNORECASE,
)
_PREFIXED_KEY = re.compile(r"(?<![\w-])(sk-|hf_(?=[A-Za-z0-9]{20}))[\w-]{5,}")
_LOGIN = re.compile(r"(?<=://)\S*(?=@)|(?<=@)[^\s:/@]+:(?!//)\S+(?=@)")
_QUERY = re.compile(r"(://[^\s?]*\?)[^\s'\"]+")


def hide_secrets(message: str, arguments: Iterable[str] = ()) -> str:
    """Any message without the logins and queries of its URLs, and without words that start as keys do.

    Pass the command's `arguments` too: only they show where a password with a space in it ends.
    """
    logins = [argument.partition("://")[2].rpartition("@")[0] for argument in arguments]
    if known := any_spelling(login for login in logins if " " in login):
        message = known.sub(HIDDEN, message)
    return _PREFIXED_KEY.sub(HIDDEN, _QUERY.sub(rf"\1{HIDDEN}", _LOGIN.sub(HIDDEN, message)))


def any_spelling(secrets: Iterable[str]) -> re.Pattern[str] | None:
    r"""Matches the secrets as they are, and as JSON, a URL or HTML escapes them: `/` as `\/`, `%2F` or `&#x2F;`."""
    patterns = ["".join(map(_spellings, secret)) for secret in sorted(secrets, key=len, reverse=True)]
    return re.compile("|".join(patterns)) if patterns else None


def _spellings(character: str) -> str:
    if character.isascii() and character.isalnum():
        return character
    code, in_url = ord(character), "".join(f"%{byte:02x}" for byte in character.encode(errors="replace"))
    return rf"(?:\\{{0,4}}{re.escape(character)}|(?i:\\{{1,4}}u{code:04x}|{in_url}|&#x{code:x};|&#{code};))"


def secret_fields(value: JsonValue, *, is_secret: bool = False) -> Iterator[str]:
    """The keys among request fields, at any depth."""
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from secret_fields(inner, is_secret=is_secret or bool(_SECRET_FIELD.search(name)))
    elif isinstance(value, list):
        for inner in value:
            yield from secret_fields(inner, is_secret=is_secret)
    elif isinstance(value, str) and value and (is_secret or _PREFIXED_KEY.search(value)):
        yield from (value, value.removeprefix("Bearer "))


def hide_secret_fields(fields: Mapping[str, JsonValue]) -> dict[str, JsonValue]:
    secrets = set(secret_fields(dict(fields)))

    def hide(value: JsonValue) -> JsonValue:
        if isinstance(value, dict):
            return {name: hide(inner) for name, inner in value.items()}
        if isinstance(value, list):
            return [hide(inner) for inner in value]
        return HIDDEN if value in secrets else value

    return {name: hide(value) for name, value in fields.items()}
