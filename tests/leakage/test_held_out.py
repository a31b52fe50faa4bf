"""Every way by which a test item could reach training."""

import csv
import json
import shutil

import pytest

from formatmix import build, mix
from formatmix.banks import BUNDLED, Layout, read_items
from formatmix.core.errors import InputError
from formatmix.core.records import Item
from formatmix.corpus.splits import LEAKS, split_by_bank, split_by_hash
from formatmix.evaluation.questions import Questions
from formatmix.evaluation.shots import Shots
from formatmix.leakage.trained_on import items_trained_on
from formatmix.mixing.replay import replay_prompts
from formatmix.storage.manifests import ModelInputs, ModelManifest
from tests.samples import sum_corpus, sum_item
from tests.scripted_server import ScriptedServer, completion

ITEMS = read_items([BUNDLED], Layout()).items
# Every third item, so that both languages are tested.
TEST, TRAIN = ITEMS[::3][:100], ITEMS[1::3]


def write_bank(path, items, prefix=""):
    with path.open("w", newline="", encoding="utf-8") as file:
        rows = ([prefix + item.question, *item.options, item.answer] for item in items)
        csv.writer(file).writerows([["question", *"ABCD", "answer"], *rows])
    return path


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    folder = tmp_path_factory.mktemp("held-out")
    return build(write_bank(folder / "bank.csv", TRAIN), folder / "corpus", test=write_bank(folder / "test.csv", TEST))


def test_a_blend_does_not_put_test_items_back(corpus, cli, tmp_path):
    planted = [{"prompt": f"Help me revise. {item.question}", "completion": f"It is {item.gold}."} for item in TEST]
    ordinary = [{"prompt": f"Write a haiku about room {number}.", "completion": "No."} for number in range(50)]
    (tmp_path / "chat.jsonl").write_text("\n".join(map(json.dumps, planted + ordinary)))
    shown = cli("mix", corpus.path, "--strategy", "mcq", "--blend", tmp_path / "chat.jsonl", "--out", tmp_path / "mix")
    assert "hold a test item: 100 from --blend" in shown.out
    rows = (tmp_path / "mix" / "train.jsonl").read_text("utf-8")
    assert "Help me revise" not in rows and all(row["prompt"] in rows for row in ordinary)

    (tmp_path / "chat.jsonl").write_text("\n".join(map(json.dumps, planted)))
    with pytest.raises(InputError, match="every conversation"):
        mix(corpus, "mcq", tmp_path / "other", blend=tmp_path / "chat.jsonl")


def test_a_prefix_does_not_defeat_a_test_bank(tmp_path):
    bank = write_bank(tmp_path / "bank.csv", TEST[:20] + TRAIN[:5], prefix="Question: ")
    built = build(bank, tmp_path / "corpus", test=write_bank(tmp_path / "test.csv", TEST[:20]))
    assert built.manifest.summary.rejected["duplicate"] == {LEAKS: 20}


@pytest.mark.parametrize("seed", range(8))
def test_a_reworded_copy_is_never_on_the_other_side(seed):
    twins = [
        Item(
            id=word,
            question=f"What is the largest planet in {word} solar system?",
            options=("Jupiter", "Mars"),
            answer="A",
        )
        for word in ("our", "the")
    ]
    sides = split_by_hash(twins, 0.5, seed)
    assert len({item.split for item in sides.items if item.id not in sides.dropped}) == 1


def test_the_translation_of_a_copy_leaves_with_it():
    copy = TEST[0].model_copy(update={"id": "copy", "group": "pair"})
    translation = TRAIN[-1].model_copy(update={"id": "translation", "group": "pair"})
    assert set(split_by_bank([copy, translation, TRAIN[0]], TEST[:1]).dropped) == {"copy", "translation"}


def test_replayed_prompts_and_replies_hold_no_test_item(corpus, cli, tmp_path):
    (tmp_path / "mine.txt").write_text(f"Quick: {TEST[0].question}\nWrite a quiz.\nSay hello.", "utf-8")

    def reply(_, prompt):
        return completion(f"1. {TEST[1].question}" if "quiz" in prompt else "Hello.")

    with ScriptedServer(reply) as server:
        how = {"targets": "gold", "replay_prompts": tmp_path / "mine.txt", "replay_ratio": 0.02}
        made = mix(corpus, "mcq", tmp_path / "mix", model=server.spec(), **how)
    assert {row.messages[0].content for row in made.rows() if row.format == "replay"} == {"Say hello."}
    assert made.manifest.summary.leaks_left_out["replay"] >= 2


@pytest.mark.parametrize("end", ["\r", "\r\n", "\n"])
@pytest.mark.parametrize("name", ["mine.txt", "mine.jsonl"])
def test_prompts_to_replay_may_have_any_line_ends(tmp_path, name, end):
    prompts = ["Say hello.", "Name a café.", "Count to three."]
    lines = prompts if name.endswith("txt") else map(json.dumps, prompts)
    (tmp_path / name).write_bytes(end.join(lines).encode())
    assert replay_prompts(str(tmp_path / name)) == prompts


@pytest.fixture
def leaky(tmp_path, monkeypatch):
    """A corpus as earlier releases could write it: its three first training items are its three test items."""
    monkeypatch.setattr(
        "tests.samples.sum_item",
        lambda number, split: sum_item(number % 6, split).model_copy(update={"id": str(number)}),
    )
    return sum_corpus(tmp_path / "leaky", train=6, test=3)


def test_a_stored_corpus_that_leaks_gives_a_mix_that_does_not(leaky, tmp_path):
    made = mix(leaky, "full", tmp_path / "mix")
    assert {row.item_id for row in made.rows()} == {"3", "4", "5"}
    assert made.manifest.summary.leaks_left_out == {"questions": 36}


def test_no_few_shot_example_is_a_copy_of_an_asked_item(leaky):
    shots = Shots(Questions.of_corpus(leaky, "test"), 3)
    assert {shot.item_id for chosen in shots.chosen.values() for shot in chosen} == {"3", "4", "5"}


def test_the_trained_on_check_reads_content_and_not_names(corpus, tmp_path):
    made = mix(corpus, "mcq", tmp_path / "mix")
    training = ModelManifest(mix_folder="../mix", inputs=ModelInputs(mix=made.fingerprint))
    model = tmp_path / "model"
    model.mkdir()
    trained = [item for item in corpus.items() if item.split == "train"][:7]
    # One bank has the training bank's name and other items, and the other is a copy under another name.
    namesake = read_items([write_bank(tmp_path / "bank.csv", TEST[:7])], Layout()).items
    copy = read_items([write_bank(tmp_path / "bank (1).csv", trained)], Layout()).items
    assert items_trained_on(namesake, "another corpus", model, training) == []
    assert items_trained_on(copy, "another corpus", model, training) == [item.id for item in copy]
    shutil.rmtree(tmp_path / "mix")
    assert items_trained_on(copy, "another corpus", model, training) is None
