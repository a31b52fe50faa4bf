"""Compare arms on SciQ's validation items, by the rules alone and without replay. The test items play no part.

python studies/sciq/choose.py SCIQ_FOLDER OUT [ARM ...]
"""

import argparse
from pathlib import Path

import formatmix

_MODEL = "ibm-granite/granite-4.0-350m"
_ITEMS = 250
_ASKING = {"judges": ["none"], "max_tokens": 48}
_ARMS = ("full", "random", "targeted")


def _in_points(change: dict) -> str:
    value, low, high = (100 * change[key] for key in ("value", "low", "high"))
    return f"{value:+.1f} [{low:+.1f}, {high:+.1f}]"


def _tuned_run(corpus: formatmix.Corpus, arm: str, out: Path) -> formatmix.Run:
    ranking = {}
    if arm == "targeted":
        ranking["base"] = formatmix.evaluate(corpus, _MODEL, out / "base-on-train", split="train", **_ASKING).path
    how = {"paraphrases": 1, "replay_ratio": 0, "max_tokens": _ASKING["max_tokens"], **ranking}
    mix = formatmix.mix(corpus, arm, out / "mixes" / arm, model=_MODEL, **how)
    formatmix.train(mix, _MODEL, out / "models" / arm)
    return formatmix.evaluate(corpus, out / "models" / arm, out / "runs" / arm, lazy=True, **_ASKING)


def _compare(sciq: Path, out: Path, arms: list[str]) -> None:
    corpus = formatmix.build(sciq / "train.json", out / "corpus", test=[sciq / "valid.json"], limit=_ITEMS)
    first, *others = (_tuned_run(corpus, arm, out) for arm in arms)
    for arm, run in zip(arms[1:], others, strict=True):
        change = formatmix.compare([first, run])["pairs"][0]["pass_all"]
        print(f"{arm}: pass^4 {_in_points(change)} from {arms[0]}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sciq", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("arms", nargs="*", metavar="ARM", help=f"by default {', '.join(_ARMS)}")
    options = parser.parse_args()
    _compare(options.sciq, options.out, options.arms or list(_ARMS))
