"""A tuned model's card: what it was trained on, and what was measured to change."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from formatmix.comparison.compare import Comparison
from formatmix.comparison.control import CONTROL, control_verdicts
from formatmix.core.errors import InputError
from formatmix.core.prose import percent, points
from formatmix.evaluation.finding_runs import find_runs
from formatmix.integrations.files import render
from formatmix.regression.regressions import headline_label
from formatmix.statistics.result_types import Change, ComparisonResult, Share
from formatmix.storage.folders import Run
from formatmix.storage.manifests import ModelManifest, StudyManifest
from formatmix.storage.store import StrPath, peek_manifest

_BASE, _TUNED = "base", "tuned"
_GUARD_OUTCOMES = {
    "pass": "shows that the tuned model is no worse than its base on ordinary prompts",
    "fail": "shows that the tuned model is worse than its base on ordinary prompts",
    "incomplete": "cannot tell whether the tuned model is worse than its base on ordinary prompts",
}


@dataclass(frozen=True)
class _Measured:
    """The changes on one set of test items."""

    sources: list[str]
    items: int
    rows: list[tuple[str, str, str, str]]
    """A measure's name, its value before and after, and the change."""
    findings: list[str]


def model_card(
    folder: Path, training: ModelManifest, fingerprint: str, runs: Sequence[StrPath], *, as_adapter: bool
) -> str:
    """The card as Markdown. Without `runs`, a model in a study is described by that study's runs."""
    measured = [_measured(group) for group in _groups_of_runs(folder, training, fingerprint, runs)]
    settings = training.settings
    return render(
        "model_card.md",
        # A base in a folder has no commit, and its path means nothing to a reader of the card.
        base=settings.model if settings.revision else Path(settings.model).name,
        revision=settings.revision,
        as_adapter=as_adapter,
        recipe=settings.as_json(without=("model", "revision", "mix", "dtype")),
        mix=settings.mix,
        training=training.summary,
        measured=measured,
    )


def _groups_of_runs(
    folder: Path, training: ModelManifest, fingerprint: str, given: Sequence[StrPath]
) -> Iterator[list[Run]]:
    """For each set of test items: the base's run, this model's run, and that of a format-only control if any."""
    for runs in [find_runs(given)] if given else _runs_of_study(folder):
        base = [run for run in runs if _weights_of(run) == training.inputs.model]
        tuned = [run for run in runs if _weights_of(run) == fingerprint]
        controls = [run for run in runs if _is_control_of(run, training) and run not in tuned]
        if base and tuned:
            yield [base[0], tuned[0], *controls[:1]]
        elif given:
            raise InputError(f"--runs must hold a run of {folder} and one of its base, {training.settings.model}")


def _runs_of_study(model: Path) -> Iterator[list[Run]]:
    """A study keeps `models/ARM` beside `runs/ARM` and `transfer/BANK/ARM`."""
    study = model.resolve().parent.parent
    manifest = peek_manifest(study)
    if isinstance(manifest, StudyManifest):
        for holder in (study / "runs", *sorted(study.glob("transfer/*"))):
            yield [Run(holder / name) for name in manifest.summary.runs if peek_manifest(holder / name)]


def _weights_of(run: Run) -> object:
    return run.manifest.settings.identity.get("weights")


def _is_control_of(run: Run, training: ModelManifest) -> bool:
    other = run.manifest.summary.training
    if other is None or other.settings.mix.settings.strategy != CONTROL:
        return False
    return (other.settings.model, other.settings.seed) == (training.settings.model, training.settings.seed)


def _measured(runs: Sequence[Run]) -> _Measured:
    compared = Comparison(runs, [_BASE, _TUNED, "control"][: len(runs)]).result()
    findings = [loss["sentence"] for loss in compared["losses"] if loss["arm"] == _TUNED]
    findings += control_verdicts(compared)
    findings += [
        f"The check for forgetting {_GUARD_OUTCOMES[guard['outcome']]}."
        for guard in compared["guards"]
        if guard["arm"] == _TUNED
    ]
    findings += [*compared["asked_differently"], *(f"Note that {warning}." for warning in compared["warnings"])]
    sources = sorted({item.source for item in runs[0].items()})
    return _Measured(sources, compared["items"], list(_rows(compared)), findings)


def _rows(compared: ComparisonResult) -> Iterator[tuple[str, str, str, str]]:
    before, after, pair = compared["arms"][0], compared["arms"][1], compared["pairs"][0]
    if len(compared["formats"]) > 1:
        yield _row(headline_label(compared["formats"]), before["pass_all"], after["pass_all"], pair["pass_all"])
    for name, change in pair["formats"].items():
        yield _row(name, before["formats"][name], after["formats"][name], change)
    if before["first_letter"] and after["first_letter"] and pair["first_letter"]:
        yield _row("first-letter score", before["first_letter"], after["first_letter"], pair["first_letter"])


def _row(name: str, before: Share, after: Share, change: Change) -> tuple[str, str, str, str]:
    shown = points(change["value"])
    if change["low"] != change["high"]:
        shown += f" [{points(change['low'])}, {points(change['high'])}]"
    return name, percent(before["value"]), percent(after["value"]), shown + (", significant" if change["clear"] else "")
