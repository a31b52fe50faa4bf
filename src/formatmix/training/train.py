"""Fine-tune a model on a mix. Importing this module loads no torch, and neither does a result that is already there."""

import os
from pathlib import Path

from formatmix.folders import Mix
from formatmix.models.local.weights import locate
from formatmix.progress import log
from formatmix.store import StrPath, check_out
from formatmix.training.job import Job
from formatmix.training.recipe import Recipe

__all__ = ["Recipe", "train"]

_DEFAULT_RECIPE = Recipe()


def train(
    mix: StrPath,
    model: StrPath,
    out: StrPath,
    *,
    full: bool = False,
    seed: int = 0,
    recipe: Recipe = _DEFAULT_RECIPE,
    device: str | None = None,
    dtype: str | None = None,
    revision: str | None = None,
    thinking: bool | None = None,
) -> Path:
    """Train a LoRA adapter, or with `full` every weight, and return the folder that holds the result.

    `model` is a hub id or a folder. An interrupted run resumes, and a finished one returns at once.
    """
    folder = Path(out)
    check_out(folder, "model")
    job = Job(Mix(mix), locate(os.fspath(model), revision), folder, full, seed, recipe, device, dtype, thinking)
    if job.is_done():
        log.info("%s already holds this model", folder)
        return folder
    device, dtype = job.hardware()

    from formatmix.training.fit import fit

    fit(job, device, dtype)
    return folder
