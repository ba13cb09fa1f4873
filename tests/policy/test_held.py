"""Hold's marks, and what becomes of an object that keeps them."""

from copy import deepcopy

import pytest

from podtailor.policy import held
from podtailor.policy.flyte import HELD

FLYTE_1 = {"apiVersion": "flyte.lyft.com/v1alpha1", "kind": "flyteworkflow", "controller": True}
FLYTE_2 = {"apiVersion": "flyte.org/v1", "kind": "TaskAction", "controller": True}
OPERATOR = {"apiVersion": "ray.io/v1", "kind": "RayCluster", "controller": True}


def pod(*owners, label="true", gates=(HELD,)):
    metadata = {"name": "p", "labels": {"team": "a", HELD: label}, "ownerReferences": list(owners)}
    spec = {"containers": [{"name": "p"}], "schedulingGates": [{"name": name} for name in gates]}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}


def job(*owners):
    return {"apiVersion": "ray.io/v1", "kind": "RayJob", "metadata": pod(*owners)["metadata"], "spec": {}}


def test_only_the_marks_and_their_cause_come_off():
    marked = held.with_cause(pod(gates=("first", HELD, "last")), "a policy is invalid")
    before = deepcopy(marked)
    assert held.cause_of(marked) == "a policy is invalid"

    free = held.without_marks(marked)

    assert free["metadata"] == {"name": "p", "labels": {"team": "a"}, "ownerReferences": []}
    assert free["spec"]["schedulingGates"] == [{"name": "first"}, {"name": "last"}]
    assert marked == before
    assert held.without_marks(free) is free


@pytest.mark.parametrize("marked", [pod(), pod(label="no"), pod(gates=()), job()])
def test_either_mark_alone_comes_off(marked):
    assert held.is_marked(marked)
    assert HELD not in str(held.without_marks(marked))


@pytest.mark.parametrize("odd", [{}, {"metadata": 1, "spec": []}, {"spec": {"schedulingGates": HELD}}])
def test_a_malformed_object_has_no_marks(odd):
    assert held.without_marks(odd) is odd


@pytest.mark.parametrize(
    ("obj", "is_held"),
    [
        (pod(FLYTE_1), False),
        (pod(FLYTE_2), True),
        (job(FLYTE_1), True),
        (job(FLYTE_2), True),
        (pod(OPERATOR), False),
        (pod(FLYTE_2 | {"controller": False}), False),
        (job(), False),
    ],
)
def test_the_controller_decides_whether_an_object_can_be_held(obj, is_held):
    assert held.can_be_held(obj) is is_held


def test_a_pod_needs_both_marks_to_be_held():
    assert not held.can_be_held(pod(FLYTE_2, gates=()))
    assert not held.can_be_held(pod(FLYTE_2, label="no"))
