"""What a model spec means: a hub id, a folder, NAME@URL, or a name in `formatmix.toml`."""

import json
import re
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Self, TypeAlias

from pydantic import BaseModel, ConfigDict, Field, JsonValue, NonNegativeInt, ValidationError, model_validator

from formatmix.core.address import SERVED_MODEL, Address
from formatmix.core.errors import InputError, describe
from formatmix.core.secrets import secret_fields
from formatmix.models.protocol import Request
from formatmix.models.started.settings import SERVER_OPTIONS, ServerSettings
from formatmix.storage.store import StrPath

DEFAULT_FILE = "formatmix.toml"
BUILTIN_ENGINE = "builtin"

Override: TypeAlias = int | float | bool | str | None

# What TOML makes of "\boxed", "\frac", "\right" and "\text{". A tab or a line break can also be meant as one.
_SWALLOWED_BACKSLASH = re.compile(r"[\b\f][a-z]*|\r[a-z]+|\t(ext[a-z]*(?=\{)|imes\b|heta\b)")
_ONLY_OVER_HTTP = {"extra", "max_concurrency", "timeout"}
_ONLY_SERVED = {"api_key_env", "requests_per_minute", "tokens_per_minute", "batch", *_ONLY_OVER_HTTP}
_ONLY_LOCAL = {"device", "dtype", "gpus", *SERVER_OPTIONS}
_NOT_EXTRA = {"model", "messages", "stream", "n", "temperature", "top_p", "max_tokens", "max_completion_tokens"}


class Options(BaseModel, ServerSettings, frozen=True):
    """One `[models.NAME]` table. `docs/models.md` describes each key."""

    model_config = ConfigDict(strict=True, allow_inf_nan=False)

    model: str = Field(min_length=1)
    """The name that the server knows or, without a URL, a hub id or folder."""
    url: str | None = None
    api_key_env: str | None = None
    revision: str | None = None
    temperature: float | None = Field(default=None, ge=0)
    top_p: float | None = Field(default=None, gt=0, le=1)
    max_tokens: int | None = Field(default=None, gt=0)
    thinking: bool | None = None
    extra: dict[str, JsonValue] = {}
    requests_per_minute: float | None = Field(default=None, gt=0)
    tokens_per_minute: float | None = Field(default=None, gt=0)
    max_concurrency: int = Field(default=256, gt=0)
    timeout: float | None = Field(default=None, gt=0)
    input_price: float | None = Field(default=None, ge=0)
    output_price: float | None = Field(default=None, ge=0)
    device: str | None = None
    dtype: str | None = None
    gpus: list[NonNegativeInt] | None = None
    batch: bool | None = None

    @model_validator(mode="after")
    def _keys_agree(self) -> Self:
        if misplaced := self.model_fields_set & self.keys_of_other_backends:
            raise ValueError(f"{min(misplaced)} is for a model {'with' if self.url is None else 'without'} a url")
        if self.api_key_env is not None and not self.api_key_env.isidentifier():
            raise ValueError("api_key_env is the name of a variable, such as OPENAI_API_KEY, and not the key")
        if self.url is not None:
            Address(self.url)
        if reserved := self.extra.keys() & _NOT_EXTRA:
            raise ValueError(f"extra cannot set {min(reserved)}, which formatmix sends itself")
        if (self.input_price is None) != (self.output_price is None):
            raise ValueError("give both input_price and output_price")
        for name in ("tensor_parallel", "data_parallel"):
            if getattr(self, name) is not None and getattr(self, name) < 1:
                raise ValueError(f"{name} must be at least 1")
        return self

    def __repr__(self) -> str:
        # A URL, extra fields and a server's command can all hold a key.
        return f"Options(model={self.model!r})"

    __str__ = __repr__

    @property
    def backend(self) -> str:
        """The name of the back end that these options call for."""
        if self.url is not None:
            return "batch" if self.batch else "served"
        return "builtin" if self.engine in (None, BUILTIN_ENGINE) else "started"

    @property
    def keys_of_other_backends(self) -> set[str]:
        if self.url is not None:
            return _ONLY_LOCAL
        return _ONLY_SERVED - _ONLY_OVER_HTTP if self.backend == "started" else _ONLY_SERVED

    @property
    def sampling(self) -> dict[str, Any]:
        """The fields of a request that this model overrides."""
        fields = {"temperature": self.temperature, "top_p": self.top_p, "max_tokens": self.max_tokens}
        return {name: value for name, value in fields.items() if value is not None}

    def apply(self, request: Request) -> Request:
        # A request for probabilities samples nothing, so the model's sampling options do not concern it.
        own = {} if request.candidates else self.sampling
        return replace(request, **own) if own else request

    def overridden(self, overrides: Mapping[str, Override]) -> "Options":
        """These options with some replaced. An override of None changes nothing."""
        given = {name: value for name, value in overrides.items() if value is not None}
        if unknown := given.keys() - Options.model_fields.keys():
            raise TypeError(f"a model has no option {min(unknown)}")
        try:
            return Options.model_validate(self.model_dump(exclude_unset=True) | given) if given else self
        except ValidationError as error:
            raise InputError(describe(error).replace("Value error, ", "")) from None

    def address(self) -> Address:
        return Address(self.url or "", self.api_key_env, secret_fields(self.extra))

    def cost(self, prompt_tokens: float, completion_tokens: float) -> float:
        """Prices are per million tokens, and a batch costs half."""
        list_price = (prompt_tokens * (self.input_price or 0) + completion_tokens * (self.output_price or 0)) / 1e6
        return list_price / 2 if self.batch else list_price


def resolve(spec: str, configured: dict[str, Options]) -> Options:
    if spec in configured:
        return configured[spec]
    served = SERVED_MODEL.fullmatch(spec)
    if served and served[1]:
        return Options(model=served[1], url=served[2])
    if not spec or "://" in spec or ("@" in spec and not Path(spec).exists()):
        raise InputError("a served model is written NAME@URL, such as qwen3@http://localhost:8000/v1")
    return Options(model=spec)


def read_toml(file: Path) -> dict[str, Any]:
    try:
        document = tomllib.loads(file.read_text("utf-8-sig"))
    except OSError as error:
        raise InputError(f"cannot read {file}: {error.strerror}") from None
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{file} is not TOML in UTF-8: {error}") from None
    for text in _strings(document):
        if found := _SWALLOWED_BACKSLASH.search(text):
            word = json.dumps(found[0], ensure_ascii=False).strip('"')
            raise InputError(
                f"{file}: between double quotes, TOML reads the start of {word} as a control character. "
                "Use single quotes, or double the backslash"
            )
    return document


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _strings(inner)


def read_config(path: StrPath | None) -> dict[str, Options]:
    """The models in the file, or in the working folder's `formatmix.toml` if there is one."""
    file = Path(DEFAULT_FILE if path is None else path)
    if path is None and not file.exists():
        return {}
    document = read_toml(file)
    tables = document.get("models", {})
    misspelt = isinstance(document.get("model"), dict)
    if misspelt or not isinstance(tables, dict) or not all(isinstance(table, dict) for table in tables.values()):
        raise InputError(f"{file}: each model needs a table of its own, headed [models.NAME]")
    return {name: _read_options(file, name, table) for name, table in tables.items()}


def _read_options(file: Path, name: str, table: dict[str, Any]) -> Options:
    place = f"{file}, [models.{name}]"
    for key, value in table.items():
        if key not in Options.model_fields:
            raise InputError(f"{place}: unknown key {key}. {_advice(name, key, value)}")
    try:
        options = Options.model_validate({"model": name, **table})
    except ValidationError as error:
        raise InputError(f"{place}: {describe(error).replace('Value error, ', '')}") from None
    except InputError as error:
        raise InputError(f"{place}: {error}") from None
    beside = file.parent / Path(options.model).expanduser()
    if options.url is None and beside.is_dir():
        return options.model_copy(update={"model": str(beside)})
    return options


def _advice(name: str, key: str, value: object) -> str:
    if key.lower() in ("api_key", "apikey", "key", "token"):
        return "Put the key in an environment variable, and give the variable's name as api_key_env"
    if close := get_close_matches(key.lower(), Options.model_fields, n=1, cutoff=0.75):
        return f"Did you mean {close[0]}?"
    if isinstance(value, dict) and value.keys() & Options.model_fields.keys():
        return f'A name with a dot needs quotes: [models."{name}.{key}"]'
    return f"Other request fields go under extra. The keys are {', '.join(Options.model_fields)}"
