"""The words by which a bank is read: those of every language's `banks.toml`, joined.

They are joined because a bank's column names say nothing of the language of its questions.
"""

import re

from formatmix.languages import FALLBACK, read_tables

# English comes first, since the earlier of two names for one column wins.
_BY_LANGUAGE = read_tables("banks.toml")
_TABLES = [_BY_LANGUAGE[lang] for lang in sorted(_BY_LANGUAGE, key=lambda lang: lang != FALLBACK)]

LANGUAGE_NAMES: dict[str, str] = {name: code for table in _TABLES for name, code in table["language_names"].items()}


def column_names(*roles: str) -> tuple[str, ...]:
    """What a column with one of these roles may be called, the likeliest name first."""
    return tuple(name for role in roles for table in _TABLES for name in table["columns"].get(role, ()))


def any_column_name(role: str) -> str:
    """The same names as a regular expression."""
    return "|".join(map(re.escape, column_names(role)))


def answer_words(kind: str) -> tuple[str, ...]:
    return tuple(word for table in _TABLES for word in table["answers"].get(kind, ()))


def pattern(name: str) -> str:
    """A regular expression, in a group of its own, that matches the named pattern of any language."""
    found = [table["patterns"][name] for table in _TABLES if name in table["patterns"]]
    # Flags may only stand at the start of a whole expression, or of a group.
    groups = [f"(?x:{one.removeprefix('(?x)')})" if one.startswith("(?x)") else one for one in found]
    return f"(?i:{'|'.join(groups)})"
