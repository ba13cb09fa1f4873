"""How much configuration one namespace may store in the cluster.

Cluster policies and files have no budget, because their authors run the cluster.
"""

from collections.abc import Collection
from operator import add, le, sub
from typing import NamedTuple

import orjson

from podtailor.kube.tree import Json, find
from podtailor.policy.catalog.fault import Fault, Stops
from podtailor.policy.catalog.objects import NAMESPACE_POLICY, POD_TEMPLATE, Policy
from podtailor.policy.globs import lookup_cost
from podtailor.policy.lazy import pack
from podtailor.policy.problems import Problem, Reason

OVER_BUDGET = "OverBudget"
MIB = 2**20

# Stands in for a spec that can't be handled at all. It is invalid, so it holds back the pods it might select.
UNREADABLE = {"unreadable": "nested too deeply, or it crashed podtailor"}


class Usage(NamedTuple):
    objects: int = 0
    size: int = 0  # bytes of JSON
    globs: int = 0  # the cost of matching `projects` and `domains`, which every review pays

    @classmethod
    def of(cls, obj: Json, body: bytes) -> "Usage":
        """Return the usage of one object, which may be invalid. `body` is from `essentials`."""
        lists = find(obj, ("spec", "projects")), find(obj, ("spec", "domains"))
        globs = (glob for listed in lists if isinstance(listed, list) for glob in listed)
        return cls(1, len(body), sum(lookup_cost(glob) for glob in globs if isinstance(glob, str)))

    def plus(self, other: "Usage") -> "Usage":
        return Usage(*map(add, self, other))

    def minus(self, other: "Usage") -> "Usage":
        return Usage(*map(sub, self, other))

    def fits(self, budget: "Usage") -> bool:
        return all(map(le, self, budget))

    def __str__(self) -> str:
        globs = f", with {self.globs:,} globs in projects and domains" if self.globs else ""
        return f"{self.objects:,} objects and {self.size / MIB:g} MiB{globs}"


# Flyte 2 runs every project in one namespace, so the policies' budget has room for thousands of projects.
BUDGETS = {NAMESPACE_POLICY: Usage(3_000, 3 * MIB, 20_000), POD_TEMPLATE: Usage(200, MIB)}
# For the TailorPolicies that select any one pod. This bounds the time and memory of a review.
SELECTION_BUDGET = Usage(200, MIB)


def essentials(obj: Json) -> bytes:
    """Return, as JSON, the parts of a policy or PodTemplate that the catalog reads and the budget counts."""
    is_template = obj["kind"] == POD_TEMPLATE
    keys = ("name", "namespace") if is_template else ("name", "namespace", "generation")
    metadata = {key: obj["metadata"][key] for key in keys if key in obj["metadata"]}
    slim = {"apiVersion": obj.get("apiVersion"), "kind": obj["kind"], "metadata": metadata}
    if is_template:
        return pack({**slim, "template": obj.get("template")})
    try:
        return pack({**slim, "spec": obj.get("spec", {})})
    except orjson.JSONEncodeError:
        return pack({**slim, "spec": UNREADABLE})


def namespace_over_budget(namespace: str, kind: str) -> Fault:
    plural = "podtemplates" if kind == POD_TEMPLATE else "tailorpolicies"
    message = (
        f"namespace {namespace} is over podtailor's budget of {BUDGETS[kind]}: delete or shrink some {plural}"
    )
    return Fault(kind, namespace, "", Problem((), message, reason=Reason.POLICY), Stops.ALL, OVER_BUDGET)


def selection_over_budget(namespace: str, policies: Collection[Policy]) -> Fault | None:
    """Return a fault if these TailorPolicies are too much for one pod. It blames the last one by name."""
    if Usage(len(policies), sum(policy.size for policy in policies)).fits(SELECTION_BUDGET):
        return None
    message = (
        f"namespace {namespace} is over podtailor's budget of {SELECTION_BUDGET} for the policies "
        "that select one pod: delete or shrink some tailorpolicies, or narrow them with `projects`"
    )
    last = max(policy.name for policy in policies)
    problem = Problem((), message, reason=Reason.POLICY)
    return Fault(NAMESPACE_POLICY, namespace, last, problem, Stops.ALL, OVER_BUDGET)
