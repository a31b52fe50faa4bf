"""Load a model's weights, quietly, with an adapter merged in."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from safetensors import SafetensorError
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForImageTextToText
from transformers.models.auto.modeling_auto import (
    MODEL_FOR_CAUSAL_LM_MAPPING_NAMES,
    MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES,
)
from transformers.pytorch_utils import Conv1D
from transformers.utils import logging

from formatmix.core.errors import InputError
from formatmix.pretrained.hardware import INT8, device_name, dtype_name
from formatmix.pretrained.weights import Weights, locate

_CUSTOM_CODE = (
    "it needs code from its repository, which formatmix never runs. Use the checkpoint made for transformers, "
    "whose name often ends in -hf, or serve this one and give NAME@URL"
)


def choose_device(device: str | None) -> torch.device:
    return torch.device(device_name(device))


def choose_dtype(dtype: str | None, device: torch.device | str) -> torch.dtype:
    """The number format in which weights are loaded. For int8 the engine then rounds those of the linear layers."""
    name = dtype_name(dtype, torch.device(device).type)
    chosen: torch.dtype = torch.float32 if name == INT8 else getattr(torch, name)
    return chosen


def load_model(weights: str, *, revision: str | None = None, device: torch.device | str, dtype: torch.dtype) -> Any:
    """A causal language model in evaluation mode. No code from the model's repository is run."""
    located = locate(weights, revision)
    try:
        with explained(f"{weights} as a causal language model"), torch.random.fork_rng(devices=[]):
            return _load(located, torch.device(device), dtype).eval()
    except torch.OutOfMemoryError:
        raise InputError(f"{weights} does not fit in the memory of {device}") from None


@contextmanager
def explained(what: str) -> Iterator[None]:
    """Load quietly, and turn transformers' failures into one line for the user."""
    try:
        with quiet():
            yield
    except torch.OutOfMemoryError:
        raise
    except (OSError, ValueError, RuntimeError, ImportError, SafetensorError) as error:
        cause = _CUSTOM_CODE if "trust_remote_code" in str(error) else str(error).strip().partition("\n")[0]
        raise InputError(f"cannot load {what}: {cause}") from None


def _load(weights: Weights, device: torch.device, dtype: torch.dtype, *, text_only: bool = False) -> Any:
    """A checkpoint with a vision tower loads whole, so that its layers keep the names that servers know them by."""
    if weights.base:
        return _merged(weights, weights.base, device, dtype)
    whole = not text_only and weights.config["model_type"] in MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES
    model, report = (AutoModelForImageTextToText if whole else AutoModelForCausalLM).from_pretrained(
        weights.source,
        revision=weights.commit,
        dtype=dtype,
        device_map=None if device.type == "cpu" else {"": device},
        trust_remote_code=False,
        output_loading_info=True,
    )
    if missing := sorted(report["missing_keys"]):
        # transformers fills them with random numbers.
        raise ValueError(f"its files lack {len(missing)} of the model's tensors, such as {missing[0]}")
    if getattr(model.config, "attn_logit_softcapping", None):
        # The fused kernel leaves the cap out.
        model.set_attn_implementation("eager")
    return model


def _merged(adapter: Weights, base: Weights, device: torch.device, dtype: torch.dtype) -> Any:
    from peft import PeftConfig, PeftModel, load_peft_weights

    names = list(load_peft_weights(adapter.source, device="cpu", revision=adapter.commit))
    if not names:
        raise ValueError("the adapter holds no tensors")
    # An adapter that was trained on the text model alone names its layers without the `language_model` level.
    text_only = base.config["model_type"] in MODEL_FOR_CAUSAL_LM_MAPPING_NAMES and not any(
        "language_model" in name for name in names
    )
    config = PeftConfig.from_pretrained(adapter.source, revision=adapter.commit)
    tuned = PeftModel(_load(base, device, dtype, text_only=text_only), config)
    unplaced = tuned.load_adapter(adapter.source, "default", revision=adapter.commit).unexpected_keys
    if unplaced:
        raise ValueError(f"{len(unplaced)} of the adapter's tensors fit no layer of its base, such as {unplaced[0]}")
    return tuned.merge_and_unload()


@contextmanager
def quiet() -> Iterator[None]:
    """Hold back transformers' warnings and progress bars."""
    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()
    # The hook hides the bars of loading and leaves those of downloads, which can take an hour.
    hook = logging.set_tqdm_hook(lambda bar, args, options: bar(*args, **{**options, "disable": True}))
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.set_tqdm_hook(hook)
        logging.set_verbosity(verbosity)


def load_skeleton(weights: Weights) -> Any:
    """The model's layers with their shapes and no values. It takes no memory, and reads only the config."""
    base = weights.base or weights
    is_multimodal = base.config["model_type"] in MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES
    model_class = AutoModelForImageTextToText if is_multimodal else AutoModelForCausalLM
    with explained(f"{base.source} as a causal language model"):
        config = AutoConfig.from_pretrained(base.source, revision=base.commit, trust_remote_code=False)
        with torch.device("meta"):
            return model_class.from_config(config, trust_remote_code=False)


def decoder_linear_layers(model: Any) -> dict[str, Any]:
    """The layers that formatmix trains adapters for: the text decoder's linear ones, except the output layer."""
    decoder = set(model.get_decoder().modules()) - {model.get_output_embeddings()}
    layers = model.named_modules()
    return {name: layer for name, layer in layers if layer in decoder and type(layer) in (torch.nn.Linear, Conv1D)}
