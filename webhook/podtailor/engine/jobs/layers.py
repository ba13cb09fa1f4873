"""Removes resources from the layers that may not size a job's template, or a pod made from one."""

from collections.abc import Collection
from dataclasses import replace

from podtailor.engine.request import Request
from podtailor.kube.schema import CLAIMS_PATH, POD_CLAIMS_PATH, all_containers
from podtailor.policy.annotations.reading import PodAnnotations
from podtailor.policy.devices.vendors import KAI_ANNOTATIONS
from podtailor.policy.fragments.fragment import ROLES, Fragment
from podtailor.policy.fragments.layers import Layer, Rank
from podtailor.policy.fragments.merge_rules import Edit

# Claims and KAI's annotations ask for a device without a resource amount.
_DEVICE_PATHS = frozenset(
    {POD_CLAIMS_PATH, CLAIMS_PATH} | {("metadata", "annotations", key) for key in KAI_ANNOTATIONS}
)


def for_role(layer: Layer, request: Request, annotations: PodAnnotations) -> Layer:
    """Return the part of a layer that applies to this template or pod of a tailored job."""
    if request.keeps_resources and layer.rank is not Rank.ENFORCE:
        present = {container["name"] for container in all_containers(request.pod["spec"])}
        return replace(layer, fragment=_without_resources(_without_new_containers(layer.fragment, present)))
    if layer.rank is Rank.OVERRIDE and not request.role.computes and "override" not in annotations.from_roles:
        return replace(layer, fragment=_without_resources(layer.fragment))
    return layer


def _without_new_containers(fragment: Fragment, present: Collection[str]) -> Fragment:
    containers = {
        list_name: {
            name: part
            for name, part in named.items()
            if not part.image or name in present or name in ROLES[list_name]
        }
        for list_name, named in fragment.containers.items()
    }
    return replace(fragment, containers=containers)


def _without_resources(fragment: Fragment) -> Fragment:
    containers = {
        list_name: {
            name: replace(part, amounts={}, edits=_without_devices(part.edits))
            for name, part in named.items()
        }
        for list_name, named in fragment.containers.items()
    }
    return replace(fragment, amounts={}, edits=_without_devices(fragment.edits), containers=containers)


def _without_devices(edits: tuple[Edit, ...]) -> tuple[Edit, ...]:
    return tuple(edit for edit in edits if edit.path not in _DEVICE_PATHS)
