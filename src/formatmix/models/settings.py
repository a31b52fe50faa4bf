"""The settings that all of a command's models share."""

from dataclasses import dataclass
from pathlib import Path

from formatmix.core.settings import setting


@dataclass(frozen=True, kw_only=True)
class SessionSettings:
    """Where models are defined, where they run, and how much may be spent."""

    config: Path | None = None
    """A TOML file that defines models. By default formatmix.toml, if the working folder has one."""
    fresh: bool = setting(False, once=True)
    """Ask again for replies that are cached."""
    max_calls: int | None = None
    """Stop after this many calls, retries included. A repeat resumes."""
    max_cost: float | None = None
    """Stop before the cost could pass this, in the currency of the models' prices. A repeat resumes."""
    device: str | None = None
    """Where local models run, such as cpu or cuda."""
    dtype: str | None = None
    """The number format of local models, such as float32 or bfloat16; int8 to evaluate on a CPU."""
    ray: str | None = None
    """The address of a Ray cluster on which local models run."""
    engine: str | None = None
    """Ask local models through a server that formatmix starts: vllm, sglang, or a command with {model} and {port}."""
    engine_args: str | None = None
    """Further arguments for that server, as in --engine-args='--max-model-len 4096'."""
    tensor_parallel: int | None = None
    """Over how many GPUs that server splits a model."""
    data_parallel: int | None = None
    """How many copies of a model that server runs."""
    reasoning_parser: str | None = None
    """The parser with which that server sets reasoning apart, such as qwen3."""
    batch: bool = False
    """Send served models' requests through OpenAI's batch interface: half the price, and up to a day a round."""
