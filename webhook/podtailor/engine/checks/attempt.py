"""Denies a change to FLYTE_ATTEMPT_NUMBER if a rule or `on-retry` depends on the attempt."""

from podtailor.engine.draft import Draft
from podtailor.engine.plan import Plan
from podtailor.kube.tree import Entry
from podtailor.policy.attempts import VARIABLE, task_container
from podtailor.policy.problems import Reason

_PROTECTED = "tells podtailor which attempt this is, and a rule or `on-retry` depends on that; remove it"


def check_attempt_variable(draft: Draft, plan: Plan) -> None:
    if not (plan.annotations.retry_steps or draft.settings.depends_on_attempt):
        return
    if container := task_container(draft.original):
        path = ("spec", "containers", Entry(container["name"]), "env", Entry(VARIABLE))
        if (field := draft.fields.get(path)) and field.value != field.before:
            draft.refuse(Reason.PROTECTED, field.layer.name, path, _PROTECTED)
