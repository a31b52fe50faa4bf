"""Model-labelled free answers to exam questions, in English and Chinese.

`exam_answers.jsonl` holds no question or gold answer. Each line names a row of MMLU, MMLU-Pro, CMMLU or the replies
published with MMLU-Pro. A `response` with a `model` is that small model's reply to the open question,
or to the `variant` that the rules write for it. A large model
wrote each other `response` before it saw the options. A `passage` is the part of a published reply that comes before
its pick of a letter. The large model labelled them all against the gold answer.
"""

import csv
import json
import tempfile
from functools import cache
from pathlib import Path
from typing import Any

from formatmix.core.jsonl import read_lines
from formatmix.core.records import LETTERS
from formatmix.corpus.build import build

Line = dict[str, Any]


@cache
def rows(path: Path) -> list[Line]:
    if path.suffix == ".jsonl":
        return list(read_lines(path, json.loads))
    with path.open(encoding="utf-8", newline="") as file:
        # MMLU has no header. CMMLU has one, and a number before each question.
        cells = [row[-6:] for row in csv.reader(file) if row[-1] != "Answer"]
    return [{"question": question, "options": options, "answer": answer} for question, *options, answer in cells]


@cache
def variants(bank: Path, limit: int) -> dict[str, Line]:
    """What the rules make of a sample of a bank, by the variants' ids."""
    with tempfile.TemporaryDirectory() as folder:
        corpus = build(bank, Path(folder, "corpus"), limit=limit, test_fraction=1)
        sources = {item.id: item.question for item in corpus.items()}
        fields = {"format", "question", "answer", "aliases", "distractors", "lang"}
        return {
            variant.id: variant.model_dump(include=fields) | {"source_question": sources[variant.item_id]}
            for variant in corpus.variants()
        }


def _asked(data: Path, label: Line) -> Line:
    if "variant" in label:
        return variants(data / label["file"], label["limit"])[label["variant"]]
    row = rows(data / label["file"])[label["row"]]
    gold = row["options"][LETTERS.index(row["answer"])]
    asked = {"format": "open", "question": row["question"], "options": row["options"], "answer": gold}
    return asked | ({"response": row["response"][slice(*label["passage"])]} if "passage" in label else {})


def exam_answers(data: Path) -> list[Line]:
    """Input for `formatmix grade`, with a label in `correct`. `data` holds the files that the lines name."""
    lines = []
    for label in rows(Path(__file__).with_suffix(".jsonl")):
        known = {name: label[name] for name in ("response", "correct", "model", "finish_reason") if name in label}
        lines.append(_asked(data, label) | known)
    return lines
