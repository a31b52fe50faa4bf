"""Banks that are not multiple choice with one answer, and multiple choice that only looks so."""

import json

import pytest

from formatmix.banks import import_items
from formatmix.core.errors import InputError
from tests.banks.samples import content, read

CITIES = ["Oslo", "Rome", "Lima"]
TRUTHS = ("True", "False")


@pytest.mark.parametrize(
    ("name", "saved", "aliases"),
    [
        ("faq.csv", "Question,Answer\nWhere?,Rome\n", None),
        ("faq.csv", "My FAQ\n\nQ;A\nWhere?;Rome\n", None),
        ("faq.tsv", "问题\t回答\nWhere?\tRome\n", None),
        ("faq.csv", "questions,answers,aliases\nWhere?,Rome,Roma|Urbs\n", ("Roma", "Urbs")),
        ("hub.jsonl", [{"question": "Where?", "answer": {"value": "Rome", "aliases": ["Roma", "Rome"]}}], ("Roma",)),
        ("web.json", '{"Data": [{"Question": "Where?", "Answer": {"Value": "Rome", "Aliases": ["Roma"]}}]}', ("Roma",)),
        ("nq.jsonl", [{"question": "Where?", "answer": ["Rome", "Roma"]}], ("Roma",)),
        ("squad.jsonl", [{"question": "Where?", "answers": {"text": ["Rome", "Rome"], "answer_start": [1, 1]}}], None),
        ("gsm8k.jsonl", [{"question": "Where?", "answer": "All roads lead there.\n#### Rome"}], None),
        ("cloze.jsonl", [{"question": "Where?", "options": None, "label": None, "answer": "Rome"}], None),
    ],
)
def test_an_answer_without_options_is_the_only_option(write, name, saved, aliases):
    [item] = read(write(name, saved)).items
    assert (item.question, item.options, item.answer, item.aliases) == ("Where?", ("Rome",), "A", aliases)


def test_written_answers_that_look_like_something_else_stay_as_they_are(write):
    pairs = {
        "Symbol of nobelium?": "No",
        "Vitamin in lemons?": "C",
        "1 + 1?": "2",
        "Plan A. costs 5 and plan B. costs 60. In all?": "65",
        "How?": "#### Steps\nRestart it.",
    }
    path = write("a.jsonl", [{"question": question, "answer": answer} for question, answer in pairs.items()])
    assert content(path) == [(question, (answer,), "A") for question, answer in pairs.items()]


@pytest.mark.parametrize(
    ("text", "sign"),
    [
        ("question,eins,zwei,answer\nWhere?,Oslo,Rome,B\nWhen?,Now,Never,A", "options' letters"),
        ("question,eins,zwei,answer\nWhere?,Oslo,Rome,1\nWhen?,Now,Never,0", "options' numbers"),
        ("question,eins,zwei,answer\nWhere?,Oslo,Rome,Rome\nWhen?,Now,Never,Now", "also stand in 'zwei', 'eins'"),
        ("question,picks,answer\nWhere?,Oslo|Rome,Rome", "also stand in 'picks'"),
        ("question,foil1,foil2,answer\nWhere?,Oslo,Lima,Rome", "'foil1', 'foil2' look like options"),
        ("question,answer\nWhere? 1) Oslo 2) Rome,2", "options' numbers"),
        ("question,answer\nWhere?,<unk>\nWhen?,<unk>\nWho?,<unk>", "the same answer"),
        ("input,target\nSort zoo ant,ant zoo", "can hold any task"),
    ],
)
def test_unrecognised_options_never_pass_for_none(write, text, sign):
    path = write("a.csv", text)
    with pytest.raises(InputError, match="--option-columns") as raised:
        read(path)
    assert sign in str(raised.value)
    assert read(path, answer_as="text").items


def test_columns_left_out_beside_written_answers_are_named(write, caplog):
    read(write("a.csv", "question,red herring,answer\nWhere?,Oslo,Rome\n"))
    assert "read as questions without options, leaving out 'red herring'" in caplog.text


def test_a_question_whose_options_were_not_found_is_reported(write):
    texts = {"Where?\nA. Oslo\nB. Rome": "Rome", "When?\nA. Now\nB. Never": "Now", "Who?\n- Me\n- You": "Me"}
    bank = read(write("a.jsonl", [{"question": question, "answer": answer} for question, answer in texts.items()]))
    assert len(bank.items) == 2
    assert "other records have them" in bank.faults[0]


@pytest.mark.parametrize("answers", [(True, False), ("TRUE", "false."), ("T", "F"), ("Yes", "no"), (1, 0), ("对", "×")])
def test_true_false_banks(write, answers):
    path = write("a.jsonl", [{"statement": f"Claim {n}.", "label": answer} for n, answer in enumerate(answers)])
    assert content(path) == [("Claim 0.", TRUTHS, "A"), ("Claim 1.", TRUTHS, "B")]


def test_a_typo_in_a_true_false_bank_is_reported(write):
    bank = read(write("a.csv", "question,answer\n" + "Is it?,true\nIs it not?,false\n" * 2 + "Well?,ture\n"))
    assert len(bank.items) == 4
    assert "neither true nor false" in bank.faults[0]


@pytest.mark.parametrize(
    "answer",
    ["AC", "ac", "ＡＣ", "A、C", "C, A", "A and C", "A C", ["A", "C"], "['A', 'C']", "Oslo; Lima", CITIES[::2], [0, 2]],
)
def test_several_answers(write, answer):
    [item] = read(write("a.jsonl", [{"question": "Where?", "options": CITIES, "answer": answer}])).items
    assert (item.answer, item.also_right) == ("A", ("C",))


def test_an_option_that_holds_a_list_is_one_answer(write):
    options = ["Oslo", "Lima", "Oslo, Lima", "{'a': 1, 'b': 0}"]
    records = [{"question": "Where?", "options": options, "answer": answer} for answer in options[2:]]
    assert [(item.answer, item.also_right) for item in read(write("a.jsonl", records)).items] == [
        ("C", None),
        ("D", None),
    ]


def test_the_answers_of_several_questions_are_not_several_answers(write):
    with pytest.raises(InputError, match="several questions"):
        read(write("a.jsonl", [{"question": "Where?\nA. x\nB. y\nWhen?\nA. v\nB. w", "answer": ["A", "B"]}]))


def test_one_sheet_may_hold_every_kind_and_reads_back(write, tmp_path):
    text = "题目,A,B,C,答案\n单选？,甲,乙,丙,B\n多选？,甲,乙,丙,BC\n判断。,,,,错误\n填空____。,,,,1\n缺选项？,,,,C\n"
    items = import_items(write("a.csv", text), tmp_path / "out.jsonl")
    assert [(item.options, item.answer, item.also_right) for item in items] == [
        (("甲", "乙", "丙"), "B", None),
        (("甲", "乙", "丙"), "B", ("C",)),
        (TRUTHS, "B", None),
        (("1",), "A", None),
    ]
    assert import_items(tmp_path / "out.jsonl") == items


def test_a_german_bank_needs_no_language_column(write):
    rows = [
        {"question": "Die Photosynthese findet in den ____ statt.", "options": ["Chloroplasten", "Ribosomen"]},
        {"question": "3 + 4 =", "options": ["7", "8"]},
    ]
    path = write("a.json", json.dumps([row | {"answer": "A"} for row in rows]))
    assert [item.lang for item in read(path).items] == ["de", "de"]
