"""A copy of a corpus without the items that checkers marked bad."""

from collections.abc import Mapping
from itertools import chain
from pathlib import Path

from formatmix.core.errors import InputError
from formatmix.core.records import Rejected
from formatmix.corpus.summary import without
from formatmix.storage.folders import Corpus
from formatmix.storage.manifests import CorpusManifest
from formatmix.storage.stage import Files, Stage

_REASON = "a checker found the answer lost"

Drops = dict[str, dict[str, str]]
"""By audit, then by item: the variants marked bad, with their notes."""


def _earlier_drops(corpus: Corpus, stage: Stage[CorpusManifest]) -> Drops:
    if stage.stored is None:
        return {}
    if stage.stored.audited_corpus != corpus.fingerprint:
        raise InputError(f"{stage.out} holds another corpus: give --drop a new folder")
    return stage.stored.summary.dropped_by or {}


def drop_items(corpus: Corpus, out: Path, audit: str, bad: Mapping[str, str], labels_hash: str) -> Corpus:
    """`bad` replaces what this audit dropped into `out` before, and adds to what other audits dropped.

    An item goes whole, because every item needs all its variants.
    """
    if out.resolve() == corpus.path.resolve():
        raise InputError(f"{out} is the audited corpus itself: give --drop a new folder")
    stage = Stage(out, CorpusManifest)
    drops = _earlier_drops(corpus, stage) | {audit: dict(bad)}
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
        inputs={**corpus.manifest.inputs, "audited_corpus": corpus.fingerprint, "labels": labels_hash},
        summary=without(corpus, dropped).model_copy(update={"dropped_by": drops}),
    )
    files: Files = {
        "items.jsonl": kept,
        "variants.jsonl": (variant for variant in corpus.variants() if variant.item_id in kept_ids),
        "rejected.jsonl": chain(corpus.rejected(), dropped),
    }
    with stage:
        stage.publish(manifest, files)
    return Corpus(out)
