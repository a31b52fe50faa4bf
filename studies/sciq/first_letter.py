"""Show what a training target that disobeys its prompt does to a model, beside the default targets.

python studies/sciq/first_letter.py SCIQ_FOLDER OUT
"""

import argparse
import json
from collections.abc import Sequence
from pathlib import Path

import formatmix
from formatmix.core.records import LETTERS, Variant
from formatmix.mixing.targets import Target

_MODEL = "ibm-granite/granite-4.0-350m"
_TRAINING_ITEMS, _TEST_ITEMS = 150, 250
_MIX = {"model": _MODEL, "paraphrases": 1, "max_tokens": 48, "replay_max_tokens": 160}


class _SpelledOut:
    """A mix's own targets, but with `Lima (B)` where the prompt asks for the letter."""

    def __init__(self, mix: formatmix.Mix) -> None:
        self._texts = {row.variant_id: row.messages[-1].content for row in mix.rows()}

    def _text(self, variant: Variant) -> str | None:
        if variant.format == "mcq" and variant.options:
            return f"{variant.options[LETTERS.index(variant.answer)]} ({variant.answer})"
        return self._texts.get(variant.id)

    async def targets(self, variants: Sequence[Variant]) -> dict[str, Target]:
        return {variant.id: Target(self._text(variant), "spelled out") for variant in variants}


def _study(sciq: Path, out: Path) -> None:
    corpus = formatmix.build(sciq / "train.json", out / "corpus", limit=_TRAINING_ITEMS, test_fraction=0)
    default = formatmix.mix(corpus, "full", out / "mixes/default", **_MIX)
    spelled_out = formatmix.mix(corpus, "full", out / "mixes/spelled-out", target_maker=_SpelledOut(default), **_MIX)
    test = out / "test.json"
    test.write_text(json.dumps(json.loads((sciq / "test.json").read_bytes())[:_TEST_ITEMS]))

    asking = {"as_is": True, "first_letter": True, "max_tokens": 1, "judges": ["none"]}
    runs = [formatmix.evaluate(test, _MODEL, out / "runs/base", **asking)]
    for name, mix in (("default", default), ("spelled-out", spelled_out)):
        tuned = formatmix.train(mix, _MODEL, out / "models" / name)
        runs.append(formatmix.evaluate(test, tuned, out / "runs" / name, **asking))
        guard = formatmix.guard(_MODEL, tuned, out / "guards" / name, guard_limit=32, guard_max_tokens=24)
        print(name, guard.result.answer_form, guard.result.verdict["reasons"])
    for pair in formatmix.compare(runs)["pairs"]:
        print(pair["after"], pair["first_letter"])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sciq", type=Path)
    parser.add_argument("out", type=Path)
    _study(**vars(parser.parse_args()))
