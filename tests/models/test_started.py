"""Servers that formatmix starts, with a stand-in for vLLM and SGLang."""

import asyncio
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from formatmix.core.errors import IncompleteError, InputError
from formatmix.core.records import Message
from formatmix.models.cache.database import Cache
from formatmix.models.protocol import BudgetError, Request
from formatmix.models.session import Session
from tests.models.asking import ask, configure, numbered, outcomes
from tests.models.stand_in import weights

pytestmark = pytest.mark.slow


@pytest.fixture
def base(tmp_path):
    return weights(tmp_path / "base")


@pytest.mark.parametrize(
    ("name", "flags"),
    [
        ("vllm", ["--tensor-parallel-size 4", "--data-parallel-size 2", "--max-lora-rank 32", "--enable-lora"]),
        ("sglang", ["--tp-size 4", "--dp-size 2", "--enable-lora"]),
    ],
)
def test_one_server_answers_for_a_base_and_all_its_adapters(tmp_path, engine, base, name, flags):
    adapters = [weights(tmp_path / "one", base), weights(tmp_path / "two", base, rank=20)]
    session = Session(
        engine=name, tensor_parallel=4, data_parallel=2, reasoning_parser="qwen3", engine_args="--a 'b c'"
    )
    with session.serving(adapters):
        assert [ask(spec, ["a"], session) for spec in (base, *adapters)] == [["base"], ["one"], ["two"]]
        assert engine.alive()
    (command,) = engine.commands()
    assert all(f" {flag} " in command for flag in (base, "--host 127.0.0.1", "--reasoning-parser qwen3", *flags))
    assert engine.starts()[0]["arguments"][-2:] == ["--a", "b c"]
    assert not {"--dtype", "--revision", "--chat-template"} & set(command.split())
    assert list(Cache().path.with_name("servers").iterdir()) == []


def test_the_cache_follows_the_weights_and_a_cached_or_spent_command_starts_nothing(engine, base):
    ask(base, ["a"], Session(engine="vllm"))
    assert ask(base, ["a"], Session(engine="vllm", tensor_parallel=2)) == ["base"]
    assert isinstance(ask(base, ["b"], Session(engine="vllm", max_calls=0))[0], BudgetError)
    assert len(engine.starts()) == 1
    Path(base, "model.safetensors").write_text("retrained")
    ask(base, ["a"], Session(engine="vllm"))
    assert len(engine.starts()) == 2


def test_a_kept_server_makes_way_for_other_weights(tmp_path, engine, base):
    session = Session(engine="vllm")
    with session.serving():
        for spec in (base, weights(tmp_path / "other")):
            ask(spec, ["a"], session)
        assert engine.alive() == engine.starts()[1]["pids"]


def test_models_that_run_together_share_their_gpus_or_have_their_own(tmp_path, engine, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,5,6")
    tables = {name: {"model": weights(tmp_path / name)} for name in "abc"}
    tables["c"]["gpus"] = [1, 2]
    session = Session(configure(tmp_path, **tables), engine="vllm")

    async def pool():
        members = [await session.model(name).open() for name in tables]
        await asyncio.gather(*(outcomes(member, ["a"]) for member in members))

    session.run(pool())
    shares = ["--gpu-memory-utilization 0.45 " in command for command in engine.commands()]
    assert (shares, [start["gpus"] for start in engine.starts()]) == ([True, True, False], ["4,5,6", "4,5,6", "5,6"])


def test_requests_that_share_shots_are_sent_together(tmp_path, engine, base):
    shots = [(Message(role="system", content=f"format {number % 4}"),) for number in range(24)]
    session = Session(configure(tmp_path, m={"model": base, "engine": "vllm", "max_concurrency": 1, "thinking": False}))
    ask("m", [Request(prompt, 4, context=shot) for prompt, shot in zip(numbered(24), shots, strict=True)], session)
    sent = [[turn["content"] for turn in request["messages"]] for request in engine.requests()]
    assert sent == sorted(sent)
    assert engine.requests()[0].keys() - {"model", "messages", "max_tokens", "temperature", "top_p"} == {
        "chat_template_kwargs"
    }


@pytest.mark.parametrize(
    ("fault", "error", "said"), [("no start", InputError, "out of memory"), ("crash", IncompleteError, "device lost")]
)
def test_a_server_that_fails_shows_its_log(engine, base, monkeypatch, fault, error, said):
    monkeypatch.setenv("STAND_IN_FAULT", fault)
    with pytest.raises(error, match=f"(?s)log.txt.*{said}.*exit code 1"):
        ask(base, numbered(20), Session(engine="vllm"))


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_no_process_outlives_formatmix(engine, base, ending):
    program = (
        "import time; from formatmix import Session; from tests.models.asking import ask\n"
        "session = Session(engine='vllm')\n"
        f"with session.serving(): ask({base!r}, ['a'], session); print(flush=True); time.sleep(60)"
    )
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([sys.executable, "-c", program], cwd=Path(__file__).parents[2], **pipes) as process:
        process.stdout.readline()
        assert len(engine.alive()) == 3
        process.send_signal(ending)
    deadline = time.monotonic() + (30 if ending == signal.SIGKILL else 0)
    while engine.alive() and time.monotonic() < deadline:
        time.sleep(0.05)
    assert engine.alive() == []


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"engine": "vlm"}, "is vllm, sglang"),
        ({"engine": "absent-server {model} {port}"}, "needs the program absent-server"),
        ({"engine": "serve {model} {port} {prot}"}, "has {prot}"),
        ({"engine": "serve '{model} {port}"}, "quotation"),
        ({"engine": "serve {model} {port}", "tensor_parallel": 2}, "no {tensor_parallel}"),
        ({"engine": "vllm", "data_parallel": 0}, "data_parallel"),
        ({"engine": "vllm", "ray": "local"}, "choose one"),
        ({"tensor_parallel": 2}, "give --engine too"),
    ],
)
def test_a_wrong_setting_is_named(base, settings, cause):
    with pytest.raises(InputError, match=cause):
        ask(base, ["a"], Session(**settings))
