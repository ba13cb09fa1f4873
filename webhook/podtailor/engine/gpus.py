"""Works out which GPUs a pod will have under the layers chosen so far, before anything is merged."""

from collections.abc import Iterable, Iterator, Set
from typing import Any

from podtailor.engine.containers import Container
from podtailor.engine.draft import Draft
from podtailor.engine.plan import Plan
from podtailor.kube.placement import Placement
from podtailor.kube.schema import CLAIMS_PATH, POD_CLAIMS_PATH
from podtailor.kube.tree import Json, dig
from podtailor.policy.devices.vendors import FRACTION_HOLDER, FRACTIONS
from podtailor.policy.fragments.layers import POD, UNCHOSEN, Layer, Rank
from podtailor.policy.fragments.merge_rules import Assign, Upsert


def has_gpu(draft: Draft, plan: Plan) -> bool:
    """Return whether the pod will have a card, a share of one, a GPU claim or a fraction."""
    if plan.gpu_choice:
        return bool(plan.gpu_choice.gpus or other_gpu_holder(draft, plan))
    return (
        any(plan.resources.has_gpu(container, plan.layers) for container in plan.containers)
        or bool(_gpu_claims(draft, plan.layers))
        or any(map(_annotations(draft, plan.layers).get, FRACTIONS))
    )


def has_gpu_or_count(draft: Draft, plan: Plan) -> bool:
    """Return whether the pod has a GPU, or is given a count of them. A count of 0 is one too."""
    is_counted = plan.annotations.gpu is not None or (
        plan.primary and plan.resources.cards(plan.primary, plan.layers)[1]
    )
    return bool(is_counted) or has_gpu(draft, plan)


def other_gpu_holder(draft: Draft, plan: Plan) -> Container | None:
    """Return the first container other than the primary that will have a GPU, or None."""
    others = [container for container in plan.containers if not container.is_primary]
    if not others:
        return None
    claims, annotations = _gpu_claims(draft, plan.layers), _annotations(draft, plan.layers)
    fraction_holder = annotations.get(FRACTION_HOLDER) if any(map(annotations.get, FRACTIONS)) else None
    for container in others:
        if (
            plan.resources.has_gpu(container, plan.layers)
            or container.name == fraction_holder
            or (claims and any(claims & names for _, names in _claims_by_layer(container, plan.layers)))
        ):
            return container
    return None


def claimed_gpus(draft: Draft, container: Container, layers: list[Layer]) -> tuple[Layer, int]:
    """Return the highest layer that gives the container GPU claims, and how many it gives."""
    if claims := _gpu_claims(draft, layers):
        for layer, names in reversed(list(_claims_by_layer(container, layers))):
            if claims & names:
                return layer, len(claims & names)
    return UNCHOSEN, 0


def layer_changing_model(draft: Draft, plan: Plan, own: Placement) -> Layer | None:
    """Return the layer that replaces the GPU model that the pod names, or that lets it run on others too."""
    labels, changer = draft.settings.gpu.model_labels, None
    chosen = _models(own, labels)
    # Values are compared without their labels, since Flyte's label and the cloud's give a model one value.
    old, enforced = set[str]().union(*chosen.values()), set[str]()
    for layer in (layer for layer in plan.layers if old and not layer.is_under_pod):
        named = _models(layer.fragment.placement, labels)
        if named or layer.rank is Rank.ACCELERATOR:
            changer = layer
        chosen = {key: values for key, values in chosen.items() if key not in layer.fragment.removed_labels}
        if layer.is_enforced:  # it narrows the lower layers' constraints, and doesn't replace them
            enforced.update(*named.values())
        else:
            chosen |= named
    adds_models = any(values & old and values - old for values in chosen.values())
    return changer if adds_models or not old <= enforced.union(*chosen.values()) else None


def _models(placement: Placement | None, labels: Set[str]) -> dict[str, set[str]]:
    """Return the values that the placement asks for, on each of these labels that it constrains."""
    models: dict[str, set[str]] = {}
    for key, value in placement.values_of(labels) if placement else ():
        models.setdefault(key, set()).add(value)
    return models


def _with_pod(layers: list[Layer]) -> Iterator[Layer]:
    """Yield the layers, lowest first, with the pod's own layer in its place among them."""
    yield from (layer for layer in layers if layer.is_under_pod)
    yield POD
    yield from (layer for layer in layers if not layer.is_under_pod)


def _gpu_claims(draft: Draft, layers: list[Layer]) -> set[str]:
    """Return the names of the pod's resource claims that are for GPUs."""
    claims: Json = {}
    for layer in _with_pod(layers):
        if layer is POD:
            claims |= {claim["name"]: claim for claim in dig(draft.original, POD_CLAIMS_PATH) or ()}
        elif layer.fragment.asks_for_devices:
            claims |= _by_name(layer.fragment.edits, POD_CLAIMS_PATH)
    return {name for name, claim in claims.items() if draft.settings.gpu.is_gpu_claim(claim)}


def _claims_by_layer(container: Container, layers: list[Layer]) -> Iterator[tuple[Layer, set[str]]]:
    for layer in _with_pod(layers):
        if layer is POD:
            yield layer, {claim["name"] for claim in dig(container.own, CLAIMS_PATH) or ()}
        else:
            edits = (edit for part in container.parts(layer) for edit in part.edits)
            yield layer, set(_by_name(edits, CLAIMS_PATH))


def _by_name(edits: Iterable[Assign | Upsert], path: tuple[str, ...]) -> dict[str, Any]:
    listed = (edit.entries for edit in edits if isinstance(edit, Upsert) and edit.path == path)
    return {entry["name"]: entry for entries in listed for entry in entries.values()}


def _annotations(draft: Draft, layers: list[Layer]) -> dict[str, str]:
    """Return the pod's annotations, merged with those of the layers that ask for a claim or a fraction."""
    if not (asking := [layer for layer in layers if layer.fragment.asks_for_devices]):
        return draft.annotations
    annotations: dict[str, str] = {}
    for layer in _with_pod(asking):
        if layer is POD:
            annotations |= draft.annotations
        for edit in layer.fragment.edits:
            if isinstance(edit, Assign) and edit.path[1] == "annotations":
                annotations[edit.path[2]] = edit.value
    return annotations
