"""Fine-tune a model on a mix. Importing this module loads no torch, and neither does a result that is already there."""

import os
from contextlib import nullcontext
from dataclasses import replace
from os import fspath
from pathlib import Path
from typing import Any

from formatmix.core.progress import log
from formatmix.core.settings import settings_of, takes
from formatmix.models.session import Session
from formatmix.models.settings import SessionSettings
from formatmix.pretrained.weights import locate
from formatmix.storage.commands import repeat_command
from formatmix.storage.folders import Mix
from formatmix.storage.manifests import ModelManifest
from formatmix.storage.stage import Stage
from formatmix.storage.store import StrPath
from formatmix.training.job import Job, TrainSettings


def train_command(mix: StrPath, model: StrPath, out: StrPath, settings: TrainSettings, session: Session) -> str:
    shared = session.settings
    hardware = SessionSettings(config=shared.config, device=shared.device, dtype=shared.dtype)
    return repeat_command(["train", mix, "--model", model, "--out", out], settings, hardware)


def leads() -> bool:
    """Whether this is the only process of the training, or the first of those that torchrun started."""
    return os.environ.get("RANK", "0") == "0"


@takes(TrainSettings)
def train(mix: StrPath, model: StrPath, out: StrPath, *, session: Session | None = None, **settings: Any) -> Path:
    """Train a LoRA adapter, or with `full` every weight. An interrupted run resumes; a finished one returns at once.

    Args:
        mix: A folder that `mix` wrote.
        model: A hub id, a folder or a name that the session's config defines.
        out: The folder to write.
        session: The models' definitions, the device and the dtype.
        **settings: The flags of `formatmix train`, with underscores. Those of `Recipe` may be given as one.

    Returns:
        The folder that holds the result, which `evaluate` takes as a model.

    Example:
        >>> tuned = train("mix", "HuggingFaceTB/SmolLM2-360M-Instruct", "tuned", recipe=Recipe(epochs=2))
    """
    how, folder, session = settings_of(TrainSettings, settings), Path(out), session or Session()
    stage = Stage(folder, ModelManifest, overwrite=how.overwrite)
    options = session.options(fspath(model))
    base = locate(session.model(model).weights, options.revision)
    command = train_command(mix, model, out, how, session)
    thinking = options.thinking if how.thinking is None else how.thinking
    recipe = replace(how.recipe, dtype=how.recipe.dtype or options.dtype).for_model(base.config)
    data = Mix(mix)
    job = Job(data, base, folder, recipe.for_mix(data.manifest.summary.rows), options.device, thinking, command)
    if stage.is_done(job.manifest):
        log.info("%s already holds this model", folder)
        return folder
    device, dtype = job.hardware()
    from formatmix.training.fit import fit

    with stage if leads() else nullcontext():
        fit(job, stage, device, dtype)
    return folder
