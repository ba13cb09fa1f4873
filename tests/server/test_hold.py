"""A replica's side of Hold: taking the marks off, leaving them on, and judging a held object's deletion."""

import asyncio
import json

import pytest

from podtailor.policy import held
from podtailor.policy.catalog.catalog import Catalog
from podtailor.policy.held import HELD
from podtailor.server.answers import Route
from podtailor.server.calls import SMALL_BYTES, Call, Shed, ShedCause
from podtailor.server.worker_pool import WorkerPool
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


@pytest.mark.parametrize(("padding", "is_held"), [(0, True), (SMALL_BYTES, False)])
def test_a_shed_review_is_held_unless_it_is_large_and_was_never_read(padding, is_held):
    pod = marked(task_pod(job={"args": ["x" * padding]}))
    call = Call(json.dumps(review(pod)).encode())
    call.give_up(ShedCause.QUEUE_FULL)

    answered = json.loads(admission_of(Catalog(), holds=True).answer_shed(call, Route.MUTATE))["response"]

    assert (answered["uid"], answered["allowed"]) == ("u-1", is_held)
    if is_held:
        assert "too much work queued" in held.cause_of(patched(pod, answered))


def test_a_large_review_that_a_worker_has_read_is_held_when_it_is_shed():
    pod = marked(task_pod(job={"args": ["x" * SMALL_BYTES]}))
    call = Call(json.dumps(review(pod)).encode())

    async def shed_during_a_read():
        loop = asyncio.get_running_loop()
        async with WorkerPool() as workers:
            admission = admission_of(
                Catalog(),
                lambda *_: loop.call_soon_threadsafe(call.give_up, ShedCause.DEADLINE),
                workers,
                holds=True,
            )
            with pytest.raises(Shed):
                await admission.answer(call, Route.MUTATE)
        return admission.answer_shed(call, Route.MUTATE)

    answered = json.loads(asyncio.run(shed_during_a_read()))["response"]
    assert "too much work queued" in held.cause_of(patched(pod, answered))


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
