"""A copy of a corpus without the items that checkers marked bad."""

from collections.abc import Collection, Mapping
from itertools import chain
from pathlib import Path

from formatmix.core.errors import InputError
from formatmix.core.progress import log
from formatmix.core.records import Rejected
from formatmix.corpus.summary import without
from formatmix.storage.folders import Corpus
from formatmix.storage.manifests import CorpusManifest
from formatmix.storage.stage import Files, Stage

_REASON = "a checker found the answer lost"

Drops = dict[str, dict[str, str]]
"""By audit, then by item: the variants marked bad, with their notes."""


def drop_items(
    corpus: Corpus, out: Path, *, audit: str, bad: Mapping[str, str], withdrawn: Collection[str], labels_hash: str
) -> Corpus:
    """Add an audit's bad items to those that were dropped into `out` before. An item goes whole, with all its variants.

    Args:
        corpus: The full corpus, or `out` itself where that is a cleaned one.
        audit: The audit's path from `out`.
        bad: The marks on each bad item, by the item's id.
        withdrawn: The items whose marks the audit has taken back. Nothing else restores an item.
    """
    stage = Stage(out, CorpusManifest, flag="--drop")
    in_place = out.resolve() == corpus.path.resolve()
    original = corpus.manifest.audited_corpus if in_place else corpus.fingerprint
    if original is None:
        raise InputError(f"{out} is the audited corpus itself: give --drop a new folder")
    if stage.stored and stage.stored.audited_corpus != original:
        raise InputError(f"{out} holds another corpus: give --drop a new folder")

    earlier = (stage.stored.summary.dropped_by if stage.stored else None) or {}
    drops = _without_withdrawn(earlier, withdrawn, audit, out)
    drops[audit] = drops.get(audit, {}) | dict(bad)
    restored = sorted(set(chain(*earlier.values())) - set(chain(*drops.values())))
    if restored and in_place:
        raise InputError(
            f"{out} cannot take back {restored[0]}, whose mark was withdrawn: name the full one with --corpus"
        )

    kept, dropped = [], []
    for item in corpus.items():
        if details := dict.fromkeys(own[item.id] for own in drops.values() if item.id in own):
            dropped.append(Rejected(**item.model_dump(), stage="audit", reason=f"{_REASON}: {'; '.join(details)}"))
        else:
            kept.append(item)
    if not kept:
        raise InputError("every item was marked bad, so the new corpus would be empty")
    kept_ids = {item.id for item in kept}
    manifest = CorpusManifest(
        complete=corpus.manifest.complete,
        settings=corpus.manifest.settings,
        inputs={**corpus.manifest.inputs, "audited_corpus": original, "labels": labels_hash},
        summary=without(corpus, dropped).model_copy(update={"dropped_by": drops}),
    )
    files: Files = {
        "items.jsonl": kept,
        "variants.jsonl": (variant for variant in corpus.variants() if variant.item_id in kept_ids),
        "rejected.jsonl": chain(corpus.rejected(), dropped),
    }
    with stage:
        stage.publish(manifest, files)
    for item_id in restored:
        log.warning("item %s is back in %s, because no checker marks it bad any more", item_id, out)
    return Corpus(out)


def _without_withdrawn(earlier: Drops, withdrawn: Collection[str], audit: str, out: Path) -> Drops:
    """An audit takes back its own drops, also those that it made before it was moved, and never another's."""
    drops = {}
    for name, items in earlier.items():
        was_moved = not name or not (out / name).exists()
        own = name == audit or was_moved
        drops[name] = {item_id: marks for item_id, marks in items.items() if not (own and item_id in withdrawn)}
    return drops
