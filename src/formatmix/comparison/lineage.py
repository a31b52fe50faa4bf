"""Which model was tuned from which.

Only a tuned model can have a regression, or items that training fixed. And only unrelated models are separate
witnesses against an item, since a tuned model inherits the mistakes of its base.
"""

from collections.abc import Mapping, Sequence

from formatmix.evaluation.arms import Arm, training_of
from formatmix.evaluation.finding_runs import step_of
from formatmix.regression.forgetting.stored import RunGuard
from formatmix.storage.folders import Run


def _weights(run: Run) -> str:
    """The fingerprint of a local model's weights. An adapter's is its own, a plus sign, and that of its base."""
    return str(run.manifest.settings.identity.get("weights") or "")


def _origin(run: Run) -> str:
    """The name of the model that training started from, or else of the run's own model."""
    training = training_of(run)
    return training.settings.model if training else run.manifest.settings.model


def _records_its_base(tuned: Run, base: Run) -> bool:
    if _weights(base) and _weights(tuned).endswith(f"+{_weights(base)}"):
        return True
    training = training_of(tuned)
    if training is None or (training_of(base) and _origin(base) == _origin(tuned)):
        return False
    return training.settings.model == base.manifest.settings.model or training.inputs.model == _weights(base) != ""


def bases_of(runs: Sequence[Run], arms: Sequence[Arm], guards: Sequence[RunGuard]) -> dict[Arm, Arm | None]:
    """For each arm, the arm that it was tuned from, where that is among them.

    The runs may record it, through the training, an adapter or a check for forgetting. Otherwise the user's names
    decide: a run named `base` is the base of all the others, and checkpoints descend from the run that precedes them.
    """
    run_of = {arm: runs[arm.members[0]] for arm in arms}
    named_base = next((arm for arm in arms if "base" in (arm.name.lower(), run_of[arm].name)), None)
    steps = {arm: step_of(run) for arm, run in run_of.items()}
    earliest = min(arms, key=lambda arm: (steps[arm] is not None, steps[arm] or 0))

    def base_of(tuned: Arm) -> Arm | None:
        guarded = {guard.base for guard in guards if guard.tuned in tuned.members}
        for arm in arms:
            if arm != tuned and (guarded & set(arm.members) or _records_its_base(run_of[tuned], run_of[arm])):
                return arm
        base = named_base or (earliest if steps[tuned] is not None else None)
        return base if base != tuned else None

    return {arm: base_of(arm) for arm in arms}


def unrelated(runs: Sequence[Run], bases: Mapping[Arm, Arm | None]) -> list[Arm]:
    """One arm for each family of models. A model that was asked in two ways is one family."""
    families: dict[str, Arm] = {}
    for arm, base in sorted(bases.items(), key=lambda pair: pair[0].name):
        if base is None:
            families.setdefault(_origin(runs[arm.members[0]]), arm)
    return list(families.values())
