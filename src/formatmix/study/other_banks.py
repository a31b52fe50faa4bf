"""The banks that feed no training, on which a study scores every model to see whether a gain carries over."""

import csv
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from formatmix.banks import GENERAL
from formatmix.core.errors import InputError
from formatmix.core.hashing import draw
from formatmix.core.records import Item
from formatmix.core.text import language_of
from formatmix.corpus.build import build
from formatmix.evaluation.questions import Questions, questions_of
from formatmix.leakage.matcher import Matcher
from formatmix.storage.folders import Corpus
from formatmix.storage.manifests import CorpusManifest
from formatmix.storage.store import peek_manifest, write_text
from formatmix.study.plan import folder_names
from formatmix.study.settings import NO_TRANSFER, Study

GENERAL_BANK = "general"


def named_banks(study: Study) -> dict[str, Questions]:
    """The banks of `--transfer`, by the names of their folders. A corpus is asked in its formats, a bank as it is."""
    if NO_TRANSFER in study.transfer:
        if len(study.transfer) > 1:
            raise InputError(f"--transfer {NO_TRANSFER} scores no other bank, so it cannot stand beside one")
        return {}
    banks = {}
    for name, source in zip(folder_names(study.transfer), study.transfer, strict=True):
        is_corpus = isinstance(peek_manifest(Path(source)), CorpusManifest)
        banks[name] = questions_of(source, replace(study.evaluation, as_is=not is_corpus))
    return banks


def general_items(study: Study, corpus_items: Sequence[Item]) -> list[Item]:
    """The items of the shipped general-knowledge bank that the study scores, unless `--transfer` is given.

    They are in the corpus's languages, or else in English, and none is a copy of a training item. They are no more
    than the test items, so that they at most double the time that scoring takes.
    """
    if study.transfer:
        return []
    shipped = _shipped_items()
    languages = {item.lang for item in corpus_items} & {item.lang for item in shipped} or {"en"}
    matcher = Matcher(shipped)
    trained_on = {copied.id for item in corpus_items if item.split == "train" for copied in matcher.in_item(item)}
    usable = [item for item in shipped if item.lang in languages and item.id not in trained_on]
    usable.sort(key=lambda item: draw(GENERAL_BANK, item.question))
    return usable[: sum(item.split == "test" for item in corpus_items)]


def _shipped_items() -> list[Item]:
    """Read plainly, because the bank reader would report these items as if the user had given them."""
    with GENERAL.open(encoding="utf-8", newline="") as file:
        return [
            Item(
                id=f"{GENERAL_BANK}-{number}",
                question=row["question"],
                options=tuple(row[letter] for letter in "ABCD"),
                answer=row["answer"],
                subject=row["subject"],
                source=GENERAL_BANK,
                lang=language_of(row["question"]),
            )
            for number, row in enumerate(csv.DictReader(file), 1)
        ]


def general_bank(study: Study, corpus: Corpus, out: Path) -> dict[str, Questions]:
    """Put the general items in every format by rules, which costs no calls."""
    items = general_items(study, list(corpus.items()))
    if not items:
        return {}
    source = out / f"{GENERAL_BANK}.jsonl"
    write_text(source, "".join(f"{item.to_json()}\n" for item in items))
    built = build(source, out / f"{GENERAL_BANK}-corpus", test_fraction=1, overwrite=study.build.overwrite)
    return {GENERAL_BANK: Questions.of_corpus(built, "test")}
