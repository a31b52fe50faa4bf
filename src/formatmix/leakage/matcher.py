"""The one matcher that finds test items in training data. It reads content, and never a file's name.

An index of each test item's rarest terms proposes a few candidates for a text, and the `Evidence` for each decides.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import partial

import numpy as np

from formatmix.chats.exams import chosen_option
from formatmix.core.records import Item, Message
from formatmix.core.text import identity
from formatmix.leakage.evidence import Evidence
from formatmix.leakage.texts import HeldOutItem, TrainingText
from formatmix.leakage.words import Term, Vocabulary, terms_of

VERSION = "1"
"""Raise it when the matcher would find other rows, so that stored corpora and mixes are made again."""

_TERMS_INDEXED = 24
"""For each test item. More would slow the search, and find nothing that these miss."""
_SHARE_FOR_A_CANDIDATE = 0.28
_SHARE_OF_A_WHOLE_QUESTION = 0.99
_FEWEST_CANDIDATES, _TERMS_PER_CANDIDATE = 12, 12
_PAIR_WEIGHT = 0.35
"""Relative to a single word. One changed word breaks two pairs, so pairs must weigh less."""
_FEWEST_ITEMS_FOR_RARITY = 200
"""A few items cannot show which terms are rare, so the weights of a smaller set are those of a set of this size."""
_COMMON_ANSWER_SHARE, _COMMON_ANSWER_COUNT = 0.01, 5


class Matcher:
    """Finds which of some test items a training item, a conversation or a prompt is a copy of."""

    def __init__(self, test_items: Iterable[Item]) -> None:
        items = list(test_items)
        self._vocabulary = Vocabulary({item.lang for item in items})
        self._tests = [HeldOutItem(item, self._vocabulary) for item in items]
        self._mark_common_answers()

        # The weight is the inverse document frequency, so that a preamble which many items share counts for little.
        size = max(len(items), _FEWEST_ITEMS_FOR_RARITY)
        counts = Counter(term for test in self._tests for term in test.terms)
        self._rarity = {term: math.log1p(size / count) for term, count in counts.items()}
        self._rarity_of_unseen = math.log1p(size)
        self._indexed_weights = np.zeros(len(items))
        self._index = self._build_index()

    def in_item(self, item: Item) -> list[Item]:
        """The test items that a training item is a copy of."""
        prompt = "\n".join([item.question, *item.options])
        return self._find(TrainingText(self._vocabulary, prompt, item.gold, lambda: item.gold))

    def in_prompt(self, prompt: str, reply: str = "") -> list[Item]:
        """The test items that a prompt or its reply holds."""
        return self._find(TrainingText(self._vocabulary, prompt, reply, partial(chosen_option, prompt, reply)))

    def in_messages(self, messages: Sequence[Message]) -> list[Item]:
        """The test items that any turn of a conversation holds."""
        found = {item.id: item for prompt, reply in _exchanges(messages) for item in self.in_prompt(prompt, reply)}
        return list(found.values())

    def _find(self, text: TrainingText) -> list[Item]:
        tests = (self._tests[position] for position in self._candidates(text.whole.terms))
        return [test.item for test in tests if Evidence(text, test, self._weigh).shows_a_copy()]

    def _candidates(self, terms: set[Term]) -> list[int]:
        """The positions, in order, of the test items that share enough of their indexed terms with a text."""
        entries = [self._index[term] for term in terms & self._index.keys()]
        if not entries:
            return []
        positions, shares = np.concatenate(entries, axis=1)
        share_by_position = np.bincount(positions.astype(np.intp), shares)
        whole = np.flatnonzero(share_by_position >= _SHARE_OF_A_WHOLE_QUESTION)
        partly = np.flatnonzero(share_by_position >= _SHARE_FOR_A_CANDIDATE)
        # Hundreds of items may share a template. A text has room for only so many, so the closest are enough.
        shared_weights = share_by_position[partly] * self._indexed_weights[partly]
        most = _FEWEST_CANDIDATES + len(terms) // _TERMS_PER_CANDIDATE
        closest = partly[np.argsort(-shared_weights, kind="stable")[:most]]
        return sorted({*whole.tolist(), *closest.tolist()})

    def _weight(self, term: Term) -> float:
        rarity = self._rarity.get(term, self._rarity_of_unseen)
        return rarity if isinstance(term, str) else _PAIR_WEIGHT * rarity

    def _weigh(self, terms: Iterable[Term]) -> float:
        # `fsum` gives the same total in whatever order a set yields its terms, so a result never varies between runs.
        return math.fsum(map(self._weight, terms))

    def _mark_common_answers(self) -> None:
        counts = Counter(identity(test.item.gold) for test in self._tests)
        common = max(_COMMON_ANSWER_COUNT, _COMMON_ANSWER_SHARE * len(self._tests))
        for test in self._tests:
            test.has_common_answer |= counts[identity(test.item.gold)] >= common

    def _build_index(self) -> dict[Term, np.ndarray]:
        """For each term, the positions of the items that it stands for, over the share of each item that it is."""
        entries: defaultdict[Term, list[tuple[int, float]]] = defaultdict(list)
        for position, test in enumerate(self._tests):
            # Many items share a question such as "Which of these is true?", so its answer stands for it.
            terms = (terms_of(test.gold_words) or test.option_words) | test.terms if test.is_generic else test.terms
            heaviest = sorted(terms, key=lambda term: (-self._weight(term), str(term)))[:_TERMS_INDEXED]
            total = self._indexed_weights[position] = self._weigh(heaviest)
            for term in heaviest:
                # Single precision keeps a sum of shares exact in double precision, whatever their order.
                entries[term].append((position, float(np.float32(self._weight(term) / total))))
        return {term: np.array(rows).T for term, rows in entries.items()}


def _exchanges(messages: Sequence[Message]) -> Iterator[tuple[str, str]]:
    """Each reply of the assistant, with all that was said since its last one."""
    said: list[str] = []
    for message in messages:
        if message.role == "assistant":
            yield "\n".join(said), message.content
            said = []
        else:
            said.append(message.content)
    if said:
        yield "\n".join(said), ""
