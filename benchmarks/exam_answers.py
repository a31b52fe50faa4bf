"""Model-labelled free answers to exam questions, in English and Chinese.

`exam_answers.jsonl` holds no question or gold answer. Each line names a row of MMLU-Pro, of CMMLU or of the replies
published with MMLU-Pro. A model wrote each `response` before it saw the options, and then labelled it against the gold
answer. A `passage` is the part of a published reply that comes before its pick of a letter.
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
        return [
            {"question": row["Question"], "options": [row[letter] for letter in "ABCD"], "answer": row["Answer"]}
            for row in csv.DictReader(file)
        ]


def exam_answers(data: Path) -> list[Line]:
    """Input for `formatmix grade`, with a label in `correct`. `data` holds the files that the lines name."""
    lines = []
    for label in rows(Path(__file__).with_suffix(".jsonl")):
        row = rows(data / label["file"])[label["row"]]
        response = label.get("response") or row["response"][slice(*label["passage"])]
        gold = row["options"][LETTERS.index(row["answer"])]
        asked = {"format": "open", "question": row["question"], "options": row["options"], "answer": gold}
        lines.append(asked | {"response": response, "correct": label["correct"]})
    return lines
