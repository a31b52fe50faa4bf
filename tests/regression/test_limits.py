"""The three verdicts of `compare`."""

import os
import re
import subprocess
import sys

import pytest

from formatmix.comparison.compare import compare
from tests.evaluation.runs import ALL, MCQ_ONLY, NONE, stored_run
from tests.samples import sum_corpus
from tests.scripted_server import ScriptedServer

NO_FIB, CUT_OFF = "111 111 000 111", "ttt ttt ttt ttt"


@pytest.fixture(scope="module")
def corpus_of_400(tmp_path_factory):
    return sum_corpus(tmp_path_factory.mktemp("limits") / "corpus", test=400)


@pytest.fixture
def verdict_on_400(corpus_of_400, tmp_path):
    """Takes each run as its first patterns, of which the last one fills the rest."""

    def verdict(base, new, **limits):
        runs = [
            stored_run(tmp_path / name, corpus_of_400, patterns + patterns[-1:] * (400 - len(patterns)))
            for name, patterns in (("base", base), ("new", new))
        ]
        return compare(runs, **(limits or {"max_drop": 0.02}))["gate"]

    return verdict


@pytest.mark.parametrize(
    ("solved", "limit", "code"), [(10, 0.1, 1), (10, 0.45, 3), (27, 0.02, 3), (29, 0.2, 0), (40, 0, 0), (10, 5, 2)]
)
def test_it_passes_or_fails_only_where_the_whole_interval_is_on_one_side_of_the_limit(run, cli, solved, limit, code):
    assert cli("compare", run("base", 30).path, run("new", solved).path, "--max-drop", limit).code == code


@pytest.mark.slow
def test_the_same_replies_pass_on_400_items_at_two_points(verdict_on_400):
    patterns = [ALL] * 200 + [MCQ_ONLY]
    assert verdict_on_400(patterns, patterns, max_drop=0.02, max_format_drop=0.02)["exit_code"] == 0


def test_it_says_once_how_many_items_would_settle_it(run, cli):
    paths = run("base", 20).path, run("new", 20).path
    shown = cli("compare", *paths, "--max-drop", 0.02, "--max-format-drop", 0.02)
    assert (shown.code, re.findall(r"About (\d+) items", shown.err)) == (3, ["190"])
    assert compare(paths, max_drop=0.02)["gate"]["needed"] == {"items": 190}
    assert "no number of items" in compare(paths, max_drop=0)["gate"]["reasons"][-1]


def test_five_items_that_all_fall_do_not_pass(tmp_path):
    corpus = sum_corpus(tmp_path / "corpus", test=5)
    runs = [stored_run(tmp_path / name, corpus, [pattern] * 5) for name, pattern in (("base", ALL), ("new", NONE))]
    assert compare(runs, max_drop=0.02)["gate"]["exit_code"] == 3


@pytest.mark.slow
@pytest.mark.parametrize(("new", "code"), [(NONE, 1), (NO_FIB, 0)])
def test_where_pass_all_is_at_zero_the_formats_decide(verdict_on_400, new, code):
    assert verdict_on_400([NO_FIB], [new])["exit_code"] == code


@pytest.mark.slow
@pytest.mark.parametrize(
    ("base", "new", "words"),
    [
        ([CUT_OFF], [NONE], "cut off"),
        ([CUT_OFF], [CUT_OFF], "cut off"),
        ([ALL] * 200 + [CUT_OFF] * 100 + [NONE], [ALL] * 200 + [NONE], "cut off"),
        ([NONE], [NONE], "so few items"),
    ],
)
def test_a_base_that_any_model_would_match_gives_no_pass(verdict_on_400, base, new, words):
    verdict = verdict_on_400(base, new)
    assert verdict["exit_code"] == 3 and words in verdict["reasons"][0]


def test_cut_off_replies_are_named_beside_the_difference_and_the_failure(run, cli):
    paths = run("whole", 32).path, run("cut", 0, rest=CUT_OFF).path
    shown = cli("compare", *paths, "--max-drop", 0.02)
    cause = "0% of the replies of whole and 100% of those of cut were cut off"
    assert shown.code == 1 and cause in shown.err and cause in shown.out
    assert "were cut off" in cli("compare", *reversed(paths)).out
    assert compare([paths[0], run("other", 20)])["pairs"][0]["caveat"] is None


@pytest.mark.parametrize("solved", [5, 30, 40])
def test_runs_that_were_graded_differently_get_no_verdict(run, solved):
    runs = run("base", 30, grader={"judges": ["strong"]}), run("new", solved, grader={"judges": []})
    verdict = compare(runs, max_drop=0.2)["gate"]
    assert verdict["exit_code"] == 3 and "--judge" in verdict["reasons"][0]


@pytest.mark.parametrize("calls", [5, 40])
def test_a_run_that_stopped_at_its_budget_does_not_pass(run, cli, tmp_path, calls):
    good, part = run("good", 0), tmp_path / "part"
    with ScriptedServer() as server:
        assert cli("eval", tmp_path / "corpus", "--model", server.spec(), "--out", part, "--max-calls", calls).code == 3
    shown = cli("compare", good.path, part, "--max-drop", 0.02)
    assert shown.code == 3 and "part is unfinished" in shown.err


def test_a_finished_run_that_lacks_items_does_not_pass(run, tmp_path):
    fewer = run("fewer", 40)
    more = stored_run(tmp_path / "more", sum_corpus(tmp_path / "corpus", train=2, test=40), [ALL] * 42, split="all")
    verdict = compare([more, fewer], max_drop=0.2)["gate"]
    assert verdict["exit_code"] == 3 and "2 of the 42 items" in verdict["reasons"][0]
    assert compare([fewer, more], max_drop=0.2)["gate"]["exit_code"] == 0


@pytest.mark.slow
def test_a_closed_pipe_keeps_the_verdicts_exit_code(run):
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "formatmix", "compare", run("base", 30), run("new", 5), "--max-drop", "0.02"]
    assert subprocess.run(command, stdout=writer, stderr=writer).returncode == 1
    os.close(writer)


def test_a_drop_in_one_format_fails_only_its_own_limit(run, cli):
    paths = run("base", 5, rest="000 111 111 111").path, run("tuned", 20, rest="111 111 111 000").path
    assert cli("compare", *paths, "--max-drop", 0).code == 0
    assert cli("compare", *paths, "--max-format-drop", 0.7).code == 0
    shown = cli("compare", *paths, "--max-format-drop", 0)
    assert shown.code == 1 and "open changes by -50.0 points" in shown.err
