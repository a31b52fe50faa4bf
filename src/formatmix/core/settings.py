"""Turns a settings class into keywords, TOML keys, flags and a manifest's record.

A stage declares its settings once, as a frozen dataclass with a docstring under each field. Settings nest: a field
whose default is itself such a class is a group, as `layout` is in the settings of `build` and those are in a study's.
Users see one flat list of names, and a name goes to every group that has a field of that name.
"""

import inspect
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import Field, field, fields, is_dataclass
from difflib import get_close_matches
from os import PathLike, fspath
from pathlib import Path
from typing import Any, NamedTuple, TypeVar, get_origin

from pydantic import JsonValue, TypeAdapter, ValidationError
from pydantic_core import to_jsonable_python

from formatmix.core.errors import InputError, describe

S = TypeVar("S")
F = TypeVar("F", bound=Callable[..., Any])


def setting(
    default: S,
    *,
    flag: str = "",
    file: bool = False,
    commas: bool = False,
    once: bool = False,
    decides: bool = True,
    shared: bool = False,
) -> S:
    """Declare a field that needs more than a default.

    Args:
        default: Its value where none is given.
        flag: Its name as a flag, where that is not the field's. TOML files and keywords take either name.
        file: It may name a file, so in a TOML file a relative path starts at that file's folder.
        commas: Several values may be typed as one, separated by commas.
        once: It concerns this call and not its result, so neither the manifest nor the repeat command holds it.
        decides: False where it changes only time, memory or logging. The repeat command holds it, but the manifest's
            settings do not, so a stored result stays valid under another value.
        shared: Other stages have it too. Left at its default in a group's object, such as a `Recipe`, it does not
            override a value from a TOML file.
    """
    metadata = {"flag": flag, "file": file, "commas": commas, "once": once, "decides": decides, "shared": shared}
    return field(default=default, metadata=metadata)


def stage_settings(default: S, *, without: Collection[str] = ()) -> S:
    """Declare a field that holds a whole stage's settings. `without` names those that users do not set there."""
    return field(default=default, metadata={"stage": True, "without": frozenset(without)})


def flag_name(declared: Field[Any]) -> str:
    return str(declared.metadata.get("flag") or declared.name).replace("_", "-")


class Member(NamedTuple):
    """One setting, wherever it lies among the groups."""

    declared: Field[Any]
    value: Any
    owner: type
    """The class of the group that holds it."""


def _walk(settings: Any, hidden: frozenset[str] = frozenset()) -> Iterator[Member]:
    """Every field that users can set, depth first. A group comes before its members."""
    owner = settings if isinstance(settings, type) else type(settings)
    for declared in fields(settings):
        if declared.name not in hidden:
            value = getattr(settings, declared.name)
            yield Member(declared, value, owner)
            if is_dataclass(value):
                yield from _walk(value, _hidden_in(declared, hidden))


def _hidden_in(group: Field[Any], hidden: frozenset[str]) -> frozenset[str]:
    return hidden.union(group.metadata.get("without", ()))


def members(settings: Any) -> dict[str, Member]:
    """The flat view of a settings class or object, by name. Where groups share a name, the first stands for all."""
    found: dict[str, Member] = {}
    for member in _walk(settings):
        if not is_dataclass(member.value):
            found.setdefault(member.declared.name, member)
    return found


def flatten(kind: type, given: Mapping[str, Any], toml_file: Path | None = None) -> dict[str, Any]:
    """The given values by their fields' names, however they were spelt or grouped."""
    by_spelling = {}
    for name, member in members(kind).items():
        by_spelling[name] = by_spelling[flag_name(member.declared).replace("-", "_")] = member.declared
    # A stage cannot be given as a table: a `seed` in it would seem to hold for that stage alone.
    groups = {one.declared.name for one in _walk(kind) if is_dataclass(one.value) and not _is_stage(one.declared)}

    from_groups: dict[str, Any] = {}
    named: dict[str, Any] = {}
    for spelling, value in given.items():
        name = spelling.replace("-", "_")
        if name in groups and isinstance(value, Mapping):
            from_groups |= flatten(kind, value, toml_file)
        elif name in groups and is_dataclass(value):
            from_groups |= flatten(kind, _given_in(value), toml_file)
        elif name in by_spelling:
            named[by_spelling[name].name] = _parsed(by_spelling[name], value, toml_file)
        else:
            where = f"{toml_file}: " if toml_file else ""
            hint = "".join(f". Did you mean {close}?" for close in get_close_matches(name, by_spelling, n=1))
            raise InputError(f"{where}unknown setting {spelling}{hint}")
    # A setting that is given by its own name overrides the one in its group.
    return from_groups | named


def _is_stage(declared: Field[Any]) -> bool:
    return bool(declared.metadata.get("stage"))


def _given_in(group: Any) -> dict[str, Any]:
    """The values of a group's object, apart from shared settings that were left at their default."""
    return {
        name: value
        for name, (declared, value, _) in members(group).items()
        if not (declared.metadata.get("shared") and value == declared.default)
    }


def _parsed(declared: Field[Any], value: Any, toml_file: Path | None) -> Any:
    """A value as its field takes it. A field for several values also takes one, or none."""
    if get_origin(declared.type) is not tuple:
        return _resolved(declared, value, toml_file)
    if value is None:
        return []
    values = value if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    if declared.metadata.get("commas"):
        return " ".join(map(str, values)).lower().replace("，", " ").replace(",", " ").split()
    return [_resolved(declared, single, toml_file) for single in values]


def _resolved(declared: Field[Any], value: Any, toml_file: Path | None) -> Any:
    if isinstance(value, PathLike):
        value = fspath(value)
    if toml_file and declared.metadata.get("file") and isinstance(value, str):
        path = toml_file.parent / Path(value).expanduser()
        # A value that names no file there, such as a hub id, stays as it is.
        return str(path) if path.exists() else value
    return value


def settings_of(kind: type[S], given: Mapping[str, Any]) -> S:
    """Checked settings from keywords, flags or TOML keys."""
    return _checked(kind, _nested(kind, flatten(kind, given)))


def with_values(settings: S, **values: Any) -> S:
    """A copy of the settings in which every group that has one of these fields takes its new value."""
    return _checked(type(settings), _nested(settings, values))


def _checked(kind: type[S], nested: Mapping[str, Any]) -> S:
    try:
        return TypeAdapter(kind).validate_python(nested)
    except ValidationError as error:
        # Users know a setting by its own name, and not by the groups that it lies in.
        groups = {one.declared.name for one in _walk(kind) if is_dataclass(one.value)}
        raise InputError(describe(error, skipping=groups)) from None


def _nested(start: Any, flat: Mapping[str, Any], hidden: frozenset[str] = frozenset()) -> dict[str, Any]:
    """The values of a settings class or object as nested dictionaries, with those of `flat` in their places."""
    nested = {}
    for declared in fields(start):
        name, value = declared.name, getattr(start, declared.name)
        if is_dataclass(value):
            nested[name] = _nested(value, flat, _hidden_in(declared, hidden))
        else:
            nested[name] = flat[name] if name in flat and name not in hidden else value
    return nested


def recorded(settings: Any, *, only: type | None = None) -> dict[str, JsonValue]:
    """The settings that decide a result, as its manifest holds them.

    A new field is recorded unless it opts out, so forgetting one cannot make a stale result pass for a fresh one. The
    stage replaces paths and models by what identifies their content. `only` narrows it to the fields of a parent class.
    """
    return {
        one.name: to_jsonable_python(getattr(settings, one.name))
        for one in fields(only or settings)
        if one.metadata.get("decides", True) and not one.metadata.get("once")
    }


def takes(kind: type) -> Callable[[F], F]:
    """Show the fields of `kind` in place of a function's `**settings`, for `help` and notebooks."""

    def sign(function: F) -> F:
        signature = inspect.signature(function)
        own = [one for one in signature.parameters.values() if one.kind is not one.VAR_KEYWORD]
        keywords = [
            inspect.Parameter(declared.name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=declared.type)
            for declared, default, _ in _walk(kind)
        ]
        function.__signature__ = signature.replace(parameters=[*own, *keywords])  # type: ignore[attr-defined]
        return function

    return sign
