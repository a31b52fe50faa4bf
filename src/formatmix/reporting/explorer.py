"""The item explorer's data: an index that the page searches, and packed prompts and replies that it opens on demand."""

import base64
import gzip
import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from formatmix.core.hashing import draw
from formatmix.core.records import Item, Response
from formatmix.core.secrets import hide_secrets
from formatmix.diagnosis.evidence import TITLES
from formatmix.reporting.results import Results, format_title
from formatmix.scoring.item_scores import OUTCOMES, Scores
from formatmix.storage.folders import Run

BUDGET = 11_000_000
"""Bytes of the page that the explorers' items may take."""
LEFT_OUT_BUDGET = 2_000_000
"""Further bytes for the questions of the items that do not fit, so that a search can name them."""
# Texts are whole where every item fits. Each next limit is tried before any item is left out.
_REPLY_LIMITS = (None, 8000, 3000, 900)
_LEAST_PROMPT_LIMIT = 4000
_ITEMS_IN_A_PACK = 32
# More of the responses files than this could not fit the budget, so it is not held in memory either.
_MOST_BYTES_READ = 300_000_000

Cells = list[tuple[str, ...] | None]
"""An item's prompts or replies in one run, format by format."""


@dataclass(frozen=True)
class Explorer:
    held: int
    total: int
    longest_reply: int | None
    """Where replies had to be shortened: the length past which they are."""
    index: str
    packs: list[str]


def as_script(value: object) -> str:
    """JSON that cannot end the script element that holds it."""
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).replace("<", "\\u003c")


def shortened(text: str, longest: int | None) -> str:
    """The beginning and, since answers come last, more of the end."""
    if longest is None or len(text) <= longest:
        return text
    head, tail = longest // 3, longest // 2
    return f"{text[:head]}\n[… {len(text) - head - tail:,} characters left out …]\n{text[-tail:]}"


def _shortened_cells(cells: Cells, longest: int | None) -> Cells:
    return [cell and tuple(shortened(text, longest) for text in cell) for cell in cells]


def _searchable(item: Item) -> list[str]:
    question, gold = (shortened(text, _LEAST_PROMPT_LIMIT) for text in (item.question, item.gold))
    return [item.id, question, gold, item.subject, item.source]


def _causes_by_item(results: Results) -> dict[str, list[int]]:
    """For each item and run, a bit for each cause in TITLES that lists the item. Seeds share their arm's causes."""
    bits: dict[str, list[int]] = defaultdict(lambda: [0] * len(results.runs))
    for arm, diagnosis in results.diagnoses.items():
        for cause in (finding["cause"] for finding in diagnosis.findings):
            for item_id, run in product(diagnosis.item_ids(cause), arm.members):
                bits[item_id][run] |= 1 << list(TITLES).index(cause)
    return bits


def _bases(results: Results) -> list[list[int]]:
    """For each run, the places of the runs whose model it was tuned from."""
    members = {arm.name: arm.members for arm in results.arms}
    base_of = {run: arm["tuned_from"] for arm in results.compared["arms"] for run in members[arm["name"]]}
    return [list(members.get(base_of[run] or "", ())) for run in range(len(results.runs))]


class _ItemDetails:
    """The chosen items' prompts, replies and results, run by run."""

    def __init__(self, items: Sequence[Item], results: Results) -> None:
        self._items, self._formats, self._paraphrases = items, results.formats, results.scores[0].paraphrases
        self._scored = {item.id for item in results.scores[0].items}
        self._causes = _causes_by_item(results)
        self._framed: set[str] = set()
        self._prompts: list[dict[str, Cells]] = []
        self._replies: list[dict[str, Cells]] = []
        self._marks: dict[str, list[str]] = defaultdict(list)
        self.longest_reply = 0
        first = results.runs[0].manifest.files["variants.jsonl"]
        for run, scores in zip(results.runs, results.scores, strict=True):
            asked_alike = self._prompts and run.manifest.files["variants.jsonl"] == first
            self._prompts.append({} if asked_alike else self._read_prompts(run))
            self._replies.append(self._blank(scores.samples))
            replies = self._keep_replies(run, scores.samples)
            self._mark(
                Scores.tally(
                    items, replies, formats=self._formats, paraphrases=self._paraphrases, samples=scores.samples
                )
            )

    def _blank(self, samples: int) -> dict[str, Cells]:
        return {item.id: [None] * (len(self._formats) * samples * self._paraphrases) for item in self._items}

    def _read_prompts(self, run: Run) -> dict[str, Cells]:
        """The first run's prompts, and of a later run those that differ from them."""
        prompts = self._blank(samples=1)
        for variant in run.variants():
            if variant.item_id in prompts:
                cell = self._formats.index(variant.format) * self._paraphrases + variant.paraphrase
                if not self._prompts or self._prompts[0][variant.item_id][cell] != (variant.prompt, variant.answer):
                    prompts[variant.item_id][cell] = variant.prompt, variant.answer
                if variant.origin.frame == "quoted":
                    self._framed.add(variant.item_id)
        return prompts

    def _keep_replies(self, run: Run, samples: int) -> Iterator[Response]:
        for reply in run.responses():
            if cells := self._replies[-1].get(reply.item_id):
                row = self._formats.index(reply.format) * samples + (reply.sample or 0)
                reason = hide_secrets(reply.reason) if reply.outcome == "error" else reply.reason
                cells[row * self._paraphrases + reply.paraphrase] = reply.response, reason, reply.graded_by
                self.longest_reply = max(self.longest_reply, len(reply.response))
                yield reply

    def _mark(self, scores: Scores) -> None:
        """A digit for each format (0 failed, 1 solved, 2 open, 3 not asked), then a letter for each reply."""
        state_if = ord("0") + np.select([~scores.asked_if, ~scores.settled_if], [3, 2], scores.solved_if)
        outcome_ifp = np.where(scores.unsure_ifp, ord("A"), ord("a")) + scores.outcome_ifp
        for item, state_f, outcome_fp in zip(scores.items, state_if, outcome_ifp, strict=True):
            self._marks[item.id].append(bytes([*state_f, *outcome_fp.flat]).decode())

    def entry(self, item: Item) -> list[object]:
        """As `asItem` in `filters.js` reads it."""
        flags = (int(item.id in ids) for ids in (self._scored, self._framed))
        return [*_searchable(item), item.lang, self._marks[item.id], self._causes[item.id], *flags]

    def pack(self, items: Sequence[Item], reply_limit: int | None) -> str:
        prompt_limit = reply_limit and max(reply_limit, _LEAST_PROMPT_LIMIT)
        details = [
            {
                "options": [shortened(option, prompt_limit) for option in item.options],
                "gold": [item.answer, *(item.also_right or ())],
                "prompts": [_shortened_cells(prompts.get(item.id, []), prompt_limit) for prompts in self._prompts],
                "replies": [_shortened_cells(replies[item.id], reply_limit) for replies in self._replies],
            }
            for item in items
        ]
        return base64.b64encode(gzip.compress(as_script(details).encode(), compresslevel=6, mtime=0)).decode()


def _packed(
    details: _ItemDetails, items: Sequence[Item], limit: int | None, budget: float, *, all_or_none: bool
) -> tuple[dict[str, list[object]], list[str]]:
    """The entries and packs of as many items as fit."""
    entries: dict[str, list[object]] = {}
    packs: list[str] = []
    spent = 0
    for start in range(0, len(items), _ITEMS_IN_A_PACK):
        part = items[start : start + _ITEMS_IN_A_PACK]
        pack = details.pack(part, limit)
        added = {item.id: [*details.entry(item), len(packs), place] for place, item in enumerate(part)}
        spent += len(pack) + len(as_script(list(added.values())).encode())
        # The items are in random order, so the first tenth of the budget tells whether all are far from fitting.
        hopeless = spent > budget / 10 and len(packs) > 3 and spent * len(items) / (start + len(part)) > 1.5 * budget
        if all_or_none and (spent > budget or hopeless):
            return {}, []
        if spent > budget and packs:
            break
        packs.append(pack)
        entries |= added
    return entries, packs


def explorer(results: Results, share: float = 1) -> Explorer:
    """The items that every run was asked, within this share of the budget: all, or a seeded random sample."""
    shared = set.intersection(*({item.id for item in run.items()} for run in results.runs))
    items = [item for item in results.runs[0].items() if item.id in shared]
    size = sum((run.path / "responses.jsonl").stat().st_size for run in results.runs)
    drawn = sorted(items, key=lambda item: draw("explorer", item.id))
    drawn = drawn[: max(_ITEMS_IN_A_PACK, len(drawn) * _MOST_BYTES_READ // max(size, 1))]
    details = _ItemDetails(drawn, results)

    limits = [limit for limit in _REPLY_LIMITS if limit is None or limit < details.longest_reply]
    for limit in limits:
        entries, packs = _packed(details, drawn, limit, BUDGET * share, all_or_none=limit != limits[-1])
        if packs:
            break

    left_out = [_searchable(item) for item in items if item.id not in entries]
    searchable = len(as_script(left_out).encode()) <= LEFT_OUT_BUDGET * share
    index = {
        "runs": results.names,
        "formats": [{"short": name.upper(), "title": format_title(name)} for name in results.formats],
        "paraphrases": results.scores[0].paraphrases,
        "outcomes": OUTCOMES,
        "causes": list(TITLES.items()),
        "bases": _bases(results),
        "items": [entries[item.id] for item in items if item.id in entries],
        "leftOut": {"count": len(left_out), "items": left_out if searchable else []},
    }
    return Explorer(len(entries), len(items), limit, as_script(index), packs)
