"""The words and patterns in every language's `answers.toml`, merged."""

import re

from formatmix.languages import languages_with, read_tables

_FILES = list(read_tables("answers.toml").values())

LANGUAGES = languages_with("answers.toml")
SCALES: dict[str, float] = {word: value for file in _FILES for word, value in file["scales"].items()}
REWRITES = [(re.compile(found), written) for file in _FILES for found, written in file.get("rewrites", ())]


def words(name: str) -> list[str]:
    return [word for file in _FILES for word in file["words"].get(name, "").split()]


def names(table: str) -> dict[str, list[str]]:
    """Every language's names for each key of a table."""
    merged: dict[str, list[str]] = {}
    for file in _FILES:
        for key, listed in file[table].items():
            merged.setdefault(key, []).extend(listed.split("|"))
    return merged


def pattern(template: str) -> re.Pattern[str]:
    """Compile a verbose expression in which `<<name>>` stands for that pattern in any language."""

    def expand(slot: re.Match[str]) -> str:
        found = [file["patterns"][slot[1]] for file in _FILES if slot[1] in file["patterns"]]
        assert found, f"no language has the pattern {slot[1]}"
        return f"(?:{'|'.join(found)})"

    return re.compile(re.sub(r"<<(\w+)>>", expand, template), re.VERBOSE)


def one_of(literals: list[str]) -> str:
    """An expression for the longest of the literals."""
    return "|".join(re.escape(literal) for literal in sorted(literals, key=len, reverse=True))
