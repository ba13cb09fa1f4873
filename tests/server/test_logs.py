"""A standard error that is unread, closed or full costs log lines, and never a decision."""

import json
import subprocess
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest

from podtailor.server.logs import MAX_PENDING_BYTES
from tests.engine.builders import task_pod
from tests.server.reviews import review
from tests.support.metrics import Scrape
from tests.support.process import free_port
from tests.support.server import PODTAILOR, clean_environment
from tests.support.waiting import wait_until

# Each is denied with a long message, which is logged.
DENIED = review(task_pod({f"{'x' * 50}{n}": "1" for n in range(20)}))


@contextmanager
def serving(stderr, *prefix):
    port, metrics_port = free_port(), free_port()
    command = [*prefix, PODTAILOR, "serve", f"--port={port}", f"--metrics-port={metrics_port}"]
    options = {"base_url": f"https://127.0.0.1:{port}", "verify": False, "trust_env": False, "timeout": 60}

    def dropped():
        return Scrape.of(f"http://127.0.0.1:{metrics_port}/metrics").value(
            "podtailor_log_lines_dropped_total"
        )

    with (
        subprocess.Popen(command, stderr=stderr, env=clean_environment()) as child,
        httpx.Client(**options) as http,
    ):
        try:
            wait_until(lambda: http.get("/readyz").is_success, "readiness", ignoring=(httpx.TransportError,))
            yield child, http, dropped
            child.terminate()
            assert child.wait(60) == 0
        finally:
            child.kill()


def deny(http, count=1):
    """The length of the last message."""
    for _ in range(count):
        status = http.post("/mutate", json=DENIED).json()["response"]["status"]
        assert status["code"] == 403
    return len(status["message"])


def test_an_unread_pipe_blocks_neither_reviews_nor_the_exit():
    with serving(subprocess.PIPE) as (_, http, dropped):
        for _ in range(3 * MAX_PENDING_BYTES // deny(http) // 200):
            deny(http, 200)
            if dropped():
                break
        assert dropped() > 0


def test_a_closed_pipe_fails_no_review():
    with serving(subprocess.PIPE) as (child, http, dropped):
        child.stderr.close()
        deny(http, 3)
        wait_until(lambda: dropped() >= 3, "the lines to be counted")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
@pytest.mark.parametrize("redirection", ["2>/dev/full", "2>&-"], ids=["a full disk", "no standard error"])
def test_a_sink_that_takes_nothing_from_the_start_fails_no_review(redirection):
    with serving(None, "sh", "-c", f'exec "$@" {redirection}', "sh") as (_, http, dropped):
        deny(http, 3)
        wait_until(lambda: dropped() >= 4, "the lines to be counted")


def test_every_line_is_written_by_the_time_the_process_ends(tmp_path):
    with (tmp_path / "log").open("wb") as file, serving(file) as (_, http, _):
        deny(http, 50)
    messages = [json.loads(line)["message"] for line in (tmp_path / "log").read_text().splitlines()]
    assert (messages.count("decision"), messages[-1]) == (50, "stopped")
