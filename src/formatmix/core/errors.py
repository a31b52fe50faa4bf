"""The failures that a caller is expected to handle, each with its exit code."""

from collections.abc import Collection
from importlib.util import find_spec
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError

_FAULTS_SHOWN = 3


class FormatmixError(Exception):
    """A failure whose message is written for the user."""

    exit_code = 2


class InputError(FormatmixError):
    """Bad input or usage. The message names the cause and, where there is one, the fix."""


class IncompleteError(FormatmixError):
    """Requests failed, or a budget or the disk ran out. What finished is saved, and a repeat resumes."""

    exit_code = 3


def require_extra(extra: str, purpose: str, *modules: str) -> None:
    """Raise an error that names the extra unless all its modules are installed. Imports none of them."""
    if missing := [module for module in modules if find_spec(module) is None]:
        raise InputError(f"{purpose} needs {', '.join(missing)}: install formatmix[{extra}]")


def describe(error: "ValidationError", *, skipping: Collection[str] = ()) -> str:
    """The first few faults of a validation on one line. Keys in `skipping` are left out of the path to a fault."""
    described = []
    for fault in error.errors()[:_FAULTS_SHOWN]:
        path = ".".join(str(key) for key in fault["loc"] if key not in skipping)
        described.append(f"{path}: {fault['msg']}" if path else fault["msg"])
    return "; ".join(described)
