"""Each arm's scores, and those of checkpoints over their steps."""

from formatmix.core.prose import counted, points
from formatmix.reporting.charts import Axis, Chart, Curve, Exhibits, IntervalRow, Intervals, compact
from formatmix.reporting.results import Results, floor_of, format_title
from formatmix.reporting.sentences import FigurePath, pick
from formatmix.reporting.tables import Cell, Stat, Table

_FEWEST_STEPS = 5
_KEY = "Dots are values, and bars their 95% confidence intervals."
_MEANINGS = {
    "pass_any": "items solved in at least one format",
    "pass_all": "items solved in every format",
    "robustness": "solved in every format, of those solved in any",
}


def _arm_panel(results: Results, title: str, path: FigurePath, axis: Axis | None = None) -> Intervals:
    solved = dict.fromkeys(results.formats if path == ("pass_all",) else path[1:], True)
    rows = []
    for at in results.drawn_arms:
        arm, figure = results.arms[at], pick(results.compared["arms"][at], *path)
        rows.append(
            IntervalRow(arm.name, Stat(figure), results.link(arm, solved) if solved and figure["value"] else "")
        )
    return Intervals(title, _MEANINGS.get(path[0], ""), axis or Axis.of_figures(row.stat.figure for row in rows), rows)


def _curves(results: Results) -> Chart:
    named = {arm["name"]: arm for arm in results.compared["arms"]}
    arms = [named[name] for name in results.compared["curve"]]
    x_axis = Axis.covering([_FEWEST_STEPS, *(arm["step"] for arm in arms)])
    panels = []
    for path, label in results.statistics.items():
        if path != ("robustness",):
            found = [(arm["step"] or 0, pick(arm, *path)) for arm in arms]
            y_axis = Axis.covering(figure["high"] or figure["value"] for _, figure in found)
            panels.append(Curve(label, x_axis, [compact(tick) for tick in x_axis.ticks], y_axis, found))
    return Chart(
        "curve",
        "Over training steps",
        "A dot is a checkpoint, and the band spans the 95% confidence intervals.",
        panels,
    )


def _charts(results: Results) -> Exhibits:
    first = results.scores[0]
    if results.headlines:
        seeds = " Seeds are averaged, and the confidence interval covers them too." if results.seeded else ""
        panels = [_arm_panel(results, label, path) for path, label in results.headlines.items()]
        yield Chart("headline", "Across formats", f"{_KEY} Each panel has its own scale.{seeds}", panels)
    axis = Axis.of_figures(figure for arm in results.compared["arms"] for figure in arm["formats"].values())
    rule = f"A format is solved with {first.needed} of its {counted(first.paraphrases, 'paraphrase')} right"
    rule += (
        ". Each sample is scored by itself, and the scores are their mean."
        if any(scores.samples > 1 for scores in results.scores)
        else "."
    )
    panels = [_arm_panel(results, format_title(name), ("formats", name), axis) for name in results.formats]
    yield Chart("formats", "Items solved in each format", rule if results.headlines else _KEY, panels)


def _all_scores(results: Results) -> Table:
    arms, statistics = results.compared["arms"], results.statistics
    rows: list[list[Cell]] = [[arm["name"], *(Stat(pick(arm, *path)) for path in statistics)] for arm in arms]
    rows.append(["(guessing)", *(Stat.bare(floor_of(pick(arms[0], *path))) for path in statistics)])
    columns = ["Run", *statistics.values()]
    if results.compared["curve"]:
        columns.insert(1, "Step")
        for row, step in zip(rows, [*(arm["step"] for arm in arms), None], strict=True):
            row.insert(1, "" if step is None else step)
    return Table("scores", "All scores", "Shares of items, with 95% confidence intervals.", columns, rows)


def _grader_range(results: Results) -> Exhibits:
    arms, main = results.compared["arms"], results.main_statistic
    ranges = [arm["pass_all_if_unsure"] for arm in arms]
    rows: list[list[Cell]] = [
        [arm["name"], Stat.bare(arm["pass_all"]["value"]), Stat.bare(reach["low"]), Stat.bare(reach["high"])]
        for arm, reach in zip(arms, ranges, strict=True)
    ]
    note = (
        f"What {main} would be if every uncertain grade went against the run, or in its favour. These are bounds, "
        "not a confidence interval."
    )
    columns = ["Run", main, "All against", "All in favour"]
    folded = bool(results.compared["curve"]) or all(reach["low"] == reach["high"] for reach in ranges)
    yield Table("unsure", "How much rests on the grader", note, columns, rows, folded)


def _first_letters(results: Results) -> Exhibits:
    arms = results.compared["arms"]
    base = arms[0]["name"]
    changes = {pair["after"]: pair["first_letter"] for pair in results.compared["pairs"] if pair["before"] == base}
    rows: list[list[Cell]] = []
    for arm in arms:
        if score := arm["first_letter"]:
            change = changes.get(arm["name"])
            shown = Stat(change, points) if change else Stat.bare(None)
            rows.append([arm["name"], Stat(score), Stat.bare(score["floor"]), shown])
    note = (
        "The share of items on which the right option's letter is the likeliest letter to begin the reply, as lm-eval "
        f"scores MMLU. The change from {base} is in points, and † marks a significant one."
    )
    if rows:
        yield Table("first-letter", "First-letter score", note, ["Run", "Score", "Guessing", "Change"], rows, scope="")


def scores(results: Results) -> Exhibits:
    statistics = results.statistics
    yield from [_curves(results)] if results.compared["curve"] else _charts(results)
    yield _all_scores(results)
    yield from _first_letters(results)
    yield from _grader_range(results)
    rows: list[list[Cell]]
    if results.seeded:
        rows = [
            [arm.name, results.names[run], *(Stat(pick(results.metrics[run], *path)) for path in statistics)]
            for arm in results.arms
            for run in arm.members
        ]
        note = "The runs behind each arm. Seeds change the mix and the training, never the test items."
        yield Table("seeds", "Each seed by itself", note, ["Arm", "Run", *statistics.values()], rows, folded=True)
    rows = [
        [arm.name, *(Stat(results.mean(arm, "accuracy", name)) for name in results.formats)] for arm in results.arms
    ]
    rows.append(["(guessing)", *(Stat.bare(figure["floor"]) for figure in results.metrics[0]["accuracy"].values())])
    note = "The share of single replies that are correct." + results.mean_note
    yield Table(
        "accuracy", "Accuracy of single replies", note, ["Run", *map(str.upper, results.formats)], rows, folded=True
    )
