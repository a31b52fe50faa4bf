"""The options of a server that formatmix starts.

A new option is one field below. It becomes a flag, a keyword of `Session`, a key of a model's table and of a study's
file, a placeholder for a user's own command, and part of the cache key.
"""

from dataclasses import dataclass, field, fields
from typing import Any


def _option(*, in_cache_key: bool = True, **flags: str) -> Any:
    """Declare a server option. `flags` gives its flag for each engine that has one, as in `vllm="--seed"`.

    An option belongs in the cache key unless it can only change how fast the replies come.
    """
    return field(default=None, metadata={"engine_flags": flags, "in_cache_key": in_cache_key})


@dataclass(frozen=True, kw_only=True)
class ServerSettings:
    """Servers that formatmix starts."""

    engine: str | None = _option()
    """What runs local models: vllm, sglang, builtin, or a server's command with {model} and {port} in it.
    By default vllm on a GPU if it is installed, and otherwise builtin."""
    engine_args: str | None = _option()
    """Further arguments for that server, as in --engine-args='--max-model-len 4096'."""
    tensor_parallel: int | None = _option(vllm="--tensor-parallel-size", sglang="--tp-size", in_cache_key=False)
    """The number of GPUs over which that server splits a model."""
    data_parallel: int | None = _option(vllm="--data-parallel-size", sglang="--dp-size", in_cache_key=False)
    """The number of copies of a model that the server runs."""
    reasoning_parser: str | None = _option(vllm="--reasoning-parser", sglang="--reasoning-parser")
    """The parser with which that server separates reasoning from the answer, such as qwen3."""


SERVER_OPTIONS = tuple(option.name for option in fields(ServerSettings))
OPTIONS_IN_CACHE_KEY = tuple(option.name for option in fields(ServerSettings) if option.metadata["in_cache_key"])
ENGINE_FLAGS: dict[str, dict[str, str]] = {
    option.name: option.metadata["engine_flags"] for option in fields(ServerSettings) if option.metadata["engine_flags"]
}
"""For each option that is passed on to the server, its flag by engine."""
