"""The command that repeats a stage, for its manifest."""

import shlex
from collections.abc import Collection, Sequence
from dataclasses import Field
from os import PathLike, fspath
from typing import Any

from formatmix.core.address import public_name
from formatmix.core.settings import flag_name, members


def repeat_command(words: Sequence[object], *settings: Any, always: Collection[str] = ()) -> str:
    """`formatmix` and the words, then a flag for each setting that is not its default or is named in `always`."""
    flags: dict[str, list[str]] = {}
    for group in settings:
        defaults = members(type(group))
        for name, (declared, value, _) in members(group).items():
            needed = value != defaults[name].value or name in always
            if needed and value is not None and not declared.metadata.get("once"):
                flags.setdefault(name, _flag_words(declared, value))
    return shlex.join(["formatmix", *map(_text, words), *(word for flag in flags.values() for word in flag)])


def _flag_words(declared: Field[Any], value: Any) -> list[str]:
    flag = f"--{flag_name(declared)}"
    if isinstance(value, bool):
        return [flag if value else f"{flag}=false"]
    texts = [_text(one) for one in (value if isinstance(value, tuple) else [value])]
    if texts and declared.metadata.get("commas"):
        texts = [",".join(texts)]
    words = []
    for text in texts:
        # On its own, a value that starts with a dash would be read as another flag.
        words += [f"{flag}={text}"] if text.startswith("-") else [flag, text]
    return words


def _text(value: Any) -> str:
    """A path or a value as it is typed, without any password in a model's URL."""
    return public_name(fspath(value) if isinstance(value, PathLike) else str(value))
