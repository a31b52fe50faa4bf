from base64 import b64encode

import pytest

from formatmix.core.errors import InputError
from formatmix.core.secrets import hide_secrets
from formatmix.models.session import Session
from tests.models.asking import ask, configure
from tests.samples import sum_corpus
from tests.scripted_server import Answer, ScriptedServer, status

KEY = "sk-test-0123456789abcdefghij"


@pytest.fixture(autouse=True)
def keys(monkeypatch):
    monkeypatch.setenv("TEST_KEY", KEY + "\n")
    monkeypatch.setenv("OPENAI_API_KEY", "sk-ambient")


def test_a_key_goes_only_to_the_model_that_it_was_configured_for(tmp_path):
    with ScriptedServer() as server:
        session = Session(configure(tmp_path, m={"url": server.url, "api_key_env": "TEST_KEY"}))
        ask("m", ["a"], session)
        ask(server.spec("m"), ["b"], session)
    assert [request.headers.get("Authorization") for request in server.requests] == [f"Bearer {KEY}", None]


def test_a_redirect_is_not_followed(tmp_path):
    with (
        ScriptedServer() as other,
        ScriptedServer(lambda *_: Answer(307, headers={"Location": f"{other.url}/chat/completions"})) as server,
        pytest.raises(InputError, match="redirects to"),
    ):
        ask("m", ["a"], Session(configure(tmp_path, m={"url": server.url, "api_key_env": "TEST_KEY"})))
    assert not other.requests


def test_credentials_in_a_url_are_sent():
    with ScriptedServer() as server:
        ask(server.spec().replace("//", "//me:p%40ss@") + f"?key={KEY}", ["a"])
    assert server.requests[0].headers["Authorization"] == f"Basic {b64encode(b'me:p@ss').decode()}"
    assert server.requests[0].path == f"/v1/chat/completions?key={KEY}"


def test_a_key_in_the_path_is_not_shown_and_still_tells_urls_apart():
    one, two = (Session().model(f"m@http://127.0.0.1:8000/{KEY}{ending}/v1").identity for ending in "12")
    assert one["url"] == two["url"] == "http://127.0.0.1:8000/[hidden]/v1"
    assert one != two


@pytest.mark.parametrize(("variable", "shown"), [("UNSET_KEY", True), ("hf_pastedKey123", False)])
def test_an_unset_variable_is_named_unless_it_may_be_the_key(tmp_path, variable, shown):
    with ScriptedServer() as server, pytest.raises(InputError, match="is not set") as caught:
        ask("m", ["a"], Session(configure(tmp_path, m={"url": server.url, "api_key_env": variable})))
    assert (variable in str(caught.value)) == shown


@pytest.mark.parametrize("place", ["variable", "password", "query", "oddly named query", "extra"])
@pytest.mark.parametrize("refuse_all", [False, True])
def test_the_key_reaches_no_file_log_or_error(tmp_path, cli, caplog, place, refuse_all):
    def repeat_the_key(model, prompt):
        request = server.requests[-1]
        said = f"{KEY} {request.headers.get('Authorization')} {request.path}"
        if refuse_all:
            return status(401, "x" * 310 + said)
        return status(400, said) if len(server.requests) % 4 == 0 else said

    corpus = sum_corpus(tmp_path / "corpus", test=2)
    with ScriptedServer(repeat_the_key) as server:
        key = {"extra": {"api_key": KEY}} if place == "extra" else {"api_key_env": "TEST_KEY"}
        config = configure(tmp_path, m={"url": server.url, **key})
        in_url = {"password": server.spec().replace("//", f"//me:{KEY}@"), "query": f"{server.spec()}?api_key={KEY}"}
        in_url["oddly named query"] = f"{server.spec()}?k={KEY}"
        spec = in_url.get(place, "m")
        caplog.set_level("DEBUG")
        result = cli("eval", corpus.path, "--model", spec, "--out", tmp_path / "run", "--config", config)
    assert result.code == (2 if refuse_all else 3)
    assert "[hidden]" in result.err
    written = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file() and path != config)
    everything = written + (result.out + result.err + caplog.text).encode()
    assert KEY[:12].encode() not in everything
    assert b64encode(f"me:{KEY}".encode())[:16] not in everything


@pytest.mark.parametrize("slash", ["\\/", "\\\\/", "\\u002F", "%2f", "&#x2F;"])
def test_a_key_is_hidden_however_a_server_escapes_it(tmp_path, monkeypatch, slash):
    monkeypatch.setenv("TEST_KEY", "abcdef/ghijkl")
    with ScriptedServer(lambda *_: Answer(400, f"not JSON: abcdef{slash}ghijkl".encode())) as server:
        (error,) = ask("m", ["a"], Session(configure(tmp_path, m={"url": server.url, "api_key_env": "TEST_KEY"})))
    assert str(error).endswith("not JSON: [hidden]")


def test_only_the_keys_among_extra_fields_are_hidden(tmp_path):
    extra = {"eos_token": "</s>", "headers": {"Authorization": "Bearer abc"}, "user": KEY, "seed": 1}
    identity = Session(configure(tmp_path, m={"url": "http://127.0.0.1:8000/v1", "extra": extra})).model("m").identity
    assert identity["extra"] == {**extra, "headers": {"Authorization": "[hidden]"}, "user": "[hidden]"}


@pytest.mark.parametrize(
    ("argument", "shown"),
    [
        ("j@http://me:PASSWORD@host/v1", "j@http://[hidden]@host/v1"),
        ("j@htps://me:P@SS/WORD@host/v1?key=PASSWORD", "j@htps://[hidden]@host/v1?[hidden]"),
        ("j@http://me:PASS WORD@host/v1", "j@http://[hidden]@host/v1"),
        ("j@me:PASSWORD@host/v1", "j@[hidden]@host/v1"),
        (KEY, "[hidden]"),
        ("m@http://host:8000/v1", "m@http://host:8000/v1"),
        ("task-force/hf_models", "task-force/hf_models"),
    ],
)
def test_any_message_can_be_cleaned(argument, shown):
    assert hide_secrets(f'Unused token "{argument}".', [argument]) == f'Unused token "{shown}".'
