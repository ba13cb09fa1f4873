"""A fault: something in the configuration that makes podtailor refuse pods, whatever their authors do."""

from collections.abc import Iterable
from enum import StrEnum
from typing import NamedTuple

from podtailor.policy.catalog.objects import POD_TEMPLATE, POLICY_SPECS
from podtailor.policy.problems import Problem


class Stops(StrEnum):
    """Which pods a fault stops. Each value completes the words "podtailor refuses"."""

    ALL = "every pod that it selects"
    SOME = "the pods that use it"
    NONE = "no pod"  # The policy is in Audit mode, or selects nothing.


class Fault(NamedTuple):
    kind: str  # of the object to correct: a kind of policy, or PodTemplate
    namespace: str  # empty for a ClusterTailorPolicy
    name: str  # empty where no one object is to blame for an exceeded budget
    problem: Problem
    stops: Stops
    reason: str = "Invalid"  # or OverBudget; the reason of the Ready condition
    where: str = ""  # for a fault that arises only beside other policies: one place where it does

    @property
    def message(self) -> str:
        return f"{self.problem} ({self.where})" if self.where else str(self.problem)

    def __str__(self) -> str:
        if not self.name:
            return self.message
        return f"{self.kind} {'/'.join(filter(None, (self.namespace, self.name)))}: {self.message}"


def count_by_kind(faults: Iterable[Fault]) -> dict[str, int]:
    """Return how many objects of each kind have a fault."""
    counts = dict.fromkeys((*POLICY_SPECS, POD_TEMPLATE), 0)
    for kind, _, _ in {fault[:3] for fault in faults}:
        counts[kind] += 1
    return counts
