"""Builds the request for each of a job's templates, with what it needs to know of the other templates."""

from podtailor.engine.draft import Draft
from podtailor.engine.gpus import has_gpu_or_count
from podtailor.engine.jobs.templates import with_role
from podtailor.engine.layers.annotations import start_plan
from podtailor.engine.layers.templates import add_templates_and_override
from podtailor.engine.request import Request
from podtailor.kube.jobs import JobKind
from podtailor.kube.pod_sets import PodSet, Role, computing
from podtailor.kube.quantity import QuantityError
from podtailor.kube.tree import Json, put
from podtailor.policy.flyte import PREFIX

_ACCELERATOR, _GPU = f"{PREFIX}accelerator", f"{PREFIX}gpu"
_MAY_HOLD_ROLES = (f"{PREFIX}roles", f"{PREFIX}tasks")


def template_requests(
    whole: Request, kind: JobKind, pods: list[tuple[PodSet, Json]], is_flytes: bool
) -> list[Request]:
    """Split the request for the `whole` job into one for each of `pods`, in order."""
    pod_sets = [pod_set for pod_set, _ in pods]
    known = frozenset(name for pod_set in pod_sets for name in pod_set.names)
    sized = computing(pod_sets) if is_flytes and not whole.settings.size_operator_pods else known
    requests = []
    for pod_set, pod in pods:
        role = Role(pod_set.names, spec=pod_set.spec)
        if not kind.stand_in:
            role = role._replace(computes=pod_set.role in sized, is_tailored=True, known=known)
            pod = with_role(pod, pod_set.role, role.computes)
        if pod_set.spec.inherits_roles:
            pod = _with_inherited_roles(pod, pod_set.role, pods[0][1])
        requests.append(whole._replace(pod=pod, role=role, pod_set=pod_set))
    return requests if kind.stand_in or whole.settings.faults else _limit_accelerator(requests)


def _annotations(pod: Json) -> dict[str, str]:
    return pod["metadata"].get("annotations") or {}


def _with_inherited_roles(pod: Json, role: str, first: Json) -> Json:
    """Return the template with the `roles` annotation of the job's first template, if that mentions its role.

    Flyte 2 gives Ray's submitter none of the task's annotations, so its entry would otherwise do nothing.
    """
    for key, text in _annotations(first).items():
        if key.startswith(_MAY_HOLD_ROLES) and role in text and key not in _annotations(pod):
            pod = put(pod, ("metadata", "annotations", key), text)
    return pod


def _limit_accelerator(requests: list[Request]) -> list[Request]:
    """Limit `accelerator` to the computing templates that have GPUs or a count, if any of them has.

    A Ray cluster's CPU groups carry the same annotation as its GPU groups. Only templates with the same
    `accelerator` annotation are compared, since an annotation that differs was meant for its own template.
    """
    peers: dict[str | None, list[int]] = {}
    for index, request in enumerate(requests):
        if request.role.computes and _may_name_accelerator(annotations := _annotations(request.pod)):
            peers.setdefault(annotations.get(_ACCELERATOR), []).append(index)
    for indexes in peers.values():
        if len(indexes) > 1 and any(_has_gpu_or_count(requests[index]) for index in indexes):
            for index in indexes:
                role = requests[index].role._replace(needs_gpu_count=True)
                requests[index] = requests[index]._replace(role=role)
    return requests


def _may_name_accelerator(annotations: dict[str, str]) -> bool:
    return any(key.startswith(PREFIX) and "accelerator" in key + text for key, text in annotations.items())


def _has_gpu_or_count(request: Request) -> bool:
    if _GPU in _annotations(request.pod):
        return True
    try:
        plan = start_plan(draft := Draft(request))
        add_templates_and_override(draft, plan)
        return has_gpu_or_count(draft, plan)
    except (TypeError, AttributeError, KeyError, QuantityError):
        return False  # the template is malformed, which its own admission reports
