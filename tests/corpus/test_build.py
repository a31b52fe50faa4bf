import json
import os
import subprocess
import sys
from collections import Counter

import pytest

from formatmix.core.text import identity
from formatmix.corpus import rules
from formatmix.corpus.build import build, expect_build
from formatmix.corpus.screen import screen
from tests.corpus.sample_banks import capital, contents, unfit, write_bank


@pytest.fixture
def bank(tmp_path):
    return write_bank(
        tmp_path / "bank.jsonl", [unfit(n) if n % 3 == 0 else capital(n) for n in range(60)] + [capital(1)]
    )


def questions(corpus, split=None):
    return [item.question for item in corpus.items() if split in (None, item.split)]


def test_every_item_is_kept_or_rejected_with_a_reason_in_source_order(cli, bank, tmp_path):
    result = cli("build", bank, "--out", tmp_path / "corpus")
    assert (result.code, "kept 40 of 61" in result.out, "rule-made" in result.out) == (0, True, True)
    corpus = build(bank, tmp_path / "corpus")
    assert questions(corpus) == [capital(n)["question"] for n in range(60) if n % 3]
    assert [(variant.item_id, variant.split) for variant in corpus.variants()] == [
        (item.id, item.split) for item in corpus.items() for _ in range(12)
    ]
    assert Counter(item.stage for item in corpus.rejected() if item.reason) == {"screen": 20, "duplicate": 1}
    assert str(tmp_path) not in corpus.manifest.model_dump_json(exclude={"command"})


@pytest.mark.slow
def test_two_processes_write_the_same_bytes(bank, tmp_path):
    for name in "12":
        command = [sys.executable, "-m", "formatmix", "build", bank, "--out", tmp_path / name]
        subprocess.run(command, check=True, capture_output=True, env=os.environ | {"PYTHONHASHSEED": name})
    assert contents(tmp_path / "1") == contents(tmp_path / "2")


def test_a_finished_corpus_is_built_again_only_when_something_changed(bank, tmp_path, monkeypatch):
    out = tmp_path / "corpus"
    build(bank, out)
    first = contents(out)
    with monkeypatch.context() as patch:
        patch.delattr(rules, "rewrite")
        build(bank, out)
    (out / "variants.jsonl").write_text("")
    build(bank, out, overwrite=True)
    assert contents(out) == first
    assert build(bank, out, seed=1).manifest.settings["seed"] == 1
    assert len(questions(build(write_bank(bank, 5), out, seed=1))) == 5


def test_a_limit_is_a_seeded_nested_sample_of_accepted_items(bank, tmp_path):
    small, large, other = (
        build(bank, tmp_path / f"{limit}-{seed}", limit=limit, seed=seed) for limit, seed in ((10, 0), (20, 0), (10, 1))
    )
    assert [len(questions(corpus)) for corpus in (small, large, other)] == [10, 20, 10]
    assert set(questions(small)) < set(questions(large))
    assert questions(small) != questions(other)
    assert small.manifest.summary["left_out_by_limit"] == 61 - 10 - len(list(small.rejected()))
    assert "Only 40 items" in " ".join(build(bank, tmp_path / "all", limit=99).manifest.summary["notes"])


def test_a_test_bank_is_the_test_split(tmp_path):
    train = write_bank(tmp_path / "train/bank.jsonl", 20)
    test = write_bank(tmp_path / "test/bank.jsonl", [capital(n, answer="B") for n in range(15, 25)])
    corpus = build(train, tmp_path / "corpus", test=test)
    assert corpus.manifest.summary["kept"] == {"train": 15, "test": 10}
    assert ["copy of a test item" in item.reason for item in corpus.rejected()] == [True] * 5
    assert (len({item.id for item in corpus.items()}), len(corpus.manifest.inputs)) == (25, 2)
    assert build(train, tmp_path / "corpus", test=test, limit=4).manifest.summary["kept"] == {"train": 4, "test": 4}


def test_the_manifest_names_the_files_that_fed_training(tmp_path):
    test = write_bank(tmp_path / "held.jsonl", [capital(99)])
    corpus = build(write_bank(tmp_path / "fed.jsonl", 3), tmp_path / "corpus", test=test)
    assert (corpus.manifest.summary["trained_on"], corpus.manifest.summary["training_files"]) == (
        ["fed"],
        ["fed.jsonl"],
    )


@pytest.mark.parametrize(
    ("rows", "flags", "cause"),
    [
        (None, [], "bank.jsonl"),
        (0, [], "bank.jsonl"),
        ([unfit(0), unfit(1)], [], "nothing is convertible"),
        (3, ["--test-fraction", "20"], "--test-fraction"),
        (3, ["--test-fraction", "nan"], "--test-fraction"),
        (3, ["--expand=-0.1"], "--expand"),
        (3, ["--limit", "0"], "--limit"),
        (3, ["--quorum", "2"], "--quorum"),
        (3, ["--prompts", "absent"], "--prompts"),
        (3, ["--pool", "./no/such/model"], "no/such/model"),
    ],
)
def test_bad_input_is_one_message_and_writes_nothing(cli, tmp_path, rows, flags, cause):
    bank = tmp_path / "bank.jsonl"
    if rows is not None:
        write_bank(bank, rows)
    result = cli("build", bank, "--out", tmp_path / "corpus", *flags)
    assert (result.code, result.err.count("error:"), cause in result.err) == (2, 1, True), result.err
    assert not (tmp_path / "corpus").exists()


def test_someone_elses_folder_is_refused_before_the_bank_is_read(cli, bank, tmp_path):
    result = cli("build", tmp_path / "absent.csv", "--out", tmp_path)
    assert (result.code, "did not write" in result.err, list(tmp_path.iterdir())) == (2, True, [bank])


def test_a_dry_run_names_the_same_items_and_writes_nothing(bank, tmp_path):
    expected = expect_build(bank, tmp_path / "corpus", limit=7)
    assert not (tmp_path / "corpus").exists()
    assert expected == list(build(bank, tmp_path / "corpus", limit=7).items())


def test_screening_by_rules_prints_a_line_for_each_item(cli, bank):
    lines = [json.loads(line) for line in cli("screen", bank).out.splitlines()]
    assert [line["keep"] for line in lines] == [n % 3 != 0 for n in range(61 - 1)] + [True]
    assert set(lines[0]) == {"id", "keep", "reason", "votes"}
    assert [decision.id for decision in screen(bank)] == [line["id"] for line in lines]


def test_mmlu_and_mmlu_pro_share_no_stem_across_splits(shared, tmp_path):
    lines = (shared / "banks/mmlu_pro/test.jsonl").read_bytes().splitlines()
    pro = write_bank(tmp_path / "pro.jsonl", [json.loads(line) for line in lines if b"ori_mmlu-astronomy" in line])
    corpus = build([shared / "banks/mmlu/test/astronomy_test.csv", pro], tmp_path / "corpus")
    seen = [*corpus.items(), *corpus.rejected()]
    train, test = ({identity(item.question) for item in seen if item.split == split} for split in ("train", "test"))
    assert train and test and not train & test
    assert corpus.manifest.summary["rejected"]["duplicate"]


@pytest.mark.parametrize("seed", range(8))
def test_a_small_sample_has_its_share_of_each_split(tmp_path, seed):
    corpus = build(write_bank(tmp_path / "bank.jsonl", 400), tmp_path / "corpus", limit=10, seed=seed)
    assert corpus.manifest.summary["kept"]["test"] in (2, 3)
