"""Ask a model, grade its replies and store the run."""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple, Self, cast

from pydantic import JsonValue

from formatmix.core.errors import InputError
from formatmix.core.progress import log, progress
from formatmix.core.records import Response, Variant
from formatmix.core.settings import recorded, settings_of, takes
from formatmix.evaluation.asking import Asking
from formatmix.evaluation.cautions import MIX_NOT_FOUND
from formatmix.evaluation.first_letter import is_scored_by_first_letter, likeliest_letter
from formatmix.evaluation.grading import failed, grade_in_place, graded, ungraded
from formatmix.evaluation.questions import Questions, questions_of
from formatmix.evaluation.runs import raise_for_failures, run_manifest, write_run
from formatmix.evaluation.settings import EvalSettings
from formatmix.evaluation.spool import Spool
from formatmix.grading.graders import expect_judging, open_grader
from formatmix.grading.task import Task
from formatmix.leakage.trained_on import items_trained_on
from formatmix.models.handle import ModelHandle
from formatmix.models.protocol import Model, RequestError
from formatmix.models.session import Session
from formatmix.models.stream import for_each
from formatmix.scoring.item_scores import Scores, majority
from formatmix.storage.commands import repeat_command
from formatmix.storage.folders import Run
from formatmix.storage.manifests import ExportManifest, ModelManifest, RunManifest, RunSettings, RunSummary
from formatmix.storage.stage import Stage
from formatmix.storage.store import StrPath, peek_manifest

# What a forecast takes a reply to cost, and how often it takes a lazy run to need the last paraphrase.
_EXPECTED_TOKENS = 20
_EXPECTED_REASONING_TOKENS = 500
_EXPECTED_TIES = 0.3
_NOTABLE_CUT_OFF_SHARE = 0.1


class _Call(NamedTuple):
    place: int
    variant: Variant
    sample: int


class Evaluation:
    """One model, and how it is asked and graded."""

    def __init__(self, model: ModelHandle, settings: EvalSettings, session: Session) -> None:
        self.model, self.settings, self.session = model, settings, session
        self._askings: dict[str, Asking] = {}
        if settings.samples > 1 and model.options.temperature == 0:
            raise InputError("at temperature 0 all the --samples are the same: give a --temperature above 0")

    @classmethod
    def of(cls, model: Any, settings: EvalSettings, session: Session, tokenizer: object = None) -> Self:
        """`model` is a spec, a loaded transformers or peft model, or a function from prompts to replies."""
        own = {"max_tokens": settings.max_tokens, "temperature": settings.temperature, "thinking": settings.thinking}
        if isinstance(model, str | PathLike):
            return cls(session.model(model, **own), settings, session)
        if hasattr(model, "named_parameters"):
            model = _borrowed(model, tokenizer, settings.thinking)
        elif not callable(model):
            raise InputError(f"a model is a name, a folder, a loaded model or a function, not {type(model).__name__}")
        return cls(session.adopt(model, **own), settings, session)

    def _asking(self, questions: Questions) -> Asking:
        if questions.fingerprint not in self._askings:
            thinks = bool(self.model.options.thinking)
            self._askings[questions.fingerprint] = Asking(questions, self.settings, thinks=thinks)
        return self._askings[questions.fingerprint]

    def _first_round(self, questions: Questions) -> int:
        """How many paraphrases of each format are asked whatever their outcome."""
        return majority(questions.paraphrases) if self.settings.lazy else questions.paraphrases

    def _calls(self, questions: Questions) -> Iterator[_Call]:
        pairs = ((variant, sample) for variant in questions.variants() for sample in range(self.settings.samples))
        return (_Call(place, *pair) for place, pair in enumerate(pairs))

    def _wants_first_letter(self, call: _Call) -> bool:
        return self.settings.first_letter and is_scored_by_first_letter(call.variant, call.sample)

    async def check(self) -> None:
        """Refuse a model or a judge that cannot be opened. Sends nothing."""
        await open_grader(self.session, self.settings)
        await self.model.open()

    async def deciding_settings(self, questions: Questions) -> RunSettings:
        """All that decides the run, apart from its corpus. Sends nothing."""
        asking, grader = self._asking(questions), await open_grader(self.session, self.settings)
        return RunSettings(
            model=self.model.label,
            identity=dict(self.model.identity),
            sampling=self.model.as_sent(asking.blank),
            asking=asking.description,
            samples=self.settings.samples,
            grader=cast(dict[str, JsonValue], grader.identity),
            lazy=self.settings.lazy,
            first_letter=self.settings.first_letter or None,
            step=self.settings.step,
        )

    def is_stored(self, questions: Questions, out: Path) -> bool:
        stage = Stage(out, RunManifest, overwrite=self.settings.overwrite)
        if self.session.fresh or stage.stored is None:
            return False
        return stage.is_done(run_manifest(questions, self.session.run(self.deciding_settings(questions))))

    def expect(self, questions: Questions) -> None:
        """Add this evaluation to the session's forecast."""
        how, first, asking = self.settings, self._first_round(questions), self._asking(questions)
        reply_tokens = _EXPECTED_REASONING_TOKENS if how.reason or self.model.options.thinking else _EXPECTED_TOKENS
        for later, share in ((False, 1.0), (True, _EXPECTED_TIES)):
            calls = (call for call in self._calls(questions) if (call.variant.paraphrase >= first) == later)
            requests = (asking.request(call.variant, call.sample) for call in calls)
            self.model.expect(requests, reply_tokens=reply_tokens, share=share)
        with_letters = filter(self._wants_first_letter, self._calls(questions))
        self.model.expect((asking.first_letter_request(call.variant) for call in with_letters), reply_tokens=1)
        tasks = (Task.of(call.variant) for call in self._calls(questions))
        expect_judging(self.session, how, tasks)

    async def _ask(self, model: Model, asking: Asking, call: _Call) -> Response:
        """The model's reply, without a grade."""
        sample, first_letter = call.sample if self.settings.samples > 1 else None, None
        try:
            if self._wants_first_letter(call):
                first_letter = await likeliest_letter(model, asking.first_letter_request(call.variant))
            response = ungraded(call.variant, await model.ask(asking.request(call.variant, call.sample)), sample)
        except RequestError as error:
            response = failed(call.variant, str(error), sample)
        return response.model_copy(update={"first_letter": first_letter}) if first_letter is not None else response

    async def responses(self, questions: Questions) -> Collection[Response]:
        """Ask and grade, in the order of the questions. It may be called many times within one `Session.run`."""
        asking, grader = self._asking(questions), await open_grader(self.session, self.settings)
        model = await self.model.open()
        by_place = Spool[Response](lambda response: response.response)

        async def answer(advance: Callable[[int], None], call: _Call) -> None:
            response = await self._ask(model, asking, call)
            # A panel's calls overlap the model's. Other graders would only hold requests up, so they come afterwards.
            if self.settings.panel:
                response = await graded(grader, Task.of(call.variant), response)
            by_place[call.place] = response
            advance(1)

        async def ask(task: str, total: int, calls: Iterable[_Call]) -> None:
            earlier, window = set(by_place), model.window + (grader.window if self.settings.panel else 0)
            with progress(task, total) as advance:
                await for_each(calls, partial(answer, advance), window=window)
            if not self.settings.panel:
                new = [place for place in by_place if place not in earlier]
                await grade_in_place(grader, by_place, new, questions.variants(), questions.paraphrases)

        first, label = self._first_round(questions), f"asking {self.model.label}"
        total = sum(len(item.formats or questions.formats) for item in questions.items) * first * self.settings.samples
        await ask(label, total, (call for call in self._calls(questions) if call.variant.paraphrase < first))
        if first < questions.paraphrases:
            tied = _tied(questions, by_place.values())
            calls = (call for call in self._calls(questions) if call.place not in by_place)
            rest = (call for call in calls if (call.variant.item_id, call.variant.format) in tied)
            await ask(f"{label}, ties", len(tied) * (questions.paraphrases - first), rest)
        return by_place.values()

    def store(
        self,
        questions: Questions,
        responses: Collection[Response],
        stage: Stage[RunManifest],
        command: str = "",
        stopped_early: bool | None = None,
    ) -> Run:
        """Write the run. Call it after the asking, which shows what the server takes."""
        how, model, asking = self.settings, self.model, self._asking(questions)
        words = ["eval", questions.source, "--model", model.label, "--out", stage.out]
        repeat = (command or repeat_command(words, how, self.session.settings)) if model.is_cached else None
        summary = RunSummary(
            served_as=sorted(model.served_as),
            shots=[str(shot) for shot in asking.shots],
            given=recorded(how.without_secrets()),
        )
        summary = self._with_training(summary, questions)
        if stopped_early is not None:
            summary = summary.model_copy(update={"stopped_early": stopped_early})
        as_sent = replace(questions, variants=lambda: map(asking.as_sent, questions.variants()))
        run = write_run(stage, as_sent, responses, self.session.run(self.deciding_settings(questions)), summary, repeat)
        cut_off = sum(response.outcome == "truncated" for response in responses)
        if cut_off > _NOTABLE_CUT_OFF_SHARE * len(responses):
            advice = "raise --max-tokens or, for a model that reasons, pass --no-thinking"
            log.warning("%d of %d replies were cut off before an answer: %s", cut_off, len(responses), advice)
        return run

    def run(self, questions: Questions, out: Path) -> Run:
        with Stage(out, RunManifest, overwrite=self.settings.overwrite) as stage:
            self.warn_of_bias(questions)
            run = self.store(questions, self.session.run(self.responses(questions)), stage)
        raise_for_failures(run)
        return run

    def _training(self) -> ModelManifest | None:
        """The manifest of the model's training, if formatmix did it."""
        try:
            manifest = peek_manifest(Path(self.model.weights))
        except InputError:
            return None
        if isinstance(manifest, ExportManifest):
            return manifest.training
        return manifest if isinstance(manifest, ModelManifest) else None

    def warn_of_bias(self, questions: Questions) -> None:
        if any(self.model.is_same_model(self.session.model(judge)) for judge in self.settings.judge_models):
            log.warning("%s judges its own replies, and models tend to favour those", self.model.label)

    def _with_training(self, summary: RunSummary, questions: Questions) -> RunSummary:
        """Add the manifest of the model's training, and which of the items it was trained on."""
        if (training := self._training()) is None:
            return summary
        seen = items_trained_on(questions.items, questions.fingerprint, Path(self.model.weights), training)
        if seen is None:
            log.warning("%s: %s", self.model.label, MIX_NOT_FOUND)
        elif seen:
            log.warning("%s was trained on %d of these %d items", self.model.label, len(seen), len(questions.items))
        return summary.model_copy(update={"training": training, "trained_on": seen, "mix_not_found": seen is None})


def _borrowed(model: Any, tokenizer: object, thinking: bool | None) -> Model:
    from formatmix.models.local import open_loaded

    name = getattr(model, "name_or_path", "")
    if tokenizer is None:
        if not name:
            raise InputError("this model was not loaded by name, so its tokenizer is needed: pass tokenizer=")
        from formatmix.pretrained.chat import Chat

        tokenizer = Chat.load(name).tokenizer
    return open_loaded(model, tokenizer, name=name or type(model).__name__, thinking=thinking)


def _tied(questions: Questions, responses: Iterable[Response]) -> set[tuple[str, str]]:
    """Each item's id with each format that its responses so far leave open."""
    scores = Scores.tally(questions.items, responses, formats=questions.formats, paraphrases=questions.paraphrases)
    unsettled = zip(*(~scores.settled_if).nonzero(), strict=True)
    return {(questions.items[i].id, questions.formats[f]) for i, f in unsettled}


def settings_of_run(run: Run) -> EvalSettings:
    """The settings that ask and grade another model as this run's was."""
    sampling, given = run.manifest.settings.sampling, run.manifest.summary.given
    sent = {
        "max_tokens": sampling.get("max_tokens", sampling.get("max_completion_tokens")),
        "temperature": sampling.get("temperature"),
        "thinking": sampling.get("thinking"),
    }
    # The other model may be served without logprobs.
    return settings_of(EvalSettings, given | sent | {"step": None, "first_letter": False})


@takes(EvalSettings)
def evaluate(
    corpus: StrPath,
    model: StrPath | Callable[..., Any],
    out: StrPath,
    *,
    tokenizer: object = None,
    session: Session | None = None,
    **settings: Any,
) -> Run:
    """Ask a model one split of a corpus, grade its replies and write the run.

    Args:
        corpus: A folder that `build` wrote; with `as_is`, a bank.
        model: A hub id, a folder, `NAME@URL` or a configured name; a loaded transformers or peft model; or a function
            from a list of prompts to a list of replies. The last two are asked afresh each time, never from the cache.
        out: The folder to write.
        tokenizer: That of a loaded model. By default the one saved with its weights.
        session: The models' definitions and the budget.
        **settings: The flags of `formatmix eval`, with underscores; `--judge` is `judges`.

    Returns:
        The run. Where requests fail, it is written without them and IncompleteError is raised.

    Example:
        >>> run = evaluate("corpus", "qwen3@http://localhost:8000/v1", "runs/qwen3", shots=5)
        >>> run.metrics["pass_all"]["value"]
    """
    how = settings_of(EvalSettings, settings)
    questions = questions_of(corpus, how)
    return Evaluation.of(model, how, session or Session(), tokenizer).run(questions, Path(out))
