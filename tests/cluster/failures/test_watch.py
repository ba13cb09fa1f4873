"""The watch on a real API server, with pods that its own eviction API and scheduler end."""

import asyncio

import pytest

from podtailor.cluster.client import Client
from podtailor.cluster.failures.attempts import attempt_needing_note
from podtailor.cluster.failures.watch import FailureWatch
from podtailor.kube.tree import put
from tests.cluster.harness import running
from tests.support.attempts import ENDINGS, OUT_OF_MEMORY, exited, flyte1_pod, flyte2_pod
from tests.support.objects import make_namespace, node, plain_pod, wait_until_bound
from tests.support.waiting import wait_until

either_flyte = pytest.mark.parametrize("task_pod", [flyte1_pod, flyte2_pod])


class Tasks:
    def __init__(self, plane):
        self.api, self.namespace = plane.api, make_namespace(plane.api)
        self.watch = FailureWatch(Client.connect(plane.kubeconfig))

    def fail(self, pod, status, *, delete=True):
        name = self.api.create(pod, self.namespace)["metadata"]["name"]
        self.api.patch("Pod", name, {"status": status}, self.namespace, subresource="status")
        if delete:
            self.api.delete("Pod", name, self.namespace)

    def note(self, pod):
        attempt = attempt_needing_note(self.namespace, pod)
        return wait_until(lambda: self.watch.known_note(attempt), "the watch to see the pod end")

    def watching(self):
        return running(*(watch.run for watch in self.watch.watches))

    def wait_until_watching(self):
        wait_until(lambda: all(watch.listed.is_set() for watch in self.watch.watches), "the watches")


@pytest.fixture
def tasks(control_plane):
    tasks = Tasks(control_plane)
    with tasks.watching():
        tasks.wait_until_watching()
        yield tasks
    tasks.api.delete("Pod", None, tasks.namespace)


@either_flyte
def test_each_cause_is_known_after_its_pod_is_gone(tasks, task_pod):
    note = None
    for attempt, (cause, status) in enumerate(ENDINGS.items(), 1):
        tasks.fail(task_pod(attempt, note=note), status)
        is_repeated = task_pod is flyte2_pod and cause == "NodeLost"
        note = tasks.note(task_pod(attempt if is_repeated else attempt + 1))
    assert note == ",".join(ENDINGS)


def test_a_drained_pod_has_lost_its_node(tasks):
    pod = tasks.api.create(put(flyte2_pod(1), ("spec", "nodeName"), "draining"), tasks.namespace)
    name = pod["metadata"]["name"]
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}}
    tasks.api.request("POST", tasks.api.path("Pod", name, tasks.namespace) + "/eviction", eviction)
    assert tasks.note(flyte2_pod(1)) == "NodeLost"


def test_a_preempted_pod_has_lost_its_node(tasks):
    api, on_node = tasks.api, {"kubernetes.io/hostname": "preempting"}
    metadata = {"name": "failures-urgent"}
    api.apply(
        {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": metadata, "value": 9}
    )
    with node(api, "preempting", allocatable={"pods": "1"}):
        wait_until_bound(
            api, api.create(put(flyte1_pod(1), ("spec", "nodeSelector"), on_node), tasks.namespace)
        )
        api.create(plain_pod(nodeSelector=on_node, priorityClassName="failures-urgent"), tasks.namespace)
        assert tasks.note(flyte1_pod(2)) == "NodeLost"


def test_a_held_pod_that_is_replaced_is_no_failure(tasks):
    tasks.fail(flyte2_pod(1), OUT_OF_MEMORY)
    tasks.fail(put(flyte2_pod(2), ("metadata", "labels", "podtailor.io/held"), "true"), {})
    tasks.fail(flyte2_pod(1, "later"), OUT_OF_MEMORY)
    tasks.note(flyte2_pod(2, "later"))  # Events come in order, so the held pod's have passed.
    assert tasks.note(flyte2_pod(2)) == "OutOfMemory"


def test_a_kill_from_before_the_replica_started_is_read_when_flyte_deletes_the_pod(control_plane):
    tasks = Tasks(control_plane)
    tasks.fail(flyte1_pod(1), exited(137), delete=False)
    with tasks.watching():
        tasks.wait_until_watching()
        attempt = attempt_needing_note(tasks.namespace, flyte1_pod(2))
        assert asyncio.run(tasks.watch.note(attempt)) == ""  # The wait ends, and nothing was listed.
        tasks.api.delete("Pod", None, tasks.namespace)
        assert tasks.note(flyte1_pod(2)) == "OutOfMemory"
