"""What a proxy gets to see. Both the proxy and the server behind it listen on loopback."""

import os
import socketserver
import threading
from base64 import b64encode

import pytest

from formatmix.core.errors import InputError
from formatmix.models.client import transport
from formatmix.models.session import Session
from tests.models.asking import ask, configure
from tests.scripted_server import ScriptedServer

KEY = "sk-test-0123456789abcdefghij"

pytestmark = pytest.mark.usefixtures("short_pauses")


class Refusal(socketserver.StreamRequestHandler):
    def handle(self):
        self.server.heads.append(b"".join(iter(self.rfile.readline, b"\r\n")).decode())
        self.wfile.write(b"HTTP/1.1 407 Proxy Authentication Required\r\nContent-Length: 0\r\n\r\n")


@pytest.fixture
def proxy(monkeypatch):
    """Keeps the head of each request, and refuses it."""
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("TEST_KEY", KEY)
    monkeypatch.setattr(transport, "_NEVER_PROXIED", ())
    with socketserver.TCPServer(("127.0.0.1", 0), Refusal) as listener:
        listener.heads, listener.address = [], f"127.0.0.1:{listener.server_address[1]}"
        threading.Thread(target=listener.serve_forever, args=(0.01,), daemon=True).start()
        yield listener
        listener.shutdown()


@pytest.fixture
def server():
    with ScriptedServer(key=KEY) as server:
        yield server


def ask_with_key(tmp_path, url, **options):
    return ask("m", ["a"], Session(configure(tmp_path, m={"url": url, "api_key_env": "TEST_KEY", **options})))


@pytest.mark.parametrize("batch", [False, True])
@pytest.mark.parametrize("scheme", ["http://", ""])
def test_the_key_is_not_in_the_request_for_a_tunnel(tmp_path, monkeypatch, proxy, server, scheme, batch):
    monkeypatch.setenv("HTTPS_PROXY", scheme + proxy.address)
    monkeypatch.setattr("formatmix.models.batch.model.SECONDS_OF_QUIET", 0.001)
    with pytest.raises(InputError, match=r"the proxy .*407"):
        ask_with_key(tmp_path, server.url.replace("http:", "https:"), batch=batch)
    assert proxy.heads
    for head in proxy.heads:
        assert head.startswith(f"CONNECT 127.0.0.1:{server.port} ")
        assert KEY not in head and "authorization" not in head.lower()


def test_the_proxy_gets_its_own_password_and_not_the_servers(monkeypatch, proxy, server):
    monkeypatch.setenv("HTTPS_PROXY", f"me:for-the-proxy@{proxy.address}")
    with pytest.raises(InputError) as caught:
        ask(server.spec().replace("http://", "https://me:for-the-server@") + f"?key={KEY}", ["a"])
    assert f"Proxy-Authorization: Basic {b64encode(b'me:for-the-proxy').decode()}" in proxy.heads[0]
    assert b64encode(b"me:for-the-server").decode() not in proxy.heads[0] and KEY not in proxy.heads[0]
    assert "for-the-proxy" not in str(caught.value)


def test_a_plain_request_keeps_its_key_for_the_server(tmp_path, monkeypatch, proxy, server):
    monkeypatch.setenv("HTTP_PROXY", proxy.address)
    with pytest.raises(InputError):
        ask_with_key(tmp_path, server.url)
    assert f"\nAuthorization: Bearer {KEY}" in proxy.heads[0]
    assert "Proxy-Authorization" not in proxy.heads[0]


@pytest.mark.parametrize("exempt", ["127.0.0.1", "127.0.0.1:{port}", "localhost, 127.0.0.0/8", "*"])
def test_no_proxy_keeps_the_request_from_the_proxy(tmp_path, monkeypatch, proxy, server, exempt):
    monkeypatch.setenv("HTTP_PROXY", proxy.address)
    monkeypatch.setenv("NO_PROXY", exempt.format(port=server.port))
    assert ask_with_key(tmp_path, server.url) == ["text"]
    assert not proxy.heads


def test_a_proxy_of_another_kind_is_refused_without_its_password(tmp_path, monkeypatch, proxy, server):
    monkeypatch.setenv("HTTP_PROXY", f"socks5://me:for-the-proxy@{proxy.address}")
    with pytest.raises(InputError, match="HTTP_PROXY must have the form") as caught:
        ask_with_key(tmp_path, server.url)
    assert "for-the-proxy" not in str(caught.value)
    assert not proxy.heads and not server.requests
