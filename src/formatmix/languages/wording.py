"""The instructions and targets of each language, read from `languages/<lang>/wording.toml`."""

import re
from collections.abc import Mapping, Sequence
from functools import cache

from pydantic import BaseModel

from formatmix.core.records import Split
from formatmix.languages import read_table

ADDED_INSTRUCTIONS: dict[str, Mapping[str, Mapping[Split, Sequence[str]]]] = {}
"""The instructions of the formats that a user added, by format, language and split."""


class Frames(BaseModel):
    """The templates around a quoted question. Each tuple has an entry for each paraphrase."""

    quote: str
    proposals: tuple[str, ...]
    """The sentences that follow a quoted question and propose a `claim` as its answer."""
    gap: str
    """The open question about a statement's `gap`."""
    lettered: str
    """How a claim names an option that is shown."""
    one_of_several: tuple[str, ...]
    """The proposals for a question with several right answers."""
    one_shown: str
    """What follows such a question when its options hold only one of them."""
    yes_no: dict[str, str]
    leads: tuple[str, ...]
    """Words to put before a statement, so that an item's statements all differ."""


class Wording(BaseModel):
    mentions_options: re.Pattern[str]
    detached_blank: re.Pattern[str]
    referring_option: re.Pattern[str]
    names_letters: re.Pattern[str]
    names_those_above: re.Pattern[str]
    leading_article: re.Pattern[str]
    """An article that an answer is the same without."""
    asks_for: re.Pattern[str]
    """The question word, as the group `word`. One that is followed by the kind of answer gives that as `noun`."""
    yes_and_no: tuple[str, str]
    few_words: tuple[str, ...] = ()
    """The training instructions that a whole sentence would disobey."""
    frames: Frames
    truth: dict[str, str]
    """The reply to train on, for `true` and `false`."""
    instructions: dict[str, dict[Split, tuple[str, ...]]]
    """By format and split, one for each paraphrase."""


@cache
def wording(lang: str) -> Wording:
    """A language without a file of its own is instructed in English."""
    return Wording.model_validate(read_table(lang, "wording.toml"))


def instructions(lang: str, format: str, split: Split) -> Sequence[str]:
    """The instruction of each paraphrase."""
    if added := ADDED_INSTRUCTIONS.get(format):
        return added.get(lang, added["en"])[split]
    return wording(lang).instructions[format][split]
