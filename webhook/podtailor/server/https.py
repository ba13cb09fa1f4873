"""Binds the HTTPS and metrics ports, serves them, and drains them at shutdown."""

import asyncio
import os
import socket
from contextlib import AbstractAsyncContextManager, nullcontext
from types import FrameType

import prometheus_client
import uvicorn
from starlette.types import ASGIApp

from podtailor.policy.problems import InputError
from podtailor.server.connections import ConnectionLimits, ConnectionPool
from podtailor.tls.serving import ServingCertificate

BACKLOG = 2048
# A small socket buffer limits what one connection brings to a turn of the event loop. Linux allows megabytes.
RECEIVE_BYTES = 32 * 2**10
# How long to wait for requests that are still in flight when the drain ends.
GRACE_SECONDS = 5


def listen(host: str, port: int, flag: str) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        address = socket.getaddrinfo(host, port, family, socket.SOCK_STREAM)[0][4]
        listener = socket.create_server(address, family=family, backlog=BACKLOG, dualstack_ipv6=host == "::")
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, RECEIVE_BYTES)
        return listener
    except (socket.gaierror, ValueError) as error:
        raise InputError(f"can't listen on --host {host}: {error}") from error
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else error
        raise InputError(f"can't listen on --host {host} {flag} {port}: {cause}") from error


class Server(uvicorn.Server):
    """Serves both ports. After a signal it goes on for `drain_seconds`, with `Connection: close`."""

    def __init__(
        self,
        app: ASGIApp,
        certificate: ServingCertificate,
        listener: socket.socket,
        metrics_listener: socket.socket,
        *,
        drain_seconds: int = 0,
        limits: ConnectionLimits = ConnectionLimits(),  # noqa: B008 (frozen)
        workers: AbstractAsyncContextManager[object] | None = None,
    ) -> None:
        super().__init__(_config(app, limits, drain_seconds))
        self.pool = ConnectionPool(self.server_state, limits)
        self._certificate = certificate
        self._listener = listener
        self._metrics_listener = metrics_listener
        self._workers = workers or nullcontext()

    async def serve(self, sockets: list[socket.socket] | None = None) -> None:
        async with self._workers:
            await super().serve(sockets)

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        metrics = _config(prometheus_client.make_asgi_app(), self.pool.limits)
        self._tasks = [
            asyncio.create_task(
                self.pool.accept(self._listener, self.config, lambda: self._certificate.context)
            ),
            asyncio.create_task(self.pool.accept(self._metrics_listener, metrics, lambda: None)),
            asyncio.create_task(self._sweep()),
        ]
        self.servers = [_Acceptors(self._tasks)]  # type: ignore[list-item]
        self.started = True

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        # uvicorn would raise the signal again at the end, and a clean stop would look like a crash.
        self.force_exit = self.should_exit
        self.should_exit = True

    async def _sweep(self) -> None:
        while True:
            await asyncio.sleep(0.1)
            self.pool.sweep()


class _Acceptors:
    """Stands in for the `asyncio.Server` that uvicorn closes at shutdown, and stops our accept loops."""

    def __init__(self, tasks: list[asyncio.Task[None]]) -> None:
        self._tasks = tasks

    def close(self) -> None:
        for task in self._tasks:
            task.cancel()

    async def wait_closed(self) -> None:
        await asyncio.wait(self._tasks)


def _config(app: ASGIApp, limits: ConnectionLimits, drain_seconds: int = 0) -> uvicorn.Config:
    return uvicorn.Config(
        app,
        interface="asgi3",
        http="httptools",
        ws="none",
        lifespan="off",
        log_config=None,
        log_level="error",  # At a lower level, anyone who can connect could fill the log with bad requests.
        access_log=False,
        proxy_headers=False,
        server_header=False,
        date_header=False,
        timeout_keep_alive=limits.idle_seconds,
        timeout_lame_duck=drain_seconds,
        timeout_graceful_shutdown=GRACE_SECONDS,
    )
