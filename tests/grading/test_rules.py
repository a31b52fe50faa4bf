import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.grading import SHAPES, TASKS, kappa
from formatmix.grading.files import grade
from formatmix.grading.reasoning import final_text
from formatmix.grading.rules import grade_by_rules
from formatmix.grading.task import Task

pieces = st.lists(st.sampled_from(SHAPES) | st.text(max_size=3), max_size=12).map("".join)
texts = pieces | st.text(max_size=60)


@settings(max_examples=300)
@given(st.sampled_from(list(TASKS.values())), texts, st.booleans())
def test_any_reply_gets_a_grade_with_a_reason(task, reply, cut_off):
    grade = grade_by_rules(task, reply, cut_off=cut_off)
    assert grade.outcome in ("correct", "incorrect", "no_answer", "truncated")
    assert grade.reason


@settings(max_examples=200)
@given(st.sampled_from(["mcq", "open"]), texts, texts, texts, texts)
def test_any_question_answer_and_option_can_be_graded_against(format, question, answer, other, reply):
    task = Task(format, question, "A" if format == "mcq" else answer, (answer, other), (), (other,))
    assert grade_by_rules(task, f"{reply} {answer}").outcome != "error"


@given(st.sampled_from(list(TASKS.values())), texts, texts)
def test_reasoning_never_changes_a_grade(task, reasoning, reply):
    assert grade_by_rules(task, f"<think>{reasoning}</think>{reply}") == grade_by_rules(task, reply)


def test_a_reply_is_never_run(tmp_path):
    mark = tmp_path / "ran"
    for task in TASKS.values():
        grade_by_rules(task, f"__import__('pathlib').Path({str(mark)!r}).touch()")
    assert not mark.exists()


@pytest.mark.parametrize(
    ("response", "final"),
    [
        ("<think>a</think> b", "b"),
        ("a</think>b", "b"),
        ("<think>a", None),
        ("b<think>a", "b"),
        ("[THINK]a[/THINK]", ""),
    ],
)
def test_the_final_text_follows_the_reasoning(response, final):
    assert final_text(response) == final


@pytest.mark.parametrize(("kind", "answer"), [("mcq", "The answer is C."), ("text", "It is carbon dioxide.")])
def test_an_answer_is_found_anywhere_in_a_very_long_reply(kind, answer):
    filler = "Let me think about this some more. " * 1500
    for reply in (f"{answer} {filler}", f"{filler}{answer} {filler}", f"{filler}{answer}"):
        assert grade_by_rules(TASKS[kind], reply).outcome == "correct"


def test_every_trap_is_graded_as_labelled(shared):
    lines = grade(shared / "grading/traps.jsonl")
    assert [line["response"] for line in lines if (line["outcome"] == "correct") != line["correct"]] == []


@pytest.mark.slow
@pytest.mark.parametrize(("name", "least"), [("evouna_nq", 0.73), ("nq301", 0.58)])
def test_the_rules_agree_with_people(shared, name, least):
    lines = grade(shared / f"grading/{name}.jsonl")
    assert kappa([line["outcome"] == "correct" for line in lines], [line["correct"] for line in lines]) >= least
    if name == "evouna_nq":
        sure = [(line["outcome"] == "correct") == line["correct"] for line in lines if line["sure"]]
        assert len(sure) >= 0.39 * len(lines)
        assert sum(sure) >= 0.99 * len(sure)
