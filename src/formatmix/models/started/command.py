"""The command line that starts a server. vLLM's and SGLang's are templates like a user's own."""

import json
import os
import re
import shlex
import sys
from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path

from formatmix.core.errors import InputError
from formatmix.models.config import Options
from formatmix.models.started.engines import ENGINES, find_program
from formatmix.models.started.settings import ENGINE_FLAGS

HOST = "127.0.0.1"

_PLACEHOLDER = re.compile(r"\{(\w+)\}")
_PASSED_THROUGH = (*ENGINE_FLAGS, "revision")
_TEMPLATES = {name: " ".join(engine.command) for name, engine in ENGINES.items()}
_KNOWN = {*_PASSED_THROUGH, *_PLACEHOLDER.findall(" ".join(_TEMPLATES.values()))}
_RANKS_OF_VLLM = (8, 16, 32, 64, 128, 256, 320, 512)


class ServerCommand:
    """A model's `engine` and `engine_args`, checked."""

    def __init__(self, options: Options) -> None:
        self._options, self._engine = options, options.engine or ""
        try:
            self._words = shlex.split(_TEMPLATES.get(self._engine, self._engine))
            self._arguments = shlex.split(options.engine_args or "")
        except ValueError as error:
            raise InputError(f"cannot read the engine's command: {error}") from None
        for name, flags in ENGINE_FLAGS.items():
            if self._engine in flags:
                self._words += [flags[self._engine], f"{{{name}}}"]
        self.placeholders = {name for word in self._words for name in _PLACEHOLDER.findall(word)}
        if not {"model", "port"} <= self.placeholders:
            raise InputError(
                "--engine is vllm, sglang, builtin, or a server's command with {model} and {port} in it, "
                'such as "transformers serve {model} --host {host} --port {port}"'
            )
        if unknown := self.placeholders - _KNOWN:
            raise InputError(f"the engine's command has {{{min(unknown)}}}, and knows {', '.join(sorted(_KNOWN))}")
        for name in _PASSED_THROUGH:
            if getattr(options, name) is not None and name not in self.placeholders:
                raise InputError(f"{name} is set, but the engine's command has no {{{name}}} to pass it on")

    @property
    def takes_adapters(self) -> bool:
        return "adapters" in self.placeholders

    def words(self, values: Mapping[str, object], adapters: Mapping[str, Path]) -> list[str]:
        """The command with its placeholders filled. One that has no value is left out, with the flag before it."""
        known = {**self._options.model_dump(include={"dtype", *_PASSED_THROUGH}), "host": HOST, **values}
        known["adapters"] = True if adapters else None
        words: list[str] = []
        for before, word in zip(["", *self._words], self._words, strict=False):
            if any(known.get(name) is None for name in _PLACEHOLDER.findall(word)):
                follows_its_flag = before.startswith("-") and not _PLACEHOLDER.search(before)
                if follows_its_flag and not word.startswith("-"):
                    words.pop()
            elif word == "{adapters}":
                words += [self._adapter_word(name, folder) for name, folder in adapters.items()]
            else:
                words.append(_PLACEHOLDER.sub(lambda found: str(known[found[1]]), word))
        if adapters and self._engine in _TEMPLATES:
            words.append("--enable-lora")
        return [*self._program(words), *self._arguments]

    def check_program(self) -> None:
        self._program(self._words)

    def adapter_as_model(self, base: str, adapter: str) -> str:
        """What a request names to get an adapter. SGLang would answer the bare name with the base model."""
        return f"{base}:{adapter}" if self._engine == "sglang" else adapter

    def memory_share(self, servers: int, started: int) -> float | None:
        """The part of each GPU for one of several servers. vLLM counts from all memory, SGLang from what is free."""
        if servers == 1:
            return None
        return round(0.8 / (servers - started) if self._engine == "sglang" else 0.9 / servers, 2)

    def environment(self) -> dict[str, str]:
        """The GPUs are numbered among those that formatmix itself may use."""
        gpus, visible = chosen_gpus(self._options), os.environ.get("CUDA_VISIBLE_DEVICES")
        if not gpus:
            return dict(os.environ)
        names = visible.split(",") if visible else [str(number) for number in range(max(gpus) + 1)]
        if max(gpus) >= len(names):
            raise InputError(f"there is no GPU {max(gpus)}: CUDA_VISIBLE_DEVICES leaves {len(names)}, numbered from 0")
        return {**os.environ, "CUDA_VISIBLE_DEVICES": ",".join(names[number] for number in gpus)}

    def _adapter_word(self, name: str, folder: Path) -> str:
        # vLLM splits NAME=FOLDER at these characters, and takes JSON as well.
        if self._engine == "vllm" and {",", "="} & set(str(folder)):
            return json.dumps({"name": name, "path": str(folder)})
        return f"{name}={folder}"

    def _program(self, words: list[str]) -> list[str]:
        if self._engine == "sglang" and find_spec("sglang"):
            return [sys.executable, "-m", "sglang.launch_server", *words[2:]]
        found = find_program(words[0])
        if found is None:
            raise InputError(f"--engine needs the program {words[0]}: install it, or put its folder on the PATH")
        return [found, *words[1:]]


def chosen_gpus(options: Options) -> list[int]:
    """Empty where the choice is the server's."""
    index = (options.device or "").partition(":")[2]
    return options.gpus or ([int(index)] if index.isdecimal() else [])


def servable_rank(rank: int) -> int:
    """The smallest limit that vLLM takes and that holds adapters of this rank."""
    return next((limit for limit in _RANKS_OF_VLLM if limit >= rank), rank)
