import os
import subprocess
import sys

import pytest

from formatmix.comparison.compare import compare
from formatmix.regression.forgetting.records import GuardResult
from formatmix.storage.store import Manifest, write_folder
from tests.evaluation.runs import ALL, stored_run
from tests.samples import sum_corpus
from tests.scripted_server import ScriptedServer


@pytest.mark.parametrize(
    ("solved", "allowed", "code"), [(10, 0.1, 1), (10, 0.45, 0), (27, 0, 0), (40, 0, 0), (10, 5, 2)]
)
def test_the_gate_fails_only_on_a_clear_drop_past_the_limit(run, cli, solved, allowed, code):
    assert cli("compare", run("base", 30).path, run("new", solved).path, "--max-drop", allowed).code == code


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
    verdict = compare([more, fewer], max_drop=0.02)["gate"]
    assert verdict["exit_code"] == 3 and "2 of the 42 items" in verdict["reasons"][0]
    assert compare([fewer, more], max_drop=0.02)["gate"]["exit_code"] == 0


@pytest.mark.parametrize(("solved", "allowed", "too_few"), [(20, 0.02, True), (20, 0.3, False), (40, 0.02, False)])
def test_the_gate_says_when_its_items_are_too_few(run, cli, solved, allowed, too_few):
    shown = cli("compare", run("base", 20).path, run("new", solved).path, "--max-drop", allowed)
    assert (shown.code, "40 items are too few" in shown.err) == (0, too_few)


def test_a_closed_pipe_keeps_the_verdicts_exit_code(run):
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "formatmix", "compare", run("base", 30), run("new", 5), "--max-drop", "0.02"]
    assert subprocess.run(command, stdout=writer, stderr=writer).returncode == 1
    os.close(writer)


def test_a_loss_in_one_format_fails_only_its_own_limit(run, cli):
    paths = run("base", 0, rest="000 111 111 111").path, run("tuned", 15, rest="111 111 111 000").path
    assert cli("compare", *paths, "--max-drop", 0).code == 0
    assert cli("compare", *paths, "--max-format-drop", 0.6).code == 0
    shown = cli("compare", *paths, "--max-format-drop", 0)
    assert shown.code == 1 and "in open" in shown.err


@pytest.mark.parametrize("lost", [False, True])
def test_a_guards_loss_opens_the_output_and_can_fail_the_gate(run, cli, tmp_path, lost):
    paths = [run(name, 10, identity={"model": name}).path for name in ("base", "tuned")]
    assert cli("compare", *paths, "--require-guard").code == 3
    result = GuardResult(
        **{name: {"name": name, "identity": {"model": name}, "cut_off": 0} for name in ("base", "tuned")},
        length={"prompts": 24, "base": 77, "tuned": 4.5, "change": {"value": -0.94, "low": -0.97, "high": -0.9}},
        languages={},
        losses=[{"measure": "length", "sentence": "Replies are much shorter."}] * lost,
    )
    write_folder(tmp_path / "guard", Manifest(kind="guard"), {"replies.jsonl": [], "guard.json": result.to_json()})
    shown = cli("compare", *paths, "--guard", tmp_path / "guard", "--require-guard")
    assert (shown.code, shown.out.startswith("Clear loss. tuned: Replies are much shorter.")) == (int(lost), lost)
    assert "77 to 4.5" in shown.out
    assert cli("compare", *paths, "--guard", tmp_path / "guard", "--max-drop", 0.02).code == 0
