"""What a study will do: its trials, their folders and their sizes."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePath
from typing import cast

from formatmix.core.errors import InputError
from formatmix.core.records import PARAPHRASES, Item
from formatmix.formats import FORMATS
from formatmix.mixing.choosing import CONTROLS, PARTIAL, Strategy, default_fraction, refuse_canaries
from formatmix.regression.forgetting.guard import guard_requests
from formatmix.statistics.intervals import smallest_detectable_difference
from formatmix.study.settings import Study

# The smallest clear difference depends on how many items change at all, which is unknown beforehand.
_CHANGED_SHARE = 0.1


@dataclass(frozen=True)
class Trial:
    """One arm at one seed: a mix, a tuned model and its runs, each in a folder of this name."""

    name: str
    strategy: Strategy
    fraction: float | None
    seed: int

    @property
    def expanded_share(self) -> float:
        return 1.0 if self.strategy in ("full", "manners") else self.fraction or 0.0


def trials_of(study: Study) -> list[Trial]:
    """Seed by seed, so that a study stopped early has every arm. The first seed adds nothing to a name."""
    fractions = study.fraction or (default_fraction(study.build.expand),)
    seeds = study.seeds or (study.build.seed,)
    trials = []
    for seed in seeds:
        for strategy in study.arms:
            for fraction in fractions if strategy in PARTIAL else (None,):
                name = strategy + (f"-{fraction:g}" if fraction is not None and len(fractions) > 1 else "")
                name += f"-seed{seed}" if seed != seeds[0] else ""
                trials.append(Trial(name, cast(Strategy, strategy), fraction, seed))
    return trials


def largest(trials: Iterable[Trial], seed: int) -> Trial | None:
    """The trial whose size the controls of this seed take."""
    others = (trial for trial in trials if trial.seed == seed and trial.strategy not in CONTROLS)
    return max(others, key=lambda trial: trial.expanded_share, default=None)


def folder_names(specs: Sequence[str]) -> list[str]:
    """A distinct, plain folder name for each model or bank, from as little of its end as will do."""
    parts = [PurePath(spec).parts for spec in specs]
    for depth in range(1, max(map(len, parts), default=1) + 1):
        names = [re.sub(r"[^\w.-]+", "-", "-".join(each[-depth:])).strip(".-") for each in parts]
        if all(names) and len(set(names)) == len(names):
            return names
    return [str(number) for number in range(1, len(specs) + 1)]


def check_items(items: Sequence[Item]) -> None:
    """Refuse a corpus that cannot carry a study."""
    for split in ("train", "test"):
        if not any(item.split == split for item in items):
            raise InputError(
                f"none of the {len(items):,} usable items falls in the {split} split:"
                " give more items, or another --limit or --test-fraction"
            )
    refuse_canaries(item for item in items if item.split == "train")


def describe_work(study: Study, items: Sequence[Item], transfer_items: int) -> list[str]:
    trials = trials_of(study)
    test = sum(item.split == "test" for item in items)
    train = len(items) - test
    asked = Counter[str | None]()
    for item in items:
        asked[item.split] += len(item.formats or FORMATS)
    mixing = replace(study.mix, model=study.model[0])

    def rows(trial: Trial) -> int:
        sized_as = largest(trials, trial.seed) if trial.strategy in CONTROLS else None
        expanded = round((sized_as or trial).expanded_share * train)
        other_verdicts = expanded if mixing.own_targets and mixing.paraphrases < PARAPHRASES else 0
        questions = (train + expanded * (asked["train"] / train - 1)) * mixing.paraphrases + other_verdicts
        return round(questions / (1 - mixing.replay_share) / (1 - mixing.blend_ratio if mixing.blend else 1))

    each_model = asked["test"] * PARAPHRASES + transfer_items
    prompts = (len(trials) + 1) * each_model + ("targeted" in study.arms) * asked["train"] * PARAPHRASES
    ordinary = (len(trials) + 1) * len(guard_requests(study.guard))
    at_most = "at most " if mixing.own_targets else ""
    first_seed = [trial for trial in trials if trial.seed == trials[0].seed]
    smallest = smallest_detectable_difference(test, _CHANGED_SHARE)
    return [
        f"Corpus: {'at most ' * bool(study.build.pool)}{train:,} training and {test:,} test items.",
        f"Arms: {', '.join(f'{trial.name} ({at_most}{rows(trial):,} rows)' for trial in first_seed)};"
        f" seeds: {len(trials) // len(first_seed)}; models: {len(study.model)}.",
        f"For each model: {len(trials)} to train, on {at_most}{sum(map(rows, trials)):,} rows in all,"
        f" and at most {prompts:,} prompts to ask, with {ordinary:,} more for the guard.",
        f"With {test:,} test items no difference in pass^{len(FORMATS)} can be clear."
        if smallest is None
        else f"With {test:,} test items, a difference in pass^{len(FORMATS)} needs about {100 * smallest:.1f} points"
        f" to be clear four times in five, if at most {max(_CHANGED_SHARE, smallest):.0%} of the items change.",
    ]
