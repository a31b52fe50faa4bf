"""The item explorer's data: an index that the page searches, and packed prompts and replies that it opens on demand."""

import base64
import gzip
import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from formatmix.evaluation.scores import OUTCOMES, Scores
from formatmix.folders import Run
from formatmix.hashing import draw
from formatmix.records import Item, Response
from formatmix.reporting.results import Results, format_title

BUDGET = 11_000_000
"""Bytes of the page that the explorer may take."""
LONGEST_REPLY = 900
LONGEST_PROMPT = 4000
_ITEMS_IN_A_PACK = 32
# More of the responses files than this could not fit the budget, so it is not held in memory either.
_MOST_BYTES_READ = 300_000_000


def as_script(value: object) -> str:
    """JSON that cannot end the script element that holds it."""
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).replace("<", "\\u003c")


def shortened(text: str, longest: int) -> str:
    """The beginning and, since answers come last, more of the end."""
    if len(text) <= longest:
        return text
    head, tail = longest // 3, longest // 2
    return f"{text[:head]}\n[… {len(text) - head - tail:,} characters left out …]\n{text[-tail:]}"


class _Details:
    """The chosen items' prompts and, run by run, their replies and results."""

    def __init__(self, items: Sequence[Item], runs: Sequence[Run], like: Scores) -> None:
        self._formats = like.formats
        self._paraphrases: int = like.outcome_ifp.shape[2]
        self._prompts = self._blank(items)
        for variant in runs[0].variants():
            if variant.item_id in self._prompts:
                prompt = shortened(variant.prompt, LONGEST_PROMPT), variant.answer
                self._prompts[variant.item_id][self._cell(variant.format, variant.paraphrase)] = prompt
        self._replies: list[dict[str, list[Any]]] = []
        self._marks: dict[str, list[str]] = defaultdict(list)
        for run in runs:
            self._replies.append(self._blank(items))
            scores = Scores.tally(items, self._keep(run), formats=self._formats, paraphrases=self._paraphrases)
            self._mark(scores)

    def _blank(self, items: Sequence[Item]) -> dict[str, list[Any]]:
        return {item.id: [None] * (len(self._formats) * self._paraphrases) for item in items}

    def _cell(self, format: str, paraphrase: int) -> int:
        return self._formats.index(format) * self._paraphrases + paraphrase

    def _keep(self, run: Run) -> Iterator[Response]:
        for reply in run.responses():
            if cells := self._replies[-1].get(reply.item_id):
                texts = (shortened(text, LONGEST_REPLY) for text in (reply.response, reply.reason, reply.graded_by))
                cells[self._cell(reply.format, reply.paraphrase)] = tuple(texts)
                yield reply

    def _mark(self, scores: Scores) -> None:
        """A digit for each format (1 solved, 0 not, 2 open), then a letter for each reply: see `item.js`."""
        solved_if = ord("0") + np.where(scores.settled_if, scores.solved_if, 2)
        outcome_ifp = np.where(scores.unsure_ifp, ord("A"), ord("a")) + scores.outcome_ifp
        for item, solved_f, outcome_fp in zip(scores.items, solved_if, outcome_ifp, strict=True):
            self._marks[item.id].append(bytes([*solved_f, *outcome_fp.flat]).decode())

    def entry(self, item: Item) -> list[Any]:
        question, gold = (shortened(text, LONGEST_PROMPT) for text in (item.question, item.gold))
        return [item.id, question, gold, item.subject, item.source, item.lang, self._marks[item.id]]

    def pack(self, items: Sequence[Item]) -> str:
        details = [
            {
                "options": [shortened(option, LONGEST_PROMPT) for option in item.options],
                "answer": item.answer,
                "prompts": self._prompts[item.id],
                "replies": [replies[item.id] for replies in self._replies],
            }
            for item in items
        ]
        return base64.b64encode(gzip.compress(as_script(details).encode(), compresslevel=6, mtime=0)).decode()


def explorer(results: Results) -> dict[str, Any]:
    """As many of the items that every run was asked as fit the budget: all, or a seeded random sample."""
    shared = set.intersection(*({item.id for item in run.items()} for run in results.runs))
    items = [item for item in results.runs[0].items() if item.id in shared]
    size = sum((run.path / "responses.jsonl").stat().st_size for run in results.runs)
    drawn = sorted(items, key=lambda item: draw("explorer", item.id))
    drawn = drawn[: max(_ITEMS_IN_A_PACK, len(drawn) * _MOST_BYTES_READ // max(size, 1))]
    details = _Details(drawn, results.runs, results.scores[0])

    entries: dict[str, list[Any]] = {}
    packs: list[str] = []
    spent = 0
    for start in range(0, len(drawn), _ITEMS_IN_A_PACK):
        part = drawn[start : start + _ITEMS_IN_A_PACK]
        pack = details.pack(part)
        added = {item.id: [*details.entry(item), len(packs), place] for place, item in enumerate(part)}
        spent += len(pack) + len(as_script(list(added.values())).encode())
        if spent > BUDGET and packs:
            break
        packs.append(pack)
        entries |= added

    index = {
        "runs": results.names,
        "formats": [{"short": name.upper(), "title": format_title(name)} for name in results.formats],
        "paraphrases": results.scores[0].outcome_ifp.shape[2],
        "outcomes": OUTCOMES,
        "items": [entries[item.id] for item in items if item.id in entries],
    }
    return {"held": len(entries), "total": len(items), "index": as_script(index), "packs": packs}
