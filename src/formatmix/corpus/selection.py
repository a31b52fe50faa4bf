"""Choose the items of a corpus and have them rewritten, paying for no more items than it needs.

Items are taken in a seeded order. What is kept depends on that order and on the rewriter's answers alone,
never on which answer comes first.
"""

import asyncio
import pickle
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import IO

from formatmix.core.hashing import draw
from formatmix.core.progress import progress
from formatmix.core.records import Item, Rejected, Variant
from formatmix.core.text import identity
from formatmix.corpus.partial import partial_drafts, why_partial
from formatmix.corpus.rewriter import Paraphrases, RejectedError, Rewriter, by_rules, uses_template
from formatmix.corpus.settings import BuildSettings
from formatmix.corpus.splits import Sides
from formatmix.formats import FORMATS, SOURCE_FORMAT, UnfitError, to_variant
from formatmix.languages.screening import NO_RULES
from formatmix.models.protocol import RequestError
from formatmix.models.stream import for_each


def sampling_rank(item: Item, seed: int) -> float:
    """The item's place in the seeded order. It depends on the item's content alone."""
    return draw(seed, "sample", identity(item.question), identity(item.gold))


class Selection:
    """Records what became of each item, by its id. The paraphrases are kept in the file `spool` to save memory."""

    def __init__(self, sides: Sides, rewriter: Rewriter, spool: IO[bytes], settings: BuildSettings) -> None:
        self.rejected: dict[str, tuple[str, str]] = {name: ("duplicate", why) for name, why in sides.dropped.items()}
        """The stage that rejected each item, and the reason."""
        self.pending: dict[str, str] = {}
        """Why a call failed. Such an item keeps its place in the sample, so that no replacement is paid for."""
        self.partial: dict[str, str] = {}
        """Why an item that is kept lacks some formats."""
        self.expanded: set[str] = set()
        self.written_by_pool: set[str] = set()
        self._in_template: set[str] = set()
        self._changed: dict[str, Item] = {}
        """The items that were given wrong options or a list of their formats."""
        self._offsets: defaultdict[str, list[int]] = defaultdict(list)
        """Where each item's paraphrases are in the spool."""
        self._items = sides.items
        self._rewriter = rewriter
        self._spool = spool
        self._limit, self._seed, self._keep_all = settings.limit, settings.seed, settings.keep_all
        self._expand = 1 if settings.expand is None else settings.expand

    async def take(self, splits: Sequence[str]) -> None:
        """Keep up to `limit` items of these splits, and give every format to test items and a share of the others."""
        items = [item for item in self._items if item.split in splits and item.id not in self.rejected]
        # One order serves both samples, so a larger limit or share keeps all that a smaller one paid for.
        waiting = iter(self._in_order(items))
        places = min(self._limit or len(items), len(items))
        sample: list[Item] = []
        with progress("building", places) as advance:
            await self._fill(sample, places, waiting, advance)
        # An item can still be rejected while it is expanded. Another then takes its place, and is expanded in turn.
        while due := self._due_for_expansion(sample):
            with progress("expanding", len(due)) as advance:
                await self._expand_all(due, advance)
            sample = [item for item in sample if item.id not in self.rejected]
            await self._fill(sample, places, waiting, lambda _: None)

    def kept(self) -> list[Item]:
        finished = self._offsets.keys() - self.rejected.keys() - self.pending.keys()
        return [self._changed.get(item.id, item) for item in self._items if item.id in finished]

    def fates(self) -> Iterator[tuple[Item, list[str]]]:
        """Each item with the fields of `Counts` that count it."""
        for item in self._items:
            if item.id in self.rejected:
                fates = ["duplicates" if self.rejected[item.id][0] == "duplicate" else "rejected"]
            elif item.id in self.pending:
                fates = ["pending"]
            elif item.id in self.partial:
                fates = ["partial"]
            elif item.id in self._offsets:
                fates = ["full", "framed"] if item.id in self._in_template else ["full"]
            else:
                fates = ["left_out_by_limit"]
            yield item, ["read", *fates]

    def rejections(self) -> Iterator[Rejected]:
        for item in self._items:
            if item.id in self.rejected:
                stage, reason = self.rejected[item.id]
                yield Rejected(**dict(item), stage=stage, reason=reason)

    def variants(self, item: Item) -> Iterator[Variant]:
        paraphrases: Paraphrases = {}
        for offset in self._offsets[item.id]:
            self._spool.seek(offset)
            paraphrases |= pickle.load(self._spool)
        for name in FORMATS:
            for number, (draft, origin) in enumerate(paraphrases.get(name, ())):
                yield to_variant(item, name, number, draft, origin)

    def _in_order(self, items: Sequence[Item]) -> list[Item]:
        """A seeded order in which the splits take turns, so that even a short sample has its share of each."""
        by_split: defaultdict[str | None, list[Item]] = defaultdict(list)
        for item in sorted(items, key=lambda item: sampling_rank(item, self._seed)):
            by_split[item.split].append(item)
        # Sorting by how far through its own split each item is interleaves the splits in proportion to their sizes.
        how_far = {item.id: place / len(side) for side in by_split.values() for place, item in enumerate(side)}
        return sorted(items, key=lambda item: (how_far[item.id], item.split))

    async def _fill(
        self, sample: list[Item], places: int, waiting: Iterator[Item], advance: Callable[[int], None]
    ) -> None:
        """Fill the sample's free places. Each takes waiting items until one is not rejected, so no spare is tried."""
        tried: list[Item] = []

        async def fill_place(_: int) -> None:
            for item in waiting:
                tried.append(item)
                await self._admit(item)
                if item.id not in self.rejected:
                    return advance(1)
                if self._limit is None:
                    advance(1)
                # Rules and cached replies never suspend, and would starve the other places and Ctrl-C.
                await asyncio.sleep(0)

        await for_each(range(places - len(sample)), fill_place, window=self._rewriter.window)
        sample += [item for item in tried if item.id not in self.rejected]

    async def _admit(self, item: Item) -> None:
        if reason := why_partial(item):
            return self._keep_in_part(item, "screen", reason)
        screening = await self._rewriter.screen(item)
        if screening.completed:
            item = self._changed[item.id] = screening.completed
        if screening.keep is None:
            self.pending[item.id] = screening.reason
        elif not screening.keep:
            self._refuse(item, "screen", screening.reason)
        elif item.split == "test" or self._expand == 1:
            self.expanded.add(item.id)
            await self._write(item, list(FORMATS))
        else:
            await self._write(item, [SOURCE_FORMAT])

    def _due_for_expansion(self, sample: list[Item]) -> list[Item]:
        train = [item for item in sample if item.split == "train" and item.id not in self.partial]
        share = train[: round(self._expand * len(train))]
        return [item for item in share if item.id not in self.expanded and item.id not in self.pending]

    async def _expand_all(self, items: list[Item], advance: Callable[[int], None]) -> None:
        async def expand(item: Item) -> None:
            self.expanded.add(item.id)
            await self._write(self._changed.get(item.id, item), [name for name in FORMATS if name != SOURCE_FORMAT])
            advance(1)

        await for_each(items, expand, window=self._rewriter.window)

    async def _write(self, item: Item, formats: Sequence[str]) -> None:
        try:
            paraphrases = await self._rewriter.rewrite(item, formats)
        except RejectedError as error:
            self._refuse(item, error.stage, error.reason)
        except RequestError as error:
            self.pending[item.id] = str(error)
        else:
            self._store(item, paraphrases)

    def _refuse(self, item: Item, stage: str, reason: str) -> None:
        """Reject an item that does not fit every format, or keep it in the formats that it does fit."""
        # An item whose bank gave no options is kept even without --keep-all.
        if self._keep_all or (item.distractors_by and not reason.startswith(NO_RULES)):
            self._keep_in_part(item, stage, reason)
        else:
            self.rejected[item.id] = stage, reason

    def _keep_in_part(self, item: Item, stage: str, reason: str) -> None:
        try:
            drafts = partial_drafts(item, self._seed)
        except UnfitError as error:
            self.rejected[item.id] = stage, str(error)
            return
        self.partial[item.id] = reason
        self.expanded.discard(item.id)
        self._changed[item.id] = item.model_copy(update={"formats": tuple(drafts)})
        self._store(item, by_rules(drafts))

    def _store(self, item: Item, paraphrases: Paraphrases) -> None:
        if uses_template(paraphrases):
            self._in_template.add(item.id)
        if any(origin.writer != "rules" for each in paraphrases.values() for _, origin in each):
            self.written_by_pool.add(item.id)
        self._offsets[item.id].append(self._spool.tell())
        pickle.dump(paraphrases, self._spool)
