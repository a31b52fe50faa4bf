from collections import defaultdict

from hypothesis import given
from hypothesis import strategies as st

from formatmix.core.records import Item
from formatmix.core.text import identity
from formatmix.corpus.splits import split_by_bank, split_by_hash

SPELLINGS = ("What is thing {}?", "what is  THING {} ?", "What is thing {}")
ROWS = st.lists(
    st.tuples(
        st.integers(0, 9), st.sampled_from(SPELLINGS), st.sampled_from("AB"), st.none() | st.sampled_from("ghijk")
    ),
    max_size=25,
)


def bank(rows):
    return [
        Item(id=str(number), question=spelling.format(stem), options=("x", "y"), answer=answer, group=group)
        for number, (stem, spelling, answer, group) in enumerate(rows)
    ]


def plain(numbers):
    return bank((number, SPELLINGS[0], "A", None) for number in numbers)


def assert_nothing_crosses(sides):
    kept = [item for item in sides.items if item.id not in sides.dropped]
    splits = defaultdict(set)
    for item in kept:
        for key in filter(None, (identity(item.question), item.group)):
            splits[key].add(item.split)
    assert all(len(found) == 1 for found in splits.values())
    assert len({(identity(item.question), item.gold) for item in kept}) == len(kept)
    assert len({item.id for item in sides.items}) == len(sides.items)
    return kept


@given(ROWS, st.integers(0, 5))
def test_no_stem_or_group_is_in_two_splits_whatever_the_order(rows, seed):
    items = bank(rows)
    sides = split_by_hash(items, 0.5, seed)
    kept = assert_nothing_crosses(sides)
    assert len(kept) == len({(stem, answer) for stem, _, answer, _ in rows})
    assert split_by_hash(items[::-1], 0.5, seed).items[::-1] == sides.items


@given(ROWS, ROWS)
def test_a_test_bank_stays_whole_and_nothing_of_it_is_trained_on(train, test):
    kept = assert_nothing_crosses(split_by_bank(bank(train), bank(test)))
    assert sum(item.split == "test" for item in kept) == len({(stem, answer) for stem, _, answer, _ in test})


def test_adding_a_source_moves_no_item_and_the_seed_does():
    before = split_by_hash(plain(range(1000)), 0.2, 0).items
    assert split_by_hash(plain(range(2000)), 0.2, 0).items[:1000] == before
    assert split_by_hash(plain(range(1000)), 0.2, 1).items != before
    assert 160 < sum(item.split == "test" for item in before) < 240


def test_a_duplicate_passes_its_restriction_on():
    first, second = plain([1, 1])
    sides = split_by_hash([first, second.model_copy(update={"restriction": "no-training"})], 0.2, 0)
    assert (sides.items[0].restriction, list(sides.dropped)) == ("no-training", [second.id])
