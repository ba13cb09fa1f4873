"""What is not the author's fault is a 429 inside a 200, on which Flyte waits."""

import asyncio
import json
import threading

import pytest

from podtailor.policy.catalog.catalog import Catalog
from podtailor.server.admission import Admission
from podtailor.server.calls import Call
from tests.engine.builders import NAMESPACE, pod_template, policy, task_pod
from tests.server.test_routes import review

KNOWN = {"kind": "Namespace", "metadata": {"name": NAMESPACE}}


def response(catalog, pod, read_missing=None, audit=False, **codes):
    body = json.dumps(review(pod)).encode()
    return json.loads(asyncio.run(Admission(catalog, read_missing, **codes).mutate(Call(body), audit)))[
        "response"
    ]


def failure_of(answer):
    assert (answer["uid"], answer["allowed"]) == ("u-1", False)
    assert (answer["status"]["code"], answer["status"]["reason"]) == (429, "TooManyRequests")
    return answer["status"]["message"]


def test_an_invalid_policy_is_named():
    catalog = Catalog()
    catalog.put(policy({"rule": []}))
    answer = response(catalog, task_pod())
    assert "TailorPolicy/local@1 is invalid: spec.rule" in failure_of(answer)
    assert "details" not in answer["status"]  # a second's wait won't fix it


def test_a_crash_is_logged_and_shows_no_traceback(monkeypatch, caplog):
    monkeypatch.setattr("podtailor.server.admission.admit", lambda *_, **__: {}["bug"])
    assert (
        failure_of(response(Catalog(), task_pod())) == "podtailor failed on this pod; its log has the cause"
    )
    assert "KeyError" in caplog.text
    assert response(Catalog(), task_pod(), audit=True)["allowed"]


def unreachable(*_):
    raise OSError("no route")


def test_a_failed_read_is_not_a_denial_and_may_be_tried_again_in_a_second():
    answer = response(Catalog(), task_pod(), unreachable)
    assert "no route" in failure_of(answer)
    assert answer["status"]["details"] == {"retryAfterSeconds": 1}


def test_the_failure_code_can_be_500():
    status = response(Catalog(), task_pod(), unreachable, failure_code=500)["status"]
    assert (status["code"], status["reason"], status.get("details")) == (500, "InternalError", None)


def test_pods_with_the_same_miss_share_one_read():
    reads, all_sent = [], threading.Event()

    def read(*miss):
        reads.append(miss)
        all_sent.wait()

    async def send_many():
        admission, body = Admission(Catalog(), read), json.dumps(review(task_pod())).encode()
        answers = asyncio.gather(*(admission.mutate(Call(body)) for _ in range(5)))
        await asyncio.sleep(0)
        all_sent.set()
        return await answers

    assert all(json.loads(answer)["response"]["allowed"] for answer in asyncio.run(send_many()))
    assert reads == [(NAMESPACE, ())]


@pytest.mark.parametrize(("name", "is_allowed"), [("new", True), ("other", False)])
def test_only_a_miss_causes_a_read_and_the_pod_is_then_decided_again(name, is_allowed):
    catalog, reads = Catalog(), []
    catalog.put(KNOWN)

    def read(namespace, templates):
        reads.append((namespace, list(templates)))
        catalog.put(pod_template("new", {}))

    assert response(catalog, task_pod(), read)["allowed"]
    assert response(catalog, task_pod({"template": name}), read)["allowed"] is is_allowed
    assert reads == [(NAMESPACE, [name])]
