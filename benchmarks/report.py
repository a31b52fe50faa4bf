"""How large a report on five runs of the paper's size is, and how long it takes to write and to open.

The questions are a bank's, repeated to the size. The replies are random words of it, which pack worse than prose.
"""

import argparse
import random
import statistics
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from itertools import cycle, groupby, islice
from pathlib import Path

from benchmarks.harness import FORMATMIX, machine, measure
from formatmix.banks import BUNDLED
from formatmix.core.records import Variant
from formatmix.corpus.build import build
from formatmix.evaluation.questions import Questions
from tests.browser import chromium, visit
from tests.reporting.made_up import made_up_run, training

PAPER_ITEMS = 11_842
# Each run's share of correct replies, and of training items expanded.
RUNS = {"base": (0.5, 0), "mcq": (0.52, 0), "random": (0.6, 0.3), "targeted": (0.61, 0.3), "full": (0.63, 1)}


def repeated(questions: Questions, size: int) -> Questions:
    originals = zip(questions.items, groupby(questions.variants(), lambda variant: variant.item_id), strict=True)
    copies = list(islice(cycle([(item, list(variants)) for item, (_, variants) in originals]), size))

    def variants() -> Iterator[Variant]:
        for number, (_, own) in enumerate(copies):
            for variant in own:
                id = f"{number}/{variant.format}/{variant.paraphrase}"
                yield variant.model_copy(update={"id": id, "item_id": str(number)})

    items = [item.model_copy(update={"id": str(number)}) for number, (item, _) in enumerate(copies)]
    return replace(questions, items=items, variants=variants)


def write_runs(folder: Path, questions: Questions, reply_words: int) -> None:
    rng = random.Random(0)
    words = [word for item in questions.items for word in item.question.split()]
    for name, (accuracy, expanded) in RUNS.items():
        made_up_run(
            folder / "runs" / name,
            None,
            lambda *_, accuracy=accuracy: "correct" if rng.random() < accuracy else "incorrect",
            trained=None if name == "base" else training(name, expanded_share=expanded),
            text=lambda variant, _: " ".join([*rng.choices(words, k=reply_words), variant.target]),
            questions=questions,
        )


def time_opening(page: Path, rounds: int) -> tuple[list[float], str]:
    """Seconds from the start of loading to the first item drawn in the explorer, and what the explorer holds."""
    seconds = []
    with chromium() as browser:
        for _ in range(rounds):
            with visit(browser, page.as_uri()) as tab:
                tab.wait_for_selector("#item h3")
                seconds.append(tab.evaluate("performance.now()") / 1000)
                coverage = tab.inner_text("#coverage")
        return seconds, f"Chromium {browser.version}. {coverage}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", nargs="*", default=[BUNDLED], help="banks; by default the bundled one")
    parser.add_argument("--items", type=int, default=PAPER_ITEMS)
    parser.add_argument("--reply-words", type=int, default=20, help="words before each reply's answer")
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder, page = Path(scratch), Path(scratch, "report.html")
        questions = Questions.of_corpus(build(arguments.sources, folder / "corpus"), "all")
        write_runs(folder, repeated(questions, arguments.items), arguments.reply_words)
        writing, peak = measure([*FORMATMIX, "report", folder, "--out", page])
        opening, coverage = time_opening(page, arguments.rounds)
        print(machine(), coverage, sep="\n")
        print(f"{len(RUNS)} runs of {arguments.items:,} items: {page.stat().st_size / 1e6:.1f} MB")
        print(f"written in {writing:.1f} s with {peak / 1e6:,.0f} MB of memory")
        print(f"opens in {statistics.median(opening):.2f} s (median; {min(opening):.2f} to {max(opening):.2f})")


if __name__ == "__main__":
    main()
