"""Decides on one pod, or on one pod template of a job."""

from collections.abc import Sequence

from podtailor.engine.audit import AuditResult, audit_everything, audit_policies
from podtailor.engine.copied_requests import changes_to_record
from podtailor.engine.decision import Decision, MalformedPod, Outcome
from podtailor.engine.draft import Draft
from podtailor.engine.jobs.cautions import warn_of_template
from podtailor.engine.patch import make_patch
from podtailor.engine.record import Record
from podtailor.engine.request import Request
from podtailor.engine.resolve import resolve
from podtailor.engine.wording import as_message, as_warnings
from podtailor.kube.quantity import QuantityError
from podtailor.kube.tree import Json
from podtailor.policy.annotations.keys import APPLIED
from podtailor.policy.fragments.schema_reader import Dialect, conform
from podtailor.policy.problems import Invalid, Problem
from podtailor.policy.spec.profile import ASKED_LABEL


def admit_pod(request: Request, audit: bool, denial: Problem | None = None) -> Decision:
    """Return the decision on a pod, or with `audit` only report it. Raises MalformedPod.

    `denial` is a reason to deny the pod that the caller has already found.
    """
    pod = request.pod
    try:
        if not pod["spec"]["containers"]:
            raise KeyError("containers")
        if denial:
            draft, plan = Draft(request), None
            draft.problems.append(denial)
        else:
            draft, plan = resolve(request)
        if request.pod_set and plan and not draft.problems:
            warn_of_template(draft, plan, request.pod_set)
        decision = _report(draft) if audit else _apply(draft)
        decision.plan, decision.role, decision.missing_templates = plan, request.role, draft.missing_templates
        is_first_admission = ASKED_LABEL not in (draft.metadata.get("labels") or ())
        if plan and plan.sizing and decision.outcome is Outcome.PATCHED and is_first_admission:
            requests = plan.sizing.requests.items()
            decision.sized = {name: (own.milli / 1000, new.milli / 1000) for name, (own, new) in requests}
        return decision
    except (TypeError, AttributeError, KeyError, QuantityError) as error:
        # Types are checked only after an error: the API server has done it, and it would double the cost.
        if not (problems := shape_problems(pod)):
            raise
        if isinstance(error, QuantityError) and not audit:  # valid, perhaps, but past podtailor's limits
            return Decision.refusal(pod, problems)
        raise MalformedPod(f"the pod is malformed: {as_message(problems)}") from None


def shape_problems(pod: Json) -> Sequence[Problem]:
    """Return the fields whose types don't fit Kubernetes' schema of a pod."""
    template = {"metadata": pod.get("metadata"), "spec": pod.get("spec") or {}}
    try:
        conform(template, "PodTemplateSpec", Dialect.POD)
    except Invalid as invalid:
        return invalid.problems
    return ()


def _apply(draft: Draft) -> Decision:
    if draft.problems:
        return Decision.refusal(draft.original, draft.problems)
    return _allow(draft, list(map(str, draft.warnings)), audit_policies(draft))


def _report(draft: Draft) -> Decision:
    """Allow the pod unchanged, with warnings that say what would have been done."""
    warnings = () if draft.problems else [f"audit: {warning}" for warning in draft.warnings]
    return _allow(Draft(draft.request), warnings, audit_everything(draft))


def _allow(draft: Draft, texts: Sequence[str], findings: list[AuditResult]) -> Decision:
    warnings = as_warnings(texts) if texts else []
    audit = {finding.origin: finding.warnings() for finding in findings} if findings else {}
    is_changed = draft.is_changed
    pod = draft.pod if is_changed else draft.original
    if is_changed or audit:
        pod = _with_record(pod, draft, is_changed, warnings, audit)
    if audit:
        warnings = as_warnings([*warnings, *(line for lines in audit.values() for line in lines)])
    return Decision(
        Outcome.PATCHED if is_changed else Outcome.ALLOWED,
        pod,
        # A job has one patch for all its templates.
        patch=() if pod is draft.original or draft.request.pod_set else make_patch(draft.original, pod),
        warnings=warnings,
        fields=draft.fields,
        repairs=draft.repairs if is_changed else (),
        findings=findings,
        cautions=draft.warnings,
    )


def _with_record(pod: Json, draft: Draft, is_changed: bool, warnings: list[str], audit: Json) -> Json:
    record = Record.read(draft.annotations.get(APPLIED)) or Record()
    if not is_changed and (record.truncated or audit.keys() <= record.audit.keys()):
        return pod  # a second admission that has nothing to add to the record
    record.policies = list(map(str, draft.settings.origins))
    record.audit = audit | record.audit
    record.add(changes_to_record(draft, record) if is_changed else {}, warnings)
    return record.written_on(pod)
