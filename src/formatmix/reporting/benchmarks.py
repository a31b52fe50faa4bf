"""Runs on several corpora: each corpus's results, and the table of benchmarks by models."""

from collections.abc import Iterator, Sequence

from formatmix.core.errors import InputError
from formatmix.regression.forgetting.stored import guards_of
from formatmix.reporting.results import Results, listed
from formatmix.reporting.tables import Cell, Stat, Table
from formatmix.statistics.result_types import ArmResult, PartShares, Share
from formatmix.storage.folders import Run
from formatmix.storage.pairing import paired_groups
from formatmix.storage.store import StrPath


def _check_labels(runs: Sequence[Run], labels: Sequence[str], groups: Sequence[list[int]]) -> None:
    if len(labels) != len(runs):
        order = ", ".join(str(run.path) for run in runs)
        raise InputError(f"give --label once for each run, in this order: {order}. It was given {len(labels)} times")
    if not all(labels) or any(len({labels[place] for place in group}) < len(group) for group in groups):
        raise InputError("the runs of one corpus need different labels, and none may be empty")


def _benchmark_names(firsts: Sequence[Run]) -> list[str]:
    """By the banks that a corpus was built from, and numbered where two share them."""
    names = [listed(sorted({item.source for item in run.items()} - {""}) or [run.name], 2) for run in firsts]
    return [f"{name} ({place + 1})" if names.count(name) > 1 else name for place, name in enumerate(names)]


def results_by_corpus(runs: Sequence[Run], labels: Sequence[str], guards: Sequence[StrPath]) -> list[Results]:
    """In the order in which the corpora first appear."""
    groups = paired_groups(runs)
    if labels:
        _check_labels(runs, labels, groups)
    guarded = guards_of(runs, guards) if guards else []
    names = _benchmark_names([runs[group[0]] for group in groups]) if len(groups) > 1 else [""]
    return [
        Results.of(
            [runs[place] for place in group],
            [labels[place] for place in group] if labels else None,
            [each.guard.path for each in guarded if each.tuned in group],
            name,
        )
        for name, group in zip(names, groups, strict=True)
    ]


def _column_names(benchmarks: Sequence[Results], *, labelled: bool) -> list[list[str]]:
    """Each arm's column. Runs of one model are often named for their benchmark, so without labels the model decides."""
    names = [[arm.name for arm in results.arms] for results in benchmarks]
    models = [[results.model_of(arm) for arm in results.arms] for results in benchmarks]
    if labelled or any(len(set(own)) < len(own) for own in models):
        return names
    served = {model: model.partition("@")[0] for own in models for model in own}
    return [[served[model] for model in own] for own in models] if len(set(served.values())) == len(served) else models


def _figures(results: Results, arm: ArmResult) -> Iterator[tuple[str, int, Share]]:
    """An arm's main figures: a label, the number of items, and the share."""
    if results.items:
        yield results.main_statistic, results.items, arm["pass_all"]
        if results.headlines and "mcq" in arm["formats"]:
            yield "MCQ on the same items", results.items, arm["formats"]["mcq"]
    whole: PartShares | None = arm["whole_bank"]
    if whole and whole["items"]:
        yield "MCQ and TF at once, whole bank", whole["items"], whole["pass_all"]
        yield "MCQ, whole bank", whole["items"], whole["formats"]["mcq"]


def overview(benchmarks: Sequence[Results], *, labelled: bool) -> Table:
    names = _column_names(benchmarks, labelled=labelled)
    columns = list(dict.fromkeys(name for own in names for name in own))
    rows: list[list[Cell]] = []
    for results, own in zip(benchmarks, names, strict=True):
        coverage = results.compared["coverage"]
        for same_figure in zip(*(_figures(results, arm) for arm in results.compared["arms"]), strict=True):
            label, items, _ = same_figure[0]
            stats = {name: Stat(share) for name, (_, _, share) in zip(own, same_figure, strict=True)}
            covered = Stat.bare(items / coverage["bank"] if coverage and coverage["bank"] else None)
            rows.append([results.benchmark, label, items, covered, *(stats.get(it, Stat.bare(None)) for it in columns)])
    note = (
        "Shares of items solved. pass^4 needs all four formats at once, on the items that have them. Each benchmark's "
        "figures cover the items that all its runs scored."
    )
    return Table(
        "benchmarks", "Benchmarks by models", note, ["Benchmark", "Figure", "Items", "Of the bank", *columns], rows
    )
