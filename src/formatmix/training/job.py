"""One training run, checked as far as it can be without torch."""

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from pydantic import JsonValue

from formatmix.core.errors import InputError
from formatmix.mixing.answer_form import TARGETS_VERSION
from formatmix.pretrained.hardware import device_name, dtype_name
from formatmix.pretrained.weights import Weights
from formatmix.storage.folders import Mix
from formatmix.storage.manifests import ModelInputs, ModelManifest, ModelSettings
from formatmix.storage.store import OutputSettings
from formatmix.training.recipe import Recipe


@dataclass(frozen=True, kw_only=True)
class TrainSettings(OutputSettings):
    """What to train."""

    thinking: bool | None = None
    """Switch a reasoning model's thinking on or off. By default the model's own setting."""
    recipe: Recipe = Recipe()


@dataclass(frozen=True)
class Job:
    mix: Mix
    base: Weights
    out: Path
    recipe: Recipe
    device: str | None
    thinking: bool | None
    command: str | None = None

    def __post_init__(self) -> None:
        if self.base.commit is None and Path(self.base.source).resolve() == self.out.resolve():
            raise InputError(f"{self.out} is the model to be trained: choose another --out")
        if self.base.base and not self.recipe.full:
            raise InputError(
                f"{self.base.source} is an adapter, and adapters do not stack: train {self.base.base.source}, "
                "or pass --full to train the two merged"
            )
        if self.recipe.full and self.base.config.get("quantization_config"):
            raise InputError(f"{self.base.source} is quantised, and --full needs unquantised weights")
        self.mix.refuse_unfinished()
        if next(self.mix.rows(), None) is None:
            raise InputError(f"{self.mix.path} has no rows")

    @property
    def deciding_settings(self) -> dict[str, JsonValue]:
        base = {"model": self.base.source, "revision": self.base.commit}
        return {**base, "thinking": self.thinking, **self.recipe.settings()}

    @cached_property
    def manifest(self) -> ModelManifest:
        return ModelManifest(
            command=self.command,
            mix_folder=os.path.relpath(self.mix.path.resolve(), self.out.resolve()),
            settings=ModelSettings.model_validate({**self.deciding_settings, "mix": self.mix.manifest}),
            inputs=ModelInputs(mix=self.mix.fingerprint, model=self.base.fingerprint(), targets=TARGETS_VERSION),
        )

    def hardware(self) -> tuple[str, str]:
        """The device and the dtype of this machine."""
        device = device_name(self.device)
        return device, dtype_name(self.recipe.dtype, device)
