"""Drop duplicates and put each item on one side of the split, before anything is rewritten."""

from collections.abc import Sequence
from dataclasses import dataclass

from formatmix.core.hashing import draw
from formatmix.core.records import Item, Split
from formatmix.core.text import fold, identity
from formatmix.formats.wording import wording

_Key = tuple[str, str]


@dataclass(frozen=True)
class Sides:
    items: list[Item]
    """Every item with its split, in source order, the test bank's last."""
    dropped: dict[str, str]
    """The reason, by the id of each item that must not be used."""


def split_by_hash(items: Sequence[Item], test_fraction: float, seed: int) -> Sides:
    """An item's side depends on its own family alone, so that adding unrelated items moves none."""
    splits: list[Split] = [
        "test" if draw(seed, "split", *family) < test_fraction else "train" for family in _families(items)
    ]
    return _without_duplicates([_on_side(item, split) for item, split in zip(items, splits, strict=True)], {})


def split_by_bank(train: Sequence[Item], test: Sequence[Item]) -> Sides:
    """The test bank stays whole. A training item that is related to one of its items is dropped."""
    test = _with_fresh_ids(test, {item.id for item in train})
    families = _families([*train, *test])
    tested = dict(zip(families[len(train) :], test, strict=True))
    leaks = {
        item.id: f"shares a question or a group with the test bank: {tested[family].id}"
        for item, family in zip(train, families, strict=False)
        if family in tested
    }
    items = [_on_side(item, "train") for item in train] + [_on_side(item, "test") for item in test]
    return _without_duplicates(items, leaks)


def _on_side(item: Item, split: Split) -> Item:
    return item.model_copy(update={"split": split})


def _families(items: Sequence[Item]) -> list[_Key]:
    """For each item, one key that it shares with all items linked to it by questions and groups."""
    parents: dict[_Key, _Key] = {}

    def root(key: _Key) -> _Key:
        while key in parents:
            parents[key] = parents.get(parents[key], parents[key])
            key = parents[key]
        return key

    # Looser than what makes a duplicate: questions that differ only in a sign give each other away.
    stems = [("stem", "".join(filter(str.isalnum, fold(item.question)))) for item in items]
    for item, stem in zip(items, stems, strict=True):
        if item.group:
            # The least key names the family whatever the items' order, and a group sorts before any stem.
            least, other = sorted((root(("group", item.group)), root(stem)))
            if least != other:
                parents[other] = least
    return [root(stem) for stem in stems]


def _without_duplicates(items: list[Item], dropped: dict[str, str]) -> Sides:
    firsts: dict[_Key, int] = {}
    for position, item in enumerate(items):
        if item.id in dropped:
            continue
        first = firsts.setdefault((identity(item.question), _answer(item)), position)
        if first != position:
            dropped[item.id] = f"same question and answer as an earlier item: {items[first].id}"
            if item.restriction and not items[first].restriction:
                items[first] = items[first].model_copy(update={"restriction": item.restriction})
    return Sides(items, dropped)


def _answer(item: Item) -> str:
    """What an answer such as "all of the above" says depends on the other options."""
    refers = item.also_right or wording(item.lang).referring_option.search(item.gold)
    return identity(item.gold) + ("".join(sorted(map(identity, item.options))) if refers else "")


def _with_fresh_ids(items: Sequence[Item], taken: set[str]) -> list[Item]:
    """Two banks that were read apart may use the same ids."""
    used = taken | {item.id for item in items}
    renamed = []
    for item in items:
        name = item.id
        if name in taken:
            while name in used:
                name = f"test-{name}"
            used.add(name)
        renamed.append(item if name == item.id else item.model_copy(update={"id": name}))
    return renamed
