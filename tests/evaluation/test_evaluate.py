import json

import pytest

from formatmix.core.hashing import draw
from formatmix.evaluation.evaluate import evaluate
from formatmix.storage.folders import Run
from tests.samples import sum_corpus
from tests.scripted_server import ScriptedServer, completion, status


@pytest.fixture
def corpus(tmp_path):
    return sum_corpus(tmp_path / "corpus", train=3, test=10)


def knowing(corpus, share=1.0):
    """Answers this share of the prompts with their targets."""
    targets = {variant.prompt: variant.target for variant in corpus.variants()}
    return lambda model, prompt: targets[prompt] if draw(prompt) < share else "I do not know."


def test_targets_solve_everything_and_prompts_are_sent_as_stored(corpus, cli, tmp_path):
    with ScriptedServer(knowing(corpus)) as server:
        shown = cli("eval", corpus.path, "--model", server.spec(), "--out", tmp_path / "run", "--max-tokens", 9)
    run = Run(tmp_path / "run")
    assert shown.code == 0
    assert "pass^4" in shown.out
    assert (run.metrics["items"], run.metrics["pass_all"]["value"]) == (10, 1)
    asked = [variant for variant in corpus.variants() if variant.split == "test"]
    assert sorted(request.prompt for request in server.requests) == sorted(variant.prompt for variant in asked)
    assert [response.variant_id for response in run.responses()] == [variant.id for variant in asked]
    assert run.manifest.settings["sampling"]["max_tokens"] == server.requests[0].body["max_tokens"] == 9


@pytest.mark.parametrize(("split", "items"), [("train", 3), ("all", 13)])
def test_other_splits(corpus, tmp_path, split, items):
    with ScriptedServer(knowing(corpus)) as server:
        assert evaluate(corpus, server.spec(), tmp_path / "run", split=split).metrics["items"] == items


def test_a_repeat_asks_nothing_and_writes_the_same_bytes(corpus, tmp_path):
    with ScriptedServer(knowing(corpus, 0.6)) as server:
        first, second = (evaluate(corpus, server.spec(), tmp_path / name) for name in "ab")
    assert len(server.requests) == 120
    assert first.manifest.files == second.manifest.files


def test_a_lazy_run_asks_less_and_solves_the_same(corpus, tmp_path):
    with ScriptedServer(knowing(corpus, 0.6)) as server:
        lazy = evaluate(corpus, server.spec(), tmp_path / "lazy", lazy=True)
        asked = len(server.requests)
        whole = evaluate(corpus, server.spec(), tmp_path / "whole")
    right = [response.outcome == "correct" for response in whole.responses()]
    assert asked == 80 + sum(first != second for first, second in zip(right[::3], right[1::3], strict=True)) < 120
    for name in ("items", "pass_any", "pass_all", "robustness", "formats", "transfer"):
        assert lazy.metrics[name] == whole.metrics[name]


def test_failed_requests_are_errors_and_only_they_are_asked_again(corpus, cli, tmp_path):
    knows = knowing(corpus)
    with ScriptedServer(lambda model, prompt: status(400) if "1005 plus" in prompt else knows(model, prompt)) as server:
        command = ("eval", corpus.path, "--model", server.spec(), "--out", tmp_path / "run")
        shown = cli(*command)
        figures = Run(tmp_path / "run").metrics
        assert shown.code == 3
        assert "12 replies are missing" in shown.err
        assert "cover the 9 of 10 items" in shown.err and "of 9 items" in shown.out
        assert (figures["items"], figures["pass_all"]["value"], figures["outcomes"]["tf"]["error"]) == (9, 1, 3)
        server.reply, before = knows, len(server.requests)
        assert cli(*command).code == 0
    assert len(server.requests) - before == 12


def test_replies_cut_off_in_their_reasoning_are_counted_and_warned_of(corpus, cli, tmp_path):
    with ScriptedServer(lambda model, prompt: completion("<think>Let me see", "length")) as server:
        shown = cli("eval", corpus.path, "--model", server.spec(), "--out", tmp_path / "run")
    assert Run(tmp_path / "run").metrics["outcomes"]["open"]["truncated"] == 30
    assert "--max-tokens" in shown.err


def test_a_model_that_judges_itself_is_warned_of(corpus, cli, tmp_path):
    with ScriptedServer(knowing(corpus)) as server:
        shown = cli("eval", corpus.path, "--model", server.spec(), "--judge", server.spec(), "--out", tmp_path / "run")
    assert "judges its own replies" in shown.err


def test_a_dry_run_sends_and_writes_nothing(corpus, cli, tmp_path):
    with ScriptedServer() as server:
        shown = cli("eval", corpus.path, "--model", server.spec(), "--out", tmp_path / "run", "--dry-run")
    assert "about 120 calls" in shown.err
    assert not server.requests
    assert not (tmp_path / "run").exists()


def test_a_bank_is_scored_as_it_stands(cli, tmp_path):
    rows = [
        {"question": "Which of these is NOT a colour?", "options": ["red", "dog", "blue"], "answer": "B"},
        {"question": "Which are even?", "options": ["2", "4", "both of the above"], "answer": "C"},
    ]
    bank = tmp_path / "bank.jsonl"
    bank.write_text("".join(json.dumps(row) + "\n" for row in rows))
    for letter in "BA":
        with ScriptedServer(lambda model, prompt, letter=letter: letter) as server:
            assert cli("eval", bank, "--as-is", "--model", server.spec(letter), "--out", tmp_path / letter).code == 0
    figures = Run(tmp_path / "B").metrics
    assert any("A. 2\nB. 4\nC. both of the above" in request.prompt for request in server.requests)
    assert (figures["formats"]["mcq"]["value"], figures["formats"]["mcq"]["floor"]) == pytest.approx((1 / 2, 1 / 3))
    assert figures["robustness"]["value"] is None
    assert "-50.0" in cli("compare", tmp_path / "B", tmp_path / "A").out


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ((), "--model or --from-log"),
        (("--model", "m@http://127.0.0.1:1/v1", "--max-tokens", 0), "--max-tokens"),
        (("--model", "m@http://127.0.0.1:1/v1", "--judge-all"), "--judge"),
        (("--model", "m@http://127.0.0.1:1/v1", "--split", "dev"), "dev"),
    ],
)
def test_bad_usage_is_one_message(corpus, cli, tmp_path, flags, cause):
    shown = cli("eval", corpus.path, "--out", tmp_path / "run", *flags)
    assert (shown.code, shown.out) == (2, "")
    assert cause in shown.err
    assert not (tmp_path / "run").exists()


def test_someone_elses_folder_is_refused_before_any_request(corpus, cli, tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "metrics.json").write_text("mine")
    with ScriptedServer() as server:
        codes = [
            cli("eval", corpus.path, "--model", server.spec(), "--out", tmp_path / out).code
            for out in ("mine", "corpus")
        ]
    assert codes == [2, 2]
    assert not server.requests
    assert (tmp_path / "mine" / "metrics.json").read_text() == "mine"


@pytest.mark.parametrize(("flags", "sent"), [((), 4000), (("--max-tokens", 7), 7)])
def test_the_flag_overrides_a_models_own_token_limit(corpus, cli, tmp_path, flags, sent):
    with ScriptedServer() as server:
        (tmp_path / "models.toml").write_text(f'[models.m]\nurl = "{server.url}"\nmax_tokens = 4000')
        cli(
            "eval", corpus.path, "--model", "m", "--config", tmp_path / "models.toml", "--out", tmp_path / "run", *flags
        )
    assert {request.body["max_tokens"] for request in server.requests} == {sent}
