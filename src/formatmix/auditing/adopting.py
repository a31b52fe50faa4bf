"""Accept the edits that a user made by hand to a corpus, a run or a mix."""

from collections import Counter
from pathlib import Path

from formatmix.auditing.agreement import disagreement, is_stale
from formatmix.core.errors import InputError
from formatmix.core.hashing import file_digest
from formatmix.core.records import LETTERS, Item, Response, Row, Variant
from formatmix.evaluation.runs import metrics_file
from formatmix.formats import SOURCE_FORMAT
from formatmix.storage.manifests import CorpusManifest, CorpusSummary, MixManifest, MixSummary, RunManifest, Section
from formatmix.storage.migrations import migrate_response
from formatmix.storage.stage import locked
from formatmix.storage.store import StrPath, peek_manifest, read_manifest, read_records, write_manifest, write_text


def adopt(folder: StrPath) -> list[str]:
    """Check a folder's edited files and record them in its manifest, so that other commands open it again.

    An edit is refused unless the item, the variants' answers and their targets agree afterwards.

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
    manifest = read_manifest(path, type(found) if isinstance(found, RunManifest | MixManifest) else CorpusManifest)
    with locked(path):
        if lost := [name for name in manifest.files if not (path / name).is_file()]:
            raise InputError(f"{path} has lost its {lost[0]}: put it back, or repeat the command that wrote it")
        changed = manifest.changed(path)
        if not changed:
            return []
        summary: Section = manifest.summary
        if isinstance(manifest, CorpusManifest):
            summary = _adopt_corpus(path, manifest)
        elif isinstance(manifest, MixManifest):
            summary = _adopt_mix(path, manifest)
        elif isinstance(manifest, RunManifest):
            _adopt_run(path, manifest, variants_changed="variants.jsonl" in changed)
        files = {name: file_digest(path / name) for name in manifest.files}
        write_manifest(path, manifest.model_copy(update={"edited": True, "summary": summary, "files": files}))
    return changed


def _adopt_corpus(path: Path, manifest: CorpusManifest) -> CorpusSummary:
    items, _ = _checked_questions(path, manifest)
    kept = {split: sum(item.split == split for item in items) for split in ("train", "test")}
    return manifest.summary.model_copy(update={"kept": kept})


def _adopt_mix(path: Path, manifest: MixManifest) -> MixSummary:
    file, by_format = path / "train.jsonl", Counter[str]()
    for row in read_records(file, Row):
        by_format[row.format] += 1
        if row.format != SOURCE_FORMAT:
            continue
        # A mix does not hold its items, so a target can be checked only against its own prompt.
        if len(row.messages) < 2:
            raise InputError(f"{file}: {row.variant_id} needs a question and a reply")
        prompt, target = row.messages[-2].content, row.messages[-1].content
        if target in tuple(LETTERS) and f"\n{target}. " not in prompt:
            raise InputError(f"{file}: the reply of {row.variant_id} is {target}, and its prompt has no such option")
    return manifest.summary.model_copy(update={"rows": by_format.total(), "rows_by_format": dict(by_format)})


def _adopt_run(path: Path, manifest: RunManifest, *, variants_changed: bool) -> None:
    """Check the responses, and compute the figures from them again."""
    items, variants = _checked_questions(path, manifest)
    file = path / "responses.jsonl"
    responses = [migrate_response(response) for response in read_records(file, Response)]
    asked = {(variant.item_id, variant.format, variant.paraphrase): variant for variant in variants}
    for response in responses:
        variant = asked.get((response.item_id, response.format, response.paraphrase))
        if variant is None:
            raise InputError(f"{file} answers {response.variant_id}, which variants.jsonl lacks")
        # Grades that are corrected by hand may contradict the rules. Beside a changed answer, they were forgotten.
        if variants_changed and is_stale(response, variant):
            raise InputError(
                f"{file}: the reply to {variant.id} is graded {response.outcome}, which does not fit its answer"
                f" {variant.answer!r}. Correct its `outcome`, or put your name in `graded_by` to keep the grade"
            )
    write_text(path / "metrics.json", metrics_file(manifest, items, variants, responses))


def _checked_questions(path: Path, manifest: CorpusManifest | RunManifest) -> tuple[list[Item], list[Variant]]:
    """The items and variants of a corpus or a run, if they fit together."""
    items = list(read_records(path / "items.jsonl", Item))
    by_id = {item.id: item for item in items}
    if not items or len(by_id) < len(items):
        raise InputError(f"{path / 'items.jsonl'} is empty, or holds an id twice")
    file = path / "variants.jsonl"
    variants = list(read_records(file, Variant))
    for variant in variants:
        if variant.item_id not in by_id:
            raise InputError(f"{file} has variants of {variant.item_id}, which items.jsonl lacks: remove it from both")
        _check_variant(file, by_id[variant.item_id], variant)
    _check_every_item_is_whole(file, items, variants, manifest)
    return items, variants


def _check_variant(file: Path, item: Item, variant: Variant) -> None:
    if variant.split != item.split:
        raise InputError(f"{file}: {variant.id} is not in the split of its item")
    if any(text not in variant.prompt for text in (variant.question, *(variant.options or ()))):
        raise InputError(f"{file}: the prompt of {variant.id} lacks its question or an option: edit them alike")
    if fault := disagreement(item, variant):
        raise InputError(
            f"{file}: {variant.id} cannot be adopted, because {fault}. An item and the `answer` and `target` of all"
            " its variants must agree. It is easier to correct an answer in the bank and build again"
        )


def _check_every_item_is_whole(
    file: Path, items: list[Item], variants: list[Variant], manifest: CorpusManifest | RunManifest
) -> None:
    """Each item needs every paraphrase of each of its formats, exactly once."""
    copies = Counter((variant.item_id, variant.format, variant.paraphrase) for variant in variants)
    written = {(variant.item_id, variant.format) for variant in variants}
    # --expand writes most training items in one format alone.
    expands_some = isinstance(manifest, CorpusManifest) and manifest.settings.expand is not None
    for item in items:
        for format in item.formats or manifest.settings.formats:
            if expands_some and item.split == "train" and (item.id, format) not in written:
                continue
            if any(copies[item.id, format, number] != 1 for number in range(manifest.settings.paraphrases)):
                raise InputError(f"{file} lacks or repeats a {format} variant of {item.id}: fix it, or remove the item")
