"""The table of causes, on statuses as the kubelet, the scheduler and the controllers write them."""

import pytest

from podtailor.kube.failures import cause_of
from tests.support.attempts import ENDINGS, container_status, disrupted, evicted, exited

RUNNING = {"phase": "Running", "containerStatuses": [container_status("primary"), container_status("proxy")]}
# The primary finishes at 10:00:00. deletionTimestamp is the time of the request plus the grace period.
DELETED_BEFORE = {"deletionTimestamp": "2026-01-01T10:00:00Z", "deletionGracePeriodSeconds": 30}
DELETED_AFTER = {"deletionTimestamp": "2026-01-01T10:00:31Z", "deletionGracePeriodSeconds": 30}


def node_pressure(resource):
    message = f"The node was low on resource: {resource}. Threshold quantity: 100Mi, available: 12Mi. "
    return evicted(message, by_node_pressure=True)


def past_limit(message):
    return evicted(message, by_node_pressure=False)


def rejected(reason, message):
    return {"phase": "Failed", "reason": reason, "message": f"Pod was rejected: {message}"}


def running(*statuses, **status):
    return {"phase": "Running", "containerStatuses": list(statuses), **status}


def stopped_by_kueue(reason):
    return RUNNING | {"conditions": [{"type": "TerminationTarget", "status": "True", "reason": reason}]}


def cause(status, metadata=None, primary="primary", **details):
    return cause_of({"metadata": metadata or {}, "status": status}, primary, **details)


@pytest.mark.parametrize(
    ("status", "expected"),
    [
        *((status, name) for name, status in ENDINGS.items()),
        (node_pressure("memory"), "OutOfMemory"),
        (exited(137), "OutOfMemory"),
        (exited(247), "OutOfMemory"),
        (exited(0, "OOMKilled"), "OutOfMemory"),  # under cgroup v1, a child was killed
        (exited(137, "OOMKilled", conditions=disrupted("EvictionByEvictionAPI")), "OutOfMemory"),
        (exited(137, conditions=disrupted("PreemptionByScheduler", status="False")), "OutOfMemory"),
        (running(container_status("primary", 137, "OOMKilled"), container_status("proxy")), "OutOfMemory"),
        (node_pressure("ephemeral-storage"), "OutOfDisk"),
        (past_limit('Container primary exceeded its local ephemeral storage limit "1Gi". '), "OutOfDisk"),
        (
            past_limit("Pod ephemeral local storage usage exceeds the total limit of containers 1Gi. "),
            "OutOfDisk",
        ),
        (exited(137, conditions=disrupted("EvictionByEvictionAPI")), "NodeLost"),
        (exited(143, conditions=disrupted("PreemptionByScheduler")), "NodeLost"),
        (RUNNING | {"phase": "Failed", "conditions": disrupted("DeletionByPodGC")}, "NodeLost"),
        (exited(137) | {"reason": "Preempting"}, "NodeLost"),
        ({"phase": "Failed", "reason": "Shutdown"}, "NodeLost"),
        (rejected("NodeShutdown", "Pod was rejected as the node is shutting down."), "NodeLost"),
        (exited(1), "Error"),
        (exited(139), "Error"),
        (exited(137) | {"reason": "DeadlineExceeded"}, "Error"),
        (exited(137, "ContainerStatusUnknown"), "Error"),
        (node_pressure("pids"), "Error"),
        (node_pressure("inodes"), "Error"),
        (rejected("Evicted", "The node had condition: [MemoryPressure]. "), "Error"),
        (rejected("Evicted", "The node had condition: [DiskPressure]. "), "Error"),
        (rejected("OutOfmemory", "Node didn't have enough resource: memory"), "Error"),
        (
            {"phase": "Failed", "initContainerStatuses": [container_status("fetch", 137, "OOMKilled")]},
            "Error",
        ),
        (running(container_status("primary", 1), container_status("proxy", 137, "OOMKilled")), "Error"),
    ],
)
def test_the_cause_of_an_ended_pod(status, expected):
    assert cause(status) == expected


@pytest.mark.parametrize(
    "status",
    [
        {},
        {"phase": "Pending"},
        RUNNING,
        RUNNING | {"conditions": disrupted("PreemptionByScheduler")},  # The scheduler may yet think again.
        running(container_status("primary"), container_status("proxy", 137, "OOMKilled")),
    ],
)
def test_a_pod_has_not_ended_while_its_primary_may_run(status):
    assert cause(status) is None


@pytest.mark.parametrize(
    ("status", "expected"),
    [
        (RUNNING, "Error"),  # Flyte's own timeout, or an abort
        (exited(137), "Error"),  # It outlasted its grace period.
        (RUNNING | {"conditions": disrupted("PreemptionByScheduler")}, "NodeLost"),
        (RUNNING | {"conditions": disrupted("DeletionByTaintManager")}, "NodeLost"),
        (RUNNING | {"reason": "NodeLost"}, "NodeLost"),
        (stopped_by_kueue("WorkloadEvictedDueToPreempted"), "NodeLost"),
        (stopped_by_kueue("WorkloadDeleted"), "Error"),
    ],
)
def test_the_cause_of_a_pod_that_was_deleted_while_it_ran(status, expected):
    assert cause(status, DELETED_BEFORE) == expected
    assert cause(status, is_deleted=True) == expected


def test_a_kill_that_came_before_the_deletion_is_still_a_kill():
    assert cause(exited(137), DELETED_AFTER) == "OutOfMemory"


def test_without_a_primary_only_the_pods_own_status_counts():
    assert cause(running(container_status("primary", 137)), primary=None) is None
    assert cause(node_pressure("memory"), primary=None) == "OutOfMemory"
