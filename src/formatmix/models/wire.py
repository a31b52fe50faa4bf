"""The chat completions format as servers really speak it: the request, the reply, and what a failure means."""

import json
import math
import re
import time
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from email.utils import mktime_tz, parsedate_tz
from enum import Enum, auto
from typing import Any

from formatmix.models.config import Options
from formatmix.models.protocol import Reply, Request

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
_UNSUPPORTED = re.compile(r"unsupported|not supported|deprecated", re.IGNORECASE)
_TEMPLATE_FIELDS = "chat_template_kwargs"
SERVICE_SWITCHES = frozenset({"thinking", "enable_thinking", "reasoning"})
THINKING_SWITCHES = SERVICE_SWITCHES | {_TEMPLATE_FIELDS}
_SCHEMA_MODE = "json_schema"
_ABOUT_THE_SCHEMA = re.compile(r"response[ _]format|schema|grammar|guided|structured[ _]output", re.IGNORECASE)
# The most that OpenAI and vLLM return.
_TOP_LOGPROBS = 20
_FILTERED = ("content_filter", "sensitive")
_UNFINISHED = ("abort", "error", "insufficient_system_resource")


class Trouble(Enum):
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


def request_fields(request: Request, options: Options, refused: Collection[str]) -> dict[str, Any]:
    """All of a request but the model and the messages, without the fields that the server has refused."""
    fields: dict[str, Any] = {
        "max_completion_tokens" if "max_tokens" in refused else "max_tokens": request.max_tokens,
        "temperature": request.temperature,
        "top_p": request.top_p,
    }
    if request.candidates:
        fields |= {"logprobs": True, "top_logprobs": _TOP_LOGPROBS}
    if request.schema and _SCHEMA_MODE not in refused:
        schema = {"name": "reply", "schema": json.loads(request.schema), "strict": True}
        fields["response_format"] = {"type": _SCHEMA_MODE, _SCHEMA_MODE: schema}
    # OpenAI and DeepSeek refuse this mode unless the prompt names it.
    elif (request.json or request.schema) and "json" in request.prompt.lower():
        fields["response_format"] = {"type": "json_object"}
    # Sampling that the user set is never left out, also where the server refused it in an earlier command.
    left_out = {name for name in refused if name not in options.sampling}
    fields |= _thinking_switches(options)
    fields = {name: value for name, value in fields.items() if name not in left_out}
    template_fields = _table(fields.get(_TEMPLATE_FIELDS)) | _table(options.extra.get(_TEMPLATE_FIELDS))
    return fields | options.extra | ({_TEMPLATE_FIELDS: template_fields} if template_fields else {})


def _thinking_switches(options: Options) -> dict[str, Any]:
    """Every service's switch, because a gateway's URL does not say who is behind it. Most ignore the others'."""
    if (on := options.thinking) is None:
        return {}
    switches = {
        # vLLM, SGLang and llama.cpp. Qwen's and GLM's templates read the first name, DeepSeek's and Kimi's the second.
        _TEMPLATE_FIELDS: {"enable_thinking": on, "thinking": on},
        "thinking": {"type": "enabled" if on else "disabled"},  # DeepSeek
        "enable_thinking": on,  # DashScope
    }
    return switches if "reasoning_effort" in options.extra else switches | {"reasoning": {"enabled": on}}  # OpenRouter


def refused_field(fault: FailedAttempt, fields: Mapping[str, Any]) -> str | None:
    """The field that a refusal is about, where it is not about the prompt."""
    if fault.trouble is not Trouble.REFUSED or fault.is_about_the_prompt:
        return None
    if _table(fields.get("response_format")).get("type") == _SCHEMA_MODE and _ABOUT_THE_SCHEMA.search(fault.message):
        return _SCHEMA_MODE
    # A server that takes only one of top_p and temperature names both, and top_p matters less.
    for field in sorted(fields, key=lambda name: name != "top_p"):
        if re.search(rf"\b{re.escape(field)}\b", fault.message):
            return field
    return None


def can_do_without(field: str, fault: FailedAttempt, options: Options) -> bool:
    if field == "max_tokens":
        return "max_completion_tokens" in fault.message and bool(_UNSUPPORTED.search(fault.message))
    if field == _SCHEMA_MODE:
        return "response_format" not in options.extra
    optional = field in ("temperature", "top_p", "response_format") or field in THINKING_SWITCHES
    return optional and field not in options.sampling | options.extra


def read_reply(status: int, headers: Mapping[str, str], content: bytes) -> Reply:
    """Raise a FailedAttempt unless the response is a finished completion."""
    body = _json(content)
    if status != 200 or _table(body).get("error"):
        raise read_failure(status, headers, content)
    if not (choice := _table(_first(_table(body).get("choices")))):
        if "html" in headers.get("Content-Type", ""):
            raise FailedAttempt(
                Trouble.FOREIGN, "the URL gave a web page and no chat completion; it usually ends in /v1"
            )
        raise FailedAttempt(Trouble.BROKEN, f"the reply is not a chat completion: {_describe(body, content)}")

    usage = _table(body.get("usage"))
    prompt_tokens = _count(usage.get("prompt_tokens"))
    # Some providers count reasoning only in the total.
    tokens = (
        prompt_tokens,
        max(_count(usage.get("completion_tokens")), _count(usage.get("total_tokens")) - prompt_tokens),
    )
    ending = choice.get("finish_reason")
    if ending in _FILTERED:
        raise FailedAttempt(
            Trouble.REFUSED, "the server's content filter blocked the reply", tokens=tokens if any(tokens) else None
        )
    text = _text(_table(choice.get("message")), ending)
    if choice.get("error") or ending in _UNFINISHED or text is None:
        cause = "the reply has no content" if text is None else "the server broke the reply off"
        raise FailedAttempt(Trouble.BROKEN, cause, tokens=tokens if any(tokens) else None)
    reasoning_tokens = _count(_table(usage.get("completion_tokens_details")).get("reasoning_tokens"))
    ending = "length" if ending in ("length", "model_length") else "stop"
    model = _string(body.get("model"))
    return Reply(
        text, ending, *tokens, model=model, reasoning_tokens=reasoning_tokens, next_tokens=_next_tokens(choice)
    )


def _next_tokens(choice: dict[str, Any]) -> tuple[tuple[str, float], ...]:
    """The likeliest first tokens of the reply with their probabilities, where the server lists them."""
    first_position = _table(_first(_table(choice.get("logprobs")).get("content")))
    listed = first_position.get("top_logprobs")
    entries = map(_table, listed if isinstance(listed, list) else ())
    return tuple(
        (_string(entry.get("token")), math.exp(min(entry["logprob"], 0)))
        for entry in entries
        if isinstance(entry.get("logprob"), float | int) and not math.isnan(entry["logprob"])
    )


def _text(message: dict[str, Any], ending: object) -> str | None:
    content = message.get("content")
    if isinstance(content, list):
        content = "".join(_string(_table(part).get("text")) for part in content)
    text = _string(content) or _string(message.get("refusal"))
    if reasoning := _string(message.get("reasoning")) or _string(message.get("reasoning_content")):
        return f"<think>{reasoning}" if ending == "length" and not text else f"<think>{reasoning}</think>{text}"
    return text if text or content == "" or ending == "length" else None


def read_failure(status: int, headers: Mapping[str, str], content: bytes) -> FailedAttempt:
    body = _json(content)
    said, wait = _describe(body, content), _retry_after(headers)
    if status == 200:
        code = _count(_table(_table(body)["error"]).get("code"))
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


def _describe(body: object, content: bytes) -> str:
    if body is None:
        return content.decode(errors="replace")
    outer = _table(_first(body))
    error = _first(outer.get("error") or outer.get("detail") or body)
    # Only these fields, because a validation error also repeats the whole request.
    named = [_table(error).get(name) for name in ("message", "msg", "loc", "param", "type", "code")]
    # OpenRouter's own message is only "Provider returned error".
    named += [_table(_table(error).get("metadata")).get(name) for name in ("provider_name", "raw", "reason")]
    return " | ".join(dict.fromkeys(str(part) for part in named if part)) or str(error)


def _retry_after(headers: Mapping[str, str]) -> float | None:
    for name, unit in (("retry-after-ms", 0.001), ("Retry-After", 1)):
        try:
            if 0 <= (seconds := float(headers.get(name, "")) * unit) < math.inf:
                return seconds
        except ValueError:
            continue
    date = parsedate_tz(headers.get("Retry-After", ""))
    return max(mktime_tz(date) - time.time(), 0) if date and date[0] < 10_000 else None


def _json(content: bytes) -> Any:
    try:
        return json.loads(content.decode(errors="replace"))
    except (ValueError, RecursionError):
        return None


def _first(value: object) -> object:
    return value[0] if isinstance(value, list) and value else value


def _table(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _string(value: object) -> str:
    return value if isinstance(value, str) else ""


def _count(value: object) -> int:
    return int(value) if isinstance(value, int | float) and 0 <= value < 2**31 else 0
