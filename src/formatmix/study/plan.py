"""What a study will do: its trials, their folders and their sizes."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePath
from typing import cast

from formatmix.core.errors import InputError
from formatmix.core.prose import counted
from formatmix.core.records import PARAPHRASES, Item
from formatmix.formats import FORMATS
from formatmix.mixing.choosing import CONTROLS, PARTIAL, Strategy, default_fraction, refuse_canaries
from formatmix.mixing.settings import MixSettings
from formatmix.regression.forgetting.guard import guard_requests
from formatmix.statistics.intervals import smallest_detectable_difference
from formatmix.study.settings import Study

# The smallest detectable difference depends on how many items change at all, which is unknown beforehand.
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
    """Every arm at the first seed, then at the next. Only the later seeds appear in the trials' names."""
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
    """A distinct, plain folder name for each model or bank, made from the shortest end of its path that will do."""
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


def describe_work(study: Study, items: Sequence[Item], other_prompts: int) -> list[str]:
    """The sentences that a study prints before it starts. `other_prompts` are those of the banks of `--transfer`."""
    trials = trials_of(study)
    train = [item for item in items if item.split == "train"]
    test = [item for item in items if item.split == "test"]
    rows = {trial.name: _expected_rows(study, trial, train) for trial in trials}
    # A question that the model never answers rightly gets no row.
    at_most = "at most " if _mix_settings(study).own_targets else ""
    first_seed = [trial for trial in trials if trial.seed == trials[0].seed]
    arms = ", ".join(f"{trial.name} ({at_most}{rows[trial.name]:,} rows)" for trial in first_seed)

    models = len(trials) + 1
    # Each test item is asked once more for its first letter.
    prompts = models * (_formats_asked(test) * PARAPHRASES + len(test) + other_prompts)
    if "targeted" in study.arms:
        prompts += _formats_asked(train) * PARAPHRASES
    guard_prompts = models * len(guard_requests(study.guard))
    return [
        f"Corpus: {'at most ' if study.build.pool else ''}{len(train):,} training and {len(test):,} test items.",
        f"Arms: {arms}; seeds: {len(trials) // len(first_seed)}; models: {len(study.model)}.",
        f"For each model: {len(trials)} to train, on {at_most}{sum(rows.values()):,} rows in all,"
        f" and at most {prompts:,} prompts to ask, with {guard_prompts:,} more for the guard.",
        _detectable_difference(len(test)),
    ]


def _mix_settings(study: Study) -> MixSettings:
    return replace(study.mix, model=study.model[0])


def _formats_asked(items: Iterable[Item]) -> int:
    return sum(len(item.formats or FORMATS) for item in items)


def _expected_rows(study: Study, trial: Trial, train: Sequence[Item]) -> int:
    mixing = _mix_settings(study)
    sized_as = largest(trials_of(study), trial.seed) if trial.strategy in CONTROLS else None
    expanded = round((sized_as or trial).expanded_share * len(train))
    other_formats_per_item = _formats_asked(train) / len(train) - 1
    questions = (len(train) + expanded * other_formats_per_item) * mixing.paraphrases
    if mixing.own_targets and mixing.paraphrases < PARAPHRASES:
        # An expanded item gets a true and a false statement, which may add a row.
        questions += expanded
    share_of_questions = (1 - mixing.replay_share) * (1 - mixing.blend_ratio if mixing.blend else 1)
    return round(questions / share_of_questions)


def _detectable_difference(test_items: int) -> str:
    headline = f"pass^{len(FORMATS)}"
    smallest = smallest_detectable_difference(test_items, _CHANGED_SHARE)
    if smallest is None:
        return f"With {counted(test_items, 'test item')}, a difference in {headline} is unlikely to be significant."
    return (
        f"With {test_items:,} test items, a difference in {headline} of about {100 * smallest:.1f} points is"
        f" significant four times in five, if at most {max(_CHANGED_SHARE, smallest):.0%} of the items change."
    )
