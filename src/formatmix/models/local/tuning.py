"""Where a CPU and a GPU want the same work done in different ways."""

from dataclasses import dataclass

import torch


@dataclass(frozen=True, slots=True)
class Tuning:
    reads_in_place: bool
    """Whether replies read the KV cache by sparse products. Otherwise their keys and values are gathered first."""
    gathered_bytes: int
    """The most keys that are gathered at once."""
    sampled_rows: int
    """How many rows of logits are sampled at once."""


# On a CPU the work in hand should fit the processor's cache. On a GPU the bounds only protect memory.
TUNINGS = {
    "cpu": Tuning(reads_in_place=True, gathered_bytes=2**21, sampled_rows=16),
    "gpu": Tuning(reads_in_place=False, gathered_bytes=2**28, sampled_rows=1024),
}


def tuning_for(device: torch.device) -> Tuning:
    return TUNINGS["cpu" if device.type == "cpu" else "gpu"]
