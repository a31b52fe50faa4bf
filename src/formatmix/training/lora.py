"""Low-rank adapters on a model's linear layers, saved in the layout that peft reads.

peft's own layers scale and add the adapter's output in separate passes over the activations. These add it inside
the matrix product, forwards and backwards.
"""

import json
import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save_file
from torch import Tensor, nn
from transformers.pytorch_utils import Conv1D

from formatmix.core.errors import InputError
from formatmix.pretrained.loading import decoder_linear_layers

_SCALE = 2


class _AdaptedProduct(torch.autograd.Function):
    """x @ (weight + scale * up @ down).T + bias, for a frozen weight and bias."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None, down: Tensor, up: Tensor) -> Tensor:
        down, up = down.to(x.dtype), up.to(x.dtype)
        narrow = x @ down.T
        ctx.save_for_backward(x, weight, down, up, narrow)
        return nn.functional.linear(x, weight, bias).addmm_(narrow, up.T, alpha=_SCALE)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, None, None, Tensor, Tensor]:
        x, weight, down, up, narrow = ctx.saved_tensors
        grad_narrow = (grad @ up).mul_(_SCALE)
        grad_up = (narrow.T @ grad).mul_(_SCALE).T
        grad_x = (grad @ weight).addmm_(grad_narrow, down) if ctx.needs_input_grad[0] else None
        return grad_x, None, None, grad_narrow.T @ x, grad_up


class Adapted(nn.Module):
    """A frozen linear layer with an adapter, which is kept in float32 and starts at no change."""

    def __init__(self, base: nn.Linear, rank: int, generator: torch.Generator) -> None:
        super().__init__()
        self.weight, self.bias = base.weight, base.bias
        self.transposed = isinstance(base, Conv1D)
        self.enabled = True
        outputs, inputs = self._matrix().shape
        down = (2 * torch.rand(rank, inputs, generator=generator) - 1) / math.sqrt(inputs)
        self.lora_A = nn.Parameter(down.to(base.weight.device))
        self.lora_B = nn.Parameter(torch.zeros(outputs, rank, device=base.weight.device))

    def _matrix(self) -> Tensor:
        return self.weight.T if self.transposed else self.weight

    def forward(self, x: Tensor) -> Tensor:
        if not self.enabled:
            return nn.functional.linear(x.to(self.weight.dtype), self._matrix(), self.bias)
        rows = x.reshape(-1, x.shape[-1]).to(self.weight.dtype)
        product: Tensor = _AdaptedProduct.apply(rows, self._matrix(), self.bias, self.lora_A, self.lora_B)  # type: ignore[no-untyped-call]
        return product.view(*x.shape[:-1], -1)


def add_adapters(model: Any, rank: int, seed: int) -> None:
    """Freeze the model and adapt each linear layer of its text decoder but the projection to the vocabulary."""
    model.requires_grad_(False)
    generator = torch.Generator().manual_seed(seed % 2**63)
    layers = decoder_linear_layers(model)
    if not layers:
        raise InputError(f"{model.name_or_path} has no plain linear layers to adapt; is it quantised?")
    for name, layer in layers.items():
        model.set_submodule(name, Adapted(layer, rank, generator))


@contextmanager
def as_base(model: nn.Module) -> Iterator[None]:
    """Inside the block the model computes what its base would, without gradients."""
    layers = [layer for layer in model.modules() if isinstance(layer, Adapted)]
    try:
        for layer in layers:
            layer.enabled = False
        with torch.no_grad():
            yield
    finally:
        for layer in layers:
            layer.enabled = True


def save_adapter(model: Any, weights: Mapping[str, Tensor], folder: Path, base: str, revision: str | None) -> None:
    """Write the adapter, whose whole `weights` are given by parameter name."""
    layers = {name: layer for name, layer in model.named_modules() if isinstance(layer, Adapted)}
    rank = next(iter(layers.values())).lora_A.shape[0]
    config = {
        "peft_type": "LORA",
        "task_type": "CAUSAL_LM",
        "base_model_name_or_path": base,
        "revision": revision,
        "r": rank,
        "lora_alpha": _SCALE * rank,
        "lora_dropout": 0.0,
        "bias": "none",
        "fan_in_fan_out": any(layer.transposed for layer in layers.values()),
        "target_modules": _targets(model, set(layers)),
    }
    (folder / "adapter_config.json").write_text(json.dumps(config, indent=2) + "\n")
    tensors = {f"base_model.model.{name}.weight": weight.contiguous() for name, weight in weights.items()}
    save_file(tensors, folder / "adapter_model.safetensors", metadata={"format": "pt"})


def _targets(model: Any, adapted: set[str]) -> list[str]:
    """The short names that servers expect (`q_proj`), unless they would also match a layer that is not adapted.

    peft reads such names as covering fused experts too.
    """
    short = {name.rpartition(".")[2] for name in adapted}
    matched = {name for name, _ in model.named_modules() if name.rpartition(".")[2] in {*short, "experts"}}
    return sorted(short if matched == adapted else adapted)
