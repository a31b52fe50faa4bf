"""Find a model in a folder or on the hub, and name its content. Loads neither torch nor the weights."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from formatmix.core.errors import InputError, require_extra
from formatmix.core.hashing import digest, file_digest
from formatmix.storage.manifests import ExportManifest, ModelManifest
from formatmix.storage.store import MANIFEST, peek_manifest

_CONFIG = "config.json"
_ADAPTER = "adapter_config.json"
_TENSORS = {".safetensors", ".bin"}
_CONTENT = _TENSORS | {".json", ".jinja", ".model", ".txt", ".tiktoken"}
_SPECS = "a model is a hub id, a folder, NAME@URL or a name in formatmix.toml"


@dataclass(frozen=True, slots=True)
class Weights:
    """One version of a model or an adapter."""

    source: str
    """A folder or a hub id."""
    commit: str | None
    """None for a folder."""
    config: dict[str, Any]
    """The model's config.json; for an adapter, that of its base."""
    base: "Weights | None" = None
    """What an adapter is added to."""

    def fingerprint(self) -> str:
        """The hub commit, or a hash of the folder's files. Both cover the tokenizer and the chat template."""
        own = self.commit or digest({path.name: _hash(path) for path in _content(Path(self.source))})
        return f"{own}+{self.base.fingerprint()}" if self.base else own

    def tensors_hash(self) -> str | None:
        """A hash of a folder's weights alone, which notes or a new chat template do not change. None on the hub."""
        if self.commit is not None:
            return None
        return digest(sorted(_hash(path) for path in _content(Path(self.source)) if path.suffix in _TENSORS))

    def file(self, name: str) -> Path | None:
        """One of the model's files, downloaded if need be; None where it has none."""
        if self.commit is None:
            return path if (path := Path(self.source, name)).is_file() else None
        from huggingface_hub import errors, hf_hub_download

        try:
            return Path(hf_hub_download(self.source, name, revision=self.commit))
        except (OSError, errors.EntryNotFoundError):
            return None

    def read_json(self, name: str) -> dict[str, Any]:
        """The object in one of the model's files; empty where there is no such file."""
        file = self.file(name)
        return _json_object(self.source, file) if file else {}


def context_length(config: Mapping[str, Any]) -> int | None:
    """How many tokens the model takes; None for one without positions."""
    text = config.get("text_config") or config
    names = ("max_position_embeddings", "n_positions", "max_seq_len", "seq_length")
    return next((text[name] for name in names if text.get(name)), None)


def stored_dtype(config: Mapping[str, Any]) -> str:
    """The number format of a checkpoint's weights. One that names none is read as float32."""
    levels = (config, config.get("text_config") or {})
    named = (level.get(key) for level in levels for key in ("dtype", "torch_dtype"))
    return str(next(filter(None, named), "float32"))


def locate(source: str, revision: str | None = None) -> Weights:
    """Raise InputError unless `source` is a model. A hub model that is in the hub's cache needs no network."""
    require_extra("local", f"the local model {source}", "torch", "transformers", "peft", "psutil", "llguidance")
    folder = Path(source).expanduser()
    if folder.exists():
        described, source, commit = _in_folder(folder), str(folder.absolute()), None
    else:
        described = _on_hub(source, revision)
        commit = described.parent.name
    config = _json_object(source, described)
    if described.name == _CONFIG:
        if "model_type" not in config:
            raise InputError(f"{source} is not a transformers model: its {_CONFIG} has no model_type")
        return Weights(source, commit, config)
    named = config.get("base_model_name_or_path")
    if not named or Path(named).resolve() == folder.resolve():
        raise InputError(f"the adapter {source} names no base model in its {_ADAPTER}")
    try:
        base = locate(named, config.get("revision"))
    except InputError as error:
        raise InputError(f"the adapter {source} needs its base model: {error}") from None
    if commit is None:
        _check_base(folder, base)
    return Weights(source, commit, base.config, base)


def _check_base(adapter: Path, base: Weights) -> None:
    """An adapter loads onto any weights of the same shapes, and then gives a model that was never trained."""
    training = peek_manifest(adapter)
    if not isinstance(training, ModelManifest) or not training.inputs.model:
        return
    if training.summary.base_tensors:
        unchanged = base.tensors_hash() == training.summary.base_tensors
    else:
        unchanged = base.fingerprint() == training.inputs.model
    if not unchanged:
        raise InputError(
            f"{base.source} holds other weights or files than when the adapter {adapter} was trained on it:"
            " put the earlier model back, or train the adapter again"
        )


def _json_object(source: str, file: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(file.read_bytes()))
    except (ValueError, TypeError):
        raise InputError(f"{source} is not a model: its {file.name} is not a JSON object") from None


def _in_folder(folder: Path) -> Path:
    if not folder.is_dir():
        raise InputError(f"{folder} is a file: give the folder that holds the model")
    if manifest := peek_manifest(folder):
        is_exported_model = isinstance(manifest, ExportManifest) and manifest.training is not None
        if manifest.kind != "model" and not is_exported_model:
            raise InputError(f"{folder} is a {manifest.kind} folder, and a model is needed")
        if not manifest.complete:
            raise InputError(f"{folder} is unfinished: repeat the `train` command that writes it")
    described = next((folder / name for name in (_ADAPTER, _CONFIG) if (folder / name).is_file()), None)
    if described is None:
        raise InputError(f"{folder} is not a model: it has neither {_CONFIG} nor {_ADAPTER}")
    if not any(path.suffix in _TENSORS for path in _content(folder)):
        raise InputError(f"{folder} is not a model: it has no weights (*.safetensors)")
    return described


def _on_hub(repo: str, revision: str | None) -> Path:
    """The file that describes the model, in a folder of the hub's cache that is named after the commit."""
    from huggingface_hub import errors, hf_hub_download, try_to_load_from_cache, utils

    try:
        utils.validate_repo_id(repo)
    except errors.HFValidationError:
        raise InputError(f"unknown model {repo}: there is no such folder; {_SPECS}") from None
    for name in (_ADAPTER, _CONFIG):
        if isinstance(cached := try_to_load_from_cache(repo, name, revision=revision), str):
            return Path(cached)
    for name in (_ADAPTER, _CONFIG):
        try:
            return Path(hf_hub_download(repo, name, revision=revision))
        except errors.RemoteEntryNotFoundError:
            continue
        except errors.GatedRepoError:
            raise InputError(f"{repo} is gated: accept its terms on the hub, then run `hf auth login`") from None
        except errors.RevisionNotFoundError:
            raise InputError(f"{repo} has no revision {revision}") from None
        except errors.LocalEntryNotFoundError as error:
            # A mirror's 404 lacks the header by which the hub's client knows a missing file.
            if isinstance(error.__cause__, errors.HfHubHTTPError) and error.__cause__.response.status_code == 404:
                continue
            raise InputError(
                f"unknown model {repo}: it is no folder and not downloaded, and the hub does not answer; {_SPECS}"
            ) from None
        except OSError:
            break
    raise InputError(f"unknown model {repo}: it is no folder, and the hub offers no such model; {_SPECS}")


def _content(folder: Path) -> list[Path]:
    return [path for path in folder.iterdir() if path.suffix in _CONTENT and path.name != MANIFEST and path.is_file()]


def _hash(path: Path) -> str:
    status = path.stat()
    return _hash_once(path, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


@cache
def _hash_once(path: Path, *_version: int) -> str:
    return file_digest(path)
