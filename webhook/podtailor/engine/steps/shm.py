"""Sizes the primary's /dev/shm, as the `shm` annotation asks."""

from podtailor.engine.draft import Draft
from podtailor.engine.plan import Plan
from podtailor.kube.tree import Json
from podtailor.policy.fragments.layers import Layer, Rank, from_annotation
from podtailor.policy.fragments.merge_rules import IDENTITIES, edits_of

SHM_PATH = "/dev/shm"
SHM_VOLUME = "podtailor-shm"

_NEW_VOLUME = {"name": SHM_VOLUME, "emptyDir": {"medium": "Memory"}}
_MOUNT = tuple(edits_of({"volumeMounts": [{"name": SHM_VOLUME, "mountPath": SHM_PATH}]}, "Container"))


def size_shm(draft: Draft, plan: Plan) -> None:
    if not (plan.annotations.shm and plan.primary):
        return
    layer = Layer(Rank.SIZE, from_annotation(plan.annotations.sources["shm"]))
    volume: Json = _mounted_volume(draft.pod["spec"], draft.current(plan.primary)) or _NEW_VOLUME
    sized = volume | {"emptyDir": volume["emptyDir"] | {"sizeLimit": plan.annotations.shm.text}}
    draft.merge(layer, edits_of({"spec": {"volumes": [sized]}}, "PodTemplateSpec"))
    if volume is _NEW_VOLUME:
        draft.merge(layer, _MOUNT, plan.primary)


def _mounted_volume(spec: Json, primary: Json) -> Json | None:
    """Return the memory-backed volume that is already mounted at /dev/shm, if any."""
    mounts = primary.get("volumeMounts") or ()
    mounted = {mount.get("name") for mount in mounts if IDENTITIES["VolumeMount"](mount) == SHM_PATH}
    volumes: list[Json] = spec.get("volumes") or []
    for volume in volumes:
        if volume.get("name") in mounted and (volume.get("emptyDir") or {}).get("medium") == "Memory":
            return volume
    return None
