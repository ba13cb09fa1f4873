"""The `references` check: whether the objects that rules, templates and accelerators name exist."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from podtailor.cli.console import counted
from podtailor.cli.doctor.cluster import Cluster
from podtailor.cli.doctor.dry_run import probe_pod
from podtailor.cli.doctor.findings import Finding, Status, failed, ok, unknown, until_unreadable, warning
from podtailor.cli.doctor.referenced import Reference, ReferencedKind, references_in
from podtailor.cluster.client import ignoring
from podtailor.cluster.resources import PODS, Resource
from podtailor.policy.problems import listing

_CLAIMS_GROUP = "resource.k8s.io"


class _NamedObject(NamedTuple):
    source: str
    kind: ReferencedKind
    name: str


def references(cluster: Cluster) -> Iterator[Finding]:
    uses: dict[_NamedObject, dict[str, Reference]] = defaultdict(dict)  # by namespace
    if not cluster.opted_in:
        yield unknown("Not checked, since no namespace here has opted in.")
        return
    for scope in cluster.scopes:
        for reference in references_in(scope.settings, scope.namespace):
            uses[_NamedObject(reference.source, reference.kind, reference.name)][scope.namespace] = reference

    findings: list[Finding] = []
    for kind in dict.fromkeys(key.kind for key in uses):
        of_kind = {key: used for key, used in uses.items() if key.kind == kind}
        findings += until_unreadable(_check_kind(cluster, kind, of_kind))
    named = counted(len({(key.kind, key.name) for key in uses}), "object")
    yield from findings or [ok(f"Policies and templates name {named}, none missing.")]


def _check_kind(
    cluster: Cluster, kind: ReferencedKind, uses: dict[_NamedObject, dict[str, Reference]]
) -> Iterator[Finding]:
    sources = listing({key.source for key in uses}, 3)
    existing = _existing(cluster, kind)
    if existing is not None:
        yield from filter(None, (_missing(cluster, key, used, existing) for key, used in uses.items()))
    if kind.group == _CLAIMS_GROUP:
        if existing is None or _drops_claims(cluster, min(min(used) for used in uses.values())):
            yield failed(
                f"This cluster doesn't support resource claims, but a {kind.name} is named by {sources}. "
                "The API server drops the claim silently, and the task runs with no device.",
                "Use Kubernetes 1.34 or later, with DynamicResourceAllocation on. Or count a resource.",
            )
    elif existing is None:
        message = f"This cluster has no {kind.name} API, so the label that {sources} sets does nothing."
        yield warning(message, "Install Kueue, or remove the label.")


def _existing(cluster: Cluster, kind: ReferencedKind) -> set[tuple[str, str]] | None:
    """Return the namespace and name of each object, or None if the cluster doesn't serve the kind."""
    for version in kind.versions:
        resource = Resource(f"{kind.group}/{version}".lstrip("/"), kind.name, kind.plural)
        with ignoring(404):
            items = cluster.client.list(resource, cluster.scope if kind.is_namespaced else "").items
            return {(each["metadata"].get("namespace", ""), each["metadata"]["name"]) for each in items}
    return None


def _drops_claims(cluster: Cluster, namespace: str) -> bool:
    """Return whether a pod loses its claims. Their API can be served even with the feature gate off."""
    pod = probe_pod()
    pod["spec"]["resourceClaims"] = [{"name": "probe", "resourceClaimTemplateName": "probe"}]
    return "resourceClaims" not in cluster.client.create(PODS, pod, namespace, dry_run=True)["spec"]


def _missing(
    cluster: Cluster, key: _NamedObject, used: dict[str, Reference], existing: set[tuple[str, str]]
) -> Finding | None:
    kind = key.kind
    lacking = [name for name in used if (name if kind.is_namespaced else "", key.name) not in existing]
    if not lacking:
        return None
    # A rule with a `when` may match no pod in the namespaces that lack the object, so that only warns.
    is_nowhere = len(lacking) == len(used) and not (kind.is_namespaced and cluster.scope)
    stops_pods = any(
        used[name].is_imposed
        and (is_nowhere or used[name].is_for_all)
        and cluster.opt_in_labels[name] == "true"
        for name in lacking
    )
    where = f" in {listing(lacking, 3)}" if kind.is_namespaced else ""
    return Finding(
        Status.FAILED if stops_pods else Status.WARNING,
        f"There is no {kind.name} {key.name}{where}, and {key.source} names it. "
        f"A pod that gets it {kind.consequence}.",
        "Create it, or correct the name.",
    )
