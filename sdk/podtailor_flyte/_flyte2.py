"""`tailor()` for Flyte 2, where `task.override()` takes a pod template and keeps the name and cache."""

import functools
import warnings
from collections.abc import Iterator, Mapping
from typing import Any

from flyte import PodTemplate
from flyte.extend import TaskTemplate

from podtailor_flyte._pod_template import template_with
from podtailor_flyte._settings import as_entry, compact_json, encode, entries_in
from podtailor_flyte._task_checks import sets_resources
from podtailor_flyte._values import TailorError, amount_of

_RESOURCE_FIELDS = {"cpu": "cpu", "memory": "memory", "ephemeral-storage": "disk"}


def tailor(task: Any, values: dict[str, str], name: str | None) -> Any:
    _refuse_unreachable(task)
    if name is not None:
        raise TailorError(f"name: Flyte 2 keeps the name and the cache of {task.name}; leave name= out")
    declared = [name for name, field in _RESOURCE_FIELDS.items() if getattr(task.resources, field, None)]
    template = template_with(values, task, declared, PodTemplate)
    try:
        tailored = type(task).override(task, pod_template=template)
    except TypeError:  # Flyte's override() calls the constructor, which some task classes redefine
        raise TailorError(
            f"Flyte 2 can't override {task.name}, which is a {type(task).__name__}; "
            "choose its settings at launch, with launch_annotations()"
        ) from None
    tailored.override = functools.partial(_override, task, values)
    return tailored


def _refuse_unreachable(task: Any) -> None:
    if not isinstance(task, TaskTemplate):
        raise TailorError(
            f"a {type(task).__name__} is not a task defined in this code; "
            "tailor the task where it is defined, or use launch_annotations()"
        )
    if task.task_type == "raw-container":
        raise TailorError(
            f"Flyte 2 drops the inputs and outputs of a ContainerTask that has a pod template, so tailor() "
            f"can't reach {task.name}; give it resources=, or use launch_annotations()"
        )
    if task.reusable:
        raise TailorError(
            f"{task.name} runs in a reused pod, which one call can't change; "
            "tailor task.override(reusable='off')"
        )
    if isinstance(task.pod_template, str):
        raise TailorError(
            f"Flyte 2 can't send annotations beside the named pod template of {task.name}; tailor "
            f"task.override(pod_template=flyte.PodTemplate()), with template={task.pod_template!r}"
        )


def _override(task: Any, values: dict[str, str], /, **overrides: Any) -> Any:
    """Stand in for a tailored task's `override()`, so that the later of the two calls wins.

    Flyte's own would let the annotations beat `resources=`, and `pod_template=` would drop them all.
    """
    if resources := overrides.get("resources"):
        values = _with_resources(values, resources)
    return tailor(task.override(**overrides), values, None)


def _with_resources(values: dict[str, str], resources: Any) -> dict[str, str]:
    """Return the settings, changed so that each size in a `flyte.Resources` reaches the pod."""
    values = dict(values)
    if getattr(resources.get_device(), "device", None):
        values.pop("accelerator", None)
    # These two are merged over the pod, so only a size's own annotation beats them.
    is_overridden = "override-template" in values or sets_resources(values.get("override", ""))
    for key, size in _sizes_in(resources):
        if isinstance(size, tuple) and is_overridden:
            raise TailorError(
                f"{key}={size} could lose to the override or override_template that tailor() gave this task; "
                "give one amount, or use template=, which the task's own sizes beat"
            )
        if isinstance(size, tuple) or size == "auto":  # an annotation can say neither
            values.pop(key, None)
        elif is_overridden or key in values:
            values |= encode({key.replace("-", "_"): size})
    if memory := resources.memory:
        return _with_memory_at_least(values, memory[-1] if isinstance(memory, tuple) else memory)
    return values


def _sizes_in(resources: Any) -> Iterator[tuple[str, Any]]:
    for key, field in (_RESOURCE_FIELDS | {"shm": "shm"}).items():
        if (size := getattr(resources, field)) is not None:
            yield key, size
    if resources.gpu is not None:
        yield "gpu", getattr(resources.get_device(), "quantity", 0)


def _with_memory_at_least(values: dict[str, str], memory: str) -> dict[str, str]:
    """Drop a smaller `memory` from each retry step. A role may be small on purpose, so it gets a warning."""

    def has_less(entry: Mapping[str, Any]) -> bool:
        return "memory" in entry and amount_of(entry["memory"]) < amount_of(memory)

    entry = as_entry(values)
    for role, settings in entry.get("roles", {}).items():
        if has_less(settings):
            warnings.warn(
                f"the role {role} keeps the memory={settings['memory']} that tailor() gave it; to change "
                f"that, write tailor(task, roles={{{role!r}: {{'memory': {memory!r}}}}})",
                stacklevel=4,
            )
    for step in [step for each in entries_in(entry) for step in each.get("on-retry", ()) if has_less(step)]:
        del step["memory"]
    return {key: value if isinstance(value, str) else compact_json(value) for key, value in entry.items()}
