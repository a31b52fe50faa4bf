"""Write a run folder, and read its figures back."""

import json
from collections import Counter
from collections.abc import Collection
from pathlib import Path
from typing import Any

from formatmix.errors import IncompleteError
from formatmix.evaluation.metrics import metrics
from formatmix.evaluation.questions import Questions
from formatmix.evaluation.scores import Scores
from formatmix.folders import Run
from formatmix.records import Response
from formatmix.store import Manifest, write_folder

_CAUSES_SHOWN = 3


class FailedRepliesError(IncompleteError):
    """Some requests failed. The run is written, and scored without the items that they leave open."""


def write_run(
    out: Path,
    questions: Questions,
    responses: Collection[Response],
    settings: dict[str, Any],
    training: dict[str, Any] | None = None,
) -> Run:
    """Score the responses and store them with what was asked. `training` is a tuned model's settings and summary."""
    shape: dict[str, Any] = {
        "formats": list(questions.formats),
        "paraphrases": questions.paraphrases,
        "lazy": settings.get("lazy", False),
    }
    figures = metrics(Scores.tally(questions.items, responses, **shape))
    manifest = Manifest(
        kind="run",
        complete=all(response.outcome != "error" for response in responses),
        settings={**settings, **shape, "split": questions.split},
        inputs={"corpus": questions.fingerprint},
        summary={"corpus": questions.corpus, "training": training},
    )
    write_folder(
        out,
        manifest,
        {
            "items.jsonl": questions.items,
            "variants.jsonl": questions.variants(),
            "responses.jsonl": responses,
            "metrics.json": json.dumps(figures, indent=2, allow_nan=False) + "\n",
        },
    )
    return Run(out)


def raise_for_failures(run: Run) -> None:
    if run.manifest.complete:
        return
    causes = Counter(response.reason for response in run.responses() if response.outcome == "error")
    listed = "; ".join(f"{cause} ({count:,})" for cause, count in causes.most_common(_CAUSES_SHOWN))
    raise FailedRepliesError(
        f"{causes.total():,} replies are missing from {run.path}, which leaves {run.metrics['left_out']:,} items out"
        f" of its figures: {listed}. The rest is saved; the same command asks only for what is missing"
    )
