import json
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from formatmix import Run, Session, evaluate
from tests.samples import SMALL_MODEL, sum_corpus
from tests.tiny_models import save_tiny_model

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    """`transformers serve` with the small model."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    log = tmp_path_factory.mktemp("serve") / "log"
    command = [Path(sys.executable).with_name("transformers"), "serve", SMALL_MODEL, "--host", "127.0.0.1"]
    command += ["--port", str(port), "--device", "cpu", "--dtype", "float32"]
    with log.open("w") as output, subprocess.Popen(command, stdout=output, stderr=output) as process:
        try:
            while not listens(port):
                assert process.poll() is None, log.read_text()
                time.sleep(0.2)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            process.terminate()


def listens(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


def test_eval_through_a_real_server(tmp_path, cli, url):
    command = [
        "eval",
        sum_corpus(tmp_path / "corpus", test=1).path,
        "--model",
        f"{SMALL_MODEL}@{url}",
        "--max-tokens",
        4,
    ]
    result = cli(*command, "--out", tmp_path / "run")
    assert result.code == 0, result.err
    assert "spent 12 calls" in result.err
    responses = [json.loads(line) for line in (tmp_path / "run/responses.jsonl").read_text().splitlines()]
    assert len(responses) == 12
    assert all(r["response"] and r["prompt_tokens"] > 20 and 1 <= r["completion_tokens"] <= 4 for r in responses)
    assert "length" in {r["finish_reason"] for r in responses}
    assert "spent 0 calls" in cli(*command, "--out", tmp_path / "again").err


def test_a_real_server_reveals_a_wrong_name_or_url(tmp_path, cli, url):
    corpus = sum_corpus(tmp_path / "corpus", test=1).path
    for spec, cause in ((f"other@{url}", "requested 'other'"), (f"{SMALL_MODEL}@{url}/v2", "HTTP 404")):
        result = cli("eval", corpus, "--model", spec, "--out", tmp_path / "run")
        assert (result.code, cause in result.err) == (2, True), result.err


def test_a_study_goes_through_servers_that_formatmix_starts_and_leaves_none_behind(tmp_path, cli):
    def servers():
        commands = (" ".join(process.info["cmdline"] or ()) for process in psutil.process_iter(["cmdline"]))
        return [command for command in commands if f"serve {tmp_path}" in command]

    def replies(run):
        return [response.response for response in run.responses()]

    rows = (
        {"question": f"What is {n} plus 500?", "options": [f"{n + 500}", "7"], "answer": "A"} for n in range(10, 15)
    )
    bank, out = tmp_path / "bank.jsonl", tmp_path / "job"
    bank.write_text("\n".join(map(json.dumps, rows)))
    command = ["run", bank, "--model", save_tiny_model(tmp_path / "tiny"), "--out", out, "--arms", "mcq,full"]
    command += ["--max-tokens", 4, "--learning-rate", 0.03, "--dtype", "float32"]
    command += ["--targets", "gold", "--guard-limit", 1, "--guard-max-tokens", 2]
    command += ["--engine", "transformers serve {model} --host {host} --port {port} --device cpu --dtype {dtype}"]

    with subprocess.Popen([sys.executable, "-m", "formatmix", *map(str, command)]) as process:
        while not ((out / "runs/base/manifest.json").exists() and (out / "models/full").exists() and servers()):
            assert process.poll() is None
            time.sleep(0.2)
        process.send_signal(signal.SIGINT)
    assert (process.returncode, servers()) == (130, [])

    result = cli(*command)
    assert (result.code, servers()) == (0, []), result.err
    served = {name: replies(Run(out / "runs" / name)) for name in ("base", "mcq", "full")}
    assert served["base"] != served["mcq"] != served["full"]
    own = evaluate(
        out / "corpus", out / "models/full", tmp_path / "own", max_tokens=4, session=Session(dtype="float32")
    )
    assert served["full"] == replies(own)
