"""Each limit is refused within a second, and no pod within them stalls a replica or exhausts its memory."""

import resource
import socket
import time
from contextlib import ExitStack

import orjson

from benchmarks import extremes
from benchmarks.bystander import bystander
from benchmarks.contestants import NAMESPACE, wait_for_workers
from benchmarks.memory import PeakMemory
from benchmarks.tls import client_context
from benchmarks.workload import flyte_pod, review, tailor_policy
from tests.engine.builders import policy
from tests.support.server import Server

PATIENCE_SECONDS = 1
MEMORY_CAP_MIB = 512  # the chart's limit
STALLED_CONNECTIONS = 2_000  # twice what a replica keeps
POLICIES = [policy(extremes.POLICY, namespace=extremes.NAMESPACE), tailor_policy(NAMESPACE)]
ORDINARY = orjson.dumps(review(flyte_pod(0), NAMESPACE))


def report(name: str, seconds: float, others: list[float], peak: float, is_right: bool) -> bool:
    holds = is_right and max(others) <= PATIENCE_SECONDS and peak <= MEMORY_CAP_MIB
    figures = f"{seconds * 1000:>8.0f}{max(others) * 1000:>10.0f}{peak:>10.0f}"
    print(f"  {name:<40}{figures}{'' if holds else '  BROKEN'}", flush=True)
    return holds


def try_review(name: str, body: bytes, refusal: str | None = None) -> bool:
    """On a replica of its own, so that the peak of memory is this review's."""
    with Server(POLICIES) as server:
        wait_for_workers(server)
        with PeakMemory(server.process.pid) as memory, bystander(server.port, ORDINARY) as others:
            started = time.perf_counter()
            reply = server.http.post("/mutate", content=body)
            seconds = time.perf_counter() - started
        if refusal:
            is_right = (
                refusal in reply.text and '"allowed":true' not in reply.text and seconds <= PATIENCE_SECONDS
            )
        else:
            is_right = reply.is_success and '"code":429' not in reply.text
        return report(name, seconds, others, memory.mebibytes, is_right)


def try_stalling(name: str, opening: bytes | None) -> bool:
    """With no `opening`, the connections never start their handshake."""
    tls = client_context()
    with Server(POLICIES) as server, ExitStack() as held:
        started = time.perf_counter()
        with PeakMemory(server.process.pid) as memory, bystander(server.port, ORDINARY) as others:
            for _ in range(STALLED_CONNECTIONS):
                connection = held.enter_context(socket.create_connection(("127.0.0.1", server.port), 10))
                if opening is not None:
                    held.enter_context(tls.wrap_socket(connection)).sendall(opening)
        return report(name, time.perf_counter() - started, others, memory.mebibytes, True)


def main() -> None:
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    columns = f"{'ms':>8}{'others ms':>10}{'peak MiB':>10}"
    print(f"{'Beyond a limit':<42}{columns}")
    verdicts = [try_review(*case) for case in extremes.beyond()]
    print(f"{'Within the limits':<42}{columns}")
    verdicts += [try_review(*case) for case in extremes.within()]
    print(f"{f'{STALLED_CONNECTIONS:,} connections that stall':<42}{columns}")
    unfinished = b"POST /mutate HTTP/1.1\r\nhost: x\r\ncontent-length: 9999\r\n\r\n{"
    for name, opening in (("before the handshake", None), ("idle", b""), ("in mid-body", unfinished)):
        verdicts.append(try_stalling(name, opening))
    raise SystemExit(not all(verdicts))


if __name__ == "__main__":
    main()
