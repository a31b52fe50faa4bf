"""Other weights behind a served model's name."""

import asyncio
import random

import pytest

from formatmix import Run
from formatmix.models.cache import recheck
from formatmix.models.cache.recheck import ModelChangedError, Recheck
from formatmix.models.next_token import next_token_request
from formatmix.models.protocol import Reply, Request
from formatmix.models.session import Session
from tests.models.asking import ask, configure, echo, numbered
from tests.models.batch_server import BatchServer
from tests.samples import sum_corpus
from tests.scripted_server import ScriptedServer, next_tokens, status

PROMPTS = numbered(60)

pytestmark = pytest.mark.usefixtures("short_pauses")


def broken(model, prompt):
    return "I do not know."


@pytest.fixture
def server():
    """A server whose replies to PROMPTS are cached."""
    with ScriptedServer(echo) as server:
        ask(server.spec(), PROMPTS)
        server.requests.clear()
        yield server


@pytest.mark.slow
@pytest.mark.parametrize("first_budget", [[], ["--max-calls", 30]])
def test_eval_neither_resumes_nor_repeats_across_a_swap(tmp_path, cli, first_budget):
    corpus = sum_corpus(tmp_path / "corpus", test=6).path
    with ScriptedServer(lambda *_: "A") as server:
        command = ["eval", corpus, "--model", server.spec(), "--judge", "none", "--out", tmp_path / "run"]
        cli(*command, *first_budget)
        before = list(Run(tmp_path / "run").responses())
        server.reply, server.requests = broken, []
        result = cli(*command)
        assert (result.code, "is no longer the model" in result.err) == (2, True)
        assert len(server.requests) + len(server.rechecks) <= 16
        assert list(Run(tmp_path / "run").responses()) == before
        assert cli(*command, "--fresh").code == cli(*command).code == 0
    assert {response.response for response in Run(tmp_path / "run").responses()} == {"I do not know."}


def test_an_unchanged_model_costs_twelve_calls_that_are_listed_apart(server):
    session = Session()
    assert ask(server.spec(), PROMPTS, session) == PROMPTS
    assert (len(server.requests), len({request.prompt for request in server.rechecks})) == (0, 12)
    assert sorted(account.sent.calls for account in session.accounts.values()) == [0, 12]


def test_a_session_that_outlives_a_swap_notices_it():
    with ScriptedServer(echo) as server:
        session = Session()
        ask(server.spec(), PROMPTS + PROMPTS, session)
        assert not server.rechecks
        server.reply = broken
        with pytest.raises(ModelChangedError):
            ask(server.spec(), PROMPTS, session)


@pytest.mark.parametrize(("options", "settings"), [({"revision": "v1"}, {}), ({}, {"trust_cache": True})])
def test_a_revision_or_the_users_word_needs_no_check(tmp_path, options, settings):
    with ScriptedServer(echo) as server:
        config = configure(tmp_path, m={"url": server.url, **options})
        ask("m", PROMPTS, Session(config))
        server.reply = broken
        assert ask("m", PROMPTS, Session(config, **settings)) == PROMPTS
    assert not server.rechecks


def test_a_cap_on_calls_holds_and_leaves_room_for_progress(server):
    ask(server.spec(), numbered(100), Session(max_calls=10))
    assert (len(server.rechecks), len(server.requests)) == (5, 5)


def test_cached_replies_outlast_their_server(server, caplog):
    server.reply = lambda *_: status(404, "no such model")
    assert ask(server.spec(), PROMPTS) == PROMPTS
    assert "without checking" in caplog.text


def test_a_server_that_comes_back_with_other_weights_is_checked_then(server):
    server.reply = lambda model, prompt: broken(model, prompt) if server.requests else status(404, "no such model")
    with pytest.raises(ModelChangedError):
        ask(server.spec(), numbered(100))
    assert len(server.rechecks) > 8


def test_the_new_models_replies_do_not_vouch_for_the_old_ones(server):
    server.reply = broken
    ask(server.spec(), PROMPTS[:55], Session(fresh=True))
    assert set(ask(server.spec(), PROMPTS[:55])) == {"I do not know."}
    with pytest.raises(ModelChangedError):
        ask(server.spec(), PROMPTS)


def test_the_cache_serves_again_once_the_old_weights_are_back(server):
    server.reply = broken
    with pytest.raises(ModelChangedError):
        ask(server.spec(), PROMPTS)
    server.reply = echo
    assert ask(server.spec(), PROMPTS) == PROMPTS
    assert not server.requests


def test_a_handle_can_ignore_earlier_replies_and_so_see_the_slightest_change(server):
    server.reply = lambda _, prompt: "changed" if prompt == PROMPTS[0] else prompt
    session = Session()
    handle = session.model(server.spec())
    handle.ignore_earlier_replies()
    assert ask(handle, PROMPTS, session) == ["changed", *PROMPTS[1:]]
    assert (len(server.requests), len(server.rechecks)) == (60, 0)


def test_a_model_that_uses_batches_is_checked_without_buying_one():
    with BatchServer(echo) as server:
        ask(server.spec(), PROMPTS)
        server.reply = broken
        with pytest.raises(ModelChangedError):
            ask(server.spec(), PROMPTS, Session(batch=True))
    assert not server.bought


def test_probabilities_may_waver_but_not_move():
    requests = [next_token_request(prompt, ["A", "B"]) for prompt in PROMPTS]
    with ScriptedServer(lambda *_: next_tokens({"A": 0.7, "B": 0.2})) as server:
        ask(server.spec(), requests)
        server.reply = lambda *_: next_tokens({"A": 0.68, "B": 0.22})
        ask(server.spec(), requests)
        server.reply = lambda *_: next_tokens({"A": 0.3, "B": 0.6})
        with pytest.raises(ModelChangedError):
            ask(server.spec(), requests)


class SimulatedModel:
    """Gives each prompt its usual letter, or with probability `noise` the other. `changed` prompts have a new one."""

    def __init__(self, chance, noise, changed=0.0):
        self.chance, self.noise, self.calls = chance, noise, 0
        self.letters = {prompt: "CD" if chance.random() < changed else "AB" for prompt in numbered(12)}

    def text(self, prompt):
        return self.letters[prompt][self.chance.random() < self.noise]

    async def ask(self, request):
        self.calls += 1
        return Reply(self.text(request.prompt), "stop")

    async def close(self):
        pass


def share_of_stops(noise, changed, trials):
    async def stops(seed):
        chance = random.Random(seed)
        old, new = SimulatedModel(chance, noise), SimulatedModel(chance, noise, changed)
        check = Recheck("m", lambda: new, None, lambda: None)
        uses = [check.before_using(Request(prompt, 1), Reply(old.text(prompt), "stop")) for prompt in old.letters]
        outcomes = await asyncio.gather(*uses, return_exceptions=True)
        assert new.calls <= 16
        return isinstance(outcomes[0], ModelChangedError)

    async def share():
        return sum([await stops(seed) for seed in range(trials)]) / trials

    return asyncio.run(share())


@pytest.mark.slow
@pytest.mark.parametrize(
    ("noise", "changed", "least", "most"),
    [(0.02, 0, 0, 0.005), (0.1, 0, 0, 0.02), (0.5, 0, 0, 0.03), (0, 0.5, 0.88, 1), (0, 1, 1, 1), (0.05, 1, 0.9, 1)],
)
def test_noise_seldom_stops_a_command_and_a_swap_does(monkeypatch, noise, changed, least, most):
    monkeypatch.setattr(recheck, "_SECONDS_TO_GATHER", 0)
    assert least <= share_of_stops(noise, changed, trials=300) <= most
