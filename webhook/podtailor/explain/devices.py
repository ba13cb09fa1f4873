"""Counts a pod's GPUs in every form: whole cards, shares, fractions and resource claims."""

from collections.abc import Iterator

from podtailor.kube.resources import containers_total
from podtailor.kube.tree import Json, dig
from podtailor.policy.devices.gpus import GpuSettings, fraction_count
from podtailor.policy.devices.vendors import DEVICE_CLASSES, FRACTIONS

CLAIMS = "claims"
FRACTIONAL = "fractions"


def gpus_of(pod: Json, gpu: GpuSettings) -> dict[str, int]:
    """Count a pod's GPUs: cards by resource name, claims, and cards of which it has a fraction."""
    counts = {name: milli // 1000 for name, milli in _limits(pod).items() if gpu.is_gpu(name)}
    counts[CLAIMS] = sum(map(gpu.is_gpu_claim, pod["spec"].get("resourceClaims") or ()))
    counts[FRACTIONAL] = fraction_count(pod)
    return {name: count for name, count in counts.items() if count}


def devices_of(pod: Json, gpu: GpuSettings) -> dict[str, str]:
    """Return what a pod asks for, as text: counts of cards and claims, amounts of shares and fractions."""
    counted = {name: str(count) for name, count in gpus_of(pod, gpu).items() if name != FRACTIONAL}
    shares = {name: str(milli // 1000) for name, milli in _limits(pod).items() if gpu.is_share(name)}
    annotations = dig(pod, ("metadata", "annotations")) or {}
    return counted | shares | {key: annotations[key] for key in FRACTIONS if annotations.get(key)}


def unlisted_resources(pod: Json, gpu: GpuSettings) -> set[str]:
    """Return the pod's device resources that a node may have without listing them as allocatable."""
    # The scheduler serves a device class from ResourceSlices, so no node lists it.
    return {name for name in _limits(pod) if gpu.is_share(name) or name.startswith(f"{DEVICE_CLASSES}/")}


def device_notes(pod: Json, gpu: GpuSettings) -> Iterator[str]:
    """Yield a note if the pod asks for GPUs of a kind that can't be checked against nodes."""
    unlisted = {*unlisted_resources(pod, gpu), CLAIMS, *FRACTIONS}
    if asked := [f"{name} {amount}" for name, amount in devices_of(pod, gpu).items() if name in unlisted]:
        yield f"Nodes don't list this kind of GPU, so any of them may lack: {', '.join(asked)}."


def _limits(pod: Json) -> dict[str, int]:
    return dict(+containers_total(pod["spec"], "limits"))
