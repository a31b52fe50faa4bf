"""Replies that any script collected, and corpora that travel inside an export."""

import json
import math
import shutil

import pytest

from formatmix import Run, Scorer, compare, evaluate, export
from tests.samples import sum_corpus


@pytest.fixture
def corpus(tmp_path):
    return sum_corpus(tmp_path / "corpus", train=1, test=4)


def replies(corpus, name="reply"):
    """Right throughout, but for the open questions of the first item."""
    variants = [variant for variant in corpus.variants() if variant.split == "test"]
    wrong = [one for one in variants if (one.item_id, one.format) == (variants[0].item_id, "open")]
    return [{"id": one.id, name: "9999" if one in wrong else one.answer} for one in variants]


def from_log(cli, corpus, tmp_path, lines):
    (tmp_path / "log.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    return cli("eval", corpus.path, "--from-log", tmp_path / "log.jsonl", "--out", tmp_path / "run")


@pytest.mark.parametrize("name", ["reply", "response", "prediction"])
def test_plain_lines_of_ids_and_replies_are_graded(cli, corpus, tmp_path, name):
    assert from_log(cli, corpus, tmp_path, replies(corpus, name)).code == 0
    assert Run(tmp_path / "run").metrics["pass_all"]["value"] == 0.75


@pytest.mark.parametrize(
    ("change", "code", "message"),
    [
        ({"output": "A"}, 2, "reply and output"),
        ({"reply": ["A"]}, 2, "must be the reply's text"),
        ({"prompt": "Another question"}, 2, "was not made from"),
        ({"id": "17"}, 2, "does not ask its 17"),
        ({"reply": None}, 3, "missing"),
    ],
)
def test_a_doubtful_line_is_not_graded(cli, corpus, tmp_path, change, code, message):
    first, *rest = replies(corpus)
    result = from_log(cli, corpus, tmp_path, [first | change, *rest])
    assert result.code == code and message in result.err


def test_a_scorer_gives_the_figures_of_the_items_that_are_there(corpus):
    scorer, lines = Scorer(corpus), replies(corpus)
    shares = {"pass^4": 0.75, "pass@4": 1, "robustness": 0.75, "mcq": 1, "tf": 1, "fib": 1, "open": 0.75}
    assert scorer.figures(lines) == shares
    assert scorer.figures(lines[:24])["pass^4"] == 0.5
    assert math.isnan(scorer.figures(lines[:1])["pass^4"])


@pytest.mark.parametrize("prefix", ["", "hf:"])
def test_a_hub_export_is_evaluated_as_its_corpus(corpus, tmp_path, prefix):
    def model(prompts):
        return ["A"] * len(prompts)

    first = evaluate(corpus, model, tmp_path / "first")
    folder = export(corpus, "hub", tmp_path / "hub")
    shutil.rmtree(corpus.path)
    second = evaluate(f"{prefix}{folder}", model, tmp_path / "second")
    assert second.metrics == first.metrics
    assert compare([first, second])["items"] == 4
