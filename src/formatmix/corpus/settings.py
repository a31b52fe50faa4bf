"""The settings of `screen` and `build`."""

from dataclasses import dataclass

from formatmix.banks import Layout
from formatmix.core.errors import InputError
from formatmix.core.settings import setting
from formatmix.storage.store import OutputSettings


@dataclass(frozen=True, kw_only=True)
class ScreenSettings:
    """Screening and rewriting."""

    pool: tuple[str, ...] = ()
    """A model that screens, rewrites and reviews. Repeat it for each member. Without a pool, rules do this."""
    quorum: int | None = None
    """How many of the pool must approve an item. By default three quarters, rounded up."""
    pool_writes_all: bool = False
    """Have the pool write every format of every item, as the paper does, and not only what the rules cannot."""
    prompts: str | None = setting(None, file=True)
    """A folder of templates that replace the pool's and the judges' prompts."""
    layout: Layout = Layout()


@dataclass(frozen=True, kw_only=True)
class BuildSettings(ScreenSettings, OutputSettings):
    """Which items a corpus holds."""

    test: tuple[str, ...] = setting((), file=True)
    """A bank that is the test split. The other sources are then the training split."""
    test_fraction: float = 0.2
    """The share of items in the test split, where there is no --test."""
    limit: int | None = None
    """Keep a seeded sample of this many accepted items; with --test, of each side."""
    seed: int = 0
    """The seed of the split, the samples, the order of options and the choice of writers."""
    keep_all: bool = False
    """Also keep items that cannot be answered without their options, as multiple choice and as true or false."""
    expand: float | None = None
    """Write every format for only this share of the training items, and multiple choice alone for the others."""

    def __post_init__(self) -> None:
        for flag, share in (("--test-fraction", self.test_fraction), ("--expand", self.expand)):
            if share is not None and not 0 <= share <= 1:
                raise InputError(f"{flag} is a share between 0 and 1, such as 0.3, not {share:g}")
        if self.limit is not None and self.limit < 1:
            raise InputError(f"--limit must be at least 1, not {self.limit}")
