"""Turns the `cpu`, `memory` and `ephemeral-storage` annotations into layers."""

from collections.abc import Mapping

from podtailor.engine.draft import Draft
from podtailor.engine.plan import Plan
from podtailor.kube.quantity import Quantity
from podtailor.kube.resources import SIDES
from podtailor.policy.fragments.fragment import ContainerFragment, Fragment
from podtailor.policy.fragments.layers import Layer, LayerId, Rank, from_annotation


def add_sizes(draft: Draft, plan: Plan) -> None:
    annotations = plan.annotations
    if not (annotations.cpu or annotations.memory or annotations.ephemeral_storage):
        return
    asked = {
        "cpu": annotations.cpu,
        "memory": annotations.memory,
        "ephemeral-storage": annotations.ephemeral_storage,
    }
    layers = [
        of_primary(Rank.SIZE, from_annotation(annotations.sources[key]), {key: amount})
        for key, amount in asked.items()
        if amount
    ]
    plan.add(draft, layers)


def of_primary(rank: Rank, name: LayerId, amounts: Mapping[str, Quantity | None]) -> Layer:
    """A layer that sets the primary's requests and limits."""
    primary = ContainerFragment(amounts=dict.fromkeys(SIDES, amounts))
    return Layer(rank, name, Fragment(containers={"containers": {"primary": primary}}))
