"""Denies sizes on an operator's pod whose job was not tailored. The operator would count the old sizes."""

from podtailor.engine.draft import Draft
from podtailor.engine.plan import Plan
from podtailor.kube.jobs import JOB_KINDS
from podtailor.policy import flyte
from podtailor.policy.annotations.keys import SIZING_KEYS
from podtailor.policy.fragments.layers import Rank
from podtailor.policy.problems import Reason

_TEMPLATES = (Rank.TEMPLATE, Rank.OVERRIDE_TEMPLATE)


def check_operator_pod(draft: Draft, plan: Plan) -> None:
    annotations = plan.annotations
    if not annotations.sources or draft.request.role.is_tailored or draft.settings.size_operator_pods:
        return
    if not (operator := flyte.operator_of(draft.metadata)):
        return
    keys = [key for key in SIZING_KEYS if key in annotations.sources]
    if annotations.override and any(annotations.override.all_amounts()):
        keys.append("override")
    message = (
        f"can't resize a pod that a {operator} controls, since the operator would still count the old size; "
        f"{_fix(draft)}size it in the task's config, or set guardrails.sizeOperatorPods"
    )
    for key in keys:
        draft.refuse(Reason.GUARDRAIL, annotations.sources[key], (), message)
    resizing = (field.layer for path, field in draft.changes().items() if "resources" in path[:4])
    for layer in dict.fromkeys(layer for layer in resizing if layer.rank in _TEMPLATES):
        message = f"resizes a pod that a {operator} controls; the operator and any queue count the old size"
        draft.warn(layer.name, (), message)


def _fix(draft: Draft) -> str:
    """Return the advice to have jobs tailored, unless podtailor can't tailor this kind of job."""
    role = draft.request.role.spec
    can_be_tailored = any(role in kind.roles for kind in JOB_KINDS if not kind.stand_in)
    return "turn on the chart's jobs.enabled so that its job is tailored, " if can_be_tailored else ""
