"""Sizes the primary's /dev/shm, as the `shm` annotation asks."""

from podtailor.engine.draft import Draft
from podtailor.engine.plan import Plan
from podtailor.kube.tree import Json, dig
from podtailor.policy.fragments.layers import Layer, Rank, from_annotation
from podtailor.policy.fragments.merge_rules import IDENTITIES, edits_of

SHM_PATH = "/dev/shm"
SHM_VOLUME = "podtailor-shm"

_NEW_VOLUME: Json = {"name": SHM_VOLUME, "emptyDir": {"medium": "Memory"}}
_MOUNT = tuple(edits_of({"volumeMounts": [{"name": SHM_VOLUME, "mountPath": SHM_PATH}]}, "Container"))


def size_shm(draft: Draft, plan: Plan) -> None:
    if not (plan.annotations.shm and plan.primary):
        return
    layer = Layer(Rank.SIZE, from_annotation(plan.annotations.sources["shm"]))
    mounted = volumes_at_shm(draft.pod["spec"], draft.current(plan.primary))
    volume = next((each for each in mounted if dig(each, ("emptyDir", "medium")) == "Memory"), _NEW_VOLUME)
    sized = volume | {"emptyDir": volume["emptyDir"] | {"sizeLimit": plan.annotations.shm.text}}
    draft.merge(layer, edits_of({"spec": {"volumes": [sized]}}, "PodTemplateSpec"))
    if volume is _NEW_VOLUME:
        draft.merge(layer, _MOUNT, plan.primary)


def volumes_at_shm(spec: Json, container: Json) -> list[Json]:
    """Return the volumes that the container mounts at /dev/shm."""
    mounts = container.get("volumeMounts") or ()
    names = {mount.get("name") for mount in mounts if IDENTITIES["VolumeMount"](mount) == SHM_PATH}
    return [volume for volume in spec.get("volumes") or () if volume.get("name") in names]
