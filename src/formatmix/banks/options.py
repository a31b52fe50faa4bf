"""A record's options: in columns, in a list or a mapping, in one cell, or at the end of the question."""

import ast
import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from formatmix.banks.columns import key
from formatmix.banks.json_files import parse_json
from formatmix.banks.table import BadRecordError, cell_text, quoted
from formatmix.banks.words import column_names, pattern
from formatmix.core.records import LETTERS
from formatmix.core.text import fold

_ANY_LETTER = "A-Za-zＡ-Ｚａ-ｚ"
_MARK = rf"(?P<open>[(（\[【]?)(?P<letter>[{_ANY_LETTER}])(?P<close>[)）\]】.．、:：])"
LABEL = re.compile(rf"{_MARK}\s*")
# Also a letter with no mark after it: "A Mars", or an A directly before a Chinese word.
LOOSE_LABEL = re.compile(rf"{_MARK}\s*|(?P<bare>[A-ZＡ-Ｚ])(?:\s+|(?=[\u4e00-\u9fff]))")
_LABEL_ON_LINE = re.compile(rf"^[ \t\u3000]*{_MARK}", re.MULTILINE)
_LABEL_IN_LINE = re.compile(rf"(?<![A-Za-z0-9.(（]){_MARK}")
_HEADING = re.compile(rf"(?:^|(?<=[\s?？。])){pattern('options_heading')}[:：]$")
_INSTRUCTION_LINE = re.compile(rf"^[\s*#_>(（\[]*{pattern('instruction')}", re.MULTILINE)
# On the last option's own line, an instruction is a sentence of its own, from its capital to its stop or colon.
_INSTRUCTION_IN_LINE = re.compile(rf"(?:\s+(?![a-z])|(?<=[。；]))(?=.*[.:!。：]\W*$)[(（]?{pattern('instruction')}")
_STRING = r"""(?:'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+")"""
_LIST_OF_STRINGS = re.compile(rf"\[(?:\s*+{_STRING}\s*+,?)*+\s*\]")
_TEXT_FIELDS = column_names("option_text")
_LABEL_FIELDS = ("label", "key", "letter")
_MARK_FIELDS = ("correct", "iscorrect", "right", "isright", "score")
_SCORE = re.compile(r"0(?:\.[0-9]+)?|1(?:\.0+)?")


@dataclass(frozen=True, slots=True)
class BankOptions:
    texts: tuple[str, ...]
    labels: tuple[str, ...] = ()
    """The bank's own names for them, where it gives any."""
    right: tuple[int, ...] = ()
    """The places of the right ones, once they are known."""
    had_labels: bool = False
    """Whether each began with its letter."""
    after: str = ""
    """Lines below the last option that may be neither part of it nor an instruction on how to answer."""


def options_in(values: Sequence[object], *, commas_are_text: bool = False) -> BankOptions:
    """The options in several cells, or all in one."""
    filled = [value for value in values if value not in (None, "")]
    if len(values) > 1 and filled != [values[0]]:
        return BankOptions(tuple(map(cell_text, values)))
    value = parsed(cell_text(values[0]) if isinstance(values[0], str) else values[0])
    if isinstance(value, dict):
        return _from_mapping(value)
    if isinstance(value, list):
        return _from_list(value)
    text = cell_text(value)
    if (found := options_after(text)) and not found[0]:
        return _with_last_lines(found[1])
    separator = next((separator for separator in "\n|;；" if separator in text), None)
    if separator is None and not commas_are_text and re.search("[,，]", text):
        raise BadRecordError(f"a comma may be part of an option: separate the options in {quoted(text)} with |")
    return BankOptions(tuple(map(cell_text, text.split(separator or "\n"))))


def _with_last_lines(options: BankOptions) -> BankOptions:
    """In a cell of options alone, what follows the last is part of it."""
    return BankOptions((*options.texts[:-1], f"{options.texts[-1]}\n{options.after}".strip()))


def options_after(text: str) -> tuple[str, BankOptions] | None:
    """The question and the lettered options that end it, on lines of their own or in a row."""
    marks = max((_last_run(text, label) for label in (_LABEL_ON_LINE, _LABEL_IN_LINE)), key=len)
    if len(marks) < 2:
        return None
    ends = [mark.start() for mark in marks[1:]] + [len(text)]
    texts = tuple(text[mark.end() : end].strip() for mark, end in zip(marks, ends, strict=True))
    last, after = _split_last(texts)
    texts = (*texts[:-1], last)
    for separator in ",;|，；":
        if all(option.endswith(separator) for option in texts[:-1]):
            texts = tuple(option.removesuffix(separator).strip() for option in texts)
    return _HEADING.sub("", text[: marks[0].start()].strip()).strip(), BankOptions(texts, after=after)


def _split_last(texts: Sequence[str]) -> tuple[str, str]:
    """The last option, which no further label ends, and what follows it that is not a known instruction."""
    *others, last = texts
    first_line, _, below = last.partition("\n")
    if instruction := _INSTRUCTION_LINE.search(below):
        below = below[: instruction.start()]
    # Where the other options read like instructions too ("Select the option ..."), so does the last.
    if not any(_INSTRUCTION_IN_LINE.search(text) for text in others) and (
        found := _INSTRUCTION_IN_LINE.search(first_line)
    ):
        return first_line[: found.start()], ""
    is_wrapped = below.startswith((" ", "\t")) or below[:1].islower()
    if is_wrapped or any("\n" in text for text in others):
        return f"{first_line}\n{below}".strip(), ""
    return first_line.strip(), below.strip()


def marked_options(cell: object) -> BankOptions | None:
    """Options that carry their marks: `{"Saturn": 1, "Mars": 0}`, or `[{"text": "Saturn", "correct": true}, ...]`."""
    value = parsed(cell)
    if isinstance(value, list) and all(isinstance(option, dict) for option in value):
        texts = [field_of(option, (*_TEXT_FIELDS, "answer")) for option in value]
        marks = [field_of(option, _MARK_FIELDS) for option in value]
        if all(mark is None for mark in marks):
            # A `label` is a mark where it is 0 or 1 throughout, which is checked below.
            marks = [field_of(option, ("label",)) for option in value]
    elif isinstance(value, dict) and isinstance(value.get("choices"), list) and isinstance(value.get("labels"), list):
        texts, marks = value["choices"], value["labels"]
    elif isinstance(value, dict) and len(value) > 1 and None not in value.values():
        texts, marks = list(value), list(value.values())
    else:
        return None
    words = [str(mark or 0).lower().replace("true", "1").replace("false", "0") for mark in marks]
    if len(texts) != len(marks) or all(mark is None for mark in marks) or not all(map(_SCORE.fullmatch, words)):
        return None
    scores = [float(word) for word in words]
    if not (best := max(scores)):
        raise BadRecordError("no option is marked as right")
    right = tuple(place for place, score in enumerate(scores) if score == best)
    return BankOptions(tuple(map(cell_text, texts)), right=right)


def without_labels(options: BankOptions, label: re.Pattern[str] = LABEL) -> BankOptions:
    """Drop "A. ", "B. " and so on where every option begins with its own letter."""
    texts = []
    for letter, text in zip(LETTERS, options.texts, strict=False):
        match = label.match(text)
        if not match or fold(match["letter"] or match["bare"]).upper() != letter or match.end() == len(text):
            return options
        texts.append(text[match.end() :])
    return replace(options, texts=tuple(texts), had_labels=True)


def checked(options: BankOptions, padding: str = "", fewest: int = 2) -> BankOptions:
    """The options without the empty ones at the end."""
    texts = list(options.texts)
    while texts and texts[-1] in ("", padding) and len(texts) - 1 not in options.right:
        texts.pop()
    if not fewest <= len(texts) <= len(LETTERS):
        raise BadRecordError(f"an item needs 2 to {len(LETTERS)} options, and this one has {len(texts)}")
    if "" in texts:
        raise BadRecordError(f"option {LETTERS[texts.index('')]} is empty")
    return BankOptions(tuple(texts), options.labels[: len(texts)], options.right, after=options.after)


def _last_run(text: str, label: re.Pattern[str]) -> list[re.Match[str]]:
    """The marks from the last A on, if those in its style are exactly A, B, C and so on."""
    styles: dict[tuple[str, str, bool], list[re.Match[str]]] = {}
    for mark in label.finditer(text):
        style = (fold(mark["open"]), fold(mark["close"]), mark["letter"].isupper())
        if fold(mark["letter"]) == "a":
            styles[style] = []
        if style in styles:
            styles[style].append(mark)
    runs = [run for run in styles.values() if LETTERS.startswith("".join(fold(m["letter"]) for m in run).upper())]
    return max(runs, key=lambda run: (len(run) > 1, run[-1].start()), default=[])


def parsed(text: object) -> object:
    """The list or mapping that JSON, Python or NumPy wrote into a cell, or else the cell as it is."""
    if not isinstance(text, str) or text[:1] + text[-1:] not in ("[]", "{}"):
        return text
    try:
        return parse_json(text)
    except (ValueError, RecursionError):
        # NumPy leaves the commas out, and Python would then join the strings.
        literal = f"[{','.join(re.findall(_STRING, text))}]" if _LIST_OF_STRINGS.fullmatch(text) else text
    try:
        with warnings.catch_warnings(action="ignore"):
            value = ast.literal_eval(literal)
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        return text
    return value if isinstance(value, list | dict) else text


def field_of(fields: dict[Any, Any], wanted: Sequence[str]) -> Any:
    by_key = {key(str(name)): value for name, value in fields.items()}
    return next((by_key[name] for name in wanted if name in by_key), None)


def _from_list(values: list[Any]) -> BankOptions:
    if not values or not all(isinstance(value, dict) for value in values):
        return BankOptions(tuple(map(cell_text, values)))
    if all(len(value) == 1 and field_of(value, _TEXT_FIELDS) is None for value in values):
        return _from_mapping({label: text for value in values for label, text in value.items()})
    texts = [field_of(value, _TEXT_FIELDS) for value in values]
    return _labelled(texts, [field_of(value, _LABEL_FIELDS) for value in values])


def _from_mapping(mapping: dict[Any, Any]) -> BankOptions:
    texts, labels = field_of(mapping, _TEXT_FIELDS), field_of(mapping, _LABEL_FIELDS)
    if isinstance(texts, list):
        return _labelled(texts, labels if isinstance(labels, list) else [None] * len(texts))
    return _labelled(list(mapping.values()), list(mapping))


def _labelled(texts: list[Any], labels: list[Any]) -> BankOptions:
    """Options in the order of their labels, which is not the order of keys in every file."""
    names = [key(cell_text(label)) for label in labels]
    if not any(names):
        return BankOptions(tuple(map(cell_text, texts)))
    if len(set(names)) != len(texts) or len(names) != len(texts):
        raise BadRecordError(f"the labels {quoted(labels)} do not name each of {len(texts)} options once")
    order = sorted(range(len(names)), key=lambda place: (len(names[place]), names[place]))
    return BankOptions(tuple(cell_text(texts[place]) for place in order), tuple(names[place] for place in order))
