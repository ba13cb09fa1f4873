"""The `accelerators` check: lists those that no node offers. That is no fault: pools scale to zero."""

from collections.abc import Iterator

from podtailor.cli.console import counted
from podtailor.cli.doctor.cluster import Cluster
from podtailor.cli.doctor.findings import Finding, ok
from podtailor.kube.placement import ANYWHERE
from podtailor.policy.problems import listing


def accelerators(cluster: Cluster) -> Iterator[Finding]:
    # Keyed so that the nodes are searched once for an accelerator that many namespaces share.
    placements = {
        (each.origin, name, each.spec.counted_resource(settings.gpu.resource)): each.spec.placement
        for _, settings in cluster.scopes
        for name, each in settings.accelerators.items()
    }
    if not placements:
        yield ok("No policy in use defines one.")
        return
    unmatched: dict[str, set[str]] = {}
    for (origin, name, resource), placement in placements.items():
        offering = (node for node in cluster.nodes if not resource or resource in node.resources)
        if not any((placement or ANYWHERE).selects(node.labels, node.name) for node in offering):
            unmatched.setdefault(str(origin), set()).add(name)
    for source, names in unmatched.items():
        yield ok(
            f"No node now has the labels and the resource of {listing(names)} ({source}). "
            "Tasks that ask for one wait, unless its pool scales up from zero."
        )
    if not unmatched:
        yield ok(f"{counted(len(placements), 'accelerator')}, each with a node that matches.")
