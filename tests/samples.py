"""Small corpora for tests, written without a rewriter."""

from dataclasses import replace

from formatmix.core.records import Item, Origin
from formatmix.formats import FORMATS, to_variants
from formatmix.storage.folders import Corpus
from formatmix.storage.manifests import CorpusManifest
from formatmix.storage.stage import write_folder

SMALL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def sum_item(number, split="test"):
    return Item(
        id=f"sums-{number}",
        question=f"What is {1000 + number} plus 5000?",
        options=tuple(str(6000 + number + step) for step in (0, 10, 20, 30)),
        answer="A",
        subject="arithmetic",
        source="sums",
        split=split,
    )


def sum_variants(item):
    stem = item.question.removeprefix("What is ").removesuffix("?")
    variants = []
    for name, format in FORMATS.items():
        drafts = [
            replace(
                draft,
                question={"tf": f"{stem} is {draft.claim}.", "fib": f"{stem} is ____."}.get(name, item.question),
            )
            for draft in format.plan(item, 0)
        ]
        variants += to_variants(item, name, drafts, Origin(writer="rules"))
    return variants


def sum_corpus(folder, train=0, test=10):
    items = [sum_item(number, "train" if number < train else "test") for number in range(train + test)]
    summary = {"made_by": "rules", "read": len(items), "kept": {"train": train, "test": test}, "rejected": {}}
    files = {
        "items.jsonl": items,
        "variants.jsonl": (variant for item in items for variant in sum_variants(item)),
        "rejected.jsonl": [],
    }
    write_folder(folder, CorpusManifest(settings={"seed": 0}, summary=summary), files)
    return Corpus(folder)
