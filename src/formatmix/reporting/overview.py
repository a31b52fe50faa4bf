"""The opening of a report on several benchmarks: which model leads on each, the paper's table and its Figure 1."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from formatmix.core.prose import hundredths, listed, percent, quoted
from formatmix.reporting.charts import Chart, HeatMap
from formatmix.reporting.results import Results
from formatmix.reporting.sections.transfer import TRANSFER_NOTE, accuracy_chart
from formatmix.reporting.sentences import direction, labels_of, pick
from formatmix.reporting.tables import Cell, Stat, Table
from formatmix.scoring.item_scores import Flags
from formatmix.statistics.intervals import wilson
from formatmix.statistics.result_types import Figure


def _sentence(benchmarks: Sequence[Results]) -> str:
    """Which model is the most consistent, and where."""
    leads: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
    ties = []
    for results in benchmarks:
        lead = results.compared["lead"]
        if lead and direction(lead["pass_all"]):
            quality = "consistent" if results.headlines else "accurate"
            leads[lead["after"], quality].append(results.benchmark)
        elif lead:
            ties.append(results.benchmark)
    sentences = [
        f"{quoted(name)} is significantly more {quality} on {listed(places)}."
        for (name, quality), places in sorted(leads.items())
    ]
    if ties:
        sentences.append(f"No model is significantly ahead on {listed(ties, joint='or')}.")
    models = sorted({arm.name for results in benchmarks for arm in results.arms})
    return " ".join(sentences) or f"{quoted(*models)} on {listed([results.benchmark for results in benchmarks])}."


def _coverage(results: Results, items: int) -> str:
    coverage = results.compared["coverage"]
    share = f" ({percent(items / coverage['bank'])} of the bank)" if coverage and coverage["bank"] else ""
    return f"{items:,} of {results.benchmark}{share}"


def _models_by_benchmarks(benchmarks: Sequence[Results]) -> Table:
    """The main score comes first, and the coverage stands in the note, so that no narrow page shows it as a score."""
    widest_first = sorted(benchmarks, key=lambda results: -len(results.formats))
    labels = list(dict.fromkeys(label for results in widest_first for label in results.statistics.values()))
    rows: list[list[Cell]] = []
    for results in benchmarks:
        for arm in results.compared["arms"]:
            stats = {
                label: Stat(pick(arm, *path), hundredths, brief=bool(place))
                for place, (path, label) in enumerate(results.statistics.items())
            }
            rows.append([results.benchmark, arm["name"], *(stats.get(label, Stat.bare(None)) for label in labels)])
    k = len(widest_first[0].formats)
    note = "Shares of items solved."
    if k > 1:
        note += f" pass^{k} needs all {k} formats, pass@{k} needs any one, and robustness is their ratio."
    scope = f"The items scored are {listed([_coverage(results, results.items) for results in benchmarks])}."
    return Table(
        "benchmarks", "Models by benchmarks", note, ["Benchmark", "Model", *labels], rows, scope=scope, grouped=True
    )


def _whole_banks(benchmarks: Sequence[Results]) -> Iterator[Table]:
    rows: list[list[Cell]] = []
    labels, covered = {}, {}
    for results in benchmarks:
        for arm in results.compared["arms"]:
            if (whole := arm["whole_bank"]) and whole["items"]:
                labels, covered[results.benchmark] = (
                    labels_of(list(whole["formats"])),
                    _coverage(results, whole["items"]),
                )
                rows.append([results.benchmark, arm["name"], *(Stat(pick(whole, *path)) for path in labels)])
    if rows:
        note = "Every item that has both MCQ and TF, whether or not it has the other formats. pass^2 needs both."
        scope = f"The items scored are {listed(list(covered.values()))}."
        columns = ["Benchmark", "Model", *labels.values()]
        yield Table("whole-banks", "On all items asked", note, columns, rows, scope=scope, grouped=True)


def _pooled_transfer(name: str, formats: Sequence[str], solved_ifs: Sequence[Flags]) -> HeatMap:
    """`solved_ifs` has an array for each benchmark. An item counts as the share of its samples."""
    both_ff = np.sum([np.einsum("ias,ibs->ab", it, it, dtype=float) / it.shape[2] for it in solved_ifs], axis=0)
    solved_f = np.diag(both_ff)
    cells = [[wilson(min(both, solved), solved) for both in row] for row, solved in zip(both_ff, solved_f, strict=True)]
    return HeatMap(name, formats, cells, [round(solved) for solved in solved_f], [[""] * len(formats)] * len(formats))


def _figure_1(benchmarks: Sequence[Results]) -> Iterator[Chart]:
    formats = max((results.formats for results in benchmarks), key=len)
    accuracy: defaultdict[str, dict[str, dict[str, Figure]]] = defaultdict(dict)
    solved: defaultdict[str, list[Flags]] = defaultdict(list)
    for results in (each for each in benchmarks if each.items):
        for at in results.drawn_arms:
            arm = results.arms[at]
            accuracy[arm.name][results.benchmark] = dict(results.compared["arms"][at]["formats"])
            if results.formats == formats and results.headlines:
                solved[arm.name].append(np.concatenate([results.scores[run].solved_ifs for run in arm.members], axis=2))
    if accuracy:
        yield accuracy_chart("benchmarks-accuracy", formats, accuracy)
    if solved:
        maps = [_pooled_transfer(name, formats, arrays) for name, arrays in solved.items()]
        scope = "On each model's benchmarks together."
        yield Chart("benchmarks-transfer", "Transfer between formats", TRANSFER_NOTE, maps, scope, width=264)


@dataclass(frozen=True)
class Overview:
    sentence: str
    tables: list[Table]
    charts: list[Chart]

    @classmethod
    def of(cls, benchmarks: Sequence[Results]) -> Self:
        tables = [_models_by_benchmarks(benchmarks), *_whole_banks(benchmarks)]
        return cls(_sentence(benchmarks), tables, list(_figure_1(benchmarks)))
