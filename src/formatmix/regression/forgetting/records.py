"""What a guard's folder holds: both models' replies, and the figures and the verdict drawn from them."""

from typing import Literal

from pydantic import JsonValue

from formatmix.core.records import Record
from formatmix.statistics.result_types import Figure, Verdict

Measure = Literal["length", "instructions", "answer_form", "kl"]


class GuardChange(Record):
    """One measure of both models, on the same prompts."""

    prompts: int
    base: float
    tuned: float
    change: Figure


class GuardMeasures(Record):
    """What a guard measured. A measure is None where it had no prompts."""

    length: GuardChange | None = None
    """The median words in a reply, without its reasoning. The change is relative: -0.5 is typically half as long."""
    instructions: GuardChange | None = None
    """The share of checkable instructions that were kept. Its change is a difference of shares."""
    answer_form: GuardChange | None = None
    """The same for instructions on the form of an answer: a letter, one word, or true or false."""
    kl: Figure | None = None
    """KL(base || tuned) in nats a token, along the base's replies."""


class GuardRegression(Record):
    """A measure in which the tuned model is shown to be worse."""

    measure: Measure
    lang: str | None = None
    """Set where the regression shows only in this language."""
    sentence: str
    """A whole sentence with its figures, which names neither model."""


class GuardedModel(Record):
    name: str
    identity: dict[str, JsonValue]
    cut_off: float
    """The share of its replies to ordinary prompts that reached the token limit."""


class GuardResult(GuardMeasures):
    """The content of `guard.json`: the measures over all prompts and in each language, and the verdict."""

    base: GuardedModel
    tuned: GuardedModel
    languages: dict[str, GuardMeasures]
    no_kl_reason: str | None = None
    losses: tuple[GuardRegression, ...] = ()
    """The regressions."""
    verdict: Verdict


class GuardReply(Record):
    """Both models' replies to one prompt."""

    prompt: str
    lang: str
    base: str
    tuned: str
    base_cut_off: bool = False
    tuned_cut_off: bool = False
    base_kept: bool | None = None
    """Whether the base kept the prompt's instruction. It is None for an ordinary prompt."""
    tuned_kept: bool | None = None
    answer_form: str | None = None
    """The form of answer that the instruction asks for, such as `letter`."""
    kl: float | None = None
    """The sum over `kl_tokens` tokens of the base's reply."""
    kl_tokens: int | None = None

    @property
    def is_ordinary(self) -> bool:
        return self.base_kept is None
