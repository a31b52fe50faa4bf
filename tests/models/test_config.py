import re
from pathlib import Path

import pytest

from formatmix.core.errors import InputError
from formatmix.models.config import read_config
from formatmix.models.protocol import Request
from formatmix.models.session import Session
from tests.models.asking import ask, configure, echo
from tests.scripted_server import ScriptedServer

ROOT = Path(__file__).parents[2]
URL = 'url = "http://127.0.0.1:8000/v1"'


def test_options_reach_the_server_and_are_reported_as_sent(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with ScriptedServer() as server:
        extra = {"top_k": 20, "chat_template_kwargs": {"effort": "low"}}
        options = {"model": "org/big", "temperature": 0.6, "max_tokens": 99, "thinking": False, "extra": extra}
        configure(tmp_path, big={"url": server.url, **options})
        request = Request("Reply in JSON", 16, top_p=0.9, json=True)
        ask("big", [request])
    fields = {
        "max_tokens": 99,
        "temperature": 0.6,
        "top_p": 0.9,
        "response_format": {"type": "json_object"},
        "top_k": 20,
        "thinking": {"type": "disabled"},
        "enable_thinking": False,
        "reasoning": {"enabled": False},
        "chat_template_kwargs": {"enable_thinking": False, "thinking": False, "effort": "low"},
    }
    messages = [{"role": "user", "content": "Reply in JSON"}]
    assert server.requests[0].body == {"model": "org/big", "messages": messages, **fields}
    assert Session().model("big").as_sent(request) == {"thinking": False, **fields}


@pytest.mark.parametrize("ending", ["", "/", "/chat/completions"])
def test_a_url_may_end_as_users_paste_it(ending):
    with ScriptedServer(echo) as server:
        assert ask(f"org/m@2024:q4@{server.url}{ending}", ["hi"]) == ["hi"]
    assert server.requests[0].model == "org/m@2024:q4"
    assert Session().label(f"m@{server.url}{ending}") == server.spec("m")


@pytest.mark.parametrize(
    "spec", ["", "http://127.0.0.1:8000/v1", "m@localhost:8000/v1", "@http://127.0.0.1/v1", "m@ftp://127.0.0.1"]
)
def test_a_malformed_spec_shows_the_right_form(spec):
    with pytest.raises(InputError, match="NAME@URL"):
        _ = Session().model(spec).identity


@pytest.mark.parametrize("url", ["http://", "http://127.0.0.1:port/v1", "http://[::1/v1", "http://a..b/v1"])
def test_a_malformed_url_shows_the_right_form(url):
    with pytest.raises(InputError, match="http://HOST:PORT/v1"):
        _ = Session().model(f"m@{url}").identity


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (f"[models.m]\n{URL}\ntemprature = 1", "Did you mean temperature?"),
        (f"[models.m]\n{URL}\nseed = 1", "go under extra"),
        (f'[models.m]\n{URL}\napi_key = "sk-pasted"', "api_key_env"),
        (f'[models.m]\n{URL}\napi_key_env = "sk-pasted"', "the name of a variable"),
        (f"[models.kimi-k2.5]\n{URL}", '[models."kimi-k2.5"]'),
        (f'[models.m]\n{URL}\nmax_tokens = "many"', "max_tokens"),
        (f"[models.m]\n{URL}\ntop_p = 1.5", "top_p"),
        (f"[models.m]\n{URL}\ninput_price = 1", "both input_price and output_price"),
        (f'[models.m]\n{URL}\ndevice = "cpu"', "device is for a model without a url"),
        ("[models.m]\ntimeout = 5", "timeout is for a model with a url"),
        (f"[models.m]\n{URL}\nextra = {{ n = 4 }}", "extra cannot set n"),
        ('[models.m]\nurl = "localhost:8000"', "http://HOST:PORT/v1"),
        (f"[[models]]\n{URL}", "[models.NAME]"),
        (f"[model.m]\n{URL}", "[models.NAME]"),
        ("[models.m", "is not TOML"),
    ],
)
def test_a_mistake_in_the_file_is_named(tmp_path, text, cause):
    (tmp_path / "f.toml").write_text(text)
    with pytest.raises(InputError, match=re.escape(cause)) as caught:
        Session(tmp_path / "f.toml")
    assert "f.toml" in str(caught.value)
    assert "sk-pasted" not in str(caught.value)


def test_a_missing_file_is_an_error_only_when_named(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert read_config(None) == {}
    with pytest.raises(InputError, match=r"cannot read gone\.toml"):
        Session("gone.toml")


def test_a_study_file_with_a_bom_gives_its_models_and_folders_beside_it(tmp_path):
    (tmp_path / "tuned").mkdir()
    text = f'model = "mine"\nseeds = [0]\n[models.mine]\nmodel = "tuned"\n[models.served]\n{URL}'
    (tmp_path / "study.toml").write_text(text, "utf-8-sig")
    session = Session(tmp_path / "study.toml")
    assert session.model("mine").weights == str(tmp_path / "tuned")
    with pytest.raises(InputError, match="behind a server"):
        _ = session.model("served").weights


def test_the_example_holds_the_papers_pool_and_works(tmp_path):
    pool = {
        "deepseek": "deepseek-ai/DeepSeek-V3.1",
        "qwen": "Qwen/Qwen3-235B-A22B-Instruct-2507",
        "kimi": "moonshotai/Kimi-K2.5",
        "gpt-oss": "openai/gpt-oss-120b",
    }
    with ScriptedServer(lambda model, prompt: model) as server:
        text = re.sub(r'(?<=url = ")[^"]+', server.url, (ROOT / "examples/formatmix.toml").read_text())
        (tmp_path / "f.toml").write_text(text)
        assert {name: ask(name, ["hi"], Session(tmp_path / "f.toml"))[0] for name in pool} == pool
