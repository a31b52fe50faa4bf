"""Solved examples from the training split, to put before a prompt."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import cache

from formatmix.core.errors import InputError
from formatmix.core.hashing import draw
from formatmix.core.records import Item, Variant
from formatmix.evaluation.questions import Questions
from formatmix.leakage.matcher import Matcher


class Shots:
    """The same examples serve every prompt of a language and format, so a model computes them once.

    One more than needed is chosen. It stands in where the item that is asked is itself among them.
    """

    def __init__(self, questions: Questions, count: int) -> None:
        if questions.training is None:
            raise InputError("--shots needs a corpus's training split, and --as-is has none: `build` the bank")
        self._count = count
        self._kin = {item.id: _kin(item) for item in questions.training.items()}
        train = {item.id: item for item in questions.training.items() if item.split == "train"}
        # All of the split counts, so that a run on some of its items has the same examples as a run on all.
        asked = Matcher(item for item in questions.training.items() if questions.split in ("all", item.split))

        @cache
        def gives_another_away(item_id: str) -> bool:
            return any(self._kin[copied.id] != self._kin[item_id] for copied in asked.in_item(train[item_id]))

        # Items in every format come first: the others are asked in a special way.
        rank = {item.id: (item.formats is not None, draw("shots", item.question)) for item in train.values()}
        offered: defaultdict[tuple[str, str], dict[str, list[Variant]]] = defaultdict(dict)
        for variant in questions.training.variants():
            if variant.item_id not in rank:
                continue
            by_item = offered[variant.lang, variant.format]
            # Only the few items that rank high enough are checked for leaks.
            is_outranked = len(by_item) > count and rank[variant.item_id] > max(map(rank.__getitem__, by_item))
            if not is_outranked and not gives_another_away(variant.item_id):
                by_item.setdefault(variant.item_id, []).append(variant)
                self._keep_the_best(by_item, rank)
        self.chosen = {
            key: list(_balanced(by_item[name] for name in sorted(by_item, key=rank.__getitem__)))
            for key, by_item in offered.items()
        }
        """By language and format."""

    def _keep_the_best(self, by_item: dict[str, list[Variant]], rank: dict[str, tuple[bool, float]]) -> None:
        """Leave the best-ranked items, and of related ones only the first."""
        best: dict[str, str] = {}
        for name in sorted(by_item, key=rank.__getitem__):
            best.setdefault(self._kin[name], name)
        for name in by_item.keys() - list(best.values())[: self._count + 1]:
            del by_item[name]

    def before(self, variant: Variant) -> list[Variant]:
        offered = self.chosen.get((variant.lang, variant.format), [])
        usable = [shot for shot in offered if self._kin[shot.item_id] != self._kin[variant.item_id]]
        if len(usable) < self._count:
            raise InputError(
                f"--shots {self._count} needs that many other training items in {variant.format}, in the language"
                f" {variant.lang}, and the corpus has {len(usable)}"
            )
        return usable[: self._count]


def _kin(item: Item) -> str:
    """What an item shares with those that would give its answer away, such as its translations."""
    return item.id if item.group is None else f"group {item.group}"


def _balanced(paraphrases_by_item: Iterable[list[Variant]]) -> Iterable[Variant]:
    """Of each item the paraphrase whose answer has been shown least, so that no letter or verdict is favoured."""
    shown: Counter[str] = Counter()
    for paraphrases in paraphrases_by_item:
        shot = min(paraphrases, key=lambda one: (shown[one.answer], draw("shot", one.id)))
        shown[shot.answer] += 1
        yield shot
