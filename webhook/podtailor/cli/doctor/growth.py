"""The `growth` check: whether rules that resize tasks can work in this cluster."""

from collections import defaultdict
from collections.abc import Iterator
from operator import attrgetter
from typing import NamedTuple

from podtailor.cli.console import counted
from podtailor.cli.doctor.cluster import Cluster
from podtailor.cli.doctor.findings import Finding, ok, unknown, warning
from podtailor.cluster.resources import Resource
from podtailor.kube.quantity import Quantity, parse_quantity
from podtailor.policy.catalog.objects import CompiledRule
from podtailor.policy.catalog.settings import Settings
from podtailor.policy.problems import listing

_QUOTAS = Resource("v1", "ResourceQuota", "resourcequotas")


class _Ceiling(NamedTuple):
    """The most of one resource that a rule can give a task."""

    rule: str
    field: str  # growOnRetry or sizeFromHistory
    resource: str
    amount: Quantity

    def __str__(self) -> str:
        return f"The {self.field} of {self.rule} can raise {self.resource} to {self.amount}"


def growth(cluster: Cluster) -> Iterator[Finding]:
    ceilings: dict[_Ceiling, set[str]] = defaultdict(set)  # with the namespaces in which each applies
    needing_causes: set[str] = set()
    for scope in cluster.scopes:
        settings = scope.settings
        for rule in (rule for policy in (*settings.policies, *settings.audited) for rule in policy.rules):
            for ceiling in _ceilings(rule, settings):
                ceilings[ceiling].add(scope.namespace)
            if rule.spec.depends_on_failures:
                needing_causes.add(rule.name)

    findings = []
    if needing_causes and not cluster.watches_failures:
        findings.append(
            warning(
                f"podtailor doesn't watch for the causes of failures, which {listing(needing_causes, 3)} "
                "needs. So every retry grows, and `when.failures` sees only Unknown.",
                "Set `watchFailures: true`, and `helm upgrade`.",
            )
        )
    if ceilings:
        findings += [*_above_quotas(cluster, ceilings), *_above_nodes(cluster, list(ceilings))]
    rules = counted(len({ceiling.rule for ceiling in ceilings}), "rule")
    yield from findings or [ok(f"{rules} can raise a task's size, none past a quota or a node.")]


def _ceilings(rule: CompiledRule, settings: Settings) -> Iterator[_Ceiling]:
    """Yield each `max` of a rule, lowered to any cap that stops it sooner."""
    written = [("growOnRetry", name, entry.max) for name, entry in (rule.spec.grow_on_retry or {}).items()]
    if rule.spec.size_from_history and (memory := rule.spec.size_from_history.memory):
        written.append(("sizeFromHistory", "memory", memory.max))
    for field, resource, most in written:
        caps = [(rails.max_resources or {}).get(resource) for _, rails in settings.guardrails]
        yield _Ceiling(rule.name, field, resource, min([most, *filter(None, caps)], key=attrgetter("milli")))


def _above_quotas(cluster: Cluster, ceilings: dict[_Ceiling, set[str]]) -> Iterator[Finding]:
    quotas = list(cluster.client.list(_QUOTAS, cluster.scope).items)
    for ceiling, namespaces in ceilings.items():
        keys = (ceiling.resource, f"requests.{ceiling.resource}", f"limits.{ceiling.resource}")
        exceeded = [
            f"{quota['metadata']['namespace']}/{quota['metadata']['name']} ({key} {hard})"
            for quota in quotas
            if quota["metadata"]["namespace"] in namespaces
            for key, hard in (quota["spec"].get("hard") or {}).items()
            if key in keys and parse_quantity(hard).milli < ceiling.amount.milli
        ]
        if exceeded:
            message = (
                f"{ceiling}, above the ResourceQuota {listing(exceeded, 3)}. Such a pod is never created."
            )
            yield warning(message, "Lower its `max`, or raise the quota.")


def _above_nodes(cluster: Cluster, ceilings: list[_Ceiling]) -> Iterator[Finding]:
    if not cluster.nodes:
        yield unknown("There is no node, so no rule's `max` was compared with one.")
        return
    for ceiling in ceilings:
        sizes = (parse_quantity(node.resources.get(ceiling.resource, "0")) for node in cluster.nodes)
        largest = max(sizes, key=attrgetter("milli"))
        if largest.milli < ceiling.amount.milli:
            message = f"{ceiling}, but the largest node has {largest}. Such a pod stays Pending."
            yield warning(message, "Lower its `max`, unless larger nodes scale up from zero.")
