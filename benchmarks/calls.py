"""Count the calls and tokens of `build --pool`, beside the same prompts sent one paraphrase at a time.

    python -m benchmarks.calls BANK [--items 200]

The pool is scripted: its paraphrases are the stem with a mark, and its reasons are a few words. So the calls and
the prompt tokens are exact, and a real pool's replies will be longer.
"""

import argparse
import os
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from tokenizers import Tokenizer

from formatmix.banks import import_items
from formatmix.core.hashing import draw
from formatmix.core.records import Item
from formatmix.corpus.build import build
from formatmix.corpus.tasks import Tasks
from formatmix.formats import FORMATS, Draft, problems
from formatmix.prompts import Prompts
from formatmix.storage.store import write_text
from tests.corpus.scripted_pool import MEMBERS, ScriptedPool, paraphrases

Call = tuple[str, str]
"""The model and the prompt."""


def unbatched(item: Item) -> Iterator[Call]:
    """Four votes, twelve rewrites and two reviews of each."""
    tasks = Tasks(Prompts())
    yield from ((member, tasks.screen(item).prompt) for member in MEMBERS)
    for name, format in FORMATS.items():
        plan = format.plan(item, 0)
        for draft, text in zip(plan, paraphrases(tasks.rewrite(item, name, plan).prompt), strict=True):
            yield MEMBERS[0], tasks.rewrite(item, name, [draft]).prompt
            review = tasks.review(item, name, [replace(draft, question=text)])
            yield from ((member, review.prompt) for member in MEMBERS[1:3])


def row(name: str, pool: ScriptedPool, calls: list[Call], items: int, kept: int, count: Callable[[str], int]) -> str:
    sent = sum(count(prompt) for _, prompt in calls)
    received = sum(count(pool.answer(*call)) for call in calls)
    return f"| {name} | {kept} | {len(calls) / items:.1f} | {sent / items:,.0f} | {received / items:,.0f} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bank")
    parser.add_argument("--items", type=int, default=200)
    parser.add_argument("--tokenizer", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    arguments = parser.parse_args()
    tokenizer = Tokenizer.from_pretrained(arguments.tokenizer)

    def count(text: str) -> int:
        return len(tokenizer.encode(text))

    # The scripted writer only copies stems, so they must be sound open questions already.
    sound = (
        item for item in import_items(arguments.bank) if not problems(item, "open", Draft(item.gold, item.question))
    )
    items = [item for item in sound if item.question.endswith("?")][: arguments.items]
    print(f"Per item, over {len(items)} items:\n\n| | kept | calls | tokens in | tokens out |\n|---|---|---|---|---|")
    calls = [call for item in items for call in unbatched(item)]
    print(row("one paraphrase a call, all approve", ScriptedPool(), calls, len(items), len(items), count))
    for name, rejecting, settings in (
        ("rules and pool together, all approve", 0.0, {}),
        ("`--pool-writes-all`, all approve", 0.0, {"pool_writes_all": True}),
        ("the same, 20% of reviews reject", 0.2, {"pool_writes_all": True}),
        ("the same, all approve, `--expand 0.3`", 0.0, {"pool_writes_all": True, "expand": 0.3}),
    ):
        with tempfile.TemporaryDirectory() as work, ScriptedPool() as pool:
            os.environ["FORMATMIX_CACHE"] = work
            pool.accepts = lambda model, prompt, text, share=rejecting: draw(model, prompt, text) >= share
            write_text(Path(work, "bank.jsonl"), "".join(f"{item.to_json()}\n" for item in items))
            corpus = build(Path(work, "bank.jsonl"), Path(work, "corpus"), pool=pool.specs(), **settings)
            calls = [(request.model, request.prompt) for request in pool.requests]
            print(row(name, pool, calls, len(items), len(list(corpus.items())), count), flush=True)


if __name__ == "__main__":
    main()
