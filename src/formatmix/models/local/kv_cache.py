"""The KV cache: a slot for each token's keys and values, and a table of the slots that make up each sequence."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch.nn import functional

_FIRST_TABLE_WIDTH = 256


@dataclass(frozen=True, slots=True)
class Shape:
    layers: int
    heads: int
    kv_heads: int
    width: int

    @classmethod
    def of(cls, config: Any) -> "Shape":
        heads = config.num_attention_heads
        width = getattr(config, "head_dim", None) or config.hidden_size // heads
        return cls(config.num_hidden_layers, heads, getattr(config, "num_key_value_heads", None) or heads, width)

    def token_bytes(self, dtype: torch.dtype) -> int:
        return self.layers * 2 * self.kv_heads * self.width * dtype.itemsize


class KeyValueCache:
    """The memory for keys and values is taken at once, so a run's does not grow."""

    def __init__(self, shape: Shape, slots: int, lanes: int, device: torch.device, dtype: torch.dtype) -> None:
        self.shape, self.slots, self.device = shape, slots, device
        self.keys = torch.zeros(shape.layers, slots, shape.kv_heads, shape.width, device=device, dtype=dtype)
        """By [layer, slot, head, width], as are the values."""
        self.values = torch.zeros_like(self.keys)
        self.table = torch.zeros(lanes, _FIRST_TABLE_WIDTH, device=device, dtype=torch.int32)
        """Each token's slot by [lane, position]. A sequence has one lane for as long as it runs.

        The table stays on the device, so a step sends only its new tokens there. What lies beyond a sequence's end is
        left over from the lane's earlier sequences.
        """

    def begin(self, lane: int, shared_slots: Sequence[int]) -> None:
        """Start a sequence with tokens that are already in the cache."""
        self.make_room(len(shared_slots))
        self.table[lane, : len(shared_slots)] = torch.tensor(shared_slots, dtype=torch.int32, device=self.device)

    def make_room(self, length: int) -> None:
        """Widen the table until a sequence of this length fits."""
        while self.table.shape[1] < length:
            self.table = functional.pad(self.table, (0, self.table.shape[1]))
