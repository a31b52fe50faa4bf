"""One interface for training in a single process and in the several that torchrun starts."""

import logging
import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import torch
from torch import Tensor, distributed, nn
from torch.nn.parallel import DistributedDataParallel

from formatmix.core.errors import InputError
from formatmix.core.progress import log
from formatmix.training.loss import decoder_layers

# The others wait while the leading process writes a checkpoint, which for a large model outlasts torch's default.
_PATIENCE = timedelta(hours=1)


@dataclass(frozen=True)
class World:
    """The processes that train together, as one of them sees it."""

    device: torch.device
    rank: int = 0
    size: int = 1

    @property
    def leads(self) -> bool:
        """Whether this is the one process that writes files and shows progress."""
        return self.rank == 0

    def spread(self, model: Any, how: str) -> nn.Module:
        """Move the model to the device, and return what to call. Gradients are then averaged over the processes."""
        if self.size > 1 and how == "fsdp":
            return self._shard(model)
        placed: nn.Module = model.to(self.device)
        if self.size == 1:
            return placed
        # A model with other parts, such as a vision tower, has weights that text never reaches.
        return DistributedDataParallel(placed, find_unused_parameters=bool(model.config.sub_configs))

    def _shard(self, model: Any) -> nn.Module:
        from torch.distributed.device_mesh import init_device_mesh
        from torch.distributed.fsdp import fully_shard

        mesh = init_device_mesh(self.device.type, (self.size,))
        for module in (*reversed(decoder_layers(model)), model):
            for parameter in module.parameters():
                if parameter.requires_grad and parameter.dtype != torch.float32:
                    parameter.data = parameter.data.float()
            fully_shard(module, mesh=mesh)
        sharded: nn.Module = model
        return sharded

    def each(self, value: float) -> list[float]:
        """Every process's value, by rank. It returns once all have called it."""
        if self.size == 1:
            return [value]
        values = torch.zeros(self.size, dtype=torch.float64, device=self.device)
        values[self.rank] = value
        distributed.all_reduce(values)
        return values.tolist()

    def wait_for_all(self) -> None:
        self.each(0)

    def gather(self, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
        """The tensors whole and on the CPU, in the leading process. Every process must call it."""
        wholes = ((name, whole(tensor.detach())) for name, tensor in tensors.items())
        return {name: tensor.cpu() for name, tensor in wholes if self.leads}


@contextmanager
def join(device: torch.device) -> Iterator[World]:
    """Join the processes that torchrun started, if it did."""
    if "RANK" not in os.environ or int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield World(device)
        return
    if device.type == "cuda":
        device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))
        if device.index >= torch.cuda.device_count():
            raise InputError(f"torchrun started more processes than the {torch.cuda.device_count()} GPU(s) here")
        torch.cuda.set_device(device)
    distributed.init_process_group("nccl" if device.type == "cuda" else "gloo", timeout=_PATIENCE)
    world, level = World(device, distributed.get_rank(), distributed.get_world_size()), log.level
    try:
        if not world.leads:
            log.setLevel(logging.ERROR)
        yield world
    finally:
        log.setLevel(level)
        distributed.destroy_process_group()


def without_sync(model: nn.Module) -> AbstractContextManager[Any]:
    """Let gradients accumulate in each process. FSDP does not: unshared gradients would undo its saving."""
    return model.no_sync() if isinstance(model, DistributedDataParallel) else nullcontext()


def whole(tensor: Tensor) -> Tensor:
    return tensor.full_tensor() if hasattr(tensor, "full_tensor") else tensor


def share_of(tensor: Tensor, like: Any) -> Tensor:
    """This process's share of a whole tensor, cut and placed as a parameter is."""
    if not hasattr(like, "device_mesh"):
        return tensor.to(like.device, copy=True)
    from torch.distributed.tensor import distribute_tensor

    return distribute_tensor(tensor.clone(), like.device_mesh, like.placements, src_data_rank=None)
