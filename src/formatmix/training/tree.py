"""Examples laid out as one sequence in which every shared prefix appears once, and attention over it.

A token's hidden state depends only on the tokens before it, so examples that begin alike can share those states.
Autograd then adds up the gradients that reach a shared token, which is what separate copies would have given.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from formatmix.models.local.attention import attention_dtype
from formatmix.models.local.linear import spare_rows
from formatmix.pretrained.chat import Example

# Tokens in a block of attention. Small blocks skip most masked pairs; a GPU gains more from few calls.
_CPU_BLOCK = 48
_GPU_BLOCK = 1024
_TOKEN_STEP = 32


def walk(examples: Sequence[Example]) -> Iterator[tuple[Example, int]]:
    """The examples in depth-first order, each with the length of the prefix that it shares with the one before.

    An example's last token is only predicted, so it is not an input.
    """
    before: list[int] = []
    for example in sorted(examples, key=lambda example: example.ids[:-1]):
        inputs = example.ids[:-1]
        differences = (place for place, (a, b) in enumerate(zip(before, inputs, strict=False)) if a != b)
        yield example, next(differences, len(before))
        before = inputs


@dataclass(frozen=True)
class Blocks:
    """Runs of consecutive tokens. Each attends to itself and to its first token's ancestors, and to nothing else,
    so the cost grows with the number of examples and not with its square."""

    sizes: list[int]
    keys: Tensor
    """The tokens that each block attends to, block after block."""
    masks: list[Tensor]
    """For each block, what to add to its (tokens, keys) scores."""


@dataclass(frozen=True)
class Tree:
    ids: Tensor
    positions: Tensor
    blocks: Blocks
    sources: Tensor
    """For each target, the token whose output predicts it."""
    labels: Tensor


def grow(examples: Sequence[Example], device: torch.device, dtype: torch.dtype) -> Tree:
    """Lay the examples out as one sequence. `path` holds the places in it of the current example's tokens."""
    ids: list[int] = []
    positions: list[int] = []
    sources: list[int] = []
    labels: list[int] = []
    ends: list[int] = []  # Token i descends from token j where j <= i < ends[j].
    starts = [0]  # Where each block of attention begins.
    path: list[int] = []
    for example, shared in walk(examples):
        if len(ids) - starts[-1] >= (_CPU_BLOCK if device.type == "cpu" else _GPU_BLOCK):
            starts.append(len(ids))
        new = example.ids[shared:-1]
        path[shared:] = range(len(ids), len(ids) + len(new))
        ids += new
        positions += range(shared, len(path))
        ends += [0] * len(new)
        for token, label, is_target in zip(path, example.ids[1:], example.targets[1:], strict=True):
            ends[token] = len(ids)
            if is_target:
                sources.append(token)
                labels.append(label)
    if device.type == "cpu" and dtype != torch.float32:
        # These products go through oneDNN. A spare token sees only itself and predicts nothing.
        for _ in range(spare_rows(len(ids), _TOKEN_STEP)):
            ids.append(0)
            positions.append(0)
            ends.append(len(ids))
    return Tree(
        ids=torch.tensor(ids, device=device),
        positions=torch.tensor(positions, device=device),
        blocks=_blocks(torch.tensor(ends, device=device), sorted({*starts, len(ids)}), dtype),
        sources=torch.tensor(sources, device=device),
        labels=torch.tensor(labels, device=device),
    )


def _blocks(ends: Tensor, edges: list[int], dtype: torch.dtype) -> Blocks:
    sizes, keys, masks = [], [], []
    for start, stop in pairwise(edges):
        seen = (ends[:stop] > start).nonzero()[:, 0]
        tokens = torch.arange(start, stop, device=ends.device)[:, None]
        visible = (seen <= tokens) & (tokens < ends[seen])
        sizes.append(stop - start)
        keys.append(seen)
        masks.append(torch.where(visible, 0.0, -torch.inf).to(attention_dtype(ends.device, dtype)))
    return Blocks(sizes, torch.cat(keys), masks)


def attend(
    module: torch.nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: None,
    *,
    blocks: Blocks,
    scaling: float,
    softcap: float | None = None,
    **_: Any,
) -> tuple[Tensor, None]:
    """An attention function for transformers: (1, heads, tokens, width) in, (1, tokens, heads, width) out."""

    # Only the CPU's fused kernel takes both a mask and fewer key heads than query heads.
    grouped = query.is_cpu and not softcap
    dtype = attention_dtype(query.device, value.dtype)

    def mix(q: Tensor, k: Tensor, v: Tensor, mask: Tensor) -> Tensor:
        if not softcap:
            return scaled_dot_product_attention(q, k, v, mask, scale=scaling, enable_gqa=grouped)
        scores = torch.tanh(q @ k.mT * (scaling / softcap)) * softcap + mask
        return scores.softmax(-1, dtype=torch.float32).to(v.dtype) @ v

    def cut(states: Tensor, sizes: list[int]) -> list[Tensor]:
        return [part.transpose(0, 1)[None] for part in torch.split(states, sizes)]

    def gather(states: Tensor) -> list[Tensor]:
        seen = states.to(dtype).squeeze(0).transpose(0, 1).index_select(0, blocks.keys)
        if not grouped:
            seen = seen.repeat_interleave(query.shape[1] // states.shape[1], dim=1)
        return cut(seen, [mask.shape[1] for mask in blocks.masks])

    queries = cut(query.to(dtype).squeeze(0).transpose(0, 1), blocks.sizes)
    with torch.autocast(query.device.type, enabled=False):
        outputs = list(map(mix, queries, gather(key), gather(value), blocks.masks))
    return torch.cat([output.transpose(1, 2) for output in outputs], dim=1).to(value.dtype), None
