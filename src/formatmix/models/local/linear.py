"""Linear layers whose weights are laid out once for the CPU's matrix kernel, rather than on every call."""

import math
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from formatmix.pretrained.hardware import cpu_flags
from formatmix.pretrained.process import release_freed_memory

_TYPICAL_ROWS = 256
_ROW_STEP = 16
_WORDS_AT_ONCE = 2048
_ROTATED_COLUMNS = 64
# AVX2 adds two products in 16 bits, so the weights keep one bit free: 2 * 255 * 63 still fits.
_LARGEST_WEIGHT, _LARGEST_INPUT = 63, 127

_Product = Callable[[Tensor], Tensor]


def spare_rows(rows: int, step: int = _ROW_STEP) -> int:
    """How many rows round a product up to a multiple of `step`. Fewer than one step stay as they are.

    oneDNN builds and keeps a kernel for each number of rows, at about half a megabyte each. With every number in
    use, a long run's memory grows by a gigabyte.
    """
    return -rows % step if rows > step else 0


def rounded_up(states: Tensor) -> Tensor:
    """[..., row, width], with its spare rows as zeros."""
    spare = spare_rows(states.shape[-2])
    return nn.functional.pad(states, (0, 0, 0, spare)) if spare else states


def has_onednn() -> bool:
    return bool(torch.backends.mkldnn.is_available())  # type: ignore[no-untyped-call]


def can_pack(weight: Tensor) -> bool:
    """Whether oneDNN has a kernel for this weight on this machine."""
    if weight.device.type != "cpu" or not has_onednn():
        return False
    if weight.dtype == torch.bfloat16:
        return bool(torch.ops.mkldnn._is_mkldnn_bf16_supported())
    return weight.dtype == torch.float32


class PackedLinear(nn.Module):
    """`inputs @ weight.T + bias`, without gradients. It keeps the weight only in the layout that its kernel takes."""

    def __init__(self, weight: Tensor, bias: Tensor | None = None, *, int8: "Int8Inputs | None" = None) -> None:
        super().__init__()
        kernel = partial(_int8_product, rounding=int8) if int8 else _fastest_kernel(weight)
        self._product = kernel(weight.detach().contiguous())
        self._bias = None if bias is None else bias.detach()
        self.rounds_rows_up = kernel not in (_mkl_product, _plain_product)

    def forward(self, inputs: Tensor) -> Tensor:
        outputs = self._product(inputs)
        if self._bias is not None:
            outputs += self._bias
        return outputs.view(*inputs.shape[:-1], outputs.shape[-1])


def rounds_rows_up(model: Any) -> bool:
    """Whether the model's products run in oneDNN, and so should be given `spare_rows`."""
    packed = (module for module in model.modules() if isinstance(module, PackedLinear))
    is_16_bit_on_cpu = model.device.type == "cpu" and model.dtype != torch.float32
    return is_16_bit_on_cpu or any(module.rounds_rows_up for module in packed)


def _fastest_kernel(weight: Tensor) -> Callable[[Tensor], _Product]:
    """In float32, MKL is faster than oneDNN on Intel's processors, and mostly slower on others."""
    if weight.dtype != torch.float32 or not torch.backends.mkl.is_available():  # type: ignore[no-untyped-call]
        return _onednn_product
    if "GenuineIntel" in cpu_flags():
        return _mkl_product
    # The exception is one thread with no AVX-512, which MKL would leave unused. Packing then only costs memory.
    return _plain_product if torch.get_num_threads() == 1 and "avx512f" not in cpu_flags() else _onednn_product


def _plain_product(weight: Tensor) -> _Product:
    return lambda inputs: nn.functional.linear(inputs.flatten(0, -2), weight)


def _onednn_product(weight: Tensor) -> _Product:
    packed = torch.ops.mkldnn._reorder_linear_weight(weight, _TYPICAL_ROWS)

    def product(inputs: Tensor) -> Tensor:
        rows = inputs.flatten(0, -2)
        outputs: Tensor = torch.ops.mkldnn._linear_pointwise(rounded_up(rows), packed, None, "none", [], "")
        return outputs[: len(rows)]

    return product


def _mkl_product(weight: Tensor) -> _Product:
    packed = torch.ops.mkl._mkl_reorder_linear_weight(weight, _TYPICAL_ROWS)
    # torch reads only the shape of the plain weight, as long as it is told that the packed one suits these rows.
    shape = weight.new_empty(()).expand(weight.shape)

    def product(inputs: Tensor) -> Tensor:
        rows = inputs.flatten(0, -2)
        outputs: Tensor = torch.ops.mkl._mkl_linear(rows, packed, shape, None, len(rows))
        return outputs

    return product


class Int8Inputs:
    """Rounds the inputs of one model's layers.

    It remembers the last, because queries, keys and values have the same input, as have the two halves of a gated MLP.
    """

    def __init__(self) -> None:
        self._inputs: Tensor | None = None
        self._rounded = (torch.empty(0), torch.empty(0))

    def __call__(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        """The rows as unsigned bytes, in which 128 stands for zero, and each row's scale."""
        if inputs is not self._inputs:
            integers, scales = _quantised(rounded_up(inputs.flatten(0, -2)), _LARGEST_INPUT)
            self._inputs, self._rounded = inputs, (integers.add_(128).to(torch.uint8), scales)
        return self._rounded


def _int8_product(weight: Tensor, rounding: Int8Inputs) -> _Product:
    """Each row of the weight and each token has a scale of its own, so one token does not affect another's product."""
    integers, scales = _quantised(weight.float(), _LARGEST_WEIGHT)
    packed = torch.ops.onednn.qlinear_prepack(integers.to(torch.int8), [_TYPICAL_ROWS, weight.shape[1]])
    scales, zero_points = scales.flatten(), torch.zeros(len(weight), dtype=torch.long)

    def product(inputs: Tensor) -> Tensor:
        if not (rows := inputs.shape[:-1].numel()):
            return inputs.new_empty(0, len(scales))
        unsigned, row_scales = rounding(inputs)
        outputs: Tensor = torch.ops.onednn.qlinear_pointwise(
            unsigned, 1.0, 128, packed, scales, zero_points, None, 1.0, 0, torch.float32, "none", [], ""
        )
        return outputs.mul_(row_scales)[:rows]

    return product


def _quantised(rows: Tensor, largest: int) -> tuple[Tensor, Tensor]:
    """Whole numbers of at most `largest` in size, and each row's scale.

    A language model's activations have a few huge columns, beside which the rest would round to zero. So the columns
    are first rotated in blocks, which evens them out. Weights and inputs are rotated alike, so their product is kept.
    """
    block = math.gcd(rows.shape[-1], _ROTATED_COLUMNS)
    rotated = (rows.reshape(-1, block) @ _hadamard(block)).view(rows.shape)
    sizes = torch.maximum(rotated.amax(-1, keepdim=True), -rotated.amin(-1, keepdim=True))
    scales = sizes.clamp_(min=1e-12) / largest
    return rotated.div_(scales).round_(), scales


@cache
def _hadamard(size: int) -> Tensor:
    """An orthogonal matrix whose entries all have the same size. `size` is a power of two."""
    matrix = torch.ones(1, 1)
    while len(matrix) < size:
        matrix = torch.kron(matrix, torch.tensor([[1.0, 1.0], [1.0, -1.0]]))
    return matrix / math.sqrt(size)


class SlicedHead(nn.Module):
    """The projection to the vocabulary, in slices whose logits fit the CPU's cache."""

    def __init__(self, weight: Tensor) -> None:
        super().__init__()
        self._slices = [PackedLinear(part) for part in torch.split(weight, _WORDS_AT_ONCE)]

    def forward(self, states: Tensor) -> Tensor:
        return torch.cat([project(states) for project in self._slices], dim=-1)

    def best(self, states: Tensor) -> Tensor:
        """The likeliest token after each state, and the first of equals."""
        rows = np.arange(len(states))
        tokens, scores = [], []
        for number, project in enumerate(self._slices):
            # numpy's argmax is vectorised, and torch's is not.
            logits = project(states).float().numpy()
            best = logits.argmax(-1)
            tokens.append(best + number * _WORDS_AT_ONCE)
            scores.append(logits[rows, best])
        return torch.from_numpy(np.array(tokens)[np.argmax(scores, axis=0), rows])


def pack_model(model: Any, *, int8: bool = False) -> None:
    """Change a model that the engine serves, for good, into one that only computes forwards.

    For int8 the layers are rounded one at a time, and only the rest is widened to float32, so the whole model is
    never in memory in float32. The vocabulary is never rounded to int8, since near ties are decided there.
    """
    pack_layers(model.model, Int8Inputs() if int8 else None)
    if int8:
        model.float()
    if can_pack(model.lm_head.weight) and model.lm_head.bias is None:
        model.lm_head = SlicedHead(model.lm_head.weight)
    release_freed_memory()


def pack_layers(module: nn.Module, int8: Int8Inputs | None = None) -> None:
    """Replace the linear layers inside a module, where the machine can pack them."""
    for name in [name for name, _ in module.named_children()]:
        child = module.get_submodule(name)
        if type(child) is nn.Linear and (has_onednn() if int8 else can_pack(child.weight)):
            setattr(module, name, PackedLinear(child.weight, child.bias, int8=int8))
        else:
            pack_layers(child, int8)
