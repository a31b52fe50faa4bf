"""What a server must load to answer for some weights. Weights with the same `server_key` can share one."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from formatmix.core.hashing import digest
from formatmix.models.config import Options
from formatmix.models.started.command import ServerCommand
from formatmix.models.started.settings import SERVER_OPTIONS
from formatmix.pretrained.hardware import dtype_name
from formatmix.pretrained.templates import own_template, substitute_template
from formatmix.pretrained.weights import Weights


@dataclass(frozen=True)
class ServingPlan:
    label: str
    options: Options
    weights: Weights
    command: ServerCommand

    @property
    def is_merged(self) -> bool:
        """An adapter is merged into a copy of its base for a server that cannot be given adapters."""
        return self.weights.base is not None and "adapters" not in self.command.placeholders

    @property
    def loaded(self) -> Weights:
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

    def write_files(self, folder: Path) -> dict[str, object]:
        """Write what the server needs beyond the weights as they lie. Returns the placeholders that name them."""
        values: dict[str, object] = {"model": self.loaded.source, "revision": self.loaded.commit}
        if self.is_merged or self._needs_our_template:
            from formatmix.pretrained.chat import Chat

            Chat.load(self.weights.source, self.weights.commit).save(folder)
            values["chat_template"] = folder / "chat_template.jinja"
        if self.is_merged:
            from formatmix.pretrained.loading import choose_dtype, load_model, quiet

            dtype = choose_dtype(dtype_name(self.options.dtype, "cuda"), "cpu")
            with quiet():
                load_model(
                    self.weights.source, revision=self.weights.commit, device="cpu", dtype=dtype
                ).save_pretrained(folder)
            values |= {"model": folder, "revision": None}
        return values

    @property
    def _needs_our_template(self) -> bool:
        """The server would find no template, or the base's where the adapter has its own, or one with today's date."""
        template = own_template(self.weights)
        differs = template != own_template(self.loaded) or "strftime_now" in template
        return "chat_template" in self.command.placeholders and (differs or bool(substitute_template(self.weights)))
