"""A user's own chat data, as rows of a mix."""

import json
import re
from pathlib import Path
from typing import Any

from formatmix.core.errors import InputError
from formatmix.core.jsonl import read_lines
from formatmix.core.records import Message, Row

CHAT = "chat"
_CANARY = re.compile(r"canary[ _-]*(?:guid|string)|never appear in training", re.IGNORECASE)
_ROLES = {"human": "user", "gpt": "assistant"}


def has_canary(text: str) -> bool:
    return bool(_CANARY.search(text))


def _turns(record: Any) -> Any:
    """The turns of a row in OpenAI's, ShareGPT's or TRL's prompt-and-completion layout."""
    match record:
        case {"messages": list(turns)} | {"conversations": list(turns)}:
            return turns
        case {"prompt": list(prompt), "completion": list(completion)}:
            return prompt + completion
        case {"prompt": str(prompt), "completion": str(completion)}:
            return [{"role": "user", "content": prompt}, {"role": "assistant", "content": completion}]
    raise ValueError("each line must be an object with `messages`, `conversations`, or `prompt` and `completion`")


def _message(turn: Any) -> Message:
    match turn:
        case {"tool_calls": [_, *_]}:
            raise ValueError("tool calls cannot be blended")
        case {"role": str(role), "content": str(text)} | {"from": str(role), "value": str(text)}:
            return Message.model_validate({"role": _ROLES.get(role.lower(), role.lower()), "content": text})
    raise ValueError("each turn needs a `role` and a `content` that is text")


def _messages(line: bytes) -> tuple[Message, ...]:
    if has_canary(line.decode()):
        raise ValueError("it carries a canary, so its authors forbid training on it")
    messages = tuple(map(_message, _turns(json.loads(line))))
    if not any(message.role == "user" for message in messages) or messages[-1].role != "assistant":
        raise ValueError("a conversation needs a user turn, and must end with an assistant turn")
    return messages


def read_chat(path: Path) -> list[Row]:
    """Every conversation of a JSON Lines file. One bad line refuses the file, because the ratio would be wrong."""
    if not path.is_file():
        raise InputError(f"--blend {path}: no such file")
    rows = [
        Row(variant_id=f"{CHAT}/{number}", item_id=f"{CHAT}/{number}", format=CHAT, messages=messages)
        for number, messages in enumerate(read_lines(path, _messages))
    ]
    if not rows:
        raise InputError(f"--blend {path}: the file is empty")
    return rows
