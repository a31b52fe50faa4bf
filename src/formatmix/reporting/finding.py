"""The report's opening: what the runs show, claiming no more than their intervals and tests allow."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from formatmix.evaluation.intervals import Figure, smallest_clear_difference
from formatmix.reporting.results import Results, counted, percent, pick, points, span


@dataclass(frozen=True)
class Finding:
    sentence: str
    details: list[str]


def _listed(names: Sequence[str]) -> str:
    *most, last = (f"“{name}”" for name in names)
    return f"{', '.join(most)} and {last}" if most else last


def _with_interval(figure: Figure) -> str:
    return f"{percent(figure['value'])} (95% interval {span(figure)})" if span(figure) else percent(figure["value"])


def _change(figure: Figure) -> str:
    interval = f" (95% interval {span(figure, points)})" if span(figure) else ""
    return f"{points(figure['value'])} points{interval}"


def _one_arm(results: Results) -> Finding:
    [arm] = results.compared["arms"]
    name, some, every, k = _listed([arm["name"]]), arm["pass_any"], arm["pass_all"], len(results.formats)
    items = counted(results.items, "item")
    if not some["value"]:
        sentence = f"{name} solves none of {items}{' in any format' * (k > 1)}."
    elif k == 1:
        sentence = f"{name} solves {_with_interval(some)} of {items}."
    elif some["value"] == every["value"]:
        sentence = f"{name} solves {_with_interval(every)} of {items} in all {k} formats, and none in only some."
    else:
        sentence = (
            f"{name} solves {percent(some['value'])} of {items} in at least one format, "
            f"and {_with_interval(every)} in all {k}."
        )
    label = f"pass@{k}" if k > 1 else "Accuracy"
    side = "clearly above" if some["low"] > some["floor"] else "not clearly above"
    details = [f"{label} is {_with_interval(some)}, {side} the {percent(some['floor'])} that guessing would give."]
    if arm["robustness"]["value"] is not None:
        details.append(f"Of the items solved in some format, {_with_interval(arm['robustness'])} are solved in all.")
    return Finding(sentence, details)


def _pair_detail(results: Results, pair: dict[str, Any]) -> str:
    change, readable = pair["pass_all"], pair["readable"]
    after = next(arm for arm in results.compared["arms"] if arm["name"] == pair["after"])
    verdict = ("a clear gain" if change["value"] > 0 else "a clear loss") if change["clear"] else "no clear difference"
    text = f"“{pair['after']}” solves {percent(after['pass_all']['value'])}, {verdict}: {_change(change)}."
    if change["clear"] and not (readable["pass_all"]["clear"] and readable["pass_all"]["value"] * change["value"] > 0):
        text += f" It does not show clearly on the {counted(readable['items'], 'item')} that both answered readably."
    others = {label: pick(pair, *path) for path, label in results.statistics.items() if path != ("pass_all",)}
    moved = [
        f"{label} {points(figure['value'])}"
        for label, figure in others.items()
        if figure["clear"] and not (change["clear"] and figure["value"] * change["value"] > 0)
    ]
    if moved and results.headlines:
        lead = "These move clearly the other way" if change["clear"] else "Other changes are clear"
        text += f" {lead}: {', '.join(moved)}."
    return text


def _details(results: Results) -> Iterator[str]:
    base, pairs = results.compared["arms"][0], results.compared["pairs"]
    where = f" in every format ({results.main_statistic})" * bool(results.headlines)
    yield f"“{base['name']}” solves {_with_interval(base['pass_all'])} of the items{where}."
    yield from (_pair_detail(results, pair) for pair in pairs)
    if not any(pair["pass_all"]["clear"] for pair in pairs):
        smallest = smallest_clear_difference(results.items)
        reach = f"could well miss a difference under about {100 * smallest:.1f} points" if smallest else "can show none"
        yield f"That is not proof that they are equal: a test on {counted(results.items, 'item')} {reach}."


def _several_arms(results: Results) -> str:
    base, pairs, k = _listed([results.arms[0].name]), results.compared["pairs"], len(results.formats)
    where = f" in all {k} formats" * (k > 1)
    unclear = [pair["after"] for pair in pairs if not pair["pass_all"]["clear"]]
    if len(unclear) == len(pairs):
        between = f"{base} and {'any of ' * (len(pairs) > 1)}{_listed(unclear)}"
        return f"There is no clear difference between {between} in how many items they solve{where}."

    clauses: list[str] = []
    for word, sign in (("more", 1), ("fewer", -1)):
        if names := [p["after"] for p in pairs if p["pass_all"]["clear"] and sign * p["pass_all"]["value"] > 0]:
            what = "" if clauses else f" items{where} than {base}"
            clauses.append(f"{_listed(names)} solve{'s' * (len(names) == 1)} clearly {word}{what}")
    if len(pairs) == 1:
        return f"{clauses[0]}: {_change(pairs[0]['pass_all'])}."
    if unclear:
        clauses.append(f"{_listed(unclear)} show{'s' * (len(unclear) == 1)} no clear difference")
    return f"{'; '.join(clauses)}."


def finding(results: Results) -> Finding:
    if not results.items:
        advice = "The item explorer gives each failure's cause. Repeat the command to ask for what is missing."
        return Finding("No item could be scored, because too many requests failed.", [advice])
    if len(results.arms) == 1:
        return _one_arm(results)
    return Finding(_several_arms(results), list(_details(results)))
