from pathlib import Path

from formatmix.core.hashing import digest
from formatmix.corpus import rules
from formatmix.corpus.build import build

PROBES = Path(__file__).with_name("probes.jsonl")
PINNED = {3: "93b274fbdbb7c4ec"}


def test_the_rules_version_changes_when_what_they_write_does(tmp_path):
    """If this fails after a deliberate change, raise `rules.VERSION` and pin the new digest under the new number."""
    corpus = build(PROBES, tmp_path / "corpus", keep_all=True)
    # A target is worked out from the answer when it is used, so a change to it needs no new corpus.
    made = [variant.model_dump(exclude={"id", "item_id", "target"}, exclude_none=True) for variant in corpus.variants()]
    assert {variant["origin"].get("frame") for variant in made} == {None, "quoted", "options"}
    assert digest(made, corpus.manifest.summary["partial"])[:16] == PINNED[rules.VERSION]


def test_a_new_version_builds_a_finished_corpus_again(tmp_path, monkeypatch):
    first = build(PROBES, tmp_path / "corpus").manifest.settings["rewriter"]
    monkeypatch.setattr(rules, "VERSION", rules.VERSION + 1)
    assert build(PROBES, tmp_path / "corpus").manifest.settings["rewriter"] != first
