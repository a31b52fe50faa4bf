"""What format version 1 stored must open whole in every release. The files in `stored/1` are never written again.

They come from four model-written items, with a script's replies and labels.
"""

import json
import shutil
from pathlib import Path

import pytest

import formatmix


@pytest.fixture
def stored(tmp_path):
    return Path(shutil.copytree(Path(__file__).parents[1] / "stored" / "1", tmp_path / "stored"))


def test_every_stored_field_is_read(stored):
    corpus, run, mix = formatmix.Corpus(stored / "corpus"), formatmix.Run(stored / "run"), formatmix.Mix(stored / "mix")
    for name, records in {
        "corpus/items": corpus.items(),
        "corpus/variants": corpus.variants(),
        "corpus/rejected": corpus.rejected(),
        "run/variants": run.variants(),
        "run/responses": run.responses(),
        "mix/train": mix.rows(),
    }.items():
        lines = [json.loads(line) for line in (stored / f"{name}.jsonl").read_bytes().splitlines()]
        assert lines
        for line, record in zip(lines, records, strict=True):
            assert line.items() <= json.loads(record.to_json()).items()
    assert (run.metrics["pass_any"]["value"], run.metrics["pass_all"]["value"]) == (1, 0.5)


def test_the_cache_still_answers_and_the_old_run_pairs_with_the_new(stored, tmp_path, monkeypatch):
    monkeypatch.setenv("FORMATMIX_CACHE", str(stored / "cache"))
    model, no_calls = "scripted@http://127.0.0.1:8765/v1", formatmix.Session(max_calls=0)
    again = formatmix.evaluate(stored / "corpus", model, tmp_path / "again", session=no_calls)
    assert [new.response for new in again.responses()] == [
        old.response for old in formatmix.Run(stored / "run").responses()
    ]
    assert formatmix.compare([stored / "run", again])["pairs"][0]["pass_all"]["value"] == 0


def test_the_stored_folders_feed_later_stages(stored, tmp_path):
    assert "capital of Peru" in formatmix.report(stored / "run", tmp_path / "report.html").read_text("utf-8")
    matched = formatmix.mix(stored / "corpus", "matched", tmp_path / "mix", match=stored / "mix")
    assert len(list(matched.rows())) == 4


def test_the_audit_keeps_its_labels(stored, tmp_path):
    audit = formatmix.audit(stored / "corpus", stored / "audit")
    assert audit.summary().preserved.checked == 4
    assert len(list(audit.drop(stored / "corpus", tmp_path / "clean").items())) == 2
