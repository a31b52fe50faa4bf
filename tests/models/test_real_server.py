import json
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.samples import SMALL_MODEL, sum_corpus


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
