"""Warns when a layer sizes an `emptyDir` above the memory or storage limit that it counts toward."""

from podtailor.engine.draft import Draft
from podtailor.engine.plan import Plan
from podtailor.kube.quantity import from_milli, parse_quantity
from podtailor.kube.resources import amounts, pod_total
from podtailor.kube.tree import Json, dig
from podtailor.policy.fragments.layers import Rank


def check_volume_sizes(draft: Draft, plan: Plan) -> None:
    if draft.pod["spec"].get("volumes") is draft.original["spec"].get("volumes"):
        return
    sized = [
        (path, field)
        for path, field in draft.fields.items()
        if path[1] == "volumes"
        and field.layer.rank is not Rank.POD
        and field.value != field.before
        and dig(field.value, ("emptyDir", "sizeLimit"))
    ]
    if not sized:
        return
    of_pod, of_volumes = pod_total(draft.pod["spec"], "limits"), _memory_limits(draft, plan)
    for path, field in sized:
        volume: Json = field.value
        if volume["emptyDir"].get("medium") == "Memory":
            resource, outcome = "memory", "the task can't use that much"
            limit = of_volumes.get(volume["name"]) or amounts(draft.pod["spec"], "limits")[resource]
        else:
            resource, outcome = "ephemeral-storage", "the kubelet evicts the pod before the volume is full"
            limit = of_pod[resource]
        size = parse_quantity(volume["emptyDir"]["sizeLimit"])
        if 0 < limit < size.milli:
            above = f"{size.text} is above the {resource} limit of {from_milli(limit, binary=True).text}"
            draft.warn(field.layer.name, path, f"{above}, so {outcome}; raise {resource} too")


def _memory_limits(draft: Draft, plan: Plan) -> dict[str, int]:
    """Return, by volume, the summed memory limits of the containers that mount it, or 0 if one has none."""
    limits: dict[str, list[int]] = {}
    for container in map(draft.current, plan.containers):
        limit = amounts(container, "limits")["memory"]
        for name in {mount.get("name") for mount in container.get("volumeMounts") or ()}:
            limits.setdefault(name, []).append(limit)
    return {name: sum(each) if all(each) else 0 for name, each in limits.items()}
