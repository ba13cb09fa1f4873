"""The fields of a decision's log line, which `podtailor report` reads. They never hold an env value."""

import traceback

from podtailor.engine.decision import Decision
from podtailor.engine.wording import MAX_WARNING_LENGTH, one_line
from podtailor.kube.schema import TOKEN_VOLUME
from podtailor.kube.tree import Json
from podtailor.policy.attempts import attempt_of, noted_causes
from podtailor.policy.problems import Problem
from podtailor.server.review import Review


def decision_fields(review: Review, decision: Decision, operations: int, audit: bool) -> Json:
    fields: Json = {
        "uid": review.uid,
        "namespace": review.namespace,
        "pod": review.name,
        "outcome": decision.outcome,
        "operations": operations,
    }
    if decision.problems:
        fields |= {"reason": decision.problems[0].reason, "error": decision.message}
    if decision.warnings:
        fields["warnings"] = decision.warnings
    if would_deny := _would_deny(decision):
        fields["wouldDeny"] = would_deny
    if audit:
        fields["audit"] = True
    if review.is_dry_run:
        fields["dryRun"] = True
    try:
        _add_usage(fields, review, decision)
    except (TypeError, AttributeError, LookupError):  # No API server sends such an object.
        fields["truncated"] = True
    return fields


def exception_fields(error: BaseException) -> Json:
    """Return an exception's type and stack. Its text is left out, since it could quote a pod's env."""
    frames = traceback.extract_tb(error.__traceback__)
    return {
        "exception": type(error).__name__,
        "stack": [f"{frame.filename}:{frame.lineno} {frame.name}" for frame in frames],
    }


def _would_deny(decision: Decision) -> list[Json]:
    """Return the first error of each audit that would deny the object, in any of a job's roles."""
    first: dict[str, Problem] = {}
    for finding in decision.findings:
        if finding.problems:
            first.setdefault(finding.origin, finding.problems[0])
    return [
        {"policy": origin, "reason": problem.reason, "error": one_line(str(problem), MAX_WARNING_LENGTH)}
        for origin, problem in first.items()
    ]


def _add_usage(fields: Json, review: Review, decision: Decision) -> None:
    """Add the task's identity, what it asked for, and the resources that it got."""
    obj, metadata = review.object, review.object.get("metadata") or {}
    if not metadata.get("name"):
        fields["id"] = _creation_id(obj) or review.uid
    labels = metadata.get("labels") or {}
    for key in ("project", "domain"):
        if value := labels.get(key):
            fields[key] = value
    if execution := labels.get("execution-id") or labels.get("flyte.org/run"):
        fields["execution"] = execution
    if task := labels.get("task-name"):  # The task's full name is only in an env value.
        fields["task"] = task
    if review.kind == "Pod":
        fields["attempt"] = attempt_of(obj)
        if causes := noted_causes(decision.pod):
            fields["failures"] = causes
        _add_role(fields, decision)
        return
    fields["kind"] = review.kind
    if decision.roles:
        fields["attempt"] = attempt_of(decision.roles[0].pod)
        fields["roles"] = [
            _add_role({"replicas": each.pod_set.replicas}, each.decision) for each in decision.roles
        ]


def _add_role(fields: Json, decision: Decision) -> Json:
    fields["role"] = decision.role.names[0]
    if not (plan := decision.plan):
        return fields
    if templates := plan.annotations.template + plan.annotations.override_template:
        fields["templates"] = templates
    if plan.annotations.accelerator:
        fields["accelerator"] = plan.annotations.accelerator
    if plan.primary and not decision.problems:
        for container in decision.pod["spec"]["containers"]:
            if container["name"] == plan.primary.name:
                fields["resources"] = container.get("resources") or {}
    return fields


def _creation_id(pod: Json) -> str | None:
    """Return an id for a pod with no name yet. Unlike the review's uid, it is the same on reinvocation."""
    names: list[str] = [volume["name"] for volume in pod["spec"].get("volumes") or ()]
    return next((name.removeprefix(TOKEN_VOLUME) for name in names if name.startswith(TOKEN_VOLUME)), None)
