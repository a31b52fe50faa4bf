"""The report's opening: what the runs show, claiming no more than their intervals and tests allow."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import cast

from formatmix.models.secrets import hide_secrets
from formatmix.reporting.results import Results, counted, direction, listed, percent, pick, points, span
from formatmix.statistics.intervals import smallest_detectable_difference
from formatmix.statistics.parts import each_part
from formatmix.statistics.result_types import ArmResult, Change, Figure, Pair, Share

_MOST_LOSERS_NAMED = 2
_MOST_SUBJECTS_NAMED = 6
_GUARD_MEASURES = {
    "length": "reply length",
    "instructions": "keeping instructions",
    "answer_form": "answering in the form asked for",
    "kl": "drift from the base",
}


@dataclass(frozen=True)
class Finding:
    sentence: str
    details: list[str]


def _quoted(names: Sequence[str]) -> str:
    return listed([f"“{name}”" for name in names])


def _with_interval(figure: Figure) -> str:
    return f"{percent(figure['value'])} (95% interval {span(figure)})" if span(figure) else percent(figure["value"])


def _change(figure: Figure) -> str:
    interval = f" (95% interval {span(figure, points)})" if span(figure) else ""
    return f"{points(figure['value'])} points{interval}"


def _where(results: Results) -> str:
    return f" in all {len(results.formats)} formats at once" if results.headlines else ""


def _loss_clause(results: Results, name: str) -> str:
    """That the arm is clearly worse in some formats or in its guard; empty where it is not."""
    own = [loss for loss in results.compared["losses"] if loss["arm"] == name]
    changes = next((pair["formats"] for pair in results.compared["pairs"] if pair["after"] == name), {})
    formats = [
        f"{it.upper()} ({points(changes[it]['value'])} points)" if it in changes else it
        for it in (
            loss["measure"] for loss in own if loss["kind"] == "format" and (results.headlines or not results.items)
        )
    ]
    guard = [
        _GUARD_MEASURES.get(it, it) for it in dict.fromkeys(loss["measure"] for loss in own if loss["kind"] == "guard")
    ]
    places = [f"in {listed(formats)}"] if formats else []
    places += [f"on ordinary prompts ({', '.join(guard)})"] if guard else []
    than = _quoted([results.arms[0].name]) if formats else "its base model"
    return f"{_quoted([name])} is clearly worse than {than} {' and '.join(places)}" if places else ""


def _losses_first(results: Results, sentence: str) -> str:
    # Of checkpoints, the latest matter most.
    arms = results.arms[::-1] if results.compared["curve"] else results.arms
    clauses = [clause for arm in arms if (clause := _loss_clause(results, arm.name))]
    if others := len(clauses[_MOST_LOSERS_NAMED:]):
        clauses[_MOST_LOSERS_NAMED:] = [f"{counted(others, 'other run')} clearly lose{'s' if others == 1 else ''} too"]
    return f"{'; '.join(clauses)}. {sentence}" if clauses else sentence


def _weakest(arm: ArmResult) -> str:
    shares = {name.upper(): share["value"] or 0 for name, share in arm["formats"].items()}
    names = [name for name, share in shares.items() if share == min(shares.values())]
    if len(names) == len(shares):
        return ""
    return (
        f" Its weakest format{' is' if len(names) == 1 else 's are'} {listed(names)}, at {percent(shares[names[0]])}."
    )


def _above_guessing(share: Share) -> bool:
    return (share["low"] or 0) > (share["floor"] or 0)


def _one_arm(results: Results) -> Finding:
    [arm] = results.compared["arms"]
    name, some, every, k = _quoted([arm["name"]]), arm["pass_any"], arm["pass_all"], len(results.formats)
    items = counted(results.items, "item")
    if not some["value"]:
        sentence = f"{name} solves none of {items}{' in any format' if k > 1 else ''}."
    elif k == 1:
        sentence = f"{name} solves {_with_interval(some)} of {items}."
    elif some["value"] == every["value"]:
        sentence = f"{name} solves {_with_interval(every)} of {items} in all {k} formats, and none in only some."
    else:
        sentence = (
            f"{name} solves {percent(some['value'])} of {items} in at least one format, "
            f"and {_with_interval(every)} in all {k} at once."
        )
    label = f"pass@{k}" if k > 1 else "Accuracy"
    side = "clearly above" if _above_guessing(some) else "not clearly above"
    details = [f"{label} is {_with_interval(some)}, {side} the {percent(some['floor'])} that guessing would give."]
    if arm["robustness"]["value"] is not None:
        details.append(f"Of the items solved in some format, {_with_interval(arm['robustness'])} are solved in all.")
    if k > 1 and (guessed := [it.upper() for it, share in arm["formats"].items() if not _above_guessing(share)]):
        details.append(f"It is not clearly above guessing in {listed(guessed)}.")
    return Finding(_losses_first(results, sentence + _weakest(arm)), details)


def _pair_detail(results: Results, pair: Pair) -> str:
    change, readable, sign = pair["pass_all"], pair["readable"], direction(pair["pass_all"])
    after = next(arm for arm in results.compared["arms"] if arm["name"] == pair["after"])
    verdict = {1: "a clear gain", -1: "a clear loss", 0: "no clear difference"}[sign]
    text = f"“{pair['after']}” solves {percent(after['pass_all']['value'])}, {verdict}: {_change(change)}."
    if sign > 0 and (beyond := results.compared["beyond_manners"].get(pair["after"])):
        share = f", {percent(beyond['share']['value'])} of the gain," if beyond["share"] else ""
        doubt = "" if beyond["pass_all"]["clear"] else ", which is not clearly more than none"
        text += f" Of these, {_change(beyond['pass_all'])}{share} go beyond the manners control{doubt}."
    if sign and not readable["items"]:
        text += " Too few replies were readable to tell this from a change in their tidiness."
    elif sign and direction(readable["pass_all"]) != sign:
        text += f" It does not show clearly on the {counted(readable['items'], 'item')} that both answered readably."
    others = {label: cast(Change, pick(pair, *path)) for path, label in results.statistics.items()}
    moved = [f"{label} {points(it['value'])}" for label, it in others.items() if direction(it) not in (0, sign)]
    if moved and results.headlines:
        text += f" {'These move clearly the other way' if sign else 'Other changes are clear'}: {', '.join(moved)}."
    return text


def _details(results: Results, pairs: Sequence[Pair]) -> Iterator[str]:
    base, *_ = arms = results.compared["arms"]
    where = f" in every format ({results.main_statistic})" if results.headlines else ""
    yield f"“{base['name']}” solves {_with_interval(base['pass_all'])} of the items{where}."
    yield from (_pair_detail(results, pair) for pair in pairs)
    if curve := [arm for arm in arms if arm["name"] in results.compared["curve"]]:
        best = max(curve, key=lambda arm: arm["pass_all"]["value"] or 0)
        yield (
            f"Of the {len(curve)} checkpoints, that of step {best['step']:,} is highest, at "
            f"{percent(best['pass_all']['value'])}. The highest of many tends to owe something to luck."
        )
    if not any(pair["pass_all"]["clear"] for pair in pairs):
        smallest = smallest_detectable_difference(results.items)
        reach = f"could well miss a difference under about {100 * smallest:.1f} points" if smallest else "can show none"
        yield f"That is not proof that they are equal: a test on {counted(results.items, 'item')} {reach}."


def _several_arms(results: Results, pairs: Sequence[Pair]) -> str:
    base, where = _quoted([results.arms[0].name]), _where(results)
    unclear = [pair["after"] for pair in pairs if not direction(pair["pass_all"])]
    if len(unclear) == len(pairs):
        between = f"{base} and {'any of ' if len(pairs) > 1 else ''}{_quoted(unclear)}"
        return _losses_first(
            results, f"There is no clear difference between {between} in how many items they solve{where}."
        )
    if len(pairs) == 1 and (loss := _loss_clause(results, pairs[0]["after"])) and not results.compared["curve"]:
        change = pairs[0]["pass_all"]
        turn = "though it solves clearly more" if direction(change) > 0 else "and solves clearly fewer"
        return f"{loss}, {turn} items{where}: {_change(change)}."

    clauses: list[str] = []
    for word, sign in (("fewer", -1), ("more", 1)):
        if names := [pair["after"] for pair in pairs if direction(pair["pass_all"]) == sign]:
            what = "" if clauses else f" items{where} than {base}"
            clauses.append(f"{_quoted(names)} solve{'s' if len(names) == 1 else ''} clearly {word}{what}")
    if unclear:
        clauses.append(f"{_quoted(unclear)} show{'s' if len(unclear) == 1 else ''} no clear difference")
    size = f": {_change(pairs[0]['pass_all'])}" if len(pairs) == 1 else ""
    return _losses_first(results, f"{'; '.join(clauses)}{size}.")


def _without_full_items(results: Results) -> Finding:
    """For a bank whose items all lack a format, or a run whose requests failed."""
    details = [
        f"“{arm['name']}” solves {_with_interval(part['pass_all'])} of {title} ({part['items']:,}) in each format."
        for arm in results.compared["arms"]
        for title, part in each_part(arm)
        if part["items"]
    ]
    if details:
        sentence = f"No item has all {len(results.formats)} formats, so there is no {results.main_statistic}."
        return Finding(_losses_first(results, f"{sentence} {details[0]}"), details[1:])
    advice = "The item explorer gives each failure's cause. Repeat the command to ask for what is missing."
    return Finding("No item could be scored, because too many requests failed.", [advice])


def finding(results: Results) -> Finding:
    if not results.items:
        return _without_full_items(results)
    if len(results.arms) == 1:
        return _one_arm(results)
    pairs = [results.compared["pairs"][at - 1] for at in results.drawn_arms[1:]] or results.compared["pairs"]
    return Finding(_several_arms(results, pairs), list(_details(results, pairs)))


def limits(results: Results) -> Iterator[str]:
    """What the figures stand for: how the runs were asked, how much of the bank, and how much the grader decides."""
    yield from map(hide_secrets, results.compared["asked_differently"])
    if not results.items:
        return
    if coverage := results.compared["coverage"]:
        text = f"The scores cover {coverage['scored']:,} of the bank's {counted(coverage['bank'], 'item')}"
        text += f" ({percent(coverage['scored_share'])})."
        if results.headlines and (coverage["full_share"] or 1) < 1:
            text += f" Of those tried, {percent(coverage['full_share'])} could be put in every format."
        if vanished := coverage["vanished"]:
            text += f" Of {counted(coverage['subjects'] or 0, 'subject')}, {len(vanished):,} vanished: "
            text += f"{listed(vanished, _MOST_SUBJECTS_NAMED)}."
        yield text
    ranges = [
        f"{percent(reach['low']).removesuffix('%')} to {percent(reach['high'])} for “{arm['name']}”"
        for arm in (results.compared["arms"][at] for at in results.drawn_arms)
        if (reach := arm["pass_all_if_unsure"])["low"] != reach["high"]
    ]
    if ranges:
        yield f"If every unsure grade went the other way, {results.main_statistic} could be {listed(ranges)}."
