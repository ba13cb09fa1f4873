"""A small server in front of a real Prometheus, which can play a gateway, a login page or a slow proxy."""

import ssl
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import NamedTuple

import httpx


class Answer(NamedTuple):
    status: int
    body: bytes | Iterable[bytes]
    headers: tuple[tuple[str, str], ...] = ()


class ProxiedRequest(NamedTuple):
    headers: Message
    body: bytes
    forward: Callable[[], Answer]  # asks the real Prometheus


@contextmanager
def proxy_to(
    url: str, respond: Callable[[ProxiedRequest], Answer], tls: tuple[Path, Path] | None = None
) -> Iterator[str]:
    """Yield the URL of a server on loopback that answers each request with `respond`."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            body = self.rfile.read(int(self.headers["Content-Length"]))

            def forward() -> Answer:
                real = client.post(
                    self.path, content=body, headers={"Content-Type": self.headers["Content-Type"]}
                )
                return Answer(real.status_code, real.content)

            answer = respond(ProxiedRequest(self.headers, body, forward))
            with suppress(OSError):  # The client may have given up.
                self.send_response(answer.status)
                for header in answer.headers:
                    self.send_header(*header)
                self.end_headers()
                for chunk in [answer.body] if isinstance(answer.body, bytes) else answer.body:
                    self.wfile.write(chunk)

        def log_message(self, *_: object) -> None:
            pass

    with (
        httpx.Client(base_url=url, timeout=60) as client,
        ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server,
    ):
        server.daemon_threads = False  # Closing then waits for the requests that still need `client`.
        if tls:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*tls)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
