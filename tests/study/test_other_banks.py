import pytest

from formatmix.banks import BUNDLED, GENERAL, read_items
from formatmix.core.errors import InputError
from formatmix.corpus.build import build
from formatmix.leakage.matcher import Matcher
from formatmix.study.other_banks import general_items, named_banks
from formatmix.study.settings import study_of
from tests.samples import sum_corpus

STUDY = study_of(None, {})


def placed(items, split):
    return [item.model_copy(update={"split": split}) for item in items]


def test_the_general_bank_converts_and_shares_no_question_with_the_bundled_one(tmp_path):
    general, bundled = (read_items([bank]).items for bank in (GENERAL, BUNDLED))
    matcher = Matcher(general)
    assert [item.question for item in bundled if matcher.in_item(item)] == []
    assert len(list(build(GENERAL, tmp_path / "corpus").items())) >= 0.9 * len(general)


def test_general_items_match_the_corpus_in_language_and_size():
    bundled = read_items([BUNDLED]).items
    for lang in ("en", "zh"):
        own = [item for item in bundled if item.lang == lang]
        chosen = general_items(STUDY, placed(own[:20], "train") + placed(own[20:32], "test"))
        assert [item.lang for item in chosen] == [lang] * 12


def test_a_general_item_that_is_trained_on_is_not_scored():
    test = placed(read_items([BUNDLED]).items, "test")
    everything = general_items(STUDY, test)
    wrapped = [item.model_copy(update={"question": f"Question: {item.question}"}) for item in everything[:5]]
    assert general_items(STUDY, test + placed(wrapped, "train")) == everything[5:]


def test_transfer_replaces_the_general_bank_and_takes_a_corpus_in_its_formats(tmp_path):
    corpus = sum_corpus(tmp_path / "sums", train=1, test=2)
    study = study_of(None, {"transfer": [corpus.path, GENERAL]})
    assert not general_items(study, list(corpus.items()))
    assert {name: len(bank.formats) for name, bank in named_banks(study).items()} == {"sums": 4, "general.csv": 1}
    assert not named_banks(study_of(None, {"transfer": "none"}))
    with pytest.raises(InputError, match="beside"):
        named_banks(study_of(None, {"transfer": ["none", GENERAL]}))
