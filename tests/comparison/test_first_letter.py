"""The first-letter score, from the request to the regression."""

import pytest

import formatmix
from formatmix.cli.tables import comparison_text
from formatmix.core.errors import IncompleteError, InputError
from formatmix.evaluation.evaluate import settings_of_run
from tests.samples import sum_corpus
from tests.scripted_server import ScriptedServer, next_tokens, status

ITEMS = 12


@pytest.fixture
def corpus(tmp_path):
    return sum_corpus(tmp_path / "corpus", train=2, test=ITEMS)


@pytest.fixture
def scored(corpus, tmp_path):
    """Run a model whose replies are all right, and whose first token is the given function of the right letter."""

    def run(name, first_tokens, **settings):
        targets = {variant.prompt: variant.target for variant in corpus.variants()}
        with ScriptedServer() as server:

            def reply(_, prompt):
                asks_for_logprobs = server.requests[-1].body.get("logprobs")
                return first_tokens(targets[prompt]) if asks_for_logprobs else targets[prompt]

            server.reply = reply
            settings = {"first_letter": True, "judges": ["none"]} | settings
            return formatmix.evaluate(corpus, server.spec(name), tmp_path / name, **settings)

    return run


def right(letter):
    return next_tokens({"The": 0.6, f" {letter}": 0.3, "AB"[letter == "A"]: 0.1})


def wrong(letter):
    return next_tokens({"The": 0.9, "AB"[letter == "A"]: 0.01, letter: 0.001})


def test_a_fall_that_the_replies_hide_is_a_regression(scored):
    compared = formatmix.compare([scored("base", right), scored("tuned", wrong)])
    assert [arm["first_letter"]["value"] for arm in compared["arms"]] == [1, 0]
    assert (compared["pairs"][0]["formats"]["mcq"]["value"], compared["pairs"][0]["first_letter"]["lost"]) == (0, ITEMS)
    assert [(loss["arm"], loss["kind"]) for loss in compared["losses"]] == [("tuned", "first_letter")]
    assert "first letter" in comparison_text(compared)


def test_the_opening_names_a_tuned_models_fall(scored, monkeypatch):
    base = scored("base", right)
    monkeypatch.setattr("formatmix.comparison.compare.bases_of", lambda _, arms, __: {arms[0]: None, arms[1]: arms[0]})
    opening = comparison_text(formatmix.compare([base, scored("tuned", wrong)])).splitlines()[0]
    assert opening.startswith("“tuned” is significantly worse than “base” in the first-letter score (-100.0 points).")


def test_a_rise_is_none_and_a_letter_that_the_server_does_not_list_is_wrong(scored):
    unlisted = scored("base", lambda _: next_tokens({"The": 0.9}))
    compared = formatmix.compare([unlisted, scored("tuned", right)])
    assert (compared["pairs"][0]["first_letter"]["value"], compared["losses"]) == (1, [])


def test_a_run_without_first_letters_gives_no_change(scored):
    compared = formatmix.compare([scored("base", right), scored("tuned", wrong, first_letter=False)])
    assert compared["arms"][1]["first_letter"] is compared["pairs"][0]["first_letter"] is None
    assert "first letter" not in comparison_text(compared)


def test_each_item_is_asked_once_and_a_gate_does_not_need_logprobs(scored):
    run = scored("base", right, samples=2)
    assert sum(reply.first_letter is not None for reply in run.responses()) == ITEMS
    assert not settings_of_run(run).first_letter


def test_a_failed_request_leaves_the_run_unfinished_and_a_server_without_logprobs_is_refused(scored):
    with pytest.raises(IncompleteError):
        scored("failing", lambda _: status(400))
    with pytest.raises(InputError, match="logprobs"):
        scored("plain", lambda letter: letter)
