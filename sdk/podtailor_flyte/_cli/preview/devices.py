"""Add what Flyte adds to a pod for a task's own accelerator and shared memory, with its stock settings."""

import re

from podtailor_flyte._cli.preview.calls import Json

GPU = "nvidia.com/gpu"

# Only Flyte 2 has device classes. Its default class, like every Flyte 1 accelerator, is NVIDIA's.
_RESOURCE_OF_CLASS = {
    "GOOGLE_TPU": "google.com/tpu",
    "AMAZON_NEURON": "aws.amazon.com/neuron",
    "AMD_GPU": "amd.com/gpu",
    "HABANA_GAUDI": "habana.ai/gaudi",
}
DEVICE_RESOURCES = (GPU, *_RESOURCE_OF_CLASS.values())

# The node labels for a device's model, and for its partition.
_GPU_LABELS = "k8s.amazonaws.com/accelerator", "k8s.amazonaws.com/gpu-partition-size"
_TPU_LABELS = "cloud.google.com/gke-tpu-accelerator", "cloud.google.com/gke-tpu-topology"

# The label values of the models that Flyte 2's SDK leaves for its backend to spell.
_MODEL_SPELLINGS = {
    r"(g?b|h)200": r"nvidia-\g<0>",
    r"mi\d+[ax]?": r"amd-\g<0>",
    r"(inf|trn)\d[nu]?": r"aws-neuron-\g<0>",
    r"gaudi1": "habana-gaudi-dl1",
}


def resource_of(extended: Json) -> str:
    """Return the resource that a task's `gpu` count stands for, given its `extendedResources`."""
    return _RESOURCE_OF_CLASS.get(extended.get("gpuAccelerator", {}).get("deviceClass"), GPU)


def add_accelerator(template: Json, extended: Json, is_flyte2: bool) -> None:
    """Require and tolerate the accelerator's nodes, if a container asks for a device."""
    spec, accelerator = template["spec"], extended.get("gpuAccelerator", {})
    if not any(
        name in each["resources"]["limits"] for each in spec["containers"] for name in DEVICE_RESOURCES
    ):
        return
    model, partition = accelerator.get("device", ""), accelerator.get("partitionSize", "")
    labels = _TPU_LABELS if accelerator.get("deviceClass") == "GOOGLE_TPU" else _GPU_LABELS
    for label, value in zip(labels, (_spelt(model) if is_flyte2 else model, partition), strict=True):
        if value:
            _require(spec, {"key": label, "operator": "In", "values": [value]})
            toleration = {"key": label, "operator": "Equal", "value": value, "effect": "NoSchedule"}
            _add_once(spec.setdefault("tolerations", []), toleration)
    if accelerator.get("unpartitioned"):
        _require(spec, {"key": labels[1], "operator": "DoesNotExist"})
    if is_flyte2 and (slices := re.fullmatch(r"(\d+)g\.\d+gb", partition)):
        template["metadata"]["labels"]["platform.union.ai/gpu-partition-slices"] = slices[1]


def _spelt(model: str) -> str:
    for pattern, spelling in _MODEL_SPELLINGS.items():
        if match := re.fullmatch(pattern, model.lower()):
            return match.expand(spelling)
    return model


def _require(spec: Json, expression: Json) -> None:
    affinity = spec.setdefault("affinity", {}).setdefault("nodeAffinity", {})
    required = affinity.setdefault("requiredDuringSchedulingIgnoredDuringExecution", {})
    for term in required.setdefault("nodeSelectorTerms", [{}]):
        _add_once(term.setdefault("matchExpressions", []), expression)


def _add_once(items: list[Json], item: Json) -> None:
    if item not in items:
        items.append(item)


def add_shared_memory(spec: Json, primary: Json, extended: Json) -> None:
    if shared := extended.get("sharedMemory"):
        name, volume = shared["mountName"], {"medium": "Memory", "sizeLimit": shared.get("sizeLimit", "0")}
        spec.setdefault("volumes", []).append({"name": name, "emptyDir": volume})
        primary.setdefault("volumeMounts", []).append({"name": name, "mountPath": shared["mountPath"]})
