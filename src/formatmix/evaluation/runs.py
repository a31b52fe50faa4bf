"""Write graded responses as a run folder."""

import json
from collections import Counter
from collections.abc import Collection, Iterable

from formatmix.core.errors import IncompleteError
from formatmix.core.records import Item, Response, Variant
from formatmix.diagnosis.findings import Diagnosis
from formatmix.evaluation.questions import Questions
from formatmix.scoring.item_scores import Scores, framed_ids
from formatmix.statistics.run_metrics import metrics
from formatmix.storage.folders import Run
from formatmix.storage.manifests import RunInputs, RunManifest, RunSettings, RunSummary
from formatmix.storage.stage import Files, Stage

_CAUSES_SHOWN = 3


class FailedRepliesError(IncompleteError):
    """Some requests failed. The run is written, and scored without the items that they leave open."""


def _causes(responses: Iterable[Response]) -> tuple[int, str]:
    """How many requests failed, and the commonest reasons."""
    causes = Counter(response.reason for response in responses if response.outcome == "error")
    return causes.total(), "; ".join(f"{cause} ({count:,})" for cause, count in causes.most_common(_CAUSES_SHOWN))


def run_manifest(questions: Questions, settings: RunSettings) -> RunManifest:
    """The manifest of a run before anything is asked."""
    shape = {"formats": list(questions.formats), "paraphrases": questions.paraphrases, "split": questions.split}
    return RunManifest(settings=settings.model_copy(update=shape), inputs=RunInputs(corpus=questions.fingerprint))


def write_run(
    stage: Stage[RunManifest],
    questions: Questions,
    responses: Collection[Response],
    settings: RunSettings,
    summary: RunSummary,
    command: str | None = None,
) -> Run:
    """Score the responses and store them with what was asked. The corpus's manifest is added to the summary."""
    missing, causes = _causes(responses)
    summary = summary.model_copy(update={"corpus": questions.corpus})
    outcome = {"complete": not missing, "command": command, "summary": summary}
    manifest = run_manifest(questions, settings).model_copy(update=outcome)
    files: Files = {
        "items.jsonl": questions.items,
        "variants.jsonl": questions.variants(),
        "responses.jsonl": responses,
        "metrics.json": metrics_file(manifest, questions.items, questions.variants(), responses),
    }
    stage.publish(manifest, files, missing=f"{missing:,} replies are missing: {causes}")
    return Run(stage.out)


def metrics_file(
    manifest: RunManifest, items: Iterable[Item], variants: Iterable[Variant], responses: Iterable[Response]
) -> str:
    settings = manifest.settings
    scores = Scores.tally(
        items,
        responses,
        formats=settings.formats,
        paraphrases=settings.paraphrases,
        lazy=settings.lazy,
        samples=settings.samples,
        framed=framed_ids(variants),
    )
    figures = metrics(scores, manifest.summary.corpus, Diagnosis.of(scores).findings)
    return json.dumps(figures, indent=2, allow_nan=False) + "\n"


def raise_for_failures(run: Run) -> None:
    if not run.manifest.complete:
        missing, causes = _causes(run.responses())
        raise FailedRepliesError(
            f"{missing:,} replies are missing from {run.path}, which leaves {run.metrics['left_out']:,} items out"
            f" of its figures: {causes}. The rest is saved; the same command asks only for what is missing"
        )
