"""The manual's pages, and the examples, headings and links in them."""

import re
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = ["README.md", "CHANGELOG.md", *sorted(f"docs/{page.name}" for page in (ROOT / "docs").glob("*.md"))]

_FENCED = re.compile(r"^( *)```(\w*)\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)
# Blocks in these languages show what a command prints or writes.
_OUTPUT = ("text", "json")


@dataclass(frozen=True)
class Example:
    page: str
    language: str
    code: str


def text_of(page):
    return (ROOT / page).read_text("utf-8")


def examples_of(page):
    blocks = _FENCED.findall(text_of(page))
    return [Example(page, language, code) for _, language, code in blocks if language not in _OUTPUT]


def prose_of(page):
    return _FENCED.sub("", text_of(page))


def anchors_of(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.+)$", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links_of(page):
    """The relative ones. Brackets in inline code are no link."""
    return re.findall(r"\]\((?!https?:)([^)]+)\)", re.sub(r"`[^`\n]*`", "", prose_of(page)))
