"""One training run, checked as far as it can be without torch."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from pydantic import JsonValue

from formatmix.core.errors import InputError
from formatmix.pretrained.hardware import INT8, device_name, dtype_name
from formatmix.pretrained.weights import Weights
from formatmix.storage.folders import Mix
from formatmix.storage.manifests import ModelInputs, ModelManifest, ModelSettings
from formatmix.storage.store import OutputSettings
from formatmix.training.recipe import Recipe


def check_trainable(dtype: str) -> None:
    if dtype_name(dtype, "cpu") in ("float16", INT8):
        raise InputError(f"gradients vanish in {dtype}: train in bfloat16 or float32")


@dataclass(frozen=True, kw_only=True)
class TrainSettings(OutputSettings):
    """What to train."""

    full: bool = False
    """Train every weight, and not a LoRA adapter."""
    seed: int = 0
    """Chooses the batches and the adapter's first values."""
    thinking: bool | None = None
    """Switch a reasoning model's thinking on or off. By default the model's own setting."""
    recipe: Recipe = Recipe()


@dataclass(frozen=True)
class Job:
    mix: Mix
    base: Weights
    out: Path
    full: bool
    seed: int
    recipe: Recipe
    device: str | None
    dtype: str | None
    thinking: bool | None
    command: str | None = None

    def __post_init__(self) -> None:
        if self.base.commit is None and Path(self.base.source).resolve() == self.out.resolve():
            raise InputError(f"{self.out} is the model to be trained: choose another --out")
        if self.base.base and not self.full:
            raise InputError(
                f"{self.base.source} is an adapter, and adapters do not stack: train {self.base.base.source}, "
                "or pass --full to train the two merged"
            )
        if self.full and self.base.config.get("quantization_config"):
            raise InputError(f"{self.base.source} is quantised, and --full needs unquantised weights")
        if self.dtype is not None:
            check_trainable(self.dtype)
        self.mix.refuse_unfinished()
        if next(self.mix.rows(), None) is None:
            raise InputError(f"{self.mix.path} has no rows")

    @property
    def deciding_settings(self) -> dict[str, JsonValue]:
        """The dtype is the one asked for, so that a finished result holds on a machine with another default."""
        return {
            "model": self.base.source,
            "revision": self.base.commit,
            "thinking": self.thinking,
            "seed": self.seed,
            **self.recipe.settings(self.full),
            "dtype": self.dtype and dtype_name(self.dtype, "cpu"),
        }

    @cached_property
    def manifest(self) -> ModelManifest:
        return ModelManifest(
            command=self.command,
            settings=ModelSettings.model_validate({**self.deciding_settings, "mix": self.mix.manifest}),
            inputs=ModelInputs(mix=self.mix.fingerprint, model=self.base.fingerprint()),
        )

    def hardware(self) -> tuple[str, str]:
        """The device and the dtype of this machine."""
        device = device_name(self.device)
        return device, dtype_name(self.dtype, device)
