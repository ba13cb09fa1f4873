"""Build the pod that FlytePropeller 1.16 makes for a call, as far as podtailor's decision depends on it."""

import copy
import re
from collections.abc import Mapping

from kubernetes.utils import parse_quantity

from podtailor_flyte._cli.preview.calls import Call, Json
from podtailor_flyte._values import TailorError

NAME = "preview"
GPU = "nvidia.com/gpu"

_RESOURCE_NAMES = {"CPU": "cpu", "MEMORY": "memory", "GPU": GPU, "EPHEMERAL_STORAGE": "ephemeral-storage"}
_SIDES = ("requests", "limits")
# Flyte's defaults for `gpu-device-node-label` and `gpu-partition-size-node-label`.
_DEVICE_LABELS = {
    "device": "k8s.amazonaws.com/accelerator",
    "partitionSize": "k8s.amazonaws.com/gpu-partition-size",
}


def make_pod(call: Call, attempt: int, defaults: Mapping[str, str]) -> tuple[Json, Json]:
    """Return the pod, and its primary container. `defaults` are the platform's default requests."""
    spec, primary = _spec(call, defaults)
    containers = [*spec["containers"], *spec.get("initContainers", ())]
    for container in containers:
        container.setdefault("env", []).extend(
            [
                {"name": "FLYTE_ATTEMPT_NUMBER", "value": str(attempt - 1)},
                {"name": "FLYTE_INTERNAL_TASK_NAME", "value": call.name},
            ]
        )
        is_sidecar = container is not primary and container in spec["containers"]
        overrides = {} if is_sidecar else resources_of(call.overrides)
        resize(container, overrides, {"cpu": "0", "memory": "0"} if is_sidecar else defaults)
    _add_extended_resources(call, spec, primary)

    metadata = make_metadata(call)
    for weaker in call.overrides.get("podTemplate", {}), call.task.get("k8sPod", {}):
        for part in "labels", "annotations":
            metadata[part] = weaker.get("metadata", {}).get(part, {}) | metadata[part]
    if call.task["type"] == "raw-container":
        spec.setdefault("initContainers", []).append({"name": "flyte-copilot-downloader", "image": "copilot"})
    elif len(spec["containers"]) == 1 or call.task["type"] == "sidecar":
        metadata["annotations"]["primary_container_name"] = primary["name"]
    if call.execution.service_account:
        spec.setdefault("serviceAccountName", call.execution.service_account)
    spec = {"affinity": {}, **spec, "restartPolicy": "Never"}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}, primary


def make_metadata(call: Call) -> Json:
    """Return the metadata that Flyte gives whatever it creates, a pod or a job."""
    execution = call.execution
    labels = {
        "execution-id": NAME,
        "node-id": _label_value(call.node.rpartition("/")[2]),
        "project": execution.project,
        "domain": execution.domain,
        "workflow-name": _label_value(execution.workflow or f".flytegen.{call.name}"),
        "task-name": _label_value(call.name),
        "interruptible": str(execution.interruptible).lower(),
    }
    return {
        "name": NAME,
        "labels": {**execution.labels, **labels},
        "annotations": dict(execution.annotations),
        "ownerReferences": [owner("flyte.lyft.com/v1alpha1", "flyteworkflow")],
    }


def owner(api_version: str, kind: str) -> Json:
    return {"apiVersion": api_version, "kind": kind, "name": NAME, "uid": NAME, "controller": True}


def _label_value(name: str) -> str:
    return re.sub(r"[^a-z0-9]", "-", name.lower())[:63].strip("-")


def _spec(call: Call, defaults: Mapping[str, str]) -> tuple[Json, Json]:
    if "podSpec" in (template := call.overrides.get("podTemplate", {})):
        spec, name = template["podSpec"], template.get("primaryContainerName")
    elif "k8sPod" in call.task:
        spec, name = call.task["k8sPod"]["podSpec"], call.task.get("config", {}).get("primary_container_name")
    else:
        written = call.task["container"]
        container = {key: written[key] for key in ("image", "command", "args") if key in written}
        env = [{"name": each["key"], "value": each.get("value", "")} for each in written.get("env", ())]
        container |= {"name": NAME, "env": env}
        # FlyteAdmin fills in a plain container's defaults first, so they limit a call's own request.
        resize(container, resources_of(written), defaults)
        spec, name = {"containers": [container]}, NAME
    spec = copy.deepcopy(spec)
    for container in spec.get("containers", ()):
        if container["name"] == name:
            return spec, container
    raise TailorError(f"the pod template of {call.name} has no container {name}, so Flyte can't run it")


def resources_of(holder: Json) -> Json:
    """Return the `resources` of a flyteidl message, in Kubernetes' form."""
    sides = holder.get("resources", {})
    return {
        side: {
            _RESOURCE_NAMES[each["name"]]: each["value"]
            for each in sides[side]
            if each["name"] in _RESOURCE_NAMES
        }
        for side in sides
    }


def resize(container: Json, overrides: Json, defaults: Mapping[str, str]) -> None:
    """Apply `overrides`, fill in each missing request and limit, and lower a request to its limit."""
    resources = container.setdefault("resources", {})
    requests, limits = (
        {GPU if name == "gpu" else name: amount for name, amount in resources.get(side, {}).items()}
        | overrides.get(side, {})
        for side in _SIDES
    )
    for name in _RESOURCE_NAMES.values():
        if request := requests.get(name) or limits.get(name) or defaults.get(name):
            limit = limits.setdefault(name, request)
            try:
                requests[name] = min(request, limit, key=parse_quantity)
            except ValueError as error:
                raise TailorError(f"Flyte would refuse a task's {name}: {error}") from None
    resources.update(requests=requests, limits=limits)


def _add_extended_resources(call: Call, spec: Json, primary: Json) -> None:
    extended = call.task.get("extendedResources", {}) | call.overrides.get("extendedResources", {})
    if any(GPU in container["resources"]["limits"] for container in spec["containers"]):
        accelerator = extended.get("gpuAccelerator", {})
        for field, label in _DEVICE_LABELS.items():
            if value := accelerator.get(field):
                _require(spec, {"key": label, "operator": "In", "values": [value]})
                toleration = {"key": label, "operator": "Equal", "value": value, "effect": "NoSchedule"}
                spec.setdefault("tolerations", []).append(toleration)
        if accelerator.get("unpartitioned"):
            _require(spec, {"key": _DEVICE_LABELS["partitionSize"], "operator": "DoesNotExist"})
    if shared := extended.get("sharedMemory"):
        name, volume = shared["mountName"], {"medium": "Memory", "sizeLimit": shared.get("sizeLimit", "0")}
        spec.setdefault("volumes", []).append({"name": name, "emptyDir": volume})
        primary.setdefault("volumeMounts", []).append({"name": name, "mountPath": shared["mountPath"]})


def _require(spec: Json, expression: Json) -> None:
    affinity = spec.setdefault("affinity", {}).setdefault("nodeAffinity", {})
    required = affinity.setdefault("requiredDuringSchedulingIgnoredDuringExecution", {})
    for term in required.setdefault("nodeSelectorTerms", [{}]):
        term.setdefault("matchExpressions", []).append(expression)
