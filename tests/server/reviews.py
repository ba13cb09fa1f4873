"""Making reviews, and getting their answers from a real server or from one in this process."""

import asyncio
import base64
import json

import jsonpatch

from podtailor.server.admission import Admission
from podtailor.server.answers import Refusals, Route
from podtailor.server.calls import Call
from podtailor.server.fair_queue import FairQueue
from podtailor.server.worker_pool import WorkerPool
from tests.engine.builders import NAMESPACE
from tests.support.waiting import wait_until


def review(obj, **changes):
    kind = {
        "group": obj.get("apiVersion", "").rpartition("/")[0],
        "version": "v1",
        "kind": obj.get("kind", "Pod"),
    }
    request = {"uid": "u-1", "kind": kind, "operation": "CREATE", "namespace": NAMESPACE, "object": obj}
    return {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request | changes}


def answer(server, body, route="/mutate"):
    reply = server.http.post(route, json=body).raise_for_status().json()
    assert (reply["apiVersion"], reply["kind"]) == ("admission.k8s.io/v1", "AdmissionReview")
    assert reply["response"]["uid"] == body["request"]["uid"]
    return reply["response"]


def logged(server, uid):
    def lines():
        whole = server.logs.split("\n")[:-1]
        return [line for line in map(json.loads, whole) if line.get("uid") == uid]

    wait_until(lines, "the log line")
    return lines()


def patched(obj, response):
    """The object as the API server would go on with it."""
    assert response["allowed"], response
    return jsonpatch.apply_patch(obj, json.loads(base64.b64decode(response.get("patch", "")) or "[]"))


def admission_of(catalog, read_missing=None, workers=None, failures=None, **refusals):
    return Admission(
        catalog, FairQueue(workers or WorkerPool()), Refusals(**refusals), read_missing, failures
    )


def response(catalog, obj, read_missing=None, route=Route.MUTATE, request=None, **refusals):
    """The answer of a replica in this process. `request` changes the review."""

    async def ask():
        workers = WorkerPool()  # Never entered, so a process starts only if the review needs one.
        body = json.dumps(review(obj, **(request or {}))).encode()
        try:
            return await admission_of(catalog, read_missing, workers, **refusals).answer(Call(body), route)
        finally:
            await workers.__aexit__()

    return json.loads(asyncio.run(ask()))["response"]
