"""The prompt templates, from `languages/<lang>/prompts/` or from a user's folder of replacements."""

import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from formatmix.core.errors import InputError
from formatmix.core.hashing import digest
from formatmix.formats import FORMATS
from formatmix.languages import FALLBACK, FOLDER
from formatmix.storage.store import StrPath

if TYPE_CHECKING:
    from jinja2 import Environment, Template

_SUFFIX = ".jinja"
_LANGUAGE = re.compile(r"[a-z]{2,3}")
# A "<" that could begin a tag or a chat template's token. "x < 3" is left as it is.
_TAG_START = re.compile(r"<(?=\s*/|\s*[^\s\d<>=][^<>]*>)")

_ITEM: dict[str, object] = {"question": "q", "options": ["a", "b"], "answer": "a"}
_FOR_POOL: dict[str, object] = {**_ITEM, "context": "c", "language": "English"}


@dataclass(frozen=True)
class _Signature:
    example: dict[str, object]
    """A value for each variable that the template may use."""
    required: tuple[str, ...] = ()


_SIGNATURES = {
    "screen": _Signature(_FOR_POOL, ("question",)),
    "distract": _Signature({**_FOR_POOL, "count": 3}, ("question", "answer")),
    "judge": _Signature(
        {**_ITEM, "format": "open", "aliases": ["c"], "distractors": ["b"], "response": "r"}, ("answer", "response")
    ),
    "rewrite": _Signature(
        {
            **_FOR_POOL,
            "format": "tf",
            "form": "f",
            "count": 1,
            "claims": ["a"],
            "kept": ["k"],
            "refused": [{"text": "t", "reason": "r"}],
        },
        ("question", "count", "claims"),
    ),
    "review": _Signature(
        {**_FOR_POOL, "format": "tf", "form": "f", "candidates": [{"text": "t", "answer": "a"}]},
        ("question", "candidates"),
    ),
    **{f"form_{name}": _Signature({}) for name in FORMATS},
}


def escape(value: object) -> str:
    """Text that can neither close the delimiters around it nor open new ones."""
    return _TAG_START.sub("&lt;", str(value))


def unescape(text: str) -> str:
    """Text that a model copied out of a prompt, as it was before it went in."""
    return text.replace("&lt;", "<")


class Prompts:
    """Every template, checked. A file in `folder` takes the place of the bundled one of its language and name."""

    def __init__(self, folder: StrPath | None = None) -> None:
        bundled = FOLDER.glob(f"*/prompts/*{_SUFFIX}")
        self._sources = {(path.parent.parent.name, path.stem): _read(path) for path in bundled}
        for path in [] if folder is None else _replacements(Path(folder)):
            self._sources[path.parent.name, path.stem] = _checked(path)

    def render(self, name: str, lang: str, **values: object) -> str:
        """A language without this template is prompted in English. Values are escaped, and never run as templates."""
        source = self._sources.get((lang, name), self._sources[FALLBACK, name])
        try:
            return _compile(source).render(values).strip()
        except Exception as error:  # a user's template can raise anything
            raise InputError(f"the template {lang}/{name}{_SUFFIX} failed: {error}") from None

    def version(self, *, judging: bool) -> str:
        """A short hash of the judges' templates, or of the pool's."""
        return digest(sorted(pair for pair in self._sources.items() if (pair[0][1] == "judge") == judging))[:12]


@cache
def _environment() -> "Environment":
    from jinja2 import StrictUndefined
    from jinja2.sandbox import SandboxedEnvironment

    return SandboxedEnvironment(undefined=StrictUndefined, finalize=escape, trim_blocks=True, lstrip_blocks=True)


@cache
def _compile(source: str) -> "Template":
    return _environment().from_string(source)


def _read(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"the template {path} is not UTF-8") from None


def _replacements(folder: Path) -> list[Path]:
    if not folder.is_dir():
        raise InputError(f"--prompts: {folder} is not a folder")
    # Users have copies of the package's `prompts` folder, which holds its code too.
    paths = [
        path
        for path in sorted(folder.rglob("*"))
        if path.is_file()
        and path.suffix not in (".py", ".pyc")
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
    ]
    layout = f"templates are named LANGUAGE/NAME{_SUFFIX}, as in en/screen{_SUFFIX}, for {', '.join(_SIGNATURES)}"
    for path in paths:
        in_language = path.parent.parent == folder and _LANGUAGE.fullmatch(path.parent.name)
        if not in_language or path.suffix != _SUFFIX or path.stem not in _SIGNATURES:
            raise InputError(f"--prompts: {path} replaces no template: {layout}")
    if not paths:
        raise InputError(f"--prompts: {folder} is empty: {layout}")
    return paths


def _checked(path: Path) -> str:
    """The text of a user's template, once it has rendered an example."""
    from jinja2 import TemplateSyntaxError, meta

    source, signature = _read(path), _SIGNATURES[path.stem]
    try:
        used = meta.find_undeclared_variables(_environment().parse(source))
    except TemplateSyntaxError as error:
        raise InputError(f"the template {path} is broken at line {error.lineno}: {error.message}") from None
    if unknown := sorted(used - set(signature.example)):
        known = ", ".join(signature.example) or "none"
        raise InputError(f"the template {path} uses `{unknown[0]}`, which is not among its variables: {known}")
    if missing := [name for name in signature.required if name not in used]:
        raise InputError(f"the template {path} never uses `{missing[0]}`: show it with {{{{ {missing[0]} }}}}")
    try:
        _compile(source).render(signature.example)
    except Exception as error:  # a user's template can raise anything
        raise InputError(f"the template {path} failed on an example: {error}") from None
    return source
