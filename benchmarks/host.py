"""Time what the built-in engine does on the host in a step, during which a GPU may have to wait.

    python -m benchmarks.host [--replies 1024] [--rounds 3]

The engine runs as it does for a GPU, but the model's layers are left out and its vocabulary is tiny. Operations that a
GPU would carry out, such as building masks, run on this CPU and are counted. The second table has what was left out of
sampling: the cost of a real vocabulary, on a CPU.
"""

import argparse
import random
import statistics
import time
from collections.abc import Sequence
from typing import Any
from unittest.mock import patch

import torch
from transformers import LlamaConfig, LlamaForCausalLM
from transformers.modeling_outputs import BaseModelOutputWithPast

from benchmarks.harness import machine
from formatmix.models.local.completion import Completion
from formatmix.models.local.engine import Engine
from formatmix.models.local.memory import Capacity
from formatmix.models.local.sampling import choose_tokens
from formatmix.models.local.tuning import TUNINGS
from formatmix.models.protocol import Request
from formatmix.pretrained.process import tune_process

_DECODINGS = {"greedy": (0.0, 1.0), "sampled": (1.0, 1.0), "sampled, top-p 0.95": (1.0, 0.95)}
"""Each one's temperature and top-p."""
_TINY_VOCABULARY, _REAL_VOCABULARY = 16, 128_256
_WIDTH = 8
_STEP_TOKENS = 4096
_SHARED_TOKENS = 32
_ROWS_OF_LOGITS = 256


def _model_without_layers() -> Any:
    """A Llama whose layers return random states at once."""
    shape = {"hidden_size": _WIDTH, "intermediate_size": _WIDTH, "num_hidden_layers": 1, "num_attention_heads": 1}
    model = LlamaForCausalLM(LlamaConfig(vocab_size=_TINY_VOCABULARY, initializer_range=0.5, **shape))
    states = torch.randn(1, _STEP_TOKENS, _WIDTH)
    model.model.forward = lambda input_ids, **_: BaseModelOutputWithPast(states[:, : input_ids.shape[1]])
    return model.eval()


def _completion(number: int, prompt: list[int], limit: int, decoding: str) -> Completion:
    return Completion(number, Request(str(number), limit, *_DECODINGS[decoding]), prompt, limit, frozenset())


def step_seconds(decoding: str, replies: int, prompt_tokens: int, steps: int) -> float:
    """The mean time of a step in which all the replies run."""
    tokens = random.Random(0)
    # No reply may end while others still read their prompts, or during the timed steps.
    limit = replies * prompt_tokens // (_STEP_TOKENS - replies) + steps + 2
    header = tokens.choices(range(_TINY_VOCABULARY), k=min(_SHARED_TOKENS, prompt_tokens - 1))
    prompts = [header + tokens.choices(range(_TINY_VOCABULARY), k=prompt_tokens - len(header)) for _ in range(replies)]
    batch = [_completion(number, prompt, limit, decoding) for number, prompt in enumerate(prompts)]
    with patch.dict(TUNINGS, cpu=TUNINGS["gpu"]):
        engine = Engine(_model_without_layers(), Capacity(replies * (prompt_tokens + limit), _STEP_TOKENS, replies))
        for completion in batch:
            engine.add(completion)
        while not batch[-1].reply:
            engine.step()
        start = time.process_time()
        finished = [completion for _ in range(steps) for completion in engine.step()]
        seconds = time.process_time() - start
    assert not finished
    return seconds / steps


def choice_seconds(decoding: str) -> float:
    """The time for choosing one token from a real vocabulary's logits."""
    logits = 3 * torch.randn(_ROWS_OF_LOGITS, _REAL_VOCABULARY)
    batch = [_completion(number, [0], 1, decoding) for number in range(len(logits))]
    start = time.process_time()
    choose_tokens(logits, batch)
    return (time.process_time() - start) / len(batch)


def _print_table(title: str, seconds: dict[str, list[float]]) -> None:
    print(f"\n| {title} | median ms | range ms | rounds |\n|---|---|---|---|")
    for name, rounds in seconds.items():
        times = [1000 * taken for taken in rounds]
        print(f"| {name} | {statistics.median(times):.2f} | {min(times):.2f} to {max(times):.2f} | {len(times)} |")


@torch.no_grad()
def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--replies", type=int, default=1024, help=f"fewer than {_STEP_TOKENS:,}")
    parser.add_argument("--prompt-tokens", type=int, default=64)
    parser.add_argument("--steps", type=int, default=64)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args(arguments)

    steps: dict[str, list[float]] = {decoding: [] for decoding in _DECODINGS}
    choices: dict[str, list[float]] = {decoding: [] for decoding in _DECODINGS}
    for _ in range(options.rounds):
        for decoding in _DECODINGS:
            steps[decoding].append(step_seconds(decoding, options.replies, options.prompt_tokens, options.steps))
            choices[decoding].append(choice_seconds(decoding))
    print(machine(["torch", "transformers"]))
    _print_table(f"a step of {options.replies:,} replies", steps)
    _print_table(f"a token from {_REAL_VOCABULARY:,} logits", choices)


if __name__ == "__main__":
    # As the command line does. One thread makes the process's time that of one core.
    tune_process()
    torch.set_num_threads(1)
    main()
