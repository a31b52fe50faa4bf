"""Moodle's two formats for quizzes: GIFT and Moodle XML."""

import re
from collections.abc import Iterator, Sequence
from html.parser import HTMLParser
from itertools import islice
from pathlib import Path
from xml.etree import ElementTree

from formatmix.banks.layout import Layout
from formatmix.banks.quizzes import blocks_of
from formatmix.banks.table import BadRecordError, BankTable, Entry, UnreadableError, has_canary, read_text
from formatmix.core.text import BLANK

# "::Title:: [html]The question {=right ~wrong} and what follows a missing word"
_GIFT_QUESTION = re.compile(
    r"(?:::.*?(?<!\\)::)?+\s*+(?:\[(?P<markup>html|moodle|plain|markdown)\])?+"
    r"(?P<before>(?:[^\\{]|\\.)*+)\{(?P<answers>(?:[^\\}]|\\.)*+)\}(?P<after>(?:[^\\{]|\\.)*+)",
    re.DOTALL,
)
# "~%50%text#feedback"
_GIFT_ANSWER = re.compile(r"([=~])\s*(?:%(-?[0-9]+(?:\.[0-9]+)?)%)?((?:[^\\=~#]|\\.)*+)(?:[^\\=~]|\\.)*+", re.DOTALL)
_GIFT_TRUTH = re.compile(r"(T|TRUE|F|FALSE)\s*(?:#|$)", re.IGNORECASE)
_GIFT_ESCAPE = re.compile(r"\\([~=#{}:\\n])")
_GIFT_ANSWERS = re.compile(r"(?<!\\)\{\s*(?:[=~#]|(?:T|F|TRUE|FALSE)\s*[}#])")
_GIFT_COMMENT = re.compile(r"^[ \t]*//.*", re.MULTILINE)
_GIFT_CATEGORY = re.compile(r"\s*\$CATEGORY:(.*)")
_LINE_BREAKING = {"p", "br", "div", "li", "tr", "pre"}
_RAISING = {"sup": "^", "sub": "_"}


def is_gift(text: str) -> bool:
    """Whether one of the first blocks is a question with its answers in braces."""
    blocks = (_GIFT_COMMENT.sub("", block).strip() for _, block in islice(blocks_of(text), 5))
    return any(_GIFT_QUESTION.fullmatch(block) and _GIFT_ANSWERS.search(block) for block in blocks)


def read_gift(path: Path, layout: Layout) -> Iterator[BankTable]:
    text = read_text(path, layout.encoding)
    yield BankTable(_gift_entries(text), canary=has_canary(text))


def _gift_entries(text: str) -> Iterator[Entry]:
    subject = ""
    for number, commented in blocks_of(text):
        block = _GIFT_COMMENT.sub("", commented)
        if category := _GIFT_CATEGORY.match(block):
            subject, block = _subject(category[1]), block[category.end() :]
        try:
            if block.strip():
                yield _gift_entry(f"line {number}", block.strip(), subject)
        except BadRecordError as error:
            yield Entry(f"line {number}", fault=str(error))


def _gift_entry(place: str, block: str, subject: str) -> Entry:
    if not (match := _GIFT_QUESTION.fullmatch(block)):
        raise BadRecordError("a GIFT question has one pair of braces around its answers, and an empty line after it")

    def plain(text: str) -> str:
        text = _GIFT_ESCAPE.sub(lambda escape: escape[1].replace("n", "\n"), text)
        return _plain(text) if match["markup"] == "html" else text

    question = plain(match["before"] + (BLANK + match["after"] if match["after"].strip() else ""))
    body = match["answers"].partition("####")[0].strip()
    if truth := _GIFT_TRUTH.match(body):
        return _entry(place, question, subject, [(str(truth[1][0] in "Tt"), 100)])
    if body.startswith("#"):
        # "{#3.14:0.01}" is a number with its tolerance.
        number = re.split("[:#=\n]", re.sub(r"^#\s*=?(?:%100%)?", "", body))[0].strip()
        if ".." in number:
            raise BadRecordError("the answer is a range of numbers, and an item needs one")
        return _entry(place, question, subject, [(number, 100)])
    answers = _GIFT_ANSWER.findall(body)
    signs = {sign for sign, _, _ in answers}
    if not body.startswith(("=", "~")) or ("~" not in signs and "->" in body):
        raise BadRecordError("essay and matching questions have no single answer to grade")
    scored = [(plain(text), float(weight or (100 if sign == "=" else 0))) for sign, weight, text in answers]
    return _entry(place, question, subject, scored, has_options="~" in signs)


def read_moodle_xml(path: Path, layout: Layout) -> Iterator[BankTable]:
    text = read_text(path, layout.encoding)
    if "<!ENTITY" in text:
        raise UnreadableError(f"{path} declares XML entities, which Moodle's files do not")
    try:
        root = ElementTree.fromstring(text.lstrip())
    except ElementTree.ParseError as error:
        raise UnreadableError(f"{path} is not valid XML: {error}") from None
    if root.tag != "quiz":
        raise UnreadableError(f"{path} is XML, but not Moodle's: its root is <{root.tag}>, where <quiz> should be")
    yield BankTable(_xml_entries(root), canary=has_canary(text))


def _xml_entries(root: ElementTree.Element) -> Iterator[Entry]:
    subject = ""
    for number, element in enumerate(root.iterfind("question"), 1):
        kind, place = element.get("type"), f"question {number}"
        try:
            if kind == "category":
                subject = _subject(element.findtext("category/text", ""))
            elif kind in ("multichoice", "truefalse", "shortanswer", "numerical"):
                question = _xml_text(element.find("questiontext"), "html")
                markup = "html" if kind == "multichoice" else ""
                scored = [(_xml_text(one, markup), float(one.get("fraction", 0))) for one in element.iterfind("answer")]
                yield _entry(place, question, subject, scored, has_options=kind == "multichoice")
            elif kind != "description":
                raise BadRecordError(f"a question of the type {kind!r} has no single answer to grade")
        except (BadRecordError, ValueError) as error:
            yield Entry(place, fault=str(error))


def _xml_text(element: ElementTree.Element | None, usual_markup: str) -> str:
    text = "" if element is None else element.findtext("text", "")
    return _plain(text) if element is not None and element.get("format", usual_markup) == "html" else text


def _entry(
    place: str, question: str, subject: str, scored: Sequence[tuple[str, float]], *, has_options: bool = False
) -> Entry:
    """Partial marks make an answer right only where none has full marks."""
    full = any(score >= 100 for _, score in scored)
    marked = [{"text": text, "correct": score >= 100 if full else score > 0} for text, score in scored]
    answer = marked if has_options else [option["text"] for option in marked if option["correct"]]
    return Entry(place, ("question", "options", "answer", "subject"), [question, None, answer, subject])


def _subject(category: str) -> str:
    """The last part of a path such as `$course$/top/Astronomy`."""
    return category.strip().rpartition("/")[2]


def _plain(markup: str) -> str:
    parser = _TextOfHtml()
    parser.feed(markup)
    parser.close()
    return "\n".join(line.rstrip() for line in "".join(parser.parts).split("\n") if line.strip())


class _TextOfHtml(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.parts: list[str] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag in ("img", "audio", "video"):
            raise BadRecordError(f"the question depends on an <{tag}>, and items hold only text")
        self.parts.append("\n" if tag in _LINE_BREAKING else " " if tag in ("td", "th") else _RAISING.get(tag, ""))

    def handle_endtag(self, tag: str) -> None:
        self.parts.append("\n" if tag in _LINE_BREAKING else "")

    def handle_data(self, data: str) -> None:
        self.parts.append(data)
