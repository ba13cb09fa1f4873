"""`tailor()` for Flyte 2, where `task.override()` takes a pod template and keeps the name and cache."""

from typing import Any

from flyte import PodTemplate
from flyte.extend import TaskTemplate

from podtailor_flyte._pod_template import template_with
from podtailor_flyte._values import TailorError

_RESOURCE_FIELDS = {"cpu": "cpu", "memory": "memory", "ephemeral-storage": "disk"}


def tailor(task: Any, values: dict[str, str], name: str | None) -> Any:
    if not isinstance(task, TaskTemplate):
        raise TailorError(
            f"a {type(task).__name__} is not a task defined in this code; "
            "tailor the task where it is defined, or use launch_annotations()"
        )
    if name is not None:
        raise TailorError(f"name: Flyte 2 keeps the name and the cache of {task.name}; leave name= out")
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
    declared = [name for name, field in _RESOURCE_FIELDS.items() if getattr(task.resources, field, None)]
    return task.override(pod_template=template_with(values, task, declared, PodTemplate))
