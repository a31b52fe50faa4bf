"""What earlier releases wrote opens whole and can be used. `tests/stored/write.py` made the folders with their code."""

import json
import shlex
import shutil
from pathlib import Path

import pytest

import formatmix
from formatmix.regression.forgetting.stored import Guard
from formatmix.storage.manifests import MANIFESTS
from formatmix.storage.store import peek_manifest
from tests.stored.write import MODEL, STORED

FIRST, SECOND = "2d8c3f5", "91d65e0"
# The scripted server that filled the caches is gone, so nothing may be sent.
ONLY_THE_CACHE = {"max_calls": 0}


@pytest.fixture(params=[FIRST, SECOND])
def release(request, tmp_path, monkeypatch):
    """Work in a copy of what the release wrote, with its cache."""
    monkeypatch.chdir(shutil.copytree(STORED / request.param, tmp_path / "stored"))
    monkeypatch.setenv("FORMATMIX_CACHE", str(Path("cache").absolute()))
    return request.param


@pytest.fixture
def hub(tmp_path, monkeypatch):
    monkeypatch.setattr(
        "huggingface_hub.constants.HF_HUB_CACHE", str(shutil.copytree(STORED / "hub", tmp_path / "hub"))
    )
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)


def contains(whole, part):
    """Whether every value of `part` is in `whole`, at any depth."""
    if isinstance(part, dict):
        return isinstance(whole, dict) and all(key in whole and contains(whole[key], part[key]) for key in part)
    return whole == part


def stored_lines(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def replies(run):
    return [response.response for response in formatmix.Run(run).responses()]


def test_every_manifest_keeps_every_value_and_matches_its_files(release):
    kinds = set()
    for file in Path().rglob("manifest.json"):
        manifest, stored = peek_manifest(file.parent), json.loads(file.read_bytes())
        kinds.add(manifest.kind)
        if command := stored["settings"].pop("command", None):
            assert manifest.command == command
        assert contains(manifest.model_dump(mode="json"), stored), file
        assert manifest.intact(file.parent), file
    assert kinds == set(MANIFESTS) - ({"guard"} if release == FIRST else set())


def test_every_record_keeps_every_field(release):
    corpus, clean, run = formatmix.Corpus("corpus"), formatmix.Corpus("clean"), formatmix.Run("run")
    for name, records in {
        "corpus/items": corpus.items(),
        "corpus/variants": corpus.variants(),
        "clean/rejected": clean.rejected(),
        "run/variants": run.variants(),
        "run/responses": run.responses(),
        "mix/train": formatmix.Mix("mix").rows(),
    }.items():
        lines = stored_lines(Path(f"{name}.jsonl"))
        assert lines
        assert all(contains(json.loads(new.to_json()), old) for old, new in zip(lines, records, strict=True))
    assert {response.picked for response in run.responses() if response.format == "mcq"} == {"A"}


def test_the_cache_answers_a_served_model_and_the_old_run_pairs_with_the_new(release):
    model = formatmix.Run("run").manifest.settings.model
    again = formatmix.evaluate("corpus", model, "again", judges="none", session=formatmix.Session(**ONLY_THE_CACHE))
    assert replies(again) == replies("run")
    assert formatmix.compare(["run", again])["pairs"][0]["pass_all"]["value"] == 0


def test_the_same_bank_from_another_folder_pairs(release):
    ours, theirs = formatmix.Run("run"), formatmix.Run("run-of-copy")
    assert ours.manifest.inputs.corpus != theirs.manifest.inputs.corpus
    assert formatmix.compare([ours, theirs])["items"] == 2
    with pytest.raises(formatmix.InputError, match="different corpora"):
        formatmix.compare([ours, "run-as-is"])


def test_a_bank_asked_as_it_stands_pairs_with_todays_run_of_it(release):
    model, no_calls = formatmix.Run("run-as-is").manifest.settings.model, formatmix.Session(**ONLY_THE_CACHE)
    again = formatmix.evaluate("exam", model, "again", as_is=True, judges="none", session=no_calls)
    assert formatmix.compare(["run-as-is", again])["items"] == 2


def test_the_study_is_compared_and_reported(release, cli):
    base, tuned = formatmix.compare("study")["arms"]
    assert (base["name"], tuned["name"], tuned["strategy"]) == ("base", "full", "full")
    assert tuned["training_tokens"] == peek_manifest(Path("study/models/full")).summary.tokens > 0
    assert cli("compare", "study").code == 0
    page = formatmix.report("study", "page.html").read_text("utf-8")
    assert "capital of Norway" in page
    assert "formatmix run easy --out study" in page


def test_the_command_of_a_corpus_builds_it_again(release, cli):
    old = formatmix.Corpus("corpus")
    assert formatmix.Run("run").manifest.summary.corpus.command == old.manifest.command
    words = shlex.split(old.manifest.command)[1:]
    words[words.index("--out") + 1] = "rebuilt"
    assert cli(*words).code == 0
    rebuilt = formatmix.Corpus("rebuilt")
    assert [(item.id, item.split) for item in rebuilt.items()] == [(item.id, item.split) for item in old.items()]
    assert rebuilt.manifest.settings["seed"] == 3


def test_the_corpus_and_the_mix_feed_later_stages_with_todays_targets(release):
    matched = formatmix.mix("corpus", "matched", "matched", match="mix")
    assert matched.manifest.summary.rows == formatmix.Mix("mix").manifest.summary.rows == 8
    assert {len(row.messages[-1].content) for row in matched.rows()} == {1}
    exported = stored_lines(formatmix.export("mix", "trl", "export") / "train.jsonl")
    choices = [row["completion"][0]["content"] for row in exported if "\nA. " in row["prompt"][0]["content"]]
    assert [len(choice) for choice in choices] == [1, 1]


def test_an_edit_is_adopted(release):
    gone = next(formatmix.Run("run").items()).id
    for folder in ("corpus", "run"):
        for file in Path(folder).glob("*.jsonl"):
            lines = file.read_text().splitlines(keepends=True)
            file.write_text("".join(line for line in lines if gone not in line))
        assert "variants.jsonl" in formatmix.adopt(folder)
    assert formatmix.Run("run").metrics["items"] == 1


def test_the_audit_keeps_its_labels_and_its_drops(release, cli):
    shown = cli("audit", "run", "--summary", "--json")
    assert (shown.code, json.loads(shown.out)["preserved"]["checked"]) == (0, 4)
    kept = list(formatmix.Corpus("clean").items())
    assert len(kept) == 3
    # Another audit, which finds nothing, must not bring the dropped item back.
    other = formatmix.audit("corpus", "other-audit", size=1)
    (other.path / "labels.jsonl").touch()
    assert list(other.drop("corpus", "clean").items()) == kept


@pytest.mark.parametrize("release", [SECOND], indirect=True)
def test_the_guard_keeps_its_figures_and_gets_a_verdict(release):
    guard, stored = Guard("study/guards/full"), json.loads(Path("study/guards/full/guard.json").read_bytes())
    assert guard.result.model_dump()["kl"] == stored["kl"]
    assert len(list(guard.replies())) == 4
    assert guard.result.verdict["outcome"] == "incomplete"
    assert len(formatmix.compare("study")["guards"]) == 1


@pytest.mark.slow
@pytest.mark.parametrize(("model", "run"), [(MODEL, "base"), ("study/models/full", "full")])
def test_the_cache_answers_a_local_model_and_its_adapter_which_also_loads(release, hub, model, run):
    for out, session in {"cached": ONLY_THE_CACHE, "asked": {"fresh": True}}.items():
        session = formatmix.Session(dtype="float32", **session)
        again = formatmix.evaluate("study/corpus", model, out, max_tokens=2, judges="none", session=session)
        assert replies(again) == replies(f"study/runs/{run}")


@pytest.mark.slow
def test_a_model_that_learnt_the_old_targets_does_not_pass_for_up_to_date(release, hub):
    stored = peek_manifest(Path("study/models/full"))
    options = {name: stored.settings[name] for name in ("learning_rate", "batch_size", "row_weight", "rank", "dtype")}
    formatmix.train("study/mixes/full", MODEL, "study/models/full", **options)
    again = peek_manifest(Path("study/models/full"))
    assert again.deciding_settings() == stored.deciding_settings()
    assert again.summary.target_tokens < stored.summary.target_tokens
