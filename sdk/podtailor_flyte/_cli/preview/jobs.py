"""Build the object that Flyte creates for a call: its pod, or a job with a copy of that pod for each role."""

import copy
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from podtailor_flyte._cli.preview.calls import Json, TaskCall
from podtailor_flyte._cli.preview.devices import add_accelerator
from podtailor_flyte._cli.preview.metadata import make_metadata, owner
from podtailor_flyte._cli.preview.pods import make_pod, resize, resources_of
from podtailor_flyte._task_checks import TYPES_CHECKED_ONLY, TYPES_WITH_ROLES


class _KubeflowKind(NamedTuple):
    kind: str
    specs_field: str
    roles: Mapping[str, str]  # the job's name for a role → the field of the task's configuration


# By Flyte's task type, which is also the name of the primary container.
_KUBEFLOW = {
    "pytorch": _KubeflowKind(
        "PyTorchJob", "pytorchReplicaSpecs", {"Master": "masterReplicas", "Worker": "workerReplicas"}
    ),
    "mpi": _KubeflowKind(
        "MPIJob", "mpiReplicaSpecs", {"Launcher": "launcherReplicas", "Worker": "workerReplicas"}
    ),
    "tensorflow": _KubeflowKind(
        "TFJob",
        "tfReplicaSpecs",
        {
            "Chief": "chiefReplicas",
            "Worker": "workerReplicas",
            "PS": "psReplicas",
            "Evaluator": "evaluatorReplicas",
        },
    ),
}
# podtailor only checks these jobs, and tailors their pods, so a preview sends one such pod.
_OPERATORS = {
    "spark": ("sparkoperator.k8s.io/v1beta2", "SparkApplication"),
    "dask": ("kubernetes.dask.org/v1", "DaskJob"),
}


# On Flyte 2, Ray's submitter has this size whatever the task's.
_SUBMITTER_SIZE = {"requests": {"cpu": "500m", "memory": "200Mi"}, "limits": {"cpu": "1", "memory": "1Gi"}}


def is_job(call: TaskCall) -> bool:
    return call.task["type"] in TYPES_WITH_ROLES | TYPES_CHECKED_ONLY


def make_object(call: TaskCall, attempt: int, defaults: Mapping[str, str]) -> Json:
    pod, primary = make_pod(call, attempt, defaults)
    task_type, metadata = call.task["type"], make_metadata(call, attempt)
    if task_type == "ray":
        api_version, kind, spec = "ray.io/v1", "RayJob", _ray_spec(call, attempt, defaults)
    elif task_type in _KUBEFLOW:
        spec = _kubeflow_spec(call, pod, primary["name"], defaults)
        api_version, kind = "kubeflow.org/v1", _KUBEFLOW[task_type].kind
    elif task_type == "clustered-task":
        spec = _jobset_spec(call, pod, primary["name"])
        api_version, kind = "jobset.x-k8s.io/v1alpha2", "JobSet"
        metadata["annotations"]["flyte.org/primary-container"] = primary["name"]
    else:
        if task_type in _OPERATORS:
            pod["metadata"]["ownerReferences"] = [owner(*_OPERATORS[task_type])]
        return pod
    if kind == "RayJob" or (kind == "PyTorchJob" and call.execution.is_flyte2):
        # Flyte gives these jobs their pods' labels and annotations too.
        metadata |= _template(pod, primary["name"], primary["name"])[0]["metadata"]
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec}


def _template(pod: Json, primary: str, renamed: str) -> tuple[Json, Json]:
    """Return a pod template copied from the pod, and its primary container under a new name."""
    metadata = {part: pod["metadata"][part] for part in ("labels", "annotations")}
    template = copy.deepcopy({"metadata": metadata, "spec": pod["spec"]})
    template["metadata"]["annotations"].pop("primary_container_name", None)
    [container] = [each for each in template["spec"]["containers"] if each["name"] == primary]
    container["name"] = renamed
    return template, container


def _kubeflow_spec(call: TaskCall, pod: Json, primary: str, defaults: Mapping[str, str]) -> Json:
    row, config = _KUBEFLOW[call.task["type"]], call.task.get("custom", {})
    specs = {}
    for role, field in row.roles.items():
        written = config.get(field, {})
        written = written.get("common", written)
        replicas = 1 if role in ("Master", "Launcher") else written.get("replicas", 0)
        if replicas and not (role == "Master" and "elasticConfig" in config):
            template, container = _template(pod, primary, call.task["type"])
            if any((own := resources_of(written)).values()):
                sized: Json = {}
                resize(sized, own, defaults)  # Flyte first fills the gaps in the role's own size
                resize(container, sized["resources"], defaults)
            specs[role] = {"replicas": replicas, "template": template}
    return {row.specs_field: specs}


def _jobset_spec(call: TaskCall, pod: Json, primary: str) -> Json:
    count = call.task["custom"]["replicas"]
    template, container = _template(pod, primary, primary)
    container["env"].append({"name": "NPROC_PER_NODE", "value": str(call.task["custom"]["nprocPerNode"])})
    job = {"spec": {"parallelism": count, "completions": count, "template": template}}
    return {"replicatedJobs": [{"name": "workers", "replicas": 1, "template": job}]}


def _ray_spec(call: TaskCall, attempt: int, defaults: Mapping[str, str]) -> Json:
    def group(written: Json, name: str) -> Json:
        # On Flyte 2 a group may have an accelerator of its own, for GPUs that only its own pod asks for.
        own = written.get("extendedResources", {})
        overrides = call.overrides | {"extendedResources": call.overrides.get("extendedResources", {}) | own}
        pod, primary = make_pod(replace(call, overrides=overrides), attempt, defaults)
        template, container = _template(pod, primary["name"], name)
        container.pop("args", None)
        _overlay(template, written.get("k8sPod", {}))
        add_accelerator(template, own, call.execution.is_flyte2)
        return {"rayStartParams": written.get("rayStartParams", {}), "template": template}

    cluster = call.task.get("custom", {}).get("rayCluster", {})
    counts = ("replicas", "minReplicas", "maxReplicas")
    workers = [
        {
            "groupName": each["groupName"],
            **{key: each.get(key, 0) for key in counts},
            **group(each, "ray-worker"),
        }
        for each in cluster.get("workerGroupSpec", ())
    ]
    head = group(cluster.get("headGroupSpec", {}), "ray-head")
    return {
        "rayClusterSpec": {"headGroupSpec": head, "workerGroupSpecs": workers},
        "submitterPodTemplate": _ray_submitter(call, attempt, defaults),
    }


def _ray_submitter(call: TaskCall, attempt: int, defaults: Mapping[str, str]) -> Json:
    pod, primary = make_pod(call, attempt, defaults)
    if not call.execution.is_flyte2:
        return _template(pod, primary["name"], primary["name"])[0]
    metadata = make_metadata(call, attempt)
    container = {"name": "ray-job-submitter", "image": primary["image"], "resources": _SUBMITTER_SIZE}
    return {
        "metadata": {part: metadata[part] for part in ("labels", "annotations")},
        "spec": {"containers": [container], "restartPolicy": "Never"},
    }


def _overlay(template: Json, group_pod: Json) -> None:
    """Merge a Ray group's own pod onto the task's: containers by name, and other lists end to end."""
    _merge(template["metadata"], group_pod.get("metadata", {}))
    spec = copy.deepcopy(group_pod.get("podSpec", {}))
    theirs = {container["name"]: container for container in spec.pop("containers", ())}
    for container in template["spec"]["containers"]:
        _merge(container, theirs.get(container["name"], {}))
    _merge(template["spec"], spec)


def _merge(base: Json, over: Json) -> None:
    for key, value in over.items():
        if isinstance(value, dict):
            _merge(base.setdefault(key, {}), value)
        else:
            base[key] = base.get(key, []) + value if isinstance(value, list) else value
