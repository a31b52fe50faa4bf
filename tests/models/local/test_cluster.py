import asyncio
import ipaddress
import select
import socket
from importlib.util import find_spec

import psutil
import pytest

from formatmix.models.local import open_local
from formatmix.models.protocol import Request
from tests.tiny_models import save_tiny_model

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(find_spec("ray") is None, reason="needs formatmix[ray]"),
    pytest.mark.filterwarnings("ignore::DeprecationWarning:ray"),
]

REQUESTS = [Request(f"Question {item}: what is it?\nEnding {ending}", 150) for item in range(20) for ending in range(4)]


@pytest.fixture
def proxy(monkeypatch):
    """A socket that stands in for every other host, and passes nothing on."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        for spell in (str.lower, str.upper):
            monkeypatch.setenv(spell("no_proxy"), "127.0.0.1,localhost")
            for name in ("http_proxy", "https_proxy"):
                monkeypatch.setenv(spell(name), f"http://127.0.0.1:{server.getsockname()[1]}")
        yield server


def workers():
    return [child for child in psutil.Process().children(recursive=True) if "MapWorker" in title(child)]


def title(process):
    try:
        return " ".join(process.cmdline())
    except psutil.Error:
        return ""


def listening_addresses():
    children = psutil.Process().children(recursive=True)
    pids = {child.pid for child in children}
    ends = [end for end in psutil.net_connections() if end.pid in pids and end.status == "LISTEN"]
    return {ipaddress.ip_address(end.laddr.ip.removeprefix("::ffff:")) for end in ends}


def test_two_workers_with_one_killed_half_way_equal_one_process(tmp_path, monkeypatch, capfd, proxy):
    monkeypatch.setenv("RAY_OVERRIDE_RESOURCES", '{"CPU": 2}')
    folder = save_tiny_model(tmp_path / "model")
    capfd.readouterr()

    async def ask_all(ray):
        model = open_local(folder, name="tiny", device="cpu", dtype="float32", ray=ray)
        try:
            asked = [asyncio.ensure_future(model.ask(request)) for request in REQUESTS]
            if ray:
                for count, reply in enumerate(asyncio.as_completed(asked), 1):
                    await reply
                    if count == len(asked) // 2:
                        break
                victim, _survivor = workers()
                victim.kill()
                assert not all(reply.done() for reply in asked)
                assert {address.is_loopback for address in listening_addresses()} == {True}
            return await asyncio.gather(*asked)
        finally:
            await model.close()

    expected = asyncio.run(ask_all(None))
    assert len({reply.text for reply in expected}) > 40
    assert asyncio.run(ask_all("local")) == expected
    out, err = capfd.readouterr()
    assert out == "" and "A worker died" in err
    assert not select.select([proxy], [], [], 0)[0], "Ray tried to reach another host"
