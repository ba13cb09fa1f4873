"""What a real server answers, counts and logs when one namespace fills its queue."""

import json
import socket
import ssl
from contextlib import ExitStack

import pytest

from podtailor.server.fair_queue import MAX_QUEUED_BYTES
from tests.engine.builders import policy, task_pod
from tests.server.reviews import logged
from tests.support.metrics import Scrape
from tests.support.server import Server
from tests.support.waiting import wait_until

MIB = 2**20
UNFINISHED = MIB - 100


def body(obj, namespace, uid, size):
    request = {"uid": uid, "kind": {"kind": obj["kind"]}, "operation": "CREATE", "namespace": namespace}
    review = {
        "apiVersion": "admission.k8s.io/v1",
        "kind": "AdmissionReview",
        "request": request | {"object": obj},
    }
    return json.dumps(review).encode().ljust(size)


def queued(server):
    return Scrape.of(server.metrics_url).value("podtailor_queued_bytes")


@pytest.fixture(scope="module")
def server():
    with Server() as running:
        yield running


@pytest.fixture
def full(server):
    """The namespace `flood` has filled the queue with bodies that never finish."""
    trust = ssl.create_default_context(cadata=server.authority.cert.decode())
    head = b"POST /mutate HTTP/1.1\r\ncontent-length: %d\r\n\r\n" % MIB
    count = MAX_QUEUED_BYTES // MIB
    with ExitStack() as stack:
        for _ in range(count):
            plain = socket.create_connection(("127.0.0.1", server.port))
            client = stack.enter_context(trust.wrap_socket(plain, server_hostname="127.0.0.1"))
            client.sendall(head + body({"kind": "Pod"}, "flood", "held", UNFINISHED))
        wait_until(lambda: queued(server) == count * UNFINISHED, "a full queue")
        yield server
    wait_until(lambda: queued(server) == 0, "an empty queue, now that the callers have gone")


@pytest.mark.parametrize("route", ["mutate", "validate"])
def test_the_flooding_namespace_gets_a_429_a_metric_and_a_log_line(full, route):
    obj = task_pod() | {"kind": "Pod"} if route == "mutate" else policy({})
    counter = {"route": route, "cause": "queue_full"}
    before = Scrape.of(full.metrics_url).value("podtailor_shed_reviews_total", **counter)

    response = full.http.post(f"/{route}", content=body(obj, "flood", route, 3 * MIB)).json()["response"]

    assert (response["uid"], response["allowed"]) == (route, False)
    assert response["status"] == {
        "status": "Failure",
        "code": 429,
        "reason": "TooManyRequests",
        "message": "podtailor has too much work queued for namespace flood; try again",
        "details": {"retryAfterSeconds": 1},
    }
    assert Scrape.of(full.metrics_url).value("podtailor_shed_reviews_total", **counter) == before + 1
    [line] = logged(full, route)
    assert line.items() >= {"message": "review shed", "namespace": "flood", "cause": "queue_full"}.items()


@pytest.mark.parametrize(
    ("route", "namespace", "size", "warnings"),
    [("audit", "flood", 3 * MIB, 1), ("mutate", "other", 3 * MIB, 0), ("mutate", "flood", 100_000, 0)],
    ids=["an audited pod", "another namespace's", "a smaller one of the same namespace"],
)
def test_these_are_still_allowed(full, route, namespace, size, warnings):
    sent = body(task_pod() | {"kind": "Pod"}, namespace, "allowed", size)
    response = full.http.post(f"/{route}", content=sent).json()["response"]
    assert (response["allowed"], len(response.get("warnings", []))) == (True, warnings)
