"""The command that repeats a stage, for its manifest."""

import shlex
from collections.abc import Collection, Sequence
from os import PathLike, fspath
from typing import Any

from formatmix.core.settings import flag_name, members
from formatmix.models.config import public_name


def repeat_command(words: Sequence[object], *settings: Any, always: Collection[str] = ()) -> str:
    """`formatmix` and the words, then a flag for each setting that is not its default or is named in `always`."""
    line = ["formatmix", *map(_text, words)]
    for declared, value in (member for each in settings for member in members(each)):
        usual = value == declared.default and declared.name not in always
        if usual or value is None or declared.metadata.get("once"):
            continue
        flag = f"--{flag_name(declared)}"
        values = value if isinstance(value, tuple) else [value]
        for one in [",".join(map(str, values))] if values and declared.metadata.get("commas") else values:
            if isinstance(one, bool):
                line.append(flag if one else f"{flag}=false")
            else:
                line += [f"{flag}={_text(one)}"] if _text(one).startswith("-") else [flag, _text(one)]
    return shlex.join(line)


def _text(value: Any) -> str:
    return public_name(fspath(value) if isinstance(value, PathLike) else str(value))
