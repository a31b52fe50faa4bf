"""Which runs repeat one another with another seed."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from pydantic import JsonValue

from formatmix.core.hashing import digest
from formatmix.evaluation.finding_runs import step_of
from formatmix.storage.folders import Run
from formatmix.storage.manifests import ModelManifest

_SEED_SUFFIX = re.compile(r"[-_.]?seed[-_]?\d+$")


@dataclass(frozen=True)
class Arm:
    """One run, or the runs of models that were trained alike with different seeds."""

    name: str
    members: tuple[int, ...]
    """Places in the list of runs."""


def training_of(run: Run) -> ModelManifest | None:
    """The manifest of the run's model, where formatmix trained it."""
    return run.manifest.summary.training


def asking_of(run: Run) -> dict[str, JsonValue]:
    """How the run put its prompts to the model and drew the replies."""
    settings = run.manifest.settings
    return {**settings.sampling, **settings.asking, "samples": settings.samples}


def run_names(runs: Sequence[Run]) -> list[str]:
    """The shortest endings of the runs' paths that tell them apart."""
    paths = [run.path.resolve().parts for run in runs]
    for depth in range(1, max(map(len, paths))):
        names = ["/".join(parts[-depth:]) for parts in paths]
        if len(set(names)) == len(set(paths)):
            break
    return [f"{name} ({place + 1})" if names.count(name) > 1 else name for place, name in enumerate(names)]


def _treatment_and_seeds(run: Run) -> tuple[str, tuple[int, int]] | None:
    training = training_of(run)
    if training is None:
        return None
    mix, settings = training.settings.mix, run.manifest.settings
    recipe, mixing = training.settings.as_json(without=("mix", "seed")), mix.settings.as_json(without=("seed",))
    asked = [asking_of(run), step_of(run), settings.grader, settings.split]
    return digest(recipe, mixing, mix.summary.corpus, asked), (training.settings.seed, mix.settings.seed)


def arms_of(runs: Sequence[Run], names: Sequence[str]) -> list[Arm]:
    """Group runs that differ only in their seeds, unless that would leave nothing to compare."""
    groups: dict[object, list[int]] = {}
    seen = set()
    for place, run in enumerate(runs):
        found = _treatment_and_seeds(run)
        groups.setdefault(found[0] if found and found not in seen else place, []).append(place)
        seen.add(found)
    memberships = list(groups.values()) if len(groups) > 1 else [[place] for place in range(len(runs))]
    arms: list[Arm] = []
    for members in memberships:
        name = " + ".join(names[place] for place in members)
        stems = {_SEED_SUFFIX.sub("", names[place]) for place in members}
        taken = {"", *names, *(arm.name for arm in arms)} - {names[place] for place in members}
        if len(members) > 1 and len(stems) == 1 and not stems & taken:
            name = stems.pop()
        arms.append(Arm(name, tuple(members)))
    return arms
