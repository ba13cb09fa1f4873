"""Why a task's pod ended, read from the status that Kubernetes gave it."""

from collections.abc import Callable
from datetime import datetime, timedelta
from enum import StrEnum
from typing import NamedTuple

from podtailor.kube.tree import Json, dig

# The `podtailor.io/failures` note keeps this many causes, the most recent ones.
MAX_CAUSES = 16


class Cause(StrEnum):
    """Why an attempt failed. Policies and the `podtailor.io/failures` note use these names."""

    OUT_OF_MEMORY = "OutOfMemory"
    OUT_OF_DISK = "OutOfDisk"
    NODE_LOST = "NodeLost"
    ERROR = "Error"
    UNKNOWN = "Unknown"


class _Ending(NamedTuple):
    """The parts of an ended pod that tell one cause from another."""

    reason: str  # the pod's status.reason
    eviction: str  # the kubelet's message, if it evicted the pod
    is_disrupted: bool  # something asked the pod to leave its node
    was_deleted_first: bool  # it was marked for deletion while its primary container still ran
    primary_reason: str
    primary_exit_code: int | None


# The kubelet's words when it evicts a pod for a full node disk, or for passing one of three limits.
_DISK_EVICTIONS = (
    "low on resource: ephemeral-storage",
    "exceeded its local ephemeral storage limit",
    "Pod ephemeral local storage usage exceeds",
    "Usage of EmptyDir volume",
)
# A pod's status.reason after a node's shutdown (three spellings, by version), after the node controller
# lost touch with its node, and after the kubelet made room for a critical pod.
_NODE_LOST_REASONS = ("Terminated", "NodeShutdown", "Shutdown", "NodeLost", "Preempting")
# 128 + SIGKILL from a shell or the runtime, and -SIGKILL as a byte from pyflyte-fast-execute.
_SIGKILL_EXIT_CODES = (137, 247)


def _was_killed_unasked(ending: _Ending) -> bool:
    """Return whether the primary got a SIGKILL that Kubernetes didn't send. That leaves the OOM killer."""
    return (
        ending.primary_exit_code in _SIGKILL_EXIT_CODES
        # The kubelet reports 137 for any container that it can't find.
        and ending.primary_reason != "ContainerStatusUnknown"
        # Evictions, shutdowns and deadlines all set a reason.
        and not (ending.reason or ending.is_disrupted or ending.was_deleted_first)
    )


# The first row that fits gives the cause. A pod that fits none ended with an Error.
_CAUSES: tuple[tuple[Cause, Callable[[_Ending], bool]], ...] = (
    (Cause.OUT_OF_MEMORY, lambda ending: "low on resource: memory" in ending.eviction),
    (Cause.OUT_OF_MEMORY, lambda ending: ending.primary_reason == "OOMKilled"),
    (Cause.OUT_OF_MEMORY, _was_killed_unasked),
    (Cause.OUT_OF_DISK, lambda ending: any(words in ending.eviction for words in _DISK_EVICTIONS)),
    (Cause.NODE_LOST, lambda ending: ending.reason in _NODE_LOST_REASONS),
    # The kubelet also calls an eviction for process IDs or inodes a disruption, though the node stays.
    (Cause.NODE_LOST, lambda ending: ending.is_disrupted and not ending.eviction),
)


def cause_of(pod: Json, primary: str | None, *, is_deleted: bool = False) -> Cause | None:
    """Return why the pod ended, or None while it still runs or waits. `primary` is a container's name.

    A pod has ended once its primary container has, or once it is marked for deletion. Success can't be told
    from failure: a Flyte task that raises an exception exits with 0, so both are an Error.
    """
    metadata, status = pod["metadata"], pod.get("status") or {}
    states = {each["name"]: each.get("state") for each in status.get("containerStatuses") or ()}
    terminated = dig(states.get(primary), ("terminated",)) or {}
    is_deleted = is_deleted or "deletionTimestamp" in metadata
    if not (terminated or is_deleted or status.get("phase") in ("Failed", "Succeeded")):
        return None
    reason = status.get("reason") or ""
    ending = _Ending(
        reason=reason,
        eviction=(status.get("message") or reason) if reason == "Evicted" else "",
        is_disrupted=any(map(_is_disruption, status.get("conditions") or ())),
        was_deleted_first=is_deleted and not _finished_before_deletion(terminated, metadata),
        primary_reason=terminated.get("reason") or "",
        primary_exit_code=terminated.get("exitCode"),
    )
    return next((cause for cause, fits in _CAUSES if fits(ending)), Cause.ERROR)


def _is_disruption(condition: Json) -> bool:
    """Return whether the condition says that the pod was preempted, drained or lost with its node."""
    # Kueue stops a pod for many reasons, under a condition of its own.
    is_kueues = condition.get("type") == "TerminationTarget" and "Preempted" in condition.get("reason", "")
    return condition.get("status") == "True" and (is_kueues or condition.get("type") == "DisruptionTarget")


def _finished_before_deletion(terminated: Json, metadata: Json) -> bool:
    finished, deadline = terminated.get("finishedAt"), metadata.get("deletionTimestamp")
    if not (finished and deadline):
        return False
    # deletionTimestamp is the end of the grace period, not the time of the request.
    grace = timedelta(seconds=metadata.get("deletionGracePeriodSeconds") or 0)
    return datetime.fromisoformat(finished) <= datetime.fromisoformat(deadline) - grace
