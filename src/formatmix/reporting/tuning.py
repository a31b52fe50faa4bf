"""What the opening says where models were tuned from the first one: regressions first, then gains."""

from collections.abc import Iterator
from typing import cast

from formatmix.comparison.control import control_verdicts
from formatmix.core.prose import counted, listed, percent, points, quoted
from formatmix.regression.regressions import FIRST_LETTER
from formatmix.reporting.sentences import (
    arm_named,
    change_with_interval,
    direction,
    in_every_format,
    labels_of,
    main_arms,
    pick,
    share_with_interval,
)
from formatmix.statistics.result_types import Change, ComparisonResult, Pair, Regression

_MOST_ARMS_NAMED = 2
_GUARD_MEASURES = {
    "length": "reply length",
    "instructions": "following instructions",
    "answer_form": "answering in the form asked for",
    "kl": "drift from the base",
}


def tuned_pairs(compared: ComparisonResult) -> list[Pair]:
    """The pairs of the first arm and a model that was tuned from it."""
    base = compared["arms"][0]["name"]
    return [
        pair for pair in compared["pairs"] if pair["before"] == base == arm_named(compared, pair["after"])["tuned_from"]
    ]


def regressions(compared: ComparisonResult) -> list[Regression]:
    """Where a tuned model is significantly worse than its base. Trailing an unrelated model is no regression."""
    tuned = {pair["after"] for pair in tuned_pairs(compared)}
    return [each for each in compared["losses"] if each["kind"] == "guard" or each["arm"] in tuned]


def _regressions_of(compared: ComparisonResult, name: str) -> str | None:
    """A sentence on where the arm regresses, apart from the main statistic, which has a sentence of its own."""
    own = [each for each in regressions(compared) if each["arm"] == name]
    pair = next((pair for pair in tuned_pairs(compared) if pair["after"] == name), None)
    changes = pair["formats"] if pair else {}
    # With a single format, that format is the main statistic.
    is_main = len(compared["formats"]) == 1 and compared["items"]
    measures = [each["measure"] for each in own if each["kind"] == "format" and not is_main]
    scores = [f"{it.upper()} ({points(changes[it]['value'])} points)" if it in changes else it for it in measures]
    if pair and pair["first_letter"] and any(each["kind"] == "first_letter" for each in own):
        scores.append(f"{FIRST_LETTER} ({points(pair['first_letter']['value'])} points)")
    forgotten = dict.fromkeys(_GUARD_MEASURES.get(it["measure"], it["measure"]) for it in own if it["kind"] == "guard")

    places = [f"in {listed(scores)}"] if scores else []
    places += [f"on ordinary prompts ({', '.join(forgotten)})"] if forgotten else []
    base = quoted(compared["arms"][0]["name"]) if scores else "its base model"
    return f"{quoted(name)} is significantly worse than {base} {' and '.join(places)}." if places else None


def regression_sentences(compared: ComparisonResult) -> list[str]:
    # Of checkpoints, the latest matter most.
    arms = compared["arms"][::-1] if compared["curve"] else compared["arms"]
    found = [sentence for arm in arms if (sentence := _regressions_of(compared, arm["name"]))]
    if others := len(found[_MOST_ARMS_NAMED:]):
        found[_MOST_ARMS_NAMED:] = [f"There are regressions in {counted(others, 'other run')} too."]
    return found


def main_pairs(compared: ComparisonResult) -> list[Pair]:
    """The first arm against each other one that the opening names."""
    base, *others = (arm["name"] for arm in main_arms(compared))
    against_base = [pair for pair in compared["pairs"] if pair["before"] == base]
    return [pair for pair in against_base if pair["after"] in others] or against_base


def sentence(compared: ComparisonResult) -> str:
    """Which arms solve significantly more or fewer items than the base."""
    base, where, pairs = quoted(compared["arms"][0]["name"]), in_every_format(compared), main_pairs(compared)
    names = {sign: [pair["after"] for pair in pairs if direction(pair["pass_all"]) == sign] for sign in (-1, 0, 1)}
    size = f": {change_with_interval(pairs[0]['pass_all'])}" if len(pairs) == 1 else ""
    if len(names[0]) == len(pairs):
        between = f"{base} and {'any of ' if len(pairs) > 1 else ''}{quoted(*names[0])}"
        return f"There is no significant difference between {between} in how many items they solve{where}{size}."

    clauses: list[str] = []
    for sign, amount in ((-1, "fewer"), (1, "more")):
        if names[sign]:
            verb = "solves" if len(names[sign]) == 1 else "solve"
            what = "" if clauses else f" items{where} than {base}"
            clauses.append(f"{quoted(*names[sign])} {verb} significantly {amount}{what}")
    if names[0]:
        clauses.append(f"{quoted(*names[0])} {'shows' if len(names[0]) == 1 else 'show'} no significant difference")
    return f"{'; '.join(clauses)}{size}."


def _about_one_pair(compared: ComparisonResult, pair: Pair) -> Iterator[str]:
    change, readable, sign = pair["pass_all"], pair["readable"], direction(pair["pass_all"])
    verdict = {1: "a significant gain", -1: "a significant fall", 0: "no significant difference"}[sign]
    score = percent(arm_named(compared, pair["after"])["pass_all"]["value"])
    # With a single pair, the opening sentence has already given the difference.
    difference = f", {verdict}: {change_with_interval(change)}" if len(main_pairs(compared)) > 1 else ""
    yield f"{quoted(pair['after'])} solves {score}{difference}."
    if sign and not readable["items"]:
        yield "Too few replies held an answer to tell the difference from a change in how the model answers."
    elif sign and direction(readable["pass_all"]) != sign:
        items = counted(readable["items"], "item")
        yield f"The difference is not significant on the {items} that both models answered readably."

    changes = {label: cast(Change, pick(pair, *path)) for path, label in labels_of(compared["formats"]).items()}
    moved = [f"{label} {points(it['value'])}" for label, it in changes.items() if direction(it) not in (0, sign)]
    if moved and len(changes) > 1:
        opening = "These move significantly the other way" if sign else "Other changes are significant"
        yield f"{opening}: {', '.join(moved)}."


def details(compared: ComparisonResult) -> Iterator[str]:
    base = compared["arms"][0]
    score, items = share_with_interval(base["pass_all"]), counted(compared["items"], "item")
    yield f"{quoted(base['name'])} solves {score} of {items}{in_every_format(compared)}."
    for pair in main_pairs(compared):
        yield " ".join(_about_one_pair(compared, pair))
    yield from control_verdicts(compared)
    if checkpoints := [arm_named(compared, name) for name in compared["curve"]]:
        best = max(checkpoints, key=lambda arm: arm["pass_all"]["value"] or 0)
        yield (
            f"Of the {len(checkpoints)} checkpoints, that of step {best['step']:,} is highest, at "
            f"{percent(best['pass_all']['value'])}. The highest of many tends to owe something to luck."
        )
