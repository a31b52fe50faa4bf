"""A model with its optimiser: one step at a time, and checkpoints of all that the next step depends on."""

import math
import pickle
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from formatmix.core.errors import InputError
from formatmix.core.progress import log
from formatmix.pretrained.chat import Example
from formatmix.storage.store import atomic
from formatmix.training.data import divide
from formatmix.training.lora import as_base
from formatmix.training.loss import TargetLoss, recompute_activations
from formatmix.training.parallel import World, share_of, whole, without_sync
from formatmix.training.recipe import Recipe
from formatmix.training.sizes import CPU_MICRO_BATCH_TOKENS, gpu_micro_batch_tokens

_MAX_GRADIENT_NORM = 1.0
# A process with no example of its own computes this at no weight, because the others wait for its gradients.
_FILLER = Example([0, 0], [False, True])


class Learner:
    def __init__(self, model: Any, recipe: Recipe, world: World, *, dtype: torch.dtype, shared: bool) -> None:
        """Train the parameters that require gradients. `dtype` is that of the matrix products."""
        self.losses: list[float] = []
        """The mean loss of each finished step."""
        self.computed_tokens = 0
        self._world = world
        # Dropout stays off: a shared token stands for many, and a resumed run needs no random state.
        model.eval()
        if recipe.activation_checkpointing:
            recompute_activations(model)
        self._loss = TargetLoss(model, recipe, world.device, dtype, shared=shared)
        self._model = world.spread(model, recipe.parallel)
        self._autocast = None if dtype == model.dtype else dtype
        self.parameters = {name: value for name, value in model.named_parameters() if value.requires_grad}
        self._optimiser = torch.optim.AdamW(self.parameters.values(), weight_decay=0, fused=True)
        self._budget = recipe.micro_batch_tokens or self._default_micro_batch_tokens(model, recipe, dtype)

    def _default_micro_batch_tokens(self, model: Any, recipe: Recipe, dtype: torch.dtype) -> int:
        world = self._world
        if world.device.type != "cuda":
            return CPU_MICRO_BATCH_TOKENS
        # Memory that torch has reserved but does not use counts as free.
        torch.cuda.empty_cache()
        free_bytes, _ = torch.cuda.mem_get_info(world.device)
        trained_weights = sum(parameter.numel() for parameter in self.parameters.values())
        if recipe.parallel == "fsdp":
            trained_weights //= world.size
        config = model.config.get_text_config().to_dict()
        tokens = gpu_micro_batch_tokens(config, free_bytes, trained_weights, dtype.itemsize)
        # Every process must divide a batch in the same way.
        return int(min(world.each(tokens)))

    def find_gradients(self, batch: Sequence[Example]) -> tuple[float, int]:
        """Set the gradients of the weighted mean loss over the batch's target tokens, however the batch is divided.

        Returns that loss and the number of tokens computed. No weight changes, so it may be interrupted.
        """
        world, total_weight = self._world, sum(self._loss.weights(batch))
        micro_batches = divide(self._loss.costs(batch), self._budget, world.size)
        own = micro_batches[world.rank :: world.size]
        total, computed = 0.0, 0
        self._optimiser.zero_grad()
        for number, examples in enumerate(own, 1):
            if not examples and world.size == 1:
                continue
            # The processes exchange their gradients only after the last micro-batch.
            with nullcontext() if number == len(own) else without_sync(self._model):
                base = self._base_predictions(examples, batch)
                with self._in_dtype():
                    loss, tokens = self._loss.total(self._model, examples or [_FILLER], base)
                loss = loss * bool(examples)  # The filler counts for nothing.
                # The processes' gradients are averaged, and their sum is wanted.
                (loss * world.size / total_weight).backward()  # type: ignore[no-untyped-call]
            total, computed = total + loss.item(), computed + tokens
        return sum(world.each(total)) / total_weight, round(sum(world.each(computed)))

    def _in_dtype(self) -> torch.autocast:
        return torch.autocast(self._world.device.type, self._autocast, enabled=self._autocast is not None)

    def _base_predictions(self, examples: Sequence[Example], batch: Sequence[Example]) -> Tensor | None:
        """The base model's predictions for the replayed examples. If one process makes this pass, all must."""
        if not any(example.held for example in (batch if self._world.size > 1 else examples)):
            return None
        with as_base(self._model), self._in_dtype():
            return self._loss.predictions(self._model, [one for one in examples if one.held] or [_FILLER])

    def step(self, loss: float, computed: int, rate: float) -> None:
        """Move the weights along the gradients that were just found."""
        norm = whole(torch.nn.utils.clip_grad_norm_(self.parameters.values(), _MAX_GRADIENT_NORM)).item()
        if not math.isfinite(loss + norm):
            raise InputError(
                f"the loss or its gradient is not finite at step {len(self.losses) + 1}: "
                + ("lower --learning-rate" if self.losses else "the model's weights may be damaged")
            )
        self._optimiser.param_groups[0]["lr"] = rate
        self._optimiser.step()
        self.losses.append(loss)
        self.computed_tokens += computed

    def save(self, path: Path, key: str) -> None:
        """Write a checkpoint that any number of processes can resume. `key` identifies the run's settings."""
        tensors: dict[str, Tensor] = {}
        for name, parameter in self.parameters.items():
            tensors[f"weight/{name}"] = parameter
            tensors |= {f"{part}/{name}": value for part, value in self._optimiser.state[parameter].items()}
        tensors = self._world.gather(tensors)
        if not self._world.leads:
            return
        try:
            with atomic(path) as file:
                torch.save({"key": key, "losses": self.losses, "computed": self.computed_tokens, **tensors}, file)
        except RuntimeError as error:
            # torch hides a full disk or a Ctrl-C behind its failure to close the archive.
            raise error.__context__ or error from None

    def resume(self, path: Path, key: str) -> None:
        """Resume from the checkpoint, if there is one with this key."""
        try:
            saved = torch.load(path, mmap=True, weights_only=True)
        except FileNotFoundError:
            return
        except (OSError, RuntimeError, pickle.UnpicklingError):
            log.warning("%s cannot be read; starting again", path)
            return
        if saved["key"] != key:
            log.info("%s belongs to other inputs or settings; starting again", path)
            return
        for name, parameter in self.parameters.items():
            with torch.no_grad():
                parameter.copy_(share_of(saved[f"weight/{name}"], parameter))
            if f"step/{name}" in saved:
                self._optimiser.state[parameter] = {
                    "step": saved[f"step/{name}"].to(parameter.device, copy=True),
                    **{part: share_of(saved[f"{part}/{name}"], parameter) for part in ("exp_avg", "exp_avg_sq")},
                }
        self.losses, self.computed_tokens = saved["losses"], saved["computed"]
        log.info("resuming after step %s", f"{len(self.losses):,}")
