"""What follows from a settings class: keywords, TOML keys, flags and the manifest's record.

A stage declares its settings once, as a frozen dataclass with a docstring under each field. A field whose default is
itself such a class, as `layout` is, is a group: its members can also be given by their own names.
"""

import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import Field, field, fields, is_dataclass
from difflib import get_close_matches
from os import PathLike, fspath
from pathlib import Path
from typing import Any, TypeVar, get_origin

from pydantic import JsonValue, TypeAdapter, ValidationError
from pydantic_core import to_jsonable_python

from formatmix.core.errors import InputError, describe

S = TypeVar("S")
F = TypeVar("F", bound=Callable[..., Any])


def setting(default: S, *, flag: str = "", file: bool = False, commas: bool = False, once: bool = False) -> S:
    """A field that needs more said of it than its default.

    Args:
        flag: Its name as a flag, where that is not the field's. TOML files and keywords take either.
        file: It may name a file, so in a TOML file a relative path starts at that file's folder.
        commas: Several values may be typed as one, separated by commas.
        once: It concerns this call and not its result, so neither the manifest nor the repeat command holds it.
    """
    return field(default=default, metadata={"flag": flag, "file": file, "commas": commas, "once": once})


def flag_name(declared: Field[Any]) -> str:
    return str(declared.metadata.get("flag") or declared.name).replace("_", "-")


def members(settings: Any) -> Iterator[tuple[Field[Any], Any]]:
    """Each field of a settings class or instance with its value, and a group's members in the group's place."""
    for declared in fields(settings):
        value = getattr(settings, declared.name)
        yield from members(value) if is_dataclass(value) else [(declared, value)]


def flatten(kind: type, given: Mapping[str, Any], beside: Path | None = None) -> dict[str, Any]:
    """The given values by their fields' names, however they were spelt or grouped. `beside` is their TOML file."""
    known = {name: one for one, _ in members(kind) for name in (flag_name(one).replace("-", "_"), one.name)}
    groups = {one.name for one in fields(kind) if is_dataclass(one.default)}
    flat: dict[str, Any] = {}
    for spelling, value in given.items():
        name = spelling.replace("-", "_")
        if name in groups and (isinstance(value, Mapping) or is_dataclass(value)):
            flat |= flatten(kind, value if isinstance(value, Mapping) else vars(value), beside)
        elif name in known:
            flat[known[name].name] = _value(known[name], value, beside)
        else:
            hint = "".join(f". Did you mean {close}?" for close in get_close_matches(name, known, n=1))
            raise InputError(f"{f'{beside}: ' if beside else ''}unknown setting {spelling}{hint}")
    return flat


def _value(declared: Field[Any], value: Any, beside: Path | None) -> Any:
    def one(single: Any) -> Any:
        single = fspath(single) if isinstance(single, PathLike) else single
        if beside and declared.metadata.get("file") and isinstance(single, str):
            # What names no file there, such as a hub id, stays as it is.
            path = beside.parent / Path(single).expanduser()
            return str(path) if path.exists() else single
        return single

    if get_origin(declared.type) is not tuple:
        return one(value)
    values = [] if value is None else value if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    if declared.metadata.get("commas"):
        return " ".join(map(str, values)).lower().replace("，", " ").replace(",", " ").split()
    return [one(single) for single in values]


def settings_of(kind: type[S], given: Mapping[str, Any]) -> S:
    """Checked settings from keywords, flags or TOML keys."""
    flat = flatten(kind, given)
    for group in fields(kind):  # type: ignore[arg-type]
        if is_dataclass(group.default):
            flat[group.name] = {one.name: flat.pop(one.name) for one in fields(group.default) if one.name in flat}
    try:
        return TypeAdapter(kind).validate_python(flat)
    except ValidationError as error:
        raise InputError(describe(error)) from None


def part_of(whole: Any, kind: type[S], **changes: Any) -> S:
    """One stage's settings, taken from the fields of the same names in wider ones."""
    shared = {one.name for one in fields(kind)} & {one.name for one in fields(whole)}  # type: ignore[arg-type]
    return kind(**{name: getattr(whole, name) for name in shared} | changes)


def recorded(settings: Any) -> dict[str, JsonValue]:
    """The settings as a manifest holds them. A stage replaces paths and models by what identifies their content."""
    lasting = (one.name for one in fields(settings) if not one.metadata.get("once"))
    return {name: to_jsonable_python(getattr(settings, name)) for name in lasting}


def takes(kind: type) -> Callable[[F], F]:
    """Show the fields of `kind` in place of a function's `**settings`, for `help` and notebooks."""

    def sign(function: F) -> F:
        signature = inspect.signature(function)
        own = [one for one in signature.parameters.values() if one.kind is not one.VAR_KEYWORD]
        keywords = [
            inspect.Parameter(one.name, inspect.Parameter.KEYWORD_ONLY, default=one.default, annotation=one.type)
            for one in fields(kind)
        ]
        function.__signature__ = signature.replace(parameters=[*own, *keywords])  # type: ignore[attr-defined]
        return function

    return sign
