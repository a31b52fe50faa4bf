import json
from collections import Counter

import pytest

from formatmix.corpus.build import build
from formatmix.integrations.export import export
from formatmix.mixing.mix import mix
from tests.samples import sum_corpus


@pytest.fixture
def corpus(tmp_path):
    return sum_corpus(tmp_path / "corpus", train=2, test=1)


@pytest.fixture
def full(corpus, tmp_path):
    return mix(corpus, "full", tmp_path / "mix")


def lines(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def conversations(written):
    return [[turn.model_dump() for turn in row.messages] for row in written.rows()]


@pytest.mark.parametrize("tool", ["ms-swift", "axolotl", "OpenAI", "LLaMA-Factory", "llamafactory"])
def test_chat_trainers_get_messages_and_no_other_key(full, tmp_path, tool):
    rows = lines(export(full, tool, tmp_path / "out") / "train.jsonl")
    assert rows == [{"messages": messages} for messages in conversations(full)]


def test_llama_factory_is_told_the_roles(full, tmp_path):
    entry = json.loads((export(full, "llama-factory", tmp_path / "out") / "dataset_info.json").read_text())["formatmix"]
    assert (entry["file_name"], entry["formatting"]) == ("train.jsonl", "sharegpt")
    assert (entry["tags"]["role_tag"], entry["tags"]["assistant_tag"]) == ("role", "assistant")


def test_trl_gets_prompt_and_completion_apart(full, tmp_path):
    rows = lines(export(full, "trl", tmp_path / "out") / "train.jsonl")
    assert rows == [{"prompt": [user], "completion": [reply]} for user, reply in conversations(full)]


def test_hub_folders_load_with_their_splits(corpus, full, tmp_path):
    from datasets import load_dataset

    loaded = load_dataset(str(export(corpus, "hub", tmp_path / "questions")), cache_dir=tmp_path / "datasets")
    assert {split: len(rows) for split, rows in loaded.items()} == {"train": 24, "test": 12}
    assert list(loaded["test"]["prompt"]) == [v.prompt for v in corpus.variants() if v.split == "test"]
    loaded = load_dataset(str(export(full, "hub", tmp_path / "rows")), cache_dir=tmp_path / "datasets")
    assert list(loaded["train"]["messages"]) == conversations(full)


@pytest.mark.parametrize(
    ("source", "tool", "cause"),
    [
        ("corpus", "trl", "takes a mix"),
        ("mix", "lm-eval", "takes a corpus"),
        ("mix", "verl", "takes a corpus"),
        ("mix", "keras", "unknown tool"),
    ],
)
def test_a_tool_that_cannot_take_the_source_is_refused(full, cli, tmp_path, source, tool, cause):
    shown = cli("export", tmp_path / source, "--to", tool, "--out", tmp_path / "out")
    assert shown.code == 2
    assert cause in shown.err
    assert not (tmp_path / "out").exists()


def test_a_users_file_is_replaced_only_with_overwrite(corpus, cli, tmp_path):
    out = export(corpus, "inspect", tmp_path / "out")
    (out / "README.md").write_text("My notes")
    command = ("export", corpus.path, "--to", "hub", "--out", out)
    for name in ("README.md", "train.jsonl"):
        (out / name).write_text("Mine")
        refused = cli(*command)
        assert (refused.code, (out / name).read_text()) == (2, "Mine")
        assert name in refused.err
        assert "--overwrite" in refused.err
        assert cli(*command, "--overwrite").code == 0
        assert (out / name).read_text() != "Mine"


@pytest.mark.parametrize("tool", ["trl-dpo", "trl-grpo", "lm-eval", "inspect", "hub"])
def test_items_are_exported_in_the_formats_that_they_have(tmp_path, tool):
    bank = tmp_path / "bank.csv"
    bank.write_text(
        "question,A,B,C,answer\n"
        "Which of the following is NOT a metal?,Iron,Tin,Neon,C\nWhat is the capital of Kenya?,Accra,Nairobi,Dakar,B\n"
    )
    built = build([bank], tmp_path / "corpus", keep_all=True, test_fraction=0)
    out = export(built, tool, tmp_path / "out", split="train")
    rows = lines(out / ("samples.jsonl" if tool in ("lm-eval", "inspect") else "train.jsonl"))
    assert Counter(row.get("metadata", row)["format"] for row in rows) == {"mcq": 6, "tf": 6, "fib": 3, "open": 3}
