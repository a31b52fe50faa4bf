"""A mix as tokens: its seeded batches, and their division among processes and micro-batches."""

import math
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice

from formatmix.core.errors import InputError
from formatmix.core.hashing import shuffled
from formatmix.core.progress import log
from formatmix.core.records import Row
from formatmix.formats import VERDICT_FORMAT
from formatmix.mixing.answer_form import rows_to_train_on
from formatmix.mixing.replay import REPLAY
from formatmix.pretrained.chat import Chat, Example
from formatmix.pretrained.reasoning import split_reasoning
from formatmix.storage.folders import Mix
from formatmix.training.summary import EpochCounts

_ROWS_AT_ONCE = 256


class TrainingSet:
    """The rows of a mix, tokenised and held at five bytes a token."""

    def __init__(self, mix: Mix, chat: Chat, *, context: int | None, max_length: int | None) -> None:
        """`context` is the most tokens that the model takes; rows beyond `max_length` are left out."""
        self._rows: list[list[tuple[array[int], bytes]]] = []
        self._replayed: set[int] = set()
        self._groups: dict[object, list[int]] = defaultdict(list)
        self._repeats: Counter[str] = Counter()
        self._tokens: Counter[str] = Counter()
        self._targets: Counter[str] = Counter()
        self._left_out: Counter[str] = Counter()
        self.longest = 0
        too_long: list[tuple[int, str]] = []
        for row, examples in _tokenised(mix, chat):
            if not examples:
                raise InputError(f"{mix.path}: the row {row.variant_id} has no reply to train on")
            length = max(len(example.ids) for example in examples)
            if max_length and length > max_length:
                self._left_out[row.format] += 1
            elif context and length > context:
                too_long.append((length, row.variant_id))
            else:
                self._add(row, examples)
                self.longest = max(self.longest, length)
        if too_long:
            length, name = max(too_long)
            raise InputError(
                f"{mix.path}: {len(too_long):,} row(s) are too long for the model's {context:,} tokens; {name} has "
                f"{length:,}. No row is ever cut: shorten them, or leave them out with --max-length {context}"
            )
        if not self._rows:
            raise InputError(f"{mix.path} has no row within --max-length {max_length}")
        if chat.thinks and not any(split_reasoning(row.messages[-1].content)[0] for row in mix.rows()):
            log.warning(
                "the model is asked to think, and no row of %s holds reasoning, so it will learn not to think: "
                "train and evaluate with --no-thinking, or mix with --targets own",
                mix.path,
            )
        if self._left_out:
            log.warning("left out %s row(s) of more than %s tokens", f"{self._left_out.total():,}", max_length)

    def _add(self, row: Row, examples: list[Example]) -> None:
        if row.format == REPLAY:
            self._replayed.add(len(self._rows))
        self._repeats[row.variant_id] += 1
        number = len(self._rows)
        # An item's statements form one group, and another for each time that they repeat. Any other row is alone.
        group = (row.item_id, self._repeats[row.variant_id]) if row.format == VERDICT_FORMAT else number
        self._groups[group].append(number)
        self._rows.append([(array("i", example.ids), bytes(example.targets)) for example in examples])
        self._tokens[row.format] += sum(len(example.ids) for example in examples)
        self._targets[row.format] += count_targets(examples)

    def batches(self, size: int, epochs: int, seed: int) -> list[list[int]]:
        """The row numbers of every step. An item's true and false statements follow one another.

        Within one step their gradients towards a fixed verdict cancel, which leaves what tells them apart. Spread over
        several steps, they teach a small model to give the same verdict to everything.
        """
        groups = list(self._groups.values())
        batches = []
        for epoch in range(epochs):
            order = shuffled(range(len(groups)), "batches", seed, epoch)
            rows = [row for group in order for row in groups[group]]
            batches += [rows[start : start + size] for start in range(0, len(rows), size)]
        return batches

    def examples(self, rows: Sequence[int], *, hold_replayed: bool) -> list[Example]:
        return [
            Example(list(ids), list(map(bool, targets)), hold_replayed and row in self._replayed)
            for row in rows
            for ids, targets in self._rows[row]
        ]

    def summary(self) -> EpochCounts:
        return {
            "rows": len(self._rows),
            "rows_left_out": dict(self._left_out),
            "tokens": self._tokens.total(),
            "target_tokens": self._targets.total(),
            "tokens_by_format": dict(self._tokens),
            "target_tokens_by_format": dict(self._targets),
        }


def _tokenised(mix: Mix, chat: Chat) -> Iterator[tuple[Row, list[Example]]]:
    rows = rows_to_train_on(mix)
    while chunk := list(islice(rows, _ROWS_AT_ONCE)):
        yield from zip(chunk, chat.examples([row.messages for row in chunk]), strict=True)


def count_targets(examples: Sequence[Example]) -> int:
    return sum(sum(example.targets) for example in examples)


def divide(costs: Sequence[tuple[Example, int]], budget: int, processes: int) -> list[list[Example]]:
    """Cut the examples, in order, into micro-batches of about equal cost, the same number for each process.

    A micro-batch may be empty. It exceeds the budget where one example does, because an example is never split.
    """
    total = sum(cost for _, cost in costs)
    rounds = min(math.ceil(total / (budget * processes)), len(costs))
    micro_batches: list[list[Example]] = [[] for _ in range(rounds * processes)]
    before = 0
    for example, cost in costs:
        # The example joins the micro-batch in which its middle token falls.
        middle = (2 * before + cost) * len(micro_batches) // (2 * total)
        micro_batches[min(middle, len(micro_batches) - 1)].append(example)
        before += cost
    return micro_batches
