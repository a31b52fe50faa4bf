"""Which formats are solved together, and whether the format or noise makes replies disagree."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import product

from formatmix.evaluation.arms import Arm
from formatmix.reporting.charts import Axis, Chart, Columns, Exhibits, HeatMap, Sets
from formatmix.reporting.results import Results, floor_of
from formatmix.reporting.sentences import FigurePath
from formatmix.reporting.tables import Cell, Stat, Table
from formatmix.statistics.paired import arm_shares
from formatmix.statistics.result_types import Figure

TRANSFER_NOTE = (
    "Of the items solved in the row's format, the share also solved in the column's. The diagonal counts them."
)
_MOST_SOURCES = 8


def accuracy_chart(
    name: str, formats: Sequence[str], figures: Mapping[str, Mapping[str, Mapping[str, Figure]]]
) -> Chart:
    """The paper's Figure 1a. `figures` holds the shares by model, benchmark and format."""
    every_figure = [it for groups in figures.values() for by_format in groups.values() for it in by_format.values()]
    y_axis = Axis.covering(figure["high"] or figure["value"] for figure in every_figure)
    panels = [Columns(model, formats, y_axis, groups) for model, groups in figures.items()]
    width = max(264, 44 + 68 * max(map(len, figures.values())))
    note = "The share of each benchmark's items solved in each format. Lines are 95% confidence intervals."
    return Chart(name, "Accuracy by format", note, panels, width=width)


def _accuracy_by_source(results: Results) -> Chart:
    """A corpus may join several benchmarks. The largest of them are drawn."""
    source_i = [item.source for item in results.scores[0].items]
    sources = sorted(source for source, _ in Counter(source_i).most_common(_MOST_SOURCES))

    def by_format(arm: Arm, source: str) -> dict[str, Figure]:
        keep_i = [each == source for each in source_i]
        return dict(arm_shares([results.scores[run].where(keep_i) for run in arm.members])["formats"])

    arms = [results.arms[at] for at in results.drawn_arms]
    figures = {arm.name: {source or "(none)": by_format(arm, source) for source in sources} for arm in arms}
    return accuracy_chart("accuracy-by-format", results.formats, figures)


def _sets_solved(results: Results, arm: Arm) -> Counter[tuple[bool, ...]]:
    """How often each set of formats is solved. Each sample counts by itself, as it does in the scores."""
    solved_isf = [results.scores[run].solved_ifs.transpose(0, 2, 1).tolist() for run in arm.members]
    return Counter(tuple(solved_f) for run in solved_isf for solved_sf in run for solved_f in solved_sf)


def _solved_sets(results: Results) -> Chart:
    arms, formats = [results.arms[at] for at in results.drawn_arms], results.formats
    counts = [_sets_solved(results, arm) for arm in arms]
    sets = sorted(set().union(*counts), key=lambda solved: (sum(solved), solved), reverse=True)
    axis = Axis([0, max(max(count.values()) / count.total() for count in counts)])
    panels = []
    for arm, count in zip(arms, counts, strict=True):
        rows = [(it, count[it] / count.total(), results.link(arm, dict(zip(formats, it, strict=True)))) for it in sets]
        panels.append(Sets(arm.name, formats, axis, rows))
    note = "The share of items solved in exactly the formats with a large dot."
    return Chart("sets", "Which formats are solved together", note, panels)


def _consistency(results: Results) -> Table:
    paths: dict[str, FigurePath] = {
        "If formats were independent": ("robustness_if_independent",),
        "Disagree within a format": ("disagreement", "within"),
        "Disagree between formats": ("disagreement", "between"),
    }
    rows: list[list[Cell]] = [
        [arm.name, Stat(figures["robustness"]), *(Stat(results.mean(arm, *path)) for path in paths.values())]
        for arm, figures in zip(results.arms, results.compared["arms"], strict=True)
    ]
    note = (
        "Robustness rises with accuracy alone, so compare it with its value for independent formats. Two replies "
        "disagree when just one is correct; if formats did not matter, the rates within and between would be equal."
    )
    columns = ["Run", "Robustness", *paths]
    sampled = ["samples" in results.metrics[arm.members[0]]["disagreement"] for arm in results.arms]
    if any(sampled):
        columns.insert(3, "Disagree between samples of a prompt")
        for row, arm, has_samples in zip(rows, results.arms, sampled, strict=True):
            row.insert(3, Stat(results.mean(arm, "disagreement", "samples")) if has_samples else Stat.bare(None))
    return Table("consistency", "Is it the format, or noise?", note + results.mean_note, columns, rows)


def transfer(results: Results) -> Exhibits:
    if not results.headlines:
        return
    formats, arms = results.formats, results.arms
    maps = [
        HeatMap(
            arm.name,
            formats,
            [[results.mean(arm, "transfer", a, b) for b in formats] for a in formats],
            [round((results.mean(arm, "formats", a)["value"] or 0) * results.items) for a in formats],
            [[results.link(arm, {a: True, b: True}) for b in formats] for a in formats],
        )
        for arm in (arms[at] for at in results.drawn_arms)
    ]
    yield _accuracy_by_source(results)
    yield Chart("transfer", "Transfer between formats", TRANSFER_NOTE, maps, width=264)
    rows: list[list[Cell]] = [
        [arm.name, a.upper(), b.upper(), Stat(figure), Stat.bare(floor_of(figure))]
        for arm, a, b in product(arms, formats, formats)
        if a != b and (figure := results.mean(arm, "transfer", a, b))
    ]
    columns = ["Run", "Solved as", "Also as", "Transfer", "Guessing"]
    note = "The heat map's shares, with their confidence intervals and what guessing would give." + results.mean_note
    yield Table("transfer-values", "Transfer, with confidence intervals", note, columns, rows, folded=True)
    yield _solved_sets(results)
    yield _consistency(results)
