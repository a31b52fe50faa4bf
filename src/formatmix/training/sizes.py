"""The default sizes of a training step: its rows, and how many of its tokens are computed at once."""

from collections.abc import Mapping
from typing import Any

_BATCH_SIZES = (16, 32, 64, 128)
_FEWEST_STEPS = 200

CPU_MICRO_BATCH_TOKENS = 1024
_GPU_TOKENS_LEAST, _GPU_TOKENS_MOST = 512, 16_384
# The rest is for the optimiser's temporary tensors, the allocator's waste, and the error of this estimate.
_SHARE_FOR_ACTIVATIONS = 0.5
# A gradient and Adam's two moments, in float32.
_BYTES_PER_TRAINED_WEIGHT = 12


def default_batch_size(rows: int) -> int:
    """The largest batch that still leaves 200 steps in an epoch, from 16 rows to 128.

    A row has only some dozens of tokens, so a step of 16 leaves a GPU mostly idle. The size follows the mix and not
    the device, so that one command trains the same model on any machine.
    """
    return max((size for size in _BATCH_SIZES if rows >= size * _FEWEST_STEPS), default=_BATCH_SIZES[0])


def gpu_micro_batch_tokens(config: Mapping[str, Any], free_bytes: int, trained_weights: int, value_bytes: int) -> int:
    """How many tokens' activations fit in a GPU beside the model.

    Args:
        config: The text model's configuration.
        free_bytes: The memory that is free once the model is loaded.
        trained_weights: How many weights this process trains.
        value_bytes: The size of a number in the dtype of the matrix products.
    """
    width = config.get("hidden_size") or config.get("n_embd") or 0
    layers = config.get("num_hidden_layers") or config.get("n_layer") or 0
    if not (width and layers):
        return _GPU_TOKENS_LEAST
    feed_forward = config.get("intermediate_size") or 4 * width
    if isinstance(feed_forward, list):
        feed_forward = max(feed_forward)
    # For the backward pass a layer keeps about ten vectors of the model's width and four of its feed-forward width.
    layer_bytes = layers * (10 * width + 4 * feed_forward) * value_bytes
    # Any token may be a target, with logits, log-probabilities and their gradient in float32.
    vocabulary_bytes = 3 * 4 * config.get("vocab_size", 0)
    room = (free_bytes - _BYTES_PER_TRAINED_WEIGHT * trained_weights) * _SHARE_FOR_ACTIVATIONS
    return int(min(max(room / (layer_bytes + vocabulary_bytes), _GPU_TOKENS_LEAST), _GPU_TOKENS_MOST))
