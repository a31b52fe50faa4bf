import json
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest

from formatmix.auditing.folder import audit
from formatmix.auditing.labels import LABELS
from formatmix.auditing.server import MAX_BODY
from tests.reporting.made_up import made_up_run, solving
from tests.samples import sum_corpus

pytestmark = pytest.mark.slow


@contextmanager
def serving(folder, *flags):
    command = [sys.executable, "-m", "formatmix", "audit", folder.path, *flags]
    # A test runner in the background ignores Ctrl-C, and its children would inherit that.
    restore = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **restore) as process:
        try:
            yield SimpleNamespace(url=process.stdout.readline().strip(), process=process)
        finally:
            process.kill()


def send(server, path, label=None, **headers):
    with closing(HTTPConnection(urlsplit(server.url).netloc)) as connection:
        named = {name.replace("_", "-"): value for name, value in headers.items()}
        body = label and json.dumps(label)
        connection.request("POST" if label else "GET", path, body, {"Content-Type": "application/json", **named})
        response = connection.getresponse()
        return response.status, json.loads(response.read())


def test_other_hosts_origins_and_bad_labels_are_refused(tmp_path):
    corpus = sum_corpus(tmp_path / "corpus", test=1)
    label = {"variant_id": "sums-0/tf/0", "checker": "ann", "verdict": "good"}
    with serving(corpus) as server:
        port = urlsplit(server.url).port
        assert server.url.startswith("http://127.0.0.1:")
        for headers in (
            {"Host": f"other.invalid:{port}"},
            {"Host": f"127.0.0.1.other.invalid:{port}"},
            {"Origin": "http://other.invalid"},
            {"Origin": f"http://127.0.0.1:{port + 1}"},
            {"Origin": "null"},
        ):
            assert send(server, "/sample", **headers)[0] == 403
            assert send(server, "/labels", label, **headers)[0] == 403
        assert send(server, "/labels", label, Content_Type="text/plain")[0] == 415
        assert send(server, "/labels", label, Content_Length=MAX_BODY + 1)[0] == 413
        assert send(server, "/labels", label, Content_Length="-1")[0] == 411
        assert send(server, "/../manifest.json")[0] == 404
        for fault in ({"variant_id": "x"}, {"checker": " "}, {"verdict": "correct"}, {"note": "x" * 2001}):
            assert send(server, "/labels", label | fault)[0] == 400
        assert not (corpus.path / "audit" / LABELS).exists()

        assert send(server, "/labels", label, Host=f"localhost:{port}", Origin=f"http://localhost:{port}")[0] == 200
        server.process.send_signal(signal.SIGINT)
        assert "Labels: ann 1." in server.process.stdout.read()
        assert server.process.wait() == 0


def test_checkers_are_blind_and_no_label_is_lost_to_a_kill(tmp_path):
    run = made_up_run(tmp_path / "run", sum_corpus(tmp_path / "corpus", test=3), solving(1, 1, 1, 1))
    with serving(run) as server:
        cases = send(server, "/sample")[1]["cases"]
        assert "the test says" not in json.dumps(cases)
        assert "outcome" not in json.dumps(cases)
        labels = [{"variant_id": case["variant"]["id"], "checker": "ann", "verdict": "correct"} for case in cases]
        with ThreadPoolExecutor(4) as pool:
            assert set(pool.map(lambda label: send(server, "/labels", label)[0], labels)) == {200}
        assert send(server, "/labels?checker=bo")[1] == {"checker": "bo", "labels": {}, "results": None}
        server.process.kill()
    assert audit(run).summary().labelled == {"ann": 36}
