"""Measure the leakage matcher: the planted copies that it finds, the unrelated rows that it drops, and its speed.

    python -m benchmarks.leakage ../shared

The folder holds `banks/` (MMLU, CMMLU, C-Eval and SciQ) and `grading/` (GSM8K and Natural Questions with replies).
"""

import argparse
import json
import random
import re
import time
import tomllib
from collections.abc import Sequence
from itertools import cycle, islice
from pathlib import Path

from formatmix.banks import BUNDLED, Layout, read_items
from formatmix.core.records import LETTERS, Item
from formatmix.leakage.matcher import Matcher

Exchange = tuple[str, str]
PLANTS = tomllib.loads(Path(__file__).with_name("leakage_plants.toml").read_text("utf-8"))


def wrapped(item: Item, question: str, rng: random.Random) -> Exchange:
    """The question in one of its language's wrappings, with its options in a new order."""
    options = rng.sample(item.options, len(item.options))
    values = {
        "question": question,
        "options": "\n".join(f"{letter}) {option}" for letter, option in zip(LETTERS, options, strict=False)),
        "options_in_line": " ".join(f"({letter}) {option}" for letter, option in zip(LETTERS, options, strict=False)),
        "letter": LETTERS[options.index(item.gold)],
        "answer": item.gold,
    }
    prompt, reply = rng.choice(PLANTS[item.lang]["wrappings"])
    return prompt.format(**values), reply.format(**values)


def with_synonyms(item: Item, rng: random.Random) -> str | None:
    """The question with every listed word replaced, after a new opening. None where it has no such word."""
    synonyms = PLANTS[item.lang]["synonyms"]
    edge = r"\b" if item.lang == "en" else ""
    listed = re.compile(f"{edge}(?:{'|'.join(synonyms)}){edge}", re.IGNORECASE)
    question, changes = listed.subn(lambda word: synonyms[word[0].lower()], item.question)
    return rng.choice(PLANTS[item.lang]["openings"]) + question if changes else None


def planted(items: Sequence[Item], count: int, rng: random.Random) -> dict[str, list[tuple[Item, Exchange]]]:
    """By kind, copies of some items that share a language."""
    reworded = [(item, question) for item in items if (question := with_synonyms(item, rng))]
    rewritten = [(item, PLANTS["rewritten"][item.question]) for item in items if item.question in PLANTS["rewritten"]]
    questions = {
        "wrapped": [(item, item.question) for item in rng.sample(items, min(count, len(items)))],
        "wrapped, with synonyms": rng.sample(reworded, min(count, len(reworded))),
        "wrapped, written anew": rewritten,
    }
    return {kind: [(item, wrapped(item, text, rng)) for item, text in pairs] for kind, pairs in questions.items()}


def unrelated(folder: Path, rng: random.Random) -> dict[str, list[Exchange]]:
    """Rows of other data sets. SciQ and C-Eval share subjects with the test items, and a few real copies."""

    def replies(name: str) -> list[Exchange]:
        rows = map(json.loads, (folder / "grading" / name).read_text("utf-8").splitlines())
        return [(row["question"], row["response"]) for row in rows]

    science = [row for row in json.loads((folder / "banks/sciq/train.json").read_bytes()) if row["support"]]
    exams = [item for item in read_items([folder / "banks/ceval/val"], Layout()).items if item.lang == "zh"]
    return {
        "GSM8K, with worked solutions": replies("gsm8k_solutions.jsonl"),
        "Natural Questions, with replies": replies("evouna_nq.jsonl"),
        "SciQ, answered by a textbook's paragraph": [(row["question"], row["support"]) for row in science],
        "C-Eval, in the same wrappings": [wrapped(item, item.question, rng) for item in exams],
    }


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--plants", type=int, default=500, help="of each kind and language")
    parser.add_argument("--rows", type=int, default=50_000, help="how many chat rows to time")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--show", action="store_true", help="print the copies that were missed")
    options = parser.parse_args(arguments)
    rng = random.Random(options.seed)
    mmlu, cmmlu, bundled = (
        read_items([source], Layout()).items
        for source in (options.folder / "banks/mmlu/test", options.folder / "banks/cmmlu/test", BUNDLED)
    )
    test_items = [*mmlu, *cmmlu, *bundled]
    matcher = Matcher(test_items)

    print("| planted copies | rows | found |\n|---|---|---|")
    for lang in ("en", "zh"):
        for kind, plants in planted([item for item in test_items if item.lang == lang], options.plants, rng).items():
            missed = [exchange for item, exchange in plants if item not in matcher.in_prompt(*exchange)]
            print(f"| {lang}, {kind} | {len(plants):,} | {1 - len(missed) / len(plants):.1%} |")
            if options.show:
                print(*missed, sep="\n")

    others = unrelated(options.folder, rng)
    matcher = Matcher([*mmlu, *cmmlu])
    print("\n| unrelated rows, against MMLU and CMMLU | rows | dropped |\n|---|---|---|")
    for kind, rows in others.items():
        dropped = sum(bool(matcher.in_prompt(*row)) for row in rows)
        print(f"| {kind} | {len(rows):,} | {dropped / len(rows):.2%} |")

    # The matcher remembers no row, so a repeated one costs as much as a new one.
    rows = list(islice(cycle(row for rows in others.values() for row in rows), options.rows))
    start = time.process_time()
    matcher = Matcher(mmlu)
    for row in rows:
        matcher.in_prompt(*row)
    seconds = time.process_time() - start
    length = sum(len(prompt) + len(reply) for prompt, reply in rows) / len(rows)
    print(f"\n{len(rows):,} rows of {length:.0f} characters against MMLU, with its indexing: {seconds:.1f} s of CPU")


if __name__ == "__main__":
    main()
