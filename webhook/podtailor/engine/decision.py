"""The engine's answer: allow the pod, patch it, deny it, or fail and ask for a retry."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from podtailor.engine.audit import AuditResult
from podtailor.engine.ledger import Field, Repair
from podtailor.engine.plan import Plan
from podtailor.engine.wording import as_message
from podtailor.kube.pod_sets import PLAIN, PodSet, Role
from podtailor.kube.tree import Json, Path
from podtailor.policy.problems import InputError, Problem, Reason

NOT_THE_AUTHORS_FAULT = frozenset({Reason.POLICY, Reason.READ, Reason.CRASH, Reason.OVERLOAD})


class Outcome(StrEnum):
    ALLOWED = "allowed"  # unchanged, except that an audit may add its record
    PATCHED = "patched"
    DENIED = "denied"
    FAILED = "failed"  # not the author's fault, and worth a retry


class MalformedPod(InputError):
    """The pod has a shape that no API server would send, such as a list where a map belongs."""


@dataclass(slots=True)
class Decision:
    outcome: Outcome
    pod: Json  # the result; it shares its parts with the input and with policies, so never change it
    patch: Sequence[Json] = ()
    warnings: Sequence[str] = ()
    problems: Sequence[Problem] = ()
    fields: Mapping[Path, Field] = field(default_factory=dict)  # the ledger: each field that a layer sets
    repairs: Collection[Repair] = ()
    findings: Sequence[AuditResult] = ()
    missing_templates: Sequence[str] = ()
    cautions: Sequence[Problem] = ()  # `warnings` before they become text, without those of audits
    plan: Plan | None = None  # None for a job, and under an invalid policy
    # For each resource that `sizeFromHistory` names: the request without it and with it, in cores or bytes.
    # Empty in an audit and on a second admission, so that a metric counts each pod once.
    sized: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    role: Role = PLAIN
    roles: Sequence["RoleDecision"] = ()  # one for each template of a job; `pod` is then the job

    @classmethod
    def refusal(cls, pod: Json, problems: Sequence[Problem]) -> "Decision":
        faults = [problem for problem in problems if problem.reason in NOT_THE_AUTHORS_FAULT]
        outcome = Outcome.FAILED if faults else Outcome.DENIED
        return cls(outcome, pod, problems=faults or problems)

    @property
    def message(self) -> str:
        return as_message(self.problems)


class RoleDecision(NamedTuple):
    """The decision on one of a job's pod templates."""

    pod_set: PodSet
    pod: Json  # the template, as the engine saw it
    decision: Decision
