"""Whether a pass's result could come out differently, were it admitted again.

A needless yes costs one more pass. A wrong no lets a second admission change the pod.
"""

from podtailor.engine.draft import Draft
from podtailor.engine.ledger import Repair
from podtailor.engine.plan import Plan
from podtailor.kube.placement import SELECTOR_PATH, TERMS_PATH
from podtailor.kube.tree import dig
from podtailor.policy.fragments.layers import Rank

_OF_THE_POD = (Rank.POD, Rank.BUILT_IN)  # its own value, or a repair of that


def needs_another_pass(draft: Draft, plan: Plan) -> bool:
    return (
        # A request that is moved to its limit, or the reverse, may now look like Flyte's default.
        Repair.REQUEST_LIMIT in draft.repairs
        # An added container gets the layers of an existing one, and may change which rules match.
        or plan.has_added_containers
        # `enforce` may mount another volume where `shm` did.
        or (plan.annotations.shm is not None and any(layer.rank is Rank.ENFORCE for layer in plan.layers))
        # A replaced claim leaves a layer that uses it without one.
        or (plan.gpu_choice is not None and "resourceClaims" in draft.original["spec"] | draft.pod["spec"])
        # An accelerator that places the pod for a sidecar's GPU may also take that GPU away.
        or bool(plan.accelerators and not plan.gpu_choice)
        or _rules_give_devices(draft, plan)
        # A second admission starts again from the amounts before growth.
        or (draft.settings.depends_on_attempt and any(layer.rank is Rank.GROWTH for layer in plan.layers))
        or _has_alternative_terms(draft, plan)
        or _has_unsettled_field(draft)
    ) and draft.is_changed


def _rules_give_devices(draft: Draft, plan: Plan) -> bool:
    """A rule's share, claim or fraction may change which rules match."""
    for layer in plan.layers:
        fragment = layer.fragment
        if (fragment.containers or fragment.asks_for_devices) and layer.is_rule:
            names = (name for amounts in fragment.all_amounts() for side in amounts.values() for name in side)
            if fragment.asks_for_devices or any(map(draft.settings.gpu.is_device, names)):
                return True
    return False


def _has_alternative_terms(draft: Draft, plan: Plan) -> bool:
    """With alternatives a node label can vanish from the result, and let a lower layer's back in."""
    is_placed = False
    for layer in plan.layers:
        placement = layer.fragment.placement
        if placement and len(placement.terms) > 1:
            return True
        is_placed = is_placed or bool(placement or layer.fragment.removed_labels)
    return is_placed and len(dig(draft.original, TERMS_PATH) or ()) > 1


def _has_unsettled_field(draft: Draft) -> bool:
    for path, field in draft.fields.items():
        winner, value = field.claims[-1]
        # A rule's label may change which rules match.
        if path[1] == "labels" and winner.is_rule and value != field.before:
            return True
        # A layer that lost to the pod wins if the pod's value comes to look unchosen.
        for layer, lost in field.claims:
            is_loser = layer.is_under_pod and lost != value
            if is_loser and winner.rank in _OF_THE_POD and path[:-1] not in (SELECTOR_PATH, TERMS_PATH):
                return True
    return False
