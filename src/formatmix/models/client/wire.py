"""The chat completions format as servers really speak it: the fields of a request, and the reply."""

import json
import math
import re
from collections.abc import Collection, Mapping
from typing import Any

from formatmix.models.client.failures import FailedAttempt, Trouble, describe_error, read_failure
from formatmix.models.client.loose_json import as_count, as_object, as_string, first_of, parse_json
from formatmix.models.config import Options
from formatmix.models.protocol import Reply, Request
from formatmix.pretrained.reasoning import marks_of

_UNSUPPORTED = re.compile(r"unsupported|not supported|deprecated", re.IGNORECASE)
_TEMPLATE_FIELDS = "chat_template_kwargs"
SERVICE_SWITCHES = frozenset({"thinking", "enable_thinking", "reasoning"})
THINKING_SWITCHES = SERVICE_SWITCHES | {_TEMPLATE_FIELDS}
_SCHEMA_MODE = "json_schema"
_ABOUT_THE_SCHEMA = re.compile(r"response[ _]format|schema|grammar|guided|structured[ _]output", re.IGNORECASE)
# The most that OpenAI and vLLM return.
_TOP_LOGPROBS = 20
# Gemini ends with "content_filter: PROHIBITED_CONTENT" and the like, and gateways pass on its native reasons.
_FILTERED = ("content_filter", "sensitive", "safety", "recitation", "prohibited_content", "blocklist", "spii")
_UNFINISHED = ("abort", "error", "insufficient_system_resource", "function_call_filter")
# Gemma 4 opens its reasoning with "<|channel>thought". Once the marks are stripped, nothing shows where it ends.
_STRIPPED_REASONING = re.compile(r"thought\n\S")
_CUT_OFF = ("length", "model_length", "max_tokens")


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
        # Only the vLLM that formatmix starts is known not to use xgrammar.
        hook = None if options.engine == "vllm" else _without_length_limit
        schema = {"name": "reply", "schema": json.loads(request.schema, object_hook=hook), "strict": True}
        fields["response_format"] = {"type": _SCHEMA_MODE, _SCHEMA_MODE: schema}
    # OpenAI and DeepSeek refuse this mode unless the prompt names it.
    elif (request.json or request.schema) and "json" in request.prompt.lower():
        fields["response_format"] = {"type": "json_object"}
    # Sampling that the user set is never left out, also where the server refused it in an earlier command.
    left_out = {name for name in refused if name not in options.sampling}
    fields |= _thinking_switches(options)
    fields = {name: value for name, value in fields.items() if name not in left_out}
    # The user's own template variables are added to ours, while their other fields replace ours.
    template_fields = as_object(fields.get(_TEMPLATE_FIELDS)) | as_object(options.extra.get(_TEMPLATE_FIELDS))
    fields |= options.extra
    if template_fields:
        fields[_TEMPLATE_FIELDS] = template_fields
    return fields


def _without_length_limit(schema: dict[str, Any]) -> dict[str, Any]:
    """xgrammar, the default of vLLM and SGLang, forbids quotes, backslashes and line breaks under `maxLength`."""
    if schema.get("type") == "string":
        schema.pop("maxLength", None)
    return schema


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
    if as_object(fields.get("response_format")).get("type") == _SCHEMA_MODE and _ABOUT_THE_SCHEMA.search(fault.message):
        return _SCHEMA_MODE
    # A server that takes only one of top_p and temperature names both, and top_p matters less.
    for field in sorted(fields, key=lambda name: name != "top_p"):
        if re.search(rf"\b{re.escape(field)}\b", fault.message):
            return field
    return None


def can_do_without(field: str, fault: FailedAttempt, options: Options) -> bool:
    """Whether the request may be sent again without a refused field. A field that the user set is never dropped."""
    if field == "max_tokens":
        return "max_completion_tokens" in fault.message and bool(_UNSUPPORTED.search(fault.message))
    if field == _SCHEMA_MODE:
        return "response_format" not in options.extra
    optional = field in ("temperature", "top_p", "response_format") or field in THINKING_SWITCHES
    return optional and field not in options.sampling | options.extra


def read_reply(status: int, headers: Mapping[str, str], content: bytes) -> Reply:
    """Raise a FailedAttempt unless the response is a finished completion."""
    body = parse_json(content)
    if status != 200 or as_object(body).get("error"):
        raise read_failure(status, headers, content)
    if not (choice := as_object(first_of(as_object(body).get("choices")))):
        if "html" in headers.get("Content-Type", ""):
            raise FailedAttempt(
                Trouble.FOREIGN, "the URL gave a web page and no chat completion; it usually ends in /v1"
            )
        raise FailedAttempt(Trouble.BROKEN, f"the reply is not a chat completion: {describe_error(body, content)}")

    usage = as_object(body.get("usage"))
    tokens = _billed_tokens(usage)
    known_tokens = tokens if any(tokens) else None
    ending = as_string(choice.get("finish_reason")).partition(":")[0].strip().lower()
    if ending in _FILTERED:
        raise FailedAttempt(Trouble.REFUSED, "the server's content filter blocked the reply", tokens=known_tokens)
    finish_reason = "length" if ending in _CUT_OFF else "stop"
    text = _text(as_object(choice.get("message")), finish_reason)
    if text is None:
        raise FailedAttempt(Trouble.BROKEN, "the reply has no content", tokens=known_tokens)
    if choice.get("error") or ending in _UNFINISHED:
        raise FailedAttempt(Trouble.BROKEN, "the server broke the reply off", tokens=known_tokens)
    if _STRIPPED_REASONING.match(text):
        cause = "the server joins the reasoning to the answer: start it with --reasoning-parser gemma4"
        raise FailedAttempt(Trouble.REFUSED, cause, tokens=known_tokens)
    return Reply(
        marks_of(text).tagged(text),
        finish_reason,
        *tokens,
        model=as_string(body.get("model")),
        reasoning_tokens=as_count(as_object(usage.get("completion_tokens_details")).get("reasoning_tokens")),
        next_tokens=_next_tokens(choice),
    )


def _billed_tokens(usage: dict[str, Any]) -> tuple[int, int]:
    prompt_tokens = as_count(usage.get("prompt_tokens"))
    # Some providers count reasoning only in the total.
    rest_of_total = as_count(usage.get("total_tokens")) - prompt_tokens
    return prompt_tokens, max(as_count(usage.get("completion_tokens")), rest_of_total)


def _next_tokens(choice: dict[str, Any]) -> tuple[tuple[str, float], ...]:
    """The likeliest first tokens of the reply with their probabilities, where the server lists them."""
    first_position = as_object(first_of(as_object(choice.get("logprobs")).get("content")))
    listed = first_position.get("top_logprobs")
    entries = map(as_object, listed if isinstance(listed, list) else ())
    return tuple(
        (as_string(entry.get("token")), math.exp(min(entry["logprob"], 0)))
        for entry in entries
        if isinstance(entry.get("logprob"), float | int) and not math.isnan(entry["logprob"])
    )


def _text(message: dict[str, Any], finish_reason: str) -> str | None:
    """The reply, with any reasoning before it in <think> tags. None where the server sent no content at all."""
    content = message.get("content")
    if isinstance(content, list):
        content = "".join(as_string(as_object(part).get("text")) for part in content)
    text = as_string(content) or as_string(message.get("refusal"))
    reasoning = as_string(message.get("reasoning")) or as_string(message.get("reasoning_content"))
    is_cut_off = finish_reason == "length"
    if reasoning and is_cut_off and not text:
        return f"<think>{reasoning}"
    if reasoning:
        return f"<think>{reasoning}</think>{text}"
    return text if text or content == "" or is_cut_off else None
