"""Raises pod-level requests to cover the containers. Denies containers that exceed a pod-level limit."""

from podtailor.engine.draft import Draft
from podtailor.engine.ledger import Repair
from podtailor.engine.plan import Plan
from podtailor.kube.quantity import from_milli
from podtailor.kube.resources import amounts, containers_total
from podtailor.kube.tree import dig
from podtailor.policy.fragments.layers import built_in
from podtailor.policy.problems import Reason

_COVERED = built_in("pod-level request covers its containers")


def cover_containers(draft: Draft, plan: Plan) -> None:
    spec = draft.pod["spec"]
    if not spec.get("resources"):
        return
    needed, requests = containers_total(spec, "requests"), amounts(spec, "requests")
    for name, requested in requests.items():
        if needed[name] > requested:
            path = ("spec", "resources", "requests", name)
            covering = from_milli(needed[name], binary=name != "cpu").text
            is_as_it_came = amounts(draft.original["spec"], "requests")[name] == needed[name]
            draft.assign(_COVERED, path, dig(draft.original, path) if is_as_it_came else covering)
            draft.repairs.add(Repair.POD_REQUEST)
    for container in spec["containers"]:
        for name, limit in amounts(container, "limits").items():
            needed[name] = max(needed[name], limit)
    for name, limit in amounts(spec, "limits").items():
        if needed[name] > limit:
            total = from_milli(needed[name], binary=name != "cpu").text
            cap = spec["resources"]["limits"][name]
            message = f"the containers need {total}, above the pod-level limit of {cap}; ask for less"
            draft.refuse(Reason.RESOURCES, "", ("spec", "resources", "limits", name), message)
