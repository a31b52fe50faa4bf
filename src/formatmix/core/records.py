"""The records that formatmix stores. Stored folders must open in every later release, so fields are only added."""

from string import ascii_uppercase
from typing import Literal, NamedTuple, Self

from pydantic import BaseModel, ConfigDict, model_validator

LETTERS = ascii_uppercase
PARAPHRASES = 3

Split = Literal["train", "test"]
Outcome = Literal["correct", "incorrect", "no_answer", "truncated", "error"]
FrameKind = Literal["quoted", "options"]
Restriction = Literal["no-training", "no-republishing"]


class Record(BaseModel):
    """One line of a JSON Lines file. Fields that are None are not written."""

    model_config = ConfigDict(frozen=True)

    def to_json(self) -> str:
        return self.model_dump_json(exclude_none=True)


class Item(Record):
    """A multiple-choice question as its bank has it."""

    id: str
    question: str
    options: tuple[str, ...]
    answer: str
    """The letter of the gold option."""
    subject: str = ""
    source: str = ""
    lang: str = "en"
    split: Split | None = None
    group: str | None = None
    """Items of one group fall on one side of the split."""
    aliases: tuple[str, ...] | None = None
    """Other wordings of the gold answer."""
    restriction: Restriction | None = None
    """What the bank's authors forbid: training (it carries a canary) or republishing."""
    also_right: tuple[str, ...] | None = None
    """The letters of the other right options, where the question has several."""
    distractors_by: str | None = None
    """In a corpus: who made up the wrong options (`rules` or a model's name), where the bank had only the answer."""
    formats: tuple[str, ...] | None = None
    """In a corpus: the formats that the item is asked in, where those are not all of the corpus's."""

    @model_validator(mode="after")
    def _answer_is_an_option(self) -> Self:
        if self.answer not in tuple(LETTERS[: len(self.options)]):
            raise ValueError(f"the answer {self.answer!r} is not the letter of one of {len(self.options)} options")
        return self

    @property
    def gold(self) -> str:
        return self.options[LETTERS.index(self.answer)]


class Rejected(Item):
    """An item that a corpus left out."""

    stage: str
    """`duplicate`, `screen`, `rewrite`, `review` or `audit`."""
    reason: str
    """A short phrase that many items share, then perhaps a colon and this item's detail."""


class Origin(Record):
    """Who wrote a variant (`rules`, `source` or a model's name) and which models accepted it."""

    writer: str
    accepted_by: tuple[str, ...] = ()
    frame: FrameKind | None = None
    """Set where the question was not rewritten as a sentence, but is quoted in a template, alone or with options."""


class Variant(Record):
    """One paraphrase of one item in one format."""

    id: str
    item_id: str
    split: Split
    lang: str
    format: str
    paraphrase: int
    question: str
    options: tuple[str, ...] | None = None
    answer: str
    aliases: tuple[str, ...] = ()
    distractors: tuple[str, ...] | None = None
    """The item's wrong options, for formats answered in free text. They are never shown to the model."""
    prompt: str
    target: str
    origin: Origin


class Response(Record):
    """A model's reply to one variant, and its grade."""

    variant_id: str
    item_id: str
    format: str
    paraphrase: int
    sample: int | None = None
    """Which of several samples of the prompt this is, from 0."""
    response: str
    outcome: Outcome
    sure: bool
    """Whether the grader was certain. A judge is asked about the replies of which the rules are not."""
    graded_by: str
    """`rules`, or the names of the judges that voted."""
    reason: str = ""
    """Why the reply got this grade, or why the request failed."""
    picked: str | None = None
    """The option's letter, or `true` or `false`, that the reply settles on. Free text and non-answers have none."""
    probability: float | None = None
    """Where a one-pass judge was asked: how likely a person is to credit the reply."""
    first_letter: str | None = None
    """With `--first-letter`, for an item's first multiple-choice prompt: the letter likeliest to begin the reply."""
    finish_reason: str
    prompt_tokens: int = 0
    completion_tokens: int = 0


class RunShape(NamedTuple):
    """How often a run asked each item."""

    formats: list[str]
    paraphrases: int
    samples: int
    lazy: bool


class Message(Record):
    role: Literal["system", "user", "assistant"]
    content: str


class Row(Record):
    """One training example. Chat data that a user blends in has the format `chat`, and may have many turns."""

    variant_id: str
    item_id: str
    format: str
    messages: tuple[Message, ...]
