"""What is not the author's fault is a 429 inside a 200, on which Flyte waits."""

import asyncio
import json
import threading
import time

import pytest

from podtailor.policy.catalog.catalog import Catalog
from podtailor.server.answers import Route
from podtailor.server.calls import Call
from podtailor.server.fair_queue import TURN_SECONDS
from tests.engine.builders import NAMESPACE, pod_template, policy, task_pod
from tests.server.reviews import admission_of, response, review
from tests.support.jobs import ray_job

KNOWN = {"kind": "Namespace", "metadata": {"name": NAMESPACE}}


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
    monkeypatch.setattr("podtailor.server.answers.admit", lambda *_, **__: {}["bug"])
    assert (
        failure_of(response(Catalog(), task_pod())) == "podtailor failed on this pod; its log has the cause"
    )
    assert caplog.records[0].exception == "KeyError"
    assert response(Catalog(), task_pod(), route=Route.AUDIT)["allowed"]


def test_a_crash_in_the_catalog_is_a_429_too(monkeypatch):
    monkeypatch.setattr(Catalog, "settings_for", lambda *_: {}["bug"])
    assert "its log has the cause" in failure_of(response(Catalog(), task_pod()))


def test_a_namespace_pays_for_looking_up_its_settings_out_of_its_own_turn(monkeypatch):
    order, look_up = [], Catalog.settings_for

    def slow_for_one(catalog, namespace, outline):
        order.append(namespace)
        time.sleep(2 * TURN_SECONDS if namespace == "slow" else 0)
        return look_up(catalog, namespace, outline)

    async def send(*namespaces):
        admission = admission_of(Catalog())
        bodies = [json.dumps(review(task_pod(), namespace=name)).encode() for name in namespaces]
        await asyncio.gather(*(admission.answer(Call(body), Route.MUTATE) for body in bodies))

    monkeypatch.setattr(Catalog, "settings_for", slow_for_one)
    asyncio.run(send("slow", "slow", "slow", "other"))
    assert order.index("other") < order.index("slow", order.index("slow") + 1)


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
        admission, body = admission_of(Catalog(), read), json.dumps(review(task_pod())).encode()
        answers = asyncio.gather(*(admission.answer(Call(body), Route.MUTATE) for _ in range(5)))
        while admission.queue.queued_bytes < 5 * len(body):
            await asyncio.sleep(0)
        await asyncio.sleep(0)
        all_sent.set()
        return await answers

    assert all(json.loads(answer)["response"]["allowed"] for answer in asyncio.run(send_many()))
    assert reads == [(NAMESPACE, ())]


@pytest.mark.parametrize("asking", [task_pod, ray_job])
@pytest.mark.parametrize(("name", "is_allowed"), [("new", True), ("other", False)])
def test_only_a_miss_causes_a_read_and_the_object_is_then_decided_again(asking, name, is_allowed):
    catalog, reads = Catalog(), []
    catalog.put(KNOWN)

    def read(namespace, templates):
        reads.append((namespace, list(templates)))
        catalog.put(pod_template("new", {}))

    assert response(catalog, asking({}), read)["allowed"]
    assert response(catalog, asking({"template": name}), read)["allowed"] is is_allowed
    assert reads == [(NAMESPACE, [name])]
