"""Time `import` and `build` by rules on a bank and on one ten times as large.

    python -m benchmarks.building BANK [--items 10000] [--rounds 3]

The bank's items are repeated to reach each size, with a numbered sentence before each question to keep them distinct.
"""

import argparse
import tempfile
from itertools import cycle, islice
from pathlib import Path

from benchmarks.harness import FORMATMIX, compare
from formatmix.banks import import_items
from formatmix.core.records import Item
from formatmix.storage.folders import Corpus
from formatmix.storage.store import atomic, dump_records

_OPENINGS = {"en": "A student takes quiz {}. ", "zh": "某学生参加第{}次测验。"}


def write_bank(path: Path, items: list[Item], size: int) -> Path:
    copies = (
        item.model_copy(update={"id": f"q{n}", "question": _OPENINGS.get(item.lang, "{}. ").format(n) + item.question})
        for n, item in enumerate(islice(cycle(items), size), 1000)
    )
    with atomic(path) as file:
        dump_records(file, copies)
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bank")
    parser.add_argument("--items", type=int, default=10_000)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    items = import_items(arguments.bank)
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        banks = {n: write_bank(work / f"{n}.jsonl", items, n) for n in (arguments.items, 10 * arguments.items)}
        for verb, out in (("import", "items.jsonl"), ("build", "corpus")):
            commands = {
                f"{verb} {size:,}": lambda folder, words=(verb, bank), out=out: [
                    *FORMATMIX,
                    *words,
                    "--out",
                    folder / out,
                ]
                for size, bank in banks.items()
            }
            compare(commands, rounds=arguments.rounds, work=work)
            print()
        for size in banks:
            kept = sum(Corpus(work / f"build {size:,}" / "corpus").manifest.summary["kept"].values())
            print(f"kept {kept:,} of {size:,} items")


if __name__ == "__main__":
    main()
