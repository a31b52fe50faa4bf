"""Replies as graded responses, and those as a run folder."""

import json
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

from pydantic import JsonValue

from formatmix.core.errors import IncompleteError
from formatmix.core.records import Item, Response, Variant
from formatmix.evaluation.questions import Questions
from formatmix.grading.graders import Grader
from formatmix.grading.rules import Task
from formatmix.models.protocol import Reply
from formatmix.statistics.item_scores import Scores, framed_ids
from formatmix.statistics.run_metrics import metrics
from formatmix.storage.folders import Run
from formatmix.storage.store import Manifest, Provenance, peek_manifest, write_folder

_CAUSES_SHOWN = 3


class FailedRepliesError(IncompleteError):
    """Some requests failed. The run is written, and scored without the items that they leave open."""


def _response(variant: Variant, reply: Reply, **grade: Any) -> Response:
    return Response(
        variant_id=variant.id,
        item_id=variant.item_id,
        format=variant.format,
        paraphrase=variant.paraphrase,
        response=reply.text,
        finish_reason=reply.finish_reason,
        prompt_tokens=reply.prompt_tokens,
        completion_tokens=reply.completion_tokens,
        **grade,
    )


async def graded(grader: Grader, variant: Variant, reply: Reply) -> Response:
    grade = await grader.grade(Task.of(variant), reply.text, cut_off=reply.finish_reason == "length")
    return _response(
        variant,
        reply,
        outcome=grade.outcome,
        sure=grade.sure,
        graded_by=grade.graded_by,
        reason=grade.reason,
        picked=grade.picked,
    )


def failed(variant: Variant, reason: str) -> Response:
    return _response(variant, Reply("", "error"), outcome="error", sure=False, graded_by="", reason=reason)


def _causes(responses: Iterable[Response]) -> tuple[int, str]:
    """How many requests failed, and the commonest reasons."""
    causes = Counter(response.reason for response in responses if response.outcome == "error")
    return causes.total(), "; ".join(f"{cause} ({count:,})" for cause, count in causes.most_common(_CAUSES_SHOWN))


def write_run(
    out: Path,
    questions: Questions,
    responses: Collection[Response],
    settings: Mapping[str, Any],
    training: Provenance | None = None,
    *,
    overwrite: bool = False,
    **summary: JsonValue,
) -> Run:
    """Score the responses and store them with what was asked. `training` is a tuned model's settings and summary."""
    missing, causes = _causes(responses)
    if missing and not overwrite and (stored := peek_manifest(out)) and stored.complete:
        raise IncompleteError(
            f"{missing:,} replies are missing, so {out} keeps its earlier, finished run: {causes}."
            " The other replies are cached; repeat the command, or add --overwrite to store them as they are"
        )
    shape = {"formats": list(questions.formats), "paraphrases": questions.paraphrases, "split": questions.split}
    manifest = Manifest(
        kind="run",
        complete=not missing,
        command=settings.get("command"),
        settings={"lazy": False, **settings, **shape},
        inputs={"corpus": questions.fingerprint},
        summary={"corpus": questions.corpus, "training": training, **summary},
    )
    figures = metrics_file(manifest, questions.items, questions.variants(), responses)
    files = {"items.jsonl": questions.items, "variants.jsonl": questions.variants(), "responses.jsonl": responses}
    write_folder(out, manifest, {**files, "metrics.json": figures}, overwrite=overwrite)
    return Run(out)


def metrics_file(
    manifest: Manifest, items: Iterable[Item], variants: Iterable[Variant], responses: Iterable[Response]
) -> str:
    shape = {key: manifest.settings[key] for key in ("formats", "paraphrases", "lazy")}
    samples = manifest.settings.get("samples") or 1
    scores = Scores.tally(items, responses, samples=samples, framed=framed_ids(variants), **shape)
    return json.dumps(metrics(scores, manifest.summary.get("corpus")), indent=2, allow_nan=False) + "\n"


def raise_for_failures(run: Run) -> None:
    if not run.manifest.complete:
        missing, causes = _causes(run.responses())
        raise FailedRepliesError(
            f"{missing:,} replies are missing from {run.path}, which leaves {run.metrics['left_out']:,} items out"
            f" of its figures: {causes}. The rest is saved; the same command asks only for what is missing"
        )
