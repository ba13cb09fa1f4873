"""Keeps the labels by which a pod's controller selects it, as Dask's Deployments do by every label.

A ReplicaSet disowns a pod whose label has changed and creates another, without end.
"""

from podtailor.engine.draft import Draft
from podtailor.engine.plan import Plan
from podtailor.policy.flyte import is_protected
from podtailor.policy.fragments.layers import built_in
from podtailor.policy.problems import Reason

_KEPT = built_in("label that the pod's controller selects")
_WHY = "Dask selects its pods by every label, and would create this one again without end"


def keep_selected_labels(draft: Draft, plan: Plan) -> None:
    role = draft.request.role.spec
    if not (role and role.is_selected_by_labels):
        return
    for path, field in draft.changes().items():
        # A change to a protected label is denied by a check of its own.
        if path[:2] != ("metadata", "labels") or field.before is None or is_protected(path):
            continue
        if field.layer.is_enforced:
            message = f"must be {field.value!r}, but {_WHY}; give the task that label itself"
            draft.refuse(Reason.RULES, field.layer.name, path, message)
        else:
            draft.warn(field.layer.name, path, f"stays {field.before!r}: {_WHY}")
            draft.assign(_KEPT, path, field.before)
