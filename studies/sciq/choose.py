"""Choose the learning rate and the wording of multiple-choice targets, on SciQ's validation items.

python studies/sciq/choose.py SCIQ_FOLDER OUT

Each setting trains on the same `full` mix. The best has the highest accuracy, as a mean over the four formats.
"""

import argparse
from collections.abc import Callable
from itertools import product
from pathlib import Path
from statistics import fmean

import formatmix
from formatmix.records import LETTERS, Message, Row, Variant
from formatmix.store import write_folder

_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
_RATES = (3e-4, 1e-3, 3e-3, 1e-2)
_WORDINGS: dict[str, Callable[[str, str], str]] = {
    "letter": lambda letter, option: letter,
    "letter-and-option": lambda letter, option: f"{letter}. {option}",
    "option-and-letter": lambda letter, option: f"{option} ({letter})",
}


def _reworded(row: Row, variant: Variant, wording: str) -> Row:
    if variant.options is None:
        return row
    target = _WORDINGS[wording](variant.answer, variant.options[LETTERS.index(variant.answer)])
    return row.model_copy(update={"messages": (row.messages[0], Message(role="assistant", content=target))})


def _try(sciq: Path, out: Path, wording: str, rate: float) -> str:
    corpus = formatmix.build(sciq / "train.json", out / "corpus", test=[sciq / "valid.json"], limit=200)
    variants = {variant.id: variant for variant in corpus.variants()}
    mix = formatmix.mix(corpus, "full", out / "mix", paraphrases=1)
    rows = [_reworded(row, variants[row.variant_id], wording) for row in mix.rows()]
    write_folder(out / "reworded", mix.manifest, {"train.jsonl": rows})
    formatmix.train(out / "reworded", _MODEL, out / "model", recipe=formatmix.Recipe(learning_rate=rate))
    metrics = formatmix.evaluate(corpus, str(out / "model"), out / "run", max_tokens=32, lazy=True).metrics
    accuracy = {name: figure["value"] for name, figure in metrics["accuracy"].items()}
    figures = accuracy | {"mean": fmean(accuracy.values()), "pass^4": metrics["pass_all"]["value"]}
    return f"{wording} at {rate:g}: " + ", ".join(f"{name} {100 * value:.1f}" for name, value in figures.items())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sciq", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--wordings", nargs="+", choices=_WORDINGS, default=list(_WORDINGS))
    parser.add_argument("--rates", nargs="+", type=float, default=_RATES)
    options = parser.parse_args()
    for wording, rate in product(options.wordings, options.rates):
        print(_try(options.sciq, options.out / f"{wording}-{rate:g}", wording, rate), flush=True)
