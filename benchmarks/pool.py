"""Give a pool of real models the items that the rules reject or only frame, and print what it made of them.

    python -m benchmarks.pool BANK --pool MODEL [--pool MODEL] [--items 20] [--seed 0]

Replies are cached, so a run that is stopped resumes.
"""

import argparse
import tempfile
from collections import Counter
from pathlib import Path
from unittest.mock import patch

from formatmix.banks import import_items
from formatmix.core.hashing import shuffled
from formatmix.core.records import Item
from formatmix.corpus import rules
from formatmix.corpus.build import build
from formatmix.formats import UnfitError
from formatmix.models.session import Session
from formatmix.prompts import replies
from formatmix.storage.store import write_text


def by_rules(item: Item) -> str:
    try:
        drafts = rules.rewrite(item, 0)
    except UnfitError:
        return "rejected"
    return "framed" if any(each[0].frame for each in drafts.values()) else "sentence"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bank")
    parser.add_argument("--pool", action="append", required=True)
    parser.add_argument("--items", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    hard = (item for item in shuffled(import_items(arguments.bank), arguments.seed) if by_rules(item) != "sentence")
    items = [item for item, _ in zip(hard, range(arguments.items), strict=False)]
    readable: Counter[bool] = Counter()

    def read_json(text, shape, read=replies.read_json):
        found = read(text, shape)
        readable[found is not None] += 1
        return found

    session = Session()
    with tempfile.TemporaryDirectory() as work, patch.object(replies, "read_json", read_json):
        write_text(Path(work, "bank.jsonl"), "".join(f"{item.to_json()}\n" for item in items))
        corpus = build(Path(work, "bank.jsonl"), Path(work, "corpus"), pool=arguments.pool, session=session)
        variants = list(corpus.variants())
        for item in corpus.items():
            print(f"\n{item.question} => {item.gold} (by the rules alone: {by_rules(item)})")
            for variant in variants:
                if variant.item_id == item.id and variant.format != "mcq" and variant.origin.writer != "rules":
                    print(f"  {variant.format:5}{variant.question} => {variant.answer}")
        for item in corpus.rejected():
            print(f"\n{item.question} => {item.gold} (by the rules alone: {by_rules(item)})\n  rejected: {item.reason}")
    summary = corpus.manifest.summary
    print(
        f"\nOf {len(items)} items ({dict(Counter(map(by_rules, items)))}), {sum(summary['kept'].values())} were kept, "
        f"{summary['written_by_pool']} of them in the pool's words. "
        f"Replies: {readable.total()}, of which {readable[False]} unreadable."
    )


if __name__ == "__main__":
    main()
