"""The seeded sample that checkers see, stratified by source, format and language."""

import heapq
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from itertools import chain

from formatmix.core.hashing import digest, draw
from formatmix.core.records import Item, Record, Response, Variant
from formatmix.storage.folders import Corpus, Run
from formatmix.storage.manifests import AuditInputs

Stratum = tuple[str, str, str]


class Case(Record):
    """One variant to check, with its source item and, in a run, the graded reply."""

    item: Item
    variant: Variant
    response: Response | None = None
    population: int
    """How many variants its stratum holds."""
    in_whole_item: bool | None = None
    """Set where the variant was drawn together with all the others of its item."""

    @property
    def stratum(self) -> Stratum:
        return _stratum(self.item, self.variant.format)


@dataclass(frozen=True)
class Sample:
    cases: dict[str, Case]
    """By variant, in the order in which checkers see them."""
    population: dict[str, int]
    """How many variants of each format the cases were drawn from."""
    inputs: AuditInputs
    """The hashes of the corpus and of any run."""


def inputs_of(folder: Corpus | Run) -> AuditInputs:
    if isinstance(folder, Run):
        return AuditInputs(corpus=folder.manifest.inputs.corpus, run=folder.fingerprint)
    return AuditInputs(corpus=folder.fingerprint)


def content_hash(variant: Variant) -> str:
    """What a variant asks and expects, whatever instruction or examples its prompt had."""
    return digest(variant.format, variant.question, variant.options, variant.answer)[:16]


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


def _one_reply_each(run: Run, seed: int) -> dict[str, Response]:
    """The reply to each variant whose request did not fail. Of several samples, a seeded draw takes one."""
    replies: dict[str, Response] = {}
    for reply in run.responses():
        if reply.outcome != "error":
            rivals = (reply, replies[reply.variant_id]) if reply.variant_id in replies else ()
            replies[reply.variant_id] = min(rivals, key=lambda it: draw(seed, it.variant_id, it.sample), default=reply)
    return replies


def whole_items(run: Run, seed: int) -> list[list[Case]]:
    """For each item that has every format, the cases of all its replies. The items come in a random order.

    That order follows only the seed and the items' ids, so audits of several runs on one corpus label the same items.
    """
    formats, replies = set(run.manifest.settings.formats), _one_reply_each(run, seed)
    items = {item.id: item for item in run.items() if item.formats is None or formats <= set(item.formats)}
    cases = defaultdict[str, list[Case]](list)
    for variant in run.variants():
        if variant.item_id in items and variant.id in replies:
            case = Case(item=items[variant.item_id], variant=variant, response=replies[variant.id], population=0)
            cases[variant.item_id].append(case)
    return [cases[id] for id in sorted(cases, key=lambda id: draw(seed, "whole item", id))]


def draw_sample(folder: Corpus | Run, size: int, seed: int, keep: Collection[str] = (), whole: int = 0) -> Sample:
    """Draw `size` variants and, in a run, all variants of `whole` items. Add those of `keep` that the draw misses.

    The cases are shuffled, so that a checker who stops early has a random sample too.
    """
    items = {item.id: item for item in folder.items()}
    replies = _one_reply_each(folder, seed) if isinstance(folder, Run) else {}
    strata: dict[Stratum, list[str]] = defaultdict(list)
    for variant in folder.variants():
        if variant.item_id in items and (variant.id in replies or isinstance(folder, Corpus)):
            strata[_stratum(items[variant.item_id], variant.format)].append(variant.id)

    populations = {stratum: len(ids) for stratum, ids in strata.items()}
    first_items = whole_items(folder, seed)[:whole] if whole and isinstance(folder, Run) else []
    place_in_items = {case.variant.id: place for place, case in enumerate(chain.from_iterable(first_items))}
    chosen = {id: len(ids) for ids in strata.values() for id in ids if id in keep or id in place_in_items}
    for stratum, places in allocate(populations, size, seed).items():
        drawn = heapq.nsmallest(places, strata[stratum], key=lambda id: draw(seed, "audit", id))
        chosen |= dict.fromkeys(drawn, populations[stratum])
    cases = [
        Case(
            item=items[v.item_id],
            variant=v,
            response=replies.get(v.id),
            population=chosen[v.id],
            in_whole_item=v.id in place_in_items or None,
        )
        for v in folder.variants()
        if v.id in chosen
    ]
    cases.sort(key=lambda case: draw(seed, "order", case.variant.id))
    # Whole items come first and one by one, so that each finished item adds to the corrected score.
    cases.sort(key=lambda case: place_in_items.get(case.variant.id, len(place_in_items)))
    by_format: dict[str, int] = defaultdict(int)
    for (_, format, _), count in populations.items():
        by_format[format] += count
    return Sample({case.variant.id: case for case in cases}, dict(by_format), inputs_of(folder))
