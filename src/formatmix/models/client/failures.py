"""What went wrong with an attempt, read from a server's status code and its own words."""

import math
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass
from email.utils import mktime_tz, parsedate_tz
from enum import Enum, auto

from formatmix.models.client.loose_json import as_count, as_object, first_of, parse_json

_UNKNOWN_NAME = re.compile(
    r"model_not_found|(invalid|unknown|no such|not a valid|unsupported) model|pinned to"
    r"|\bmodel\b( \S+)? (is |was |does )?not (found|exist)|is not a local folder|unexpected endpoint",
    re.IGNORECASE,
)
_BAD_KEY = re.compile(r"(invalid|incorrect|valid)[ _]api[ _]key|api key (is )?(not valid|invalid)", re.IGNORECASE)
_NO_CREDIT = re.compile(
    r"insufficient[ _](balance|credit)|credit balance|arrearage|FreeTierOnly|free allocated quota"
    r"|budget limit exceeded",
    re.IGNORECASE,
)
_QUOTA = re.compile(r"insufficient[ _]quota", re.IGNORECASE)
# DashScope's limit on tokens a minute, and OpenRouter's on the cost of the requests in flight.
_PASSING_LIMIT = re.compile(r"#token-limit|allocated quota|AllocationQuota|in_flight_budget", re.IGNORECASE)
_ABOUT_THE_PROMPT = re.compile(
    r"context[ _](length|size|window)|prompt is too long|moderation|flagged|content[ _](filter|policy)"
    r"|data_?inspection|content exists risk",
    re.IGNORECASE,
)


class Trouble(Enum):
    """The kinds of failure that the retry policy tells apart."""

    BUSY = auto()
    """The server asks for less traffic."""
    UNREACHABLE = auto()
    FOREIGN = auto()
    """Something took the connection, but did not answer as a model server does."""
    TIMEOUT = auto()
    BROKEN = auto()
    """This attempt failed, and the next may not."""
    REFUSED = auto()
    """This request will never be answered."""
    MISCONFIGURED = auto()
    """The key, the URL or the model's name is wrong."""
    NO_CREDIT = auto()
    QUOTA = auto()
    """Spent credit or a limit for this minute. Services use the same words for both, so only time tells."""


@dataclass
class FailedAttempt(Exception):
    """One failed attempt. The message may hold anything that the server said, the key included."""

    trouble: Trouble
    message: str
    retry_after: float | None = None
    tokens: tuple[int, int] | None = None
    """What the attempt was billed, where that is known."""

    @property
    def is_about_the_prompt(self) -> bool:
        return bool(_ABOUT_THE_PROMPT.search(self.message))


def read_failure(status: int, headers: Mapping[str, str], content: bytes) -> FailedAttempt:
    """Classify a response that holds an error and no completion."""
    body = parse_json(content)
    said, wait = describe_error(body, content), _retry_after(headers)
    if status == 200:
        code = as_count(as_object(as_object(body)["error"]).get("code"))
        # Unless its code blames the request, the error is one provider's passing failure.
        trouble = _trouble(code if 400 <= code < 500 else 500, said, wait)
        return FailedAttempt(trouble, f"an error inside HTTP 200: {said}", wait)
    if 300 <= status < 400:
        said = f"it redirects to {headers.get('Location', '').partition('?')[0]}, and redirects are not followed"
    trouble = _trouble(status, said, wait)
    if status in (401, 403) and trouble is Trouble.MISCONFIGURED:
        hint = " (check the key, whose variable is api_key_env in formatmix.toml)"
    elif status in (404, 405):
        hint = " (check the model's name and the URL, which usually ends in /v1)"
    else:
        hint = ""
    # A model may go on writing, and billing, after a gateway has stopped waiting for it.
    tokens = None if status in (408, 504) else (0, 0)
    return FailedAttempt(trouble, f"HTTP {status}{hint}: {said}", wait, tokens)


def _trouble(status: int, said: str, retry_after: float | None) -> Trouble:
    if _NO_CREDIT.search(said) and retry_after is None:
        return Trouble.NO_CREDIT
    if status == 402 or _QUOTA.search(said):
        if retry_after is not None or _PASSING_LIMIT.search(said):
            return Trouble.BUSY
        # OpenAI uses these words only for spent credit.
        return Trouble.QUOTA if status == 429 and "openai.com" not in said else Trouble.NO_CREDIT
    if status in (429, 503, 529):
        return Trouble.BUSY
    if _ABOUT_THE_PROMPT.search(said):
        return Trouble.REFUSED
    if status < 400 or status in (401, 403, 404, 405, 407, 501) or _UNKNOWN_NAME.search(said) or _BAD_KEY.search(said):
        return Trouble.MISCONFIGURED
    if status in (502, 504):
        return Trouble.BUSY
    return Trouble.BROKEN if status >= 500 or status in (408, 409) else Trouble.REFUSED


def describe_error(body: object, content: bytes) -> str:
    """The server's own words for an error, from whichever of the usual fields it fills."""
    if body is None:
        return content.decode(errors="replace")
    outer = as_object(first_of(body))
    error = first_of(outer.get("error") or outer.get("detail") or body)
    # Only these fields, because a validation error also repeats the whole request.
    named = [as_object(error).get(name) for name in ("message", "msg", "loc", "param", "type", "code")]
    # OpenRouter's own message is only "Provider returned error".
    named += [as_object(as_object(error).get("metadata")).get(name) for name in ("provider_name", "raw", "reason")]
    return " | ".join(dict.fromkeys(str(part) for part in named if part)) or str(error)


def _retry_after(headers: Mapping[str, str]) -> float | None:
    for name, unit in (("retry-after-ms", 0.001), ("Retry-After", 1)):
        try:
            if 0 <= (seconds := float(headers.get(name, "")) * unit) < math.inf:
                return seconds
        except ValueError:
            continue
    date = parsedate_tz(headers.get("Retry-After", ""))
    # A year of five digits would overflow the conversion.
    if date is None or date[0] >= 10_000:
        return None
    return max(mktime_tz(date) - time.time(), 0)
