"""The layouts in which a row holds a conversation: OpenAI's, ShareGPT's, TRL's prompt and completion, and Alpaca's."""

import re
from collections.abc import Iterator
from typing import Any

from formatmix.core.records import Message

ChatRow = dict[str, Any]
"""One row as its file has it, with all of its fields."""

_ROLES = {"human": "user", "gpt": "assistant", "model": "assistant", "developer": "system"}
_CANARY = re.compile(r"canary[ _-]*(?:guid|string)|never appear in training", re.IGNORECASE)
_KNOWN_FIELDS = "`messages`, `conversations`, `prompt` and `completion`, or `instruction` and `output`"


class UnknownLayoutError(ValueError):
    """A row has none of the fields that hold a conversation."""


def messages_of(row: object) -> tuple[Message, ...]:
    """A row's conversation. Raises ValueError, with the cause, where it is not plain text that ends in a reply."""
    turns = _turns(row)
    # LLaMA-Factory keeps the system prompt beside the turns.
    if isinstance(row, dict) and isinstance(row.get("system"), str) and row["system"]:
        turns = [{"role": "system", "content": row["system"]}, *turns]
    messages = tuple(map(_message, turns))
    if not any(message.role == "user" for message in messages) or messages[-1].role != "assistant":
        raise ValueError("a conversation needs a user turn, and must end with an assistant turn")
    return messages


def _turns(row: object) -> list[Any]:
    match row:
        case {"messages": list(turns)} | {"conversations": list(turns)}:
            return turns
        case {"prompt": list(prompt), "completion": list(completion)}:
            return prompt + completion
        case {"prompt": str(prompt), "completion": str(completion)}:
            return _exchange(prompt, completion)
        case {"instruction": str(instruction), "output": str(output), **others}:
            history = others.get("history") or []
            if not isinstance(history, list) or not all(isinstance(pair, list) and len(pair) == 2 for pair in history):
                raise ValueError("`history` must be a list of pairs, each a prompt and its reply")
            prompt = "\n".join(str(part) for part in (instruction, others.get("input")) if part)
            return [turn for pair in (*history, (prompt, output)) for turn in _exchange(*pair)]
    raise UnknownLayoutError(f"each row must be an object with {_KNOWN_FIELDS}")


def _exchange(prompt: object, reply: object) -> list[ChatRow]:
    return [{"role": "user", "content": prompt}, {"role": "assistant", "content": reply}]


def _message(turn: object) -> Message:
    match turn:
        case {"tool_calls": [_, *_]}:
            raise ValueError("tool calls cannot be read as text")
        case {"role": str(role), "content": content} | {"from": str(role), "value": content} if (
            text := _text_of(content)
        ) is not None:
            return Message.model_validate({"role": _role(role), "content": text})
    raise ValueError("each turn needs a `role` and a `content` that is text")


def _role(name: str) -> str:
    name = name.strip().lower()
    return _ROLES.get(name, name)


def _text_of(content: object) -> str | None:
    """A turn's text, which may be given in parts. None where it is not text alone, as with an image."""
    if isinstance(content, list) and all(
        isinstance(part, dict) and isinstance(part.get("text"), str) for part in content
    ):
        return "\n".join(part["text"] for part in content)
    return content if isinstance(content, str) else None


def with_exchange(row: ChatRow, prompt: str, reply: str) -> ChatRow:
    """A copy of a readable row, with its layout, system prompt and other fields, that holds this exchange alone."""
    for field in ("messages", "conversations"):
        if isinstance(row.get(field), list):
            return row | {field: _turns_with(row[field], prompt, reply)}
    if isinstance(row.get("prompt"), list):
        *asking, answering = _turns_with(row["prompt"] + row["completion"], prompt, reply)
        return row | {"prompt": asking, "completion": [answering]}
    if isinstance(row.get("prompt"), str) and isinstance(row.get("completion"), str):
        # A trainer joins the two strings as they are, so the spacing between them stays.
        after_prompt = row["prompt"][len(row["prompt"].rstrip()) :]
        before_reply = row["completion"][: -len(row["completion"].lstrip()) or None]
        return row | {"prompt": prompt + after_prompt, "completion": before_reply + reply}
    empty_values: dict[str, object] = {"input": "", "history": []}
    emptied = {field: empty for field, empty in empty_values.items() if row.get(field)}
    return row | emptied | {"instruction": prompt, "output": reply}


def _turns_with(turns: list[ChatRow], prompt: str, reply: str) -> list[ChatRow]:
    """The system turns, then copies of the last user turn and the last assistant turn with new texts."""
    roles = [_message(turn).role for turn in turns]
    system = [turn for turn, role in zip(turns, roles, strict=True) if role == "system"]
    last = dict(zip(roles, turns, strict=True))
    return [*system, _saying(last["user"], prompt), _saying(last["assistant"], reply)]


def _saying(turn: ChatRow, text: str) -> ChatRow:
    field = "content" if isinstance(turn.get("role"), str) else "value"
    content = [turn[field][0] | {"text": text}] if isinstance(turn[field], list) and turn[field] else text
    # Reasoning that is stored beside a reply belongs to the old question.
    reasoning = {name: "" for name in ("reasoning", "reasoning_content", "thinking") if turn.get(name)}
    return turn | reasoning | {field: content}


def has_canary(text: str) -> bool:
    """Whether the text holds the mark by which a benchmark asks to be kept out of training data."""
    return bool(_CANARY.search(text))


def strings_in(value: object) -> Iterator[str]:
    """Every string in a row, whatever its layout."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for member in value.values() if isinstance(value, dict) else value:
            yield from strings_in(member)
