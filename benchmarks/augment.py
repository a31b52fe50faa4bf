"""Measure `augment` on a file of exam rows in many wrappings, mixed with ordinary chat.

    python -m benchmarks.augment ../shared --rows 5000 50000

The folder is that of `benchmarks.leakage`. Each size runs in a process of its own, whose CPU time and peak memory are
printed. Every row has a field `kind`, which `augment` does not read and which tells here what it should have found.
"""

import argparse
import json
import random
import subprocess
import sys
import tempfile
import tomllib
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import cycle, islice
from pathlib import Path
from typing import Any

from formatmix.banks import Layout, read_items
from formatmix.chats.exams import UncertainExamError, exam_in
from formatmix.chats.layouts import messages_of
from formatmix.core.records import LETTERS, Item
from formatmix.core.text import identity
from formatmix.languages import read_text

ROWS = tomllib.loads(Path(__file__).with_name("augment_rows.toml").read_text("utf-8"))
BANKS = ("mmlu/test", "cmmlu/test", "sciq/train.json", "arc/ARC-Easy-Train.rebuilt.jsonl")
# The child's own high-water mark, which unlike `ru_maxrss` does not start at this process's size.
_CHILD = """
import re, sys, time
from formatmix import augment
done = augment(sys.argv[1], sys.argv[2], fraction=0.3)
peak = re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]
print(done.found.count, done.expanded.count, time.process_time(), peak)
"""


def chat_row(prompt: str, reply: str, **fields: Any) -> dict[str, Any]:
    turns = [("system", "You are a helpful assistant."), ("user", prompt), ("assistant", reply)]
    return {"messages": [{"role": role, "content": text} for role, text in turns], **fields}


def exam_row(item: Item, rng: random.Random) -> dict[str, Any]:
    number = rng.randrange(len(ROWS[item.lang]))
    prompt, option_form, separator, reply = ROWS[item.lang][number]

    def labels(place: int) -> dict[str, object]:
        return {"L": LETTERS[place], "l": LETTERS[place].lower(), "n": place + 1, "text": item.options[place]}

    options = separator.join(option_form.format(**labels(place)) for place in range(len(item.options)))
    prompt = prompt.format(question=item.question, options=options, subject=item.subject.replace("_", " "))
    reply = reply.format(**labels(LETTERS.index(item.answer)))
    return chat_row(prompt, reply, kind=f"{item.lang} {number}", question=item.question, gold=item.gold)


def ordinary_rows(folder: Path, items: Sequence[Item], rng: random.Random) -> list[dict[str, Any]]:
    """Real questions with free replies, everyday requests, and rows that only look like exam questions."""
    exchanges = []
    for name in ("gsm8k_solutions.jsonl", "evouna_nq.jsonl"):
        rows = map(json.loads, (folder / "grading" / name).read_text("utf-8").splitlines())
        exchanges += [(row["question"], row["response"]) for row in rows]
    exchanges += [
        (line, "Here is one way.") for lang in ("en", "zh") for line in read_text(lang, "replay.txt").splitlines()
    ]
    for item in rng.sample(items, 100):
        options = "\n".join(f"{letter}. {option}" for letter, option in zip(LETTERS, item.options, strict=False))
        quiz = f"{item.question}\n{options}"
        exchanges += [(prompt.format(quiz=quiz), reply.format(quiz=quiz)) for prompt, reply in ROWS["look_alikes"]]
    return [
        chat_row(*exchange, kind="chat", question="", gold="") for exchange in rng.sample(exchanges, len(exchanges))
    ]


def mixed_rows(folder: Path, rng: random.Random) -> Iterator[dict[str, Any]]:
    """Exam rows and ordinary rows in turn, without end."""
    banks = [read_items([folder / "banks" / name], Layout()).items for name in BANKS]
    items = [item for bank in banks for item in bank if item.lang in ("en", "zh")]
    rng.shuffle(items)
    for item, ordinary in zip(cycle(items), cycle(ordinary_rows(folder, items, rng)), strict=False):
        yield from (exam_row(item, rng), ordinary)


def reading_of(row: dict[str, Any]) -> str:
    """How the row is read, held against what it was made from."""
    try:
        exam = exam_in(messages_of(row))
    except UncertainExamError as error:
        return f"left: {error}"
    if exam is None:
        return "left: no options seen"
    if row["kind"] == "chat":
        return "taken for an exam"
    if identity(exam.options[LETTERS.index(exam.answer)]) != identity(row["gold"]):
        return "found, with another answer"
    return "found" if identity(exam.question) == identity(row["question"]) else "found, with more or less text"


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rows", type=int, nargs="+", default=[50_000, 500_000])
    parser.add_argument("--read", type=int, default=10_000, help="how many rows' readings to check one by one")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args(arguments)
    rows = mixed_rows(options.folder, random.Random(options.seed))

    readings = Counter((row["kind"] == "chat", reading_of(row)) for row in islice(rows, options.read))
    for (is_chat, reading), count in sorted(readings.items()):
        print(f"{'ordinary' if is_chat else 'exam'} rows, {reading}: {count:,}")

    print("\n| rows | exam rows found | expanded | other rows expanded | CPU seconds | peak MB |\n" + "|---" * 6 + "|")
    for size in options.rows:
        with tempfile.TemporaryDirectory() as work:
            source, out = Path(work, "train.jsonl"), Path(work, "out.jsonl")
            with source.open("w", encoding="utf-8") as file:
                file.writelines(json.dumps(row, ensure_ascii=False) + "\n" for row in islice(rows, size))
            printed = subprocess.check_output([sys.executable, "-c", _CHILD, source, out], text=True)
            found, expanded, seconds, peak_kb = map(float, printed.split())
            with out.open(encoding="utf-8") as file:
                added = (row for row in map(json.loads, file) if "formatmix" in row)
                others = {row["formatmix"]["source_row"] for row in added if row["kind"] == "chat"}
        cells = f"{found / (size / 2):.1%} | {expanded:,.0f} | {len(others)} | {seconds:.1f} | {peak_kb / 1024:.0f}"
        print(f"| {size:,} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
