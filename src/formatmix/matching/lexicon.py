"""The words and patterns with which a reply is read. They come from each language's `answers.toml`.

One word can mean different things in two languages: `or` is gold in French, and `1,500` is one and a half. So the
lexicon is chosen for each reply, as a locale is. Inside `with reading("fr"):`, every pattern and word list includes
French. The languages whose file says `read_in_every_reply` are always included.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, lru_cache, wraps
from typing import Any, ParamSpec, TypeVar

from formatmix.languages import read_tables

P = ParamSpec("P")
T = TypeVar("T")

FILES = read_tables("answers.toml")
ALWAYS_READ = tuple(lang for lang, file in FILES.items() if file.get("read_in_every_reply"))

_languages: ContextVar[tuple[str, ...]] = ContextVar("languages", default=ALWAYS_READ)
_SLOT = re.compile(r"<<(\w+)>>")
_CACHE_SIZE = 65536


@contextmanager
def reading(lang: str) -> Iterator[None]:
    """Read texts in this language too, and let it decide where languages differ."""
    is_added = lang in FILES and lang not in ALWAYS_READ
    previous = _languages.set((lang, *ALWAYS_READ) if is_added else ALWAYS_READ)
    try:
        yield
    finally:
        _languages.reset(previous)


def languages() -> tuple[str, ...]:
    """The languages that are being read, the one that decides first."""
    return _languages.get()


def cached_by_language(function: Callable[P, T], size: int = _CACHE_SIZE) -> Callable[P, T]:
    """Like `functools.lru_cache`, for a function whose result also depends on the languages that are being read."""

    @cache
    def cache_for(_: tuple[str, ...]) -> Callable[..., T]:
        return lru_cache(maxsize=size)(function)

    @wraps(function)
    def cached(*arguments: P.args, **keywords: P.kwargs) -> T:
        return cache_for(_languages.get())(*arguments, **keywords)

    return cached


def _files() -> list[dict[str, Any]]:
    return [FILES[lang] for lang in languages()]


def words(name: str) -> list[str]:
    """A word list. Words of the other languages that mean something else in the first are left out."""
    first, *others = _files()
    false_friends = first["words"].get("false_friends", "").split()
    borrowed = [word for file in others for word in file["words"].get(name, "").split() if word not in false_friends]
    return [*first["words"].get(name, "").split(), *borrowed]


@cached_by_language
def names(table: str) -> dict[str, list[str]]:
    """All names for each key of a table, such as the names of a unit."""
    merged: dict[str, list[str]] = {}
    for file in _files():
        for key, listed in file.get(table, {}).items():
            merged.setdefault(key, []).extend(listed.split("|"))
    return merged


@cached_by_language
def values(table: str) -> dict[str, float]:
    """The number that each word of a table stands for."""
    return {word: value for file in reversed(_files()) for word, value in file.get(table, {}).items()}


@cached_by_language
def replacements(name: str) -> list[tuple[re.Pattern[str], str]]:
    """A list of expressions, each with the text that replaces its matches."""
    return [(re.compile(found), written) for file in _files() for found, written in file.get(name, ())]


def _expanded(template: str) -> str:
    def alternatives(slot: re.Match[str]) -> str:
        found = [file["patterns"][slot[1]] for file in _files() if slot[1] in file["patterns"]]
        assert found, f"no language has the pattern {slot[1]}"
        return f"(?:{_expanded('|'.join(found))})"

    return _SLOT.sub(alternatives, template)


@cached_by_language
def compiled(template: str) -> re.Pattern[str]:
    """Compile a verbose expression in which `<<name>>` stands for that pattern in any language that is being read."""
    return re.compile(_expanded(template), re.VERBOSE)


@cached_by_language
def each_compiled(name: str) -> list[re.Pattern[str]]:
    """Each language's pattern on its own. Patterns with named groups cannot be joined, since the names would clash."""
    return [compiled(file["patterns"][name]) for file in _files() if name in file["patterns"]]


class Pattern:
    """A template for `compiled`, with the methods of `re.Pattern`. It can be defined before any language is chosen."""

    def __init__(self, template: str) -> None:
        self._template = template
        self._by_languages: dict[tuple[str, ...], re.Pattern[str]] = {}

    def _current(self) -> re.Pattern[str]:
        key = _languages.get()
        if key not in self._by_languages:
            self._by_languages[key] = compiled(self._template)
        return self._by_languages[key]

    def search(self, text: str, *bounds: int) -> re.Match[str] | None:
        return self._current().search(text, *bounds)

    def match(self, text: str, *bounds: int) -> re.Match[str] | None:
        return self._current().match(text, *bounds)

    def fullmatch(self, text: str, *bounds: int) -> re.Match[str] | None:
        return self._current().fullmatch(text, *bounds)

    def finditer(self, text: str, *bounds: int) -> Iterator[re.Match[str]]:
        return self._current().finditer(text, *bounds)

    def split(self, text: str) -> list[str]:
        return self._current().split(text)

    def sub(self, replacement: str | Callable[[re.Match[str]], str], text: str, count: int = 0) -> str:
        return self._current().sub(replacement, text, count)


def one_of(literals: list[str]) -> str:
    """An expression that matches the longest of the literals."""
    return "|".join(re.escape(literal) for literal in sorted(literals, key=len, reverse=True))
