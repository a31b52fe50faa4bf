"""A bad item stays dropped until the checker who marked it takes that back."""

import json

import pytest

from formatmix import Corpus, audit, build, evaluate
from formatmix.auditing.labels import LABELS, Label, append_label
from formatmix.auditing.sample import Case
from formatmix.banks import BUNDLED
from formatmix.storage.store import read_records


@pytest.fixture
def corpus(tmp_path):
    return build(BUNDLED, tmp_path / "corpus", limit=6, test_fraction=1)


def ask(corpus, out, **settings):
    return evaluate(corpus, lambda prompts: ["A"] * len(prompts), out, judges=["none"], **settings)


def mark(folder, verdict):
    """Label the first case of the folder's audit, and return its item's id."""
    checks = audit(folder)
    case = next(read_records(checks.path / "sample.jsonl", Case))
    append_label(checks.path / LABELS, Label(variant_id=case.variant.id, checker="ann", verdict=verdict).given_to(case))
    return case.item.id


def dropped(folder):
    return {item.id for item in Corpus(folder).rejected() if item.stage == "audit"}


def test_a_drop_outlives_another_way_of_asking(corpus, tmp_path, cli):
    bad = mark(ask(corpus, tmp_path / "run"), "bad")
    ask(corpus, tmp_path / "run", reason=True)
    assert cli("audit", tmp_path / "run", "--drop", tmp_path / "clean", "--corpus", corpus.path).code == 0
    assert dropped(tmp_path / "clean") == {bad}


def test_a_drop_outlives_a_move_and_a_restored_item_is_announced(corpus, tmp_path, cli):
    run, moved, clean = tmp_path / "run", tmp_path / "moved", tmp_path / "clean"
    drop = ("--drop", clean, "--corpus", corpus.path)
    bad = mark(ask(corpus, run), "bad")
    cli("audit", run, *drop)
    run.rename(moved)
    mark(ask(corpus, run), "correct")
    assert cli("audit", run, *drop).code == cli("audit", moved, *drop).code == 0
    assert dropped(clean) == {bad}

    run.rename(tmp_path / "second")
    mark(moved, "correct")
    assert f"item {bad} is back" in cli("audit", moved, *drop).err
    assert dropped(clean) == set()


@pytest.mark.parametrize("source", ["corpus", "clean"])
def test_a_run_on_a_cleaned_corpus_adds_to_its_drops(corpus, tmp_path, cli, source):
    clean, first = tmp_path / "clean", mark(corpus, "bad")
    cli("audit", corpus.path, "--drop", clean)
    mark(clean, "good")
    second = mark(ask(clean, tmp_path / "run"), "bad")
    assert cli("audit", tmp_path / "run", "--drop", clean, "--corpus", tmp_path / source).code == 0
    assert dropped(clean) == {first, second} and len(list(Corpus(clean).items())) == 4
    assert json.loads(cli("audit", clean, "--json").out)["labelled"] == {"ann": 1}


def test_the_audit_of_a_rebuilt_corpus_still_gives_its_figures(corpus, cli):
    bad = mark(corpus, "bad")
    build(BUNDLED, corpus.path, limit=9, test_fraction=1, seed=1)
    result = cli("audit", corpus.path, "--json")
    assert json.loads(result.out)["bad_items"] == [bad] and "as it was" in result.err


def test_advice_names_only_flags_that_audit_has(corpus, tmp_path, cli):
    mark(corpus, "bad")
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "notes.txt").touch()
    assert "empty --drop" in cli("audit", corpus.path, "--drop", tmp_path / "mine").err
    cli("audit", corpus.path, "--drop", tmp_path / "clean")
    (tmp_path / "clean" / "items.jsonl").write_text("")
    assert cli("audit", corpus.path, "--drop", tmp_path / "clean").err.endswith("Choose another --drop\n")
