"""One pass of the model's own code over the new tokens of many sequences, with no padding between them."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from transformers import AttentionInterface

from formatmix.models.local.attention import NewTokens, Step, attend, attention_dtype
from formatmix.models.local.kv_cache import KeyValueCache, Shape
from formatmix.models.local.linear import SlicedHead, rounds_rows_up, spare_rows
from formatmix.models.local.memory import Capacity
from formatmix.models.local.tree import mlp_name

_ATTENTION = "formatmix"
# All but cuDNN's, which builds a plan for each new shape, and every step has new shapes.
_KERNELS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]

AttentionInterface.register(_ATTENTION, attend)


class Forward:
    """Between passes the model is as it was given, so it also serves `generate`, or its owner's training."""

    def __init__(self, model: Any, limits: Capacity) -> None:
        self._model = model
        self._device = model.device
        self._rounds_rows_up = rounds_rows_up(model)
        dtype = attention_dtype(model.device, model.dtype)
        self.cache = KeyValueCache(Shape.of(model.config), limits.slots, limits.rows, model.device, dtype)

    def __call__(self, new: NewTokens, greedy: Sequence[int], others: Sequence[int]) -> tuple[Tensor, Tensor]:
        """The likeliest token after each new token numbered in `greedy`, and the logits after those in `others`.

        It does not wait for a GPU to finish.
        """
        chosen_at = torch.as_tensor(np.array([*greedy, *others], np.int64), device=self._device)
        # Spare tokens, which attend to nothing, save each of a CPU's matrix products from rounding its rows up.
        spare = spare_rows(len(new.ids)) if self._rounds_rows_up else 0
        ids, positions = torch.as_tensor(np.pad([new.ids, new.positions], ((0, 0), (0, spare))), device=self._device)
        likeliest: list[Tensor] = []

        def take_greedy(head: nn.Module, inputs: tuple[Tensor]) -> tuple[Tensor]:
            # What a model does to its logits after the projection, a cap or a scale, keeps their order.
            states = inputs[0][0, : len(greedy)]
            likeliest.append(head.best(states) if isinstance(head, SlicedHead) else head.forward(states).argmax(-1))
            return (inputs[0][:, len(greedy) :],)

        with self._prepared(chosen_at), self._model.lm_head.register_forward_pre_hook(take_greedy):
            logits = self._model(
                input_ids=ids[None],
                position_ids=positions[None],
                use_cache=False,
                logits_to_keep=chosen_at,
                step=Step(new, self.cache),
            ).logits[0]
        return likeliest[0], logits

    @contextmanager
    def _prepared(self, chosen_at: Tensor) -> Iterator[None]:
        """Our attention, and the last MLP only where a token is chosen: its result reaches no other token."""
        config, last = self._model.config, self._model.model.layers[-1]
        mlp = getattr(last, mlp_name(last))
        shapes: list[torch.Size] = []

        def select(_mlp: nn.Module, inputs: tuple[Tensor]) -> tuple[Tensor]:
            shapes.append(inputs[0].shape)
            return (inputs[0][:, chosen_at],)

        def spread(_mlp: nn.Module, _inputs: object, output: Tensor) -> Tensor:
            return output.new_zeros(shapes.pop()).index_copy_(1, chosen_at, output)

        with ExitStack() as undo:
            undo.callback(setattr, config, "_attn_implementation", config._attn_implementation)
            config._attn_implementation = _ATTENTION
            undo.enter_context(sdpa_kernel(_KERNELS))
            if len(chosen_at):
                undo.enter_context(mlp.register_forward_pre_hook(select))
                undo.enter_context(mlp.register_forward_hook(spread))
            yield
