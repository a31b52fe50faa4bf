"""The seeded sample that checkers see, stratified by source, format and language."""

import heapq
from collections import defaultdict
from collections.abc import Mapping

from formatmix.folders import Corpus, Run
from formatmix.hashing import draw
from formatmix.records import Item, Record, Response, Variant

Stratum = tuple[str, str, str]


class Case(Record):
    """One variant to check, with its source item and, in a run, the graded reply."""

    item: Item
    variant: Variant
    response: Response | None = None
    population: int
    """How many variants its stratum holds."""

    @property
    def stratum(self) -> Stratum:
        return _stratum(self.item, self.variant.format)


def _stratum(item: Item, format: str) -> Stratum:
    return item.source, format, item.lang


def allocate(populations: Mapping[Stratum, int], size: int, seed: int) -> dict[Stratum, int]:
    """One place for each stratum, then places in proportion.

    Places are given one at a time (Sainte-Laguë), so a larger sample holds every smaller one.
    """
    places = dict.fromkeys(populations, 0)
    queue = [(0.0, draw(seed, "stratum", stratum), stratum) for stratum in populations]
    heapq.heapify(queue)
    for _ in range(min(size, sum(populations.values()))):
        _, tie, stratum = heapq.heappop(queue)
        places[stratum] += 1
        if places[stratum] < populations[stratum]:
            heapq.heappush(queue, ((places[stratum] + 0.5) / populations[stratum], tie, stratum))
    return places


def draw_sample(folder: Corpus | Run, size: int, seed: int) -> tuple[list[Case], dict[str, int]]:
    """The cases, shuffled so that a checker who stops early has a random sample too, and the population by format."""
    items = {item.id: item for item in folder.items()}
    strata: dict[Stratum, list[str]] = defaultdict(list)
    if isinstance(folder, Run):
        asked = ((r.variant_id, r.item_id, r.format) for r in folder.responses() if r.outcome != "error")
    else:
        asked = ((v.id, v.item_id, v.format) for v in folder.variants())
    for variant_id, item_id, format in asked:
        if item_id in items:
            strata[_stratum(items[item_id], format)].append(variant_id)

    populations = {stratum: len(ids) for stratum, ids in strata.items()}
    chosen = {
        variant_id: populations[stratum]
        for stratum, places in allocate(populations, size, seed).items()
        for variant_id in heapq.nsmallest(places, strata[stratum], key=lambda id: draw(seed, "audit", id))
    }
    replies = {r.variant_id: r for r in folder.responses() if r.variant_id in chosen} if isinstance(folder, Run) else {}
    cases = [
        Case(item=items[v.item_id], variant=v, response=replies.get(v.id), population=chosen[v.id])
        for v in folder.variants()
        if v.id in chosen
    ]
    by_format: dict[str, int] = defaultdict(int)
    for (_, format, _), count in populations.items():
        by_format[format] += count
    return sorted(cases, key=lambda case: draw(seed, "order", case.variant.id)), dict(by_format)
