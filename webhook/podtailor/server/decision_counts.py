"""What one decision adds to the metrics, as plain values that a worker process can send back."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from podtailor.engine.decision import Decision, Outcome

NO_REASON = "none"


class DecisionCounts(NamedTuple):
    outcome: Outcome
    reason: str
    repairs: Collection[str]
    findings: Sequence[str]  # what each audit would have done
    roles: Sequence[tuple[str, str, str]]  # the job's kind, the role and the outcome, for each pod template
    retry_cause: str  # why the pod before this one ended, if this review gave it a failures note
    sized: Mapping[str, tuple[float, float]]  # each resource's request before and after sizing from history


def counts_of(decision: Decision, note: str, is_dry_run: bool) -> DecisionCounts:
    will_run = not (decision.problems or is_dry_run)
    return DecisionCounts(
        decision.outcome,
        decision.problems[0].reason if decision.problems else NO_REASON,
        decision.repairs,
        ["deny" if finding.problems else "change" for finding in decision.findings],
        [(decision.pod["kind"], role.pod_set.role, role.decision.outcome) for role in decision.roles],
        note.rpartition(",")[2] if will_run else "",
        decision.sized if will_run else {},
    )
