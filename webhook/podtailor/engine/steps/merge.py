"""Merges the layers into the pod. Resources and placement are left to steps of their own."""

from podtailor.engine.draft import Draft
from podtailor.engine.plan import Plan
from podtailor.kube.schema import DEFAULT_TOLERATIONS
from podtailor.kube.taints import TOLERATIONS_PATH
from podtailor.kube.tree import Json, dig
from podtailor.policy.fragments.layers import Layer


def merge_layers(draft: Draft, plan: Plan) -> None:
    for layer in plan.layers:
        if not layer.is_enforced:
            merge_layer(draft, plan, layer)


def merge_enforced(draft: Draft, plan: Plan) -> None:
    for layer in plan.layers:
        if layer.is_enforced:
            merge_layer(draft, plan, layer)


def merge_layer(draft: Draft, plan: Plan, layer: Layer) -> None:
    fragment = layer.fragment
    if fragment.removed_tolerations:
        _remove_tolerations(draft, layer)
    if fragment.edits:
        draft.merge(layer, fragment.edits)
    if fragment.containers:
        for container in plan.containers:
            draft.budget.check()
            for part in container.parts(layer):
                if part.edits:
                    draft.merge(layer, part.edits, container)


def _remove_tolerations(draft: Draft, layer: Layer) -> None:
    # The pod of a tailored job keeps its own tolerations: Kueue adds those of the flavor that it booked.
    keeps_own = draft.request.keeps_resources and not layer.is_enforced
    own = (dig(draft.original, TOLERATIONS_PATH) or ()) if keeps_own else ()
    kept = {id(each) for each in own if each not in DEFAULT_TOLERATIONS}

    def is_removed(toleration: Json) -> bool:
        return toleration.get("key") in layer.fragment.removed_tolerations and id(toleration) not in kept

    draft.remove_entries(layer, TOLERATIONS_PATH, "Toleration", is_removed)


def restore_toleration_order(draft: Draft, plan: Plan) -> None:
    """Put back in its original position a toleration that one layer removed and a higher one added."""
    if not any(layer.fragment.removed_tolerations for layer in plan.layers):
        return
    if tolerations := dig(draft.pod, TOLERATIONS_PATH):
        own = dig(draft.original, TOLERATIONS_PATH) or ()
        places = {id(toleration): place for place, toleration in enumerate(own)}
        draft.reorder(TOLERATIONS_PATH, sorted(tolerations, key=lambda each: places.get(id(each), len(own))))
