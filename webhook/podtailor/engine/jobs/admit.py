"""Decides on a job: admits each pod template as a pod, and combines the decisions."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

from podtailor.engine.decision import Decision, MalformedPod, Outcome, RoleDecision
from podtailor.engine.jobs.queue_labels import queue_labels, with_labels
from podtailor.engine.jobs.reading import Reading, read_job
from podtailor.engine.jobs.requests import template_requests
from podtailor.engine.jobs.restated import with_restated
from podtailor.engine.jobs.templates import with_pod, with_role
from podtailor.engine.patch import make_patch
from podtailor.engine.pods import admit_pod, shape_problems
from podtailor.engine.record import MAX_BYTES, Record
from podtailor.engine.request import Request
from podtailor.engine.wording import as_message, as_warnings
from podtailor.kube.pod_sets import PodSet
from podtailor.kube.tree import Json, put
from podtailor.policy import flyte
from podtailor.policy.annotations.keys import APPLIED, APPLIED_PATH
from podtailor.policy.catalog.settings import Settings
from podtailor.policy.problems import Problem

T = TypeVar("T")

_MAX_NAMED_ROLES = 3  # Flyte's list of executions shows only the start of a message


def admit_job(whole: Request, audit: bool) -> Decision:
    """Return the decision on a job. Raise MalformedPod for metadata that no API server would send."""
    job, metadata = whole.pod, whole.pod.get("metadata") or {}
    try:
        if flyte.other_controller(metadata):  # such as a JobSet's Job, which is already tailored
            return Decision(Outcome.ALLOWED, job)
        is_flytes, reading = flyte.has_flyte_labels(metadata.get("labels") or {}), read_job(job)
    except (TypeError, AttributeError):
        raise MalformedPod("the job's metadata is malformed") from None
    if reading.problems and not audit:
        return Decision.refusal(job, reading.problems)
    if reading.problems or reading.kind is None:
        would_deny = [f"audit: would deny: {problem}" for problem in reading.problems]
        return Decision(Outcome.ALLOWED, job, warnings=as_warnings([*reading.warnings, *would_deny]))

    requests = template_requests(whole, reading.kind, reading.pods, is_flytes)
    roles = [
        RoleDecision(pod_set, request.pod, _admit_template(request, pod_set, audit))
        for (pod_set, _), request in zip(reading.pods, requests, strict=True)
    ]
    reading.warnings += _unreached_sizes(roles)
    return _combine(job, reading, roles, whole.settings, audit)


def _unreached_sizes(roles: list[RoleDecision]) -> Iterator[str]:
    """Yield a warning if the sizes, or the accelerator, reach none of the job's roles."""
    decisions = [role.decision for role in roles]
    if any(each.role.is_tailored for each in decisions) and not any(each.role.computes for each in decisions):
        yield "no role of this job computes, so only podtailor.io/roles can size it"
    plans = [each.plan for each in decisions if each.plan and each.role.needs_gpu_count]
    is_asked_for = any(plan.annotations.accelerator and plan.annotations.gpu is None for plan in plans)
    if is_asked_for and not any(plan.accelerators for plan in plans):
        yield "podtailor.io/accelerator reaches only the roles with a GPU count, and each is 0; set `gpu`"


def _admit_template(request: Request, pod_set: PodSet, audit: bool) -> Decision:
    request.budget.check()
    try:
        decision = admit_pod(request, audit)
    except MalformedPod:
        decision = Decision.refusal(request.pod, shape_problems(request.pod))
    if decision.outcome is Outcome.DENIED and (audit or not pod_set.has_pods):
        # Leave off the role label, so that any pods made from this template get every check.
        excuse = "audit: would deny" if audit else "has no replicas, or it would be denied"
        warning = f"{excuse}: {as_message(decision.problems)}"
        return Decision(Outcome.ALLOWED, with_role(request.pod, None), warnings=[warning], role=request.role)
    return decision


def _combine(
    job: Json, reading: Reading, roles: list[RoleDecision], settings: Settings, audit: bool
) -> Decision:
    if problems := _by_roles(roles, lambda decision: decision.problems):
        whole = Decision.refusal(job, [_named(problem, names) for problem, names in problems])
    else:
        whole = _allow(job, reading, roles, settings, audit)
        lines = (f"{names}: {line}" for line, names in _by_roles(roles, lambda decision: decision.warnings))
        whole.warnings = as_warnings([*reading.warnings, *whole.warnings, *lines])
        whole.cautions = [_named(*named) for named in _by_roles(roles, lambda decision: decision.cautions)]
        whole.findings = [finding for role in roles for finding in role.decision.findings]
    whole.roles = roles
    whole.missing_templates = [name for name, _ in _by_roles(roles, lambda each: each.missing_templates)]
    return whole


def _allow(
    job: Json, reading: Reading, roles: list[RoleDecision], settings: Settings, audit: bool
) -> Decision:
    if reading.kind is None or reading.kind.stand_in:
        return Decision(Outcome.ALLOWED, job)
    result, is_changed = job, False
    for (pod_set, pod, decision), (_, arrived) in zip(roles, reading.pods, strict=True):
        labels = arrived["metadata"]["labels"]
        tailored = _audited(decision.pod, arrived) if audit else decision.pod
        result = with_pod(result, pod_set, tailored)
        is_changed |= decision.outcome is Outcome.PATCHED or tailored["metadata"].get("labels", {}) != labels
        if decision.outcome is Outcome.PATCHED:
            result = with_restated(result, pod_set, pod, tailored, settings.gpu)
    fields, warnings = queue_labels(job, roles, settings)
    if fields:
        result, is_changed = with_labels(result, fields, settings), True
    patch = make_patch(job, result)
    repairs = {repair for role in roles for repair in role.decision.repairs}
    outcome = Outcome.PATCHED if is_changed else Outcome.ALLOWED
    return Decision(outcome, result if patch else job, patch, warnings, fields=fields, repairs=repairs)


def _audited(pod: Json, arrived: Json) -> Json:
    """Return an audited template as it arrived, with the record that the decision gave it.

    A template with podtailor's annotations also gets a record, which tells the admission of its pods that the
    job was only audited.
    """
    annotations = pod["metadata"].get("annotations") or {}
    record = annotations.get(APPLIED)
    if record is None and any(key.startswith(flyte.PREFIX) for key in annotations):
        record = Record().write(MAX_BYTES)
    return put(arrived, APPLIED_PATH, record) if record else arrived


def _by_roles(roles: Sequence[RoleDecision], part: Callable[[Decision], Iterable[T]]) -> list[tuple[T, str]]:
    """Return each distinct item in the roles' decisions, and a phrase that names the roles that have it."""
    titles: dict[T, list[str]] = {}
    for role in roles:
        for item in dict.fromkeys(part(role.decision)):
            titles.setdefault(item, []).append(role.pod_set.title)
    return [(item, _naming(named)) for item, named in titles.items()]


def _naming(titles: list[str]) -> str:
    more = f" and {len(titles) - _MAX_NAMED_ROLES} more" if len(titles) > _MAX_NAMED_ROLES else ""
    return f"role {', '.join(titles[:_MAX_NAMED_ROLES])}{more}"


def _named(problem: Problem, roles: str) -> Problem:
    return problem._replace(source=f"{roles}: {problem.source}" if problem.source else roles)
