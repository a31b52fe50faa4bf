"""A study's settings: those of its stages, and its own. They serve the flags of `run`, its TOML file and `run()`."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from formatmix.core.errors import InputError
from formatmix.core.settings import flatten, members, part_of, setting, settings_of
from formatmix.corpus.settings import BuildSettings
from formatmix.evaluation.settings import AskingSettings, EvalSettings
from formatmix.grading.settings import EMBEDDED, GradingSettings
from formatmix.mixing.choosing import CONTROLS, check_strategy
from formatmix.mixing.settings import MixSettings, RowSettings
from formatmix.models.config import read_toml
from formatmix.models.repeat import repeat_command
from formatmix.models.session import Session
from formatmix.models.settings import SessionSettings
from formatmix.regression.forgetting.guard import GuardSettings
from formatmix.storage.store import StrPath
from formatmix.training.job import TrainSettings, check_trainable

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


@dataclass(frozen=True, kw_only=True)
class Study(BuildSettings, AskingSettings, GradingSettings, RowSettings, TrainSettings, GuardSettings, SessionSettings):
    """What a study compares."""

    sources: tuple[str, ...] = setting((), file=True)
    """Files, folders or hf:ID[/CONFIG][:SPLIT]. By default the bundled bank."""
    model: tuple[str, ...] = setting((DEFAULT_MODEL,), file=True)
    """The model to tune: a hub id, a folder or a configured name. Repeat it for several."""
    arms: tuple[str, ...] = setting(("targeted",), commas=True)
    """The strategies to train, separated by commas: mcq, matched, random, targeted, full, manners."""
    fraction: tuple[float, ...] = setting((), commas=True)
    """The shares that random and targeted expand, separated by commas. By default 0.3, or --expand."""
    seeds: tuple[int, ...] = setting((), commas=True)
    """The seeds of the mixes and the training, separated by commas. By default --seed."""
    judges: tuple[str, ...] = setting((EMBEDDED,), flag="judge")
    """What grades the replies that the rules are unsure of: `embedded`, `none`, or a model. Repeat it for a panel."""
    transfer: tuple[str, ...] = setting((), file=True)
    """Another bank on which every model is also scored, as it stands. Repeat it for several."""
    match_tokens: bool = False
    """Give the matched arm as many tokens as the largest arm, not as many rows."""
    processes: int = 1
    """Train in this many processes on this machine, one for each GPU."""

    def __post_init__(self) -> None:
        for name in ("model", "arms", "fraction", "seeds"):
            if len(set(values := getattr(self, name))) < len(values):
                raise InputError(f"--{name} names one value twice")
        if not self.model or not self.arms:
            raise InputError("a study needs at least one model and one arm")
        if "matched" in self.arms and set(self.arms) <= set(CONTROLS):
            raise InputError(
                "the matched arm takes the size of the largest other arm: add one, as in --arms full,matched"
            )
        if self.dtype:
            check_trainable(self.dtype)
        if self.processes < 1:
            raise InputError(f"--processes must be at least 1, not {self.processes}")
        # Each stage's settings check themselves.
        for stage in (BuildSettings, EvalSettings, TrainSettings, GuardSettings, SessionSettings):
            part_of(self, stage)
        for fraction in self.fraction or (None,):
            part_of(self, MixSettings, model=self.model[0], fraction=fraction, match_tokens=None)
            for strategy in self.arms:
                check_strategy(strategy, fraction, self.expand)


def _in_file(config: StrPath | None) -> dict[str, Any]:
    if config is None:
        return {}
    table = read_toml(Path(config))
    return flatten(Study, {key: value for key, value in table.items() if key != "models"}, Path(config))


def study_of(config: StrPath | None, given: Mapping[str, Any]) -> Study:
    """The settings in the file, overridden by those given."""
    return settings_of(Study, _in_file(config) | flatten(Study, given) | {"config": config})


def session_for(study: Study, given: Session | None) -> Session:
    """The caller's session, unless it would pass over a setting such as a budget; or else a new one."""
    wanted = part_of(study, SessionSettings)
    if given is None:
        return Session(**vars(wanted))
    for declared, value in members(wanted):
        if declared.name != "config" and value not in (declared.default, getattr(given.settings, declared.name)):
            raise InputError(f"{declared.name} is {value}, and the session has another: give it to the Session too")
    return given


def command_of(study: Study, out: Path, session: SessionSettings) -> str:
    """The command that repeats the study. It spells out what the file sets too, since a flag may have overridden it."""
    used = replace(study, **vars(replace(session, config=study.config or session.config)), sources=())
    return repeat_command(["run", *study.sources, "--out", out], used, always=_in_file(study.config))
