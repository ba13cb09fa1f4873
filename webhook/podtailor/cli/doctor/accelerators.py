"""The `accelerators` check: which accelerators no node offers. Only a note, as pools scale to zero."""

from collections.abc import Iterator

from podtailor.cli.console import counted
from podtailor.cli.doctor.cluster import Cluster
from podtailor.cli.doctor.findings import Finding, Status
from podtailor.cluster.installed import NODES
from podtailor.kube.placement import Placement
from podtailor.kube.tree import Json, dig
from podtailor.policy.devices.accelerators import Accelerator
from podtailor.policy.fragments.schema_reader import NONE
from podtailor.policy.problems import listing


def accelerators(cluster: Cluster) -> Iterator[Finding]:
    # Keyed so that the nodes are searched once for an accelerator that many namespaces share.
    placements = {
        (accelerator.origin, name, _counted_resource(accelerator, settings.gpu.resource)): _placement(
            accelerator
        )
        for _, settings in cluster.settings()
        for name, accelerator in settings.accelerators.items()
    }
    if not placements:
        yield Finding(Status.OK, "No policy in use defines one.")
        return
    nodes = [_summary(node) for node in cluster.client.list(NODES).items]
    unmatched: dict[str, set[str]] = {}
    for (origin, name, resource), placement in placements.items():
        if not any(
            placement.selects(labels, node) and (not resource or resource in offered)
            for node, labels, offered in nodes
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


def _counted_resource(accelerator: Accelerator, default: str) -> str | None:
    """The resource that its nodes must offer, if any."""
    spec = accelerator.spec
    return None if spec.claim_template or spec.resource == NONE else spec.resource or default


def _placement(accelerator: Accelerator) -> Placement:
    fragment = accelerator.spec.fragment
    return fragment.placement if fragment and fragment.placement else Placement({})


def _summary(node: Json) -> tuple[str, Json, set[str]]:
    """A node's name, labels, and the resources of which it has any."""
    allocatable = dig(node, ("status", "allocatable")) or {}
    offered = {name for name, amount in allocatable.items() if amount != "0"}
    return node["metadata"]["name"], node["metadata"].get("labels") or {}, offered
