"""Columns that only their cells explain, and text that is no part of an item. The samples are model-written."""

import json
import shlex

import pytest

from formatmix.core.errors import InputError
from tests.banks.samples import content, read

FACTS = [
    ("Which metal is liquid in a warm room?", ("Mercury", "Iron", "Tin"), "A"),
    ("Which gas fills a party balloon?", ("Argon", "Helium", "Neon"), "B"),
    ("Which stone floats?", ("Flint", "Slate", "Pumice"), "C"),
]


def lettered(question, options, between="\n"):
    return between.join([question, *(f"{letter}. {option}" for letter, option in zip("ABC", options, strict=True))])


def records(make):
    return [make(question, list(options), letter, "ABC".index(letter)) for question, options, letter in FACTS]


LAYOUTS = {
    "qualified names": lambda q, o, a, i: {"problemText": q, "options": o, "solution": "As shown.", "final_answer": a},
    "remarks": lambda q, o, a, i: {"Question - at most 95 signs": q, "Options": o, "Correct answer(s)": a},
    "unknown question": lambda q, o, a, i: {"item": q, "options": o, "answer": a, "explanation": "Why? It is so."},
    "unknown series": lambda q, o, a, i: {"ask": q, "alt_a": o[0], "alt_b": o[1], "alt_c": o[2], "label": i},
    "unknown list": lambda q, o, a, i: {"question": q, "tags": ["x", "y", "z"], "menu": o, "answer": o[i]},
    "empty input": lambda q, o, a, i: {"instruction": lettered(q, o), "input": "", "output": a},
    "options as input": lambda q, o, a, i: {"instruction": q, "input": lettered("", o), "output": a},
    "one instruction": lambda q, o, a, i: {"instruction": "Pick one.", "input": lettered(q, o), "output": a},
    "letters as options": lambda q, o, a, i: {"query": lettered(q, o) + "\nAnswer:", "choices": [*"ABC"], "gold": i},
    "options twice": lambda q, o, a, i: {"question": lettered(q, o), "choices": o, "answer": a},
    "labels as marks": lambda q, o, a, i: {"question": q, "answers": [{"text": t, "label": t == o[i]} for t in o]},
    "chat and nested answer": lambda q, o, a, i: {
        "prompt": [{"role": "system", "content": "Be brief."}, {"role": "user", "content": lettered(q, o)}],
        "reward": {"style": "rule", "ground_truth": a},
    },
    "no picture": lambda q, o, a, i: {"question": q, "options": o, "answer": a, "image": None, "has_image": False},
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts_read_without_flags(write, layout):
    assert content(write("a.jsonl", records(LAYOUTS[layout]))) == FACTS


@pytest.mark.parametrize("between", ["\n", " "])
@pytest.mark.parametrize(
    "ending",
    [
        "\nAnswer with the letter.",
        "\n\nAnswer:",
        "\n\n**Please choose the best option.**\nBe brief.",
        " Respond with one letter only.",
        "\nThe answer is",
        "\nLet's think step by step.",
        "\n请直接给出答案。",
        " 答案：",
        "\nRépondez par une lettre.",
        "\nAntworte nur mit dem Buchstaben.",
    ],
)
def test_an_instruction_is_no_part_of_the_last_option(write, ending, between):
    bank = records(lambda q, o, a, i: {"question": lettered(q, o, between) + ending, "answer": a})
    assert content(write("a.jsonl", bank)) == FACTS


@pytest.mark.parametrize(
    ("text", "question", "last"),
    [
        ("Why?\nA. It rains\nB. It is far\ntoo cold", "Why?", "It is far\ntoo cold"),
        ("Why?\nA. It rains\nB. It snows in\n   Oslo", "Why?", "It snows in\n   Oslo"),
        ("Two towns.\nA. Oslo\nB. Rome\nWhich is warmer?", "Two towns.\nWhich is warmer?", "Rome"),
        ("What next?\nA. Wait\nB. Select the Save option", "What next?", "Select the Save option"),
        ("What next?\nA. Rest\nB. An Immune Response", "What next?", "An Immune Response"),
        ("What next?\nA. Wait\nB. Edit > Select All Options", "What next?", "Edit > Select All Options"),
        ("What next?\nA. Wait\nB. Give the wrong answer", "What next?", "Give the wrong answer"),
    ],
)
def test_other_text_after_the_last_label_is_kept(write, text, question, last):
    [item] = read(write("a.jsonl", [{"question": text, "answer": "A"}])).items
    assert (item.question, item.options[-1]) == (question, last)


def test_a_line_that_may_be_either_is_reported(write):
    with pytest.raises(InputError, match="follows the last option"):
        read(write("a.jsonl", [{"question": "Where?\nA. Oslo\nB. Rome\nGood luck!", "answer": "A"}]))


@pytest.mark.parametrize("picture", ["van.png", {"bytes": "aGk=", "path": None}, ["a.jpg"]])
@pytest.mark.parametrize("column", ["image", "image_1", "Question Image", "图片"])
def test_a_question_with_a_picture_is_left_out(write, column, picture):
    bank = records(lambda q, o, a, i: {"question": q, "options": o, "answer": a, column: picture if i else None})
    found = read(write("a.jsonl", bank))
    assert [item.question for item in found.items] == [FACTS[0][0]]
    assert len(found.faults) == 2 and column in found.faults[0]


def test_a_premise_comes_before_its_question(write):
    record = {"premise": "The ice melted.", "question": "Why?", "choice1": "Heat", "choice2": "Cold", "label": 0}
    assert content(write("a.jsonl", [record])) == [("The ice melted.\nWhy?", ("Heat", "Cold"), "A")]


def test_a_column_that_tells_like_questions_apart_is_named(write, caplog):
    read(write("a.jsonl", records(lambda q, o, a, i: {"cue": q[:20], "question": "Well?", "options": o, "answer": a})))
    assert "'cue'" in caplog.text and "--passage-column" in caplog.text


@pytest.mark.parametrize(
    "make",
    [
        lambda q, o, a, i: {"Frage": q, "eins": o[0], "zwei": o[1], "drei": o[2], "Lösung": a},
        lambda q, o, a, i: {"question": q, "options": o, "model_answer": a},
        lambda q, o, a, i: {"question": q, "left one": o[0], "middle": o[1], "last": o[2], "answer": a},
    ],
)
def test_a_refusal_shows_the_flags_that_read_the_file(write, cli, make):
    path = write("a.jsonl", records(make))
    refused = cli("import", path)
    assert refused.code == 2
    items = map(json.loads, cli("import", path, *shlex.split(refused.err.split("read it: ")[1])).out.splitlines())
    assert [(item["question"], tuple(item["options"]), item["answer"]) for item in items] == FACTS


@pytest.mark.parametrize(
    "make",
    [
        lambda q, o, a, i: {"review": f"The film {o[0]} was long.", "label": i % 2},
        lambda q, o, a, i: {"sentence1": q, "sentence2": q, "label": i % 2},
        lambda q, o, a, i: {"first": q, "second": q + " Really?", "options": o, "answer": a},
        lambda q, o, a, i: {"question": q, "hint1": "Think.", "hint2": "Guess.", "hint3": "Ask.", "answer": a},
    ],
)
def test_what_the_cells_leave_open_is_refused(write, make):
    with pytest.raises(InputError):
        read(write("a.jsonl", records(make)))


def test_the_further_layouts_read_as_expected(shared):
    folder = shared / "layouts" / "more"
    for name, expected in json.loads((folder / "expected.json").read_text()).items():
        assert [[item.question, item.gold] for item in read(folder / name).items] == expected, name
