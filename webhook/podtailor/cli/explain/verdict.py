"""Sums an explanation up in the one sentence that `explain` starts with."""

from podtailor.cli.console import counted
from podtailor.engine.decision import Outcome
from podtailor.explain.explanation import Explanation
from podtailor.explain.scheduling.obstacles import Scheduling
from podtailor.kube.node_fit import Fit

_OUTCOMES = {
    Outcome.ALLOWED: "is allowed as it is",
    Outcome.PATCHED: "is changed",
    Outcome.DENIED: "is denied",
    Outcome.FAILED: "fails, through no fault of its author",
}
_BEST_NODES = {
    Fit.FULL: "the nodes that could hold it are full now",
    Fit.UNAVAILABLE: "the nodes that could hold it are out of service now",
    Fit.NEVER: "none of today's nodes could ever hold it",
}


def verdict_of(explanation: Explanation) -> tuple[str, str]:
    """Return the sentence without its subject, such as "is denied", and the style to print it in."""
    admission, scheduling = explanation.admission, explanation.scheduling
    obstacle = _obstacle(scheduling) if scheduling else None
    if explanation.held:
        return "is held by failurePolicy: Hold, and can't start until it is replaced", "bold yellow"
    if admission:
        words = _OUTCOMES[admission.outcome] + (f", but {obstacle}" if obstacle else "")
        return words, "bold red" if admission.problems else "bold"
    if explanation.kueue:
        return "waits for Kueue to admit it", "bold yellow"
    if explanation.phase == "Pending":
        return f"is Pending{_why_pending(scheduling, obstacle)}", "bold yellow"
    if explanation.phase:
        words = f"is in the phase {explanation.phase}"
    else:
        words = f"has {counted(len(explanation.roles), 'pod template')}" if explanation.roles else "is stored"
    return words + (f", but {obstacle}" if obstacle else ""), "bold"


def _obstacle(scheduling: Scheduling) -> str | None:
    """Return what keeps the pod off even the best group of nodes, which is the first."""
    return _BEST_NODES.get(scheduling.groups[0].verdict) if scheduling.groups else None


def _why_pending(scheduling: Scheduling | None, obstacle: str | None) -> str:
    if scheduling is None:
        return ""
    if scheduling.node:
        return f" on the node {scheduling.node}, which has not started its containers"
    if scheduling.gates:
        return ": it has scheduling gates"
    if obstacle:
        return f": {obstacle}"
    if scheduling.groups:
        return ", though some node has the labels and room for it"
    return f": {scheduling.events[-1].message.rstrip('.')}" if scheduling.events else ""
