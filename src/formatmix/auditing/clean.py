"""A copy of a corpus without the items that checkers marked bad."""

from collections.abc import Mapping
from itertools import chain
from pathlib import Path

from formatmix.core.errors import InputError
from formatmix.core.records import Rejected
from formatmix.corpus.summary import without
from formatmix.storage.folders import Corpus
from formatmix.storage.store import Manifest, check_output_folder, write_folder

_REASON = "a checker found the answer lost"

Drops = dict[str, dict[str, str]]
"""By audit, then by item: the variants marked bad, with their notes."""


def _earlier_drops(corpus: Corpus, out: Path) -> Drops:
    if out.resolve() == corpus.path.resolve():
        raise InputError(f"{out} is the audited corpus itself: give --drop a new folder")
    previous = check_output_folder(out, "corpus")
    if previous is None:
        return {}
    if previous.inputs.get("audited_corpus") != corpus.fingerprint:
        raise InputError(f"{out} holds another corpus: give --drop a new folder")
    if "dropped_by" in previous.summary:
        return dict(previous.summary["dropped_by"])
    # Version 0.1.0 did not record which audit dropped an item.
    dropped = (item for item in Corpus(out).rejected() if item.stage == "audit")
    return {"": {item.id: item.reason.removeprefix(f"{_REASON}: ") for item in dropped}}


def drop_items(corpus: Corpus, out: Path, audit: str, bad: Mapping[str, str], labels_hash: str) -> Corpus:
    """`bad` replaces what this audit dropped into `out` before, and adds to what other audits dropped.

    An item goes whole, because every item needs all its variants.
    """
    drops = _earlier_drops(corpus, out) | {audit: dict(bad)}
    kept, dropped = [], []
    for item in corpus.items():
        if details := dict.fromkeys(own[item.id] for own in drops.values() if item.id in own):
            dropped.append(Rejected(**item.model_dump(), stage="audit", reason=f"{_REASON}: {'; '.join(details)}"))
        else:
            kept.append(item)
    if not kept:
        raise InputError("every item was marked bad, so the new corpus would be empty")
    kept_ids = {item.id for item in kept}
    manifest = Manifest(
        kind="corpus",
        complete=corpus.manifest.complete,
        settings=corpus.manifest.settings,
        inputs={**corpus.manifest.inputs, "audited_corpus": corpus.fingerprint, "labels": labels_hash},
        summary={**without(corpus, dropped).model_dump(), "dropped_by": drops},
    )
    write_folder(
        out,
        manifest,
        {
            "items.jsonl": kept,
            "variants.jsonl": (variant for variant in corpus.variants() if variant.item_id in kept_ids),
            "rejected.jsonl": chain(corpus.rejected(), dropped),
        },
    )
    return Corpus(out)
