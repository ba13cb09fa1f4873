"""Turns the `cpu`, `memory` and `ephemeral-storage` annotations into layers."""

from collections.abc import Mapping

from podtailor.engine.draft import Draft
from podtailor.engine.plan import Plan
from podtailor.kube.quantity import Quantity
from podtailor.kube.resources import SIDES, STANDARD_RESOURCES
from podtailor.policy.fragments.fragment import ContainerFragment, Fragment
from podtailor.policy.fragments.layers import Layer, LayerId, Rank, from_annotation


def add_sizes(draft: Draft, plan: Plan) -> None:
    annotations = plan.annotations
    layers = [
        of_primary(Rank.SIZE, from_annotation(annotations.sources[key]), {key: amount})
        for key, amount in annotations.amounts.items()
        if key in STANDARD_RESOURCES
    ]
    if layers:
        plan.add(draft, layers)


def of_primary(rank: Rank, name: LayerId, amounts: Mapping[str, Quantity | None]) -> Layer:
    """Return a layer that sets the primary's requests and limits."""
    primary = ContainerFragment(amounts=dict.fromkeys(SIDES, amounts))
    return Layer(rank, name, Fragment(containers={"containers": {"primary": primary}}))
