"""Removes the GPU claims and the fraction that `gpu` or `accelerator` replaces."""

from podtailor.engine.draft import Draft
from podtailor.engine.plan import GpuChoice, Plan
from podtailor.kube.schema import CLAIMS_PATH, POD_CLAIMS_PATH
from podtailor.kube.tree import Entry, Path, dig
from podtailor.policy.devices.vendors import FRACTION_COUNT, FRACTION_HOLDER, FRACTIONS
from podtailor.policy.fragments.layers import Rank, consequence_of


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
    if not (plan.gpu_choice and plan.primary):
        return
    annotations = draft.pod["metadata"]["annotations"]
    if annotations.get(FRACTION_HOLDER, plan.primary.name) != plan.primary.name:
        return
    for key in (*FRACTIONS, FRACTION_COUNT):
        path = ("metadata", "annotations", key)
        if key in annotations and not _is_chosen(draft, plan.gpu_choice, path):
            draft.assign(consequence_of(plan.gpu_choice.layer), path, None)


def _is_chosen(draft: Draft, choice: GpuChoice, path: Path) -> bool:
    """Return whether the accelerator itself asks for the claim or annotation at this path."""
    claims = draft.fields[path].claims if choice.gpus and path in draft.fields else ()
    return any(layer.rank in (Rank.ACCELERATOR, Rank.SIZE) for layer, _ in claims)
