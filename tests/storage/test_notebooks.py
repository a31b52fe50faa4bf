import re
from pathlib import Path

import pytest

from formatmix import Corpus, InputError, Run, build
from tests.reporting.made_up import made_up_run, solving
from tests.samples import sum_corpus

MARKUP = "<script>alert(1)</script> costs $5 or $6"


@pytest.fixture
def corpus(tmp_path):
    return sum_corpus(tmp_path / "corpus", train=1, test=5)


@pytest.fixture
def run(corpus, tmp_path):
    """The last item's `open` requests failed."""

    def outcome(number, variant):
        return "error" if (number, variant.format) == (4, "open") else solving(5, 3, 2, 1)(number, variant)

    return made_up_run(tmp_path / "run", corpus, outcome, text=lambda *_: MARKUP)


def test_replies_are_joined_to_their_prompts_and_items(run):
    replies = run.to_pandas()
    assert list(replies.variant_id) == [response.variant_id for response in run.responses()]
    assert list(replies.prompt) == [variant.prompt for variant in run.variants()]
    assert (replies.subject[0], replies.gold[0], replies.response[0]) == ("arithmetic", "6001", MARKUP)
    assert replies.groupby("format").correct.mean().to_dict() == {"mcq": 1, "tf": 0.6, "fib": 0.4, "open": 0.25}


def test_items_give_the_runs_own_figures(run):
    items = run.to_pandas(by="item")
    assert [list(solved) for solved in items.solved[2:]] == [["mcq", "tf"], ["mcq"], ["mcq"]]
    assert items.pass_all.isna().tolist() == items.solved_open.isna().tolist() == [False] * 4 + [True]
    for name in ("pass_all", "pass_any"):
        assert items[name].mean() == run.metrics[name]["value"]


def test_polars_gets_the_same_tables(run, corpus):
    for folder, by, rows in [(run, "reply", 60), (run, "item", 5), (corpus, "variant", 72), (corpus, "item", 6)]:
        table, frame = folder.to_polars(by), folder.to_pandas(by)
        assert (table.height, table.columns) == (rows, list(frame.columns))
        assert table["question"].to_list() == list(frame.question)
    with pytest.raises(InputError, match="by 'variant' or by 'item'"):
        corpus.to_polars("reply")


def test_a_format_that_an_item_lacks_is_missing_and_not_unsolved(tmp_path):
    bank = tmp_path / "bank.csv"
    bank.write_text("question,A,B,C,answer\nWhich of the following is NOT a metal?,Iron,Tin,Neon,C\n")
    corpus = build([bank], tmp_path / "corpus", keep_all=True, test_fraction=1)
    [item] = made_up_run(tmp_path / "run", corpus, lambda *_: "correct").to_polars("item").to_dicts()
    assert (item["formats"], item["solved_tf"], item["solved_fib"], item["pass_all"]) == (
        ["mcq", "tf"],
        True,
        None,
        None,
    )


def test_the_display_keeps_text_as_text(run, corpus):
    page = run._repr_html_()
    assert "<script>" not in page
    assert "&lt;script&gt;alert(1)&lt;/script&gt; costs $5 or $6" in page
    assert re.search(r"pass\^4</td>\s*<td[^>]*>25.0%", page)
    assert "1000 plus 5000 is ____." in corpus._repr_html_()


def test_folders_of_the_first_release_give_tables():
    stored = Path(__file__).parents[1] / "stored" / "1"
    runs = [Run(path.parent) for path in stored.rglob("responses.jsonl")]
    corpora = [Corpus(path.parent) for path in stored.rglob("rejected.jsonl")]
    assert runs and corpora
    for folder in (*runs, *corpora):
        assert len(folder.to_pandas("item")) == len(list(folder.items()))
        assert "<table>" in folder._repr_html_()
