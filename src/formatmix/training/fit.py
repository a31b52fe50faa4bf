"""Carry out a training job: load, step through the batches with checkpoints, and write the model."""

import time
from itertools import chain
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError

from formatmix.core.errors import IncompleteError, InputError
from formatmix.core.hashing import digest
from formatmix.core.progress import log, progress
from formatmix.models.local.tree import why_not_exact
from formatmix.pretrained.chat import Chat
from formatmix.pretrained.loading import choose_dtype, load_model
from formatmix.pretrained.saving import save_whole_model
from formatmix.pretrained.weights import context_length, stored_dtype
from formatmix.storage.manifests import ModelManifest, TrainingSummary
from formatmix.storage.stage import Stage
from formatmix.training.data import TrainingSet
from formatmix.training.job import Job
from formatmix.training.learner import Learner
from formatmix.training.lora import add_adapters, save_adapter
from formatmix.training.parallel import World, join
from formatmix.training.recipe import learning_rate_factor
from formatmix.training.tracking import tracking

CHECKPOINT = "checkpoint.pt"
# Checkpoints of a large model are slow to write, so they are spaced to take a twentieth of the time at most.
_WORK_PER_CHECKPOINT = 20


def fit(job: Job, stage: Stage[ModelManifest], device: str, dtype: str) -> None:
    with join(torch.device(device)) as world, torch.enable_grad():
        try:
            _fit(job, stage, world, dtype)
        except torch.OutOfMemoryError:
            raise InputError(
                f"{world.device} ran out of memory: lower --micro-batch-tokens or pass --activation-checkpointing. "
                "The run resumes with either"
            ) from None
        except SafetensorError as error:
            raise IncompleteError(f"cannot write the weights to {job.out}: {error}") from None


def _fit(job: Job, stage: Stage[ModelManifest], world: World, dtype: str) -> None:
    chat = Chat.load(job.base.source, job.base.commit, job.thinking)
    data = TrainingSet(job.mix, chat, context=context_length(job.base.config), max_length=job.recipe.max_length)
    compute_dtype = choose_dtype(dtype, world.device)
    model = _load(job, world, compute_dtype)
    if plain_reason := why_not_exact(model, data.longest):
        log.info("%s is trained on padded rows, which is slower: %s", job.base.source, plain_reason)
    learner = Learner(model, job.recipe, world, dtype=compute_dtype, shared=not plain_reason)
    if world.leads:
        stage.mark_started(job.manifest)
    _run_steps(job, data, learner, world, key=digest(job.manifest.inputs.as_json(), job.deciding_settings, dtype))

    weights = world.gather(_own_tensors(model) if job.recipe.full else learner.parameters)
    summary = TrainingSummary(
        **data.summary(),
        steps=len(learner.losses),
        computed_tokens=learner.computed_tokens,
        path="plain" if plain_reason else "tree",
        plain_reason=plain_reason,
        device=world.device.type,
        dtype=dtype,
        processes=world.size,
        losses=learner.losses,
        base_tensors=None if job.recipe.full else job.base.tensors_hash(),
    )
    if world.leads:
        manifest = job.manifest.model_copy(update={"summary": summary})
        stage.publish(manifest, lambda folder: _write(job, model, chat, weights, folder))
        (job.out / CHECKPOINT).unlink(missing_ok=True)
    world.wait_for_all()


def _load(job: Job, world: World, dtype: torch.dtype) -> Any:
    is_sharded = world.size > 1 and job.recipe.parallel == "fsdp"
    if job.recipe.full:
        # Steps at a small rate are lost in 16 bits, so whatever is trained is held in float32. Under FSDP a layer is
        # converted only as it is sharded, or every process would hold the whole model in float32.
        dtype = choose_dtype(stored_dtype(job.base.config), "cpu") if is_sharded else torch.float32
    device = "cpu" if is_sharded else world.device
    model = load_model(job.base.source, revision=job.base.commit, device=device, dtype=dtype)
    if job.recipe.full:
        model.requires_grad_(True)
    else:
        add_adapters(model, job.recipe.rank, job.recipe.seed)
    return model


def _run_steps(job: Job, data: TrainingSet, learner: Learner, world: World, key: str) -> None:
    recipe, checkpoint = job.recipe, job.out / CHECKPOINT
    assert recipe.batch_size is not None
    batches = data.batches(recipe.batch_size, recipe.epochs, recipe.seed)
    learner.resume(checkpoint, key)
    first = len(learner.losses)
    if len(set(world.each(first))) > 1:
        raise InputError(f"the processes see different checkpoints: {job.out} must be on a file system that they share")
    due = time.monotonic() + recipe.checkpoint_seconds
    tracked = tracking(
        recipe.report_to if world.leads else (), job.out, job.deciding_settings | {"mix": job.mix.fingerprint}
    )
    with tracked as trackers, progress("training", len(batches) - first) as advance:
        for step in range(first, len(batches)):
            try:
                # Full fine-tuning keeps no copy of the base, so it cannot take a KL divergence from it.
                loss, computed = learner.find_gradients(data.examples(batches[step], hold_replayed=not recipe.full))
            except KeyboardInterrupt:
                # Other processes may be in the middle of an exchange, so with several the last checkpoint stands.
                if world.size == 1 and step > first:
                    learner.save(checkpoint, key)
                raise
            learning_rate = recipe.peak_learning_rate * learning_rate_factor(step, len(batches))
            learner.step(loss, computed, learning_rate)
            trackers.log({"train/loss": loss, "train/learning_rate": learning_rate}, step=step + 1)
            advance(1)
            if world.each(time.monotonic() >= due)[0]:
                started = time.monotonic()
                learner.save(checkpoint, key)
                spacing = _WORK_PER_CHECKPOINT * (time.monotonic() - started)
                due = time.monotonic() + max(recipe.checkpoint_seconds, spacing)


def _own_tensors(model: Any) -> dict[str, torch.Tensor]:
    """The model's state, with a tied weight under its first name only."""
    names = {name for name, _ in chain(model.named_parameters(), model.named_buffers())}
    return {name: tensor for name, tensor in model.state_dict().items() if name in names}


def _write(job: Job, model: Any, chat: Chat, weights: dict[str, torch.Tensor], folder: Path) -> None:
    if job.recipe.full:
        save_whole_model(model, chat, job.base, folder, weights)
    else:
        chat.save(folder)
        save_adapter(model, weights, folder, job.base.source, job.base.commit)
