"""Runs pair by the questions that they asked, wherever the bank lay."""

import shutil

import pytest

import formatmix
from tests.corpus.sample_banks import write_bank
from tests.scripted_server import ScriptedServer


@pytest.fixture
def ask(tmp_path):
    with ScriptedServer(lambda model, prompt: model) as server:

        def ask(bank, name, build=None, **settings):
            corpus = formatmix.build(bank, tmp_path / f"corpus-{name}", **{"test_fraction": 0.5} | (build or {}))
            return formatmix.evaluate(corpus, server.spec(name), tmp_path / name, judges="none", **settings)

        yield ask


@pytest.fixture
def banks(tmp_path):
    """One bank of two files, and a copy in which the folder and the files have other names."""
    first, second = tmp_path / "exam", tmp_path / "downloads"
    first.mkdir()
    second.mkdir()
    lines = write_bank(tmp_path / "all.jsonl", 16).read_text().splitlines(keepends=True)
    for name, part in (("early", lines[:8]), ("late", lines[8:])):
        (first / f"{name}.jsonl").write_text("".join(part))
        shutil.copy(first / f"{name}.jsonl", second / f"{name} (1).jsonl")
    return first, second


def test_the_same_bank_from_two_folders_is_compared_and_reported_as_one(ask, banks, cli, tmp_path):
    first, second = ask(banks[0], "A"), ask(banks[1], "B", split="all")
    assert first.manifest.inputs.corpus != second.manifest.inputs.corpus
    compared = formatmix.compare([first, second])
    assert compared["items"] == first.metrics["items"]
    assert cli("report", first.path, second.path, "--out", tmp_path / "page.html").code == 0
    page = (tmp_path / "page.html").read_text("utf-8")
    assert ("early" in page, "early (1)" in page) == (True, False)


def test_a_run_that_was_told_to_reason_pairs_too(ask, banks):
    assert formatmix.compare([ask(banks[0], "A"), ask(banks[1], "B", reason=True)])["pairs"]


@pytest.mark.parametrize("build", [{"seed": 1}, {"limit": 8}])
def test_other_questions_from_the_same_bank_do_not_pair(ask, banks, build):
    with pytest.raises(formatmix.InputError, match="different corpora"):
        formatmix.compare([ask(banks[0], "A"), ask(banks[1], "B", build)])


def test_a_run_on_a_copy_of_the_corpus_ranks_its_items(ask, banks, tmp_path):
    base, corpus = ask(banks[0], "A", split="train"), formatmix.build(banks[1], tmp_path / "copy", test_fraction=0.5)
    assert formatmix.mix(corpus, "targeted", tmp_path / "mix", base=base).manifest.summary.expanded_share > 0
