"""Removes the GPU claims and the fraction that `gpu` or `accelerator` replaces."""

from podtailor.engine.draft import Draft
from podtailor.engine.plan import GpuChoice, Plan
from podtailor.kube.schema import CLAIMS_PATH, POD_CLAIMS_PATH
from podtailor.kube.tree import Entry, Path, dig
from podtailor.policy.devices.gpus import fraction_count
from podtailor.policy.devices.vendors import (
    FRACTION_COUNT,
    FRACTION_HOLDER,
    FRACTION_MPS,
    FRACTIONS,
    KAI_ANNOTATIONS,
)
from podtailor.policy.fragments.layers import POD, Layer, Rank, consequence_of

_ANNOTATIONS = ("metadata", "annotations")


def drop_replaced_claims(draft: Draft, plan: Plan) -> None:
    choice, primary = plan.gpu_choice, plan.primary
    if not (choice and primary and (claims := dig(draft.pod, POD_CLAIMS_PATH))):
        return
    replaced = {
        claim["name"]
        for claim in filter(draft.settings.gpu.is_gpu_claim, claims)
        if not _is_chosen(draft, choice, (*POD_CLAIMS_PATH, Entry(claim["name"])))
    }
    layer = consequence_of(choice.layer)
    draft.remove_entries(layer, CLAIMS_PATH, "ResourceClaim", lambda use: use["name"] in replaced, primary)
    uses = (dig(draft.current(container), CLAIMS_PATH) or () for container in plan.containers)
    unused = replaced - {use["name"] for listed in uses for use in listed}
    draft.remove_entries(layer, POD_CLAIMS_PATH, "PodResourceClaim", lambda claim: claim["name"] in unused)


def drop_replaced_fraction(draft: Draft, plan: Plan) -> None:
    """Remove the fraction annotations that the chosen GPU replaces. KAI refuses a pod that has both."""
    choice, primary = plan.gpu_choice, plan.primary
    if primary and plan.accelerators and draft.request.keeps_resources:
        _keep_fraction_on_primary(draft, plan, primary.name)
    if not (choice and primary) or KAI_ANNOTATIONS.isdisjoint(draft.pod["metadata"]["annotations"]):
        return
    if any(_is_chosen(draft, choice, (*_ANNOTATIONS, key)) for key in FRACTIONS):
        _give_fraction_to(draft, choice.layer, primary.name)
    elif dig(draft.pod, (*_ANNOTATIONS, FRACTION_HOLDER)) not in (None, primary.name):
        return  # the fraction is another container's
    for key in (*FRACTIONS, FRACTION_COUNT):
        _remove_unless_chosen(draft, choice, key)
    if _is_mps_stale(draft):
        _remove_unless_chosen(draft, choice, FRACTION_MPS)


def _keep_fraction_on_primary(draft: Draft, plan: Plan, name: str) -> None:
    """Name the primary for KAI in a tailored job's pod, where a webhook may have put a sidecar first."""
    fragment = draft.settings.accelerators[plan.accelerators[0]].spec.fragment
    is_unnamed = fraction_count(draft.pod) and not dig(draft.pod, (*_ANNOTATIONS, FRACTION_HOLDER))
    if is_unnamed and fragment and fragment.asks_for_devices:
        _give_fraction_to(draft, next(each for each in plan.layers if each.rank is Rank.ACCELERATOR), name)


def _give_fraction_to(draft: Draft, cause: Layer, name: str) -> None:
    """Name the container for KAI, which gives a fraction to the first container unless told otherwise."""
    path = (*_ANNOTATIONS, FRACTION_HOLDER)
    first = draft.pod["spec"]["containers"][0]["name"]
    is_asked_for = path in draft.fields and draft.fields[path].layer.rank >= Rank.ACCELERATOR
    if (dig(draft.pod, path) or first) != name and not is_asked_for:
        draft.assign(consequence_of(cause), path, None if first == name else name)


def _is_mps_stale(draft: Draft) -> bool:
    """Return whether KAI's `mps` annotation came with a fraction that is now replaced."""
    fractions = filter(None, (draft.fields.get((*_ANNOTATIONS, key)) for key in FRACTIONS))
    replaced = {layer for field in fractions for layer, value in field.claims if value != field.value}
    mps = draft.fields.get((*_ANNOTATIONS, FRACTION_MPS))
    giver = mps.layer if mps else POD
    if any(dig(draft.pod, (*_ANNOTATIONS, key)) for key in FRACTIONS):
        return giver in replaced
    return bool(replaced) or giver is not POD  # KAI refuses `mps` without a fraction


def _remove_unless_chosen(draft: Draft, choice: GpuChoice, key: str) -> None:
    path = (*_ANNOTATIONS, key)
    if dig(draft.pod, path) is not None and not _is_chosen(draft, choice, path):
        draft.assign(consequence_of(choice.layer), path, None)


def _is_chosen(draft: Draft, choice: GpuChoice, path: Path) -> bool:
    """Return whether the accelerator itself asks for the claim or annotation at this path."""
    claims = draft.fields[path].claims if choice.gpus and path in draft.fields else ()
    return any(layer.rank in (Rank.ACCELERATOR, Rank.SIZE) for layer, _ in claims)
