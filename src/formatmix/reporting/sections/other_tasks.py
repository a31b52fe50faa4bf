"""The same models on other banks, asked as they stand, where a study scored them."""

from collections.abc import Iterator

from formatmix.comparison.compare import Comparison
from formatmix.reporting.results import Results, points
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
        rows += [
            [bank, arm["name"], compared["items"], Stat(arm["pass_all"]), Stat.bare(arm["pass_all"]["floor"]), change]
            for arm, change in zip(compared["arms"], changes, strict=True)
        ]
    note = (
        f"Asked once each, with no rewriting. The change from {results.arms[0].name} is in points; † marks a clear one."
    )
    columns = ["Bank", "Run", "Items", "Accuracy", "Guessing", "Change"]
    return [Table("other-banks", "Banks as they stand", note, columns, rows, scope="")] if rows else []
