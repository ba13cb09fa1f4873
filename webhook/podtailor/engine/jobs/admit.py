"""Decides on a job: admits each pod template as a pod, and combines the decisions."""

from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from podtailor.engine.decision import Decision, MalformedPod, Outcome, RoleDecision
from podtailor.engine.jobs.reading import Reading, read_job
from podtailor.engine.jobs.restated import restated_changes
from podtailor.engine.jobs.templates import put_at, with_pod, with_role
from podtailor.engine.patch import make_patch
from podtailor.engine.pods import admit_pod, shape_problems
from podtailor.engine.record import MAX_BYTES, Record
from podtailor.engine.request import Request
from podtailor.engine.wording import as_message, as_warnings
from podtailor.kube.pod_sets import PodSet, Role, computing
from podtailor.kube.tree import Json, put
from podtailor.policy import flyte
from podtailor.policy.annotations.reading import APPLIED
from podtailor.policy.catalog.settings import Settings
from podtailor.policy.problems import Problem

T = TypeVar("T")

_MAX_NAMED_ROLES = 3  # Flyte's list of executions shows only the start of a message


def admit_job(job: Json, settings: Settings, audit: bool, whole_ledger: bool) -> Decision:
    """Return the decision on a job. Raise MalformedPod for metadata that no API server would send."""
    metadata = job.get("metadata") or {}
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

    pod_sets = [pod_set for pod_set, _ in reading.pods]
    known = frozenset(name for pod_set in pod_sets for name in pod_set.names)
    sized = computing(pod_sets) if is_flytes and not settings.size_operator_pods else known
    roles = []
    for pod_set, pod in reading.pods:
        role = Role(pod_set.names)
        if not reading.kind.stand_in:
            role = Role(pod_set.names, pod_set.role in sized, True, known)
            pod = with_role(pod, pod_set.role, role.computes)
        request = Request(pod, settings, whole_ledger, role, pod_set)
        roles.append(RoleDecision(pod_set, pod, _admit_template(request, pod_set, audit)))
    if not sized and not reading.kind.stand_in and roles:
        reading.warnings.append("no role of this job computes, so only podtailor.io/roles can size it")
    return _combine(job, reading, roles, settings, audit)


def _admit_template(request: Request, pod_set: PodSet, audit: bool) -> Decision:
    try:
        decision = admit_pod(request, audit)
    except MalformedPod:
        decision = Decision.refusal(request.pod, shape_problems(request.pod))
    if decision.outcome is Outcome.DENIED and (audit or not pod_set.has_pods):
        # Without the role label, any pods that it gets later are judged in full.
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
        whole.warnings = as_warnings([*reading.warnings, *lines])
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
        tailored = _audited(decision.pod, labels) if audit else decision.pod
        result = with_pod(result, pod_set, tailored)
        is_changed |= decision.outcome is Outcome.PATCHED or tailored["metadata"].get("labels", {}) != labels
        if decision.outcome is Outcome.PATCHED:
            for path, size, follows in restated_changes(pod_set, pod, tailored, settings.gpu):
                result = put_at(result, (*pod_set.path, *path), size) if follows else result
    patch = make_patch(job, result)
    repairs = {repair for role in roles for repair in role.decision.repairs}
    outcome = Outcome.PATCHED if is_changed else Outcome.ALLOWED
    return Decision(outcome, result if patch else job, patch, repairs=repairs)


def _audited(pod: Json, labels: Json) -> Json:
    """Return an audited template with its original labels.

    A template with podtailor's annotations also gets a record, which tells the admission of its pods that the
    job was only audited.
    """
    annotations = pod["metadata"].get("annotations") or {}
    if APPLIED not in annotations and any(key.startswith(flyte.PREFIX) for key in annotations):
        pod = put(pod, ("metadata", "annotations", APPLIED), Record().write(MAX_BYTES))
    return put(pod, ("metadata", "labels"), labels)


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
