"""The two things that the matcher compares, each reduced to its content words."""

import re
from collections.abc import Callable
from functools import cached_property

from formatmix.core.records import Item
from formatmix.leakage.words import Term, Vocabulary, letters_of, size_of, terms_of

# A question mark, a blank, or the label of a second option.
_ASKS = re.compile(r"[?？]|___|(?<!\w)[Bb][.)．、:）]")
_LONGEST_REQUEST = 40
"""In content words. A longer prompt that has no question in it is prose, such as an article to summarise."""


class HeldOutItem:
    """A test item."""

    def __init__(self, item: Item, vocabulary: Vocabulary) -> None:
        self.item, self._vocabulary = item, vocabulary
        clauses = vocabulary.clauses(item.question)
        self.words = [word for clause in clauses for word in clause]
        self.terms: set[Term] = {term for clause in clauses for term in terms_of(clause)}
        self.size = size_of(self.words)
        self.points_at_options = vocabulary.points_at_options(item.question)
        self.is_generic = self.size < 1 or (self.size < 2 and self.points_at_options)
        """Whether the question says next to nothing without its options, like "Which of these is true?"."""
        self.gold_words = vocabulary.words(item.gold)
        is_digit_or_letter = len(item.gold) == 1 and item.gold.isascii()
        self.has_common_answer = is_digit_or_letter or not self.gold_words
        """Whether unrelated questions often have this answer too, as with "True" or "2"."""

    @cached_property
    def options(self) -> dict[str, list[str]]:
        """The content words of each option, by its text."""
        return {option: self._vocabulary.words(option) for option in self.item.options}

    @cached_property
    def option_words(self) -> set[str]:
        """The words that the options add to the question."""
        return {word for words in self.options.values() for word in words} - self.terms


class Passage:
    """Some text in which a test item's question is looked for."""

    def __init__(self, vocabulary: Vocabulary, text: str, words: list[str]) -> None:
        self._vocabulary, self._text = vocabulary, text
        self.words = words
        self.terms = terms_of(words)

    @cached_property
    def clauses(self) -> list[list[str]]:
        return self._vocabulary.clauses(self._text)

    def has_in_order(self, words: list[str]) -> bool:
        """Whether these content words follow each other somewhere in the text."""
        return self.terms.issuperset(words) and f" {' '.join(words)} " in self._joined_words

    def quotes(self, question: str) -> bool:
        """Whether the text has the question with all of its filler, whatever the punctuation."""
        return letters_of(question) in self._letters

    @cached_property
    def _joined_words(self) -> str:
        return f" {' '.join(self.words)} "

    @cached_property
    def _letters(self) -> str:
        return letters_of(self._text)


class TrainingText:
    """A question or a prompt with its answer: a training item, or one exchange of a conversation."""

    def __init__(self, vocabulary: Vocabulary, prompt: str, reply: str, read_answer: Callable[[], str | None]) -> None:
        self.vocabulary, self._read_answer = vocabulary, read_answer
        self.prompt, self.reply = prompt, reply
        self.prompt_words, self.reply_words = vocabulary.words(prompt), vocabulary.words(reply)
        self.whole = Passage(vocabulary, f"{prompt}\n{reply}", self.prompt_words + self.reply_words)

    @cached_property
    def asking(self) -> Passage:
        """The part that asks something. A reply may, because a model that is asked for a quiz can write a test item."""
        if _ASKS.search(self.reply):
            return self.whole
        if len(self.prompt_words) <= _LONGEST_REQUEST or _ASKS.search(self.prompt):
            return Passage(self.vocabulary, self.prompt, self.prompt_words)
        return Passage(self.vocabulary, "", [])

    @cached_property
    def answer(self) -> str | None:
        """The text of the option that the reply picks, if the prompt lists options. Reading it is slow."""
        return self._read_answer()
