"""The settings that all of a command's models share."""

from dataclasses import dataclass
from pathlib import Path

from formatmix.core.settings import setting
from formatmix.models.started.settings import ServerSettings


@dataclass(frozen=True, kw_only=True)
class SessionSettings(ServerSettings):
    """Where models are defined, where they run, and how much may be spent."""

    config: Path | None = None
    """A TOML file that defines models. By default formatmix.toml, if the working folder has one."""
    fresh: bool = setting(False, once=True)
    """Ask the models again, even for replies that are in the cache."""
    trust_cache: bool = setting(False, once=True)
    """Use a served model's cached replies without checking that it still gives them."""
    max_calls: int | None = None
    """Stop after this many calls, retries included. Repeating the command resumes it."""
    max_cost: float | None = None
    """Stop before the cost could pass this amount, in the prices' currency. Repeating the command resumes it."""
    device: str | None = None
    """Where local models run, such as cpu or cuda."""
    dtype: str | None = None
    """The number format of local models, such as float32 or bfloat16; int8 to evaluate on a CPU."""
    ray: str | None = None
    """The address of a Ray cluster on which local models run."""
    batch: bool = False
    """Ask served models through OpenAI's batch interface: half the price, but each batch may take a day."""
