"""Removes what the API server computed from a field that a layer changed, so that it is computed again."""

from podtailor.engine.draft import Draft
from podtailor.engine.plan import Plan
from podtailor.kube.schema import TOKEN_VOLUME
from podtailor.kube.tree import Json
from podtailor.policy.fragments.layers import Layer, consequence_of

# A field → the fields that the API server computes from it. It refuses a pod in which they are stale.
_COMPUTED = {"priorityClassName": ("priority", "preemptionPolicy"), "runtimeClassName": ("overhead",)}
_CAUSES = (*_COMPUTED, "serviceAccountName", "automountServiceAccountToken")


def drop_stale_fields(draft: Draft, plan: Plan) -> None:
    spec, own = draft.pod["spec"], draft.original["spec"]
    for name in _CAUSES:
        if spec.get(name) != own.get(name):
            _follow(draft, plan, name, consequence_of(draft.fields["spec", name].layer))


def _follow(draft: Draft, plan: Plan, name: str, layer: Layer) -> None:
    """Update what depends on the field `name`, which a layer has changed."""
    spec = draft.pod["spec"]
    for computed in sorted(spec.keys() & _COMPUTED.get(name, ())):
        draft.assign(layer, ("spec", computed), None)
    if name == "serviceAccountName" and "serviceAccount" in spec:
        draft.mirror(("spec", name), ("spec", "serviceAccount"))
    if name == "automountServiceAccountToken" and not spec[name]:
        draft.remove_entries(layer, ("spec", "volumes"), "Volume", _is_token)
        for container in plan.containers:
            draft.budget.check()
            draft.remove_entries(layer, ("volumeMounts",), "VolumeMount", _is_token, container)


def _is_token(volume_or_mount: Json) -> bool:
    return (volume_or_mount.get("name") or "").startswith(TOKEN_VOLUME)
