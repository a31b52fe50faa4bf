"""Each language is one folder here, named by its ISO 639-1 code, with all of its words, patterns and prompts.

The stage that uses a file validates it, so this module only finds and reads files.
"""

import tomllib
from functools import cache
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

FOLDER = Path(__file__).parent

FALLBACK = "en"
"""The language whose file is used where another language lacks that file."""

LANGUAGES = tuple(sorted(path.parent.name for path in FOLDER.glob("*/wording.toml")))
"""The languages that have a folder."""


def languages_with(file_name: str) -> list[str]:
    """The languages whose folder holds this file."""
    return [lang for lang in LANGUAGES if (FOLDER / lang / file_name).exists()]


def read_text(lang: str, file_name: str) -> str:
    """A language's file, or the English one if the language has none."""
    owner = lang if lang in languages_with(file_name) else FALLBACK
    return (FOLDER / owner / file_name).read_text(encoding="utf-8")


@cache
def read_table(lang: str, file_name: str) -> dict[str, Any]:
    """A language's TOML file, or the English one if the language has none. Callers share the result."""
    return tomllib.loads(read_text(lang, file_name))


def read_tables(file_name: str) -> dict[str, dict[str, Any]]:
    """The TOML file of this name from every language that has one."""
    return {lang: read_table(lang, file_name) for lang in languages_with(file_name)}


@cache
def module_of(lang: str, name: str) -> ModuleType | None:
    """A language's Python module of this name. Only what words and patterns cannot express needs one."""
    has_module = lang in {*languages_with(f"{name}.py"), *languages_with(f"{name}/__init__.py")}
    return import_module(f"{__name__}.{lang}.{name}") if has_module else None
