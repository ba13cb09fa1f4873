"""Finds the node labels by which a pod asked for its old device, when the layers give it another or none.

`accelerator` and `gpu: "0"` remove the labels that name a model by themselves, through their own layers.
"""

from typing import NamedTuple

from podtailor.engine.containers import Container
from podtailor.engine.draft import Draft
from podtailor.engine.gpus import claimed_gpus, has_gpu, layer_changing_model
from podtailor.engine.plan import Plan
from podtailor.kube.placement import ANYWHERE, Placement
from podtailor.policy.devices.gpus import fraction_count
from podtailor.policy.devices.vendors import COUNT_LABELS, DEVICE_CLASSES, QUALIFIERS, TRAIT_LABELS, domain_of
from podtailor.policy.fragments.layers import Layer, Rank, consequence_of

_DEVICE_LABELS = QUALIFIERS | TRAIT_LABELS | COUNT_LABELS


class StaleLabels(NamedTuple):
    cause: Layer
    keys: set[str]


class _PrimaryGpus(NamedTuple):
    layer: Layer  # the one that decides the primary's cards
    cards: dict[str, int]
    total: int  # with its claims

    @property
    def vendors(self) -> set[str]:
        return set(map(domain_of, self.cards)) - {DEVICE_CLASSES}  # a class may be any vendor's


def stale_device_labels(draft: Draft, plan: Plan, own: Placement) -> StaleLabels | None:
    """Return which of the pod's `own` constraints no longer fit its device, and the layer that changed it."""
    if own == ANYWHERE:
        return None
    choice, keys = plan.gpu_choice, own.keys & _DEVICE_LABELS
    model_keys = set() if choice else own.keys & draft.settings.gpu.model_labels
    if not (keys or model_keys) or not plan.primary:
        return None
    old, new = _gpus_under(draft, plan, plan.primary, []), _gpus_under(draft, plan, plan.primary, plan.layers)
    old_count, new_count = old.total or fraction_count(draft.original), choice.gpus if choice else new.total
    cause = choice.layer if choice else new.layer
    if (choice or old_count) and not new_count and not has_gpu(draft, plan):
        # A constraint that nodes without GPUs meet, such as DoesNotExist, wasn't there for the GPU.
        keys = (keys | model_keys) & {each.key for each in own.requirements() if not each.accepts(None)}
    elif layer := layer_changing_model(draft, plan, own):
        cause = layer
    elif not _changes_vendor(old, new):
        keys = keys & COUNT_LABELS if new_count > old_count else set()
    if not keys:
        return None
    accelerator = next((layer for layer in plan.layers if layer.rank is Rank.ACCELERATOR), None)
    return StaleLabels(accelerator or consequence_of(cause), keys)


def _changes_vendor(old: _PrimaryGpus, new: _PrimaryGpus) -> bool:
    return bool(old.vendors and new.vendors) and old.vendors.isdisjoint(new.vendors)


def _gpus_under(draft: Draft, plan: Plan, primary: Container, layers: list[Layer]) -> _PrimaryGpus:
    layer, held = plan.resources.cards(primary, layers)
    cards = {name: amount.milli // 1000 for name, amount in held.items() if amount and amount.milli}
    return _PrimaryGpus(layer, cards, sum(cards.values()) + claimed_gpus(draft, primary, layers)[1])
