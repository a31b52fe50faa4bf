"""Decide whether one piece of training text is a copy of one test item."""

from collections.abc import Callable, Iterable, Iterator
from enum import Enum, auto
from functools import cached_property

from formatmix.core.text import identity
from formatmix.leakage.texts import HeldOutItem, Passage, TrainingText
from formatmix.leakage.words import Term, is_number, size_of, terms_of

Weigh = Callable[[Iterable[Term]], float]
"""Gives the total weight of some terms. Rare terms weigh more."""

# The similarity that a reworded question needs, from 0 to 1. The more else agrees, the less is needed.
_WITH_MUCH_EVIDENCE = 0.36
_WITH_SOME_EVIDENCE = 0.5
_WITH_LITTLE_EVIDENCE = 0.68
_ALONE = 0.76
# A word that the training text adds counts for less than one that it lacks, because it may be part of a wrapping.
_COST_OF_MISSING, _COST_OF_ADDED = 0.6, 0.35

# Sizes in content words: a few say what a question is about, and many do not come together by chance.
_FEW_WORDS, _SEVERAL_WORDS, _MANY_WORDS = 2, 4, 10

_SHARE_FOR_SAME_ANSWER = 0.6
_SHARE_FOR_SAME_OPTIONS = 0.75


class Answer(Enum):
    """How a training text's answer relates to a test item's."""

    SAME = auto()
    OTHER = auto()
    UNKNOWN = auto()


class Evidence:
    """What one training text shares with one test item."""

    def __init__(self, text: TrainingText, test: HeldOutItem, weigh: Weigh) -> None:
        self._text, self._test, self._weigh = text, test, weigh
        self._passage = self._where_to_look()

    def shows_a_copy(self) -> bool:
        """Whether the text holds the test item's question, word for word or slightly reworded."""
        test = self._test
        if test.is_generic:
            # Such an item is known by its options, or by a long answer.
            if self._has_long_answer or (self._has_options and size_of(test.option_words) >= _SEVERAL_WORDS):
                return True
            if test.size < 1:
                return False
        return self._is_same_question() if self._has_same_words() else self._is_rewording()

    def _where_to_look(self) -> Passage:
        """A textbook's prose has the words of many short questions, and is a copy of none that it does not quote."""
        test, whole = self._test, self._text.whole
        is_quoted = test.size >= _SEVERAL_WORDS and whole.has_in_order(test.words) and whole.quotes(test.item.question)
        return whole if is_quoted or test.size >= _MANY_WORDS else self._text.asking

    def _has_same_words(self) -> bool:
        """Whether the text has the question's content words in order, and they are not part of a longer question."""
        wanted = self._test.words
        if not self._passage.terms.issuperset(wanted):
            return False
        if self._test.size >= _MANY_WORDS and self._passage.has_in_order(wanted):
            return True
        # A statement or a filled blank has an option among the question's words.
        for run in self._runs_of_clauses(ignoring=self._test.option_words):
            words: list[str] = []
            for clause in run:
                words += clause
                if words == wanted:
                    return True
        return False

    def _is_same_question(self) -> bool:
        """For a text with the same content words. A model learns a test question even from a wrong answer to it."""
        test = self._test
        if self._has_options:
            return True
        if not test.points_at_options:
            # A few words may meet by chance, as in a list, unless they are the whole prompt or a quoted question.
            is_whole_question = test.item.question.rstrip().endswith(("?", "？")) and test.size >= _FEW_WORDS
            is_quoted = is_whole_question and self._passage.quotes(test.item.question)
            if test.size >= _SEVERAL_WORDS or is_quoted or self._text.prompt_words == test.words:
                return True
        answer = self._compare_answers()
        if test.size > _FEW_WORDS:
            return answer is not Answer.OTHER
        return answer is Answer.SAME and not test.has_common_answer

    def _is_rewording(self) -> bool:
        text, test = self._text, self._test
        # Most candidates end here, before the slower steps: the text has an answer, with no word of the test item's.
        if text.reply and test.gold_words and text.whole.terms.isdisjoint(test.gold_words):
            return False
        least = self._similarity_needed(Answer.SAME)
        similarity = self._similarity(least)
        if similarity < least:
            return False
        # The answer tells near twins apart, such as the questions about the largest and the smallest planet.
        answer = self._compare_answers()
        return answer is not Answer.OTHER and similarity >= self._similarity_needed(answer)

    def _similarity_needed(self, answer: Answer) -> float:
        if self._test.has_common_answer:
            return _WITH_LITTLE_EVIDENCE if answer is Answer.SAME or self._has_options else _ALONE
        if answer is Answer.SAME:
            return _WITH_MUCH_EVIDENCE if self._has_options or self._has_long_answer else _WITH_SOME_EVIDENCE
        return _WITH_LITTLE_EVIDENCE if self._has_options else _ALONE

    @cached_property
    def _has_options(self) -> bool:
        """Whether the text offers most of the test item's options, in any order."""
        options = [words for words in self._test.options.values() if words]
        if len(options) < 2 or len(self._test.option_words) < _FEW_WORDS:
            return False
        return sum(map(self._text.asking.has_in_order, options)) >= _SHARE_FOR_SAME_OPTIONS * len(options)

    @cached_property
    def _has_long_answer(self) -> bool:
        words = self._test.gold_words
        return self._text.whole.has_in_order(words) and size_of(set(words)) >= _SEVERAL_WORDS

    def _runs_of_clauses(self, ignoring: set[str]) -> Iterator[list[list[str]]]:
        """For each clause at which the question could begin, the clauses that it could run through."""
        test = self._test
        longest = 2 * len(test.words) + _SEVERAL_WORDS
        clauses = [[word for word in clause if word not in ignoring] for clause in self._passage.clauses]
        for start, first in enumerate(clauses):
            if test.terms.isdisjoint(first):
                continue
            end, length = start, 0
            while end < len(clauses) and length <= longest:
                length += len(clauses[end])
                end += 1
            yield clauses[start:end]

    def _similarity(self, least: float) -> float:
        """The question's overlap with the run of clauses that is most like it. It is 0 where that is below `least`."""
        test, weigh = self._test, self._weigh
        whole = weigh(test.terms)
        if _tversky(weigh(test.terms & self._passage.terms), whole, added=0) < least:
            return 0.0
        # An added term weighs as much as the question's do on average: the test items cannot tell how rare it is.
        added_weight = whole / len(test.terms)
        best = 0.0
        for run in self._runs_of_clauses(ignoring=set(test.gold_words) - test.terms):
            seen: set[Term] = set()
            shared = added = 0.0
            for clause in run:
                new = terms_of(clause) - seen
                seen |= new
                shared += weigh(new & test.terms)
                added += added_weight * len(new - test.terms)
                similarity = _tversky(shared, whole, added)
                if similarity >= max(best, least) and not _has_other_numbers(seen, test.terms):
                    best = similarity
        is_quoted = self._passage.has_in_order(test.words) and self._passage.quotes(test.item.question)
        if is_quoted and test.size > _FEW_WORDS:
            # A wrapping without punctuation shares the question's clause, and lowers the overlap of an exact copy.
            return max(best, _WITH_SOME_EVIDENCE)
        return best

    def _compare_answers(self) -> Answer:
        text, test = self._text, self._test
        given = text.answer or text.reply
        if not given:
            return Answer.UNKNOWN
        if identity(given) in map(identity, test.item.options):
            return Answer.SAME if identity(given) == identity(test.item.gold) else Answer.OTHER
        if not test.gold_words:
            return Answer.UNKNOWN

        if text.answer is None:
            return Answer.SAME if self._is_gold_closest(self._shares_in_free_text()) else Answer.OTHER

        words, gold = set(text.vocabulary.words(text.answer)), set(test.gold_words)
        if not self._is_gold_closest({option: _dice(set(own), words) for option, own in test.options.items()}):
            return Answer.OTHER
        # A changed word may be a synonym, or the very word that makes it another answer. So may a word that is added to
        # a long answer, which may follow a template.
        has_changed_word = bool(gold - words and words - gold)
        is_doubtful = has_changed_word or (gold != words and size_of(gold) > _SEVERAL_WORDS)
        return Answer.UNKNOWN if is_doubtful else Answer.SAME

    def _shares_in_free_text(self) -> dict[str, float]:
        """How much of each option the text says. Pairs count, since a long text has many single words by chance."""
        test = self._test
        # A statement has its answer in the prompt. The question's own words are evidence only in the reply.
        said = terms_of(self._text.reply_words) | (self._text.whole.terms - test.terms)
        shares = {}
        for option, words in test.options.items():
            terms = terms_of(words) - test.terms or terms_of(words)
            shares[option] = len(terms & said) / max(1, len(terms))
        return shares

    def _is_gold_closest(self, shares: dict[str, float]) -> bool:
        gold_share = shares[self._test.item.gold]
        return gold_share >= _SHARE_FOR_SAME_ANSWER and gold_share == max(shares.values())


def _dice(first: set[str], second: set[str]) -> float:
    """Dice's overlap of two answers. Either may be somewhat longer, as with "oxygen" and "oxygen gas"."""
    return 2 * len(first & second) / max(1, len(first) + len(second))


def _tversky(shared: float, whole: float, added: float) -> float:
    """Tversky's index, from the weights of what is shared, of the whole question, and of what the text adds."""
    return shared / (shared + _COST_OF_MISSING * (whole - shared) + _COST_OF_ADDED * added)


def _has_other_numbers(terms: set[Term], question: set[Term]) -> bool:
    """A rewording keeps a question's numbers. Where one number takes the place of another, it is another question."""
    return any(map(is_number, question - terms)) and any(map(is_number, terms - question))
