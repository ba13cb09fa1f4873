"""Denies a layer that would restart the task, so that Flyte would never see it end.

The other protected fields are refused when a policy is read, or with the rest of an `override`.
"""

from podtailor.engine.draft import Draft
from podtailor.engine.plan import Plan
from podtailor.kube.tree import Path
from podtailor.policy.fragments.fragment import PROTECTED
from podtailor.policy.fragments.layers import Rank
from podtailor.policy.problems import Reason

_RESTART_FIELDS = ("restartPolicy", "restartPolicyRules")


def check_protected(draft: Draft, plan: Plan) -> None:
    primary = draft.current(plan.primary) if plan.primary else {}
    if ("spec", "restartPolicy") not in draft.fields and primary.keys().isdisjoint(_RESTART_FIELDS):
        return
    for path, field in draft.changes().items():
        if field.layer.rank is not Rank.OVERRIDE and restarts_task(plan, path, field.value):
            draft.refuse(Reason.PROTECTED, field.layer.name, path, PROTECTED)


def restarts_task(plan: Plan, path: Path, value: object) -> bool:
    if path == ("spec", "restartPolicy"):
        return True
    is_of_primary = plan.primary is not None and path[:3] == plan.primary.path
    # `Never` only restates the pod's own policy.
    return is_of_primary and len(path) > 3 and path[3] in _RESTART_FIELDS and value != "Never"
