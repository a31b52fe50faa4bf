"""Where the results come from: the corpus, the settings, the commands, and what to beware of."""

import json
from collections import Counter
from collections.abc import Iterator

from pydantic import JsonValue

from formatmix.core.progress import log
from formatmix.core.prose import counted
from formatmix.core.secrets import hide_secret_fields, hide_secrets
from formatmix.evaluation.arms import training_of
from formatmix.reporting.charts import Bars, Chart
from formatmix.reporting.explorer import shortened
from formatmix.reporting.results import Results
from formatmix.reporting.tables import Cell, Table
from formatmix.storage.manifests import CorpusManifest
from formatmix.storage.store import peek_manifest

_LONGEST_SETTING = 300
_MAKERS = {"rules": "Made by rules, with no model.", "pool": "Screened, rewritten and reviewed by a pool of models."}
_RESTRICTIONS = {
    "no-republishing": "their authors ask that they not be republished",
    "no-training": "they carry a canary, which asks that they be kept out of training data and so off the web",
}


def _corpus(results: Results) -> CorpusManifest:
    """What a run keeps of its corpus's manifest."""
    return results.runs[0].manifest.summary.corpus


def corpus_notes(results: Results) -> list[str]:
    """Who made the corpus, then its own notes."""
    summary = _corpus(results).summary
    maker = _MAKERS.get(summary.made_by)
    return [maker, *summary.notes] if maker else summary.notes


def warnings(results: Results) -> Iterator[str]:
    restricted: Counter[str | None] = Counter(item.restriction for item in results.runs[0].items())
    for restriction, why in _RESTRICTIONS.items():
        if count := restricted[restriction]:
            warning = f"do not publish this page: it holds restricted items ({count:,}), and {why}"
            log.warning("%s", warning)
            yield warning
    yield from results.compared["warnings"]
    if _corpus(results).edited:
        yield "the corpus was edited by hand, so its command alone does not repeat it"
    for name, run in zip(results.names, results.runs, strict=True):
        if failed := sum(counts["error"] for counts in run.metrics["outcomes"].values()):
            yield f"{name} has {counted(failed, 'failed request')}"


def corpus_exhibits(results: Results) -> list[Chart | Table]:
    summary = _corpus(results).summary
    rejected = summary.rejected
    kept = summary.kept
    lost = {
        "Unreadable records": summary.unreadable,
        **{f"Rejected at stage “{stage}”": sum(reasons.values()) for stage, reasons in rejected.items()},
        "Waiting on failed requests": summary.pending,
        "Left out by --limit": summary.left_out_by_limit,
    }
    steps = [
        ("Items read", summary.read),
        *((label, count) for label, count in lost.items() if count),
        *((f"Kept in the {split} split", count) for split, count in kept.items()),
        *([("Scored in this report", results.items)] if results.items else []),
    ]
    note = "How many items the banks held, where they were lost, and how many remain."
    exhibits: list[Chart | Table] = [Chart("funnel", "From bank to corpus", note, [Bars("Items", steps)], "")]
    rows: list[list[Cell]] = [
        [stage, reason, count]
        for stage, reasons in rejected.items()
        for reason, count in sorted(reasons.items(), key=lambda pair: -pair[1])
    ]
    if rows:
        note = "The corpus's rejected.jsonl holds each of these items."
        exhibits.append(
            Table("rejections", "Reasons for rejection", note, ["Stage", "Reason", "Items"], rows, scope="")
        )
    return exhibits


def _without_secrets(value: JsonValue) -> JsonValue:
    """A page is passed around, so it shows no key even where a stored setting holds one."""
    if isinstance(value, dict):
        return {key: _without_secrets(part) for key, part in hide_secret_fields(value).items()}
    if isinstance(value, list):
        return [_without_secrets(part) for part in value]
    return hide_secrets(value) if isinstance(value, str) else value


def _brief(value: JsonValue) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key} {_brief(part)}" for key, part in value.items() if part not in (None, [], {}))
    return ", ".join(map(_brief, value)) if isinstance(value, list) else shortened(str(value), _LONGEST_SETTING)


def settings_table(results: Results) -> Table:
    rows = []
    for name, run in zip(results.names, results.runs, strict=True):
        settings = run.manifest.settings
        samples = {"samples": settings.samples} if settings.samples > 1 else {}
        asking = _brief(_without_secrets(settings.asking | samples)) or "plainly"
        described: list[JsonValue] = [settings.model, settings.split, settings.sampling, settings.grader]
        shown = (_brief(_without_secrets(value)) for value in described)
        rows.append([name, *shown, f"{asking}, lazily" if settings.lazy else asking])
    note = "A lazy run skips a paraphrase that cannot change whether its format is solved."
    return Table("settings", "Runs", note, ["Run", "Model", "Split", "Sampling", "Grader", "Asked"], rows, scope="")


def commands(results: Results, report: str) -> list[str]:
    """The study's command where the runs lie in one, then those of each stage, in order."""
    above = (peek_manifest(folder) for folder in results.runs[0].path.resolve().parents[1:3])
    lines = [found.command for found in above if found and found.kind == "study"]
    lines.append(_corpus(results).command)
    for run in results.runs:
        if training := training_of(run):
            lines += [training.settings.mix.command, training.command]
        lines.append(run.manifest.command)
    lines += [each.guard.manifest.command for each in results.guards]
    return list(dict.fromkeys(hide_secrets(line) for line in [*lines, report] if line))


def all_settings(results: Results) -> str:
    runs: JsonValue = {
        name: {
            **run.manifest.settings.as_json(),
            "training": training.settings.as_json() if (training := training_of(run)) else None,
        }
        for name, run in zip(results.names, results.runs, strict=True)
    }
    corpus = _corpus(results).model_dump(include={"settings", "inputs"})
    return json.dumps(_without_secrets({"corpus": corpus, "runs": runs}), indent=2, ensure_ascii=False)
