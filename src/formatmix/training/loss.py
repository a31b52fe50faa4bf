"""The loss of a few examples, computed by the model's own code: over a tree where that is exact, else padded."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence
from torch.utils.checkpoint import checkpoint
from transformers import AttentionInterface
from transformers.modeling_layers import GradientCheckpointingLayer

from formatmix.core.errors import InputError
from formatmix.models.local.linear import rounded_up
from formatmix.models.local.tree import mlp_name
from formatmix.pretrained.chat import Example
from formatmix.training import tree
from formatmix.training.recipe import Recipe

_ATTENTION = "formatmix_training_tree"


def decoder_layers(model: Any) -> list[Any]:
    return [module for module in model.modules() if isinstance(module, GradientCheckpointingLayer)]


def recompute_activations(model: Any) -> None:
    """Keep only each layer's input. The switch in transformers works in training mode alone, which has dropout."""
    if not (layers := decoder_layers(model)):
        raise InputError(f"{model.name_or_path} does not support --activation-checkpointing")
    for layer in layers:
        layer.forward = partial(checkpoint, layer.forward, use_reentrant=False)


class TargetLoss:
    """Cross-entropy or KL divergence at target tokens. Only their hidden states are projected to the vocabulary.

    It hooks into the model, and each result must be back-propagated before the next is asked for.
    """

    def __init__(self, model: Any, recipe: Recipe, device: torch.device, dtype: torch.dtype, *, shared: bool) -> None:
        """With `shared`, a prefix that examples share is computed once. Only some architectures allow that."""
        self._recipe = recipe
        self._shared = shared
        self._device = device
        self._dtype = dtype
        self._sources = torch.empty(0)
        self._shape: Sequence[int] = ()
        model.get_output_embeddings().register_forward_pre_hook(self._select)
        if shared:
            AttentionInterface.register(_ATTENTION, tree.attend)
            model.set_attn_implementation(_ATTENTION)
            # Nothing attends to what the last feed-forward block puts out, so it too is needed only at targets.
            layer = decoder_layers(model)[-1]
            last = getattr(layer, mlp_name(layer))
            if not hasattr(last, "experts"):
                last.register_forward_pre_hook(self._select)
                last.register_forward_hook(self._spread)

    def costs(self, examples: Sequence[Example]) -> list[tuple[Example, int]]:
        """Order the examples so that neighbours are cheap to compute together. Each comes with the tokens it adds."""
        if self._shared:
            return [(example, len(example.ids) - 1 - shared) for example, shared in tree.walk(examples)]
        ordered = sorted(examples, key=lambda example: len(example.ids))
        return [(example, len(ordered[-1].ids) - 1) for example in ordered]

    def weights(self, examples: Sequence[Example]) -> list[float]:
        """The weight of each target token in the loss, in the order of the examples."""
        lengths = [sum(example.targets[1:]) for example in examples]
        return [self._recipe.token_weight(length) for length in lengths for _ in range(length)]

    def predictions(self, model: nn.Module, examples: Sequence[Example]) -> Tensor:
        """The log-probabilities of the whole vocabulary at each target token."""
        log_probabilities, places, _ = self._predict(model, self._in_order(examples))
        return log_probabilities[places]

    def total(self, model: nn.Module, examples: Sequence[Example], base: Tensor | None = None) -> tuple[Tensor, int]:
        """The weighted sum over target tokens, and how many tokens were computed. `model` may be in a wrapper.

        `base` has the base model's `predictions` for the replayed examples, whose loss is the KL divergence.
        """
        examples = self._in_order(examples)
        log_probabilities, places, labels = self._predict(model, examples)
        vocabulary = log_probabilities.shape[-1]
        losses = -log_probabilities.flatten().index_select(0, places * vocabulary + labels)
        held = [example.held for example in examples for is_target in example.targets[1:] if is_target]
        if base is not None and any(held):
            at = torch.tensor(held, device=self._device)
            divergences = (base.exp() * (base - log_probabilities.index_select(0, places[at]))).sum(-1)
            losses = losses.masked_scatter(at, divergences)
        return (losses * losses.new_tensor(self.weights(examples))).sum(), math.prod(self._shape)

    def _in_order(self, examples: Sequence[Example]) -> Sequence[Example]:
        return [example for example, _ in tree.walk(examples)] if self._shared else examples

    def _predict(self, model: nn.Module, examples: Sequence[Example]) -> tuple[Tensor, Tensor, Tensor]:
        """Rows of log-probabilities, and for each target its row and its token. Shared targets have one row."""
        inputs, sources, labels = self._as_tree(examples) if self._shared else self._as_rows(examples)
        self._sources, places = torch.unique(sources, return_inverse=True)
        self._shape = inputs["input_ids"].shape
        logits = model(**inputs, use_cache=False).logits.squeeze(0)
        return logits.log_softmax(-1, dtype=torch.float32), places, labels

    def _as_tree(self, examples: Sequence[Example]) -> tuple[dict[str, Any], Tensor, Tensor]:
        grown = tree.grow(examples, self._device, self._dtype)
        inputs = {"input_ids": grown.ids[None], "position_ids": grown.positions[None], "blocks": grown.blocks}
        return inputs, grown.sources, grown.labels

    def _as_rows(self, examples: Sequence[Example]) -> tuple[dict[str, Any], Tensor, Tensor]:
        def pad(rows: Sequence[Sequence[int]]) -> Tensor:
            return pad_sequence([torch.tensor(row) for row in rows], batch_first=True).to(self._device)

        ids = pad([example.ids for example in examples])
        real = pad([[1] * (len(example.ids) - 1) for example in examples])
        sources = pad([example.targets[1:] for example in examples]).flatten().nonzero()[:, 0]
        return {"input_ids": ids[:, :-1].contiguous(), "attention_mask": real}, sources, ids[:, 1:].flatten()[sources]

    def _select(self, module: nn.Module, inputs: tuple[Tensor]) -> tuple[Tensor]:
        states = inputs[0].flatten(0, 1).index_select(0, self._sources)[None]
        return (states if self._dtype == torch.float32 else rounded_up(states),)

    def _spread(self, module: nn.Module, inputs: tuple[Tensor], output: Tensor) -> Tensor:
        selected = output[:, : len(self._sources)]
        return output.new_zeros(*self._shape, output.shape[-1]).index_copy(1, self._sources, selected)
