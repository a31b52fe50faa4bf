"""What the scores leave out of the bank: vanished subjects, items in fewer formats, and templated items."""

from collections.abc import Sequence
from typing import TypeVar

from formatmix.core.prose import points
from formatmix.reporting.charts import Exhibits
from formatmix.reporting.results import Results
from formatmix.reporting.sentences import labels_of, pick
from formatmix.reporting.tables import Cell, Stat, Table
from formatmix.statistics.result_types import Parts

P = TypeVar("P")


def parts_of(figures: Parts[P]) -> dict[str, P]:
    """The parts that a run has, by their titles."""
    partial = {f"Only as {key.upper().replace('+', ' and ')}": part for key, part in figures["partial"].items()}
    parts = {
        "All items asked": figures["whole_bank"],
        **partial,
        "Rewritten": figures["unframed"],
        "Templated": figures["framed"],
    }
    return {title: part for title, part in parts.items() if part}


def _part_table(results: Results, name: str, title: str, note: str, parts: Sequence[str]) -> Exhibits:
    """The parts have the same formats."""
    arms = results.compared["arms"]
    sizes = {part: found["items"] for part, found in parts_of(arms[0]).items() if part in parts and found["items"]}
    if not sizes:
        return
    labels = labels_of(list(parts_of(arms[0])[next(iter(sizes))]["formats"]))
    labels.pop(("pass_any",), None)
    main = labels.get(("pass_all",), "accuracy")
    rows: list[list[Cell]] = []
    for part, size in sizes.items():
        changes = {pair["after"]: parts_of(pair)[part]["pass_all"] for pair in results.compared["pairs"]}
        for arm in arms:
            change = Stat(changes[arm["name"]], points) if arm["name"] in changes else ""
            stats = (Stat(pick(parts_of(arm)[part], *path)) for path in labels)
            rows.append([part, arm["name"], size, *stats, *([change] if changes else [])])
    columns = ["Part", "Run", "Items", *labels.values(), f"Change in {main}"]
    yield Table(name, title, note, columns[: len(rows[0])], rows, scope="")


def _selection_bias(results: Results) -> Exhibits:
    found = [(arm["name"], bias) for arm in results.compared["arms"] if (bias := arm["selection_bias"])]
    if found:
        first = found[0][1]
        rows: list[list[Cell]] = [
            [name, Stat(bias["kept"]), Stat(bias["dropped"]), Stat(bias["difference"], points)] for name, bias in found
        ]
        note = (
            f"{first['format'].upper()} accuracy on the items that have every format, against the others. A gap means "
            f"that {results.main_statistic} rests on easier, or harder, items than the bank's."
        )
        scope = f"On {first['kept_items']:,} kept and {first['dropped_items']:,} dropped items."
        yield Table("bias", "Kept against dropped items", note, ["Run", "Kept", "Dropped", "Gap"], rows, scope=scope)


def _missing_subjects(results: Results) -> Exhibits:
    if found := results.compared["coverage"]:
        rows = [[subject, "none of its items could be put in every format"] for subject in found["vanished"] or ()]
        rows += [
            [subject, "this split or sample has no item of it in every format"]
            for subject in found["not_sampled"] or ()
        ]
        if rows:
            note = f"No item of these subjects is behind {results.main_statistic}."
            yield Table("missing-subjects", "Subjects left out", note, ["Subject", "Why"], rows, folded=True, scope="")


def coverage(results: Results) -> Exhibits:
    note = "Every item of this split or sample that has MCQ and TF, with or without the others. pass^2 needs both."
    yield from _part_table(results, "whole-bank", "Consistency on all items asked", note, ["All items asked"])
    yield from _selection_bias(results)
    for number, part in enumerate(part for part in parts_of(results.compared["arms"][0]) if part.startswith("Only")):
        note = f"These items lack a format, so they are not behind {results.main_statistic}."
        yield from _part_table(results, f"partial-{number + 1}", f"Items asked o{part[1:]}", note, [part])
    note = (
        "A templated item quotes its question in a fixed template, which is a weaker change of format than a rewriting."
    )
    yield from _part_table(results, "framed", "Templated items apart", note, ["Rewritten", "Templated"])
    yield from _missing_subjects(results)
