"""Items that would be asked wrongly once their options are gone. They are model-written."""

import json

import pytest

from formatmix import build
from formatmix.formats import FORMATS
from formatmix.languages.screening import MANY_ANSWERS, NEEDS_MATERIAL, NO_DISTRACTOR, NO_QUESTION, OPTIONS_REFER
from tests.corpus.rules.asking import item_of, reason, statements


@pytest.mark.parametrize(
    ("question", "options"),
    [
        ("Which metals rust?", "The first two choices|Iron|Steel|Gold"),
        ("Which metals rust?", "Answers 2 and 3|Iron|Steel|Gold"),
        ("哪种金属会生锈？", "前两个选项|铁|钢|金"),
    ],
)
def test_an_option_that_names_others_by_place_fixes_the_order(question, options):
    assert reason(question, options) == OPTIONS_REFER
    item = item_of(question, options)
    assert {draft.options for draft in FORMATS["mcq"].plan(item, 0)} == {item.options}


@pytest.mark.parametrize(
    ("question", "options", "why"),
    [
        ("What animal is sitting in the photo?", "Cat|Dog|Fox", NEEDS_MATERIAL),
        ("由折线图可知，销量最高的月份是", "三月|四月|五月", NEEDS_MATERIAL),
        ("cause", "下雨了。|天晴了。", NO_QUESTION),
        ("Smoking in the hall is:", "banned by law.|allowed by law.|taxed by law.", MANY_ANSWERS),
        ("Name the metal that does not rust:", "Gold|Iron|Steel", MANY_ANSWERS),
        ("____ is a popular editor for programmers.", "Vim|Paint|Excel", MANY_ANSWERS),
        ("Beside a diesel, a petrol engine has", "a lower torque|a longer life|a bigger tank", MANY_ANSWERS),
        ("水温为____时，警报器会响。", "≥60℃|≥70℃|≥80℃", NO_DISTRACTOR),
    ],
)
def test_items_without_one_answer_are_rejected(question, options, why):
    assert reason(question, options) == why


@pytest.mark.parametrize(
    ("question", "options", "never", "claimed"),
    [
        ("A cricket side needs at least ____ players.", "11|9|13", "9", "13"),
        ("A lift of this class carries no more than ____ people.", "8|12|6", "12", "6"),
        ("消防车道的净宽度不应小于____。", "4m|3m|5m", "3m", "5m"),
        ("____ carry oxygen through the body.", "Red cells|Plasma|Platelets", "Plasma", "Platelets"),
    ],
)
def test_no_false_claim_follows_from_the_true_one_or_disagrees_with_its_verb(question, options, never, claimed):
    false = " ".join(text for text, truth in statements(question, options).items() if truth == "false")
    assert claimed in false and never not in false


def test_a_variable_keeps_its_case_at_the_start_of_a_statement():
    assert not any("N%5" in text for text in statements("Let n = 17. What is n%5 in Python?", "2|3|4"))


def test_a_row_of_numbers_is_asked_in_its_language_and_claims_something():
    assert all("[?]" in text and "问题" in text for text in statements("1，3，9，____", "27|12|18"))


def test_the_shared_cases(shared, tmp_path):
    path = shared / "layouts" / "rewriting.jsonl"
    sound = [line["question"] for line in map(json.loads, path.read_text().splitlines()) if "sequence" in line["kind"]]
    assert [item.question for item in build(path, tmp_path / "corpus").items()] == sound
