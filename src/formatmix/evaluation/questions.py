"""What a run asks: one split of a corpus, or a bank as it stands."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from os import fspath
from typing import Self, get_args

from formatmix.banks import read_items
from formatmix.banks.hub import hub_folder
from formatmix.core.errors import InputError
from formatmix.core.hashing import digest
from formatmix.core.progress import log
from formatmix.core.records import PARAPHRASES, Item, Origin, Variant
from formatmix.evaluation.settings import EvalSettings
from formatmix.evaluation.settings import Part as Part
from formatmix.formats import SOURCE_FORMAT, Draft, to_variant
from formatmix.storage.folders import Corpus
from formatmix.storage.manifests import CorpusManifest, CorpusSettings, CorpusSummary
from formatmix.storage.store import StrPath


@dataclass(frozen=True)
class Questions:
    items: Sequence[Item]
    variants: Callable[[], Iterable[Variant]]
    """Reads them again on each call, so that a large corpus is never in memory."""
    fingerprint: str
    corpus: CorpusManifest
    source: str
    """What names them to `formatmix eval`."""
    split: Part = "test"
    formats: tuple[str, ...] = ("mcq", "tf", "fib", "open")
    paraphrases: int = PARAPHRASES
    training: Corpus | None = None
    """The corpus whose training split may give few-shot examples."""

    @classmethod
    def of_corpus(cls, corpus: Corpus, split: Part) -> Self:
        if split not in get_args(Part):
            raise InputError(f"--split is one of {', '.join(get_args(Part))}, not {split!r}")
        items = [item for item in corpus.items() if split in ("all", item.split)]
        if split != "test" and corpus.manifest.settings.expand is not None:
            expanded = {variant.item_id for variant in corpus.variants() if variant.format != SOURCE_FORMAT}
            if skipped := sum(item.id not in expanded for item in items):
                log.warning("%s items are not asked: --expand wrote them as %s alone", f"{skipped:,}", SOURCE_FORMAT)
            items = [item for item in items if item.id in expanded]
        if not items:
            raise InputError(f"{corpus.path} has no {split} items: use another --split, or build it with more items")
        ids = {item.id for item in items}

        def variants() -> Iterator[Variant]:
            return (variant for variant in corpus.variants() if variant.item_id in ids)

        about = corpus.manifest
        formats, paraphrases = tuple(about.settings.formats), about.settings.paraphrases
        return cls(items, variants, corpus.fingerprint, about, str(corpus.path), split, formats, paraphrases, corpus)

    def only(self, items: Sequence[Item]) -> Self:
        """The questions of some of the items."""
        ids = {item.id for item in items}
        return replace(self, items=items, variants=lambda: (one for one in self.variants() if one.item_id in ids))

    @classmethod
    def as_they_stand(cls, bank: str, items: Iterable[Item], inputs: dict[str, str]) -> Self:
        """Every item once, with its own wording and its own order of options."""
        asked = [item.model_copy(update={"split": "test"}) for item in items]
        source = Origin(writer="source")

        def variants() -> Iterator[Variant]:
            for item in asked:
                yield to_variant(item, SOURCE_FORMAT, 0, Draft(item.answer, item.question, item.options), source)

        summary = CorpusSummary(
            made_by="source",
            read=len(asked),
            kept={"train": 0, "test": len(asked)},
            notes=["The bank was asked as it stands, once an item, with no screening or rewriting."],
        )
        settings = CorpusSettings(sources=list(inputs), formats=[SOURCE_FORMAT], paraphrases=1)
        about = CorpusManifest(settings=settings, inputs=inputs, summary=summary)
        fingerprint = digest([variant.to_json() for variant in variants()])
        return cls(asked, variants, fingerprint, about, bank, formats=(SOURCE_FORMAT,), paraphrases=1)


def questions_of(source: StrPath, settings: EvalSettings) -> Questions:
    if not settings.as_is and fspath(source).startswith("hf:"):
        return replace(Questions.of_corpus(Corpus(hub_folder(fspath(source))), settings.split), source=fspath(source))
    if not settings.as_is:
        return Questions.of_corpus(Corpus(source), settings.split)
    bank = read_items([source], settings.layout)
    return Questions.as_they_stand(fspath(source), bank.items, bank.inputs)
