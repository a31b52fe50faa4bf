"""The failures that a caller is expected to handle, each with its exit code."""

from importlib.util import find_spec
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError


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


def describe(error: "ValidationError") -> str:
    """A validation failure on one line."""
    return "; ".join(
        f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}".removeprefix(": ") for fault in error.errors()[:3]
    )
