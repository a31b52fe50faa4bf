"""Compare training recipes with the format-only control, on SciQ's validation items. The test items play no part.

python studies/sciq/choose.py SCIQ_FOLDER OUT MODEL [RECIPE ...]
"""

import argparse
from pathlib import Path

import formatmix

# Each recipe's settings for `run`, where they differ from the defaults.
_RECIPES = {
    "default": {},
    "faster": {"learning_rate": 1e-3},
    "slower": {"learning_rate": 3e-4},
    "two-epochs": {"epochs": 2},
    "gold": {"targets": "gold", "row_weight": "tokens"},
}


def _in_points(change: dict) -> str:
    value, low, high = (100 * change[key] for key in ("value", "low", "high"))
    return f"{value:+.1f} [{low:+.1f}, {high:+.1f}]"


def _compare(sciq: Path, out: Path, model: str, recipes: list[str], items: int) -> None:
    for name in recipes:
        # The studies share the reply cache, so the base model is asked only once.
        results = formatmix.run(
            sciq / "train.json",
            test=[sciq / "valid.json"],
            limit=items,
            model=model,
            arms=["full", "manners"],
            transfer="none",
            out=out / name,
            **_RECIPES[name],
        )
        comparison = results[model]["comparison"]
        gain, beyond = comparison["pairs"][0]["pass_all"], comparison["beyond_manners"]["full"]["pass_all"]
        print(f"{name}: pass^4 {_in_points(gain)} from the base, {_in_points(beyond)} from the control", flush=True)
        for regression in comparison["losses"]:
            print(f"  {regression['sentence']}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sciq", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("model")
    parser.add_argument("recipes", nargs="*", metavar="RECIPE", help=f"by default all: {', '.join(_RECIPES)}")
    parser.add_argument("--items", type=int, default=600, help="how many items to train on, and to score")
    options = parser.parse_args()
    if unknown := set(options.recipes) - set(_RECIPES):
        parser.error(f"unknown recipe: {', '.join(sorted(unknown))}")
    _compare(options.sciq, options.out, options.model, options.recipes or list(_RECIPES), options.items)
