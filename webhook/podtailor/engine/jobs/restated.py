"""Makes the fields in which a Ray group restates a size, such as `num-gpus`, follow its container."""

from collections.abc import Iterator
from typing import Any

from podtailor.engine.jobs.templates import put_at
from podtailor.kube.pod_sets import PodSet
from podtailor.kube.quantity import from_milli, milli_of
from podtailor.kube.resources import limit_or_request
from podtailor.kube.tree import Json, Path
from podtailor.policy.devices.gpus import GpuSettings

_START_PARAMS = {"num-cpus": "cpu", "num-gpus": "gpu", "memory": "memory"}


def with_restated(job: Json, pod_set: PodSet, before: Json, after: Json, gpu: GpuSettings) -> Json:
    """Return the job with each restated size that follows its container changed to match `after`."""
    for path, size, follows in restated_changes(pod_set, before, after, gpu):
        job = put_at(job, (*pod_set.path, *path), size) if follows else job
    return job


def restated_changes(
    pod_set: PodSet, before: Json, after: Json, gpu: GpuSettings
) -> Iterator[tuple[Path, str, bool]]:
    """Yield each restated size that changed: its path, the new size, and whether the field should follow.

    A field follows the container only if it equalled the container's old size.
    """
    sizes: dict[str, tuple[int | None, int | None]] = {}
    for path, name, written in _restated_sizes(pod_set.entry, gpu) if pod_set.spec.is_ray_node else ():
        if name not in sizes:
            sizes[name] = _size(before, name, gpu), _size(after, name, gpu)
        (old, new), stated = sizes[name], milli_of(written)
        if stated is None or new is None or new in (old, stated):
            continue
        is_equal = old is not None and stated in (old, _rounded_up(old))  # Ray takes whole CPUs and bytes
        if is_equal or stated:  # a 0, as in a head's `num-cpus: 0`, is there to keep work away
            yield path, from_milli(_rounded_up(new)).text, is_equal


def _restated_sizes(group: Json, gpu: GpuSettings) -> Iterator[tuple[Path, str, Any]]:
    """Yield the path, the resource and the value of each field that states the group's cpu, memory or gpu."""
    params, resources = group.get("rayStartParams"), group.get("resources")
    for key, name in _START_PARAMS.items():
        if isinstance(params, dict) and key in params:
            yield ("rayStartParams", key), name, params[key]
    for key, written in resources.items() if isinstance(resources, dict) else ():
        # KubeRay reads these keys in any case, and takes a GPU's resource name for `GPU`.
        name = "gpu" if gpu.is_gpu_to_ray(key.lower()) else key.lower()
        if name in _START_PARAMS.values():
            yield ("resources", key), name, written


def _size(pod: Json, name: str, gpu: GpuSettings) -> int | None:
    """Return the first container's limit, or else its request, which is what KubeRay reads."""
    main = pod["spec"]["containers"][0]
    if name == "gpu":
        return gpu.count_in(pod, main, for_ray=True) * 1000
    return limit_or_request(main, name) or None


def _rounded_up(milli: int) -> int:
    return -(-milli // 1000) * 1000
