"""Evaluate several models on several corpora, each pair into a run folder of its own."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from formatmix.core.errors import InputError
from formatmix.core.prose import folder_name
from formatmix.evaluation.evaluate import Evaluation
from formatmix.evaluation.questions import Questions, questions_of
from formatmix.evaluation.runs import FailedRepliesError
from formatmix.evaluation.settings import EvalSettings
from formatmix.models.session import Session
from formatmix.storage.manifests import RunManifest
from formatmix.storage.stage import Stage
from formatmix.storage.store import peek_manifest


def _folder_names(names: Sequence[str], what: str) -> list[str]:
    """The shortest endings of these paths or hub ids that tell them apart, even on a disk that ignores case."""
    parts = [Path(name).parts for name in names]
    for depth in range(1, max(map(len, parts)) + 1):
        folders = [folder_name("-".join(own[-depth:])) for own in parts]
        if len({folder.casefold() for folder in folders}) == len(folders):
            return folders
    raise InputError(f"a {what} is given twice: {', '.join(names)}")


def _model_folders(labels: Sequence[str]) -> list[str]:
    """A served model is named without its URL, unless only that tells two apart."""
    without_url = [label.partition("@")[0] for label in labels]
    return _folder_names(without_url if len(set(without_url)) == len(labels) else labels, "model")


@dataclass(frozen=True)
class PlannedRun:
    evaluation: Evaluation
    questions: Questions
    out: Path

    def check_folder(self) -> None:
        """The user did not name this folder, so another model's run in it is not replaced unasked."""
        overwrite, label = self.evaluation.settings.overwrite, self.evaluation.model.label
        stored = Stage(self.out, RunManifest, overwrite=overwrite).stored
        if stored and stored.settings.model != label and not overwrite:
            raise InputError(
                f"{self.out} holds a run of {stored.settings.model}, not of {label}: choose another --out, or pass "
                "--overwrite"
            )


def plan_runs(
    corpora: Sequence[str], models: Sequence[str], out: Path, settings: EvalSettings, session: Session
) -> list[PlannedRun]:
    """A single run goes to `out`, several models to `out/model`, and several corpora to `out/corpus/model`."""
    evaluations = [Evaluation.of(model, settings, session) for model in models]
    questions = [questions_of(corpus, settings) for corpus in corpora]
    if len(corpora) == len(models) == 1:
        return [PlannedRun(evaluations[0], questions[0], out)]

    if manifest := peek_manifest(out):
        raise InputError(f"{out} is a {manifest.kind} folder, and several runs need a folder of their own as --out")
    benchmarks = [""]
    if len(corpora) > 1:
        paths = [Path(corpus).resolve() for corpus in corpora]
        benchmarks = _folder_names([str(path.with_suffix("") if path.is_file() else path) for path in paths], "corpus")
    names = _model_folders([evaluation.model.label for evaluation in evaluations])
    planned = [
        PlannedRun(evaluation, asked, out / benchmark / name)
        for evaluation, name in zip(evaluations, names, strict=True)
        for asked, benchmark in zip(questions, benchmarks, strict=True)
    ]
    # A mistake in the last model's name should not come to light after the first model has run for an hour.
    for run in planned:
        run.check_folder()
        session.run(run.evaluation.deciding_settings(run.questions))
    return planned


def make_runs(planned: Sequence[PlannedRun], session: Session) -> list[FailedRepliesError]:
    """Write every run, model by model. Failed requests in one run do not hold up the others, and are returned."""
    failures = []
    for evaluation in dict.fromkeys(run.evaluation for run in planned):
        # A server that formatmix starts for a model is kept for all its corpora.
        with session.serving():
            for run in (each for each in planned if each.evaluation is evaluation):
                try:
                    evaluation.run(run.questions, run.out)
                except FailedRepliesError as failure:
                    failures.append(failure)
    return failures
