"""The opening of the report and of the printed results. It claims no more than the tests allow."""

from collections.abc import Iterator
from dataclasses import dataclass

from formatmix.core.prose import counted, listed, percent, points, quoted
from formatmix.diagnosis.evidence import IN_A_SENTENCE
from formatmix.reporting import tuning
from formatmix.reporting.limits import grader_range, rests_on_the_grader
from formatmix.reporting.sentences import (
    arm_named,
    change_with_interval,
    direction,
    in_every_format,
    main_statistic,
    share_with_interval,
)
from formatmix.statistics.intervals import smallest_detectable_difference
from formatmix.statistics.parts import each_partial
from formatmix.statistics.result_types import ArmResult, ComparisonResult, Pair, Share


@dataclass(frozen=True)
class Finding:
    sentence: str
    details: list[str]


def _is_above_guessing(share: Share) -> bool:
    return (share["low"] or 0) > (share["floor"] or 0)


def _one_arm(compared: ComparisonResult) -> Finding:
    [arm] = compared["arms"]
    name, items, formats = quoted(arm["name"]), counted(compared["items"], "item"), len(compared["formats"])
    some, every = arm["pass_any"], arm["pass_all"]
    if rests_on_the_grader(arm):
        sentence = (
            f"{name} solves {grader_range(arm)} of {items}{in_every_format(compared)}, depending on grades that "
            "the rules are uncertain of."
        )
    elif not some["value"]:
        sentence = f"{name} solves none of {items}{' in any format' if formats > 1 else ''}."
    elif formats == 1:
        sentence = f"{name} solves {share_with_interval(some)} of {items}."
    elif some["value"] == every["value"]:
        sentence = (
            f"{name} solves {share_with_interval(every)} of {items} in all {formats} formats, and none in only some."
        )
    else:
        sentence = (
            f"{name} solves {percent(some['value'])} of {items} in at least one format, "
            f"and {share_with_interval(every)} in all {formats}."
        )
    if arm["diagnosis"] and (largest := arm["diagnosis"][0])["points"]["value"]:
        sentence += f" The largest cause of its inconsistency is {IN_A_SENTENCE[largest['cause']]}."
    guessed = [
        name.upper() for name, share in arm["formats"].items() if share["floor"] and not _is_above_guessing(share)
    ]
    return Finding(sentence, [f"It is not significantly better than guessing in {listed(guessed)}."] if guessed else [])


def _formats_that_differ(lead: Pair) -> Iterator[str]:
    if len(lead["formats"]) == 1:
        return
    for sign, side in ((1, "ahead of"), (-1, "behind")):
        formats = [
            f"{name.upper()} ({points(change['value'])} points)"
            for name, change in lead["formats"].items()
            if direction(change) == sign
        ]
        if formats:
            yield f"{quoted(lead['after'])} is significantly {side} {quoted(lead['before'])} in {listed(formats)}."


def _unrelated_arms(compared: ComparisonResult, lead: Pair) -> Finding:
    """No arm is the baseline here, so nothing in these sentences follows the order of the runs."""
    first, second = arm_named(compared, lead["after"]), arm_named(compared, lead["before"])
    items = counted(compared["items"], "item")
    quality = "consistent" if len(compared["formats"]) > 1 else "accurate"
    scores = (
        f"solves {percent(first['pass_all']['value'])} of {items}"
        f"{in_every_format(compared)}, against {percent(second['pass_all']['value'])}: a difference of "
        f"{change_with_interval(lead['pass_all'])}."
    )
    others = len(compared["arms"]) - 2
    if direction(lead["pass_all"]):
        rank = f", the next of the {others + 2} models" if others else ""
        sentence = (
            f"{quoted(first['name'])} is significantly more {quality} than {quoted(second['name'])}{rank}. It {scores}"
        )
    else:
        tie = f"Both solve {share_with_interval(first['pass_all'])} of {items}{in_every_format(compared)}."
        is_tie = first["pass_all"]["value"] == second["pass_all"]["value"]
        rank = f", the most {quality} of the {others + 2} models," if others else ""
        sentence = (
            f"{quoted(first['name'], second['name'])}{rank} do not differ significantly in {main_statistic(compared)}. "
        ) + (tie if is_tie else f"{quoted(first['name'])} {scores}")
    return Finding(sentence, list(_formats_that_differ(lead)))


def _on_partial_items(arms: list[ArmResult]) -> Iterator[str]:
    """The scores on the items that lack a format, which pass^k leaves out."""
    for same_part in zip(*map(each_partial, arms), strict=True):
        title, part = same_part[0]
        scores = [
            f"{share_with_interval(own['pass_all'])} for {quoted(arm['name'])}"
            for arm, (_, own) in zip(arms, same_part, strict=True)
        ]
        formats = listed([name.upper() for name in part["formats"]])
        if part["items"]:
            yield f"On {title} ({counted(part['items'], 'item')}), the share solved as {formats} is {listed(scores)}."


def _could_miss(items: int) -> str:
    smallest = smallest_detectable_difference(items)
    reach = f"can easily miss a difference under {100 * smallest:.1f} points" if smallest else "cannot show any"
    return f"That does not prove them equal: a test on {counted(items, 'item')} {reach}."


def finding(compared: ComparisonResult) -> Finding:
    """What the runs on one corpus show."""
    is_tuned = bool(tuning.tuned_pairs(compared))
    arms = compared["arms"] if is_tuned else sorted(compared["arms"], key=lambda arm: arm["name"])
    partial = list(_on_partial_items(arms))
    if not compared["items"] and not partial:
        advice = (
            "The run's responses.jsonl gives the cause of each failure. Repeat the command to ask for what is missing."
        )
        return Finding("No item could be scored, because too many requests failed.", [advice])

    if not compared["items"]:
        lacking = f"No item has all {len(compared['formats'])} formats, so there is no {main_statistic(compared)}."
        sentence, details = f"{lacking} {partial.pop(0)}", []
    elif compared["lead"] is None:
        found = _one_arm(compared)
        sentence, details = found.sentence, found.details
    else:
        if is_tuned:
            sentence, details, tested = tuning.sentence(compared), list(tuning.details(compared)), compared["pairs"]
        else:
            found = _unrelated_arms(compared, compared["lead"])
            sentence, details, tested = found.sentence, found.details, [compared["lead"]]
        if not any(pair["pass_all"]["clear"] for pair in tested):
            details.append(_could_miss(compared["items"]))
    return Finding(" ".join([*tuning.regression_sentences(compared), sentence]), details + partial)
