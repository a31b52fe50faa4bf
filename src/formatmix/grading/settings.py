"""The settings of grading, for `grade`, `eval` and `run`."""

from dataclasses import dataclass

from formatmix.core.errors import InputError
from formatmix.core.settings import setting

EMBEDDED, NONE = "embedded", "none"


@dataclass(frozen=True, kw_only=True)
class GradingSettings:
    """How replies are graded."""

    judges: tuple[str, ...] = setting((), flag="judge")
    """A model that grades the replies that the rules are unsure of. Repeat it for a panel.

    `embedded` is a small free model that runs on the CPU, and `none` leaves the rules alone.
    """
    judge_all: bool = False
    """Send the judges every reply in free text."""
    prompts: str | None = setting(None, file=True)
    """A folder of templates that replace the pool's and the judges' prompts."""

    def __post_init__(self) -> None:
        if len({*self.judges}) > 1 and (alone := {*self.judges} & {EMBEDDED, NONE}):
            raise InputError(f"--judge {min(alone)} cannot be one of several judges")
        if self.judge_all and not self.panel:
            raise InputError("--judge-all needs at least one --judge that names a model")

    @property
    def panel(self) -> list[str]:
        """The judges that are models of the session."""
        return [judge for judge in self.judges if judge not in (EMBEDDED, NONE)]
