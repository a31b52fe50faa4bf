"""The same models on banks that fed no training, where a study scored them."""

from collections.abc import Iterator

from formatmix.comparison.compare import Comparison
from formatmix.core.prose import points
from formatmix.regression.regressions import headline_label
from formatmix.reporting.results import Results
from formatmix.reporting.tables import Cell, Stat, Table
from formatmix.storage.folders import Run
from formatmix.storage.manifests import RunManifest
from formatmix.storage.store import peek_manifest


def _banks(results: Results) -> Iterator[tuple[str, list[Run]]]:
    """The banks under DIR/transfer on which each model of DIR/runs was scored as it now is."""
    holder = results.runs[0].path.resolve().parent
    for bank in sorted(holder.parent.glob("transfer/*")) if holder.name == "runs" else ():
        manifests = [peek_manifest(bank / run.name) for run in results.runs]
        identities = [
            manifest.settings.identity if isinstance(manifest, RunManifest) and manifest.complete else None
            for manifest in manifests
        ]
        if identities == [run.manifest.settings.identity for run in results.runs]:
            yield bank.name, [Run(bank / run.name) for run in results.runs]


def other_tasks(results: Results) -> list[Table]:
    rows: list[list[Cell]] = []
    for bank, runs in _banks(results):
        compared = Comparison(runs).result()
        changes = [Stat.bare(None), *(Stat(pair["pass_all"], points) for pair in compared["pairs"])]
        measure = headline_label(compared["formats"])
        for arm, change in zip(compared["arms"], changes, strict=True):
            score = arm["pass_all"]
            rows.append([bank, arm["name"], compared["items"], measure, Stat(score), Stat.bare(score["floor"]), change])
    note = (
        f"A bank whose measure is mcq was asked as it stands, once an item. The change is from {results.arms[0].name}."
    )
    columns = ["Bank", "Run", "Items", "Measure", "Score", "Guessing", "Change"]
    return [Table("other-banks", "Banks that fed no training", note, columns, rows, scope="")] if rows else []
