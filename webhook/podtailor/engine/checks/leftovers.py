"""Warns of what stays on the pod after a layer has replaced the thing that it was there for."""

from podtailor.engine.draft import Draft
from podtailor.engine.plan import Plan
from podtailor.kube.schema import DEFAULT_TOLERATIONS
from podtailor.kube.tree import Json

# A field → the fields that the API server fills in from the object that it names.
_BRINGS = {
    "serviceAccountName": ("imagePullSecrets",),
    "runtimeClassName": ("nodeSelector", "tolerations"),
}


def check_leftovers(draft: Draft, plan: Plan) -> None:
    _warn_of_api_server_additions(draft)
    _warn_of_nvidia_runtime(draft, plan)


def _warn_of_nvidia_runtime(draft: Draft, plan: Plan) -> None:
    """Warn if the pod keeps NVIDIA's runtime class without an NVIDIA device. Other nodes lack it."""
    runtime, gpu = draft.pod["spec"].get("runtimeClassName") or "", draft.settings.gpu
    if runtime.partition("-")[0] != "nvidia" or any("nvidia.com" in name for name in gpu.in_use(draft.pod)):
        return
    if plan.gpu_choice or any(plan.resources.has_gpu(container, []) for container in plan.containers):
        message = (
            f"{runtime} stays, but the pod has no NVIDIA device and may land on a node without that runtime"
        )
        draft.warn("", ("spec", "runtimeClassName"), f"{message}; remove it from the task")


def _warn_of_api_server_additions(draft: Draft) -> None:
    """Warn of what the API server added for a service account or runtime class that a layer has replaced.

    The pod doesn't say which of its entries the API server added, so podtailor can't remove them.
    """
    spec, own = draft.pod["spec"], draft.original["spec"]
    for name, brought in _BRINGS.items():
        first = own.get(name)
        if first and spec.get(name) != first and (left := [f for f in brought if _is_left(f, own, spec)]):
            message = f"replaces {first}, whose {' and '.join(left)} may still be on the pod"
            source = draft.fields["spec", name].layer.name
            draft.warn(source, ("spec", name), f"{message}; to avoid that, set {name} on the task itself")


def _is_left(name: str, own: Json, spec: Json) -> bool:
    before, now = own.get(name), spec.get(name)
    if not before or not now:
        return False
    if isinstance(before, dict):
        return not before.items().isdisjoint(now.items())
    kept = set(map(id, now))
    return any(id(entry) in kept and entry not in DEFAULT_TOLERATIONS for entry in before)
