"""Flags made from settings classes."""

import inspect
from collections.abc import Callable, Iterator
from dataclasses import fields, is_dataclass
from functools import wraps
from typing import Annotated, Any

from cyclopts import Parameter
from docstring_parser import parse_from_object

from formatmix.core.settings import flag_name, members, settings_of

Command = Callable[..., int | None]


def with_flags(command: Command) -> Command:
    """Give the command a flag for each field of every parameter that is a settings class.

    A parameter annotated `Annotated[dict, SettingsClass]` receives only the flags that were typed, unchecked.
    """
    signature = inspect.signature(command)
    kinds = {name: kind for name, one in signature.parameters.items() if is_dataclass(kind := _class_of(one))}
    own = {name: one for name, one in signature.parameters.items() if name not in kinds}
    flags = {flag.name: flag for kind in kinds.values() for flag in _flags(kind)} | own

    @wraps(command)
    def run(*arguments: Any, **typed: Any) -> int | None:
        keywords = {name: value for name, value in typed.items() if name in own}
        for name, kind in kinds.items():
            given = {one.name: typed[one.name] for one, _ in members(kind) if one.name in typed.keys() - own}
            keywords[name] = settings_of(kind, given) if signature.parameters[name].annotation is kind else given
        return command(*arguments, **keywords)

    parameters = [*own.values(), *(flag for name, flag in flags.items() if name not in own)]
    run.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {one.name: one.annotation for one in parameters}
    return run


def _class_of(parameter: inspect.Parameter) -> Any:
    return getattr(parameter.annotation, "__metadata__", [parameter.annotation])[0]


def _flags(kind: Any) -> Iterator[inspect.Parameter]:
    """The help of a flag is its field's docstring, under the first sentence of the class that declares it."""
    about: dict[str, tuple[str | None, str]] = {}
    heading = ""
    for owner in (each for each in reversed(kind.__mro__) if "__dataclass_fields__" in vars(each)):
        # A dataclass without a docstring is given its signature as one.
        if owner.__doc__ and not owner.__doc__.startswith(f"{owner.__name__}("):
            heading = owner.__doc__.partition(".")[0]
        about |= {one.arg_name: (one.description, heading) for one in parse_from_object(owner).params}
    for declared in fields(kind):
        if is_dataclass(declared.default):
            yield from _flags(type(declared.default))
            continue
        text, heading = about[declared.name]
        hint: Any = tuple[str, ...] if declared.metadata.get("commas") else declared.type
        name = flag_name(declared)
        negative = f"--no-{name}" if hint == bool | None else ()
        shown = Parameter(f"--{name}", help=text, group=heading, negative=negative, show_default=bool(declared.default))
        yield inspect.Parameter(
            declared.name, inspect.Parameter.KEYWORD_ONLY, default=declared.default, annotation=Annotated[hint, shown]
        )
