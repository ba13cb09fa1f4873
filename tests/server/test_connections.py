"""Clients that stall, against the real server with small limits."""

import socket
import ssl
import threading
from contextlib import ExitStack, suppress

import httpx
import pytest
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from podtailor.server import pacing
from podtailor.server.connections import ConnectionLimits
from podtailor.server.https import Server, listen
from podtailor.tls.authority import Authority, write_certificates
from podtailor.tls.serving import ServingCertificate
from tests.support.waiting import PATIENCE_SECONDS, wait_until

AUTHORITY = Authority.create(3_600)
TRUST = ssl.create_default_context(cadata=write_certificates([AUTHORITY.certificate]).decode())
NEVER = {"handshake_seconds": 3_600, "request_seconds": 3_600, "idle_seconds": 3_600}

# What the client sends after its handshake (None: it never shakes hands), and the limit that ends it.
STALLS = {
    "handshake": (None, "handshake_seconds"),
    "unused": (b"", "idle_seconds"),
    "headers": (b"POST / HTTP/1.1\r\nhost: x\r\n", "request_seconds"),
    "body": (b"POST / HTTP/1.1\r\ncontent-length: 9\r\n\r\nhalf", "request_seconds"),
    "idle": (b"GET / HTTP/1.1\r\n\r\n", "idle_seconds"),
}


async def count_bytes(scope, receive, send):
    with suppress(ClientDisconnect):
        await Response(str(len(await Request(scope, receive).body())))(scope, receive, send)


class Running:
    def __init__(self, stack, **limits):
        self._stack = stack
        listeners = [stack.enter_context(listen("127.0.0.1", 0, "--port")) for _ in range(2)]
        self.address = listeners[0].getsockname()
        certificate = ServingCertificate(AUTHORITY.issue(["127.0.0.1"], 3_600))
        self.server = Server(
            count_bytes, certificate, *listeners, limits=ConnectionLimits(**{**NEVER, **limits})
        )
        thread = threading.Thread(target=self.server.run, daemon=True)
        thread.start()
        stack.callback(thread.join)
        stack.callback(setattr, self.server, "should_exit", True)

    def stall(self, sent):
        client = self._stack.enter_context(socket.create_connection(self.address, PATIENCE_SECONDS))
        # Otherwise the kernel may keep the end of what is sent until the next write.
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if sent is not None:
            client = self._stack.enter_context(TRUST.wrap_socket(client, server_hostname="127.0.0.1"))
            with suppress(OSError):
                client.sendall(sent)
        return client

    def post(self, body):
        url = f"https://127.0.0.1:{self.address[1]}/"
        return httpx.post(url, content=body, verify=TRUST, trust_env=False, timeout=PATIENCE_SECONDS).text


@pytest.fixture
def start():
    with ExitStack() as stack:
        yield lambda **limits: Running(stack, **limits)


def is_hung_up_on(client):
    try:
        while client.recv(65_536):
            pass
    except OSError as error:
        return not isinstance(error, TimeoutError)
    return True


@pytest.mark.parametrize("stall", STALLS)
def test_a_stalled_connection_is_closed_when_its_time_is_up(start, stall):
    sent, limit = STALLS[stall]
    running = start(**{limit: 0.3})
    assert is_hung_up_on(running.stall(sent))
    wait_until(lambda: not running.server.pool.open, "an empty pool")


@pytest.mark.parametrize("stall", STALLS)
def test_a_full_pool_drops_the_longest_waiting_and_serves_the_newcomer(start, stall):
    running = start(connections=5)
    stalled = [running.stall(STALLS[stall][0]) for _ in range(20)]
    assert running.post(b"abc") == "3"
    assert all(map(is_hung_up_on, stalled[:10]))
    assert len(running.server.pool.open) <= 5


def test_endless_headers_are_cut_off(start):
    assert is_hung_up_on(start().stall(b"GET / HTTP/1.1\r\nx: " + b"y" * 200_000))


def test_endless_pipelined_requests_are_cut_off(start):
    assert is_hung_up_on(start().stall(b"GET / HTTP/1.1\r\n\r\n" * 100_000))


def test_finished_requests_do_not_count_against_the_limits(start):
    client = start().stall(b"")
    for _ in range(20):
        client.sendall(b"POST / HTTP/1.1\r\ncontent-length: 50000\r\n\r\n" + b"x" * 50_000)
        answer = b""
        while not answer.endswith(b"50000"):
            answer += client.recv(1_000) or pytest.fail("the connection was closed")
        assert answer.startswith(b"HTTP/1.1 200")


def test_a_large_body_is_read_on_only_in_its_turn(start, monkeypatch):
    running, size = start(), pacing.PACED_BYTES + 1_000
    with monkeypatch.context() as no_turns:
        no_turns.setattr(pacing, "READERS_PER_TURN", 0)
        client = running.stall(b"POST / HTTP/1.1\r\ncontent-length: %d\r\n\r\n" % size + b"x" * (size - 1))
        # Each small request takes the event loop round often enough to read whatever it is willing to.
        assert [running.post(b"abc"), running.post(b"abc")] == ["3", "3"]
        client.sendall(b"x")
        assert running.post(b"abc") == "3"
        client.settimeout(0.05)
        with pytest.raises(TimeoutError):
            client.recv(1_000)
    client.settimeout(PATIENCE_SECONDS)
    assert client.recv(1_000).startswith(b"HTTP/1.1 200")


def test_plain_http_on_the_tls_port_leaves_nothing_behind(start, caplog):
    running = start()
    client = running.stall(None)
    client.sendall(b"GET / HTTP/1.1\r\n\r\n")
    assert is_hung_up_on(client)
    wait_until(lambda: not running.server.pool.open, "an empty pool")
    assert caplog.messages == []
