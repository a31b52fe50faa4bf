"""Scores for replies that another tool collects, so that the tool can print them itself."""

import json
import math
import tempfile
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from formatmix.evaluation.runs import FailedRepliesError
from formatmix.grading.rules import grade_by_rules
from formatmix.grading.task import Task
from formatmix.integrations.logs import evaluate_log
from formatmix.storage.folders import Corpus, Run
from formatmix.storage.store import StrPath


class Scorer:
    """Scores replies to a corpus's prompts as `eval` does, and stores no run. The exported tasks use it.

    Args:
        corpus: A corpus, or a folder that `export` wrote for lm-eval, Inspect or the hub.
        **settings: The keywords of `evaluate_log`, such as `judges`.

    Example:
        >>> Scorer("corpus").figures([{"id": variant.id, "reply": ask(variant.prompt)} for variant in variants])
    """

    def __init__(self, corpus: StrPath, **settings: Any) -> None:
        self._corpus, self._settings = Corpus(corpus), settings
        self._last: tuple[str, dict[str, float]] | None = None
        formats = self._corpus.manifest.settings.formats
        self.names = [f"pass^{len(formats)}", f"pass@{len(formats)}", "robustness", *formats]
        """The keys of `figures`."""

    @cached_property
    def _tasks(self) -> dict[str, Task]:
        return {variant.id: Task.of(variant) for variant in self._corpus.variants()}

    def is_right_by_rules(self, id: str, reply: str) -> bool:
        """A quick grade of one reply. In `figures` a judge may overrule it."""
        return grade_by_rules(self._tasks[id], reply).outcome == "correct"

    def figures(self, replies: Iterable[Mapping[str, object]]) -> dict[str, float]:
        """Shares from 0 to 1, or NaN where undefined, of the items whose replies are there.

        Each reply has an `id` and a `reply`, and may have a `finish_reason`.
        """
        lines = "".join(json.dumps(dict(reply)) + "\n" for reply in replies)
        # lm-eval asks for each figure on its own, with the same replies.
        if self._last is None or self._last[0] != lines:
            self._last = lines, self._score(lines)
        return self._last[1]

    def _score(self, lines: str) -> dict[str, float]:
        with tempfile.TemporaryDirectory() as folder:
            log, out = Path(folder, "replies.jsonl"), Path(folder, "run")
            log.write_text(lines)
            # Replies are missing where the tool was told to ask only some prompts, or is still asking.
            with suppress(FailedRepliesError):
                evaluate_log(self._corpus, log, out, **self._settings)
            metrics = Run(out).metrics
        formats = self._corpus.manifest.settings.formats
        figures = [
            metrics["pass_all"],
            metrics["pass_any"],
            metrics["robustness"],
            *map(metrics["formats"].get, formats),
        ]
        values = (figure and figure["value"] for figure in figures)
        return {name: math.nan if value is None else value for name, value in zip(self.names, values, strict=True)}
