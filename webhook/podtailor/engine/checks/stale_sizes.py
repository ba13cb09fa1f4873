"""Warns when podtailor changes a size that the task also states in a place that doesn't follow it."""

from collections.abc import Iterator
from typing import Any

from podtailor.engine.containers import Container
from podtailor.engine.draft import Draft
from podtailor.engine.plan import Plan
from podtailor.engine.steps.shm import volumes_at_shm
from podtailor.kube.jobs import FixedMemory
from podtailor.kube.quantity import from_milli, milli_of
from podtailor.kube.resources import limit_or_request
from podtailor.kube.tree import Entry, Json, Path, dig, find

_PROCESS_VARIABLES = ("NPROC_PER_NODE", "PET_NPROC_PER_NODE")  # Flyte 2's, and torchrun's own
_OBJECT_STORE = ("rayStartParams", "object-store-memory")
_FIX = "change it in the task's config"


def warn_of_stale_sizes(draft: Draft, plan: Plan) -> None:
    if not plan.primary or draft.pod is draft.original:
        return
    role, pod_set = draft.request.role.spec, draft.request.pod_set
    if any(layer.fragment.containers or layer.fragment.asks_for_devices for layer in plan.layers):
        for path, written in _process_counts(draft, plan.primary):
            _check_process_count(draft, plan.primary, path, written)
    if role and role.fixed_memory:
        _check_fixed_memory(draft, plan.primary, role.fixed_memory)
    if pod_set and pod_set.spec.is_ray_node:
        _check_object_store(draft, plan.primary, find(pod_set.entry, _OBJECT_STORE))


def _process_counts(draft: Draft, primary: Container) -> Iterator[tuple[Path, Any]]:
    """Yield each field that may say how many processes the pod starts, with its value."""
    pod_set = draft.request.pod_set
    if pod_set and pod_set.always_computes:
        yield from ((path, find(pod_set.job, path)) for path in pod_set.spec.process_counts)
    for entry in draft.current(primary).get("env") or ():
        if entry.get("name") in _PROCESS_VARIABLES:
            yield (*primary.path, "env", Entry(entry["name"])), entry.get("value")


def _check_process_count(draft: Draft, primary: Container, path: Path, written: Any) -> None:
    """Warn if the number of GPUs changed. Without GPUs, warn if the count matched the old number of CPUs."""
    if not (stated := milli_of(written)):
        return
    gpu, current = draft.settings.gpu, draft.current(primary)
    old, new = gpu.count_in(draft.original, primary.own) * 1000, gpu.count_in(draft.pod, current) * 1000
    unit = "GPUs"
    if not (old or new) and stated == limit_or_request(primary.own, "cpu"):
        old, new, unit = stated, limit_or_request(current, "cpu"), "CPUs"
    if new not in (old, stated):
        draft.warn("", path, f"stays, but the container's {unit} are now {from_milli(new).text}; {_FIX}")


def _check_fixed_memory(draft: Draft, primary: Container, fixed: FixedMemory) -> None:
    current = draft.current(primary)
    words = (*(current.get("command") or ()), *(current.get("args") or ()))
    if fixed.flag and not any(fixed.flag in word for word in words):
        return
    if limit_or_request(current, "memory") == limit_or_request(primary.own, "memory"):
        return
    for side in ("limits", "requests"):
        if (field := draft.fields.get((*primary.path, "resources", side, "memory"))) and field.value:
            message = f"the container's memory is now {field.value}, but {fixed.name} stays; {_FIX}"
            draft.warn(field.layer.name, (), message)
            return


def _check_object_store(draft: Draft, primary: Container, written: Any) -> None:
    current, stated = draft.current(primary), milli_of(written) or 0
    sizes = {
        "memory": (limit_or_request(primary.own, "memory"), limit_or_request(current, "memory")),
        "shm": (_shm_size(draft.original, primary.own), _shm_size(draft.pod, current)),
    }
    for name, (old, new) in sizes.items():
        if new != old and 0 < new < stated:
            size = from_milli(new, binary=True).text
            draft.warn("", _OBJECT_STORE, f"stays, but is above the container's {name}, now {size}; {_FIX}")


def _shm_size(pod: Json, container: Json) -> int:
    volumes = volumes_at_shm(pod["spec"], container)
    return max((milli_of(dig(volume, ("emptyDir", "sizeLimit"))) or 0 for volume in volumes), default=0)
