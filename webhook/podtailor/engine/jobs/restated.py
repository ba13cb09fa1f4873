"""Makes the fields in which a job restates a size, such as Ray's `num-gpus`, follow the container."""

from collections.abc import Iterator

from podtailor.kube.pod_sets import PodSet
from podtailor.kube.quantity import QuantityError, from_milli, parse_quantity
from podtailor.kube.resources import amounts
from podtailor.kube.tree import Json, Path
from podtailor.policy.devices.gpus import GpuSettings


def restated_changes(
    pod_set: PodSet, before: Json, after: Json, gpu: GpuSettings
) -> Iterator[tuple[Path, str, bool]]:
    """Yield each restated size that changed: its path, the new size, and whether the field should follow.

    It follows if it stated the old size.
    """
    for path, name in pod_set.spec.restated:
        holder = pod_set.entry.get(path[0])
        if not isinstance(holder, dict) or (written := holder.get(path[1])) is None:
            continue
        old, new = _size(before, name, gpu), _size(after, name, gpu)
        try:
            stated = parse_quantity(written).milli
        except QuantityError:
            continue  # a shell variable, say
        if new is None or new in (old, stated):
            continue
        # Ray takes whole CPUs and bytes. A zero that differs from the container is there to keep work off it.
        is_equal = old is not None and stated in (old, _rounded_up(old))
        if is_equal or stated:
            yield path, from_milli(_rounded_up(new)).text, is_equal


def _size(pod: Json, name: str, gpu: GpuSettings) -> int | None:
    """Return the first container's limit, or else its request, which is what KubeRay reads."""
    main = pod["spec"]["containers"][0]
    held = {**amounts(main, "requests"), **amounts(main, "limits")}
    if name == "gpu":
        return sum(milli for resource, milli in held.items() if gpu.is_gpu(gpu.proper_name(resource)))
    return held.get(name) or None


def _rounded_up(milli: int) -> int:
    return -(-milli // 1000) * 1000
