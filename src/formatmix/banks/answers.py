"""Which option an answer column points at. The way to read it is decided over a whole table, not row by row."""

import re
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import get_args

from rapidfuzz import fuzz

from formatmix.banks.columns import key
from formatmix.banks.layout import Reading
from formatmix.banks.options import LOOSE_LABEL, BankOptions, parsed
from formatmix.banks.table import BadRecordError, quoted
from formatmix.banks.words import pattern
from formatmix.core.records import LETTERS
from formatmix.core.text import fold, tidy

_READINGS: tuple[Reading, ...] = get_args(Reading)
_WORDS = {
    "letter": "an option's letter",
    "text": "an option's text",
    "index0": "an index from 0",
    "index1": "an index from 1",
}
_LETTER = re.compile(
    rf"(?:{pattern('before_letter')}[\s:_]*)?[(\[【]?([a-z])[)\]】]?(?:[.、。]|{pattern('after_letter')})?"
)
_OPTION_NUMBER = re.compile(rf"(?:{pattern('before_number')}[\s_]*)?\(?([0-9]{{1,2}})(?:\.0+)?\)?")
_OWN_LABEL = re.compile(r"\(?\w[\w ]*[).]?")
_LETTERS_IN_A_ROW = re.compile(r"[A-Z]{2,}|a?b?c?d?e?f?g?h?")
_BETWEEN_ANSWERS = re.compile(rf"\s*(?:[,;，；、/|&\n]|{pattern('between_answers')})\s*|(?<=\b\w)\s+(?=\w\b)")
_LETTER_LIST = re.compile(rf"[a-j](?:(?:[\s,;、/|&]|{pattern('between_answers')})+[a-j])*")
# "B. Lima", or "The answer is B".
_MENTIONS_LETTER = re.compile(rf"^\W*[A-J][).．、:：]|{pattern('announces_letter')}\W*[A-J](?![A-Za-z])")
_NEAR_OPTION = 88
_ZERO_DECIMALS = re.compile(r"^(-?[0-9]+)\.0+$")
# A few typos must not hide a column's reading, and a few rows must not decide it against many.
_CLEAR_LEAD = 4


@dataclass(frozen=True, slots=True)
class Answer:
    """One cell of an answer column, and the options that each reading would make of it."""

    place: str
    text: str
    picks: dict[Reading, tuple[int, ...]]

    @staticmethod
    def shown(places: Sequence[int]) -> str:
        return f"option {'+'.join(LETTERS[place] for place in places)}"


class AmbiguousError(Exception):
    """An answer column reads two ways."""


def read_answer(place: str, texts: Sequence[str], options: BankOptions) -> Answer:
    """A cell that names one option or several: `B`, `AC`, `A, C`, `[0, 2]`, `Oslo | Lima`."""
    text = ", ".join(texts)
    if len(texts) == 1 and (single := _readings_of(text, options)):
        return Answer(place, text, {reading: (option,) for reading, option in single.items()})
    several: dict[Reading, tuple[int, ...]] = {}
    for parts in _ways_to_split(texts):
        found = [_readings_of(part, options) for part in parts]
        for reading in _READINGS:
            places = {one[reading] for one in found if reading in one}
            if len(places) == len(parts):
                several.setdefault(reading, tuple(sorted(places)))
    return Answer(place, text, several)


def _ways_to_split(texts: Sequence[str]) -> list[Sequence[str]]:
    if len(texts) != 1:
        return [texts] if texts else []
    [text] = texts
    if isinstance(value := parsed(text), list) and value:
        return [[str(member) for member in value]]
    letters = unicodedata.normalize("NFKC", text).strip("()[]【】")
    if letters and _LETTERS_IN_A_ROW.fullmatch(letters):
        return [list(letters)]
    # Commas separate letters and numbers but not texts, since "Monsters, Inc" may be one.
    marks = [part for part in _BETWEEN_ANSWERS.split(text) if part]
    splits = [
        re.split(r"\s*[|;；\n]\s*", text),
        marks if all(len(mark.strip("()（）.")) <= 2 for mark in marks) else [],
    ]
    return [parts for parts in splits if 1 < len(parts) <= len(LETTERS)]


def names_letters(texts: Sequence[str]) -> bool:
    """Whether an answer looks like the letters of options, where the options themselves are not known."""
    text = ",".join(texts)
    single = _LETTER.fullmatch(fold(text))
    in_order = len(text) > 1 and re.fullmatch("A?B?C?D?E?F?", text)
    return bool(in_order or _LETTER_LIST.fullmatch(single[1] if single else fold(text)))


def small_number(text: str) -> int | None:
    match = _OPTION_NUMBER.fullmatch(fold(text))
    return int(match[1]) if match else None


def stands_apart(answer: Answer, options: Sequence[str]) -> bool:
    """Whether the answer is a text of its own, and not a faulty or wordy way to point at one of the options."""
    text = _same(answer.text)
    if not text or names_letters([text.upper()]) or _MENTIONS_LETTER.search(answer.text):
        return False
    if re.fullmatch(r"-?[0-9]{1,2}", text):
        return all(re.search("[0-9]", option) for option in options)
    return not any(
        fuzz.ratio(text, option) >= _NEAR_OPTION or re.search(rf"(?<![a-z0-9]){re.escape(option)}(?![a-z0-9])", text)
        for option in map(_same, options)
    )


def _readings_of(text: str, options: BankOptions) -> dict[Reading, int]:
    picks: dict[Reading, int] = {}
    folded, count = fold(text), len(options.texts)
    if (letter := _by_letter(text, options)) is not None:
        picks["letter"] = letter
    if (matched := _by_text(text, options.texts)) is not None:
        picks["text"] = matched
    if (match := _OPTION_NUMBER.fullmatch(folded)) and "letter" not in picks:
        number = int(match[1])
        if number < count:
            picks["index0"] = number
        if 1 <= number <= count:
            picks["index1"] = number - 1
    return picks


def _by_letter(text: str, options: BankOptions) -> int | None:
    folded = _ZERO_DECIMALS.sub(r"\1", fold(text))
    if match := _LETTER.fullmatch(folded):
        return _place_of(match[1], options)
    if options.labels and _OWN_LABEL.fullmatch(folded) and key(folded) in options.labels:
        return options.labels.index(key(folded))
    if match := LOOSE_LABEL.match(text):
        # "B. Paris" counts only where option B is Paris.
        place = _place_of(fold(match["letter"] or match["bare"]), options)
        if place is not None and _same(text[match.end() :]) == _same(options.texts[place]):
            return place
    return None


def _place_of(letter: str, options: BankOptions) -> int | None:
    lettered = options.labels and all(len(label) == 1 and label.isalpha() for label in options.labels)
    labels = options.labels if lettered else tuple(LETTERS[: len(options.texts)].lower())
    return labels.index(letter) if letter in labels else None


def _by_text(text: str, texts: tuple[str, ...]) -> int | None:
    if text in texts:
        return texts.index(text)
    wanted = _same(text)
    # Without this, every letter would be compared with every long option.
    near = [option for option in texts if len(option) <= 2 * len(text) + 8 and _same(option) == wanted]
    return texts.index(near[0]) if len(set(near)) == 1 else None


def _same(text: str) -> str:
    return _ZERO_DECIMALS.sub(r"\1", tidy(fold(text))).rstrip(".。")


def choose_readings(rows: Sequence[Mapping[str, Answer]], forced: Reading | None) -> dict[str, Reading]:
    """How to read each answer column, by name. The first that is returned decides, and the rest must agree with it."""
    columns: dict[str, list[Answer]] = {}
    for row in rows:
        for name, answer in row.items():
            columns.setdefault(name, []).append(answer)
    settled: dict[str, Reading] = {}
    doubts: dict[str, AmbiguousError] = {}
    for name, answers in columns.items():
        try:
            settled[name] = forced or _best_reading(answers)
        except AmbiguousError as error:
            doubts[name] = error
    fits = {name: sum(reading in answer.picks for answer in columns[name]) for name, reading in settled.items()}
    if doubts and not any(fits.values()):
        raise next(iter(doubts.values()))

    first = max(settled, key=lambda name: (fits[name], settled[name] == "letter"))
    readings = {first: settled[first]}
    for name in [name for name in columns if name != first]:
        pairs = [(row[name], row[first].picks.get(settled[first])) for row in rows if name in row and first in row]
        # Records of one file may each have their own name for the answer.
        if not pairs and name in doubts:
            raise doubts[name]
        if reading := _agreeing_reading(pairs) if pairs else settled[name]:
            readings[name] = reading
    return readings


def _best_reading(answers: Sequence[Answer]) -> Reading:
    """The reading that fits the most rows. Raises where another that picks other options fits about as many."""
    fits = Counter(reading for answer in answers for reading in answer.picks)
    best = max(_READINGS, key=lambda reading: fits[reading])
    for rival in _READINGS:
        both = [answer for answer in answers if best in answer.picks and rival in answer.picks]
        clash = next((answer for answer in both if answer.picks[best] != answer.picks[rival]), None)
        if clash and fits[best] - len(both) <= _CLEAR_LEAD * (fits[rival] - len(both)):
            raise AmbiguousError(
                f"{clash.place}: the answer {quoted(clash.text)} is {clash.shown(clash.picks[best])} as"
                f" {_WORDS[best]} and {clash.shown(clash.picks[rival])} as {_WORDS[rival]}, and the other records"
                f" do not settle it. Pass --answer-as {best} or --answer-as {rival}"
            )
    return best


def _agreeing_reading(pairs: Sequence[tuple[Answer, tuple[int, ...] | None]]) -> Reading | None:
    """How a second answer column repeats the first. None where it is something else, such as a worked solution."""
    agreed = Counter(reading for answer, gold in pairs for reading, pick in answer.picks.items() if pick == gold)
    fits = Counter(reading for answer, _ in pairs for reading in answer.picks)
    best = max(_READINGS, key=lambda reading: (agreed[reading], fits[reading]))
    return best if 2 * fits[best] >= sum(bool(answer.text) for answer, _ in pairs) else None


def pick(answer: Answer, reading: Reading, options: tuple[str, ...], *, strict: bool) -> tuple[int, ...]:
    """The right options' places. Unless `strict`, an answer written another way counts if it has one meaning."""
    if reading in answer.picks:
        return answer.picks[reading]
    if not answer.text:
        raise BadRecordError("the answer is empty")
    folded = fold(answer.text)
    if not strict and len(answer.picks) == 1:
        if "letter" in answer.picks and not any(_LETTER.fullmatch(fold(option)) for option in options):
            return answer.picks["letter"]
        if "text" in answer.picks and not (_LETTER.fullmatch(folded) or _OPTION_NUMBER.fullmatch(folded)):
            return answer.picks["text"]
    raise BadRecordError(f"the answer {quoted(answer.text)} is not {_WORDS[reading]} among {len(options)} options")
