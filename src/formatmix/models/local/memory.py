"""Size batches to the memory that is free once the model is loaded."""

from dataclasses import dataclass
from typing import Any

import psutil
import torch

from formatmix.models.local.attention import attention_dtype
from formatmix.models.local.kv_cache import Shape
from formatmix.models.local.tree import ARCHITECTURES

_MEBIBYTE = 2**20
# The logit itself, and two copies in float32 while it is sampled.
_BYTES_PER_LOGIT = 12


@dataclass(frozen=True, slots=True)
class Capacity:
    slots: int
    """Tokens whose keys and values are held at once."""
    tokens: int
    """Tokens computed in one step."""
    rows: int
    """Replies written at once; no more than `tokens`."""

    @classmethod
    def fit(cls, model: Any) -> "Capacity":
        config = model.config.get_text_config(decoder=True)
        dtype = attention_dtype(model.device, model.dtype)
        # Other architectures may have no keys, or layers of several shapes, so theirs is a generous guess.
        is_listed = model.config.model_type in ARCHITECTURES
        token_bytes = Shape.of(config).token_bytes(dtype) if is_listed else config.hidden_size * 256
        if model.device.type == "cuda":
            torch.cuda.empty_cache()
            free, _ = torch.cuda.mem_get_info(model.device)
            rows = int(free * 0.2) // (_BYTES_PER_LOGIT * config.vocab_size)
            return cls(slots=min(2**18, int(free * 0.6) // token_bytes), tokens=4096, rows=max(1, min(1024, rows)))
        # A CPU reaches its full matrix rate at a few hundred rows, so more memory than this would buy nothing.
        useful = max(model.num_parameters() * dtype.itemsize, 256 * _MEBIBYTE)
        memory = min(useful, psutil.virtual_memory().available // 3)
        return cls(slots=min(2**14, memory // token_bytes), tokens=640, rows=384)
