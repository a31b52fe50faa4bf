"""The settings of a training run. One class serves the Python API, the flags and a study's file."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

from formatmix.core.errors import InputError

# The rate for a model of fewer weights than this. docs/training.md says where each comes from.
_LORA_RATES = {1e9: 5e-4, 5e9: 3e-4, 15e9: 2e-4, math.inf: 1e-4}
_LORA_RATE_AT_UNKNOWN_SIZE = 2e-4
_FULL_RATE = 2e-5
_WARM_UP = 0.05


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """How to train."""

    learning_rate: float | None = None
    """The peak learning rate. By default 5e-4 to 1e-4 for LoRA, falling with the model's size, and 2e-5 with --full."""
    epochs: int = 1
    """Passes over the mix."""
    batch_size: int = 16
    """Rows in one optimiser step, over all processes."""
    rank: int = 16
    """The rank of the LoRA adapter."""
    row_weight: Literal["sqrt", "tokens"] = "sqrt"
    """A row counts in the loss by the square root of its reply's length, or by that length, as in most trainers."""
    max_length: int | None = None
    """Leave out, and count, rows of more tokens than this. Without it a row too long for the model is an error."""
    micro_batch_tokens: int | None = None
    """About how many tokens to compute at once; gradients accumulate. By default 1,024 on a CPU and 4,096 on a GPU."""
    activation_checkpointing: bool = False
    """Compute each layer again in the backward pass, which saves memory and costs time."""
    parallel: Literal["ddp", "fsdp"] = "ddp"
    """Under torchrun: a copy of the model in each process (ddp), or a share of it (fsdp)."""
    checkpoint_seconds: float = 60
    """The least time between checkpoints."""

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

    def for_model(self, config: Mapping[str, Any], full: bool) -> Self:
        """The recipe with the default rate for the model whose `config.json` is given, unless it has a rate."""
        text = config.get("text_config") or config
        width, layers = text.get("hidden_size", text.get("n_embd")), text.get("num_hidden_layers", text.get("n_layer"))
        if self.learning_rate or full or not (width and layers):
            return self
        # The weights of a plain transformer of this shape, which for a mixture of experts is near those in use.
        size = 12 * layers * width**2
        return replace(self, learning_rate=next(rate for below, rate in _LORA_RATES.items() if size < below))

    def peak_rate(self, full: bool) -> float:
        return self.learning_rate or (_FULL_RATE if full else _LORA_RATE_AT_UNKNOWN_SIZE)

    def settings(self, full: bool) -> dict[str, Any]:
        """What decides the weights. The other fields change only time, memory and rounding."""
        return {
            "full": full,
            "learning_rate": self.peak_rate(full),
            "epochs": self.epochs,
            "batch_size": self.batch_size,
            "rank": None if full else self.rank,
            "row_weight": self.row_weight,
            "max_length": self.max_length,
        }

    def token_weight(self, reply_tokens: int) -> float:
        """What each token of a reply counts in the loss. Counted alike, one chat reply outweighs a hundred verdicts."""
        return 1 / math.sqrt(reply_tokens) if self.row_weight == "sqrt" and reply_tokens else 1.0


def learning_rate_factor(step: int, steps: int) -> float:
    """The share of the peak rate at a step counted from 0: a linear rise, then a linear fall. No step has 0."""
    warm_up = math.ceil(_WARM_UP * steps)
    return min((step + 1) / warm_up, (steps - step) / (steps - warm_up + 1))
