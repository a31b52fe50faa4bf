"""The arithmetic limit: the multiply-adds that a job needs, over the best matrix rate that this machine shows."""

import time
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

import torch
from torch import nn

from formatmix.models.local.kv_cache import Shape
from formatmix.models.local.linear import PackedLinear, can_pack

_ROWS = (256, 1024)
_TRIALS = 7


def multiply_adds(model: Any, jobs: Iterable[tuple[Sequence[int], int]]) -> tuple[int, int]:
    """For prompts, each with the length of its reply, the fewest tokens to compute and their multiply-adds.

    Each distinct beginning counts once. The vocabulary, and all of the last layer but its keys and values, count
    only where a token is chosen. For dense models.
    """
    beginnings: dict[tuple[int, int], int] = {}
    tokens = chosen = looks = 0
    for prompt, reply in jobs:
        parent, known = -1, len(beginnings)
        for token in prompt:
            parent = beginnings.setdefault((parent, token), len(beginnings))
        computed = range(len(prompt) - (len(beginnings) - known) + 1, len(prompt) + reply)
        tokens, chosen, looks = tokens + len(computed), chosen + reply, looks + sum(computed)
    shape = Shape.of(model.config)
    layer = sum(linear.weight.numel() for linear in _linears(model))
    keys = 2 * shape.kv_heads * shape.width * model.config.hidden_size
    every = (shape.layers - 1) * layer + keys
    attention = shape.layers * 2 * shape.heads * shape.width
    return tokens, tokens * every + chosen * (layer - keys + model.lm_head.weight.numel()) + looks * attention


@torch.inference_mode()
def matrix_rate(model: Any) -> float:
    """Multiply-adds a second on the model's largest layer matrix: the best of any kernel, batch size and trial."""
    weight = max((linear.weight for linear in _linears(model)), key=torch.numel)
    kernels = [partial(nn.functional.linear, weight=weight), *([PackedLinear(weight)] if can_pack(weight) else [])]
    best = 0.0
    for rows in _ROWS:
        inputs = torch.randn(rows, weight.shape[1]).to(weight)
        for kernel in kernels * _TRIALS:
            start = time.perf_counter()
            for _ in range(8):
                kernel(inputs)
            best = max(best, 8 * rows * weight.numel() / (time.perf_counter() - start))
    return best


def _linears(model: Any) -> list[nn.Linear]:
    return [module for module in model.model.layers[0].modules() if isinstance(module, nn.Linear)]
