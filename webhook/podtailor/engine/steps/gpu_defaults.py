"""Tolerates the taint of each GPU in use, and hides GPUs from the containers that have none."""

from functools import lru_cache

from podtailor.engine.draft import Draft
from podtailor.engine.ledger import Repair
from podtailor.engine.plan import Plan
from podtailor.kube.taints import TOLERATIONS_PATH
from podtailor.policy.devices.gpus import fraction_count
from podtailor.policy.devices.vendors import FRACTION_HOLDER
from podtailor.policy.fragments.layers import built_in
from podtailor.policy.fragments.merge_rules import Edit, edits_of

_TOLERATED = built_in("GPU toleration")
_HIDDEN = built_in("gpu.hideFromOtherContainers")

_HIDE_GPUS = tuple(edits_of({"env": [{"name": "NVIDIA_VISIBLE_DEVICES", "value": "void"}]}, "Container"))


def hide_gpus(draft: Draft, plan: Plan) -> None:
    gpu = draft.settings.gpu
    if not gpu.hide_from_other_containers:
        return
    holders = _fraction_holders(draft, plan)
    for container in plan.containers:
        current = draft.current(container)
        has_claim = (current.get("resources") or {}).get("claims")
        if not (has_claim or gpu.devices_of(current) or container.name in holders):
            draft.merge(_HIDDEN, _HIDE_GPUS, container)


def _fraction_holders(draft: Draft, plan: Plan) -> list[str]:
    if not fraction_count(draft.pod):
        return []
    if named := draft.pod["metadata"]["annotations"].get(FRACTION_HOLDER):
        return [named]
    # KAI gives the fraction to the first container, but the author may mean the primary.
    return [draft.pod["spec"]["containers"][0]["name"], *([plan.primary.name] if plan.primary else [])]


def tolerate_gpus(draft: Draft, plan: Plan) -> None:
    gpu, pod = draft.settings.gpu, draft.pod
    if not (gpu.tolerate and (in_use := gpu.in_use(pod))):
        return
    # Only `Exists` counts, since the values of GPU taints vary. An empty key tolerates every taint.
    covered = {
        toleration.get("key") or ""
        for toleration in pod["spec"].get("tolerations") or ()
        if toleration.get("operator") == "Exists" and toleration.get("effect") in (None, "", "NoSchedule")
    }
    for name in () if "" in covered else in_use:
        for key in gpu.taint_keys(name):
            if key not in covered:
                covered.add(key)
                draft.merge(_TOLERATED, _tolerating(key))
                draft.repairs.add(Repair.GPU_TOLERATION)


@lru_cache(maxsize=16)
def _tolerating(key: str) -> tuple[Edit, ...]:
    toleration = {"key": key, "operator": "Exists", "effect": "NoSchedule"}
    return tuple(edits_of([toleration], "[]Toleration", TOLERATIONS_PATH))
