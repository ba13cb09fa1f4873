"""The `accelerators` check: lists those that no node offers. That is no fault: pools scale to zero."""

from collections.abc import Iterator

from podtailor.cli.console import counted
from podtailor.cli.doctor.cluster import Cluster
from podtailor.cli.doctor.findings import Finding, Status
from podtailor.kube.placement import Placement
from podtailor.policy.devices.accelerators import ResolvedAccelerator
from podtailor.policy.fragments.schema_reader import NONE
from podtailor.policy.problems import listing


def accelerators(cluster: Cluster) -> Iterator[Finding]:
    # Keyed so that the nodes are searched once for an accelerator that many namespaces share.
    placements = {
        (accelerator.origin, name, _counted_resource(accelerator, scope.settings.gpu.resource)): _placement(
            accelerator
        )
        for scope in cluster.scopes
        for name, accelerator in scope.settings.accelerators.items()
    }
    if not placements:
        yield Finding(Status.OK, "No policy in use defines one.")
        return
    unmatched: dict[str, set[str]] = {}
    for (origin, name, resource), placement in placements.items():
        if not any(
            placement.selects(node.labels, node.name) and (not resource or resource in node.resources)
            for node in cluster.nodes
        ):
            unmatched.setdefault(str(origin), set()).add(name)
    for source, names in unmatched.items():
        yield Finding(
            Status.OK,
            f"No node now has the labels and the resource of {listing(names)} ({source}). "
            "Tasks that ask for one wait, unless its pool scales up from zero.",
        )
    if not unmatched:
        yield Finding(Status.OK, f"{counted(len(placements), 'accelerator')}, each with a node that matches.")


def _counted_resource(accelerator: ResolvedAccelerator, default: str) -> str | None:
    """Return the resource that the accelerator's nodes must offer, if any."""
    spec = accelerator.spec
    return None if spec.claim_template or spec.resource == NONE else spec.resource or default


def _placement(accelerator: ResolvedAccelerator) -> Placement:
    fragment = accelerator.spec.fragment
    return fragment.placement if fragment and fragment.placement else Placement({})
