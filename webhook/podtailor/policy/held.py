"""The marks of `failurePolicy: Hold`, and what becomes of an object that keeps them.

Under Hold the API server marks each new pod and job before it calls podtailor, and podtailor takes the marks
off. So an object that still has them was never decided on.
"""

from podtailor.kube.jobs import is_job
from podtailor.kube.pod_sets import controller_of
from podtailor.kube.schema import GATES_PATH
from podtailor.kube.tree import Json, find, put
from podtailor.policy.flyte import FLYTE_2_GROUP, HELD, OWNER_GROUPS

HELD_SELECTOR = f"{HELD}=true"

_LABEL = ("metadata", "labels", HELD)
_CAUSE = ("metadata", "annotations", HELD)
_GATE = {"name": HELD}
_MAX_CAUSE_LENGTH = 1024


def has_label(obj: Json) -> bool:
    return bool(find(obj, _LABEL) == "true")


def has_gate(obj: Json) -> bool:
    gates = find(obj, GATES_PATH)
    return isinstance(gates, list) and _GATE in gates


def is_marked(obj: Json) -> bool:
    """Return whether the object has either mark."""
    return has_label(obj) or has_gate(obj)


def without_marks(obj: Json) -> Json:
    """Return a copy without the label, the gate and the cause. An unmarked object is returned itself."""
    if not is_marked(obj):
        return obj
    if has_gate(obj):
        obj = put(obj, GATES_PATH, [gate for gate in find(obj, GATES_PATH) if gate != _GATE] or None)
    for path in (_LABEL, _CAUSE):
        if find(obj, path) is not None:
            obj = put(obj, path, None)
    return obj


def is_made_again(obj: Json) -> bool:
    """Return whether Flyte makes this pod or job again if it is deleted, at no cost to its task.

    The chart stores only such an object with the marks on. It refuses any other, and Flyte 1 then waits.
    """
    group = (controller_of(obj.get("metadata") or {}) or "").partition(".")[2]
    return group in OWNER_GROUPS if is_job(obj) else group == FLYTE_2_GROUP


def can_be_held(obj: Json) -> bool:
    """Return whether allowing the object as it is would hold it. A pod without the gate would run instead."""
    return has_label(obj) and (has_gate(obj) or is_job(obj)) and is_made_again(obj)


def with_cause(obj: Json, cause: str) -> Json:
    """Return a copy that says why a replica left the marks on."""
    return put(obj, _CAUSE, cause[:_MAX_CAUSE_LENGTH])


def cause_of(obj: Json) -> str | None:
    """Return why a replica left the marks on. None means that no replica answered."""
    cause = find(obj, _CAUSE)
    return cause if isinstance(cause, str) else None
