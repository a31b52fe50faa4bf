"""A stored guard, which holds a tuned model against its base on ordinary prompts, and the runs that it belongs to."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

from pydantic import JsonValue, ValidationError

from formatmix.core.errors import InputError, describe
from formatmix.core.progress import log
from formatmix.core.records import Record
from formatmix.storage.folders import Folder, Run
from formatmix.storage.store import StrPath, peek_manifest, read_records

RESULT_FILE = "guard.json"
REPLIES_FILE = "replies.jsonl"
STUDY_FOLDER = "guards"
# These keys of a model's identity say how it was run, and not which model it is.
_RUNNING_KEYS = {"dtype", "path", "temperature", "top_p", "max_tokens"}


class GuardEstimate(Record):
    """A value with its 95% interval over prompts."""

    value: float
    low: float
    high: float


class GuardChange(Record):
    """One measure of both models, on the same prompts."""

    prompts: int
    base: float
    tuned: float
    change: GuardEstimate


class GuardMeasures(Record):
    """What a guard measured. A measure is None where it had no prompts."""

    length: GuardChange | None = None
    """The median words in a reply; a Chinese character counts as one. Its change is relative: -0.5 is half as long."""
    instructions: GuardChange | None = None
    """The share of checkable instructions that were kept. Its change is a difference of shares."""
    kl: GuardEstimate | None = None
    """KL(base || tuned) in nats a token, along the base's replies."""


class GuardRegression(Record):
    """A clear loss."""

    measure: Literal["length", "instructions", "kl"]
    lang: str | None = None
    """Set where the loss is clear only in this language."""
    sentence: str
    """Whole, with its figures, and naming neither model."""


class GuardedModel(Record):
    name: str
    identity: dict[str, JsonValue]
    cut_off: float
    """The share of its replies to ordinary prompts that reached the token limit."""


class GuardResult(GuardMeasures):
    """The content of `guard.json`: the measures over all prompts, and the losses that are clear."""

    base: GuardedModel
    tuned: GuardedModel
    languages: dict[str, GuardMeasures]
    no_kl_reason: str | None = None
    losses: tuple[GuardRegression, ...] = ()


class GuardReply(Record):
    """Both models' replies to one prompt."""

    prompt: str
    lang: str
    base: str
    tuned: str
    base_cut_off: bool = False
    tuned_cut_off: bool = False
    base_kept: bool | None = None
    """Whether the base kept the prompt's instruction; None for an ordinary prompt."""
    tuned_kept: bool | None = None
    kl: float | None = None
    """The sum over `kl_tokens` tokens of the base's reply."""
    kl_tokens: int | None = None


class Guard(Folder):
    """Two models' replies to ordinary prompts, and how they differ."""

    _kind = "guard"
    _content = (REPLIES_FILE, RESULT_FILE)

    @cached_property
    def result(self) -> GuardResult:
        try:
            return GuardResult.model_validate_json((self.path / RESULT_FILE).read_bytes())
        except ValidationError as error:
            raise InputError(f"{self.path / RESULT_FILE} is damaged: {describe(error)}") from None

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

    def losses(self, name: str) -> list[str]:
        """Each clear loss as a sentence that begins with `name`, the caller's name for the tuned run."""
        return [f"{name}: {loss.sentence}" for loss in self.guard.result.losses]


def guards_of(runs: Sequence[Run], folders: Iterable[StrPath] = ()) -> list[RunGuard]:
    """The guards of these runs' models, in the order of the runs.

    Args:
        runs: A run in a study finds that study's guards by itself.
        folders: Further guard folders. Each must belong to one of the runs.
    """
    named = {Path(folder).resolve(): Guard(folder) for folder in folders}
    models = [_which_model(run.manifest.settings.get("identity") or {}) for run in runs]
    found = []
    for path, guard in (_in_studies(runs) | named).items():
        base, tuned = _which_model(guard.result.base.identity), _which_model(guard.result.tuned.identity)
        if path in named and tuned not in models:
            raise InputError(f"{guard.path} guards {guard.result.tuned.name}, and none of the runs is of that model")
        base_place = models.index(base) if base in models else None
        found += [RunGuard(guard, place, base_place) for place, model in enumerate(models) if model == tuned]
    return sorted(found, key=lambda each: each.tuned)


def _which_model(identity: Mapping[str, JsonValue]) -> dict[str, JsonValue]:
    return {key: value for key, value in identity.items() if key not in _RUNNING_KEYS}


def _in_studies(runs: Sequence[Run]) -> dict[Path, Guard]:
    """A study keeps `guards/<arm>` beside `runs/<arm>`."""
    found = {}
    for run in runs:
        path = run.path.resolve().parent.parent / STUDY_FOLDER / run.name
        manifest = peek_manifest(path)
        if manifest is None or manifest.kind != "guard":
            continue
        try:
            found[path] = Guard(path)
        except InputError as error:
            log.warning("%s; it is left out", error)
    return found
