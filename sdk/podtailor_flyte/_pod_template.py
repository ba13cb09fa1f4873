"""Build the PodTemplate that carries the settings as annotations. It has the same fields in both SDKs."""

import copy
from collections.abc import Iterable, Mapping
from typing import Any

from podtailor_flyte._settings import PREFIX, annotations_for
from podtailor_flyte._task_checks import TYPES_CHECKED_ONLY, TYPES_WITH_ROLES
from podtailor_flyte._values import templates

# For these task types Flyte renames the primary container, to the name that the operator expects.
_RENAMING_TYPES = (TYPES_WITH_ROLES | TYPES_CHECKED_ONLY) - {"clustered-task"}

# The resources that Flyte has defaults for. Only these can be mistaken for a default by the webhook.
_DEFAULTED = ("cpu", "memory", "ephemeral-storage")


def template_with(values: Mapping[str, str], task: Any, declared: Iterable[str], template_class: type) -> Any:
    """Return a copy of the task's own pod template, or a new one, with the settings on it.

    `declared` names the resources that the task's decorator sets.
    """
    template = copy.deepcopy(task.pod_template) if task.pod_template else _bare(template_class)
    own = template.annotations or {}
    containers = template.pod_spec.containers if template.pod_spec else []
    implied = {}

    # A leading `+` adds to the task's own list. The webhook does that only in `tasks`, `roles` and retries.
    for key in "template", "override-template":
        if values.get(key, "").startswith("+"):
            values = {**values, key: templates(f"{own.get(PREFIX + key, '')},{values[key][1:]}".strip(","))}

    listed = f"{own.get(PREFIX + 'explicit-resources', '')},{values.get('explicit-resources', '')}"
    chosen = {*declared, *_primary_resources(containers, template.primary_container_name)}
    explicit = {name.strip() for name in listed.split(",")} - {""} | chosen.intersection(_DEFAULTED)
    if explicit:
        values = {**values, "explicit-resources": ",".join(sorted(explicit))}

    # Flyte says which container is the primary only in a pod that has no other.
    has_sidecars = any(container.name != template.primary_container_name for container in containers)
    if has_sidecars and task.task_type not in _RENAMING_TYPES:
        implied[PREFIX + "primary-container"] = template.primary_container_name

    template.annotations = {**implied, **own, **annotations_for(values)}
    template.labels = {**(template.labels or {}), PREFIX + "managed": "true"}
    return template


def _bare(template_class: type) -> Any:
    from kubernetes.client import V1Container, V1PodSpec

    # This policy lets Flyte show a crashed task's last log lines. Flyte omits it when there is a template.
    primary = V1Container(name="primary", termination_message_policy="FallbackToLogsOnError")
    return template_class(pod_spec=V1PodSpec(containers=[primary]))


def _primary_resources(containers: Iterable[Any], primary: str) -> list[str]:
    for container in containers:
        if container.name == primary and container.resources:
            return [*(container.resources.requests or ()), *(container.resources.limits or ())]
    return []
