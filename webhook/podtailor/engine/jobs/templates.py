"""Converts a job's pod template to the pod that the engine decides on, and back again."""

from collections.abc import Mapping
from typing import Any

from podtailor.kube.jobs import JobKind
from podtailor.kube.pod_sets import COMPUTES_LABEL, ROLE_LABEL, PodSet
from podtailor.kube.schema import CONTAINER_LISTS
from podtailor.kube.tree import Json, Location, dig, put


def as_pod(job: Json, kind: JobKind, pod_set: PodSet) -> Json:
    """Return a template as a pod, with its operator's labels and the API server's default requests."""
    metadata: Json = {}
    if kind.stand_in:
        template = kind.stand_in(job, pod_set.role, pod_set.entry)
        metadata["ownerReferences"] = [
            {"apiVersion": job["apiVersion"], "kind": kind.kind, "controller": True}
        ]
    else:
        template = dig(pod_set.entry, pod_set.spec.template) or {}
    own = template.get("metadata") or {}
    metadata["labels"] = {**(own.get("labels") or {}), **pod_set.operator_labels}
    if own.get("annotations") is not None:
        metadata["annotations"] = own["annotations"]
    if namespace := dig(job, ("metadata", "namespace")):
        metadata["namespace"] = namespace
    spec = dict(template.get("spec") or {})
    for list_name in CONTAINER_LISTS:
        if any(map(_lacks_a_request, spec.get(list_name) or ())):
            spec[list_name] = list(map(_with_requests, spec[list_name]))
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}


def _lacks_a_request(container: Json) -> bool:
    resources = container.get("resources") or {}
    return not (resources.get("limits") or {}).keys() <= (resources.get("requests") or {}).keys()


def _with_requests(container: Json) -> Json:
    if not _lacks_a_request(container):
        return container
    resources = container["resources"]
    return put(container, ("resources", "requests"), resources["limits"] | (resources.get("requests") or {}))


def with_role(pod: Json, role: str | None, computes: bool = False) -> Json:
    """Return the pod with its role labels set, whatever they were. A role of None removes them."""
    labels = _labels_with(pod, {ROLE_LABEL: role, COMPUTES_LABEL: "true" if computes else None})
    return pod | {"metadata": pod["metadata"] | {"labels": labels}}


def _labels_with(pod: Json, changes: Mapping[str, str | None]) -> Json:
    """Return a copy of the pod's labels with the changes made. A value of None removes the label."""
    labels = {**(pod["metadata"].get("labels") or {}), **changes}
    for key, value in changes.items():
        if value is None:
            del labels[key]
    return labels


def with_pod(job: Json, pod_set: PodSet, pod: Json) -> Json:
    """Return the job with `pod` as the pod set's template, without what `as_pod` added to it."""
    template = dig(pod_set.entry, pod_set.spec.template)
    own = template.get("metadata") or {}
    labels = _labels_with(pod, {key: dig(own, ("labels", key)) for key in pod_set.operator_labels})
    result = template | {"spec": _without_filled_requests(template["spec"], pod["spec"])}
    for part, value in (("labels", labels), ("annotations", pod["metadata"].get("annotations"))):
        if (value or {}) != (own.get(part) or {}):
            result = put(result, ("metadata", part), value or None)
    return put_at(job, pod_set.template_path, result)


def _without_filled_requests(own: Json, spec: Json) -> Json:
    """Return the spec without the requests that `as_pod` filled in, where no layer changed the resources."""
    for list_name in CONTAINER_LISTS:
        written = {each["name"]: each for each in own.get(list_name) or () if _lacks_a_request(each)}
        if written and spec.get(list_name):
            spec = spec | {list_name: [_as_written(each, written) for each in spec[list_name]]}
    return spec


def _as_written(container: Json, written: Mapping[str, Json]) -> Json:
    own = written.get(container["name"])
    if own and container.get("resources") == _with_requests(own)["resources"]:
        return container | {"resources": own["resources"]}
    return container


def put_at(root: Json, path: Location, value: Any) -> Json:
    """Return a copy of `root` with `value` at `path`. The path's parents must exist, and may be lists."""
    holder: Any = (copy := root.copy())
    for step in path[:-1]:
        holder[step] = holder[step].copy()
        holder = holder[step]
    holder[path[-1]] = value
    return copy
