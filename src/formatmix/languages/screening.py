"""The screening that all languages share, and the reasons for which the rules reject an item."""

import re
from functools import cache

from pydantic import BaseModel

from formatmix.core.records import Item
from formatmix.core.text import BLANK, tidy
from formatmix.languages import read_table
from formatmix.languages.forms import Stem
from formatmix.languages.options import UnfitError, distractors, reveals
from formatmix.languages.wording import wording

LEANS = "cannot be answered without its options"
OPTIONS_REFER = "options refer to each other or to a list"
NEEDS_MATERIAL = "needs a figure or passage"
YES_OR_NO = "the options are yes or no"
LONG_ANSWER = "the answer is long"
LONG_QUESTION = "the question is long"
NOT_A_PHRASE = "the answer is not a short phrase"
SEVERAL_BLANKS = "asks several things"
NO_QUESTION = "neither a question nor a statement with a gap"
MANY_ANSWERS = "has no single answer without its options"
NO_DISTRACTOR = "no distractor is of the answer's kind"
NO_RULES = "no rules for the language"

LONGEST_QUESTION = 4000

_CASE_MATTERS = re.compile(r"[A-Za-z]{1,2}|\S*[A-Za-z][A-Z]\S*")
_GAP = re.compile(r"_{2,}|(?:\.{3,}|…+)(?=\s*$)")
_LETTERED_PARTS = re.compile(r"[(（](?:a|1|i)[)）].+[(（](?:b|2|ii)[)）]|(?<!\S)a\) .+\sb\) ", re.DOTALL)


class Screen(BaseModel):
    """Patterns that reject an item, by what they are matched against."""

    longest_answer: int
    material: re.Pattern[str]
    leaning_question: re.Pattern[str]
    yes_or_no: re.Pattern[str]
    lower_bound: re.Pattern[str]
    upper_bound: re.Pattern[str]
    negation: re.Pattern[str]

    def check_item(self, item: Item) -> None:
        # Lengths come first, so that no pattern ever meets a long text.
        if len(item.question) > LONGEST_QUESTION:
            raise UnfitError(LONG_QUESTION)
        if len(item.gold) > self.longest_answer:
            raise UnfitError(LONG_ANSWER)
        if item.question.isascii() and item.question.isalpha():
            raise UnfitError(NO_QUESTION)
        options = [tidy(option) for option in item.options]
        if not all(options):
            raise UnfitError("an option is empty")
        refers = wording(item.lang).referring_option.search
        if refers(tidy(item.gold)) or 2 * sum(bool(refers(option)) for option in options) >= len(options):
            raise UnfitError(OPTIONS_REFER)
        if sum(bool(self.yes_or_no.match(option)) for option in options) > 1:
            raise UnfitError(YES_OR_NO)
        if _has_case_twin(item):
            raise UnfitError("options differ only in letter case")
        if _LETTERED_PARTS.search(item.question):
            raise UnfitError(SEVERAL_BLANKS)

    def check_question(self, whole: str, asking: str) -> None:
        """`asking` is the sentence of the `whole` question that asks."""
        refuse(self.material, whole, NEEDS_MATERIAL)
        refuse(self.leaning_question, asking, LEANS)


class WordTable(BaseModel):
    """A language's `rules.toml`."""

    words: dict[str, str] = {}
    patterns: dict[str, str] = {}
    screen: Screen

    @staticmethod
    @cache
    def of(lang: str) -> "WordTable":
        return WordTable.model_validate(read_table(lang, "rules.toml"))


def screened_stem(item: Item) -> Stem:
    """The item's question as it stands, for a language that has screening patterns but no sentence rules."""
    screen = WordTable.of(item.lang).screen
    screen.check_item(item)
    text = _GAP.sub(BLANK, item.question.strip())
    screen.check_question(text, text)
    if wording(item.lang).mentions_options.search(text):
        raise UnfitError(LEANS)
    asked = text.count(BLANK) + text.count("?")
    if asked > 1:
        raise UnfitError(SEVERAL_BLANKS)
    if not asked and not text.endswith(":"):
        raise UnfitError(NO_QUESTION)
    if not asked:
        # The options complete the statement, as in `The capital of Peru is:`.
        text = f"{text.rstrip(':').rstrip()} {BLANK}."
    options = (item.gold, *clear_distractors(item))
    return Stem(text, {option: tidy(option).rstrip(".") for option in options})


def refuse(pattern: re.Pattern[str], text: str, reason: str) -> None:
    """Reject a text that holds the pattern, and name the words that matched."""
    if found := pattern.search(text):
        raise UnfitError(f"{reason}: {found[0].strip()}")


def clear_distractors(item: Item) -> list[str]:
    """The wrong options that can be claimed without the others.

    One that holds the gold answer or is part of it would make a half-true statement, and one that is far longer
    would give itself away.
    """
    gold, refers = item.gold, wording(item.lang).referring_option.search
    options = [each for each in distractors(item) if len(each) <= 3 * len(gold) + 20 and not refers(tidy(each))]
    if any(map(str.isdigit, gold)):
        return options
    return [option for option in options if not (reveals(option, gold) or reveals(gold, option))]


def _has_case_twin(item: Item) -> bool:
    """Genotypes and symbols ("Aa" and "AA") are different answers that free-text grading would confuse."""
    gold = item.gold
    twins = any(option != gold and option.lower() == gold.lower() for option in item.options)
    return twins and bool(_CASE_MATTERS.fullmatch(gold))
