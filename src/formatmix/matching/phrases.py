"""A text with its tokens, and where it holds a phrase."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import accumulate
from operator import itemgetter

from rapidfuzz.distance import OSA, Indel

from formatmix.matching import algebra
from formatmix.matching.dates import Date, includes
from formatmix.matching.lexicon import Pattern, cached_by_language
from formatmix.matching.markup import plain
from formatmix.matching.tokens import FUNCTION_WORDS, Token, Words, tokenize
from formatmix.matching.units import Quantity, equal

Span = tuple[int, int]

_ENDING = Pattern("(?<=....)<<ending>>$")
_LAST_LETTER = re.compile(r" [A-Za-z]")
_LEADING, _NEGATIVE = Words("leading"), Words("negative")
_PUNCTUATION = re.compile(r"[,.;:!?\n。、()]")
_AND = Pattern(r"<<also>>|、|\ &\ ")
_BETWEEN_MEMBERS = Pattern(r"<<also>>|[、;]|\ &\ |,(?!\d{3})")
_LONGEST_LIST = 400
_PHRASES_KEPT = 4096


def _is_silent(key: str) -> bool:
    """Whether a word adds nothing to an answer. A negation is a function word, but it does."""
    return key in FUNCTION_WORDS and key not in _NEGATIVE


class Text:
    """Plain text with its tokens."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.tokens = tokenize(text)

    @cached_property
    def keys(self) -> frozenset[str]:
        return frozenset(token.key for token in self.tokens)

    @cached_property
    def content(self) -> list[Token]:
        """The tokens that carry meaning. The last letter of `vitamin A` does."""
        is_named_by_letter = _LAST_LETTER.search(self.text[-2:]) is not None
        meaningful = [token for token in self.tokens if not _is_silent(token.key)]
        if is_named_by_letter and _is_silent(self.tokens[-1].key):
            meaningful.append(self.tokens[-1])
        return meaningful

    @cached_property
    def core(self) -> list[Token]:
        """The tokens without the small words that lead them: `in the Alps` is `Alps`."""
        first = next((place for place, token in enumerate(self.tokens) if token.key not in _LEADING), 0)
        return self.tokens[first:]

    @cached_property
    def key(self) -> str:
        return "".join(token.key for token in self.core)

    @cached_property
    def is_value(self) -> bool:
        """Whether the text is a number or a date and no more."""
        return len(self.core) == 1 and self.core[0].value is not None

    @cached_property
    def is_formula(self) -> bool:
        """Whether the text is algebra. `5 m/s` looks like it, but is a quantity."""
        is_one_quantity = self.is_value and (self.core[0].start, self.core[0].end) == (0, len(self.text))
        return algebra.is_formula(self.text) and not is_one_quantity

    @cached_property
    def members(self) -> list[frozenset[str]]:
        """The words of each entry, if the text is a short list such as `carbon, hydrogen and oxygen`."""
        entries = []
        for entry in _BETWEEN_MEMBERS.split(self.text.lower()[:_LONGEST_LIST]):
            if keys := frozenset(key for key in Text(entry).keys if not _is_silent(key)):
                entries.append(keys)
        # Two entries with only a comma between them are more often a place and its region.
        is_list = len(entries) > 2 or (len(entries) == 2 and _AND.search(self.text))
        return entries if is_list else []

    def index(self, position: int) -> int:
        """The first token that begins at or after a position."""
        return bisect_left(self.tokens, position, key=itemgetter(1))

    def between(self, start: int, end: int) -> list[Token]:
        return self.tokens[self.index(start) : self.index(end)]

    @cached_property
    def _joined(self) -> tuple[str, dict[int, int]]:
        """All keys in one string, and the token that begins at each offset."""
        keys = [token.key for token in self.tokens]
        return "".join(keys), {offset: i for i, offset in enumerate(accumulate(map(len, keys), initial=0))}

    def find(self, wanted: Sequence[Token]) -> Iterator[Span]:
        """Each place that says the same as the tokens, whatever the spacing, hyphens or way of writing a number."""
        if any(token.value for token in wanted):
            for i, token in enumerate(self.tokens[: max(len(self.tokens) - len(wanted) + 1, 0)]):
                if same(wanted[0], token) and all(map(same, wanted, self.tokens[i : i + len(wanted)])):
                    yield token.start, self.tokens[i + len(wanted) - 1].end
        elif needle := "".join(token.key for token in wanted):
            joined, index = self._joined
            offset = joined.find(needle)
            while offset >= 0:
                if offset in index and offset + len(needle) in index:
                    yield self.tokens[index[offset]].start, self.tokens[index[offset + len(needle)] - 1].end
                offset = joined.find(needle, offset + len(needle))

    def neighbor(self, index: int, step: int) -> Token | None:
        """The token before or after one, unless punctuation parts them."""
        if not 0 <= index + step < len(self.tokens):
            return None
        left, right = sorted((index, index + step))
        parted = _PUNCTUATION.search(self.text, self.tokens[left].end, self.tokens[right].start)
        return None if parted else self.tokens[index + step]


def _phrase(text: str) -> Text:
    return Text(plain(text))


phrase = cached_by_language(_phrase, _PHRASES_KEPT)
"""An answer, an option or a question as a `Text`. Many replies share it, so it is cached."""


def same(gold: Token, given: Token) -> bool:
    if gold.value is None or given.value is None:
        return gold.key == given.key
    if isinstance(gold.value, Quantity) and isinstance(given.value, Quantity):
        return equal(gold.value, given.value)
    return _as_date(gold.value) != Date() and includes(_as_date(given.value), _as_date(gold.value))


def similar(gold: Token, given: Token) -> bool:
    """Whether a token is the gold one less exactly dated, inflected or slightly misspelled."""
    if gold.value is None and given.value is None:
        return gold.key == given.key or (gold.key[:2] == given.key[:2] and _similar_words(gold.key, given.key))
    if gold.value is None or given.value is None:
        return False
    if isinstance(gold.value, Quantity) and isinstance(given.value, Quantity):
        return equal(gold.value, given.value)
    date = _as_date(given.value)
    return same(gold, given) or (bool(date.year or date.day or date.minutes) and includes(_as_date(gold.value), date))


def _as_date(value: Quantity | Date) -> Date:
    if isinstance(value, Date):
        return value
    return Date(int(value.value)) if 100 <= value.value <= 2500 and value.value.is_integer() else Date()


@cached_by_language
def _similar_words(gold: str, given: str) -> bool:
    if not (gold.isalpha() and given.isalpha()) or max(len(gold), len(given)) > 40:
        return False
    if _ENDING.sub("", gold) == _ENDING.sub("", given):
        return True
    if len(gold) >= 5 and len(given) - len(gold) > 2 and given.removeprefix(gold) in FUNCTION_WORDS:
        return True  # Pasted text loses the space after a link: `Dickensfrom`.
    # A letter added, dropped or swapped is a slip. A letter changed makes another word: nitrate, nitrite.
    slipped = Indel.distance(gold, given) == 1 or (OSA.distance(gold, given) == 1 and sorted(gold) == sorted(given))
    return slipped and len(gold) >= 6
