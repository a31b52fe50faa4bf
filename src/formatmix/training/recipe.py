"""The settings of a training run. One class serves the Python API, the flags and a study's file."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

from pydantic import JsonValue

from formatmix.core.errors import InputError
from formatmix.core.settings import recorded, setting
from formatmix.pretrained.hardware import INT8, dtype_name
from formatmix.training.sizes import default_batch_size
from formatmix.training.tracking import check_trackers

# The rate for a model of fewer weights than this. docs/training.md says where each comes from.
_LORA_RATES = {1e9: 5e-4, 5e9: 3e-4, 15e9: 2e-4, math.inf: 1e-4}
_LORA_RATE_AT_UNKNOWN_SIZE = 2e-4
_FULL_RATE = 2e-5
_WARM_UP = 0.05


def check_trainable(dtype: str) -> None:
    if dtype_name(dtype, "cpu") in ("float16", INT8):
        raise InputError(f"gradients vanish in {dtype}: train in bfloat16 or float32")


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """How to train."""

    full: bool = setting(False, shared=True)
    """Train every weight, and not a LoRA adapter."""
    learning_rate: float | None = None
    """The peak learning rate. By default 5e-4 to 1e-4 for LoRA, falling with the model's size, and 2e-5 with --full."""
    epochs: int = 1
    """Passes over the mix."""
    batch_size: int | None = None
    """Rows in one optimiser step, over all processes. By default 16, rising to 128 for a mix of 25,600 rows."""
    rank: int = 16
    """The rank of the LoRA adapter."""
    row_weight: Literal["sqrt", "tokens"] = "sqrt"
    """Weight each row in the loss by the square root of its reply's length, or by the length, as most trainers do."""
    seed: int = setting(0, shared=True)
    """Chooses the batches and the adapter's initial values."""
    dtype: str | None = setting(None, shared=True)
    """The number format of the matrix products: float32 or bfloat16. By default the one that the device is fast at."""
    max_length: int | None = None
    """Leave out, and count, rows of more tokens than this. Without it a row too long for the model is an error."""
    micro_batch_tokens: int | None = setting(None, decides=False)
    """About how many tokens to compute at once. By default 1,024 on a CPU, and on a GPU what its free memory holds."""
    activation_checkpointing: bool = setting(False, decides=False)
    """Compute each layer again in the backward pass, which saves memory and costs time."""
    parallel: Literal["ddp", "fsdp"] = setting("ddp", decides=False)
    """Under torchrun: a copy of the model in each process (ddp), or a share of it (fsdp)."""
    checkpoint_seconds: float = setting(60, decides=False)
    """The least time between checkpoints, in seconds."""
    report_to: tuple[str, ...] = setting((), commas=True, decides=False)
    """Where to log the loss and a study's scores, separated by commas: tensorboard, wandb or mlflow."""

    def __post_init__(self) -> None:
        for name in ("learning_rate", "epochs", "batch_size", "rank", "max_length", "micro_batch_tokens"):
            value = getattr(self, name)
            if value is not None and not 0 < value < math.inf:
                raise InputError(f"--{name.replace('_', '-')} must be above 0, and is {value}")
        if not self.checkpoint_seconds >= 0:
            raise InputError(f"--checkpoint-seconds must be 0 or more, and is {self.checkpoint_seconds}")
        if self.row_weight not in ("sqrt", "tokens"):
            raise InputError(f"--row-weight must be sqrt or tokens, and is {self.row_weight}")
        if self.parallel not in ("ddp", "fsdp"):
            raise InputError(f"--parallel must be ddp or fsdp, and is {self.parallel}")
        if self.dtype is not None:
            check_trainable(self.dtype)
        check_trackers(self.report_to)

    def for_mix(self, rows: int) -> Self:
        """The recipe with the default batch size for a mix of this many rows, unless it has one."""
        return replace(self, batch_size=self.batch_size or default_batch_size(rows))

    def for_model(self, config: Mapping[str, Any]) -> Self:
        """The recipe with the default learning rate for the model whose `config.json` is given, unless it has one."""
        text = config.get("text_config") or config
        width = text.get("hidden_size", text.get("n_embd"))
        layers = text.get("num_hidden_layers", text.get("n_layer"))
        if self.learning_rate or self.full or not (width and layers):
            return self
        # The weights of a plain transformer of this shape. For a mixture of experts, that is near the number in use.
        size = 12 * layers * width**2
        return replace(self, learning_rate=next(rate for below, rate in _LORA_RATES.items() if size < below))

    @property
    def peak_learning_rate(self) -> float:
        return self.learning_rate or (_FULL_RATE if self.full else _LORA_RATE_AT_UNKNOWN_SIZE)

    def settings(self) -> dict[str, JsonValue]:
        """What decides the weights: every field that is not declared with `decides=False`."""
        return recorded(self) | {
            "learning_rate": self.peak_learning_rate,
            "rank": None if self.full else self.rank,
            # Only a dtype that was asked for counts, so a finished model stands on a machine with another default.
            "dtype": self.dtype and dtype_name(self.dtype, "cpu"),
        }

    def token_weight(self, reply_tokens: int) -> float:
        """The weight of each token of a reply. With equal weights, one chat reply would outweigh a hundred verdicts."""
        return 1 / math.sqrt(reply_tokens) if self.row_weight == "sqrt" and reply_tokens else 1.0


def learning_rate_factor(step: int, steps: int) -> float:
    """The share of the peak rate at a step counted from 0: a linear rise, then a linear fall. No step has 0."""
    warm_up = math.ceil(_WARM_UP * steps)
    return min((step + 1) / warm_up, (steps - step) / (steps - warm_up + 1))
