"""Denies an `override` that selects, by its node label, a GPU model that `allowedAccelerators` forbids."""

from collections.abc import Iterator, Set

from podtailor.engine.draft import Draft
from podtailor.engine.plan import Plan
from podtailor.kube.placement import PREFERRED_PATH, Term
from podtailor.kube.selectors import Requirement
from podtailor.policy.fragments.fragment import Fragment
from podtailor.policy.fragments.merge_rules import Upsert
from podtailor.policy.globs import matches_any
from podtailor.policy.problems import Reason, listing


def check_gpu_models(draft: Draft, plan: Plan) -> None:
    override, settings = plan.annotations.override, draft.settings
    if not override:
        return
    narrowing = {
        str(origin): globs
        for origin, rails in settings.guardrails
        if (globs := rails.allowed_accelerators) is not None and "*" not in globs
    }
    if not narrowing:
        return
    labels = settings.gpu.model_labels.union(*(gpu.model_labels for gpu in settings.cluster_gpus))
    if not (asked := list(_on_models(override, labels))):
        return
    allowed = [n for n in settings.accelerators if all(matches_any(n, globs) for globs in narrowing.values())]
    fragments = filter(None, (settings.accelerators[name].spec.fragment for name in allowed))
    offers = (each for fragment in fragments for each in _on_models(fragment, labels))
    offered = {value for each in offers if each.operator == "In" for value in each.values}
    has_gpu = bool(settings.gpu.in_use(draft.pod))
    for each in asked:
        names_another = each.operator == "In" and not each.values <= offered
        leaves_only_others = each.operator == "NotIn" and has_gpu and offered and each.values >= offered
        if names_another or leaves_only_others:
            message = (
                f"{each} asks for a GPU model that guardrails.allowedAccelerators of {listing(narrowing)} "
                f"does not allow; use the `accelerator` annotation, with one of: {listing(allowed)}"
            )
            draft.refuse(Reason.GUARDRAIL, plan.annotations.sources["override"], (), message)
            return


def _on_models(fragment: Fragment, labels: Set[str]) -> Iterator[Requirement]:
    """Return what the fragment requires or prefers of the node labels that name a GPU model."""
    requirements = fragment.placement.requirements() if fragment.placement else []
    for edit in fragment.edits:
        if isinstance(edit, Upsert) and edit.path == PREFERRED_PATH:
            for entry in edit.entries.values():
                requirements += Term.read(entry.get("preference") or {}).labels
    return (each for each in requirements if each.key in labels)
