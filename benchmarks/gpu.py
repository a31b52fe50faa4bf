"""Time inference and training beside `generate`, TRL and, where installed, vLLM, on random weights of an 8B shape.

    python -m benchmarks.gpu [--rounds 3] [--jobs greedy sampled few-shot long training]
    python -m benchmarks.gpu --tiny --device cpu --dtype float32 --rounds 1

Nothing is downloaded. The full size needs 16 GB in the temporary folder, and is meant for a GPU of 80 GB.
"""

import argparse
import os
import shutil
import tempfile
from collections.abc import Sequence
from multiprocessing import get_context
from pathlib import Path
from unittest.mock import patch

from benchmarks import inference, training
from formatmix import banks, build

_8B = {
    "vocab_size": 128_256,
    "hidden_size": 4096,
    "intermediate_size": 14_336,
    "num_hidden_layers": 32,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
}
_TINY = _8B | {"vocab_size": 2048, "hidden_size": 64, "intermediate_size": 128, "num_hidden_layers": 2}
# The flags of each job, at its full size and at its tiny one. Random weights never stop, so replies reach their limit.
_JOBS = {
    "greedy": ("--prompts 2880 --batch-size 128 256 512 1024", "--prompts 12"),
    "sampled": ("--sample --prompts 2880 --batch-size 128 256 512 1024", "--sample --prompts 12"),
    "few-shot": ("--shots 5 --prompts 2880 --batch-size 64 128 256 512", "--shots 1 --prompts 360 --max-tokens 4"),
    "long": ("--max-tokens 512 --prompts 1020 --batch-size 128 256 512 1024", "--max-tokens 64 --prompts 12"),
    "training": ("--rows 2560 --batch-size 128 --micro-batch 16 32 64 128", "--rows 16 --micro-batch 8"),
}
_TEMPLATE = (
    "{% for message in messages %}<|turn|>{{ message.role }}\n{{ message.content }}<|end|>{% endfor %}"
    "{% if add_generation_prompt %}<|turn|>assistant\n{% endif %}"
)


def save_random_model(folder: Path, shape: dict[str, int], texts: Sequence[str], device: str) -> None:
    """A Llama, with a tokenizer learned from the texts, so that prompts have about their usual number of tokens."""
    import torch
    from tokenizers import ByteLevelBPETokenizer
    from transformers import AutoModelForCausalLM, LlamaConfig, PreTrainedTokenizerFast

    learned = ByteLevelBPETokenizer()
    special = ["<|pad|>", "<|turn|>", "<|end|>"]
    learned.train_from_iterator(texts, shape["vocab_size"], special_tokens=special, show_progress=False)
    tokenizer = PreTrainedTokenizerFast(
        tokenizer_object=learned._tokenizer, pad_token=special[0], eos_token=special[2], chat_template=_TEMPLATE
    )
    tokenizer.save_pretrained(folder)
    config = LlamaConfig(**shape, max_position_embeddings=8192, pad_token_id=0, bos_token_id=1, eos_token_id=2)
    torch.manual_seed(0)
    with torch.device(device):
        AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).save_pretrained(folder)


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--tiny", action="store_true", help="a model and a job that take seconds")
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--dtype", default="bfloat16")
    parser.add_argument("--rounds", default="3")
    parser.add_argument("--jobs", nargs="+", choices=_JOBS, default=list(_JOBS))
    options = parser.parse_args(arguments)
    shape = _TINY if options.tiny else _8B
    peers = ["generate", *(["vllm"] if options.device != "cpu" and shutil.which("vllm") else [])]

    with tempfile.TemporaryDirectory() as work, patch.dict(os.environ, HF_HUB_OFFLINE="1"):
        texts = [variant.prompt for variant in build(banks.BUNDLED, Path(work, "corpus")).variants()]
        # A process of its own leaves the whole GPU to the commands that are timed.
        with get_context("spawn").Pool(1) as pool:
            pool.apply(save_random_model, (Path(work, "model"), shape, texts, options.device))
        shared = [
            str(banks.BUNDLED),
            f"--model={work}/model",
            f"--device={options.device}",
            f"--dtype={options.dtype}",
            f"--rounds={options.rounds}",
        ]
        for job in options.jobs:
            full, tiny = _JOBS[job]
            flags = [*shared, *(tiny if options.tiny else full).split()]
            print(f"\n## {job}", flush=True)
            if job == "training":
                training.main(flags)
            else:
                inference.main([*flags, "--against", *peers])


if __name__ == "__main__":
    main()
