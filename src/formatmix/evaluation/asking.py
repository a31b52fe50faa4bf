"""The requests that put a set of questions to a model."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from pydantic import JsonValue

from formatmix.core.records import LETTERS, Message, Variant
from formatmix.core.settings import recorded
from formatmix.evaluation.instructions import read_templates, reworded
from formatmix.evaluation.questions import Questions
from formatmix.evaluation.settings import AskingSettings
from formatmix.evaluation.shots import Shots
from formatmix.formats import FORMATS, gold_target
from formatmix.models.next_token import next_token_request
from formatmix.models.protocol import Request

DEFAULT_MAX_TOKENS = 256
_MAX_TOKENS_TO_REASON = 1024
_MAX_TOKENS_TO_THINK = 4096
# A run's manifest holds these settings under `sampling`, as they were sent, or under keys of their own.
_RECORDED_APART = ("max_tokens", "temperature", "thinking", "samples", "lazy")


class Asking:
    """The settings applied to one corpus or bank. A model's own options override the sampling given here."""

    def __init__(self, questions: Questions, settings: AskingSettings, *, thinks: bool) -> None:
        self._settings = settings
        file = settings.instructions
        languages = {item.lang for item in questions.items}
        self._templates = read_templates(Path(file), {*FORMATS, *questions.formats}, languages) if file else {}
        self._shots = Shots(questions, settings.shots) if settings.shots else None
        max_tokens = (
            _MAX_TOKENS_TO_THINK if thinks else _MAX_TOKENS_TO_REASON if settings.reason else DEFAULT_MAX_TOKENS
        )
        self.blank = Request("", max_tokens, temperature=1.0 if settings.samples > 1 else 0.0)
        """A request with the sampling and no prompt."""
        if self._templates or self._shots:
            # A template or the few-shot examples may not fit some question. Find that out before paying for any.
            for variant in questions.variants():
                self.request(variant)

    @property
    def description(self) -> dict[str, JsonValue]:
        """What sets this way of asking apart from the plain one."""
        own, plain = recorded(self._settings, only=AskingSettings), recorded(AskingSettings())
        if self._templates:
            own["instructions"] = {name: list(texts) for name, texts in self._templates.items()}
        return {name: value for name, value in own.items() if value != plain[name] and name not in _RECORDED_APART}

    @property
    def shots(self) -> list[JsonValue]:
        """The ids of the variants that serve as few-shot examples."""
        return [shot.id for shots in self._shots.chosen.values() for shot in shots] if self._shots else []

    def as_sent(self, variant: Variant) -> Variant:
        return reworded(variant, self._templates, reason=self._settings.reason)

    def request(self, variant: Variant, sample: int = 0) -> Request:
        context = tuple(self._turns_before(variant))
        return replace(self.blank, prompt=self.as_sent(variant).prompt, context=context, sample=sample)

    def first_letter_request(self, variant: Variant) -> Request:
        """A request for the probability of each option's letter. It never asks the model to reason first."""
        prompt = reworded(variant, self._templates, reason=False).prompt
        letters = LETTERS[: len(variant.options or ())]
        return next_token_request(prompt, list(letters), tuple(self._turns_before(variant)))

    def _turns_before(self, variant: Variant) -> Iterator[Message]:
        if self._settings.system:
            yield Message(role="system", content=self._settings.system)
        for shot in self._shots.before(variant) if self._shots else ():
            # An example holds no reasoning, so its prompt must not ask for any: it would show the model disobeying.
            yield Message(role="user", content=reworded(shot, self._templates, reason=False).prompt)
            yield Message(role="assistant", content=gold_target(shot))
