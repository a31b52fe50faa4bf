"""Attention over a KV cache in which sequences share slots.

The model sees one long row of new tokens. It calls `attend` through transformers' attention interface, and a `Step`
says which slots each of those tokens may look at. A step's indexes are built by whole-array operations on the model's
device, because a GPU would wait for any loop over the tokens.
"""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from formatmix.models.local.kv_cache import KeyValueCache
from formatmix.models.local.tuning import tuning_for

_PROMPT_BLOCK = 32

Indexes = NDArray[np.int64]


@dataclass(frozen=True, slots=True)
class NewTokens:
    """The tokens that one step computes. Each array has an entry for each token."""

    ids: Indexes
    positions: Indexes
    lanes: Indexes
    """The token's sequence, as a row of the cache's table."""
    slots: Indexes
    """Where its keys and values go."""
    replying: int
    """How many tokens at the start each continue a reply. Stretches of prompts follow them."""


def attention_dtype(device: torch.device, dtype: torch.dtype) -> torch.dtype:
    """A CPU attends faster in float32, even one that multiplies large matrices faster in 16 bits."""
    return torch.float32 if device.type == "cpu" else dtype


@dataclass(frozen=True, slots=True)
class _Blocks:
    """Blocks of neighbouring tokens, and what each token sees."""

    slots: Tensor
    """[block, column]: the slots that any token of the block sees, and then padding."""
    visible: Tensor
    """[block, token, column]: whether this token sees that slot."""
    columns: Indexes
    """For each block, how many of its columns are not padding."""


def _reply_blocks(cache: KeyValueCache, lanes: Indexes, positions: Indexes) -> _Blocks:
    """A block for each token, which sees its own sequence."""
    width = int(positions.max()) + 1
    lane, position = torch.as_tensor(np.stack([lanes, positions]), device=cache.device)
    visible = torch.arange(width, device=cache.device) <= position[:, None, None]
    return _Blocks(cache.table[:, :width].index_select(0, lane), visible, positions + 1)


def _prompt_blocks(cache: KeyValueCache, lanes: Indexes, positions: Indexes) -> _Blocks:
    """Blocks of equal size, which may span several prompts. A slot that those share is listed once."""
    spare = -len(lanes) % _PROMPT_BLOCK
    by_block = np.pad([lanes, positions], ((0, 0), (0, spare)), mode="edge").reshape(2, -1, _PROMPT_BLOCK)
    lane, position = torch.as_tensor(by_block, device=cache.device)
    width = int(positions.max()) + 1
    every_position = torch.arange(width, device=cache.device)

    # A prompt's last token in a block sees all that its other tokens there see.
    is_last = functional.pad(lane[:, 1:] != lane[:, :-1], (0, 1), value=True)
    block, token = is_last.nonzero(as_tuple=True)
    # A block, a position and a slot are packed into one number, so that `unique` sorts them and drops repeats.
    packed = (block[:, None] * width + every_position) * cache.slots + cache.table[lane[block, token], :width]
    packed = torch.unique(packed[every_position <= position[block, token, None]])
    block = packed // (width * cache.slots)
    column = torch.arange(len(packed), device=cache.device) - torch.searchsorted(block, block)

    columns = block.bincount().cpu().numpy()
    slots = packed.new_full((len(columns), int(columns.max())), -1)
    slot_positions = torch.zeros_like(slots)
    slots[block, column] = packed % cache.slots
    slot_positions[block, column] = packed // cache.slots % width
    # A token sees a slot that its own sequence has, at a position no later than its own.
    is_own = cache.table[lane[..., None], slot_positions[:, None]] == slots[:, None]
    visible = is_own & (slot_positions[:, None] <= position[..., None])
    return _Blocks(slots.clamp(min=0), visible, columns)


class _Gathered:
    """Each block gathers the keys and values that any of its tokens sees, and masks the rest."""

    def __init__(self, blocks: _Blocks, cache: KeyValueCache) -> None:
        self._blocks, self._size, _ = blocks.visible.shape
        mask = torch.where(blocks.visible, 0.0, -torch.inf).to(cache.keys.dtype)
        if self._size > 1:
            # Query heads that share a key head are stacked as rows, so that keys need no repeating.
            mask = mask.repeat_interleave(cache.shape.heads // cache.shape.kv_heads, dim=1)
        most_slots = tuning_for(cache.device).gathered_bytes // cache.keys[0, 0].nbytes
        self._groups: list[tuple[slice, Tensor, Tensor]] = []
        start = 0
        while start < self._blocks:
            # As many blocks as fit, each padded to the widest among them.
            widths = np.maximum.accumulate(blocks.columns[start:])
            count = max(1, int(np.count_nonzero(widths * np.arange(1, len(widths) + 1) <= most_slots)))
            group, width = slice(start, start + count), int(widths[count - 1])
            self._groups.append((group, blocks.slots[group, :width].flatten(), mask[group, None, :, :width]))
            start += count

    def __call__(self, queries: Tensor, keys: Tensor, values: Tensor, scale: float, cap: float | None) -> Tensor:
        count, heads, width = queries.shape
        blocks, size, kv_heads = self._blocks, self._size, keys.shape[1]
        stacked = functional.pad(queries, (0, 0, 0, 0, 0, blocks * size - count))
        stacked = stacked.reshape(blocks, size, kv_heads, -1).transpose(1, 2).reshape(blocks, kv_heads, -1, width)
        mixed = queries.new_empty(blocks, size, kv_heads, heads // kv_heads, width)
        for group, slots, mask in self._groups:
            near_keys, near_values = (
                stored.index_select(0, slots).view(len(mask), -1, kv_heads, width).transpose(1, 2)
                for stored in (keys, values)
            )
            if cap:
                scores = torch.tanh(stacked[group] @ near_keys.mT * (scale / cap)) * cap + mask
                result = scores.softmax(-1, dtype=torch.float32).to(values.dtype) @ near_values
            else:
                result = functional.scaled_dot_product_attention(
                    stacked[group], near_keys, near_values, mask, scale=scale
                )
            mixed[group] = result.reshape(len(mask), kv_heads, size, -1, width).transpose(1, 2)
        return mixed.view(-1, heads, width)[:count]


class _InPlace:
    """One token a sequence, by sparse products that read the cache where it lies. For a CPU."""

    def __init__(self, blocks: _Blocks, cache: KeyValueCache) -> None:
        shape = cache.shape
        # A sparse row lists its columns in order. The padding sorts last, so it stays where `visible` expects it.
        slots = np.sort(torch.where(blocks.visible, blocks.slots[:, None], cache.slots).numpy())
        kv_head = np.arange(shape.heads)[:, None] // (shape.heads // shape.kv_heads)
        # softmax needs rows of one length, so scores pass through a padded table of [sequence, head, column].
        self._cells = torch.from_numpy(np.flatnonzero(blocks.visible.expand(-1, shape.heads, -1).numpy()))
        self._table = torch.full((len(slots) * shape.heads, slots.shape[-1]), -torch.inf)
        self._columns = torch.from_numpy(slots * shape.kv_heads + kv_head).take(self._cells)
        self._starts = torch.from_numpy(np.concatenate([[0], blocks.columns.repeat(shape.heads).cumsum()]))
        with warnings.catch_warnings(action="ignore"):
            self._pattern = torch.sparse_csr_tensor(
                self._starts,
                self._columns,
                torch.zeros(len(self._columns)),
                (len(self._table), cache.slots * shape.kv_heads),
            )

    def __call__(self, queries: Tensor, keys: Tensor, values: Tensor, scale: float, cap: float | None) -> Tensor:
        scores = torch.sparse.sampled_addmm(
            self._pattern, queries.flatten(0, 1), keys.flatten(0, 1).T, beta=0, alpha=scale
        ).values()
        if cap:
            scores = torch.tanh(scores / cap) * cap
        self._table.view(-1).scatter_(0, self._cells, scores)
        shares = self._table.softmax(-1).view(-1).gather(0, self._cells)
        mixed = functional.embedding_bag(
            self._columns,
            values.flatten(0, 1),
            self._starts,
            mode="sum",
            per_sample_weights=shares,
            include_last_offset=True,
        )
        return mixed.view(queries.shape)


class Step:
    """One forward pass: where its tokens' keys and values go, and what each token sees. Built once for all layers."""

    def __init__(self, new: NewTokens, cache: KeyValueCache) -> None:
        self._cache, self._dtype, self._count = cache, cache.keys.dtype, len(new.ids)
        lanes, positions, self._new_slots = torch.as_tensor(
            np.stack([new.lanes, new.positions, new.slots]), device=cache.device
        )
        cache.make_room(int(new.positions.max()) + 1)
        cache.table[lanes, positions] = self._new_slots.int()

        replies, prompts = slice(new.replying), slice(new.replying, self._count)
        self._parts: list[tuple[slice, _Gathered | _InPlace]] = []
        if new.replying:
            blocks = _reply_blocks(cache, new.lanes[replies], new.positions[replies])
            reader = _InPlace if tuning_for(cache.device).reads_in_place else _Gathered
            self._parts.append((replies, reader(blocks, cache)))
        if new.replying < self._count:
            blocks = _prompt_blocks(cache, new.lanes[prompts], new.positions[prompts])
            self._parts.append((prompts, _Gathered(blocks, cache)))

    def attend(
        self, layer: int, queries: Tensor, keys: Tensor, values: Tensor, scale: float, cap: float | None
    ) -> Tensor:
        """All by [token, head, width]. Keys are stored first, so sequences can share tokens of this very step."""
        stored_keys = self._cache.keys[layer].index_copy_(0, self._new_slots, keys[: self._count].to(self._dtype))
        stored_values = self._cache.values[layer].index_copy_(0, self._new_slots, values[: self._count].to(self._dtype))
        mixed = queries.new_empty(queries.shape)
        mixed[self._count :] = 0
        for tokens, part in self._parts:
            mixed[tokens] = part(queries[tokens].to(self._dtype), stored_keys, stored_values, scale, cap)
        return mixed


def attend(
    module: Any,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: None,
    *,
    step: Step,
    scaling: float,
    softcap: float | None = None,
    **_unused: Any,
) -> tuple[Tensor, None]:
    """transformers' attention interface: [1, head, token, width] in, [1, token, head, width] out."""
    queries, keys, values = (states[0].transpose(0, 1) for states in (query, key, value))
    # A model in mixed-precision training has its forward pass wrapped in autocast.
    with torch.autocast(query.device.type, enabled=False):
        return step.attend(module.layer_idx, queries, keys, values, scaling, softcap)[None], None
