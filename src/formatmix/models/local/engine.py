"""Continuous batching over a prefix tree: each step moves every running reply on and fills up with new prompts."""

from collections import deque
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from formatmix.models.local.attention import Indexes, NewTokens
from formatmix.models.local.completion import Completion
from formatmix.models.local.forward import Forward
from formatmix.models.local.memory import Capacity
from formatmix.models.local.prefixes import Node, PrefixTree
from formatmix.models.local.sampling import choose_tokens

# Most replies are short. Holding room for every reply's limit would keep batches small.
_RESERVED_TOKENS = 32


@dataclass(eq=False, slots=True)
class _Row:
    completion: Completion
    lane: int
    """Its row of the KV cache's table."""
    path: list[Node]
    """The tokens of its prompt that are in the cache."""
    unread: list[int]
    """The rest of its prompt."""
    reply_slots: list[int] = field(default_factory=list)

    @property
    def reserved(self) -> int:
        return len(self.unread) + min(_RESERVED_TOKENS, self.completion.limit - len(self.completion.reply) - 1)


class Engine:
    """Serves completions of up to `limits.slots` tokens, for a model that `tree.why_not_exact` accepts."""

    def __init__(self, model: Any, limits: Capacity) -> None:
        self._limits = limits
        self._forward = Forward(model, limits)
        self._tree = PrefixTree(limits.slots)
        self._free_lanes = list(range(limits.rows))
        self._waiting: deque[Completion] = deque()
        self._reading: list[_Row] = []
        """The rows that are reading their prompts. Between steps there is at most one."""
        self._replying: list[_Row] = []

    @property
    def busy(self) -> bool:
        return bool(self._replying or self._reading or self._waiting)

    def add(self, completion: Completion) -> None:
        self._waiting.append(completion)

    def step(self) -> list[Completion]:
        """Run the model once, and return the completions that this finished."""
        self._make_room()
        replies, prompts = self._continue_replies(), self._read_prompts()
        ids, positions, lanes, slots = np.concatenate([replies, *prompts], axis=1)
        new = NewTokens(ids, positions, lanes, slots, replying=len(self._replying))

        # The place of each row's last token among the new ones. Only the newest row can stop short of its prompt's end.
        ends = list(range(new.replying))
        ends += (new.replying - 1 + np.cumsum([stretch.shape[1] for stretch in prompts], dtype=int)).tolist()
        rows = self._replying + [row for row in self._reading if not row.unread]
        self._reading = [row for row in self._reading if row.unread]
        self._extend([row.completion for row in rows], new, ends)

        finished, self._replying = [], []
        for row in rows:
            if row.completion.done:
                self._release(row)
                finished.append(row.completion)
            else:
                self._replying.append(row)
        return finished

    def _extend(self, completions: list[Completion], new: NewTokens, ends: list[int]) -> None:
        """Compute the new tokens, and give each completion its next one."""
        greedy = [number for number, completion in enumerate(completions) if completion.takes_likeliest]
        others = [number for number, completion in enumerate(completions) if not completion.takes_likeliest]
        likeliest, logits = self._forward(new, [ends[number] for number in greedy], [ends[number] for number in others])
        chosen = choose_tokens(logits, [completions[number] for number in others])
        for number, token in zip(greedy + others, likeliest.tolist() + chosen, strict=True):
            completions[number].append(token)

    def _make_room(self) -> None:
        """While the cache cannot hold the running rows, the newest gives way. It resumes later from its tokens."""
        while len(self._replying) + sum(len(row.unread) for row in self._reading) > self._tree.room:
            newest = (self._reading or self._replying).pop()
            self._release(newest)
            self._waiting.appendleft(newest.completion)

    def _continue_replies(self) -> Indexes:
        """The ids, positions, lanes and slots of the replies' newest tokens."""
        ids, positions, lanes = [], [], []
        slots = self._tree.take(len(self._replying))
        for row, slot in zip(self._replying, slots, strict=True):
            ids.append(row.completion.reply[-1])
            positions.append(len(row.path) + len(row.reply_slots))
            lanes.append(row.lane)
            row.reply_slots.append(slot)
        return np.array([ids, positions, lanes, slots], np.int64)

    def _read_prompts(self) -> list[Indexes]:
        """Fill the step with prompts. Returns a stretch of tokens for each row that is reading."""
        tokens_left = self._limits.tokens - len(self._replying)
        stretches = [self._read(row, tokens_left) for row in self._reading]
        if not (self._waiting and self._free_lanes):
            return stretches
        tokens_left -= sum(stretch.shape[1] for stretch in stretches)
        reserved = sum(row.reserved for row in self._replying + self._reading)
        while tokens_left and self._waiting and self._free_lanes:
            row = self._begin(self._waiting[0])
            if (self._replying or self._reading) and reserved + row.reserved > self._tree.room:
                self._release(row)
                break
            self._waiting.popleft()
            self._reading.append(row)
            self._forward.cache.begin(row.lane, [node.slot for node in row.path])
            stretches.append(self._read(row, tokens_left))
            tokens_left -= stretches[-1].shape[1]
            reserved += row.reserved
        return stretches

    def _begin(self, completion: Completion) -> _Row:
        tokens = completion.prompt + completion.reply
        # The last token is always computed, because its logits are not kept.
        path = self._tree.follow(tokens[:-1])
        return _Row(completion, self._free_lanes.pop(), path, tokens[len(path) :])

    def _read(self, row: _Row, most: int) -> Indexes:
        """The ids, positions, lanes and slots of a prompt's next tokens."""
        ids, row.unread = row.unread[:most], row.unread[most:]
        start = len(row.path)
        self._tree.extend(row.path, ids)
        slots = [node.slot for node in row.path[start:]]
        return np.array([ids, range(start, len(row.path)), [row.lane] * len(ids), slots], np.int64)

    def _release(self, row: _Row) -> None:
        self._tree.release(row.path)
        self._tree.give_back(row.reply_slots)
        self._free_lanes.append(row.lane)
