"""A study's settings: those of its stages, and its own. They serve the flags of `run`, its TOML file and `run()`."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from formatmix.core.errors import InputError
from formatmix.core.settings import flatten, members, setting, settings_of, stage_settings
from formatmix.corpus.settings import BuildSettings
from formatmix.evaluation.settings import EvalSettings
from formatmix.mixing.choosing import CONTROLS, check_strategy
from formatmix.mixing.settings import MixSettings
from formatmix.models.config import read_toml
from formatmix.models.session import Session
from formatmix.models.settings import SessionSettings
from formatmix.regression.forgetting.guard import GuardSettings
from formatmix.storage.commands import repeat_command
from formatmix.storage.store import StrPath
from formatmix.training.job import TrainSettings

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
NO_TRANSFER = "none"


@dataclass(frozen=True, kw_only=True)
class Study:
    """What a study compares.

    Each stage keeps its own settings. One that several stages have, such as `seed` or `thinking`, goes to all of them.
    """

    sources: tuple[str, ...] = setting((), file=True)
    """Files, folders or hf:ID[/CONFIG][:SPLIT], or one corpus, which is used as it is. By default the bundled bank."""
    model: tuple[str, ...] = setting((DEFAULT_MODEL,), file=True)
    """The model to tune: a hub id, a folder or a configured name. Repeat it for several."""
    arms: tuple[str, ...] = setting(("full", "manners"), commas=True)
    """The strategies to train, separated by commas: mcq, matched, random, targeted, full, and manners,
    the format-only control."""
    fraction: tuple[float, ...] = setting((), commas=True)
    """The shares that random and targeted expand, separated by commas. By default 0.3, or --expand."""
    seeds: tuple[int, ...] = setting((), commas=True)
    """The seeds of the mixes and the training, separated by commas. By default --seed."""
    transfer: tuple[str, ...] = setting((), file=True)
    """A bank or corpus that feeds no training, on which every model is also scored. Repeat it for several.

    By default a small general-knowledge bank that ships with formatmix. `none` scores no other bank.
    """
    match_tokens: bool = False
    """Give the matched arm as many tokens as the largest arm, not as many rows."""
    processes: int = 1
    """Train in this many processes on this machine, one for each GPU."""

    build: BuildSettings = stage_settings(BuildSettings())
    evaluation: EvalSettings = stage_settings(EvalSettings(), without=("split", "as_is", "first_letter", "step"))
    # The study fills these in for each model and arm.
    mix: MixSettings = stage_settings(MixSettings(), without=("model", "fraction", "base", "match", "match_tokens"))
    guard: GuardSettings = stage_settings(GuardSettings())
    session: SessionSettings = stage_settings(SessionSettings())
    training: TrainSettings = stage_settings(TrainSettings())

    def __post_init__(self) -> None:
        for name in ("model", "arms", "fraction", "seeds"):
            values = getattr(self, name)
            if len(set(values)) < len(values):
                raise InputError(f"--{name} names one value twice")
        if not self.model or not self.arms:
            raise InputError("a study needs at least one model and one arm")
        if "matched" in self.arms and set(self.arms) <= set(CONTROLS):
            raise InputError(
                "the matched arm takes the size of the largest other arm: add one, as in --arms full,matched"
            )
        if self.processes < 1:
            raise InputError(f"--processes must be at least 1, not {self.processes}")
        for fraction in self.fraction or (None,):
            # The settings of a mix check the fraction when they are made.
            replace(self.mix, fraction=fraction)
            for strategy in self.arms:
                check_strategy(strategy, fraction, self.build.expand)


def _settings_in(config: StrPath | None) -> dict[str, Any]:
    """The study's settings in a TOML file. Its `models` table is the session's to read."""
    if config is None:
        return {}
    table = read_toml(Path(config))
    return flatten(Study, {key: value for key, value in table.items() if key != "models"}, Path(config))


def study_of(config: StrPath | None, given: Mapping[str, Any]) -> Study:
    """The settings in the file, overridden by those given."""
    return settings_of(Study, _settings_in(config) | flatten(Study, given) | {"config": config})


def session_for(study: Study, given: Session | None) -> Session:
    """The caller's session, or else a new one. A session that would ignore a setting, such as a budget, is refused."""
    if given is None:
        return Session(**vars(study.session))
    for name, (declared, value, _) in members(study.session).items():
        if name != "config" and value not in (declared.default, getattr(given.settings, name)):
            raise InputError(f"{name} is {value}, and the session has another value: give it to the Session too")
    return given


def command_of(study: Study, out: Path, session: SessionSettings) -> str:
    """The command that repeats the study. It spells out what the file sets too, since a flag may have overridden it."""
    config = study.session.config
    as_run = replace(study, sources=(), session=replace(session, config=config or session.config))
    return repeat_command(["run", *study.sources, "--out", out], as_run, always=_settings_in(config))
