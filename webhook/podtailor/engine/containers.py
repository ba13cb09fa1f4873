"""Lists the containers of the final pod, and finds the parts of each layer that are meant for each one."""

from collections.abc import Iterable, Mapping, Sequence

from podtailor.engine.request import Request
from podtailor.kube.schema import CONTAINER_LISTS
from podtailor.kube.tree import Entry, Json, Path
from podtailor.policy.flyte import COPILOT_PREFIX, DOWNLOADER, operator_of
from podtailor.policy.fragments.fragment import ROLES, ContainerFragment
from podtailor.policy.fragments.layers import Layer

NO_PRIMARY = "the pod has no primary container; name one in podtailor.io/primary-container"


class Container:
    """A container or init container. `own` is its JSON as it arrived; `Draft.current` has it as it is now."""

    def __init__(
        self,
        list_name: str,
        own: Json,
        *,
        index: int = -1,
        is_primary: bool = False,
        added_by: Layer | None = None,
        written_in: str | None = None,
    ) -> None:
        self.list_name, self.own, self.index = list_name, own, index
        self.is_primary, self.added_by = is_primary, added_by
        self.written_in = written_in or list_name  # differs for a container that became a native sidecar
        self.name: str = own["name"]
        self.path: Path = ("spec", list_name, Entry(self.name))
        every, main = generic = ROLES[self.written_in]
        is_main = is_primary or (self.written_in == "initContainers" and self.name == DOWNLOADER)
        self.addresses = [every, main] if is_main else [every]  # the names by which a fragment reaches it
        if self.name not in generic:
            self.addresses.append(self.name)

    def parts(self, layer: Layer) -> Sequence[ContainerFragment]:
        """Return the layer's entries for this container: `default`, then `primary`, then its own name."""
        named = layer.fragment.containers.get(self.written_in)
        return [named[address] for address in self.addresses if address in named] if named else ()


def own_containers(pod: Json, primary: str | None) -> list[Container]:
    spec = pod["spec"]
    return [
        Container(name, own, index=index, is_primary=name == "containers" and own["name"] == primary)
        for name in CONTAINER_LISTS
        for index, own in enumerate(spec.get(name) or ())
    ]


def has_copilot(containers: Iterable[Container]) -> bool:
    """Return whether the pod arrived with Flyte's copilot, which moves a raw container task's data."""
    return any(each.name.startswith(COPILOT_PREFIX) and not each.added_by for each in containers)


def addresses_in(containers: Iterable[Container], list_name: str) -> set[str]:
    """Return every name by which a fragment's `containers`, or `initContainers`, can reach one of these."""
    return {address for each in containers if each.written_in == list_name for address in each.addresses}


def with_added(own: list[Container], layers: Iterable[Layer], request: Request) -> list[Container]:
    """Return the pod's own containers and those that the layers add. Every layer applies to all of them."""
    containers = own
    for layer in layers:
        request.budget.check()
        for list_name, named in layer.fragment.containers.items():
            if with_image := [name for name, part in named.items() if part.image]:
                taken = addresses_in(containers, list_name).union(ROLES[list_name])
                new = [name for name in with_image if name not in taken]
                if list_name == "initContainers":
                    containers = _with_init_containers(containers, new, named, layer)
                elif has_copilot(own) or _operator_waits_for_containers(request):
                    containers = _with_native_sidecars(containers, new, layer, request.keeps_resources)
                else:
                    containers = containers + [Container(list_name, {"name": n}, added_by=layer) for n in new]
    return containers


def _operator_waits_for_containers(request: Request) -> bool:
    """Return whether this is a job's template or an operator's pod that ends when all its containers do."""
    if request.role.spec:
        return not request.role.spec.is_ray_node
    return operator_of(request.pod.get("metadata") or {}) is not None


def _with_init_containers(
    containers: list[Container], new: list[str], named: Mapping[str, ContainerFragment], layer: Layer
) -> list[Container]:
    """Insert each new init container ahead of the existing ones that the fragment lists after it."""
    places = {
        address: place
        for place, each in enumerate(containers)
        if each.written_in == "initContainers"
        for address in each.addresses[1:]
    }
    ahead_of, place = {}, len(containers)
    for name in reversed(list(named)):
        ahead_of[name] = place = min(place, places.get(name, place))
    added = [(ahead_of[name], Container("initContainers", {"name": name}, added_by=layer)) for name in new]
    return [each for _, each in sorted([*added, *enumerate(containers)], key=lambda pair: pair[0])]


def _with_native_sidecars(
    containers: list[Container], new: list[str], layer: Layer, is_from_tailored_job: bool
) -> list[Container]:
    """Add the new containers as native sidecars, which don't keep a pod from ending.

    A sidecar from an earlier admission is recognised, and not added again. In the pod of a tailored job it
    may have lost its `restartPolicy`, since the job's CRD drops the fields that it doesn't know.
    """
    missing, kept = dict.fromkeys(new), []
    for each in containers:
        is_sidecar = is_from_tailored_job or each.own.get("restartPolicy") == "Always"
        if each.name in missing and is_sidecar and not each.added_by:
            del missing[each.name]
            kept.append(Container("initContainers", each.own, index=each.index, written_in="containers"))
        else:
            kept.append(each)
    return kept + [
        Container("initContainers", {"name": name}, added_by=layer, written_in="containers")
        for name in missing
    ]
