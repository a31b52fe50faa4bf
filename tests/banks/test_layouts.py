"""The layouts of other publishers and of quiz tools. The samples are model-written."""

import json

import pytest

from formatmix.core.errors import InputError
from tests.banks.samples import CSV, EXPECTED, HEADER, RECORDS, ROWS, content, read

CITIES = ("Oslo", "Rome", "Lima")
STORY = "Ada flew south from Oslo on a Monday and landed beside the Tiber."
WHERE = {"question": "Where?", "options": CITIES, "answer": "B"}


def golds(path, **flags):
    return [(item.question, item.gold) for item in read(path, **flags).items]


@pytest.mark.parametrize(
    "fields",
    [
        {"target_scores": {"Oslo": 0, "Rome": 1.0, "Lima": 0}, "target": "Rome"},
        {"mc1_targets": {"choices": CITIES, "labels": [0, 1, 0]}, "mc2_targets": {"Rome": 1, "Roma": 1}},
        {"options": [{"text": city, "is_correct": city == "Rome"} for city in CITIES]},
        {"answers": [{"text": "Oslo"}, {"text": "Rome", "correct": True}, {"text": "Lima"}]},
        {"choice": CITIES, "answer": None, "label": "B"},
        {"opa": "Oslo", "opb": "Rome", "opc": "Lima", "cop": "b"},
        {"options": ["A Oslo", "B.Rome", "C Lima"], "answer": "B"},
        {"question": "12、（ 4分）Where?\nA．Oslo  B．Rome  C．Lima", "answer": ["B"]},
        {"question": "Where?", "text": "Q: Where? A: Rome", "options": CITIES, "answer": "B"},
    ],
    ids=lambda fields: next(iter(fields)),
)
def test_layouts_of_one_record(write, fields):
    assert content(write("a.jsonl", [{"question": "Where?"} | fields])) == [("Where?", CITIES, "B")]


@pytest.mark.parametrize(
    "document",
    [
        [WHERE | {"text": STORY}],
        [[[STORY], [WHERE], "id-1"]],
        [{"passage": STORY, "questions": [WHERE]}],
        [{"text": STORY, "questions": [WHERE]}],
        {"data": [{"title": "Ada", "paragraphs": [{"context": STORY, "qas": [WHERE]}]}]},
    ],
)
def test_a_passage_comes_before_its_questions(write, document):
    assert golds(write("a.json", json.dumps(document))) == [(f"{STORY}\nWhere?", "Rome")]


@pytest.mark.parametrize("record", [WHERE | {"tale": STORY}, {"tale": STORY, "questions": [WHERE]}])
def test_unused_long_text_is_warned_of(write, caplog, record):
    path = write("a.jsonl", [record | {"url": "https://example.org/" + "x" * 99}, record])
    assert golds(path, passage_column="tale")[0] == (f"{STORY}\nWhere?", "Rome")
    assert "long text" not in caplog.text
    assert golds(path)[0] == ("Where?", "Rome")
    assert caplog.text.count("the long text in 'tale' is not used") == 1


def test_an_answer_beside_only_wrong_options(write, caplog):
    [item, number] = read(write("a.csv", "question,A,B,answer\nWhere?,Oslo,Lima,Rome\n6 x 7?,40,48,42\n")).items
    assert (item.gold, sorted(item.options), number.gold) == ("Rome", ["Lima", "Oslo", "Rome"], "42")
    assert "read as the wrong ones" in caplog.text


@pytest.mark.parametrize("answer", ["E", "7", "-1", "Romme", "It is Rome", "The answer is B", "B. Lima"])
def test_a_faulty_answer_is_not_a_further_option(write, answer):
    with pytest.raises(InputError, match="is not an option's"):
        read(write("a.csv", f"question,A,B,answer\nWhere?,Oslo,Rome,{answer}\n"))


def test_best_answer(write):
    text = 'Question,Best Answer,Correct Answers,Incorrect Answers\nWhere?,Rome,Rome; In Rome,"No, Oslo"\n'
    [item] = read(write("a.csv", text)).items
    assert (item.gold, sorted(item.options), item.aliases) == ("Rome", ["No, Oslo", "Rome"], ("Rome", "In Rome"))


@pytest.mark.parametrize(
    ("questions", "expected"),
    [
        (["1. Where?", "2) When?"], ["Where?", "When?"]),
        (["1. Hot 2. Wet. Where?", "1. Dry 2. Cold. Where?"], None),
        (["1.5 + 1?", "2.5 + 1?"], None),
        (["Who wrote &quot;Emma&quot;?", "Caf&eacute; or tea?"], ['Who wrote "Emma"?', "Café or tea?"]),
        (["What does &amp; mean in HTML?"], None),
        (["Is &lt; less than <?"], None),
    ],
)
def test_numbering_and_escapes_go_only_where_the_table_shows_them(write, questions, expected):
    path = write("a.jsonl", [WHERE | {"question": question} for question in questions])
    assert [question for question, _ in golds(path)] == (expected or questions)


def test_options_that_begin_with_their_letter_by_chance_are_kept(write):
    options = ("A cells", "B lymphocytes")
    assert content(write("a.jsonl", [WHERE, WHERE | {"options": options}]))[1][1] == options
    assert content(write("b.jsonl", [WHERE | {"options": ["A型血", "B型血"]}]))[0][1] == ("A型血", "B型血")


@pytest.mark.parametrize("header", ["id,question,A,B,C,D", ",Question,A,B,C,D", "id,topic,question,A,B,C"])
def test_a_header_is_never_an_item(write, header):
    with pytest.raises(InputError, match="no answer column"):
        read(write("a.csv", f"{header}\n0,Where?,Oslo,Rome,Lima,Bern\n"))


def test_aiken(write):
    text = (
        "My quiz\n\nWhere?\nA. Oslo\nB. Rome\nanswer: b\nExplanation: it is south.\n"
        "Unanswered?\nA) x\nB) y\nWhen?\n\nA) Now\nB) Never\n\nANSWER: A\n"
    )
    bank = read(write("quiz/a.txt", text).parent)
    assert [(item.question, item.gold) for item in bank.items] == [("Where?", "Rome"), ("When?", "Now")]
    assert ["line 1: 'My quiz'" in bank.faults[0], "line 8: 'Unanswered?'" in bank.faults[1]] == [True, True]


def test_blocks_that_begin_with_the_answer(write):
    text = f"\nb\n{STORY}\nWhere?\nA.Oslo\nB Rome\nC.Lima\nD.Bern\n\na\n{STORY}\nFrom?\nA.Oslo\nB.Rome\n"
    assert golds(write("a.txt", text)) == [(f"{STORY}\nWhere?", "Rome"), (f"{STORY}\nFrom?", "Oslo")]


def summary(bank):
    return [(item.question, item.options, item.answer, item.also_right, item.aliases) for item in bank.items]


def test_gift(write):
    text = r"""// A comment
$CATEGORY: $course$/top/Places

::One:: [html]<p>Is 1 \= 1 \{here\}?</p> {~No#Look again =Yes#Right ####It always is.}

Italy's capital is {~Oslo =Rome ~%50%Roma} today.

In Europe? {~%50%Oslo ~%50%Rome ~%-100%Lima}

Rome is in Peru.{FALSE#No}

Where? {=Rome =Roma}

How many hills? {#7:0}

Match. {=Oslo -> Norway =Rome -> Italy}

Discuss. {}
"""
    bank = read(write("a.txt", text))
    assert summary(bank) == [
        ("Is 1 = 1 {here}?", ("No", "Yes"), "B", None, None),
        ("Italy's capital is ____ today.", ("Oslo", "Rome", "Roma"), "B", None, None),
        ("In Europe?", CITIES, "A", ("B",), None),
        ("Rome is in Peru.", ("True", "False"), "B", None, None),
        ("Where?", ("Rome",), "A", None, ("Roma",)),
        ("How many hills?", ("7",), "A", None, None),
    ]
    assert {item.subject for item in bank.items} == {"Places"}
    assert ["essay and matching" in fault for fault in bank.faults] == [True, True]


def test_moodle_xml(write):
    def question(kind, text, **answers):
        listed = "".join(f'<answer fraction="{part}"><text>{name}</text></answer>' for name, part in answers.items())
        body = f'<questiontext format="html"><text><![CDATA[{text}]]></text></questiontext>{listed}'
        return f'<question type="{kind}">{body}</question>'

    questions = [
        '<question type="category"><category><text>$course$/Places</text></category></question>',
        question("multichoice", "<p>10<sup>2</sup> &gt; 9.</p><p>Where?</p>", Oslo=50, Rome=50, Lima=-100),
        question("truefalse", "Rome is in Peru.", true=0, false=100),
        question("shortanswer", "Where?", Rome=100, Roma=100, Milan=0),
        question("multichoice", 'Where is <img src="map.png">?', Oslo=0, Rome=100),
        question("essay", "Discuss."),
    ]
    bank = read(write("a.xml", f"<quiz>{''.join(questions)}</quiz>"))
    assert summary(bank) == [
        ("10^2 > 9.\nWhere?", CITIES, "A", ("B",), None),
        ("Rome is in Peru.", ("True", "False"), "B", None, None),
        ("Where?", ("Rome",), "A", None, ("Roma",)),
    ]
    assert bank.items[0].subject == "Places"
    assert ["<img>" in bank.faults[0], "'essay'" in bank.faults[1]] == [True, True]


def test_a_misnamed_file_is_read_or_its_kind_is_named(write, tmp_path):
    lines = "".join(json.dumps(record) + "\n" for record in RECORDS)
    assert content(write("a.xlsx", {"s": [HEADER, *ROWS]}).rename(tmp_path / "a.csv")) == EXPECTED
    assert (
        content(write("b.txt", lines))
        == content(write("c.txt", CSV.replace(",", "\t").replace("\t if any\t", ", if any,")))
        == EXPECTED
    )
    with pytest.raises(InputError, match="holds JSON"):
        read(write("d.csv", lines))
