"""Task pods as each Flyte names and owns them, and the statuses with which Kubernetes ends them."""

from tests.support.api import Json

FINISHED = "2026-01-01T10:00:00Z"


def _task_pod(name: str, attempt: int, labels: Json, owner: Json, note: str | None) -> Json:
    env = [{"name": "FLYTE_ATTEMPT_NUMBER", "value": str(attempt - 1)}]
    resources = {"requests": {"memory": "1Gi"}, "limits": {"memory": "1Gi"}}
    annotations = {"primary_container_name": "primary", **({"podtailor.io/failures": note} if note else {})}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {
            "name": name,
            "labels": labels,
            "annotations": annotations,
            "ownerReferences": [{**owner, "controller": True}],
        },
        "spec": {
            "restartPolicy": "Never",
            "containers": [
                {"name": "proxy", "image": "proxy:1"},
                {"name": "primary", "image": "task:1", "env": env, "resources": resources},
            ],
        },
    }


def flyte1_pod(attempt: int, node: str = "n0", *, run: str = "run1", note: str | None = None) -> Json:
    """`node` is the node's path, such as `n2-0-n0` for node `n0` under node `n2`."""
    owner = {
        "apiVersion": "flyte.lyft.com/v1alpha1",
        "kind": "flyteworkflow",
        "name": run,
        "uid": f"uid-{run}",
    }
    labels = {"execution-id": run, "node-id": node.rpartition("-")[2]}
    return _task_pod(f"{run}-{node}-{attempt - 1}", attempt, labels, owner, note)


def flyte2_pod(attempt: int, node: str = "a0", *, run: str = "run1", note: str | None = None) -> Json:
    """`node` is the action's name."""
    name = f"{run}-{node}"
    owner = {"apiVersion": "flyte.org/v1", "kind": "TaskAction", "name": name, "uid": f"uid-{name}"}
    labels = {"flyte.org/run": run, "flyte.org/action": node, "attempt": str(attempt)}
    return _task_pod(f"{name}-{attempt - 1}", attempt, labels, owner, note)


def container_status(name: str, exit_code: int | None = None, reason: str = "Error") -> Json:
    """Without an exit code, the container is running."""
    ended = {"terminated": {"exitCode": exit_code, "reason": reason, "finishedAt": FINISHED}}
    state = {"running": {}} if exit_code is None else ended
    return {"name": name, "state": state, "ready": False, "restartCount": 0, "image": "task:1", "imageID": ""}


def exited(exit_code: int, reason: str = "Error", **status: object) -> Json:
    """The status of a pod whose containers have all ended, the primary with this code."""
    containers = [container_status("primary", exit_code, reason), container_status("proxy", 0, "Completed")]
    return {"phase": "Failed" if exit_code else "Succeeded", "containerStatuses": containers, **status}


def disrupted(reason: str, message: str = "", status: str = "True") -> list[Json]:
    return [{"type": "DisruptionTarget", "status": status, "reason": reason, "message": message}]


def evicted(message: str, *, by_node_pressure: bool) -> Json:
    """The kubelet adds a DisruptionTarget under node pressure, and none for a pod past its own limit."""
    conditions = disrupted("TerminationByKubelet", message) if by_node_pressure else []
    return exited(137, reason="Error", conditions=conditions) | {"reason": "Evicted", "message": message}


EXCEPTION = exited(0, "Completed")
OUT_OF_MEMORY = exited(137, "OOMKilled")
OUT_OF_DISK = evicted('Usage of EmptyDir volume "scratch" exceeds the limit "1Gi". ', by_node_pressure=False)
NODE_SHUT_DOWN = exited(137, conditions=disrupted("TerminationByKubelet")) | {
    "reason": "Terminated",
    "message": "Pod was terminated in response to imminent node shutdown.",
}
# A status for each cause that a pod can show.
ENDINGS = {
    "Error": EXCEPTION,
    "OutOfMemory": OUT_OF_MEMORY,
    "OutOfDisk": OUT_OF_DISK,
    "NodeLost": NODE_SHUT_DOWN,
}
