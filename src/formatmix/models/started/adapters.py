"""Whether a server can apply an adapter by itself. If it cannot, the adapter is merged into a copy of its base."""

import json
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from formatmix.core.errors import InputError
from formatmix.models.client.failures import FailedAttempt
from formatmix.models.client.health import LONGEST_REPLY
from formatmix.models.client.wire import read_reply
from formatmix.models.started.process import ServerProcess
from formatmix.pretrained.weights import Weights

# vLLM and SGLang both adapt these layers. Of the others, some are refused and some are silently skipped: GLM-4's
# fused gate_up_proj, Qwen3.5's in_proj_* and Gemma 4's per_layer_* are examples. Merging is right for all of them.
_PORTABLE_LAYERS = frozenset({"q_proj", "k_proj", "v_proj", "o_proj", "gate_proj", "up_proj", "down_proj"})
_PLAIN_LORA_ENDINGS = (".lora_A.weight", ".lora_B.weight")
# These settings change an adapter's scale or its base, and one server or the other ignores or refuses them.
_UNPORTABLE_SETTINGS = ("use_dora", "use_rslora", "alpha_pattern", "layer_replication", "alora_invocation_tokens")

_PROBES = (
    "Which gas do plants take in?\nA. Oxygen\nB. Carbon dioxide",
    "True or false: the Moon is larger than the Earth.",
    "Why is the sky blue?",
)
_PROBE_TOKENS = 8


def unportable_layers(layers: Iterable[str]) -> list[str]:
    """The kinds of layer, among these full names, that a server cannot be trusted to adapt."""
    kinds = {"experts" if ".experts" in layer else layer.rpartition(".")[2] for layer in layers}
    return sorted(kinds - _PORTABLE_LAYERS)


def is_portable(adapter: Weights) -> bool:
    """Whether the adapter is plain LoRA on layers that vLLM and SGLang adapt. Only the file's header is read."""
    from safetensors import SafetensorError, safe_open

    file, config = adapter.file("adapter_model.safetensors"), adapter.read_json("adapter_config.json")
    if file is None or any(config.get(name) for name in _UNPORTABLE_SETTINGS):
        return False
    try:
        with safe_open(file, framework="numpy") as tensors:  # type: ignore[no-untyped-call,unused-ignore]
            names: list[str] = tensors.keys()
    except SafetensorError as error:
        raise InputError(f"cannot read the adapter {adapter.source}: {error}") from None
    is_plain = all(name.endswith(_PLAIN_LORA_ENDINGS) for name in names)
    return is_plain and not unportable_layers(name.rpartition(".lora_")[0] for name in names)


@dataclass(frozen=True)
class _Sample:
    text: str
    log_probabilities: list[float]

    def equals(self, other: "_Sample") -> bool:
        pairs = zip(self.log_probabilities, other.log_probabilities, strict=False)
        return self.text == other.text and all(math.isclose(one, two, abs_tol=1e-6) for one, two in pairs)


async def adapters_without_effect(process: ServerProcess, base: str, adapters: Mapping[str, str]) -> set[str]:
    """The adapters whose trial replies, and their tokens' probabilities, are the base model's.

    A server loads an adapter whose tensors fit no layer without a word. The trial prompts are asked one at a time and
    before any other request, so that batching cannot change the figures.
    """
    if not adapters:
        return set()
    of_base = await _samples(process, base)
    without_effect = set()
    for adapter, model_name in adapters.items():
        if all(map(_Sample.equals, of_base, await _samples(process, model_name))):
            without_effect.add(adapter)
    return without_effect


async def _samples(process: ServerProcess, name: str) -> list[_Sample]:
    from formatmix.models.client.transport import Transport

    transport = Transport(process.address.target, process.address.headers())
    samples = []
    try:
        for prompt in _PROBES:
            body = {"model": name, "messages": [{"role": "user", "content": prompt}], "logprobs": True}
            body |= {"max_tokens": _PROBE_TOKENS, "temperature": 0}
            answer = await transport.exchange("POST", process.address.target, body, seconds=LONGEST_REPLY)
            text = read_reply(*answer).text
            logprobs = json.loads(answer.content)["choices"][0].get("logprobs") or {}
            samples.append(_Sample(text, [token["logprob"] for token in logprobs.get("content") or []]))
    except FailedAttempt as fault:
        said = process.address.clean_error(fault.message)[:400]
        raise InputError(process.explain(f"does not answer as {name} ({said})")) from None
    finally:
        await transport.close()
    return samples
