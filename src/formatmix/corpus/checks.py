"""Check a model's paraphrase by rules. These checks need no call, so they come before any review."""

import re
from collections.abc import Sequence

from formatmix.core.records import Item
from formatmix.core.text import BLANK, identity, language_of, tidy
from formatmix.formats import FORMATS, Draft, problems, reveals
from formatmix.languages.wording import wording
from formatmix.prompts import unescape

_LINE = re.compile(r"[_＿]{2,}")
# Commands such as \frac and \times, whose beginning JSON reads as a control character unless it is escaped.
_FRAGILE_COMMAND = re.compile(r"\\([bfnrt])([a-z]+)")
_LEADING_ARTICLE = re.compile(r"(?i)^(?:an?|the) ")
_ARTICLE_BEFORE_BLANK = re.compile(rf"(?i)\b(?:an?|the) {BLANK}")
_CONTROLS = dict(zip("bfnrt", "\b\f\n\r\t", strict=True))


def clean(item: Item, text: str) -> str:
    """Repair small faults without a second call: our own escaping, a blank of another length, lost backslashes."""
    source = " ".join((item.question, *item.options))
    if "&lt;" not in source:
        text = unescape(text)
    for command in _FRAGILE_COMMAND.finditer(source):
        text = text.replace(_CONTROLS[command[1]] + command[2], command[0])
    return _LINE.sub(_blank_or_name, text).strip()


def finish(item: Item, format: str, text: str, context: str) -> str:
    """Turn a writer's text into a question. A `fib` sentence that states the answer once gets its blank there."""
    text = clean(item, text).removeprefix(context)
    if format == "fib" and BLANK not in text:
        answer = re.escape(_LEADING_ARTICLE.sub("", tidy(item.gold).rstrip(".。")))
        # The answer must stand as whole words, and not inside a longer number such as 1.5.
        blanked, places = re.subn(rf"(?i)(?<![a-z\d])(?<!\d[.,]){answer}(?![a-z\d]|[.,]\d)", BLANK, text)
        text = blanked if places == 1 else text
    if format == "fib" and _LEADING_ARTICLE.match(item.gold):
        text = _ARTICLE_BEFORE_BLANK.sub(BLANK, text)
    return context + text if text else ""


def _blank_or_name(line: re.Match[str]) -> str:
    """Two underscores belong to a name such as __init__."""
    return line[0] if line[0] == "__" else BLANK


def faults(item: Item, format: str, draft: Draft, siblings: Sequence[str]) -> list[str]:
    """What is wrong with a draft, in words that its writer can act on."""
    found = problems(item, format, draft)
    if not draft.question:
        return found
    if language_of(draft.question, item.lang) not in (item.lang, language_of(item.question, item.lang)):
        found.append("the language is not the source's")
    if identity(draft.question) in map(identity, siblings):
        found.append("it repeats another paraphrase")
    if draft.claim is not None:
        if not reveals(draft.question, draft.claim):
            found.append(f"the statement does not hold its claim word for word ({draft.claim})")
        if wording(item.lang).mentions_options.search(draft.question):
            found.append("the statement mentions options")
    if format == "fib" and draft.question.endswith(("?", "？")):
        found.append("it is a question, not a statement")
    is_choice = FORMATS[format].reply == "choice"
    if is_choice and reveals(draft.question, item.gold) and not reveals(item.question, item.gold):
        found.append("the question contains its answer")
    return found
