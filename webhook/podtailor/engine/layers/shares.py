"""Decides what becomes of lower layers' shares of a card, such as HAMi's `gpumem`, under an accelerator."""

from collections.abc import Collection

from podtailor.engine.containers import Container
from podtailor.engine.draft import Draft
from podtailor.engine.gpus import layer_changing_model
from podtailor.engine.layers.sizes import of_primary
from podtailor.engine.plan import Plan
from podtailor.engine.resource_layers import extended_amount
from podtailor.kube.placement import Placement
from podtailor.kube.resources import SIDES
from podtailor.kube.tree import dig
from podtailor.policy.devices.gpus import GpuSettings
from podtailor.policy.devices.vendors import domain_of
from podtailor.policy.fragments.layers import Rank
from podtailor.policy.problems import listing


def replace_shares(draft: Draft, plan: Plan) -> None:
    """Remove lower layers' shares if the accelerator brings a share or another resource, or else warn."""
    gpu, primary = draft.settings.gpu, plan.primary
    if not (plan.accelerators and plan.gpu_choice and primary and _names_a_share(gpu, plan, primary)):
        return
    lower: dict[str, Collection[str]] = {}  # a share → all the resources that its layer names
    has_own_share = False
    for layer, named in plan.resources.of_container(primary, plan.layers):
        for share in filter(gpu.is_share, named):
            is_asked_for = (amount := extended_amount(named[share])) is not None and amount.milli > 0
            has_own_share |= is_asked_for and layer.rank is Rank.ACCELERATOR
            lower.pop(share, None)
            if is_asked_for and layer.rank < Rank.ACCELERATOR:
                lower[share] = named
    card = draft.settings.accelerators[plan.accelerators[0]].spec.resource or gpu.resource
    stale = [share for share in lower if has_own_share or not _is_share_of(gpu, share, card, lower[share])]
    accelerator = next(layer for layer in plan.layers if layer.rank is Rank.ACCELERATOR)
    if stale:
        plan.add(draft, [of_primary(Rank.ACCELERATOR, accelerator.id, dict.fromkeys(stale))])
    own = Placement.read(draft.original)
    has_same_model = own.values_of(gpu.model_labels) and not layer_changing_model(draft, plan, own)
    if (kept := lower.keys() - stale) and not has_same_model:
        message = f"the task keeps {listing(kept)}, and so gets only a share of each card"
        draft.warn(accelerator.name, (), f"{message}; for whole cards, set that to none in an override")


def _names_a_share(gpu: GpuSettings, plan: Plan, primary: Container) -> bool:
    """Return whether the pod or any layer lists a share. This quick test spares most pods the rest."""
    own = [dig(primary.own, ("resources", side)) or {} for side in SIDES]
    given = [side for layer in plan.layers for part in primary.parts(layer) for side in part.amounts.values()]
    return not all(map(gpu.shares.isdisjoint, own + given))


def _is_share_of(gpu: GpuSettings, share: str, card: str, written_beside: Collection[str]) -> bool:
    """Return whether the share was written for this card resource, and not for another kind of card."""
    if cards := list(filter(gpu.is_gpu, written_beside)):
        return card in cards
    return card == gpu.resource or gpu.vendor_of(share) != domain_of(gpu.resource)
