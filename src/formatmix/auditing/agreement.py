"""Checks that an item, its variants and their grades still give one answer after they were edited by hand.

The answer is stored many times over: in the item, and in the `answer` and `target` of each variant. Scores use the
variants' answers and training uses their targets, so an edit that reaches only some of them would go unnoticed.
"""

import re

from formatmix.core.records import LETTERS, Item, Response, Variant
from formatmix.core.text import fold, identity, tidy
from formatmix.formats import FORMATS, distractors
from formatmix.grading.rules import grade_by_rules
from formatmix.grading.task import Task
from formatmix.languages.wording import wording

_VERDICTS = ("true", "false")


def disagreement(item: Item, variant: Variant) -> str | None:
    """How a variant contradicts its item or itself, or None if it does not."""
    if variant.options:
        return _choice_disagreement(item, variant, variant.options)
    # Only the formats that are answered in free text carry distractors.
    if variant.distractors is not None:
        return _text_disagreement(item, variant, variant.distractors)
    return _verdict_disagreement(item, variant)


def _choice_disagreement(item: Item, variant: Variant, options: tuple[str, ...]) -> str | None:
    letters = list(LETTERS[: len(options)])
    if variant.answer not in letters:
        return f"its answer {variant.answer!r} is not one of the letters {', '.join(letters)}"
    chosen = options[letters.index(variant.answer)]
    right = [item.options[LETTERS.index(letter)] for letter in (item.answer, *(item.also_right or ()))]
    if chosen not in right:
        return f"its answer {variant.answer} is {chosen!r}, but the item's answer is {item.gold!r}"
    # Corpora of releases before 0.2 have the second form.
    if variant.target not in (variant.answer, f"{chosen} ({variant.answer})"):
        return f"its target is {variant.target!r}, but its answer is {variant.answer}"
    # The model sees only the prompt, so options that were reordered must be reordered there too.
    for letter, option in zip(letters, options, strict=True):
        if f"\n{letter}. " in variant.prompt and f"\n{letter}. {option}\n" not in f"{variant.prompt}\n":
            return f"its option {letter} is {option!r}, but its prompt shows another under that letter"
    return None


def _text_disagreement(item: Item, variant: Variant, wrong_options: tuple[str, ...]) -> str | None:
    if identity(variant.answer) != identity(item.gold):
        return f"its answer is {variant.answer!r}, but the item's answer is {item.gold!r}"
    if identity(variant.target) != identity(variant.answer):
        return f"its target is {variant.target!r}, but its answer is {variant.answer!r}"
    if lacking := [alias for alias in item.aliases or () if alias not in variant.aliases]:
        return f"its aliases lack the item's {lacking[0]!r}"
    accepted = set(map(identity, (variant.answer, *variant.aliases)))
    if both := [wrong for wrong in (*wrong_options, *distractors(item)) if identity(wrong) in accepted]:
        return f"{both[0]!r} counts as both right and wrong: check its aliases and its distractors"
    return None


def _verdict_disagreement(item: Item, variant: Variant) -> str | None:
    if variant.answer not in _VERDICTS:
        return f"its answer is {variant.answer!r}, and must be 'true' or 'false'"
    # A language with no words of its own when the corpus was built has the English ones.
    targets = [wording(lang).truth[variant.answer] for lang in (variant.lang, "en")]
    if variant.target not in targets:
        return f"its target is {variant.target!r}, but the answer {variant.answer} takes {targets[0]!r}"
    claim = _asserted_option(item, variant)
    if claim is None:
        return None
    claim_is_wrong = identity(claim) in map(identity, distractors(item))
    if claim_is_wrong == (variant.answer == "true"):
        return f"it asserts {claim!r} and is marked {variant.answer}, but the item's answer is {item.gold!r}"
    return None


def _asserted_option(item: Item, statement: Variant) -> str | None:
    """The option that a statement asserts: the only one that it names more often than the question does.

    None where the wording leaves that open, as when a rewriter put the option in other words.
    """
    text = statement.question
    if statement.origin.frame is None and sorted(map(str.lower, item.options)) == sorted(_VERDICTS):
        # The item is a true-or-false statement itself, and is asked as it stands.
        return next(option for option in item.options if option.lower() == "true")
    if statement.origin.frame == "options":
        # This template lists the options, one a line, and makes its claim on the last line.
        named = [option for option in item.options if _mentions(text.rpartition("\n")[2], option)]
    else:
        named = [option for option in item.options if _mentions(text, option) > _mentions(item.question, option)]
    # A statement about "New York" also names "York".
    longest = max(named, key=len, default=None)
    if longest is None or not all(_mentions(longest, option) for option in named):
        return None
    # If a longer option was reworded, only the part that it shares with a shorter one may be left to find.
    if any(option != longest and identity(longest) in identity(option) for option in item.options):
        return None
    return longest


def _mentions(text: str, option: str) -> int:
    """How often the text has the option, and not just as a part of a longer Latin word or number."""
    phrase = tidy(fold(option)).rstrip(".。")
    return len(re.findall(rf"(?<![a-z0-9]){re.escape(phrase)}(?![a-z0-9])", tidy(fold(text)))) if phrase else 0


def is_stale(response: Response, variant: Variant) -> bool:
    """Whether a grade that the rules gave is the opposite of what they are certain of under the variant's answer."""
    graded = ("correct", "incorrect")
    if response.graded_by != "rules" or response.outcome == "error" or variant.format not in FORMATS:
        return False
    now = grade_by_rules(Task.of(variant), response.response, cut_off=response.finish_reason == "length")
    return now.sure and now.outcome in graded and response.outcome in graded and now.outcome != response.outcome
