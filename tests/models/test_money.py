import pytest

from formatmix.cli.session import SessionFlags, open_session
from formatmix.core.errors import InputError
from formatmix.models.protocol import BudgetError, Request
from formatmix.models.session import Session
from tests.models.asking import ask, configure, echo, first_then_echo, numbered
from tests.scripted_server import CUT, ScriptedServer, completion, status

pytestmark = pytest.mark.usefixtures("short_pauses")

# A scripted reply has 5 tokens and a request allows 16, so a call costs 5 and could cost 16.
PRICES = {"input_price": 0, "output_price": 1e6}


def test_max_calls_counts_retries_and_all_models_and_a_repeat_resumes():
    with ScriptedServer(lambda model, prompt: status(500) if len(server.requests) % 3 == 0 else prompt) as server:
        session = Session(max_calls=30)
        ask(server.spec("a"), numbered(5), session)
        results = ask(server.spec("b"), numbered(100), session)
        assert len(server.requests) == 30
        assert sum(isinstance(result, BudgetError) for result in results) == 85
        assert ask(server.spec("a"), numbered(5), session) == numbered(5)
        server.reply = echo
        assert ask(server.spec("b"), numbered(100)) == numbered(100)
    assert len(server.requests) == 30 + 85


def test_max_cost_is_used_up_and_never_passed(tmp_path):
    with ScriptedServer(echo, delay=0.01) as server:
        session = Session(configure(tmp_path, m={"url": server.url, **PRICES}), max_cost=100)
        results = ask("m", numbered(50), session)
    # After 16 calls 80 are spent and another 16 fit; after 17 they do not.
    assert len(server.requests) == sum(isinstance(result, str) for result in results) == 17
    assert server.most_in_flight <= 100 // 16


@pytest.mark.parametrize("answer", [CUT, completion("text", usage=None)], ids=["cut", "no usage"])
def test_a_call_of_unknown_cost_counts_at_its_worst(tmp_path, answer):
    with ScriptedServer(lambda model, prompt: answer) as server:
        ask("m", numbered(50), Session(configure(tmp_path, m={"url": server.url, **PRICES}), max_cost=100))
    assert len(server.requests) == 100 // 16


def test_max_cost_needs_prices():
    with ScriptedServer() as server, pytest.raises(InputError, match="needs the prices"):
        ask(server.spec(), ["a"], Session(max_cost=1))
    assert not server.requests


@pytest.mark.parametrize("cap", [{"max_calls": -1}, {"max_cost": -0.5}, {"max_cost": float("nan")}])
def test_a_cap_is_not_negative(cap):
    with pytest.raises(InputError, match="0 or more"):
        Session(**cap)


def test_spending_is_printed_also_when_the_command_fails(tmp_path, capsys):
    with ScriptedServer(first_then_echo(status(500))) as server:
        config = configure(tmp_path, m={"url": server.url, **PRICES})
        ask("m", numbered(2), Session(config))
        with pytest.raises(KeyboardInterrupt), open_session(SessionFlags(config=config)) as session:
            ask("m", numbered(5), session)
            raise KeyboardInterrupt
    assert capsys.readouterr().err.splitlines()[-3:] == [
        "m: spent 6 calls, 30 tokens in and 15 out, cost 15.0000; 3 of the calls failed; "
        "the cache saved 2 calls, 20 tokens in and 10 out, cost 10.0000",
        "m (check of cached replies): spent 2 calls, 20 tokens in and 10 out, cost 10.0000; the cache saved 0 calls",
        "in all: 8 calls, cost 25.0000",
    ]


def test_a_dry_run_forecasts_what_the_cache_lacks_and_cannot_send(tmp_path, capsys):
    with ScriptedServer() as server:
        config = configure(tmp_path, m={"url": server.url, **PRICES})
        ask("m", numbered(2), Session(config))
        with open_session(SessionFlags(config=config, dry_run=True)) as session:
            session.model("m").expect(
                [Request(prompt, 16) for prompt in [*numbered(10), "prompt 9"]], reply_tokens=3, share=0.5
            )
            assert isinstance(ask("m", ["new"], session)[0], BudgetError)
    assert len(server.requests) == 2
    assert "m: about 4 calls, 88 tokens in and 12 out, cost 12.0000; the cache saves 2 calls" in capsys.readouterr().err
