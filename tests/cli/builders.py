from pathlib import Path

ROOT = Path(__file__).parents[2]
PROBLEMS = ROOT / "examples/problems"


def task_pod(name="p", *, namespace=None, ask=None, labels=None, spec=None, **container):
    """As in Flyte, its container has the pod's name."""
    metadata = {"name": name, "labels": {"execution-id": "e", "node-id": "n0"} if labels is None else labels}
    if namespace:
        metadata["namespace"] = namespace
    if ask:
        metadata["annotations"] = {f"podtailor.io/{key}": value for key, value in ask.items()}
    containers = [{"name": name, "image": "registry.example/train:1", **container}]
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": metadata,
        "spec": {"containers": containers, **(spec or {})},
    }


def held_pod(cause=None, **details):
    """A pod of Flyte 2 as the API server marks it under `failurePolicy: Hold`."""
    labels = {"flyte.org/run": "r", "flyte.org/action": "a", "podtailor.io/held": "true"}
    pod = task_pod(labels=labels, spec={"schedulingGates": [{"name": "podtailor.io/held"}]}, **details)
    owner = {"apiVersion": "flyte.org/v1", "kind": "TaskAction", "name": "a", "uid": "1", "controller": True}
    pod["metadata"]["ownerReferences"] = [owner]
    if cause:
        pod["metadata"].setdefault("annotations", {})["podtailor.io/held"] = cause
    return pod


def pod_list(*pods):
    return {"apiVersion": "v1", "kind": "List", "items": list(pods)}


def cluster_policy(name="fleet", **spec):
    kind = "ClusterTailorPolicy"
    return {"apiVersion": "podtailor.io/v1alpha1", "kind": kind, "metadata": {"name": name}, "spec": spec}


def namespace_policy(name="team", namespace=None, **spec):
    metadata = {"name": name, **({"namespace": namespace} if namespace else {})}
    return cluster_policy(**spec) | {"kind": "TailorPolicy", "metadata": metadata}


def pool_rule(pool, layer="enforce", name=None, **when):
    return {"name": name or pool, layer: {"nodeSelector": {"pool": pool}}, **({"when": when} if when else {})}
