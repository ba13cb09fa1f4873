"""Which note a new pod gets, after the watch has seen some of the pods before it."""

import pickle
import uuid

import pytest

from podtailor.cluster.client import Listing
from podtailor.cluster.failures.attempts import attempt_needing_note
from podtailor.cluster.failures.memory import FailureMemory
from podtailor.cluster.resources import PODS
from podtailor.kube.tree import put
from tests.support.attempts import (
    EXCEPTION,
    NODE_SHUT_DOWN,
    OUT_OF_MEMORY,
    container_status,
    exited,
    flyte1_pod,
    flyte2_pod,
)

either_flyte = pytest.mark.parametrize("task_pod", [flyte1_pod, flyte2_pod])


class Cluster:
    def __init__(self, **limits):
        self.memory = FailureMemory(**limits)

    def store(self, pod, status=None, namespace="flows", deleted=False):
        pod = pod | {"metadata": {"uid": str(uuid.uuid4()), "namespace": namespace} | pod["metadata"]}
        self.memory.update(PODS, pod | {"status": status or {}}, deleted=deleted)
        return pod

    def note(self, pod, namespace="flows"):
        return tuple(self.memory.note_for(attempt_needing_note(namespace, pod)))


@pytest.fixture
def cluster():
    return Cluster()


@either_flyte
def test_a_retry_gets_the_earlier_note_and_the_latest_cause(cluster, task_pod):
    cluster.store(task_pod(1), OUT_OF_MEMORY)
    assert cluster.note(task_pod(2)) == ("OutOfMemory", True)
    cluster.store(task_pod(2, note="OutOfMemory"), EXCEPTION)
    assert cluster.note(task_pod(3)) == ("OutOfMemory,Error", True)


@either_flyte
def test_what_was_not_seen_is_unknown_and_keeps_its_place(cluster, task_pod):
    assert cluster.note(task_pod(2)) == ("", False)
    cluster.store(task_pod(2), OUT_OF_MEMORY)
    assert cluster.note(task_pod(3)) == ("Unknown,OutOfMemory", True)
    assert cluster.note(task_pod(4)) == ("Unknown,OutOfMemory,Unknown", False)
    cluster.store(task_pod(4, note="Unknown,OutOfMemory,Unknown"))
    assert cluster.note(task_pod(5)) == ("Unknown,OutOfMemory,Unknown,Unknown", False)


def test_flyte_2_repeats_an_attempt_whose_node_was_lost(cluster):
    assert cluster.note(flyte2_pod(1)) == ("", True)
    first = cluster.store(flyte2_pod(1))
    assert cluster.note(flyte2_pod(1)) == ("", False)
    cluster.store(first, NODE_SHUT_DOWN)
    assert cluster.note(flyte2_pod(1)) == ("NodeLost", True)
    cluster.store(flyte2_pod(1, note="NodeLost"), NODE_SHUT_DOWN)
    assert cluster.note(flyte2_pod(1)) == ("NodeLost,NodeLost", True)


def test_a_lost_node_before_a_new_attempt_of_flyte_2_is_worth_waiting_on(cluster):
    cluster.store(flyte2_pod(1), NODE_SHUT_DOWN)
    assert cluster.note(flyte2_pod(2)) == ("NodeLost", False)
    cluster.store(flyte2_pod(1, note="NodeLost"), OUT_OF_MEMORY)
    assert cluster.note(flyte2_pod(2)) == ("NodeLost,OutOfMemory", True)


def test_flyte_1_making_an_attempt_again_gets_the_same_note(cluster):
    cluster.store(flyte1_pod(2, note="OutOfMemory"), EXCEPTION)
    assert cluster.note(flyte1_pod(2)) == ("OutOfMemory", True)


@either_flyte
def test_the_first_cause_stands_through_the_clean_up(cluster, task_pod):
    timed_out = put(cluster.store(task_pod(1)), ("metadata", "deletionTimestamp"), "2026-01-01T10:00:30Z")
    cluster.store(timed_out, {"phase": "Running", "containerStatuses": [container_status("primary")]})
    cluster.store(timed_out, exited(137), deleted=True)
    assert cluster.note(task_pod(2)) == ("Error", True)


@either_flyte
def test_an_earlier_pod_that_lingers_does_not_hide_the_next(cluster, task_pod):
    first = cluster.store(task_pod(1), EXCEPTION)
    cluster.store(task_pod(2, note="Error"), OUT_OF_MEMORY)
    cluster.store(first, EXCEPTION, deleted=True)
    assert cluster.note(task_pod(3)) == ("Error,OutOfMemory", True)


@either_flyte
def test_a_note_keeps_the_last_sixteen_causes(cluster, task_pod):
    cluster.store(task_pod(30, note=",".join(["NodeLost"] + ["Error"] * 15)), OUT_OF_MEMORY)
    assert cluster.note(task_pod(31)) == (",".join(["Error"] * 15 + ["OutOfMemory"]), True)
    assert cluster.note(task_pod(2_000_000_000)) == (",".join(["Unknown"] * 16), False)


def test_a_forged_word_is_not_passed_on(cluster):
    cluster.store(flyte2_pod(3, note="Error, gremlins"), EXCEPTION)
    assert cluster.note(flyte2_pod(4)) == ("Error,Unknown,Error", True)


@pytest.mark.parametrize(
    ("failed", "other"),
    [
        (flyte1_pod(1, "n2-0-n0"), flyte1_pod(2, "n2-0-n1")),  # a map's subtasks
        (flyte1_pod(1, "n2-0-n0"), flyte1_pod(2, "n3-0-n0")),  # one node's name under two parents
        (flyte1_pod(1, "n2-0-n0"), flyte1_pod(2, "n2-1-n0")),  # and under two attempts of one parent
        (flyte1_pod(1, "n1"), flyte1_pod(2, "n1-0")),
        (flyte1_pod(1), flyte1_pod(2, run="run2")),
        (flyte2_pod(1, "a1"), flyte2_pod(2, "a2")),
    ],
)
def test_two_tasks_are_never_confused(cluster, failed, other):
    cluster.store(failed, OUT_OF_MEMORY)
    assert cluster.note(other) == ("", False)


@either_flyte
def test_runs_of_one_name_are_told_apart_by_owner_and_namespace(cluster, task_pod):
    cluster.store(task_pod(1), OUT_OF_MEMORY)
    assert cluster.note(task_pod(2), namespace="elsewhere") == ("", False)
    another_projects = task_pod(2)
    another_projects["metadata"]["ownerReferences"][0]["uid"] = "another"
    assert cluster.note(another_projects) == ("", False)


OPERATOR = [{"apiVersion": "ray.io/v1", "kind": "RayCluster", "uid": "1", "controller": True}]


@pytest.mark.parametrize(
    "obj",
    [
        flyte1_pod(1),
        put(flyte1_pod(2), ("metadata", "name"), "fk3n5zqa"),  # hashed whole
        put(flyte1_pod(2), ("metadata", "name"), "run1-n0-7"),
        put(flyte1_pod(2), ("metadata", "name"), None),
        put(flyte2_pod(2), ("metadata", "ownerReferences"), OPERATOR),
        put(flyte2_pod(2), ("metadata", "ownerReferences"), None),
        flyte2_pod(2, note="Error"),
        flyte2_pod(2) | {"kind": "Job"},
        flyte2_pod(2) | {"spec": 3},
        {},
    ],
)
def test_what_gets_no_note(obj):
    assert attempt_needing_note("flows", obj) is None


def test_the_task_without_news_for_longest_is_forgotten():
    cluster = Cluster(max_tasks=2)
    oldest = cluster.store(flyte2_pod(1, "a"))
    cluster.store(flyte2_pod(1, "b"), OUT_OF_MEMORY)
    cluster.store(oldest, EXCEPTION)
    cluster.store(flyte2_pod(1, "c"), EXCEPTION)
    assert [cluster.note(flyte2_pod(2, node))[0] for node in "abc"] == ["Error", "", "Error"]


def test_nothing_from_before_a_gap_in_the_watch_is_trusted(cluster):
    cluster.store(flyte2_pod(1), NODE_SHUT_DOWN)
    cluster.memory.replace(PODS, Listing(9, iter(())))
    assert cluster.note(flyte2_pod(2)) == ("", False)


def test_no_text_of_a_pod_is_kept(cluster):
    pod = flyte1_pod(1, "secret-node")
    pod["spec"]["containers"][1]["env"].append({"name": "TOKEN", "value": "secret-value"})
    cluster.store(pod, OUT_OF_MEMORY)
    assert b"secret" not in pickle.dumps(cluster.memory)
