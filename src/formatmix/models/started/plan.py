"""What a server must load to answer for some weights. Weights with the same `server_key` can share one."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

from formatmix.core.hashing import digest
from formatmix.models.config import Options
from formatmix.models.started.adapters import is_portable
from formatmix.models.started.command import ServerCommand
from formatmix.models.started.engines import ENGINES
from formatmix.models.started.settings import SERVER_OPTIONS
from formatmix.pretrained.hardware import dtype_name
from formatmix.pretrained.reasoning import marks_of
from formatmix.pretrained.templates import own_template, substitute_template
from formatmix.pretrained.weights import Weights, stored_dtype


@dataclass(frozen=True)
class ServingPlan:
    label: str
    options: Options
    weights: Weights
    command: ServerCommand
    is_merged: bool
    """Whether an adapter is merged into a temporary copy of its base, because the server cannot apply it."""

    @classmethod
    def of(cls, label: str, options: Options, weights: Weights) -> Self:
        options = _with_defaults_for(weights, options)
        command = ServerCommand(options)
        if weights.base is None:
            is_merged = False
        elif options.engine in ENGINES:
            is_merged = not is_portable(weights)
        else:
            is_merged = not command.takes_adapters
        return cls(label, options, weights, command, is_merged)

    def merged(self) -> Self:
        return replace(self, is_merged=True)

    @property
    def loaded(self) -> Weights:
        """The weights that the server is started with."""
        return self.weights if self.is_merged else self.weights.base or self.weights

    @cached_property
    def adapter(self) -> str | None:
        """The adapter's name at the server. It follows the content, so a retrained folder is another adapter."""
        return None if self.loaded is self.weights else f"adapter-{digest(self.weights.fingerprint())[:12]}"

    @cached_property
    def server_key(self) -> str:
        engine = self.options.model_dump(include={*SERVER_OPTIONS, "gpus", "device", "dtype"})
        return digest(self.loaded.fingerprint(), engine, own_template(self.weights))

    def adapter_folder(self) -> Path:
        files = [self.weights.file(name) for name in ("adapter_model.safetensors", "adapter_config.json")]
        return next(file.parent for file in files if file)

    def adapter_rank(self) -> int:
        config = self.weights.read_json("adapter_config.json")
        return int(max([config.get("r", 1), *(config.get("rank_pattern") or {}).values()]))

    def opens_reasoning(self) -> bool:
        """Whether replies begin inside a <think> tag that the template opened, with no parser to tell us so."""
        if self.options.reasoning_parser or "<think>" not in own_template(self.weights):
            return False
        from formatmix.pretrained.chat import Chat

        return Chat.load(self.weights.source, self.weights.commit, self.options.thinking).opens_thinking

    def write_files(self, folder: Path) -> dict[str, object]:
        """Write the merged model or the chat template, if the server needs one. Return the placeholders' values."""
        values: dict[str, object] = {"model": self.loaded.source, "revision": self.loaded.commit}
        if not (self.is_merged or self._needs_our_template):
            return values
        from formatmix.pretrained.chat import Chat

        source, commit = self.weights.source, self.weights.commit
        chat = Chat.load(source, commit)
        values["chat_template"] = folder / "chat_template.jinja"
        if not self.is_merged:
            chat.save(folder)
            return values
        from formatmix.pretrained.loading import choose_dtype, load_model
        from formatmix.pretrained.saving import save_whole_model

        dtype = choose_dtype(dtype_name(self.options.dtype, "cuda"), "cpu")
        save_whole_model(load_model(source, revision=commit, device="cpu", dtype=dtype), chat, self.weights, folder)
        return values | {"model": folder, "revision": None}

    @property
    def _needs_our_template(self) -> bool:
        """The server would find no template, or the base's where the adapter has its own, or one with today's date."""
        template = own_template(self.weights)
        differs = template != own_template(self.loaded) or "strftime_now" in template
        return "chat_template" in self.command.placeholders and (differs or bool(substitute_template(self.weights)))


def _with_defaults_for(weights: Weights, options: Options) -> Options:
    """Fill in the options for which vLLM's or SGLang's own default would give wrong figures with these weights."""
    engine = ENGINES.get(options.engine or "")
    if engine is None:
        return options
    defaults = {}
    # A base model and its fully tuned copy, which is saved in float32, must be served in the same number format.
    stored = stored_dtype(weights.config)
    servers_choice = engine.dtype_for_float32 if stored == "float32" else stored
    is_quantised = "quantization_config" in weights.config
    if options.dtype is None and servers_choice != "bfloat16" and not is_quantised:
        defaults["dtype"] = "bfloat16"
    parser = engine.reasoning_parsers.get(marks_of(own_template(weights)))
    if options.reasoning_parser is None and parser:
        defaults["reasoning_parser"] = parser
    return options.overridden(defaults)
