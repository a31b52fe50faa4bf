"""What the rules of a language make of an item, and the screening that all languages share."""

import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from formatmix.formats import UnfitError, distractors, reveals
from formatmix.records import Item
from formatmix.text import tidy

LEANS = "leans on its options"
OPTIONS_REFER = "options refer to each other or to a list"
NEEDS_MATERIAL = "needs a figure or passage"
YES_OR_NO = "the options are yes or no"
LONG_ANSWER = "the answer is long"
LONG_QUESTION = "the question is long"
NOT_A_PHRASE = "the answer is not a short phrase"
SEVERAL_BLANKS = "asks several things"
NO_SENTENCE = "no well-formed sentence with a blank"
NO_DISTRACTOR = "no distractor fits the sentence"

_CASE_MATTERS = re.compile(r"[A-Za-z]{1,2}|\S*[A-Za-z][A-Z]\S*")


@dataclass(frozen=True, slots=True)
class Frame:
    question: str
    """The open question."""
    sentence: str
    """The same as a declarative sentence with one blank."""
    statements: Mapping[str, str]
    """That sentence filled in, by option: the gold one first, then each distractor that fits as well as it does."""


class Screen(BaseModel):
    """Patterns that reject an item, by what they are matched against."""

    longest_question: int
    longest_option: int
    material: re.Pattern[str]
    leaning_question: re.Pattern[str]
    referring_option: re.Pattern[str]
    yes_or_no: re.Pattern[str]

    def check(self, question: str, item: Item) -> None:
        # Lengths come first, so that no pattern ever meets a long text.
        if len(question) > self.longest_question:
            raise UnfitError(LONG_QUESTION)
        if max(map(len, item.options)) > self.longest_option:
            raise UnfitError(LONG_ANSWER)
        options = [tidy(option) for option in item.options]
        if not all(options):
            raise UnfitError("an option is empty")
        if any(map(self.referring_option.search, options)):
            raise UnfitError(OPTIONS_REFER)
        if sum(bool(self.yes_or_no.match(option)) for option in options) > 1:
            raise UnfitError(YES_OR_NO)
        if _has_case_twin(item):
            raise UnfitError("options differ only in letter case")
        question = tidy(question)
        for pattern, reason in ((self.material, NEEDS_MATERIAL), (self.leaning_question, LEANS)):
            if found := pattern.search(question):
                raise UnfitError(f"{reason}: {found[0].strip()}")


def read_table(module_file: str, name: str) -> dict[str, Any]:
    """A TOML file that lies beside a module."""
    return tomllib.loads(Path(module_file).with_name(name).read_text(encoding="utf-8"))


def clear_distractors(item: Item) -> list[str]:
    """The wrong options that neither hold the gold answer nor are part of it. Those make half-true statements."""
    gold = item.gold
    if any(map(str.isdigit, gold)):
        return list(distractors(item))
    return [option for option in distractors(item) if not (reveals(option, gold) or reveals(gold, option))]


def _has_case_twin(item: Item) -> bool:
    """Genotypes and symbols ("Aa" and "AA") are different answers that free-text grading would confuse."""
    gold = item.gold
    twins = any(option != gold and option.lower() == gold.lower() for option in item.options)
    return twins and bool(_CASE_MATTERS.fullmatch(gold))
