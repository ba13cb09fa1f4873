"""Updates the tolerations that Flyte added for a task's GPU, when the model changes or the GPU goes."""

from collections.abc import Callable

from podtailor.engine.draft import Draft
from podtailor.engine.plan import Plan
from podtailor.kube.placement import Placement
from podtailor.kube.taints import TOLERATIONS_PATH
from podtailor.kube.tree import Entry, Json, dig
from podtailor.policy.devices.vendors import QUALIFIERS
from podtailor.policy.fragments.layers import Rank, consequence_of
from podtailor.policy.fragments.merge_rules import IDENTITIES, edits_of

_identify = IDENTITIES["Toleration"]


def drop_gpu_tolerations(draft: Draft, plan: Plan) -> None:
    """Remove GPU tolerations after `gpu: 0`, so that the task can't take up room on a GPU node."""
    choice, gpu = plan.gpu_choice, draft.settings.gpu
    if not choice or choice.gpus or gpu.in_use(draft.pod):
        return
    if draft.pod["spec"].get("nodeName") or Placement.read(draft.pod).pins_to_nodes():
        return  # the nodes that it requires may be the GPU nodes

    def is_stale(toleration: Json) -> bool:
        key = toleration.get("key") or ""
        is_for_gpu = gpu.is_device(key) or key in gpu.model_labels or key in QUALIFIERS
        return is_for_gpu and not _is_claimed(draft, toleration, lambda rank: rank is not Rank.POD)

    draft.remove_entries(consequence_of(choice.layer), TOLERATIONS_PATH, "Toleration", is_stale)


def follow_model(draft: Draft, plan: Plan) -> None:
    """Replace a toleration of the old GPU model with one for each model that the pod may now run on."""
    labels = draft.settings.gpu.model_labels
    may_change_model = plan.accelerators and not draft.request.keeps_resources
    present = dig(draft.pod, TOLERATIONS_PATH) if may_change_model else None
    named = [each for each in present or () if each.get("key") in labels and _is_equal(each)]
    if not (present and named and (models := Placement.read(draft.pod).values_of(labels))):
        return
    stale = {
        _identify(each): [each | {"key": key, "value": value} for key, value in models]
        for each in named
        if (each["key"], each.get("value")) not in models
        and not _is_claimed(draft, each, lambda rank: rank in (Rank.ACCELERATOR, Rank.ENFORCE))
    }
    # Each toleration's position. A new one takes the position of the first one that it replaces.
    places = {_identify(each): place for place, each in enumerate(present)}
    new: Json = {}
    for old, replacements in stale.items():
        draft.budget.check()
        for each in replacements:
            if (key := _identify(each)) not in places:
                places[key], new[key] = places[old], each
    if stale:
        layer = consequence_of(next(layer for layer in plan.layers if layer.rank is Rank.ACCELERATOR))
        draft.merge(layer, edits_of(list(new.values()), "[]Toleration", TOLERATIONS_PATH))
        draft.remove_entries(layer, TOLERATIONS_PATH, "Toleration", lambda each: _identify(each) in stale)
        tolerations = dig(draft.pod, TOLERATIONS_PATH)
        draft.reorder(TOLERATIONS_PATH, sorted(tolerations, key=lambda each: places[_identify(each)]))


def _is_equal(toleration: Json) -> bool:
    return toleration.get("operator") in (None, "", "Equal")


def _is_claimed(draft: Draft, toleration: Json, by: Callable[[Rank], bool]) -> bool:
    """Return whether a layer whose rank passes `by` asks for this toleration."""
    field = draft.fields.get((*TOLERATIONS_PATH, Entry(_identify(toleration))))
    return field is not None and any(value and by(layer.rank) for layer, value in field.claims)
