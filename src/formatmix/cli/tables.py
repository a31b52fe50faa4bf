"""Figures and comparisons as plain text."""

from collections.abc import Iterator, Sequence

from formatmix.cli.cells import UNDEFINED, interval, labelled, marked, percent, table
from formatmix.regression.decision import IN_WORDS
from formatmix.regression.regressions import headline_label
from formatmix.statistics.item_scores import OUTCOMES
from formatmix.statistics.parts import each_part, each_partial
from formatmix.statistics.result_types import (
    ArmResult,
    BankCoverage,
    Change,
    ComparisonResult,
    GuardSummary,
    Metrics,
    Pair,
    Range,
    SelectionBias,
    Share,
    Statistics,
)

_SUBJECTS_SHOWN = 30
_IF_UNSURE = "range if the unsure grades flip"


def _listed(subjects: Sequence[str]) -> str:
    more = len(subjects) - _SUBJECTS_SHOWN
    return ", ".join(subjects[:_SUBJECTS_SHOWN]) + (f" and {more} more" if more > 0 else "")


def _coverage_lines(coverage: BankCoverage | None, partial: int) -> Iterator[str]:
    """`partial` counts the scored items that have only some formats."""
    if coverage is None:
        return
    line = (
        f"Coverage: {coverage['scored']:,} of the bank's {coverage['bank']:,} items"
        f" ({percent(coverage['scored_share'], width=0)}%)"
    )
    scored = coverage["scored"] + partial
    line += f" in every format, and {scored:,} ({scored / coverage['bank']:.1%}) in any." if partial else "."
    if coverage["full_share"] not in (None, 1):
        line += f" {percent(coverage['full_share'], width=0)}% of the items tried could be put in every format"
        some = coverage["kept_share"] != coverage["full_share"]
        line += f", and {percent(coverage['kept_share'], width=0)}% in any." if some else "."
    yield line
    for subjects, what in ((coverage["vanished"], "that vanished"), (coverage["not_sampled"], "with no item drawn")):
        if subjects:
            yield f"Subjects {what}, {len(subjects)} of {coverage['subjects']}: {_listed(subjects)}."


def _range(ends: Range) -> str:
    return f"{percent(ends['low'])} to {percent(ends['high'], width=0)}"


def _bias_line(bias: SelectionBias) -> str:
    return (
        f"{bias['format']} accuracy is {interval(bias['kept'], width=0)} on the {bias['kept_items']:,} items kept in"
        f" every format and {interval(bias['dropped'], width=0)} on the {bias['dropped_items']:,} others:"
        f" a bias of {interval(bias['difference'], '+', 0)}."
    )


def _part_title(title: str, items: int) -> str:
    return f"on {title} ({items:,})"


def _share_rows(named: Statistics[Share]) -> list[tuple[str, str, str]]:
    return [(name, interval(figure), percent(figure["floor"])) for name, figure in labelled(named).items()]


def _main_tables(metrics: Metrics) -> Iterator[str]:
    formats, rows, disagreement = list(metrics["formats"]), _share_rows(metrics), metrics["disagreement"]
    headline = headline_label(formats)
    if unsure := metrics.get("pass_all_if_unsure"):
        below = 1 + [row[0] for row in rows].index(headline)
        rows.insert(below, (f"  {_IF_UNSURE}", _range(unsure), ""))
    if "samples" in disagreement:
        rows.append(("disagreement between samples", interval(disagreement["samples"]), ""))
    if len(formats) == 1:
        yield table(["", "value", "guessing"], rows)
        return
    rows += [
        ("disagreement within formats", interval(disagreement["within"]), ""),
        ("disagreement between formats", interval(disagreement["between"]), ""),
        ("robustness if independent", interval(metrics["robustness_if_independent"]), ""),
    ]
    yield table(["", "value", "guessing"], rows)
    cells = [
        [name, *(f"{interval(figure)} ({percent(figure['floor'], width=0)})" for figure in row.values())]
        for name, row in metrics["transfer"].items()
    ]
    yield table(["solved in", *(f"also in {name} (guessing)" for name in formats)], cells)


def metrics_text(metrics: Metrics) -> str:
    """It also takes the figures of an older run, which lack the newer keys."""
    partial = sum(part["items"] for part in metrics.get("partial", {}).values())
    heading = f"{metrics['items']:,} items scored"
    if partial:
        heading += f" in every format and {partial:,} in some"
    if metrics["left_out"]:
        heading += f", {metrics['left_out']:,} left out because requests failed"
    if metrics.get("samples", 1) > 1:
        heading += f", as the mean of {metrics['samples']} samples"
    blocks = [
        "\n".join([f"{heading}. Per cent, with 95% intervals.", *_coverage_lines(metrics.get("coverage"), partial)])
    ]
    if metrics["items"] or not partial:
        blocks += _main_tables(metrics)
    for title, part in each_part(metrics):
        blocks.append(table([_part_title(title, part["items"]), "value", "guessing"], _share_rows(part)))
    if bias := metrics.get("selection_bias"):
        blocks.append(_bias_line(bias))
    counts = [[name, *outcomes.values(), metrics["unsure"][name]] for name, outcomes in metrics["outcomes"].items()]
    return "\n\n".join([*blocks, table(["replies", *OUTCOMES, "unsure"], counts)])


def _title(arm: ArmResult) -> str:
    counts = [
        f"{count} {noun}" for count, noun in ((len(arm["runs"]), "seeds"), (arm["samples"], "samples")) if count > 1
    ]
    return f"{arm['name']} ({', '.join(counts)})" if counts else arm["name"]


def _change_row(name: str, before: Share, after: Share, change: Change) -> list[str]:
    p = "<0.001" if change["p_holm"] < 0.001 else f"{change['p_holm']:.3f}"
    return [name, interval(before), interval(after), marked(change), p, percent(before["floor"])]


def _change_rows(before: Statistics[Share], after: Statistics[Share], changes: Statistics[Change]) -> list[list[str]]:
    was, now = labelled(before), labelled(after)
    return [_change_row(name, was[name], now[name], change) for name, change in labelled(changes).items()]


def _pair_notes(pair: Pair, comparison: ComparisonResult) -> Iterator[str]:
    headline = headline_label(pair["formats"])
    if readable := pair["readable"]["items"]:
        change = interval(pair["readable"]["pass_all"], "+", 0)
        yield f"On the {readable:,} items that both answered readably, {headline} changes by {change}."
    if pair["before"] != comparison["arms"][0]["name"]:
        return
    if recovered := comparison["gain_recovered"].get(pair["after"]):
        yield f"Share of the full mix's gain in {headline}: {interval(recovered, width=0)}."
    if (beyond := comparison["beyond_manners"].get(pair["after"])) and beyond["share"]:
        yield f"Share of its change in {headline} that goes beyond manners: {interval(beyond['share'], width=0)}."


def _headline_details(before: ArmResult, after: ArmResult, pair: Pair) -> Iterator[list[str]]:
    """The rows that stand under pass^k."""
    yield [f"  {_IF_UNSURE}", _range(before["pass_all_if_unsure"]), _range(after["pass_all_if_unsure"])]
    for title, was, now, changes in (
        ("quoted in a frame", before["framed"], after["framed"], pair["framed"]),
        ("not in a frame", before["unframed"], after["unframed"], pair["unframed"]),
    ):
        if was and now and changes:
            name = f"  on {changes['items']:,} items {title}"
            yield _change_row(name, was["pass_all"], now["pass_all"], changes["pass_all"])


def _pair_tables(pair: Pair, comparison: ComparisonResult) -> Iterator[str]:
    arms = {arm["name"]: arm for arm in comparison["arms"]}
    before, after = arms[pair["before"]], arms[pair["after"]]
    header = [_title(before), _title(after), "difference", "p", "guessing"]
    if comparison["items"]:
        rows, extra = _change_rows(before, after, pair), []
        if before == comparison["arms"][0] and (beyond := comparison["beyond_manners"].get(pair["after"])):
            rows = [[*row, marked(change)] for row, change in zip(rows, labelled(beyond).values(), strict=True)]
            extra = [f"beyond {beyond['control']}"]
        below = 1 + [row[0] for row in rows].index(headline_label(pair["formats"]))
        rows[below:below] = _headline_details(before, after, pair)
        yield "\n".join([table(["", *header, *extra], rows), *_pair_notes(pair, comparison)])
    was, now = dict(each_partial(before)), dict(each_partial(after))
    for title, part in each_partial(pair):
        yield table([_part_title(title, part["items"]), *header], _change_rows(was[title], now[title], part))


def _steps_table(comparison: ComparisonResult) -> str:
    """One row for each checkpoint. An arm with no step stands first if it is the first arm, and otherwise last."""
    first = comparison["arms"][0]
    arms = sorted(comparison["arms"], key=lambda arm: (arm["step"] is None and arm != first, arm["step"] or 0))
    pairs = {pair["after"]: pair for pair in comparison["pairs"] if pair["before"] == first["name"]}
    headline, wider = headline_label(comparison["formats"]), first["whole_bank"]
    others = [name for name in labelled(first) if name != headline]
    header = ["step", "run", headline, f"change from {first['name']}", _IF_UNSURE, *others]
    rows = [
        [
            UNDEFINED if arm["step"] is None else arm["step"],
            _title(arm),
            interval(arm["pass_all"]),
            marked(pairs[arm["name"]]["pass_all"]) if arm != first else "",
            _range(arm["pass_all_if_unsure"]),
            *(percent(labelled(arm)[name]["value"]) for name in others),
            *([interval(arm["whole_bank"]["pass_all"])] if arm["whole_bank"] else []),
        ]
        for arm in arms
    ]
    return table(header + ([f"{headline_label(wider['formats'])} on the whole bank"] if wider else []), rows)


def _words(words: float | None) -> str:
    return UNDEFINED if words is None else f"{words:g}"


def _guards_table(guards: Sequence[GuardSummary]) -> str:
    rows = [
        [
            guard["run"],
            f"{_words(guard['base_words'])} to {_words(guard['tuned_words'])}",
            interval(guard["length_change"], "+"),
            interval(guard["instructions_change"], "+"),
            interval(guard["answer_form_change"], "+"),
            f"{guard['kl']['value']:.3f}" if guard["kl"] else UNDEFINED,
            IN_WORDS[guard["outcome"]],
        ]
        for guard in guards
    ]
    changes = ["change in length", "in instructions kept", "in answer form kept"]
    return table(["guard", "words in a chat reply", *changes, "KL", "verdict"], rows)


def _opening(comparison: ComparisonResult) -> Iterator[str]:
    if comparison["losses"]:
        yield "\n".join(f"Clear loss. {loss['sentence']}" for loss in comparison["losses"])
    partial = sum(part["items"] for part in comparison["arms"][0]["partial"].values())
    heading = f"{comparison['items']:,} items" + (f" in every format and {partial:,} in some" if partial else "")
    heading += ". Per cent, with 95% intervals; * marks a clear difference"
    heading += ", after Holm's correction." if len(comparison["pairs"]) > 1 else "."
    yield "\n".join([heading, *_coverage_lines(comparison["coverage"], partial), *comparison["asked_differently"]])


def comparison_text(comparison: ComparisonResult) -> str:
    arms, blocks = comparison["arms"], list(_opening(comparison))
    if comparison["curve"]:
        blocks.append(_steps_table(comparison))
    every_pair_asked_for = len(comparison["pairs"]) >= len(arms)
    if not comparison["curve"] or every_pair_asked_for or len(arms) == 2:
        blocks += [text for pair in comparison["pairs"] for text in _pair_tables(pair, comparison)]
    if biases := [f"{arm['name']}: {_bias_line(arm['selection_bias'])}" for arm in arms if arm["selection_bias"]]:
        blocks.append("\n".join(biases))
    lengths = [[arm["name"], *map(_words, arm["reply_words"].values())] for arm in arms]
    blocks.append(table(["median words in a reply", *comparison["formats"]], lengths))
    if comparison["guards"]:
        blocks.append(_guards_table(comparison["guards"]))
    return "\n\n".join(blocks)
