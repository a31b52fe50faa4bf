"""Model-labelled free answers to exam questions, in English and Chinese.

`exam_answers.jsonl` holds no question or gold answer. Each line names a row of MMLU, MMLU-Pro, CMMLU or the replies
published with MMLU-Pro. A `response` with a `model` is that small model's reply to the open question. A large model
wrote each other `response` before it saw the options. A `passage` is the part of a published reply that comes before
its pick of a letter. The large model labelled them all against the gold answer.
"""

import csv
import json
from functools import cache
from pathlib import Path
from typing import Any

from formatmix.core.jsonl import read_lines
from formatmix.core.records import LETTERS

Line = dict[str, Any]


@cache
def rows(path: Path) -> list[Line]:
    if path.suffix == ".jsonl":
        return list(read_lines(path, json.loads))
    with path.open(encoding="utf-8", newline="") as file:
        # MMLU has no header. CMMLU has one, and a number before each question.
        cells = [row[-6:] for row in csv.reader(file) if row[-1] != "Answer"]
    return [{"question": question, "options": options, "answer": answer} for question, *options, answer in cells]


def exam_answers(data: Path) -> list[Line]:
    """Input for `formatmix grade`, with a label in `correct`. `data` holds the files that the lines name."""
    lines = []
    for label in rows(Path(__file__).with_suffix(".jsonl")):
        row = rows(data / label["file"])[label["row"]]
        response = label.get("response") or row["response"][slice(*label["passage"])]
        gold = row["options"][LETTERS.index(row["answer"])]
        asked = {"format": "open", "question": row["question"], "options": row["options"], "answer": gold}
        known = {name: label[name] for name in ("correct", "model", "finish_reason") if name in label}
        lines.append(asked | {"response": response} | known)
    return lines
