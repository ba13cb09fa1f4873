"""A replica's side of Hold: taking the marks off, leaving them on, and judging a held object's deletion."""

import json

import psutil
import pytest

from podtailor.policy import held
from podtailor.policy.catalog.catalog import Catalog
from podtailor.policy.flyte import HELD
from podtailor.server.answers import Route
from podtailor.server.calls import SMALL_BYTES, Call, ShedCause
from tests.engine.builders import policy, task_pod
from tests.policy.test_held import FLYTE_1, FLYTE_2, OPERATOR
from tests.server.reviews import admission_of, answer, logged, patched, response, review
from tests.support.attempts import flyte2_pod
from tests.support.jobs import ray_job
from tests.support.objects import make_namespace
from tests.support.server import Server
from tests.support.waiting import wait_until


def marked(obj, owner=FLYTE_2, gate=True):
    """The object as the chart's MutatingAdmissionPolicy leaves it."""
    obj = json.loads(json.dumps(obj))
    obj["metadata"].setdefault("labels", {})[HELD] = "true"
    obj["metadata"]["ownerReferences"] = [owner]
    if gate and obj["kind"] == "Pod":
        obj["spec"].setdefault("schedulingGates", []).append({"name": HELD})
    return obj


def catalog_of(*objects):
    catalog = Catalog()
    for obj in objects:
        catalog.put(obj)
    return catalog


def broken():
    return catalog_of(policy({"rule": []}))


GATED = {"rules": [{"name": "gate", "defaults": {"schedulingGates": [{"name": "example.com/quota"}]}}]}
OBJECTS = {
    "an unchanged pod": task_pod(),
    "a tailored pod": task_pod({"cpu": "2"}),
    "a pod with a gate of its own": task_pod(spec={"schedulingGates": [{"name": "example.com/own"}]}),
    "a job": ray_job({"cpu": "2"}),
}


@pytest.mark.parametrize("route", [Route.MUTATE, Route.AUDIT])
@pytest.mark.parametrize("spec", [{}, GATED], ids=["no rule", "a rule that adds a gate"])
@pytest.mark.parametrize("obj", OBJECTS.values(), ids=OBJECTS)
def test_any_replica_gives_a_marked_object_what_it_gives_an_unmarked_one(obj, spec, route):
    catalog, sent = catalog_of(policy(spec)), held.with_cause(marked(obj), "from a first admission")
    plain = held.without_marks(sent)

    result = patched(sent, response(catalog, sent, route=route))

    assert result == patched(plain, response(catalog, plain, route=route))
    assert HELD not in json.dumps(result)


@pytest.mark.parametrize(
    ("obj", "catalog", "route"),
    [
        (marked(ray_job(), OPERATOR), Catalog(), Route.MUTATE),
        (marked(task_pod() | {"kind": "Unheard"}), Catalog(), Route.MUTATE),
        (marked(task_pod()), broken(), Route.AUDIT),
    ],
    ids=["another controller's job", "an unknown kind", "an audit that fails"],
)
def test_the_marks_come_off_an_object_that_is_left_alone(obj, catalog, route):
    assert not held.is_marked(patched(obj, response(catalog, obj, route=route)))


def test_an_update_keeps_its_marks():
    assert "patch" not in response(Catalog(), marked(task_pod()), request={"operation": "UPDATE"})


@pytest.mark.parametrize("obj", [marked(task_pod()), marked(ray_job()), marked(ray_job(), FLYTE_1)])
def test_what_flyte_would_fail_on_is_held_with_its_cause(obj):
    result = patched(obj, response(broken(), obj, holds=True))

    assert "TailorPolicy/local@1 is invalid" in held.cause_of(result)
    assert result == held.with_cause(obj, held.cause_of(result))


@pytest.mark.parametrize(
    ("obj", "holds"),
    [
        (marked(task_pod()), False),
        (marked(task_pod(), gate=False), True),
        (marked(task_pod(), FLYTE_1), True),
        (marked(task_pod(), OPERATOR), True),
        (held.without_marks(marked(ray_job())), True),
    ],
    ids=["without the flag", "without the gate", "Flyte 1's pod", "an operator's pod", "an unmarked job"],
)
def test_anything_else_still_gets_a_429(obj, holds):
    assert response(broken(), obj, holds=holds)["status"]["code"] == 429


def test_a_denial_is_never_held():
    assert response(Catalog(), marked(task_pod({"gpu": "x"})), holds=True)["status"]["code"] == 403


def shed(obj, route=Route.MUTATE, holds=True):
    call = Call(json.dumps(review(obj)).encode())
    call.give_up(ShedCause.QUEUE_FULL)
    status, body = admission_of(Catalog(), holds=holds).answer_shed(call, route)
    return status, json.loads(body)["response"]


def test_a_shed_review_is_held_with_its_cause():
    status, answered = shed(pod := marked(task_pod()))
    assert status == 200
    assert "too much work queued" in held.cause_of(patched(pod, answered))


LARGE = task_pod(job={"args": ["x" * SMALL_BYTES]})
LOOKS_MARKED = task_pod(spec={"nodeSelector": {HELD: "true"}}, job={"args": ["x" * SMALL_BYTES]})


@pytest.mark.parametrize(
    ("obj", "route", "holds", "expected"),
    [
        (marked(LARGE), Route.MUTATE, True, 503),
        (marked(ray_job({"override": "x" * SMALL_BYTES})), Route.MUTATE, True, 503),
        (marked(LARGE), Route.MUTATE, False, 200),
        (marked(LARGE), Route.REPLACE_HELD, True, 200),
        (LOOKS_MARKED, Route.MUTATE, True, 200),
    ],
    ids=["a pod", "a job", "without the flag", "a delete", "the key is not a label"],
)
def test_a_large_shed_review_is_left_to_hold_by_an_http_error_and_never_allowed(obj, route, holds, expected):
    status, answered = shed(obj, route, holds)
    assert (status, answered["allowed"]) == (expected, False)


def test_a_real_replica_whose_workers_are_stuck_leaves_a_large_pod_to_hold(control_plane):
    with Server(flags=["--replace-held", f"--kubeconfig={control_plane.kubeconfig}"]) as server:
        for worker in psutil.Process(server.process.pid).children():
            worker.suspend()

        assert server.http.post("/mutate?timeout=1s", json=review(marked(LARGE))).status_code == 503
        [line] = logged(server, "u-1")
        assert (line["message"], line["held"]) == ("review shed", True)


def test_with_the_flag_a_real_replica_holds_logs_the_cause_and_deletes_held_pods(control_plane, api):
    namespace, pod = make_namespace(api), marked(task_pod({"accelerator": "big"}))
    stored = api.create(marked(flyte2_pod(1), FLYTE_2 | {"name": "a", "uid": "a"}), namespace)
    dangling = policy({"accelerators": {"big": {"extends": "gone"}}})

    with Server([dangling], ["--replace-held", f"--kubeconfig={control_plane.kubeconfig}"]) as server:
        assert "gone" in held.cause_of(patched(pod, answer(server, review(pod))))
        [line] = logged(server, "u-1")
        assert (line["outcome"], line["held"], "gone" in line["error"]) == ("failed", True, True)
        wait_until(lambda: not api.list("Pod", namespace), f"{stored['metadata']['name']} to be deleted")


def unreachable(*_):
    raise OSError("no route")


@pytest.mark.parametrize(
    ("ask", "catalog", "read", "refusal"),
    [
        ({"cpu": "2"}, Catalog(), None, None),
        ({"gpu": "x"}, Catalog(), None, None),
        ({}, broken(), None, "is invalid"),
        ({}, Catalog(), unreachable, "no route"),
    ],
    ids=["it would be allowed", "it would be denied", "a policy is invalid", "a read fails"],
)
@pytest.mark.parametrize("build", [task_pod, ray_job])
def test_a_held_object_may_be_deleted_only_if_it_would_now_be_decided_on(build, ask, catalog, read, refusal):
    stored = held.with_cause(marked(build(ask)), "an outage")
    request = {"operation": "DELETE", "object": None, "oldObject": stored}

    answered = response(catalog, stored, read, Route.REPLACE_HELD, request, holds=True)

    if refusal:
        assert (answered["status"]["code"], refusal in answered["status"]["message"]) == (429, True)
    else:
        assert answered == {"allowed": True, "uid": "u-1"}
