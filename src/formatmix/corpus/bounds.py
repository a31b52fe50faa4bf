"""A statement is never called false where it may follow from the true one, as "over 1 m" does from "over 2 m"."""

import re
from dataclasses import replace
from typing import Literal

from formatmix.core.text import BLANK
from formatmix.languages.forms import Stem
from formatmix.languages.screening import Screen

_NUMBER = re.compile(r"-?\d[\d,]*(?:\.\d+)?")

Side = Literal["lower", "upper"]


def without_implied_bounds(stem: Stem, screen: Screen) -> Stem:
    """The stem without the wrong options that its right one may imply."""
    (gold, true_claim), *others = stem.claims.items()
    true_number = _number(true_claim)
    if true_number is None:
        return stem
    if side := _side(true_claim, screen):
        # Which of two like bounds implies the other depends on the sentence: "is over 1 m", but "if it is over 1 m".
        wrong = {option: claim for option, claim in others if _side(claim, screen) != side}
    elif side := _side_before_blank(stem.text, screen):
        wrong = {option: claim for option, claim in others if not _is_looser(_number(claim), true_number, side)}
    else:
        return stem
    return replace(stem, claims={gold: true_claim} | wrong)


def _number(claim: str) -> float | None:
    found = _NUMBER.search(claim)
    return float(found[0].replace(",", "")) if found else None


def _is_looser(number: float | None, true_number: float, side: Side) -> bool:
    return number is not None and (number < true_number if side == "lower" else number > true_number)


def _side(text: str, screen: Screen, *, at_end: bool = False) -> Side | None:
    """Whether the text sets a lower or an upper bound, if it sets one."""
    for is_lower, pattern in ((True, screen.lower_bound), (False, screen.upper_bound)):
        for found in pattern.finditer(text):
            if not at_end or found.end() == len(text):
                is_negated = bool(screen.negation.search(text[: found.start()]))
                return "lower" if is_lower != is_negated else "upper"
    return None


def _side_before_blank(text: str, screen: Screen) -> Side | None:
    before, blank, _ = text.partition(BLANK)
    return _side(before.rstrip(), screen, at_end=True) if blank else None
