"""The settings of grading, for `grade`, `eval` and `run`."""

import os
from dataclasses import dataclass, replace
from typing import Self

from formatmix.core.address import public_name
from formatmix.core.errors import InputError
from formatmix.core.settings import setting

EMBEDDED, NONE = "embedded", "none"
DEFAULT_VARIABLE = "FORMATMIX_JUDGE"

# Each entry names the function that opens a grader. They are imported only when used, since judges are slow to import.
NAMED_GRADERS = {
    NONE: "formatmix.grading.graders:open_rules",
    EMBEDDED: "formatmix.grading.one_pass:open_embedded",
}
"""The graders that `--judge` takes by name. Any other value of it is a model."""
GRADERS = NAMED_GRADERS | {
    "one-pass": "formatmix.grading.one_pass:open_one_pass",
    "panel": "formatmix.grading.panel:open_panel",
}


@dataclass(frozen=True, kw_only=True)
class GradingSettings:
    """How replies are graded."""

    judges: tuple[str, ...] = setting((), flag="judge")
    """A model that grades the replies that the rules are uncertain of. Repeat it for a panel.

    The default is `embedded`, a local model with a calibrated probability. `none` chooses the rules alone.
    """
    one_pass_judge: str | None = None
    """A chat model to use in place of the embedded judge's. It is asked for one token, Yes or No."""
    judge_all: bool = False
    """Send the judges every reply in free text."""
    prompts: str | None = setting(None, file=True)
    """A folder of templates that replace the pool's and the judges' prompts."""

    def __post_init__(self) -> None:
        if len({*self.judges}) > 1 and (alone := {*self.judges} & NAMED_GRADERS.keys()):
            raise InputError(f"--judge {min(alone)} cannot be one of several judges")
        if self.judges and self.one_pass_judge:
            raise InputError("give either --judge or --one-pass-judge")
        if self.judge_all and not self.panel:
            raise InputError("--judge-all needs at least one --judge that names a model")

    def without_secrets(self) -> Self:
        """The settings as they may be stored: a judge's URL can hold a password."""
        one_pass_judge = self.one_pass_judge and public_name(self.one_pass_judge)
        return replace(self, judges=tuple(map(public_name, self.judges)), one_pass_judge=one_pass_judge)

    @property
    def panel(self) -> list[str]:
        """The judges that vote."""
        return [judge for judge in self.judges if judge not in NAMED_GRADERS]

    @property
    def judge_models(self) -> list[str]:
        """Every judge that is one of the session's models."""
        return [self.one_pass_judge] if self.one_pass_judge else self.panel

    @property
    def grader(self) -> str | None:
        """The entry of `GRADERS` that the user chose, or None for the default."""
        if self.one_pass_judge:
            return "one-pass"
        if self.judges:
            return "panel" if self.panel else self.judges[0]
        chosen = os.environ.get(DEFAULT_VARIABLE, "").strip().lower()
        if chosen and chosen not in NAMED_GRADERS:
            raise InputError(
                f"{DEFAULT_VARIABLE} must be {' or '.join(sorted(NAMED_GRADERS))}; name a model with --judge"
            )
        return chosen or None
