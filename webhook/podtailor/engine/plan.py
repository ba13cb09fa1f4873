"""The plan says what applies to one pod: its annotations, its layers and its containers."""

from collections.abc import Mapping, Sequence
from operator import attrgetter
from typing import NamedTuple

from podtailor.engine.containers import Container, own_containers, with_added
from podtailor.engine.draft import Draft
from podtailor.engine.jobs.layers import for_role
from podtailor.engine.resource_layers import ResourceLayers
from podtailor.kube.quantity import Quantity
from podtailor.kube.schema import MAX_POD_BYTES
from podtailor.policy.annotations.reading import PodAnnotations
from podtailor.policy.catalog.objects import CompiledRule
from podtailor.policy.fragments.layers import Layer, Rank, in_order
from podtailor.policy.problems import Reason
from podtailor.policy.spec.profile import Profile

_TOO_LARGE = "would add more than the 1.5 MiB that a pod can hold; use fewer containers or entries"
_is_primary = attrgetter("is_primary")
_containers_of = attrgetter("fragment.containers")


class GpuChoice(NamedTuple):
    """The GPUs that the `gpu` or `accelerator` annotation gives the primary. They replace all its others."""

    layer: Layer
    gpus: int


class Sizing(NamedTuple):
    """What `sizeFromHistory` found for the pod."""

    asked: str  # the value of the label `podtailor.io/asked`
    profile: Profile | None  # None if the task has no valid profile for that size
    not_lowered: str | None  # why the profile may not lower this pod's requests
    requests: Mapping[str, tuple[Quantity, Quantity]]  # by resource: without history, and with it


class Plan:
    """The layers for one pass over a pod. `layers/` fills the plan in; steps and checks only read it."""

    def __init__(self, draft: Draft, annotations: PodAnnotations, primary: str | None) -> None:
        self.annotations = annotations
        self.layers: list[Layer] = []  # lowest first, without the pod's own
        self.rules: Sequence[CompiledRule] = ()  # the rules that match
        self.conditions: set[str] = set()  # the fields of `when` that were judged, in any rule
        self.accelerators: Sequence[str] = ()  # the accelerators that the pod may run on
        self.gpu_choice: GpuChoice | None = None
        self.sizing: Sizing | None = None
        self.containers = self._own = own_containers(draft.original, primary)
        self.primary: Container | None = next(filter(_is_primary, self._own), None)
        self.resources = ResourceLayers(draft, annotations.explicit_resources)

    @property
    def has_added_containers(self) -> bool:
        return len(self.containers) > len(self._own)

    def add(self, draft: Draft, layers: list[Layer]) -> None:
        """Add layers, each above the earlier ones of its rank."""
        if draft.request.role.is_tailored:
            # Growth is worked out for this very pod, so it needs no adapting to the role.
            layers = [
                layer if layer.rank is Rank.GROWTH else for_role(layer, draft.request, self.annotations)
                for layer in layers
            ]
        self.layers = in_order(self.layers + layers)
        if not any(map(_containers_of, layers)):
            return
        self.containers = with_added(self._own, self.layers, draft.request)
        if culprit := self._first_too_large(draft):
            draft.refuse(Reason.CONTAINER, culprit.name, ("spec", "containers"), _TOO_LARGE)
            self.layers, self.containers = [], self._own  # so that the other problems are still found

    def _first_too_large(self, draft: Draft) -> Layer | None:
        """Return the layer that would make the pod too large to store, if any.

        A small fragment for the container `default` is copied to every container, so count before merging.
        """
        size = 0
        for layer in self.layers:
            if layer.fragment.containers:
                draft.budget.check()
                size += sum(part.size for each in self.containers for part in each.parts(layer))
                if size > MAX_POD_BYTES:
                    return layer
        return None
