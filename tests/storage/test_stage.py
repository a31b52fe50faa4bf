"""Every stage treats finished work, unfinished work and --overwrite alike."""

import json

import pytest

import formatmix
from formatmix.storage.manifests import MixManifest
from formatmix.storage.stage import Stage, write_folder
from tests.corpus.sample_banks import write_bank
from tests.samples import sum_corpus
from tests.scripted_server import ScriptedServer


def written_as(folder):
    """A file that is published again is a new file, whatever its content and the clock's resolution."""
    status = (folder / "manifest.json").stat()
    return status.st_ino, status.st_mtime_ns


@pytest.mark.parametrize("command", ["build", "mix", "guard"])
def test_finished_work_is_left_alone_and_overwrite_does_it_again(command, cli, tmp_path):
    out = tmp_path / "out"
    with ScriptedServer(lambda model, prompt: "Some words.") as server:
        arguments = {
            "build": [write_bank(tmp_path / "bank.jsonl", 5)],
            "mix": [sum_corpus(tmp_path / "corpus", train=2, test=1).path, "--strategy", "full"],
            "guard": [server.spec("base"), server.spec("tuned"), "--guard-limit", 2, "--trust-cache"],
        }
        line = (command, *arguments[command], "--out", out)
        code = cli(*line).code
        first, content = written_as(out), (out / "manifest.json").read_bytes()
        assert (cli(*line).code, written_as(out)) == (code, first)
        assert cli(*line, "--overwrite").code == code
    assert written_as(out) != first
    assert (out / "manifest.json").read_bytes() == content


def test_an_unfinished_result_replaces_a_finished_one_only_with_overwrite(tmp_path):
    write_folder(tmp_path, MixManifest(), {"train.jsonl": "finished"})
    with Stage(tmp_path, MixManifest) as stage, pytest.raises(formatmix.IncompleteError, match=r"keeps its.*2 failed"):
        stage.publish(MixManifest(complete=False), {"train.jsonl": "part"}, missing="2 failed")
    assert (tmp_path / "train.jsonl").read_text() == "finished"
    write_folder(tmp_path, MixManifest(complete=False), {"train.jsonl": "part"}, overwrite=True)
    assert (tmp_path / "train.jsonl").read_text() == "part"


def test_a_result_that_another_command_wrote_after_the_check_is_seen(tmp_path):
    stage = Stage(tmp_path, MixManifest)
    write_folder(tmp_path, MixManifest(edited=True), {"train.jsonl": "theirs"})
    with pytest.raises(formatmix.InputError, match="edits made by hand"), stage:
        pass
    assert {path.name for path in tmp_path.iterdir()} == {"manifest.json", "train.jsonl"}


def test_an_unfinished_mix_is_neither_trained_on_nor_exported(cli, tmp_path):
    mix = formatmix.mix(sum_corpus(tmp_path / "corpus", train=2, test=1), "full", tmp_path / "mix").path
    (mix / "manifest.json").write_text(
        json.dumps(json.loads((mix / "manifest.json").read_text()) | {"complete": False})
    )
    model = tmp_path / "model"
    model.mkdir()
    (model / "config.json").write_text('{"model_type": "llama"}')
    (model / "model.safetensors").touch()
    for line in (("train", mix, "--model", model), ("export", mix, "--to", "trl"), ("export", mix, "--to", "hub")):
        shown = cli(*line, "--out", tmp_path / "out")
        assert (shown.code, "is unfinished" in shown.err) == (2, True)
        assert not (tmp_path / "out").exists()


def test_a_manifest_can_be_read_by_field_and_by_key_and_keeps_unknown_keys(tmp_path):
    file = sum_corpus(tmp_path, train=2, test=1).path / "manifest.json"
    stored = json.loads(file.read_text())
    stored["summary"]["from_a_later_release"] = [1]
    file.write_text(json.dumps(stored))
    summary = formatmix.Corpus(tmp_path).manifest.summary
    assert summary.kept == summary["kept"] == summary.get("kept") == {"train": 2, "test": 1}
    assert dict(summary) == dict(summary.items()) == stored["summary"]
    assert list(summary) == list(stored["summary"])
    assert ("coverage" in summary, summary.get("coverage", 0)) == (False, 0)
    mix = formatmix.mix(tmp_path, "mcq", tmp_path / "mix").manifest
    assert dict(mix.summary.items())["items"] == mix.summary.item_count == 2


@pytest.mark.parametrize("damage", [{"summary": {"read": "many"}}, {"settings": None}, {"files": []}])
def test_a_damaged_manifest_is_named(tmp_path, damage):
    file = sum_corpus(tmp_path).path / "manifest.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | damage))
    with pytest.raises(formatmix.InputError, match=r"manifest\.json is damaged"):
        formatmix.Corpus(tmp_path)
