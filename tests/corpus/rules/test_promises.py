import re
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from formatmix.banks import BUNDLED, read_items
from formatmix.core.records import Origin
from formatmix.core.text import BLANK
from formatmix.corpus.rules import rewrite
from formatmix.formats import FORMATS, UnfitError, distractors, problems, reveals, to_variants
from formatmix.languages.wording import wording
from tests.corpus.rules.asking import item_of

ENGLISH = """what which who where when how many is are was do does did can has the a an of in to by and not called known
as this it be organ cell type kind system makes use made form largest Paris 7 1912 you call there ____ , . ? ( ) " -"""
CHINESE = "什么 哪个 谁 多少 几 是 为 的 称为 属于 位于 最大 国家 作者 个 年 7 李白 动物 （） ____ ， 。 ？ 《 》 “ ”"


def word_salad(longest):
    english = st.lists(st.sampled_from(ENGLISH.split()), max_size=longest).map(" ".join)
    chinese = st.lists(st.sampled_from(CHINESE.split()), max_size=longest).map("".join)
    return english | chinese | st.text(max_size=4 * longest)


def rewritable(items):
    for item in items:
        with suppress(UnfitError):
            rewrite(item, 0)
            yield item


@pytest.fixture(scope="module")
def bank():
    return list(rewritable(read_items([BUNDLED]).items))


def assert_promises(item, drafts):
    assert list(drafts) == list(FORMATS)
    for name, paraphrases in drafts.items():
        assert not any(problems(item, name, draft) for draft in paraphrases)
        assert len({variant.prompt for variant in to_variants(item, name, paraphrases, Origin(writer="rules"))}) == 3
    if not any(map(wording(item.lang).referring_option.search, item.options)):
        assert len({draft.answer for draft in drafts["mcq"]}) == min(3, len(distractors(item)) + 1)
    assert {draft.answer for draft in drafts["tf"]} == {"true", "false"}
    assert all((draft.claim == item.gold) == (draft.answer == "true") for draft in drafts["tf"])
    assert len({draft.question for draft in drafts["tf"]}) == 3
    assert all(re.findall("_{2,}", draft.question) == [BLANK] for draft in drafts["fib"])
    assert not any(reveals(draft.question, item.gold) for draft in drafts["fib"] + drafts["open"])


@given(data=st.data(), seed=st.integers(0, 2**32), split=st.sampled_from(["train", "test"]))
def test_any_seed_and_split_keep_the_promises(bank, data, seed, split):
    item = bank[data.draw(st.integers(0, len(bank) - 1))].model_copy(update={"split": split})
    drafts = rewrite(item, seed)
    assert_promises(item, drafts)
    assert drafts == rewrite(item.model_copy(update={"split": None}), seed)


@given(data=st.data(), seed=st.integers(0, 2**32))
def test_no_test_wording_reaches_training(bank, data, seed):
    item = bank[data.draw(st.integers(0, len(bank) - 1))].model_copy(update={"split": "train"})
    held_out = [line for by_split in wording(item.lang).instructions.values() for line in by_split["test"]]
    for name, drafts in rewrite(item, seed).items():
        for variant in to_variants(item, name, drafts, Origin(writer="rules")):
            assert not any(line in variant.prompt for line in held_out)


def test_about_half_the_items_are_mostly_true(bank):
    trues = [sum(draft.answer == "true" for draft in rewrite(item, 1)["tf"]) for item in bank]
    assert 0.4 < trues.count(2) / len(trues) < 0.6


@settings(max_examples=300)
@given(word_salad(9), st.lists(word_salad(2), min_size=1, max_size=4), st.sampled_from(["en", "zh"]))
def test_any_text_gives_sound_drafts_or_a_reason(question, options, lang):
    item = item_of(question, options, lang=lang)
    with suppress(UnfitError):
        assert_promises(item, rewrite(item, 0))


@pytest.mark.slow
@pytest.mark.parametrize(("source", "least"), [("mmlu/val", 0.25), ("ceval/val", 0.28)])
def test_enough_of_a_public_bank_is_kept(shared, source, least):
    items = read_items([shared / "banks" / source]).items
    kept = list(rewritable(items))
    assert len(kept) >= least * len(items)
    for item in kept[::10]:
        assert_promises(item.model_copy(update={"split": "test"}), rewrite(item, 0))
