"""Accept the edits that a user made by hand to a corpus, a run or a mix."""

from collections import Counter
from pathlib import Path

from formatmix.core.errors import InputError
from formatmix.core.hashing import file_digest
from formatmix.core.records import Item, Response, Row, Variant
from formatmix.evaluation.runs import metrics_file
from formatmix.storage.manifests import MANIFESTS, CorpusManifest, Manifest, RunManifest
from formatmix.storage.stage import locked
from formatmix.storage.store import (
    ADOPTABLE,
    StrPath,
    peek_manifest,
    read_manifest,
    read_records,
    write_manifest,
    write_text,
)


def adopt(folder: StrPath) -> list[str]:
    """Check a folder's edited files and record them in its manifest, so that other commands open it again.

    Args:
        folder: A corpus, a run or a mix. A run's figures are computed again from its responses.

    Returns:
        The names of the files that had changed.

    Example:
        >>> adopt("corpus")
        ['variants.jsonl']
    """
    path = Path(folder)
    found = peek_manifest(path)
    manifest = read_manifest(path, MANIFESTS[found.kind if found and found.kind in ADOPTABLE else "corpus"])
    with locked(path):
        if changed := manifest.changed(path):
            summary = manifest.summary.model_copy(update=_checked_counts(path, manifest))
            files = {name: file_digest(path / name) for name in manifest.files}
            write_manifest(path, manifest.model_copy(update={"edited": True, "summary": summary, "files": files}))
    return changed


def _checked_counts(path: Path, manifest: Manifest) -> dict[str, int | dict[str, int]]:
    if not isinstance(manifest, CorpusManifest | RunManifest):
        by_format = Counter(row.format for row in read_records(path / "train.jsonl", Row))
        return {"rows": by_format.total(), "rows_by_format": dict(by_format)}
    items = list(read_records(path / "items.jsonl", Item))
    variants = list(read_records(path / "variants.jsonl", Variant))
    _check_variants(path, items, variants, manifest)
    if isinstance(manifest, CorpusManifest):
        return {"kept": {split: sum(item.split == split for item in items) for split in ("train", "test")}}
    responses = list(read_records(path / "responses.jsonl", Response))
    asked = {(variant.item_id, variant.format, variant.paraphrase) for variant in variants}
    if stray := [one.variant_id for one in responses if (one.item_id, one.format, one.paraphrase) not in asked]:
        raise InputError(f"{path / 'responses.jsonl'} answers {stray[0]}, which variants.jsonl lacks")
    write_text(path / "metrics.json", metrics_file(manifest, items, variants, responses))
    return {}


def _check_variants(
    path: Path, items: list[Item], variants: list[Variant], manifest: CorpusManifest | RunManifest
) -> None:
    """Every item must be whole, and every variant an item's."""
    file, by_id = path / "variants.jsonl", {item.id: item for item in items}
    if not items or len(by_id) < len(items):
        raise InputError(f"{path / 'items.jsonl'} is empty, or holds an id twice")
    for variant in variants:
        if variant.item_id not in by_id:
            raise InputError(f"{file} has variants of {variant.item_id}, which items.jsonl lacks: remove it from both")
        if variant.split != by_id[variant.item_id].split:
            raise InputError(f"{file}: {variant.id} is not in the split of its item")
        if any(text not in variant.prompt for text in (variant.question, *(variant.options or ()))):
            raise InputError(f"{file}: the prompt of {variant.id} lacks its question or an option: edit them alike")
    places = Counter((variant.item_id, variant.format, variant.paraphrase) for variant in variants)
    formats, paraphrases = manifest.settings.formats, manifest.settings.paraphrases
    present = {(name, format) for name, format, _ in places}
    for item in items:
        # --expand writes most training items in one format alone.
        optional = (
            item.split == "train" and isinstance(manifest, CorpusManifest) and manifest.settings.expand is not None
        )
        for format in item.formats or formats:
            counts = [places[item.id, format, number] for number in range(paraphrases)]
            if counts != [1] * paraphrases and not (optional and (item.id, format) not in present):
                raise InputError(
                    f"{file} lacks or repeats a {format} variant of {item.id}: mend it, or remove the item"
                )
