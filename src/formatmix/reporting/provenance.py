"""Where the results come from: the corpus, the settings, the commands, and what to beware of."""

import json
import shlex
from collections import Counter
from collections.abc import Iterator
from typing import Any

from formatmix.evaluation.arms import training_of
from formatmix.progress import log
from formatmix.reporting.charts import Bars, Chart
from formatmix.reporting.results import Results, counted
from formatmix.reporting.tables import Cell, Table
from formatmix.store import peek_manifest

_MAKERS = {"rules": "Made by rules, with no model.", "pool": "Screened, rewritten and reviewed by a pool of models."}
_RESTRICTIONS = {
    "no-republishing": "their authors ask that they not be republished",
    "no-training": "they carry a canary, which asks that they be kept out of training data and so off the web",
}


def _corpus(results: Results) -> dict[str, Any]:
    corpus: dict[str, Any] = results.runs[0].manifest.summary["corpus"]
    return corpus


def corpus_notes(results: Results) -> list[str]:
    """Who made the corpus, then its own notes."""
    summary = _corpus(results)["summary"]
    maker = _MAKERS.get(summary.get("made_by"))
    return [maker, *summary.get("notes", [])] if maker else summary.get("notes", [])


def warnings(results: Results) -> Iterator[str]:
    restricted: Counter[str | None] = Counter(item.restriction for item in results.runs[0].items())
    for restriction, why in _RESTRICTIONS.items():
        if count := restricted[restriction]:
            warning = f"do not publish this page: it holds restricted items ({count:,}), and {why}"
            log.warning("%s", warning)
            yield warning
    yield from results.compared["warnings"]
    for name, run in zip(results.names, results.runs, strict=True):
        if failed := sum(counts["error"] for counts in run.metrics["outcomes"].values()):
            yield f"{name} has {counted(failed, 'failed request')}; repeat its command to ask again"


def corpus_exhibits(results: Results) -> list[Chart | Table]:
    summary = _corpus(results)["summary"]
    rejected = summary.get("rejected", {})
    kept = summary.get("kept", {})
    lost = {
        "Unreadable records": summary.get("unreadable", 0),
        **{f"Rejected at stage “{stage}”": sum(reasons.values()) for stage, reasons in rejected.items()},
        "Waiting on failed requests": summary.get("pending", 0),
        "Left out by --limit": summary.get("left_out_by_limit", 0),
    }
    steps = [
        ("Items read", summary.get("read", 0)),
        *((label, count) for label, count in lost.items() if count),
        *((f"Kept in the {split} split", count) for split, count in kept.items()),
        ("Scored in this report", results.items),
    ]
    note = "How many items the banks held, where they were lost, and how many remain."
    exhibits: list[Chart | Table] = [Chart("funnel", "From bank to corpus", note, [Bars("Items", steps)])]
    rows: list[list[Cell]] = [
        [stage, reason, count]
        for stage, reasons in rejected.items()
        for reason, count in sorted(reasons.items(), key=lambda pair: -pair[1])
    ]
    if rows:
        note = "The corpus's rejected.jsonl holds each of these items."
        exhibits.append(Table("rejections", "Reasons for rejection", note, ["Stage", "Reason", "Items"], rows))
    return exhibits


def _brief(value: object) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key} {_brief(part)}" for key, part in value.items() if part not in (None, [], {}))
    return ", ".join(map(_brief, value)) if isinstance(value, list) else str(value)


def settings_table(results: Results) -> Table:
    keys = ("model", "split", "sampling", "grader")
    rows = [
        [name, *(_brief(run.manifest.settings.get(key, "")) for key in keys), "lazy" if scores.lazy else "all"]
        for name, run, scores in zip(results.names, results.runs, results.scores, strict=True)
    ]
    note = "A lazy run skips a paraphrase that cannot change whether its format is solved."
    return Table("settings", "Runs", note, ["Run", *map(str.capitalize, keys), "Paraphrases"], rows)


def commands(results: Results, report: list[str]) -> list[str]:
    """The study's command where the runs lie in one, each run's own, and the report's."""
    above = (peek_manifest(folder) for folder in results.runs[0].path.resolve().parents[1:3])
    manifests = [*(found for found in above if found and found.kind == "study"), *(r.manifest for r in results.runs)]
    lines = [manifest.settings["command"] for manifest in manifests if manifest.settings.get("command")]
    return list(dict.fromkeys([*lines, shlex.join(report)]))


def all_settings(results: Results) -> str:
    corpus = {key: value for key, value in _corpus(results).items() if key != "summary"}
    runs = {
        name: {**run.manifest.settings, "training": (training_of(run) or {}).get("settings")}
        for name, run in zip(results.names, results.runs, strict=True)
    }
    return json.dumps({"corpus": corpus, "runs": runs}, indent=2, ensure_ascii=False)
