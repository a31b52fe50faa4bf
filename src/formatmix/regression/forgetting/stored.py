"""A guard's folder, and the runs that it belongs to."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from pydantic import JsonValue, ValidationError

from formatmix.core.errors import InputError, describe
from formatmix.core.progress import log
from formatmix.regression.forgetting.assessment import Assessment
from formatmix.regression.forgetting.records import GuardReply, GuardResult
from formatmix.storage.folders import Folder, Run
from formatmix.storage.manifests import GuardManifest
from formatmix.storage.migrations import migrate_guard_result
from formatmix.storage.store import StrPath, peek_manifest, read_records

RESULT_FILE = "guard.json"
REPLIES_FILE = "replies.jsonl"
STUDY_FOLDER = "guards"
# These keys of a model's identity say how it was run, and not which model it is.
_RUNNING_KEYS = {"dtype", "path", "temperature", "top_p", "max_tokens"}


class Guard(Folder):
    """A check for forgetting: two models' replies to ordinary prompts, and how they differ."""

    manifest: GuardManifest
    _kind = GuardManifest
    _content = (REPLIES_FILE, RESULT_FILE)

    @cached_property
    def result(self) -> GuardResult:
        path = self.path / RESULT_FILE
        try:
            stored = json.loads(path.read_bytes())
            return GuardResult.model_validate(migrate_guard_result(stored, self._judged))
        except ValidationError as error:
            raise InputError(f"{path} is damaged: {describe(error)}") from None
        except ValueError as error:
            raise InputError(f"{path} is damaged: {error}") from None

    def _judged(self) -> tuple[object, Sequence[object]]:
        return self.assessment.verdict(), self.assessment.regressions

    @cached_property
    def assessment(self) -> Assessment:
        """The checks behind the verdict, for a gate that joins them with others."""
        return Assessment.of(list(self.replies()))

    def replies(self) -> Iterator[GuardReply]:
        return read_records(self.path / REPLIES_FILE, GuardReply)


@dataclass(frozen=True)
class RunGuard:
    """A guard whose tuned model is that of one of the given runs."""

    guard: Guard
    tuned: int
    """That run's place in the list of runs."""
    base: int | None
    """The place of a run of the guard's base model, if there is one."""

    @property
    def compares_model_with_itself(self) -> bool:
        result = self.guard.result
        return which_model(result.base.identity) == which_model(result.tuned.identity)


def guards_of(runs: Sequence[Run], folders: Iterable[StrPath] = ()) -> list[RunGuard]:
    """The guards of these runs' models, in the order of the runs.

    Args:
        runs: A run in a study finds that study's guards by itself.
        folders: Further guard folders. Each must belong to one of the runs.
    """
    named = {Path(folder).resolve(): Guard(folder) for folder in folders}
    models = [which_model(run.manifest.settings.identity) for run in runs]
    found = []
    for path, guard in (_in_studies(runs) | named).items():
        base, tuned = which_model(guard.result.base.identity), which_model(guard.result.tuned.identity)
        if path in named and tuned not in models:
            raise InputError(f"{guard.path} guards {guard.result.tuned.name}, and none of the runs is of that model")
        base_place = models.index(base) if base in models else None
        found += [RunGuard(guard, place, base_place) for place, model in enumerate(models) if model == tuned]
    return sorted(found, key=lambda each: each.tuned)


def which_model(identity: Mapping[str, JsonValue]) -> dict[str, JsonValue]:
    """The part of an identity that two runs of the same model share."""
    return {key: value for key, value in identity.items() if key not in _RUNNING_KEYS}


def _in_studies(runs: Sequence[Run]) -> dict[Path, Guard]:
    """A study keeps `guards/<arm>` beside `runs/<arm>`."""
    found = {}
    for run in runs:
        path = run.path.resolve().parent.parent / STUDY_FOLDER / run.name
        if not isinstance(peek_manifest(path), GuardManifest):
            continue
        try:
            found[path] = Guard(path)
        except InputError as error:
            log.warning("%s; it is left out", error)
    return found
