"""The charts and tables about the runs, section by section."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from formatmix.evaluation.metrics import shares
from formatmix.reporting.charts import Axis, Chart, HeatMap, Intervals, Scatter, Sets
from formatmix.reporting.other_tasks import other_tasks
from formatmix.reporting.results import Results, counted, format_title, over_seeds, pick, points
from formatmix.reporting.tables import Cell, Stat, Table

MOST_GROUPS = 200
_MOST_ROWS_UNFOLDED = 16
_KEY = "Dots are values, and bars their 95% intervals."
_MEANINGS = {
    "pass_any": "items solved in at least one format",
    "pass_all": "items solved in every format",
    "robustness": "solved in every format, of those solved in any",
}

Exhibits = Iterator[Chart | Table]


@dataclass(frozen=True)
class Section:
    name: str
    title: str
    exhibits: Sequence[Chart | Table]
    after_explorer: bool = False


def _mean_note(results: Results) -> str:
    return " An arm with several seeds shows their mean, without an interval." * results.seeded


def _arm_panel(results: Results, title: str, path: tuple[str, ...], axis: Axis | None = None) -> Intervals:
    rows = [(arm["name"], Stat(pick(arm, *path))) for arm in results.compared["arms"]]
    axis = axis or Axis.of_figures(stat.figure for _, stat in rows)
    return Intervals(title, _MEANINGS.get(path[0], ""), axis, rows)


def _scores(results: Results) -> Exhibits:
    arms, statistics, first = results.compared["arms"], results.statistics, results.scores[0]
    if results.headlines:
        seeds = " Seeds are averaged, and the interval covers them too." * results.seeded
        panels = [_arm_panel(results, label, path) for path, label in results.headlines.items()]
        yield Chart("headline", "Across formats", f"{_KEY} Each panel has its own scale.{seeds}", panels)
    axis = Axis.of_figures(figure for arm in arms for figure in arm["formats"].values())
    rule = f"A format is solved with {first.needed} of its {counted(first.outcome_ifp.shape[2], 'paraphrase')} right."
    panels = [_arm_panel(results, format_title(name), ("formats", name), axis) for name in results.formats]
    yield Chart("formats", "Items solved in each format", rule if results.headlines else _KEY, panels)

    rows: list[list[Cell]] = [[arm["name"], *(Stat(pick(arm, *path)) for path in statistics)] for arm in arms]
    rows.append(["(guessing)", *(Stat.bare(pick(arms[0], *path)["floor"]) for path in statistics)])
    note = f"Shares of {counted(results.items, 'item')}, with 95% intervals."
    yield Table("scores", "All scores", note, ["Run", *statistics.values()], rows)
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
    note = "The share of single replies that are correct." + _mean_note(results)
    yield Table("accuracy", "Accuracy by format", note, ["Run", *map(str.upper, results.formats)], rows, folded=True)


def _p_value(p: float | None) -> str:
    return f"{p:.3f}" if p and p >= 0.001 else "<0.001"


def _gains(results: Results) -> Exhibits:
    gains = {pair["after"]: pair["pass_all"] for pair in results.compared["pairs"]}
    trained = [arm for arm in results.compared["arms"][1:] if arm["strategy"]]
    if not trained:
        return
    base, y_axis = results.arms[0].name, Axis.of_figures(gains[arm["name"]] for arm in trained)
    panels = []
    for key, title, label in (
        ("expanded_share", "Against the share expanded", "training items in all formats"),
        ("training_tokens", "Against training tokens", "tokens trained on"),
    ):
        found = [(arm["name"], arm[key], gains[arm["name"]]) for arm in trained]
        x_axis = Axis.covering([1, *(cost for _, cost, _ in found)])
        ticks = [f"{tick:.0%}" if key == "expanded_share" else _compact(tick) for tick in x_axis.ticks]
        panels.append(Scatter(title, label, x_axis, ticks, y_axis, found))
    note = f"The change in {results.main_statistic} from {base}. Points that would overlap are moved apart sideways."
    yield Chart("gain", "What the gain cost", note, panels)

    recovered = results.compared["gain_recovered"]
    rows: list[list[Cell]] = [
        [
            arm["name"],
            arm["strategy"],
            len(arm["runs"]),
            Stat.bare(arm["expanded_share"]),
            arm["training_tokens"],
            Stat(gains[arm["name"]], points),
            Stat(recovered[arm["name"]]) if arm["name"] in recovered else Stat.bare(None),
        ]
        for arm in trained
    ]
    columns = ["Run", "Strategy", "Seeds", "Expanded", "Tokens", "Gain", "Gain recovered"]
    note = "Gain recovered is an arm's gain over that of the full mix, given only where that gain is not in doubt."
    yield Table("cost", "Gain and cost", note, columns, rows, folded=not recovered)


def _compact(count: float) -> str:
    for size, suffix in ((1e9, "B"), (1e6, "M"), (1e3, "k")):
        if count >= size:
            return f"{count / size:g}{suffix}"
    return f"{count:g}"


def _differences(results: Results) -> Exhibits:
    pairs, statistics, base = results.compared["pairs"], results.statistics, results.arms[0].name
    if not pairs:
        return
    panels = []
    for path, label in (results.headlines or statistics).items():
        changes = [(pair["after"], Stat(pick(pair, *path), points)) for pair in pairs]
        panels.append(Intervals(label, "", Axis.of_figures(stat.figure for _, stat in changes), changes, " pts"))
    clear = "a clear difference: the interval excludes zero, and p < 0.05 after Holm's correction."
    note = f"On the same items, in percentage points. A filled dot and † mark {clear}"
    yield Chart("differences", f"Change from {base}", note, panels)

    def row(pair: dict[str, Any], figures: dict[str, Any]) -> list[Cell]:
        changes = (Stat(pick(figures, *path), points) for path in statistics)
        return [f"{pair['after']} − {pair['before']}", *changes, Stat.bare(figures["pass_all"]["p_holm"], _p_value)]

    columns = ["Pair", *statistics.values(), f"p ({results.main_statistic})"]
    note = "Percentage points, with 95% intervals. † marks a clear difference; p is after Holm's correction."
    yield Table("pairs", "Paired differences", note, columns, [row(pair, pair) for pair in pairs])
    rows = [[*row(pair, pair["readable"]), pair["readable"]["items"]] for pair in pairs]
    note = "Items that both runs answered readably in every format. A gain that vanishes here may be tidier replies."
    yield Table("readable", "Differences on readable answers", note, [*columns, "Items"], rows, folded=True)
    if results.all_pairs:
        note = f"Corrected for all {len(results.all_pairs)} pairs, so a difference is harder to show than above."
        rows = [row(pair, pair) for pair in results.all_pairs]
        yield Table("all-pairs", "Every pair", note, columns, rows, folded=True)
    yield from _gains(results)


def _solved_sets(results: Results) -> Chart:
    counts = [
        Counter(tuple(solved) for run in arm.members for solved in results.scores[run].solved_if.tolist())
        for arm in results.arms
    ]
    sets = sorted(set().union(*counts), key=lambda solved: (sum(solved), solved), reverse=True)
    rows = [[(solved, count[solved] / count.total()) for solved in sets] for count in counts]
    axis = Axis([0, max(share for panel in rows for _, share in panel)])
    panels = [Sets(arm.name, results.formats, axis, panel) for arm, panel in zip(results.arms, rows, strict=True)]
    note = "The share of items solved in exactly the formats with a large dot."
    return Chart("sets", "Which formats are solved together", note, panels)


def _transfer(results: Results) -> Exhibits:
    if not results.headlines:
        return
    formats, arms = results.formats, results.arms
    maps = [
        HeatMap(
            arm.name,
            formats,
            [[results.mean(arm, "transfer", a, b) for b in formats] for a in formats],
            [round(results.mean(arm, "formats", a)["value"] * results.items) for a in formats],
        )
        for arm in arms
    ]
    note = "Of the items solved in the row's format, the share also solved in the column's. The diagonal counts them."
    yield Chart("transfer", "Transfer between formats", note, maps)
    rows: list[list[Cell]] = [
        [arm.name, a.upper(), b.upper(), Stat(figure), Stat.bare(figure["floor"])]
        for arm, a, b in product(arms, formats, formats)
        if a != b and (figure := results.mean(arm, "transfer", a, b))
    ]
    columns = ["Run", "Solved as", "Also as", "Transfer", "Guessing"]
    note = "The heat map's shares, with 95% intervals and guessing floors." + _mean_note(results)
    yield Table("transfer-values", "Transfer, with intervals", note, columns, rows, folded=True)
    yield _solved_sets(results)
    paths = {
        "If formats were independent": ("robustness_if_independent",),
        "Disagree within a format": ("disagreement", "within"),
        "Disagree between formats": ("disagreement", "between"),
    }
    rows = [
        [arm.name, Stat(figures["robustness"]), *(Stat(results.mean(arm, *path)) for path in paths.values())]
        for arm, figures in zip(arms, results.compared["arms"], strict=True)
    ]
    note = (
        "Robustness rises with accuracy alone, so compare it with its value for independent formats. Two replies "
        "disagree when just one is correct; if formats did not matter, both rates would be equal."
    )
    columns = ["Run", "Robustness", *paths]
    yield Table("consistency", "Is it the format, or noise?", note + _mean_note(results), columns, rows)


def _replies(results: Results) -> Table:
    outcomes = {"no_answer": "No answer", "truncated": "Cut off", "error": "Failed"}
    rows: list[list[Cell]] = []
    stored = [run.metrics for run in results.runs]
    for arm, name in product(results.arms, results.formats):
        counts: Counter[str] = sum((Counter(stored[run]["outcomes"][name]) for run in arm.members), Counter())
        unsure = sum(stored[run]["unsure"][name] for run in arm.members)
        replied = counts.total() - counts["error"]
        readable = (counts["correct"] + counts["incorrect"]) / replied if replied else None
        numbers = (counts.total(), Stat.bare(readable), *(counts[outcome] for outcome in outcomes), unsure)
        rows.append([arm.name, name.upper(), *numbers])
    note = (
        "A model can gain just by learning to answer readably. Unsure replies got the rules' best guess, where a "
        "judge would have been asked. Failed requests are never counted as wrong."
    )
    columns = ["Run", "Format", "Replies", "Readable", *outcomes.values(), "Unsure"]
    return Table("replies", "Unanswered, cut-off and unsure replies", note, columns, rows)


def _breakdown(results: Results, field: str, noun: str) -> Table:
    sizes = Counter(getattr(item, field) for item in results.scores[0].items)
    largest = {value for value, _ in sizes.most_common(MOST_GROUPS)}
    labels = {value: (value or "(none)") if value in largest else "(all smaller ones)" for value in sizes}
    figures = defaultdict(list)
    for scores in results.scores:
        label_i = np.array([labels[getattr(item, field)] for item in scores.items], dtype=object)
        for label in sorted(set(labels.values())):
            figures[label].append(shares(scores.where(label_i == label)))
    rows: list[list[Cell]] = [
        [
            label,
            arm.name,
            by_run[0]["items"],
            *(Stat(over_seeds([pick(by_run[run], *path) for run in arm.members])) for path in results.statistics),
        ]
        for label, by_run in figures.items()
        for arm in results.arms
    ]
    note = f"{counted(len(sizes), noun)}. The intervals are not corrected for their number." + _mean_note(results)
    columns = [noun.capitalize(), "Run", "Items", *results.statistics.values()]
    folded = len(sizes) == 1 or len(rows) > _MOST_ROWS_UNFOLDED
    return Table(f"by-{noun}", f"By {noun}", note, columns, rows, folded)


def sections(results: Results) -> list[Section]:
    replies = Section("answers", "Replies", [_replies(results)], after_explorer=True)
    if not results.items:
        return [replies]
    fields = {"source": "source", "lang": "language", "subject": "subject"}
    breakdowns = [_breakdown(results, field, noun) for field, noun in fields.items()]
    found = [
        Section("results", "Scores", list(_scores(results))),
        Section("changes", "Differences", list(_differences(results))),
        Section("between", "Transfer", list(_transfer(results))),
        Section("other-tasks", "Other tasks", other_tasks(results)),
        replies,
        Section("breakdown", "Breakdown", breakdowns, after_explorer=True),
    ]
    return [section for section in found if section.exhibits]
