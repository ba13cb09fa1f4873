"""The marks of `failurePolicy: Hold`, and what becomes of an object that keeps them.

Under Hold the API server marks each new pod and job before it calls podtailor, and podtailor takes the marks
off. So an object that still has them was never decided on.
"""

from enum import Enum
from typing import Any

from podtailor.kube.jobs import is_job
from podtailor.kube.pod_sets import controller_of
from podtailor.kube.tree import Json, Path, put

# The name of the label, of a pod's scheduling gate, and of the annotation in which a replica gives its cause.
HELD = "podtailor.io/held"
HELD_SELECTOR = f"{HELD}=true"

_LABEL = ("metadata", "labels", HELD)
_CAUSE = ("metadata", "annotations", HELD)
_GATES = ("spec", "schedulingGates")
_GATE = {"name": HELD}
_MAX_CAUSE_LENGTH = 1024

_FLYTE_1, _FLYTE_2 = "flyte.lyft.com", "flyte.org"


class Fate(Enum):
    """What the chart's ValidatingAdmissionPolicy does with a new object that still has the marks."""

    FLYTE_WAITS = "refused in words on which Flyte 1 waits"
    HELD = "stored, and replaced once podtailor can decide on it"
    REFUSED = "refused, and its controller tries again"


def has_label(obj: Json) -> bool:
    return bool(_find(obj, _LABEL) == "true")


def has_gate(obj: Json) -> bool:
    gates = _find(obj, _GATES)
    return isinstance(gates, list) and _GATE in gates


def is_marked(obj: Json) -> bool:
    """Return whether the object has either mark."""
    return has_label(obj) or has_gate(obj)


def without_marks(obj: Json) -> Json:
    """Return a copy without the label, the gate and the cause. An unmarked object is returned itself."""
    if not is_marked(obj):
        return obj
    if has_gate(obj):
        obj = put(obj, _GATES, [gate for gate in _find(obj, _GATES) if gate != _GATE] or None)
    for path in (_LABEL, _CAUSE):
        if _find(obj, path) is not None:
            obj = put(obj, path, None)
    return obj


def fate_of(obj: Json) -> Fate:
    """Return what becomes of this pod or job if it is created with the marks still on."""
    group = (controller_of(obj.get("metadata") or {}) or "").partition(".")[2]
    if group == _FLYTE_1 and not is_job(obj):
        return Fate.FLYTE_WAITS
    return Fate.HELD if group in (_FLYTE_1, _FLYTE_2) else Fate.REFUSED


def can_be_held(obj: Json) -> bool:
    """Return whether allowing the object as it is would hold it. A pod without the gate would run instead."""
    return has_label(obj) and (has_gate(obj) or is_job(obj)) and fate_of(obj) is Fate.HELD


def with_cause(obj: Json, cause: str) -> Json:
    """Return a copy that says why a replica left the marks on."""
    return put(obj, _CAUSE, cause[:_MAX_CAUSE_LENGTH])


def cause_of(obj: Json) -> str | None:
    """Return why a replica left the marks on. None means that no replica answered."""
    cause = _find(obj, _CAUSE)
    return cause if isinstance(cause, str) else None


def _find(node: Any, path: Path) -> Any:
    """Return the value at the path, or None. Unlike `dig`, this bears an object of any shape."""
    for step in path:
        node = node.get(step) if isinstance(node, dict) else None
    return node
