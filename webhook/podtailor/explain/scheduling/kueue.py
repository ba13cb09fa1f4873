"""Reads from a Workload why Kueue has not let a pod or job start."""

from collections.abc import Iterator
from dataclasses import dataclass

from podtailor.explain.cluster_view import ClusterView
from podtailor.kube.tree import Json, dig

_PREFIX = "kueue.x-k8s.io/"
_GATE = f"{_PREFIX}admission"
_QUEUE = f"{_PREFIX}queue-name"
# Either key names the Workload. Without them, Kueue makes one and labels it with its owner's uid.
_NAMING = (f"{_PREFIX}prebuilt-workload-name", f"{_PREFIX}pod-group-name")
# For each of a Workload's conditions, the status in which it keeps the pods from starting.
_HOLDING = {
    "QuotaReserved": "False",
    "Admitted": "False",
    "Requeued": "False",
    "Evicted": "True",
    "Finished": "True",
}

_NO_WORKLOAD = (
    "It has no Workload yet. Kueue makes none while its priority class is missing, "
    "or its pod group is incomplete."
)
_NO_REASON = "Its Workload gives no reason yet. It may be behind others in its queue."


@dataclass(frozen=True)
class KueueWait:
    queue: str | None
    workload: str | None
    reasons: list[str]


def kueue_wait(stored: Json, cluster: ClusterView) -> KueueWait | None:
    """Return why a gated pod, or a suspended job in a queue, waits. Return None for any other object."""
    metadata, spec = stored["metadata"], stored.get("spec") or {}
    labels = metadata.get("labels") or {}
    is_gated = any(gate.get("name") == _GATE for gate in spec.get("schedulingGates") or ())
    is_suspended = _QUEUE in labels and (spec.get("suspend") or dig(spec, ("runPolicy", "suspend")))
    if not (is_gated or is_suspended):
        return None
    marks = labels | (metadata.get("annotations") or {})
    name = next(filter(None, map(marks.get, _NAMING)), None)
    by_owner = {"labelSelector": f"{_PREFIX}job-uid={metadata['uid']}"}
    found = cluster.workloads({"fieldSelector": f"metadata.name={name}"} if name else by_owner)
    if not found:
        return KueueWait(labels.get(_QUEUE), None, [] if found is None else [_NO_WORKLOAD])
    workload = max(found, key=lambda each: each["metadata"]["creationTimestamp"])
    queue = dig(workload, ("spec", "queueName")) or labels.get(_QUEUE)
    reasons = dict.fromkeys(": ".join(filter(None, reason)) for reason in _reasons(workload))
    return KueueWait(queue, workload["metadata"]["name"], list(reasons) or [_NO_REASON])


def _reasons(workload: Json) -> Iterator[tuple[str | None, str | None]]:
    """Yield each reason for the wait, with Kueue's message about it."""
    if dig(workload, ("spec", "active")) is False:
        yield "Its Workload is deactivated.", None
    for condition in dig(workload, ("status", "conditions")) or ():
        if _HOLDING.get(condition["type"]) == condition["status"]:
            yield condition.get("reason"), condition.get("message")
    for check in dig(workload, ("status", "admissionChecks")) or ():
        if check["state"] != "Ready":
            yield f"Admission check {check['name']} is {check['state']}", check.get("message")
