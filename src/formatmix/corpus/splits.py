"""Drop duplicates, put each item on one side of the split, and keep copies of test items out of training."""

from collections.abc import Sequence
from dataclasses import dataclass

from formatmix.core.hashing import draw
from formatmix.core.records import Item, Split
from formatmix.core.text import identity
from formatmix.languages.wording import wording
from formatmix.leakage.matcher import Matcher
from formatmix.leakage.words import letters_of

LEAKS = "is a copy of a test item, or in its group"

_Key = tuple[str, str]


@dataclass(frozen=True)
class Sides:
    items: list[Item]
    """Every item with its split, in source order. The items of a separate test bank come last."""
    dropped: dict[str, str]
    """The reason, by the id of each item that must not be used."""


def split_by_hash(items: Sequence[Item], test_fraction: float, seed: int) -> Sides:
    """Draw each item's side from a hash of its question or its group.

    A reworded copy has another hash. If it falls on the training side it is dropped and not moved, so that adding a
    source never moves an item, and chains of similar questions cannot pull a large part of a bank to one side.
    """
    placed = []
    for item, family in zip(items, _families(items), strict=True):
        is_test = draw(seed, "split", *family) < test_fraction
        placed.append(_on_side(item, "test" if is_test else "train"))
    return _without_duplicates(placed, _leaks(placed))


def split_by_bank(train: Sequence[Item], test: Sequence[Item]) -> Sides:
    """Keep the test bank whole, and drop the training items that would give one of its items away."""
    test = _with_fresh_ids(test, {item.id for item in train})
    placed = [_on_side(item, "train") for item in train] + [_on_side(item, "test") for item in test]
    return _without_duplicates(placed, _leaks(placed))


def _on_side(item: Item, split: Split) -> Item:
    return item.model_copy(update={"split": split})


def _leaks(items: Sequence[Item]) -> dict[str, str]:
    """The reason, by id, for each training item that copies a test item or shares a group with one or with a copy."""
    train = [item for item in items if item.split == "train"]
    test = [item for item in items if item.split == "test"]
    if not train or not test:
        return {}
    matcher = Matcher(test)
    # A duplicate is a copy even where its question and answer say too little for the matcher.
    duplicates = {duplicate_key(item): item for item in test}
    copied: dict[str, Item] = {}
    for item in train:
        if original := duplicates.get(duplicate_key(item)) or next(iter(matcher.in_item(item)), None):
            copied[item.id] = original

    by_group = {item.group: copied[item.id] for item in train if item.id in copied}
    by_group |= {item.group: item for item in test}
    related = {item.id: by_group[item.group] for item in train if item.group and item.group in by_group}
    return {item_id: f"{LEAKS}: {original.id}" for item_id, original in (related | copied).items()}


def _families(items: Sequence[Item]) -> list[_Key]:
    """For each item, a key that it shares with all items that questions and groups link it to (a union-find)."""
    parents: dict[_Key, _Key] = {}

    def root(key: _Key) -> _Key:
        while key in parents:
            # Pointing each key at its grandparent keeps later searches short.
            parents[key] = parents.get(parents[key], parents[key])
            key = parents[key]
        return key

    # This is looser than what makes a duplicate, because questions that differ only in a sign give each other away.
    stems = [("stem", letters_of(item.question)) for item in items]
    for item, stem in zip(items, stems, strict=True):
        if item.group:
            # The least key names the family whatever the items' order, and a group sorts before any stem.
            least, other = sorted((root(("group", item.group)), root(stem)))
            if least != other:
                parents[other] = least
    return [root(stem) for stem in stems]


def _without_duplicates(items: list[Item], dropped: dict[str, str]) -> Sides:
    first_positions: dict[_Key, int] = {}
    for position, item in enumerate(items):
        if item.id in dropped:
            continue
        first = first_positions.setdefault(duplicate_key(item), position)
        if first != position:
            dropped[item.id] = f"same question and answer as an earlier item: {items[first].id}"
            # What the authors of a dropped copy forbid holds for the copy that stays.
            if item.restriction and not items[first].restriction:
                items[first] = items[first].model_copy(update={"restriction": item.restriction})
    return Sides(items, dropped)


def duplicate_key(item: Item) -> _Key:
    """What duplicates share: the question and the answer."""
    answer = identity(item.gold)
    # What an answer such as "all of the above" says depends on the other options.
    if item.also_right or wording(item.lang).referring_option.search(item.gold):
        answer += "".join(sorted(map(identity, item.options)))
    return identity(item.question), answer


def _with_fresh_ids(items: Sequence[Item], taken: set[str]) -> list[Item]:
    """Rename the items whose ids are taken. Two banks that were read separately may use the same ids."""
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
