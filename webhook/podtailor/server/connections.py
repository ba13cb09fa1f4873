"""Accepts connections, and makes sure that slow or idle ones can't crowd out the rest.

uvicorn times only the gap between requests, and learns of a connection only after its TLS handshake.
So podtailor has its own accept loop, which also gives each new connection the current certificate.
"""

import asyncio
import logging
import socket
import ssl
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import cast

from uvicorn import Config
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol
from uvicorn.server import ServerState

from podtailor.server.pacing import PACED_BYTES, PacedFlow, Pacer

log = logging.getLogger(__name__)

# A wide map task opens hundreds of connections at once, and each costs the loop about a millisecond.
ACCEPTS_PER_TURN = 12


@dataclass(frozen=True)
class ConnectionLimits:
    # An API server holds one connection for each request in flight: 200 writes by default.
    connections: int = 1000
    handshake_seconds: float = 10
    # No API server waits longer than this for a webhook.
    request_seconds: float = 30
    # Longer than the API server's 90 s, so that it never sends on a connection that we are closing.
    idle_seconds: int = 120
    # Requests that are pipelined behind another count toward this too. FairQueue limits the bodies.
    header_bytes: int = 64 * 2**10


class _OneWrite:
    """Sends a response's headers and body in one write, which saves a TLS record and a system call."""

    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport, self._head = transport, b""
        self.close, self.is_closing = transport.close, transport.is_closing

    def write(self, data: bytes) -> None:
        if not self._head and data.startswith(b"HTTP/1.1 200"):
            self._head = data
        else:
            self._transport.write(self._head + data)
            self._head = b""


class Connection(HttpToolsProtocol):
    """uvicorn's HTTP protocol, with a deadline for each phase and a limit on buffered headers."""

    def __init__(self, config: Config, state: ServerState, pool: "ConnectionPool") -> None:
        super().__init__(config, state, app_state={})
        self._pool = pool
        self._limits = pool.limits
        self._in_headers = False
        self._set_deadline(self._limits.handshake_seconds)
        self._buffered = self._unpaced = 0

    def open(self, client: socket.socket, tls: ssl.SSLContext | None) -> None:
        async def shake_hands() -> None:
            with suppress(OSError):  # A failed handshake isn't logged, since port scans would fill the log.
                client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                await self.loop.connect_accepted_socket(lambda: self, client, ssl=tls)

        # This is a callback because a task that is cancelled before it starts never reaches a `finally`.
        def close_if_failed(_: object) -> None:
            if self.transport is None:
                self._pool.open.discard(self)
                client.close()

        self._pool.open.add(self)
        self._opening = self.loop.create_task(shake_hands())
        self._opening.add_done_callback(close_if_failed)

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        if hasattr(transport, "set_read_buffer_limits"):  # TLS reads 256 KiB ahead of a paused connection.
            transport.set_read_buffer_limits(PACED_BYTES)
        self.flow = PacedFlow(transport, self._pool.pacer)
        # Go's client pools spare connections without using them.
        self._set_deadline(self._limits.idle_seconds)

    def connection_lost(self, exc: Exception | None) -> None:
        self._pool.open.discard(self)
        self._unset_keepalive_if_required()  # After a reset, uvicorn's timer would keep us in memory.
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        if self._in_headers or self.pipeline:
            self._buffered += len(data)
            if self._buffered > self._limits.header_bytes:
                self.drop()

    def on_message_begin(self) -> None:
        super().on_message_begin()
        self._in_headers, self._unpaced = True, 0
        self._set_deadline(self._limits.request_seconds)

    def on_headers_complete(self) -> None:
        self._in_headers = False
        super().on_headers_complete()
        if self.cycle and self.scope["method"] == "POST":
            self.cycle.transport = cast(asyncio.Transport, _OneWrite(self.transport))

    def on_body(self, body: bytes) -> None:
        super().on_body(body)
        self._unpaced += len(body)
        if self._unpaced > PACED_BYTES:  # Pace a refused body too, which uvicorn reads to discard.
            self._unpaced = 0
            self.flow.pause_reading()
            self.flow.resume_reading()

    def on_response_complete(self) -> None:
        if self.pipeline or self._in_headers:
            super().on_response_complete()
        else:  # Skip uvicorn's keep-alive timer, since `ConnectionPool.sweep` ends idle connections.
            self._buffered = 0
            self._set_deadline(self._limits.idle_seconds)
            self.flow.resume_reading()

    def shutdown(self) -> None:
        super().shutdown()
        if self.transport.is_closing():  # TLS waits for a close_notify, which an idle peer never sends.
            self.loop.call_later(0.25, self.drop)

    def drop(self) -> None:
        self._pool.open.discard(self)
        self._opening.cancel()
        if self.transport is not None:
            self.transport.abort()

    def _set_deadline(self, seconds: float) -> None:
        self.waiting_since = time.monotonic()
        self.due = self.waiting_since + seconds


class ConnectionPool:
    """Every connection of the process, from the moment that it is accepted."""

    def __init__(self, state: ServerState, limits: ConnectionLimits) -> None:
        self.limits = limits
        self.open: set[Connection] = set()
        self.pacer = Pacer()
        self._state = state

    async def accept(
        self, listener: socket.socket, config: Config, tls: Callable[[], ssl.SSLContext | None]
    ) -> None:
        with listener:
            listener.setblocking(False)
            while True:
                for client in await self._next_clients(listener):
                    if len(self.open) >= self.limits.connections:
                        self._drop_longest_waiting()
                    Connection(config, self._state, self).open(client, tls())
                await asyncio.sleep(0)  # Let requests run during a flood of new connections.

    def sweep(self) -> None:
        """Drop the overdue connections. Doing so periodically costs less than a timer for each request."""
        now = time.monotonic()
        for connection in [connection for connection in self.open if connection.due < now]:
            connection.drop()

    async def _next_clients(self, listener: socket.socket) -> list[socket.socket]:
        clients: list[socket.socket] = []
        try:
            clients.append((await asyncio.get_running_loop().sock_accept(listener))[0])
            while len(clients) < ACCEPTS_PER_TURN:
                clients.append(listener.accept()[0])
        except BlockingIOError:
            pass
        except OSError as error:  # Out of file descriptors, most likely.
            log.warning("can't accept a connection", extra={"cause": str(error)})
            self._drop_longest_waiting()
            await asyncio.sleep(0.01)
        return clients

    def _drop_longest_waiting(self) -> None:
        # Refusing the newcomer instead would let whoever fills the pool lock the API server out.
        if self.open:
            min(self.open, key=lambda connection: connection.waiting_since).drop()
