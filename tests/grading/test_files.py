import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from formatmix.core.errors import InputError
from formatmix.grading.files import grade
from tests.scripted_server import ScriptedServer

LINE = {
    "format": "open",
    "question": "Which planet has the most famous rings?",
    "answer": "Saturn",
    "response": "Saturn",
}
PLANETS = ["Mars", "Saturn", "Venus"]


def write(path, *lines):
    path.write_text("\n".join(line if isinstance(line, str) else json.dumps(line) for line in lines), encoding="utf-8")
    return path


@pytest.mark.parametrize(
    ("fields", "outcome"),
    [
        ({"format": " MCQ", "options": PLANETS, "answer": "(b)", "response": "B"}, "correct"),
        ({"format": "mcq", "options": PLANETS, "response": "B"}, "correct"),
        ({"format": "mcq", "options": {"B": "Saturn", "A": "Mars"}, "answer": "B"}, "correct"),
        ({"format": "mcq", "answer": "C", "response": "I pick C."}, "correct"),
        ({"format": "tf", "answer": False, "response": "False"}, "correct"),
        ({"format": "tf", "answer": "正确", "response": True}, "correct"),
        ({"format": "tf", "options": ["True", "False"], "answer": "B", "response": "True"}, "incorrect"),
        ({"answer": 8, "response": "eight"}, "correct"),
        ({"options": PLANETS, "answer": "B"}, "correct"),
        ({"options": PLANETS, "response": "Saturn and Mars"}, "incorrect"),
        ({"distractors": ["Mars"], "response": "Saturn and Mars"}, "incorrect"),
        ({"aliases": "Kronos", "response": "Kronos"}, "correct"),
        ({"aliases": None, "options": None, "response": None}, "no_answer"),
        ({"response": "Let me think about which", "finish_reason": "length"}, "truncated"),
        ({"correct": False, "outcome": "incorrect"}, "correct"),
    ],
)
def test_lines_are_read_as_people_write_them(fields, outcome):
    assert grade([LINE | fields])[0]["outcome"] == outcome


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("{oops", "not one JSON object"),
        ("[1]", "not a JSON object"),
        ("[" * 100_000, "nested too deeply"),
        ({"format": "open"}, "question: Field required"),
        (LINE | {"format": "essay"}, "not one of mcq, tf"),
        (LINE | {"answer": " "}, "the answer is empty"),
        (LINE | {"format": "tf"}, "neither true nor false"),
        (LINE | {"format": "mcq", "options": PLANETS, "answer": "D"}, "one of 3 options"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_line_is_named_and_nothing_is_printed(cli, tmp_path, line, cause):
    result = cli("grade", write(tmp_path / "replies.jsonl", LINE, "", line))
    assert (result.code, result.out) == (2, "")
    assert "replies.jsonl, line 3: " in result.err
    assert cause in result.err


def test_the_command_prints_each_line_again(cli, tmp_path):
    lines = [LINE | {"id": "土星"}, LINE | {"response": "Mars \ud83d"}]
    result = cli("grade", write(tmp_path / "replies.jsonl", "\ufeff" + json.dumps(lines[0]), lines[1]))
    assert [json.loads(line) for line in result.out.splitlines()] == [
        lines[0] | {"outcome": "correct", "sure": True, "graded_by": "rules", "reason": "gives the answer"},
        lines[1] | {"outcome": "incorrect", "sure": False, "graded_by": "rules", "reason": "does not give the answer"},
    ]


def test_a_dash_reads_standard_input(cli, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(json.dumps(LINE).encode())))
    assert json.loads(cli("grade", "-").out)["outcome"] == "correct"


def test_a_judge_sees_only_what_the_rules_are_unsure_of(cli, tmp_path):
    path = write(tmp_path / "replies.jsonl", LINE, LINE | {"response": "The sixth from the Sun"})
    with ScriptedServer(lambda model, prompt: '{"reason": "the same planet", "verdict": "correct"}') as server:
        assert cli("grade", path, "--judge", server.spec("judge"), "--dry-run").out == ""
        lines = [json.loads(line) for line in cli("grade", path, "--judge", server.spec("judge")).out.splitlines()]
        assert [(line["outcome"], line["graded_by"]) for line in lines] == [
            ("correct", "rules"),
            ("correct", server.spec("judge")),
        ]
        assert len(server.requests) == 1


def test_lines_are_printed_even_where_a_judge_fails(cli, tmp_path):
    path = write(tmp_path / "replies.jsonl", LINE, LINE | {"response": "The sixth from the Sun"})
    with ScriptedServer(lambda model, prompt: "no verdict here") as server:
        result = cli("grade", path, "--judge", server.spec("judge"))
    assert (result.code, [json.loads(line)["outcome"] for line in result.out.splitlines()]) == (3, ["correct", "error"])


def test_a_missing_file_and_a_panel_without_judges_are_refused(cli, tmp_path):
    assert "does not exist" in cli("grade", tmp_path / "none.jsonl").err
    assert cli("grade", write(tmp_path / "replies.jsonl", LINE), "--judge-all").code == 2


values = st.none() | st.booleans() | st.floats() | st.text(max_size=8) | st.lists(st.text(max_size=4), max_size=3)


@given(st.sampled_from(["mcq", "tf", "fib"]), st.dictionaries(st.sampled_from([*LINE, "options", "aliases"]), values))
def test_any_line_gives_a_grade_or_a_clear_error(format, fields):
    try:
        assert grade([LINE | {"format": format} | fields])[0]["reason"]
    except InputError as error:
        assert str(error).startswith("line 1: ")
