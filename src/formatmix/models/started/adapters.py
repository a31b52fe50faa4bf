"""Checks that a server applies an adapter. One whose tensors fit no layer loads without a word and changes nothing."""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, auto

from formatmix.core.errors import InputError
from formatmix.models.client.failures import FailedAttempt
from formatmix.models.client.health import LONGEST_REPLY
from formatmix.models.client.wire import read_reply
from formatmix.models.started.process import ServerProcess

_PROBES = (
    "Which gas do plants take in?\nA. Oxygen\nB. Carbon dioxide",
    "True or false: the Moon is larger than the Earth.",
    "Why is the sky blue?",
)
_PROBE_TOKENS = 24


class Evidence(Enum):
    CHANGES = auto()
    CHANGES_NOTHING = auto()
    """Even the tokens' probabilities are the base model's."""
    SAME_TEXT = auto()
    """The server gives no probabilities, and a lightly trained adapter may leave a few replies as they were."""


@dataclass(frozen=True)
class _Sample:
    text: str
    log_probabilities: list[float]

    def equals(self, other: "_Sample") -> bool:
        pairs = zip(self.log_probabilities, other.log_probabilities, strict=False)
        return self.text == other.text and all(math.isclose(one, two, abs_tol=1e-6) for one, two in pairs)


async def compare_with_base(process: ServerProcess, base: str, adapters: Mapping[str, str]) -> dict[str, Evidence]:
    """Ask before any other request and one at a time, so that batching cannot change the figures."""
    plain = await _samples(process, base) if adapters else []
    if_same = Evidence.CHANGES_NOTHING if all(sample.log_probabilities for sample in plain) else Evidence.SAME_TEXT
    return {
        adapter: if_same if all(map(_Sample.equals, plain, await _samples(process, name))) else Evidence.CHANGES
        for adapter, name in adapters.items()
    }


async def _samples(process: ServerProcess, name: str) -> list[_Sample]:
    from formatmix.models.client.transport import Transport

    transport, samples = Transport(process.url, {}), []
    try:
        for prompt in _PROBES:
            body = {"model": name, "messages": [{"role": "user", "content": prompt}], "logprobs": True}
            body |= {"max_tokens": _PROBE_TOKENS, "temperature": 0}
            answer = await transport.exchange("POST", f"{process.url}/chat/completions", body, seconds=LONGEST_REPLY)
            text = read_reply(*answer).text
            tokens = (json.loads(answer.content)["choices"][0].get("logprobs") or {}).get("content") or []
            samples.append(_Sample(text, [token["logprob"] for token in tokens]))
    except FailedAttempt as fault:
        raise InputError(process.explain(f"does not answer as {name} ({fault.message[:400]})")) from None
    finally:
        await transport.close()
    return samples
