"""What formatmix knows about vLLM and SGLang, and which engine runs a local model by default."""

import shutil
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from formatmix.models.config import Options
from formatmix.pretrained.hardware import device_name
from formatmix.pretrained.reasoning import GEMMA_4, GPT_OSS, MISTRAL, Marks

_COMMON_FLAGS = (
    "--host {host} --port {port} --served-model-name {name} --revision {revision} --dtype {dtype} "
    "--chat-template {chat_template}"
)


@dataclass(frozen=True)
class Engine:
    """A server that can be asked for by name."""

    command: tuple[str, ...]
    """The parts of its command, with the placeholders that a user's own command may have."""
    dtype_for_float32: str
    """The number format in which it serves a float32 checkpoint unless it is told another."""
    reasoning_parsers: Mapping[Marks, str]
    """Its parsers for the families that mark their reasoning with control tokens, which a server strips from text."""


ENGINES = {
    "vllm": Engine(
        command=(
            "vllm serve {model}",
            _COMMON_FLAGS,
            "--tokenizer-revision {revision} --gpu-memory-utilization {memory_share}",
            "--lora-modules {adapters} --max-lora-rank {rank}",
            # Otherwise it refuses to start unless the KV cache can hold the model's whole context.
            "--max-model-len auto",
            # The default, xgrammar, forbids quotes, backslashes and line breaks in a string of limited length.
            "--structured-outputs-config.backend guidance --structured-outputs-config.disable_any_whitespace true",
            # A model's generation_config.json must not add sampling that no request asked for.
            "--generation-config vllm",
        ),
        dtype_for_float32="bfloat16",
        reasoning_parsers={GEMMA_4: "gemma4", MISTRAL: "mistral", GPT_OSS: "openai_gptoss"},
    ),
    "sglang": Engine(
        command=(
            "sglang serve --model-path {model}",
            _COMMON_FLAGS,
            "--mem-fraction-static {memory_share} --lora-paths {adapters}",
            "--sampling-defaults openai",
        ),
        dtype_for_float32="float16",
        reasoning_parsers={GEMMA_4: "gemma4", MISTRAL: "mistral", GPT_OSS: "gpt-oss"},
    ),
}


def find_program(name: str) -> str | None:
    # A virtual environment that is not activated has its programs beside its Python.
    return shutil.which(name) or shutil.which(name, path=Path(sys.executable).parent)


def prefers_vllm(options: Options) -> bool:
    """Whether a local model for which no engine was chosen should run in vLLM: on a GPU, if vLLM is installed."""
    return find_program("vllm") is not None and device_name(options.device, here=False) != "cpu"
