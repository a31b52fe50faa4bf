"""The settings of `mix`."""

from dataclasses import dataclass
from typing import Literal

from formatmix.core.errors import InputError
from formatmix.core.records import PARAPHRASES
from formatmix.core.settings import setting
from formatmix.storage.store import OutputSettings

KindOfTargets = Literal["sentences", "own", "gold"]
_DEFAULT_REPLAY_RATIO = 0.1


@dataclass(frozen=True, kw_only=True)
class RowSettings:
    """What the rows of a mix hold."""

    paraphrases: int = PARAPHRASES
    """How many paraphrases of each format to train on. With a model, each item gets both verdicts."""
    targets: KindOfTargets | None = None
    """How free-text questions are answered: with a sentence that states the fact (the default), with the model's own
    right replies, or with bare gold answers as in the paper."""
    target_samples: int = 2
    """For --targets own, or a model that reasons: how many replies to sample where the greedy one is wrong."""
    replay_ratio: float | None = None
    """The share of rows that are the model's replies to ordinary prompts, which guard against forgetting.
    By default 0.1, but 0 without a model, or with --targets gold and no --replay-prompts."""
    replay_prompts: str | None = setting(None, file=True)
    """Your own prompts to replay, in place of the shipped ones: a .txt file with one a line, or JSON Lines."""
    replay_max_tokens: int | None = None
    """A longer reply is not replayed. By default the model's own max_tokens, or 1,024, or 4,096 if it reasons."""
    blend: str | None = setting(None, file=True)
    """A file of your own conversations to add: JSON Lines, a JSON array or Parquet."""
    blend_ratio: float = 0.5
    """The share of the mix's rows that come from --blend."""


@dataclass(frozen=True, kw_only=True)
class MixSettings(RowSettings, OutputSettings):
    """Which items a mix asks in every format, and whose replies it holds."""

    model: str | None = None
    """The model that will be trained. Its replies show which facts it knows, and serve for replay."""
    max_tokens: int | None = None
    """The longest reply to train on. By default the model's own setting, or 256, or 4,096 if it reasons."""
    thinking: bool | None = None
    """Switch a reasoning model's thinking on or off. Give `train` the same setting."""
    fraction: float | None = None
    """The share of the items that random and targeted expand. By default 0.3, or the corpus's --expand."""
    base: str | None = None
    """For targeted: a run of the base model on the training split."""
    match: str | None = None
    """For matched and manners (the format-only control): the mix whose size to take."""
    match_tokens: str | None = None
    """For matched: match the size in this model's tokens, not in rows."""
    seed: int = 0
    """Chooses the items, the paraphrases and the repeats."""

    def __post_init__(self) -> None:
        if self.fraction is not None and not 0 <= self.fraction <= 1:
            raise InputError(f"--fraction is a share from 0 to 1, such as 0.3, not {self.fraction}")
        if not 1 <= self.paraphrases <= PARAPHRASES:
            raise InputError(f"--paraphrases is from 1 to {PARAPHRASES}, not {self.paraphrases}")
        if not 0 < self.blend_ratio < 1:
            raise InputError(f"--blend-ratio is a share of the mix, between 0 and 1, not {self.blend_ratio}")
        if not 0 <= self.replay_share < 1:
            raise InputError(f"--replay-ratio is a share of the mix, from 0 to below 1, not {self.replay_ratio}")
        for name, least in (("target_samples", 0), ("max_tokens", 1), ("replay_max_tokens", 1)):
            if (value := getattr(self, name)) is not None and value < least:
                raise InputError(f"--{name.replace('_', '-')} must be at least {least}, not {value}")

    @property
    def kind_of_targets(self) -> KindOfTargets:
        return self.targets or "sentences"

    @property
    def own_targets(self) -> bool:
        """Whether any target may be the model's own reply."""
        return self.targets == "own" or (self.targets != "gold" and self.model is not None)

    @property
    def replay_share(self) -> float:
        if self.replay_ratio is not None:
            return self.replay_ratio
        return _DEFAULT_REPLAY_RATIO if self.own_targets or self.replay_prompts else 0.0
