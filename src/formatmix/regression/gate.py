"""A gate that asks a model a base run's items in a seeded order, and stops once its verdict is settled."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from pathlib import Path
from typing import Any, TypeVar

from formatmix.core.errors import IncompleteError, InputError
from formatmix.core.hashing import draw
from formatmix.core.progress import log
from formatmix.core.records import Item, Response, Variant
from formatmix.core.settings import settings_of, takes
from formatmix.evaluation.cautions import unfinished
from formatmix.evaluation.evaluate import Evaluation, settings_of_run
from formatmix.evaluation.grading import grade_in_place
from formatmix.evaluation.questions import Questions, questions_of
from formatmix.evaluation.runs import raise_for_failures
from formatmix.grading.graders import open_grader
from formatmix.models.session import Session
from formatmix.regression.gate_verdict import GateEvidence
from formatmix.regression.limits import check_drop
from formatmix.regression.regressions import headline_label
from formatmix.scoring.item_scores import Scores
from formatmix.statistics.result_types import GateResult
from formatmix.statistics.sequential import round_ends
from formatmix.storage.commands import repeat_command
from formatmix.storage.folders import Run
from formatmix.storage.manifests import RunManifest
from formatmix.storage.stage import Stage
from formatmix.storage.store import OutputSettings, StrPath

R = TypeVar("R", Variant, Response)

# A run keeps its prompts as they were sent and no training item, so these ways of asking need the corpus itself.
_NEED_THE_CORPUS = ("shots", "reason", "instructions")


@dataclass(frozen=True, kw_only=True)
class GateSettings(OutputSettings):
    """The gate."""

    max_drop: float = 0.02
    """Pass only if a drop in pass^4 of more than this share is ruled out. 0.02 is two points."""
    seed: int = 0
    """Decides the order of the items."""
    corpus: str | None = None
    """The base run's corpus. It is needed only if the base was asked with --shots, --reason or --instructions."""

    def __post_init__(self) -> None:
        check_drop("--max-drop", self.max_drop)


def _by_item(records: Iterable[R]) -> dict[str, list[R]]:
    by_item = defaultdict[str, list[R]](list)
    for record in records:
        by_item[record.item_id].append(record)
    return by_item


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
    """One model against one base run."""

    base: Run
    evaluation: Evaluation
    settings: GateSettings
    questions: Questions
    base_scores: Scores
    """The base's stored scores on the items that count in pass^k."""
    regrades_base: bool
    """Whether the base's replies were graded otherwise than the model's will be, as by an earlier release."""
    responses: list[Response] = field(default_factory=list)
    """The model's replies so far."""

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
        # A verdict must not come from replies that other weights gave under the same name.
        evaluation.model.ignore_earlier_replies()
        deciding = session.run(evaluation.deciding_settings(questions))
        if deciding.asking != base.manifest.settings.asking:
            raise InputError(f"the file of --instructions has changed since {base.path} was asked")
        regrades_base = deciding.grader != base.manifest.settings.grader or base.manifest.edited
        return cls(base, evaluation, settings, questions, scores, regrades_base)

    def _scores(self, items: Sequence[Item], responses: Iterable[Response]) -> Scores:
        like = self.base_scores
        return Scores.tally(items, responses, formats=like.formats, paraphrases=like.paraphrases, samples=like.samples)

    async def _regraded(self, responses: Sequence[Response], variants: Iterable[Variant]) -> list[Response]:
        """The base's stored replies, graded as the model's are. The base run itself is not changed."""
        grader = await open_grader(self.evaluation.session, self.evaluation.settings)
        by_place = dict(enumerate(responses))
        await grade_in_place(grader, by_place, list(by_place), variants, self.questions.paraphrases)
        return list(by_place.values())

    async def _ask_until_settled(self, name: str) -> GateEvidence | None:
        """Ask round by round. Returns None where a request failed."""
        variants_by_item = _by_item(self.questions.variants())
        base_by_item = _by_item(self.base.responses())
        order = sorted(self.base_scores.items, key=lambda item: draw(self.settings.seed, "gate", item.id))
        evidence = GateEvidence(self.base.name, name, self.base_scores, self.settings.max_drop)
        # Each round of a batch interface can take a day, which costs more than stopping early would save.
        ends = [len(order)] if self.evaluation.model.options.batch else round_ends(len(order))

        for start, end in pairwise([0, *ends]):
            items = order[start:end]
            variants = [variant for item in items for variant in variants_by_item[item.id]]
            responses = await self.evaluation.responses(replace(self.questions, items=items, variants=variants.copy))
            self.responses += responses
            # Items whose requests fail may be the hard ones, so they cannot be passed over.
            if any(response.outcome == "error" for response in responses):
                return None
            base_responses = [response for item in items for response in base_by_item[item.id]]
            if self.regrades_base:
                base_responses = await self._regraded(base_responses, variants)
            base_scores = self._scores(items, base_responses)
            if not base_scores.settled_i.all():
                # A judge failed, or a new grade needs a paraphrase that a lazy run never asked.
                raise IncompleteError(f"{self.base.path} could not be graded as the model is: repeat its `eval`")
            evidence.add_round(base_scores, self._scores(items, responses))
            if evidence.early_verdict():
                break
        return evidence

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

    def run(self, out: Path) -> GateResult:
        if out.resolve() == self.base.path.resolve():
            raise InputError(f"{out} is the base run: choose another --out")
        with Stage(out, RunManifest, overwrite=self.settings.overwrite) as stage:
            stored = stage.stored
            # A whole run is worth more than the part of one that would take its place.
            if stored and stored.complete and stored.summary.stopped_early is None and not self.settings.overwrite:
                raise InputError(f"{out} holds a finished run of `eval`: choose another --out, or add --overwrite")
            self.evaluation.warn_of_bias(self.questions)
            if self.regrades_base:
                log.info("%s was graded in another way, so the gate grades its stored replies again", self.base.name)
            evidence = self.evaluation.session.run(self._ask_until_settled(out.resolve().name))
            run = self._store(stage)
        raise_for_failures(run)
        assert evidence is not None, "a failed request has raised an error"
        for warning in unfinished([self.base], [self.base.name]):
            log.warning("%s", warning)
        if run.manifest.settings.sampling != self.base.manifest.settings.sampling:
            log.warning("%s and %s were sampled differently, which can move the figures", self.base.name, run.name)
        return {
            **evidence.verdict(),
            "statistic": headline_label(self.base_scores.formats),
            "items": len(self.base_scores.items),
            "items_asked": evidence.items_asked,
            "prompts_asked": len(self.responses),
            "change": evidence.headline_change,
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
    """Ask a model a base run's items until it is shown to be no worse or worse, or until the items run out.

    It passes if a drop in pass^4 of more than `max_drop` is ruled out, and no format drops significantly.

    Args:
        base: A finished run.
        model: Anything that `evaluate` takes.
        out: The folder for the run of the items that were asked.
        tokenizer: That of a loaded model.
        session: The models' definitions and the budget.
        **settings: The flags of `formatmix gate`, with underscores.

    Returns:
        The verdict, and how much was asked. Its `outcome` is `pass`, `fail`, or `incomplete` where it cannot tell.
        If requests fail, IncompleteError is raised.

    Example:
        >>> gate("runs/released", "new@http://localhost:8000/v1", "runs/new", max_drop=0.02)["outcome"]
    """
    how = settings_of(GateSettings, settings)
    return StoppingGate.of(Run(base), model, how, session or Session(), tokenizer).run(Path(out))
