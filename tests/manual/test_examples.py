"""Runs every example in the manual, but for those in `NOT_RUN`.

The tutorial starts in a bare clone. Each other page starts in a copy of the folder that the tutorial leaves.
"""

import json
import runpy
import shutil
import sys
from functools import partial

import datasets
import pytest

import formatmix
from formatmix.auditing.folder import Audit
from tests.manual.pages import PAGES, ROOT, examples_of
from tests.manual.reader import Reader
from tests.manual.stand_ins import (
    BUNDLED_BANK,
    AnyServer,
    label_everything,
    save_terse_model,
    write_bank,
    write_own_files,
)

pytestmark = pytest.mark.slow

TUTORIAL = "docs/guide.md"

NOT_RUN = {
    # (the page, some text of the example): the reason
    ("README.md", "make demo"): "It installs packages, downloads models and runs these tests.",
    ("README.md", "pip install"): "It needs a package index.",
    (TUTORIAL, "pip install"): "It needs a package index.",
    ("docs/architecture.md", "_option("): "It is an edit to the source.",
    ("docs/benchmarks.md", "python -m benchmarks."): "They time real models on public data sets.",
    ("docs/engine.md", "ray start"): "It needs a cluster of GPUs. tests/models/local/test_cluster.py runs Ray locally.",
    ("docs/grading.md", "python -m benchmarks."): "It needs public data sets and a real judge.",
    ("docs/models.md", "--engine vllm"): "It needs GPUs. tests/models/test_real_vllm.py runs vLLM on a CPU.",
    ("docs/models.md", "transformers serve"): "tests/models/test_real_server.py starts that server with this flag.",
    ("docs/results.md", "study.toml"): "It needs SciQ, and trains real models for hours.",
    ("docs/training.md", "torchrun"): "It needs GPUs. tests/training/test_processes.py runs torchrun on a CPU.",
}


def runnable(page):
    excuses = [text for where, text in NOT_RUN if where == page]
    return [example for example in examples_of(page) if not any(text in example.code for text in excuses)]


@pytest.mark.parametrize(("page", "text"), NOT_RUN)
def test_each_excused_example_is_still_in_the_manual(page, text):
    assert any(text in example.code for example in examples_of(page))


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return save_terse_model(tmp_path_factory.mktemp("models") / "terse")


@pytest.fixture(scope="module")
def reader_in(model, tmp_path_factory):
    """Makes a reader who works in the given folder."""
    with AnyServer() as server, pytest.MonkeyPatch.context() as patch:
        patch.setenv("FORMATMIX_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("FORMATMIX_JUDGE", "none")
        patch.setenv("OPENROUTER_API_KEY", "key-of-this-test")
        patch.setenv("SLURM_ARRAY_TASK_ID", "0")
        patch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path_factory.mktemp("datasets"))
        patch.setattr(Audit, "serve", label_everything)
        yield partial(Reader, exchange=tmp_path_factory.mktemp("exchange"), model=model, server=server)


@pytest.fixture(scope="module")
def after_the_tutorial(reader_in, tmp_path_factory):
    reader = reader_in(tmp_path_factory.mktemp("clone"))
    write_bank(reader.folder / BUNDLED_BANK, first=0, count=12)
    for example in runnable(TUTORIAL):
        reader.follow(example)
    return reader.folder


@pytest.fixture
def formats_are_taken_away(monkeypatch):
    """A format that an example registers would otherwise stay for every later test."""
    register, removers = formatmix.register_format, []
    monkeypatch.setattr(formatmix, "register_format", lambda *one, **how: removers.append(register(*one, **how)))
    yield
    for remove in removers:
        remove()


def test_the_tutorial_leaves_what_it_speaks_of(after_the_tutorial):
    named = ("corpus/variants.jsonl", "report.html", "job/report.html", "job/models/full/adapter_config.json")
    assert [name for name in named if not (after_the_tutorial / name).is_file()] == []
    assert "Forgetting" in (after_the_tutorial / "job/report.html").read_text("utf-8")
    # A verdict's exit code is accepted, so check that no failed request hides behind it.
    for folder in ("runs/gated", "runs/tuned", "guard"):
        assert json.loads((after_the_tutorial / folder / "manifest.json").read_text())["complete"]


@pytest.mark.usefixtures("formats_are_taken_away")
@pytest.mark.parametrize("page", [page for page in PAGES if page != TUTORIAL and runnable(page)])
def test_the_examples_of_a_page_run_in_order(page, after_the_tutorial, reader_in, model, tmp_path):
    reader = reader_in(shutil.copytree(after_the_tutorial, tmp_path / "tutorial"))
    write_own_files(reader.folder, model)
    pool = reader.with_stand_ins((ROOT / "examples/formatmix.toml").read_text())
    (reader.folder / "formatmix.toml").write_text(pool)
    for example in runnable(page):
        reader.follow(example)


def test_the_quick_start_script(model, tmp_path, monkeypatch, capsys):
    write_bank(tmp_path / "bank.csv", first=0, count=8)
    monkeypatch.setattr(sys, "argv", ["quick_start.py", *map(str, [tmp_path / "bank.csv", tmp_path / "work", model])])
    runpy.run_path(str(ROOT / "examples/quick_start.py"))
    assert "not significant" in capsys.readouterr().out
    assert (tmp_path / "work/report.html").is_file()


def test_every_script_in_examples_is_named_by_a_test():
    tests = "".join(file.read_text("utf-8") for file in (ROOT / "tests").rglob("test_*.py"))
    assert [script.name for script in (ROOT / "examples").glob("*.py") if f'{script.name}"' not in tests] == []
