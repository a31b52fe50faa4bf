"""Options and answers, as banks write them."""

from collections import Counter

import pytest

from formatmix.core.errors import InputError
from tests.banks.samples import content, read

CITIES = ("Oslo", "Rome", "Lima")


def record(answer="B", options=CITIES, question="Where?", **fields):
    return {"question": question, "options": options, "answer": answer, **fields}


def letters(path, **flags):
    return "".join(answer for _, _, answer in content(path, **flags))


@pytest.mark.parametrize(
    "options",
    [
        ["Oslo", "Rome", "Lima", None, ""],
        ["A. Oslo", "B. Rome", "C. Lima"],
        ["Ａ、Oslo", "Ｂ、Rome", "Ｃ、Lima"],
        ["(a) Oslo", "(b) Rome", "(c) Lima"],
        {"C": "Lima", "A": "Oslo", "B": "Rome"},
        {"text": CITIES, "label": ["A", "B", "C"]},
        [{"label": label, "text": city} for label, city in zip("ABC", CITIES, strict=True)],
        [{"A": "Oslo"}, {"B": "Rome"}, {"C": "Lima"}],
        '["Oslo", "Rome", "Lima"]',
        "['Oslo', 'Rome', 'Lima']",
        "['Oslo' 'Rome'\n 'Lima']",
        "{'A': 'Oslo', 'B': 'Rome', 'C': 'Lima'}",
        "Oslo | Rome | Lima",
        "Oslo\nRome\nLima",
        "A) Oslo; B) Rome; C) Lima",
        "A. Oslo|B. Rome|C. Lima",
    ],
    ids=str,
)
def test_forms_of_options(write, options):
    assert content(write("a.jsonl", [record(options=options)])) == [("Where?", CITIES, "B")]


@pytest.mark.parametrize(
    ("text", "question", "options"),
    [
        ("Where?\nOptions:\n(A) Oslo\n(B) Rome\n(C) Lima", "Where?", CITIES),
        ("Where? A. Oslo B. Rome\nC. Lima", "Where?", CITIES),
        (
            "Plan A. failed. Where?\nA. Oslo\nB. Washington D. C.",
            "Plan A. failed. Where?",
            ("Oslo", "Washington D. C."),
        ),
        ("哪里？（ ）A．北京B．上海", "哪里？（ ）", ("北京", "上海")),
    ],
)
def test_options_inside_the_question(write, text, question, options):
    assert content(write("a.jsonl", [{"question": text, "answer": "B"}])) == [(question, options, "B")]


def test_options_that_only_look_lettered_or_missing_are_kept(write):
    options = ("A. thaliana", "E. coli", "None", "N/A")
    assert content(write("a.jsonl", [record(options=options)])) == [("Where?", options, "B")]
    path = write("b.jsonl", '{"question": "Q?", "options": [1.50, 2, true], "answer": 1.50}')
    assert content(path) == [("Q?", ("1.50", "2", "True"), "A")]


@pytest.mark.parametrize("answer", ["B", "b", " (B) ", "B.", "（Ｂ）", "答案：B", "Option B", "B. Rome", "rome", ["B"]])
def test_forms_of_an_answer(write, answer):
    assert letters(write("a.jsonl", [record(answer), record("A"), record("C")])) == "BAC"


@pytest.mark.parametrize(
    ("answers", "expected"), [([0, 1, 2], "ABC"), ([1, 2, 3], "ABC"), (["1.0", "3.0"], "AC"), (["Lima", "Oslo"], "CA")]
)
def test_the_whole_column_decides_its_reading(write, answers, expected):
    assert letters(write("a.jsonl", [record(answer) for answer in answers])) == expected


def test_one_row_that_reads_two_ways_follows_the_others(write):
    numbers, groups = ["2", "0", "1"], ["B", "O", "A"]
    assert letters(write("a.jsonl", [record(0, numbers), record(0), record(2)])) == "AAC"
    assert letters(write("b.jsonl", [record(0, numbers), record("Oslo")])) == "BA"
    assert letters(write("c.jsonl", [record("A", groups), record("C")])) == "AC"
    assert letters(write("d.jsonl", [record("A", groups), record("Lima")])) == "CC"


@pytest.mark.parametrize(
    ("records", "readings"),
    [
        ([record(1), record(2)], {"index0": "BC", "index1": "AB"}),
        ([record(3, ["3", "1", "2"])], {"text": "A", "index1": "C"}),
        ([record("A", ["B", "A"])], {"letter": "A", "text": "B"}),
    ],
)
def test_a_column_that_reads_two_ways_names_the_flag(write, records, readings):
    path = write("a.jsonl", records)
    with pytest.raises(InputError) as raised:
        read(path)
    for reading, expected in readings.items():
        assert f"--answer-as {reading}" in str(raised.value)
        assert letters(path, answer_as=reading) == expected


def test_a_typo_does_not_turn_an_index_column_but_even_evidence_stops(write):
    bank = read(write("a.jsonl", [record(answer) for answer in [0, 1, 2, *[3] * 5]]))
    assert "".join(item.answer for item in bank.items) == "ABCCCCC"
    assert "'0' is not an index from 1" in bank.faults[0]
    with pytest.raises(InputError, match="--answer-as"):
        read(write("b.jsonl", [record(answer) for answer in (0, 1, 3)]))


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (record("AE"), "is not an option's letter"),
        (record("Oslo, Lima"), "is not an option's letter"),
        (record("cab"), "is not an option's letter"),
        (record(["A", "C", "A"]), "is not an option's letter"),
        (record("E", ["A", "D", "E"]), "'E' is not an option's letter among 3 options"),
        (record("B. Lima"), "is not an option's letter"),
        (record(None), "the answer is empty"),
        (record(options="Oslo, Rome"), "separate the options"),
        (record("A", ["Oslo"]), "needs 2 to 26 options"),
        (record("B", answer_index=0), "the answer columns disagree"),
        (record("B", answer_text="Lima"), "the answer columns disagree"),
    ],
)
def test_bad_records_are_reported(write, bad, cause):
    good = [record(letter, answer_index=n, answer_text=CITIES[n]) for n, letter in enumerate("ABC")]
    bank = read(write("a.jsonl", [*good, bad]))
    assert len(bank.items) == 3
    [fault] = bank.faults
    assert cause in fault


def test_published_schemas(write):
    choices = [{"text": city, "label": str(number)} for number, city in enumerate(CITIES, 1)]
    schemas = {
        "arc": {"id": "x", "question": {"stem": "Where?", "choices": choices}, "answerKey": "2"},
        "mmlu": {"question": "Where?", "subject": "places", "choices": CITIES, "answer": 1},
        "mmlu_pro": record(options=[*CITIES, "N/A"], question_id=1, answer_index=1, category="places"),
        "supergpqa": record("Rome", uuid="u", answer_letter="B", discipline="all", field="places", subfield="few"),
    }
    for name, fields in schemas.items():
        [item] = read(write(f"{name}/places.jsonl", [fields])).items
        assert (item.question, item.options, item.answer, item.subject) == ("Where?", CITIES, "B", "places")
        assert item.restriction is None


def test_unordered_options_put_the_gold_anywhere(write):
    records = [
        {"question": f"Q{n}?", "distractor3": "z", "distractor1": "x", "distractor2": "y", "correct_answer": "right"}
        for n in range(200)
    ]
    items = read(write("a.jsonl", records)).items
    assert {item.gold for item in items} == {"right"}
    assert min(Counter(item.answer for item in items)[letter] for letter in "ABCD") > 30
    listed = [{"question": f"Q{n}?", "answer": "right", "incorrect_answers": ["y", "x", "z"]} for n in range(200)]
    assert read(write("other/a.jsonl", listed)).items == items


def test_gpqa_may_be_trained_on_but_not_republished(write):
    text = (
        "Pre-Revision Question,Pre-Revision Correct Answer,Pre-Revision Incorrect Answer 1,Question,Correct Answer,"
        "Incorrect Answer 1,Incorrect Answer 2,Incorrect Answer 3,Subdomain,Record ID,Canary String\n"
        "Old?,old,older,Where?,Rome ,Oslo,Lima,Bern,Places,rec1,gpqa:0000\n"
    )
    [item] = read(write("a.csv", text)).items
    assert (item.question, item.gold, item.subject) == ("Where?", "Rome", "Places")
    assert sorted(item.options) == ["Bern", "Lima", "Oslo", "Rome"]
    assert item.restriction == "no-republishing"


def test_a_canary_forbids_training(write):
    example = '{"input": "Where?\\nOptions:\\n(A) Oslo\\n(B) Rome", "target": "(B)"}'
    paths = [
        write("a.json", f'{{"canary": "keep out", "examples": [{example}]}}'),
        write("b.jsonl", [record(canary="keep out")]),
        write("c.csv", "# canary GUID 0000\nquestion,A,B,answer\nWhere?,Oslo,Rome,B\n"),
        write("bbh/places.jsonl", example).parent,
    ]
    assert [read(path).items[0].restriction for path in paths] == ["no-training"] * 4


def test_language_passage_and_aliases(write):
    records = [
        record(question="哪座城市在意大利？"),
        record(language="fr-FR", passage="Read this.", aliases="Roma | Urbs"),
        record(language="Python"),
    ]
    items = read(write("a.jsonl", records)).items
    assert [item.lang for item in items] == ["zh", "fr", "en"]
    assert (items[1].question, items[1].aliases) == ("Read this.\nWhere?", ("Roma", "Urbs"))


def test_flags_name_the_columns(write, cli):
    path = write("a.csv", "Fach;Frage;eins;zwei;drei;Lösung\nOrte;Where?;Oslo;Rome;Lima;2\n")
    flags = "--question-column frage --option-columns eins,zwei,drei --answer-column Lösung --subject-column Fach"
    result = cli("import", path, *flags.split(), "--answer-as", "index1")
    assert '"options":["Oslo","Rome","Lima"],"answer":"B","subject":"Orte"' in result.out
    [item] = read(path, question_column="Frage", answer_column="zwei", distractor_columns="eins,drei").items
    assert item.gold == "Rome"
    with pytest.raises(InputError, match="no column is named 'vier'"):
        read(path, question_column="Frage", answer_column="Lösung", option_columns="eins,vier")
    bare = write("b.csv", "7,Where?,Oslo,Rome,Lima,B\n")
    assert content(bare, question_column="2", option_columns="3,4,5", answer_column="6") == [("Where?", CITIES, "B")]


def test_group_by(write):
    path = write("a.jsonl", [record(pair=7), record(pair="")])
    assert [item.group for item in read(path, group_by="Pair").items] == ["7", None]
    assert [item.group for item in read(path, group_by="subject").items] == ["a", "a"]
    with pytest.raises(InputError, match="no source has a column 'pear'"):
        read(path, group_by="pear")
