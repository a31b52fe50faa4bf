import json
import re
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from formatmix.integrations.export import export
from formatmix.storage.folders import Mix, Run
from formatmix.storage.manifests import StudyManifest
from formatmix.storage.store import read_manifest
from formatmix.study.stages import run
from tests.corpus.scripted_pool import ScriptedPool
from tests.tiny_models import save_tiny_model
from tests.training.test_tracking import logged

pytestmark = pytest.mark.slow

SHORT = ("--max-tokens", 3, "--replay-max-tokens", 3, "--guard-max-tokens", 3, "--guard-limit", 2)
QUICK = (*SHORT, "--judge", "none", "--paraphrases", 1, "--learning-rate", 0.01, "--test-fraction", 0.4)
ONE_BANK = ("--transfer", "none")


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return save_tiny_model(tmp_path_factory.mktemp("models") / "tiny")


def write_bank(path, numbers, **more):
    rows = (
        {
            "question": f"What is the sum of {n} and 500?",
            "options": [str(n + k) for k in (500, 600, 700)],
            "answer": "A",
        }
        for n in numbers
    )
    path.write_text("".join(json.dumps(row | more) + "\n" for row in rows))
    return path


@pytest.fixture
def bank(tmp_path):
    return write_bank(tmp_path / "sums.jsonl", range(10, 20))


def written_at(folder):
    """When each stage's result was last written."""
    return {str(path.parent.relative_to(folder)): path.stat().st_mtime_ns for path in folder.glob("*/**/manifest.json")}


def redone(folder, before):
    return {stage for stage, moment in written_at(folder).items() if moment != before.get(stage)}


def test_a_repeat_skips_what_is_done_and_a_change_redoes_what_follows_from_it(bank, model, cli, tmp_path, monkeypatch):
    out = tmp_path / "job"
    command = ("run", bank, "--model", model, "--out", out, "--arms", "targeted", *ONE_BANK, *QUICK)
    first = cli(*command)
    assert first.code == 0, first.err
    assert "pass^4" in first.out
    assert (out / "report.html").is_file()
    stages = written_at(out)
    tuned = {"models/targeted", "runs/targeted", "guards/targeted"}
    assert set(stages) == {"corpus", "runs/base", "base-on-train", "mixes/targeted", *tuned}
    assert Mix(out / "mixes" / "targeted").manifest.settings["targets"] == "sentences"

    monkeypatch.setenv("FORMATMIX_CACHE", str(tmp_path / "another-cache"))
    _, *recorded = shlex.split(read_manifest(out, StudyManifest).command)
    assert cli(*recorded).out == first.out
    assert redone(out, stages) == set()
    assert cli(*command, "--epochs", 2).code == 0
    assert redone(out, stages) == tuned

    stages = written_at(out)
    monkeypatch.setattr("formatmix.grading.graders.RULES_VERSION", "newer")
    assert cli(*command, "--epochs", 2).code == 0
    assert redone(out, stages) == {"runs/base", "base-on-train", "runs/targeted"}

    stages = written_at(out)
    write_bank(bank, range(10, 24))
    assert cli(*command, "--epochs", 2).code == 0
    assert redone(out, stages) == set(stages)


def test_models_arms_seeds_and_transfer_from_one_file(bank, model, tmp_path):
    save_tiny_model(tmp_path / "second", seed=1)
    write_bank(tmp_path / "unseen.jsonl", range(30, 33), canary="canary GUID 00000000-0000-0000-0000-000000000000")
    (tmp_path / "study.toml").write_text(f"""
        sources = "sums.jsonl"
        transfer = "unseen.jsonl"
        model = ["first", "second"]
        arms = ["matched", "manners", "full"]
        seeds = [0, 1]
        paraphrases = 1
        test_fraction = 0.4
        lazy = true
        guard_limit = 1
        replay_ratio = 0
        [models.first]
        model = {json.dumps(model)}
        max_tokens = 2
        [models.second]
        max_tokens = 2
    """)
    results = run(out=tmp_path / "job", config=tmp_path / "study.toml", judges=["none"])
    for name, result in zip(("first", "second"), results.values(), strict=True):
        arms = result["comparison"]["arms"]
        assert [(arm["name"], len(arm["runs"])) for arm in arms] == [
            ("base", 1),
            ("matched", 2),
            ("manners", 2),
            ("full", 2),
        ]
        assert len(result["comparison"]["guards"]) == 6
        assert not any("sampled differently" in warning for warning in result["comparison"]["warnings"])
        assert result["transfer"]["unseen.jsonl"]["items"] == 3
        assert result["report"] == tmp_path / "job" / name / "report.html"
    sizes = {Mix(folder).manifest.summary["rows"] for folder in (tmp_path / "job" / "first" / "mixes").iterdir()}
    assert len(sizes) == 1


def test_a_spent_budget_stops_the_job_and_a_repeat_finishes_it(bank, model, cli, tmp_path):
    command = ("run", bank, "--model", model, "--out", tmp_path / "job", "--arms", "mcq", *QUICK)
    assert cli(*command, "--max-calls", 5).code == 3
    assert not (tmp_path / "job" / "models").exists()
    assert "the cache saved 5 calls" in cli(*command).err


def test_interrupted_and_killed_jobs_end_with_the_same_figures(bank, model, cli, tmp_path, monkeypatch):
    flags = (
        "run",
        bank,
        "--model",
        model,
        "--arms",
        "full",
        *ONE_BANK,
        *QUICK,
        "--batch-size",
        1,
        "--checkpoint-seconds",
        0,
    )
    assert cli(*flags, "--out", tmp_path / "clean").code == 0
    monkeypatch.setenv("FORMATMIX_CACHE", str(tmp_path / "another-cache"))
    out = tmp_path / "job"
    for sign, stop, code in [
        ("corpus/items.jsonl", signal.SIGINT, 130),
        ("models/full/checkpoint.pt", signal.SIGKILL, -signal.SIGKILL),
    ]:
        command = [sys.executable, "-m", "formatmix", *map(str, flags), "--out", out]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as job:
            while not (out / sign).exists() and job.poll() is None:
                time.sleep(0.005)
            job.send_signal(stop)
            assert "Traceback" not in job.stderr.read()
        assert job.returncode == code
    assert cli(*flags, "--out", out).code == 0
    for name in ("base", "full"):
        assert Run(out / "runs" / name).manifest.files == Run(tmp_path / "clean" / "runs" / name).manifest.files


def test_bad_input_is_one_message_before_anything_is_written(bank, model, cli, tmp_path):
    (tmp_path / "empty.csv").touch()
    own = tmp_path / "prompts.txt"
    own.write_text("How are you?")
    (tmp_path / "leaning.csv").write_text("question,A,B,C,answer\nWhich is NOT true?,x,y,All of the above,C\n")
    canary = write_bank(tmp_path / "canary.jsonl", range(10, 20), canary="canary GUID 0")
    for arguments, cause in [
        ((tmp_path / "missing.csv", "--model", model), "missing.csv"),
        ((tmp_path / "empty.csv", "--model", model), "empty.csv"),
        ((tmp_path / "leaning.csv", "--model", model), "nothing is convertible"),
        ((bank, "--model", tmp_path / "no-model"), "no-model"),
        ((bank, "--model", "m@http://127.0.0.1:1/v1"), "needs weights"),
        ((bank, "--model", model, "--test-fraction", 0), "test split"),
        ((bank, "--model", model, "--blend", tmp_path / "chat.jsonl"), "chat.jsonl"),
        ((bank, "--model", model, "--replay-prompts", own, "--guard-prompts", own), "other prompts"),
        ((canary, "--model", model), "canary"),
    ]:
        shown = cli("run", *arguments, "--out", tmp_path / "job")
        assert (shown.code, shown.err.count("error: ")) == (2, 1)
        assert cause in shown.err
        assert not (tmp_path / "job").exists()
    before = bank.read_bytes()
    assert "did not write" in cli("run", bank, "--model", model, "--out", tmp_path).err
    assert bank.read_bytes() == before


def test_the_papers_recipe_runs_scaled_down_with_stand_in_models(bank, model, cli, tmp_path):
    """Its own file, with a tiny model, two processes and a scripted server for the pool and the judges."""
    paper = (Path(__file__).parents[2] / "examples" / "paper.toml").read_text()
    with ScriptedPool() as server:
        server.instead = lambda model, prompt: '{"verdict": "incorrect"}' if '"verdict"' in prompt else None
        (tmp_path / "paper.toml").write_text(re.sub(r"http://localhost:\d+/v1", server.url, paper))
        smaller = ("--model", model, "--arms", "full", "--seeds", 0, "--processes", 2, *ONE_BANK, *SHORT)
        shown = cli("run", bank, "--config", tmp_path / "paper.toml", "--out", tmp_path / "job", *smaller)
    assert shown.code == 0, shown.err
    tuned = Run(tmp_path / "job" / "runs" / "full").manifest
    recipe = tuned.summary["training"]["settings"]
    assert (recipe["full"], recipe["learning_rate"], recipe["batch_size"]) == (True, 1e-6, 64)
    assert tuned.summary["corpus"]["summary"]["made_by"] == "pool"
    assert (tmp_path / "job" / "report.html").is_file()


def test_by_default_a_study_has_a_control_a_second_bank_and_first_letters(bank, model, cli, tmp_path):
    out = tmp_path / "job"
    shown = cli("run", bank, "--model", model, "--out", out, "--lazy", "--report-to", "tensorboard", *QUICK)
    assert shown.code == 0, shown.err
    assert "of general, a bank that fed no training" in shown.out
    for holder in (out / "runs", out / "transfer" / "general"):
        assert {run.name for run in holder.iterdir()} == {"base", "full", "manners"}
        for scored in map(Run, holder.iterdir()):
            assert scored.manifest.settings.formats == ["mcq", "tf", "fib", "open"]
            letters = [reply.first_letter for reply in scored.responses() if reply.first_letter]
            assert len(letters) == len(list(scored.items()))
    page = (out / "report.html").read_text("utf-8")
    assert all(part in page for part in ("Banks that fed no training", "First-letter score", "format-only control"))
    assert all(part in shown.out for part in ("first letter", "format-only control"))

    assert logged(out)["test/manners/pass_all"] == {0: Run(out / "runs" / "manners").metrics["pass_all"]["value"]}
    assert "transfer/general/full/mcq" in logged(out)
    assert "train/loss" in logged(out / "models" / "full")

    card = (export(out / "models" / "full", "adapter", tmp_path / "shipped") / "README.md").read_text("utf-8")
    assert all(part in card for part in ("items of sums", "items of general", "format-only control", "forgetting"))
