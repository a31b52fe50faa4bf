"""A gate that asks a model a base run's items in a seeded order, and stops once its verdict is settled."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from formatmix.core.errors import IncompleteError, InputError
from formatmix.core.hashing import draw
from formatmix.core.progress import log
from formatmix.core.records import Item, Response, Variant
from formatmix.core.settings import settings_of, takes
from formatmix.evaluation.cautions import confounds, unfinished
from formatmix.evaluation.evaluate import Evaluation, settings_of_run
from formatmix.evaluation.questions import Questions, questions_of
from formatmix.evaluation.runs import raise_for_failures
from formatmix.models.session import Session
from formatmix.regression.regressions import NamedChange, headline_label
from formatmix.regression.verdicts import check_drop, judge_changes, verdict_of
from formatmix.scoring.item_scores import Scores
from formatmix.statistics.paired import differences, mark_significant
from formatmix.statistics.result_types import GateResult, Verdict
from formatmix.statistics.sequential import first_settled, looks
from formatmix.storage.commands import repeat_command
from formatmix.storage.folders import Run
from formatmix.storage.manifests import RunManifest
from formatmix.storage.stage import Stage
from formatmix.storage.store import OutputSettings, StrPath

# A run keeps its prompts as they were sent and no training item, so these ways of asking need the corpus itself.
_NEED_THE_CORPUS = ("shots", "reason", "instructions")


@dataclass(frozen=True, kw_only=True)
class GateSettings(OutputSettings):
    """The gate."""

    max_drop: float = 0.02
    """Exit 1 where pass^4 has clearly fallen by more than this share. 0.02 is two points."""
    seed: int = 0
    """Decides the order of the items."""
    corpus: str | None = None
    """The base run's corpus. Needed only where that was asked with --shots, --reason or --instructions."""

    def __post_init__(self) -> None:
        check_drop("--max-drop", self.max_drop)


def _questions_of(base: Run, corpus: str | None) -> Questions:
    stored = base.manifest.settings
    if corpus is not None:
        questions = questions_of(corpus, settings_of_run(base))
        if questions.fingerprint != base.manifest.inputs.corpus:
            raise InputError(f"{corpus} is not the corpus that {base.path} was asked")
        return questions
    if needs := [name for name in _NEED_THE_CORPUS if name in stored.asking]:
        raise InputError(f"{base.path} was asked with --{needs[0]}: give its corpus with --corpus")
    fingerprint, about = base.manifest.inputs.corpus, base.manifest.summary.corpus
    shape = stored.split, tuple(stored.formats), stored.paraphrases
    return Questions(list(base.items()), base.variants, fingerprint, about, str(base.path), *shape)


@dataclass
class StoppingGate:
    """One model against one base run. `responses` and `changes` grow as it asks."""

    base: Run
    evaluation: Evaluation
    settings: GateSettings
    questions: Questions
    base_scores: Scores
    """Of the items that count in pass^k."""
    responses: list[Response] = field(default_factory=list)
    changes: list[float] = field(default_factory=list)
    """Each asked item's change in pass^k, in the order asked."""

    @classmethod
    def of(
        cls, base: Run, model: object, settings: GateSettings, session: Session, tokenizer: object = None
    ) -> "StoppingGate":
        """Refuse whatever would keep the gate from a verdict. Sends nothing."""
        if not base.manifest.complete or base.manifest.summary.stopped_early:
            raise IncompleteError(
                f"the gate cannot judge against {base.path}, which lacks replies: finish it with `eval`"
            )
        if not base.manifest.settings.sampling:
            raise InputError(f"{base.path} does not record how its model was asked: use `eval`, then `compare`")
        scores = Scores.of(base, framed=frozenset())
        if not scores.scored_i.any():
            raise InputError(f"no item of {base.path} has every format: use `eval`, then `compare --max-format-drop`")
        scores = scores.where(scores.scored_i)
        questions = _questions_of(base, settings.corpus).only(scores.items)
        evaluation = Evaluation.of(
            model, replace(settings_of_run(base), overwrite=settings.overwrite), session, tokenizer
        )
        deciding = session.run(evaluation.deciding_settings(questions))
        if deciding.asking != base.manifest.settings.asking:
            raise InputError(f"the file of --instructions has changed since {base.path} was asked")
        return cls(base, evaluation, settings, questions, scores)

    def _scores(self, items: Sequence[Item], responses: Sequence[Response]) -> Scores:
        like = self.base_scores
        return Scores.tally(items, responses, formats=like.formats, paraphrases=like.paraphrases, samples=like.samples)

    async def _ask_until_settled(self) -> None:
        variants = defaultdict[str, list[Variant]](list)
        for variant in self.questions.variants():
            variants[variant.item_id].append(variant)

        def variants_of(items: Sequence[Item]) -> Callable[[], list[Variant]]:
            return lambda: [variant for item in items for variant in variants[item.id]]

        items, was_i = self.base_scores.items, self.base_scores.pass_all_i
        order = sorted(range(len(items)), key=lambda row: draw(self.settings.seed, "gate", items[row].id))
        for end in looks(len(order)):
            rows = order[len(self.changes) : end]
            batch = [items[row] for row in rows]
            responses = await self.evaluation.responses(
                replace(self.questions, items=batch, variants=variants_of(batch))
            )
            self.responses += responses
            # Items whose requests fail may be the hard ones, so they cannot be passed over.
            if any(response.outcome == "error" for response in responses):
                return
            self.changes.extend(self._scores(batch, responses).pass_all_i - was_i[rows])
            if first_settled(np.array(self.changes), self.settings.max_drop)[0] < end:
                return

    def _store(self, stage: Stage[RunManifest]) -> Run:
        model, session = self.evaluation.model, self.evaluation.session
        asked = {response.item_id for response in self.responses}
        items = [item for item in self.questions.items if item.id in asked]
        place = {item.id: row for row, item in enumerate(items)}
        words = ["gate", self.base.path, "--model", model.label, "--out", stage.out]
        return self.evaluation.store(
            self.questions.only(items),
            sorted(self.responses, key=lambda response: place[response.item_id]),
            stage,
            command=repeat_command(words, self.settings, session.settings, always=["max_drop"]),
            stopped_early=len(items) < len(self.questions.items),
        )

    def _verdict(self, run: Run) -> Verdict:
        limit, label = self.settings.max_drop, headline_label(self.base_scores.formats)
        place, dropped = first_settled(np.array(self.changes), limit)
        if dropped:
            fall = f"{run.name} is clearly below {self.base.name} in {label} by more than {100 * limit:g} points."
            return verdict_of(failures=[fall])
        if place < len(self.changes):
            return verdict_of()
        pair = differences([self.base_scores], [self._scores(self.base_scores.items, self.responses)])
        mark_significant([pair])
        return judge_changes([(NamedChange(self.base.name, run.name, label, pair["pass_all"], pair["items"]), limit)])

    def run(self, out: Path) -> GateResult:
        if out.resolve() == self.base.path.resolve():
            raise InputError(f"{out} is the base run: choose another --out")
        with Stage(out, RunManifest, overwrite=self.settings.overwrite) as stage:
            stored = stage.stored
            # A whole run is worth more than the part of one that would take its place.
            if stored and stored.complete and stored.summary.stopped_early is None and not self.settings.overwrite:
                raise InputError(f"{out} holds a finished run of `eval`: choose another --out, or add --overwrite")
            self.evaluation.warn_of_bias(self.questions)
            self.evaluation.session.run(self._ask_until_settled())
            run = self._store(stage)
        raise_for_failures(run)
        for warning in unfinished([self.base], [self.base.name]) + confounds(
            [self.base, run], [self.base.name, run.name]
        ):
            log.warning("%s", warning)
        return {
            **self._verdict(run),
            "statistic": headline_label(self.base_scores.formats),
            "items": len(self.base_scores.items),
            "items_asked": len(self.changes),
            "prompts_asked": len(self.responses),
            "change": float(np.mean(self.changes)),
            "run": str(out),
        }


@takes(GateSettings)
def gate(
    base: StrPath,
    model: StrPath | Callable[..., Any],
    out: StrPath,
    *,
    tokenizer: object = None,
    session: Session | None = None,
    **settings: Any,
) -> GateResult:
    """Ask a model as a base run's was asked, only until it is settled whether pass^4 fell by more than `max_drop`.

    Args:
        base: A finished run.
        model: Anything that `evaluate` takes.
        out: The folder for the run of the items that were asked.
        tokenizer: That of a loaded model.
        session: The models' definitions and the budget.
        **settings: The flags of `formatmix gate`, with underscores.

    Returns:
        The verdict, and how much was asked. Where requests fail there is none, and IncompleteError is raised.

    Example:
        >>> gate("runs/released", "new@http://localhost:8000/v1", "runs/new", max_drop=0.02)["outcome"]
    """
    how = settings_of(GateSettings, settings)
    return StoppingGate.of(Run(base), model, how, session or Session(), tokenizer).run(Path(out))
