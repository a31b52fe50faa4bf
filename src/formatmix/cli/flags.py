"""Makes a command's flags, with their help, from settings classes."""

import inspect
from collections.abc import Callable
from dataclasses import is_dataclass
from functools import cache, wraps
from typing import Annotated, Any, NamedTuple

from cyclopts import Parameter
from docstring_parser import parse_from_object

from formatmix.core.settings import Member, flag_name, members, settings_of

Command = Callable[..., int | None]


def with_flags(command: Command) -> Command:
    """Give the command a flag for each field of every parameter that is a settings class.

    A parameter annotated `Annotated[dict, SettingsClass]` receives only the flags that were typed, unchecked.
    """
    signature = inspect.signature(command)
    settings_classes: dict[str, Any] = {}
    plain: dict[str, inspect.Parameter] = {}
    for name, parameter in signature.parameters.items():
        if is_dataclass(kind := _class_of(parameter)):
            settings_classes[name] = kind
        else:
            plain[name] = parameter

    # A plain parameter takes the place of a setting of the same name.
    flags = {
        name: _flag(member)
        for kind in settings_classes.values()
        for name, member in members(kind).items()
        if name not in plain
    }

    @wraps(command)
    def run(*arguments: Any, **typed: Any) -> int | None:
        keywords = {name: value for name, value in typed.items() if name in plain}
        for name, kind in settings_classes.items():
            given = {setting: typed[setting] for setting in members(kind) if setting in typed and setting in flags}
            wants_object = signature.parameters[name].annotation is kind
            keywords[name] = settings_of(kind, given) if wants_object else given
        return command(*arguments, **keywords)

    # cyclopts reads the flags from the signature.
    parameters = [*plain.values(), *flags.values()]
    run.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {one.name: one.annotation for one in parameters}
    return run


def _class_of(parameter: inspect.Parameter) -> Any:
    """The parameter's annotation, or the class that stands second in an `Annotated`."""
    return getattr(parameter.annotation, "__metadata__", [parameter.annotation])[0]


class _Help(NamedTuple):
    text: str | None
    heading: str


@cache
def _help_of(kind: Any) -> dict[str, _Help]:
    """A flag's help is its field's docstring. Its heading is the first sentence of the class that declares it."""
    by_field: dict[str, _Help] = {}
    heading = ""
    for owner in reversed(kind.__mro__):
        if "__dataclass_fields__" not in vars(owner):
            continue
        # A dataclass without a docstring is given its signature as one. Its flags keep the heading of its parent.
        if owner.__doc__ and not owner.__doc__.startswith(f"{owner.__name__}("):
            heading = owner.__doc__.partition(".")[0]
        by_field |= {one.arg_name: _Help(one.description, heading) for one in parse_from_object(owner).params}
    return by_field


def _flag(member: Member) -> inspect.Parameter:
    declared, default = member.declared, member.value
    name, (text, heading) = flag_name(declared), _help_of(member.owner)[declared.name]
    # Values that may be separated by commas arrive as text, and `settings_of` splits and converts them.
    hint: Any = tuple[str, ...] if declared.metadata.get("commas") else declared.type
    # Only a switch whose default is neither on nor off needs a --no- form.
    negative = f"--no-{name}" if hint == bool | None else ()
    shown = Parameter(f"--{name}", help=text, group=heading, negative=negative, show_default=bool(default))
    return inspect.Parameter(
        declared.name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=Annotated[hint, shown]
    )
