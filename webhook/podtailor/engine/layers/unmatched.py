"""Reports a container in a fragment that matches none of the pod's, so that it isn't silently ignored."""

from podtailor.engine.containers import NO_PRIMARY, addresses_in
from podtailor.engine.draft import Draft
from podtailor.engine.plan import Plan
from podtailor.kube.names import quote
from podtailor.policy.fragments.fragment import ROLES, ContainerFragment
from podtailor.policy.fragments.layers import Layer, Rank
from podtailor.policy.problems import Reason, listing


def report_unmatched_containers(draft: Draft, plan: Plan) -> None:
    reached: dict[str, set[str]] = {}
    present: dict[str, str] = {}
    for layer in plan.layers:
        for list_name, named in layer.fragment.containers.items():
            if list_name not in reached:
                reached[list_name] = addresses_in(plan.containers, list_name) | {ROLES[list_name][0]}
            for name, part in named.items():
                draft.budget.check()
                if name in reached[list_name] or _says_nothing(name, part):
                    continue
                if list_name not in present:
                    present[list_name] = listing(c.name for c in plan.containers if c.written_in == list_name)
                _report(draft, layer, list_name, name, present[list_name])


def _says_nothing(name: str, part: ContainerFragment) -> bool:
    """Return whether the entry sets nothing, and is a placeholder or a `primary-init` that marks a place."""
    return (part.is_placeholder or name == "primary-init") and not (part.edits or part.amounts)


def _report(draft: Draft, layer: Layer, list_name: str, name: str, present: str) -> None:
    if (list_name, name) == ("containers", "primary"):
        message, is_error = NO_PRIMARY, layer.rank is Rank.ENFORCE or not layer.is_rule
    else:
        message = f"{quote(name)} matches no container (the pod has {present}); correct it, or give an image"
        is_error = layer.rank is Rank.OVERRIDE
        if (pod_set := draft.request.pod_set) and name in pod_set.spec.containers:
            message, is_error = f"the operator adds {quote(name)} later, and it gets all but resources", False
    if is_error:
        draft.refuse(Reason.CONTAINER, layer.name, ("spec", list_name), message)
    else:
        draft.warn(layer.name, ("spec", list_name), f"skipped: {message}")
