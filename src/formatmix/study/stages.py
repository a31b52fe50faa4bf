"""Run a study's stages in order. Each stage leaves alone a folder that already holds its result."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypedDict

from formatmix.banks import BUNDLED
from formatmix.comparison.compare import Comparison, compare
from formatmix.core.errors import InputError
from formatmix.core.progress import log
from formatmix.core.records import PARAPHRASES, Item
from formatmix.core.settings import with_values
from formatmix.core.text import identity
from formatmix.corpus.build import Build, planned_build
from formatmix.evaluation.evaluate import Evaluation
from formatmix.evaluation.questions import Questions
from formatmix.evaluation.runs import FailedRepliesError
from formatmix.formats import FORMATS
from formatmix.grading.graders import expect_judging
from formatmix.grading.task import Task
from formatmix.mixing.blend import read_chat
from formatmix.mixing.choosing import CONTROLS
from formatmix.mixing.mix import Mixing
from formatmix.mixing.replay import replay_prompts
from formatmix.models.next_token import NoLogprobsError
from formatmix.models.session import Session
from formatmix.pretrained.templates import has_thinking_switch
from formatmix.pretrained.weights import locate
from formatmix.regression.forgetting.guard import cache_guard_replies, guard_requests, run_guard
from formatmix.regression.forgetting.stored import STUDY_FOLDER
from formatmix.reporting.page import report
from formatmix.statistics.result_types import ComparisonResult
from formatmix.storage.folders import Corpus, Run
from formatmix.storage.manifests import StudyInputs, StudyManifest, StudySummary
from formatmix.storage.stage import Stage
from formatmix.storage.store import StrPath, write_manifest
from formatmix.study.given_corpus import GivenCorpus
from formatmix.study.other_banks import general_bank, general_items, named_banks
from formatmix.study.plan import Trial, check_items, describe_work, folder_names, largest, trials_of
from formatmix.study.settings import Study, command_of, session_for, study_of
from formatmix.study.tracking import track_scores
from formatmix.training.launch import launch
from formatmix.training.train import train

BASE = "base"


class ModelResults(TypedDict):
    """What a study found for one model."""

    comparison: ComparisonResult
    transfer: dict[str, ComparisonResult]
    """The same comparison on each bank that fed no training."""
    report: Path


def _check_ordinary_prompts(study: Study) -> None:
    guarded = {identity(request.prompt) for request in guard_requests(study.guard)}
    if study.mix.replay_ratio == 0:
        return
    for prompt in replay_prompts(study.mix.replay_prompts):
        if identity(prompt) in guarded:
            raise InputError(f"the guard needs other prompts than those that are replayed, but both have {prompt!r}")


def _thinking_settled(study: Study, model: str, session: Session) -> Study:
    """Switch off a model's reasoning in every stage, where it can be and the user has not chosen."""
    options = session.options(model)
    if study.evaluation.thinking is not None or options.thinking is not None:
        return study
    if not has_thinking_switch(locate(options.model, options.revision)):
        return study
    log.info("%s is asked and trained with its thinking off; --thinking turns it on", session.label(model))
    return with_values(study, thinking=False)


def _with_given_corpus(study: Study, out: Path) -> tuple[Study, GivenCorpus | None]:
    given = GivenCorpus.of(study, out / "corpus")
    return (given.adapt(study) if given else study), given


@contextmanager
def _prepared(
    study: Study, given: GivenCorpus | None, out: Path, session: Session
) -> Iterator[tuple[Build | GivenCorpus, list[Item], dict[str, Questions]]]:
    """Check every input and show the work, before anything is written. Yields the build, its items and other banks."""
    if study.mix.blend:
        read_chat(Path(study.mix.blend))
    _check_ordinary_prompts(study)
    banks = named_banks(study)
    with ExitStack() as stack:
        build = given or stack.enter_context(
            planned_build(study.sources or [BUNDLED], out / "corpus", study.build, session)
        )
        items = build.expect()
        check_items(items)
        other_prompts = sum(len(bank.items) * len(bank.formats) * bank.paraphrases for bank in banks.values())
        other_prompts += len(general_items(study, items)) * len(FORMATS) * PARAPHRASES
        for line in describe_work(study, items, other_prompts):
            log.info("%s", line)
        yield build, items, banks


def expect_study(study: Study, out: Path, session: Session) -> None:
    """Show the work, and add the pool's and the judges' calls to the session's forecast. Fetches no model."""
    Stage(out, StudyManifest)
    study, given = _with_given_corpus(study, out)
    with _prepared(study, given, out, session) as (_, items, _):
        # Every model answers the test items. Only the base answers the training items, for `targeted` to rank them.
        runs = {"test": len(trials_of(study)) + 1, "train": int("targeted" in study.arms)}
        tasks = (
            Task(format, item.question, item.gold)
            for item in (*items, *general_items(study, items))
            for format in item.formats or FORMATS
            for _ in range(PARAPHRASES * len(study.model) * runs[item.split or "test"])
        )
        expect_judging(session, study.evaluation, tasks)


@dataclass
class _ModelStudy:
    """The stages of one model, in its own folder."""

    study: Study
    model: str
    folder: Path
    corpus: Corpus
    transfer: Mapping[str, Questions]
    session: Session
    failures: list[FailedRepliesError] = field(default_factory=list)
    """A few failed requests do not hold up the other stages."""
    gives_logprobs: bool = True

    @contextmanager
    def _failures_noted(self) -> Iterator[None]:
        try:
            yield
        except FailedRepliesError as failure:
            if self.session.out_of_budget:
                raise
            self.failures.append(failure)

    def _evaluate(self, model: str, questions: Questions, out: Path, **changes: Any) -> None:
        evaluation = Evaluation.of(model, replace(self.study.evaluation, **changes), self.session)
        if evaluation.is_stored(questions, out):
            log.info("%s is up to date", out)
            return
        log.info("evaluating into %s", out)
        with self._failures_noted():
            evaluation.run(questions, out)

    def _score_test_items(self, model: str, name: str) -> None:
        questions, out = Questions.of_corpus(self.corpus, "test"), self.folder / "runs" / name
        try:
            self._evaluate(model, questions, out, first_letter=self.gives_logprobs)
        except NoLogprobsError:
            log.warning("the server gives no logprobs, so only the guard checks that replies begin with a letter")
            self.gives_logprobs = False
            self._evaluate(model, questions, out)

    def _score(self, model: str, name: str) -> None:
        self._score_test_items(model, name)
        for bank, questions in self.transfer.items():
            out, as_is = self.folder / "transfer" / bank / name, questions.training is None
            # Few-shot examples come from a corpus's own training split, which another bank need not have.
            self._evaluate(model, questions, out, as_is=as_is, shots=0, first_letter=self.gives_logprobs)

    def _mix_all(self, trials: Sequence[Trial]) -> None:
        study, mixes, ranking = self.study, self.folder / "mixes", self.folder / "base-on-train"
        if "targeted" in study.arms:
            questions = Questions.of_corpus(self.corpus, "train")
            self._evaluate(self.model, questions, ranking, split="train", lazy=False, samples=1)
        for trial in sorted(trials, key=lambda trial: trial.strategy in CONTROLS):
            sized_as = largest(trials, trial.seed) if trial.strategy in CONTROLS else None
            in_tokens = trial.strategy == "matched" and study.match_tokens
            settings = replace(
                study.mix,
                model=self.model,
                fraction=trial.fraction,
                base=str(ranking) if trial.strategy == "targeted" else None,
                match=str(mixes / sized_as.name) if sized_as else None,
                match_tokens=self.session.model(self.model).weights if in_tokens else None,
                seed=trial.seed,
            )
            with self._failures_noted():
                Mixing(self.corpus, trial.strategy, settings, self.session).write(mixes / trial.name)

    def _tune(self, trial: Trial) -> str:
        """Train one arm at one seed, and return the name by which the session knows the tuned model."""
        study, mixed, out = self.study, self.folder / "mixes" / trial.name, self.folder / "models" / trial.name
        settings = with_values(study.training, seed=trial.seed)
        if study.processes > 1:
            launch(study.processes, mixed, self.model, out, settings, self.session)
        else:
            train(mixed, self.model, out, session=self.session, **vars(settings))
        return self.session.tuned(self.model, out)

    def _ask_guard_prompts(self, model: str) -> None:
        """Cache the guard's replies while the model's server is up. The guard would otherwise start it again."""
        if self.session.options(model).backend == "started":
            cache_guard_replies(model, self.study.guard, self.session)

    def _guard(self, tuned: str, name: str) -> None:
        """Check a tuned model for forgetting, and warn of each regression there or on the test items."""
        with self._failures_noted():
            out = self.folder / STUDY_FOLDER / name
            run_guard(self.model, tuned, out, self.study.guard, self.session)
        runs = [Run(self.folder / "runs" / each) for each in (BASE, name)]
        for regression in Comparison(runs).result(all_pairs=False)["losses"]:
            log.warning("%s", regression["sentence"])

    def run(self) -> None:
        trials = trials_of(self.study)
        # A server that formatmix starts holds the GPUs, which training and the KL divergence need.
        with self.session.serving():
            self._score(self.model, BASE)
            self._ask_guard_prompts(self.model)
            self._mix_all(trials)
        tuned = {trial.name: self._tune(trial) for trial in trials}
        with self.session.serving(tuned.values()):
            for name, model in tuned.items():
                self._score(model, name)
                self._ask_guard_prompts(model)
        for name, model in tuned.items():
            self._guard(model, name)

    def results(self) -> ModelResults:
        names = [BASE, *(trial.name for trial in trials_of(self.study))]
        runs = [self.folder / "runs" / name for name in names]
        comparison = compare(runs)
        transfer = {bank: compare([self.folder / "transfer" / bank / name for name in names]) for bank in self.transfer}
        page = report(runs, self.folder / "report.html")
        other_banks = {f"transfer/{bank}": compared for bank, compared in transfer.items()}
        track_scores(self.study, self.model, self.folder, {"test": comparison, **other_banks})
        return {"comparison": comparison, "transfer": transfer, "report": page}


def run_study(study: Study, out: Path, session: Session) -> tuple[dict[str, ModelResults], list[FailedRepliesError]]:
    """Return each model's results, and the failed requests that those results had to do without."""
    folders = [out / name for name in folder_names(study.model)] if len(study.model) > 1 else [out]
    command = command_of(study, out, session.settings)
    study, given = _with_given_corpus(study, out)
    names = [BASE, *(trial.name for trial in trials_of(study))]
    manifest = StudyManifest(command=command, summary=StudySummary(runs=names))

    def mark(**state: Any) -> None:
        for folder in {out, *folders}:
            write_manifest(folder, manifest.model_copy(update=state))

    with Stage(out, StudyManifest):
        for model in study.model:
            _ = session.model(model).weights  # Refuses a model that has no weights to train.
            if not study.training.recipe.full:
                session.check_future_adapters(model)
            session.run(Evaluation.of(model, study.evaluation, session).check())
        with _prepared(study, given, out, session) as (build, _, transfer):
            mark(complete=False)
            corpus = build.write()
        # A pool may have rejected items that the plan counted on.
        check_items(list(corpus.items()))
        transfer |= general_bank(study, corpus, out)
        studies = [
            _ModelStudy(_thinking_settled(study, model, session), model, folder, corpus, transfer, session)
            for model, folder in zip(study.model, folders, strict=True)
        ]
        for stages in studies:
            stages.run()
        failures = [failure for stages in studies for failure in stages.failures]
        mark(complete=not failures, inputs=StudyInputs(corpus=corpus.fingerprint))
        return {stages.model: stages.results() for stages in studies}, failures


def run(
    sources: Sequence[StrPath] | StrPath = (),
    *,
    out: StrPath,
    config: StrPath | None = None,
    session: Session | None = None,
    **settings: Any,
) -> dict[str, ModelResults]:
    """Do the whole job: build, evaluate, and for each arm mix, train, evaluate again, guard and compare.

    Args:
        sources: Files, folders or `hf:ID[/CONFIG][:SPLIT]`, or one corpus, which is used as it is. By default the
            bundled bank.
        out: The folder to write. Stages that are done are skipped.
        config: A TOML file of settings and models.
        session: A session to use in place of the one that the settings describe.
        **settings: The flags of `formatmix run`, with underscores. They override the file's.

    Returns:
        For each model its `comparison`, its `transfer` comparisons and the path of its `report`.

    Example:
        >>> results = run("bank.csv", out="job", model="HuggingFaceTB/SmolLM2-360M-Instruct", arms=["full"])
    """
    study = study_of(config, ({"sources": sources} if sources else {}) | settings)
    results, failures = run_study(study, Path(out), session_for(study, session))
    if failures:
        raise failures[0]
    return results
