"""The settings of `augment`."""

from dataclasses import dataclass
from typing import Literal

from formatmix.core.errors import InputError
from formatmix.core.settings import setting
from formatmix.corpus.settings import ScreenSettings
from formatmix.mixing.choosing import DEFAULT_FRACTION
from formatmix.mixing.settings import KindOfTargets, MixSettings
from formatmix.storage.store import OutputSettings


@dataclass(frozen=True, kw_only=True)
class AugmentSettings(ScreenSettings, OutputSettings):
    """Which rows are expanded, and with what replies."""

    fraction: float = DEFAULT_FRACTION
    """The share of the multiple-choice rows that get the other formats."""
    exclude: tuple[str, ...] = setting((), file=True)
    """A benchmark's bank. Rows that hold one of its items are left out and listed. Repeat it for several."""
    model: str | None = None
    """The model that will be trained. Only questions whose answer it can state get added rows."""
    strategy: Literal["random", "targeted"] = "random"
    """Expand a random share, or the questions on which --model is least consistent across formats."""
    targets: KindOfTargets | None = None
    """How free-text questions are answered: with a sentence that states the fact (the default), with the model's own
    right replies, or with bare gold answers."""
    target_samples: int = MixSettings.target_samples
    """For --targets own, or a model that reasons: how many replies to sample where the greedy one is wrong."""
    max_tokens: int | None = None
    """The model's longest reply. By default its own setting, or 256, or 4,096 if it reasons."""
    thinking: bool | None = None
    """Switch a reasoning model's thinking on or off."""
    paraphrases: int = 1
    """How many paraphrases of each format to add. With a model, each question gets both verdicts."""
    seed: int = 0
    """Chooses the rows, the paraphrases and the false statements."""

    def __post_init__(self) -> None:
        # The settings of a mix check their own values when they are made.
        needs_model = self.for_mix.own_targets or self.strategy == "targeted"
        if needs_model and self.model is None:
            raise InputError(
                "--targets own and the targeted strategy need the model that will be trained: give --model"
            )

    @property
    def for_mix(self) -> MixSettings:
        return MixSettings(
            model=self.model,
            fraction=self.fraction,
            targets=self.targets,
            target_samples=self.target_samples,
            max_tokens=self.max_tokens,
            paraphrases=self.paraphrases,
            seed=self.seed,
        )
