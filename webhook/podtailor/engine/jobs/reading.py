"""Finds a job's pod templates, and reports what is wrong with the job as a whole."""

from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from podtailor.engine.jobs.templates import as_pod
from podtailor.kube.jobs import JobKind, kind_of
from podtailor.kube.names import quote
from podtailor.kube.pod_sets import PodSet, find_entries
from podtailor.kube.tree import Json, dig, show_path
from podtailor.policy.annotations.keys import NOTES
from podtailor.policy.annotations.reading import MAX_BYTES
from podtailor.policy.flyte import PREFIX
from podtailor.policy.fragments.schema_reader import Dialect, conform
from podtailor.policy.problems import Invalid, Problem, Reason, listing

# Each template costs as much as a pod, so these limits bound the cost of one review.
MAX_TEMPLATES = 64
MAX_ANNOTATION_BYTES = 8 * MAX_BYTES

_LEFT_ALONE = "so the job is left as it is, and its pods are tailored one by one"


@dataclass(slots=True)
class Reading:
    kind: JobKind | None
    pods: list[tuple[PodSet, Json]] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def read_job(job: Json) -> Reading:
    if (kind := kind_of(job)) is None:
        unknown = f"podtailor doesn't know {job['kind']} in {quote(job['apiVersion'])}, {_LEFT_ALONE}"
        return Reading(None, warnings=[unknown])
    reading = Reading(kind)
    entries = list(islice(find_entries(job, kind), MAX_TEMPLATES + 1))
    if len(entries) > MAX_TEMPLATES:
        message = f"the job has more than {MAX_TEMPLATES} pod templates, which is the limit; use fewer groups"
        return Reading(kind, problems=[Problem((), message)])
    for found in entries:
        _read_entry(job, kind, PodSet(*found, job), reading)
    if not reading.pods and not reading.problems:
        reading.warnings.append(f"the {kind.kind} has no pod templates, {_LEFT_ALONE}")
    _check_annotations(job, reading)
    return reading


def _read_entry(job: Json, kind: JobKind, pod_set: PodSet, reading: Reading) -> None:
    if pod_set.entry is None:
        reading.warnings.append(f"role {pod_set.role}: {show_path(pod_set.path)}: is null, and was skipped")
        return
    try:
        pod = as_pod(job, kind, pod_set)
    except (TypeError, AttributeError, KeyError):  # a CRD may have no schema
        pod = None
    if pod and pod["spec"].get("containers") and _is_text_map(pod["metadata"].get("annotations") or {}):
        reading.pods.append((pod_set, pod))
        _check_later_containers(pod_set, reading)
    else:
        message = "must hold a pod template with containers, and with text for its labels and annotations"
        reading.problems.append(Problem(pod_set.path, message, f"role {pod_set.role}"))


def _check_later_containers(pod_set: PodSet, reading: Reading) -> None:
    """Deny a job whose settings for the operator's own containers can't be read. They count toward caps."""
    try:
        conform(pod_set.later_containers, "[]Container", Dialect.POD)
    except (Invalid, TypeError, AttributeError):
        message = "the resources of a container that the operator adds, such as the autoscaler, are malformed"
        reading.problems.append(Problem((), message, f"role {pod_set.role}"))


def _is_text_map(value: Any) -> bool:
    return isinstance(value, dict) and all(isinstance(text, str) for text in value.values())


def _check_annotations(job: Json, reading: Reading) -> None:
    written = [entry for _, pod in reading.pods for entry in _asked(pod).items()]
    if (size := sum(len(key) + len(text.encode()) for key, text in written)) > MAX_ANNOTATION_BYTES:
        message = (
            f"they hold {size} bytes in all, and a job's limit is 256 KiB; move the bulk into a template"
        )
        reading.problems.append(Problem((), message, f"the {PREFIX} annotations", Reason.ANNOTATION))
    if stray := _asked(job).keys() - dict(written).keys():
        reading.warnings.append(f"{listing(stray)}: counts only on a job's pod templates; move it there")


def _asked(holder: Json) -> dict[str, str]:
    annotations = dig(holder, ("metadata", "annotations")) or {}
    return {key: text for key, text in annotations.items() if key.startswith(PREFIX) and key not in NOTES}
