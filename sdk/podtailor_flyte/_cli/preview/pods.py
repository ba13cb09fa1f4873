"""Build the pod that Flyte 1.16 or 2.0 makes for a call, as far as podtailor's decision depends on it."""

import copy
from collections.abc import Mapping

from kubernetes.utils import parse_quantity

from podtailor_flyte._cli.preview import devices
from podtailor_flyte._cli.preview.calls import Json, TaskCall
from podtailor_flyte._cli.preview.metadata import NAME, make_metadata
from podtailor_flyte._values import TailorError

_RESOURCE_NAMES = {"CPU": "cpu", "MEMORY": "memory", "GPU": "gpu", "EPHEMERAL_STORAGE": "ephemeral-storage"}
_SIDES = ("requests", "limits")
_UNSIZED = {"cpu": "0", "memory": "0"}
_COPILOT_SIZE = {"cpu": "500m", "memory": "128Mi"}


def make_pod(call: TaskCall, attempt: int, defaults: Mapping[str, str]) -> tuple[Json, Json]:
    """Return the pod, and its primary container. `defaults` are the platform's default requests."""
    extended = call.task.get("extendedResources", {}) | call.overrides.get("extendedResources", {})
    device, is_flyte2 = devices.resource_of(extended), call.execution.is_flyte2
    spec, primary = _spec(call, defaults, device)
    for container in *spec["containers"], *spec.get("initContainers", ()):
        container.setdefault("env", []).extend(
            [
                {"name": "FLYTE_ATTEMPT_NUMBER", "value": str(attempt - 1)},
                {"name": "FLYTE_INTERNAL_TASK_NAME", "value": call.name},
            ]
        )
        # Flyte 1 sizes an init container as it does the primary.
        if container is primary or not (is_flyte2 or container in spec["containers"]):
            resize(container, resources_of(call.overrides), defaults, device)
        else:
            resize(container, {}, _UNSIZED, device)

    metadata = make_metadata(call, attempt)
    for weaker in call.overrides.get("podTemplate", {}), call.task.get("k8sPod", {}):
        for part in "labels", "annotations":
            metadata[part] = weaker.get("metadata", {}).get(part, {}) | metadata[part]
    if call.task["type"] == "raw-container":
        _add_copilot(spec, call.task["interface"])
    elif len(spec["containers"]) == 1 or call.task["type"] == "sidecar":
        metadata["annotations"]["primary_container_name"] = primary["name"]
    if call.execution.service_account:
        spec.setdefault("serviceAccountName", call.execution.service_account)
    spec = {"affinity": {}, **spec, "restartPolicy": "Never"}
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}
    devices.add_accelerator(pod, extended, is_flyte2)
    devices.add_shared_memory(spec, primary, extended)
    return pod, primary


def _add_copilot(spec: Json, interface: Json) -> None:
    """Add the containers through which Flyte moves a raw container's inputs and outputs."""
    for data, name, more in (
        ("outputs", "uploader", {"restartPolicy": "Always"}),
        ("inputs", "downloader", {}),
    ):
        if interface.get(data, {}).get("variables"):
            resources = {side: dict(_COPILOT_SIZE) for side in _SIDES}
            copilot = {"name": f"flyte-copilot-{name}", "image": "copilot", "resources": resources, **more}
            spec.setdefault("initContainers", []).append(copilot)


def _spec(call: TaskCall, defaults: Mapping[str, str], device: str) -> tuple[Json, Json]:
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
        resize(container, resources_of(written), defaults, device)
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


def resize(container: Json, overrides: Json, defaults: Mapping[str, str], device: str = devices.GPU) -> None:
    """Apply `overrides`, fill in each missing request and limit, and lower a request to its limit.

    A count of `gpu` becomes one of the resource `device`.
    """
    resources = container.setdefault("resources", {})
    requests, limits = (
        {
            device if name == "gpu" else name: amount
            for layer in (resources, overrides)
            for name, amount in layer.get(side, {}).items()
        }
        for side in _SIDES
    )
    for name in "cpu", "memory", "ephemeral-storage", device:
        if request := requests.get(name) or limits.get(name) or defaults.get(name):
            limit = limits.setdefault(name, request)
            try:
                requests[name] = min(request, limit, key=parse_quantity)
            except ValueError as error:
                raise TailorError(f"Flyte would refuse a task's {name}: {error}") from None
    resources.update(requests=requests, limits=limits)
