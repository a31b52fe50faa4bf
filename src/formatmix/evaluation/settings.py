"""The settings of `eval`."""

import math
from dataclasses import dataclass
from typing import Literal

from formatmix.banks import Layout
from formatmix.core.errors import InputError
from formatmix.core.settings import setting
from formatmix.grading.settings import GradingSettings
from formatmix.storage.store import OutputSettings

Part = Literal["test", "train", "all"]


@dataclass(frozen=True, kw_only=True)
class AskingSettings:
    """How a model is asked."""

    system: str | None = None
    """A system message."""
    shots: int = 0
    """The number of few-shot examples before each prompt. They are training items in the prompt's format."""
    reason: bool = False
    """Tell the model to reason step by step before it answers."""
    instructions: str | None = setting(None, file=True)
    """A TOML file of your own instruction templates, by format."""
    thinking: bool | None = None
    """Switch a reasoning model's thinking on or off. By default the model's own setting."""
    max_tokens: int | None = None
    """The longest reply. By default the model's own setting, or 256; 1,024 with --reason; 4,096 with --thinking."""
    temperature: float | None = None
    """By default the model's own setting, or 0; 1 with --samples."""
    samples: int = 1
    """Ask each prompt this many times."""
    lazy: bool = False
    """Skip a third paraphrase where the first two agree. The solved formats stay the same."""

    def __post_init__(self) -> None:
        for name, least in (("shots", 0), ("max_tokens", 1), ("temperature", 0), ("samples", 1)):
            if (value := getattr(self, name)) is not None and not least <= value < math.inf:
                raise InputError(f"--{name.replace('_', '-')} must be at least {least}, not {value}")
        if self.samples > 1 and self.lazy:
            raise InputError("--lazy skips paraphrases that --samples needs: give one of them")


@dataclass(frozen=True, kw_only=True)
class EvalSettings(AskingSettings, GradingSettings, OutputSettings):
    """What is asked."""

    split: Part = "test"
    """Which items to ask. With --from-log, by default those that the log answers."""
    as_is: bool = False
    """Score a bank as it stands: each item once, as multiple choice, unscreened."""
    first_letter: bool = False
    """Also score each item by the option's letter that is likeliest to begin the reply, as lm-eval scores MMLU."""
    step: int | None = None
    """The training step of this model, by which `compare` and `report` order checkpoints."""
    layout: Layout = Layout()

    def __post_init__(self) -> None:
        super().__post_init__()
        GradingSettings.__post_init__(self)


@dataclass(frozen=True, kw_only=True)
class LogSettings(GradingSettings, OutputSettings):
    """Which of a log's replies are graded."""

    split: Part | None = None
    """By default the split that the log answers."""
