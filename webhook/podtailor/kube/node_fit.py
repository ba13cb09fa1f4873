"""Finds what keeps a pod off a node, as the scheduler does for cordons, labels, taints and resources."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from enum import StrEnum
from typing import Any, NamedTuple

from podtailor.kube.placement import Placement, Term
from podtailor.kube.quantity import QuantityError, from_milli, parse_quantity
from podtailor.kube.resources import pod_total
from podtailor.kube.selectors import Requirement
from podtailor.kube.taints import tolerates
from podtailor.kube.tree import Json, Location, dig

NODE_NAME = "metadata.name"  # the one field that node affinity can match

_EFFECTS = ("NoSchedule", "PreferNoSchedule", "NoExecute")
_CORDON = {"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"}
# Kubernetes sets these taints from a node's condition, and lifts them again.
_CONDITION_PREFIXES = ("node.kubernetes.io/", "node.cloudprovider.kubernetes.io/")


class ObstacleKind(StrEnum):
    LABEL = "label"
    TAINT = "taint"
    RESOURCE = "resource"  # more than the node has in all
    CORDON = "cordon"
    CONDITION = "condition"
    FULL = "full"  # more than its other pods leave


class Fit(StrEnum):
    """Whether a node could hold a pod, best first."""

    FITS = "fits"
    FULL = "full"
    UNAVAILABLE = "unavailable"
    NEVER = "never"


class Obstacle(NamedTuple):
    kind: ObstacleKind
    key: str  # of the label or taint, or the resource's name
    wanted: str  # the requirement, the amount, or the taint to tolerate
    found: str | None = None  # the node's label or amount


class Needs:
    """What one pod needs of a node. A resource in `unlisted` is checked only on nodes that list it."""

    def __init__(self, pod: Json, unlisted: Collection[str] = ()) -> None:
        spec = pod["spec"]
        self.requests = requests_of(pod)
        self._tolerations = spec.get("tolerations") or ()
        self._unlisted = {"pods", *unlisted}  # Every kubelet reports `pods`, and few people write it.
        self._placement = Placement.read(pod)

    def obstacles(self, node: Json, used: Mapping[str, int] | None = None) -> list[Obstacle]:
        """Return all that keeps the pod off a node. `used` is what its other pods request, in thousandths."""
        return [*self._labels(node), *self._taints(node), *self._resources(node, used or {})]

    def _labels(self, node: Json) -> list[Obstacle]:
        labels = node["metadata"].get("labels") or {}

        def unmet_of(term: Term) -> list[Obstacle]:
            return _unmet(term.labels, labels) + _unmet(term.fields, {NODE_NAME: node["metadata"]["name"]})

        selector = (Requirement.equal(key, value) for key, value in self._placement.selector.items())
        # A node needs to meet only one term, so report the term that it comes closest to meeting.
        no_term = [Obstacle(ObstacleKind.LABEL, "", "a node affinity term that isn't empty")]
        nearest = min(map(unmet_of, self._placement.terms), key=len, default=no_term)
        return list(dict.fromkeys(_unmet(selector, labels) + nearest))

    def _taints(self, node: Json) -> Iterator[Obstacle]:
        is_cordoned = dig(node, ("spec", "unschedulable"))
        taints = [*(dig(node, ("spec", "taints")) or ()), *([_CORDON] if is_cordoned else ())]
        for text, taint in {_spelt(taint): taint for taint in taints}.items():
            if taint["effect"] == "PreferNoSchedule" or any(tolerates(t, taint) for t in self._tolerations):
                continue
            if taint["key"] == _CORDON["key"]:
                yield Obstacle(ObstacleKind.CORDON, taint["key"], text)
            elif taint["key"].startswith(_CONDITION_PREFIXES):
                yield Obstacle(ObstacleKind.CONDITION, taint["key"], text)
            else:
                yield Obstacle(ObstacleKind.TAINT, taint["key"], text)

    def _resources(self, node: Json, used: Mapping[str, int]) -> Iterator[Obstacle]:
        offered = _offered(node) or {}
        for name, wanted in self.requests.items():
            if name in self._unlisted and name not in offered:
                continue
            total = parse_quantity(offered.get(name, 0)).milli
            free = total - used.get(name, 0)
            if wanted > total:
                yield Obstacle(ObstacleKind.RESOURCE, name, _amount(name, wanted), _amount(name, total))
            elif wanted > free:
                yield Obstacle(ObstacleKind.FULL, name, _amount(name, wanted), _amount(name, max(free, 0)))


def verdict_on(obstacles: Iterable[Obstacle]) -> Fit:
    kinds = {obstacle.kind for obstacle in obstacles}
    if kinds & {ObstacleKind.LABEL, ObstacleKind.TAINT, ObstacleKind.RESOURCE}:
        return Fit.NEVER
    if kinds & {ObstacleKind.CORDON, ObstacleKind.CONDITION}:
        return Fit.UNAVAILABLE
    return Fit.FULL if kinds else Fit.FITS


def requests_of(pod: Json) -> Counter[str]:
    """Return a pod's requests in thousandths, including the one slot that it takes of a node's `pods`."""
    return pod_total(pod["spec"], "requests") + Counter(pods=1000)


def usage(pods: Iterable[Json]) -> dict[str, Counter[str]]:
    """Return, for each node, the total requests of the unfinished pods that are bound to it."""
    used: dict[str, Counter[str]] = {}
    for pod in pods:
        node = pod["spec"].get("nodeName")
        if node and dig(pod, ("status", "phase")) not in ("Succeeded", "Failed"):
            used.setdefault(node, Counter()).update(requests_of(pod))
    return used


def node_problems(node: Json) -> Iterator[tuple[Location, str]]:
    """Yield the path and a message for each fault that makes a hand-written Node unusable."""
    for part in ("spec", "status"):
        if not isinstance(node.get(part) or {}, dict):
            yield (part,), "must be a mapping"
            return
    taints = dig(node, ("spec", "taints")) or []
    for number, taint in enumerate(taints if isinstance(taints, list) else [None]):
        if not (
            isinstance(taint, dict) and isinstance(taint.get("key"), str) and taint.get("effect") in _EFFECTS
        ):
            yield ("spec", "taints", number), f"needs a key, and an effect: {', '.join(_EFFECTS)}"
        elif not isinstance(taint.get("value") or "", str):
            yield ("spec", "taints", number, "value"), "must be text; quote it"
    if not isinstance(offered := _offered(node), dict) or not offered:
        yield ("status", "allocatable"), "must list the node's resources, such as {cpu: 8, memory: 32Gi}"
        return
    for name, amount in offered.items():
        try:
            parse_quantity(amount)
        except QuantityError as error:
            yield ("status", "allocatable", name), str(error)


def _offered(node: Json) -> Any:
    # The API server fills in `allocatable` from `capacity`, so a Node in a file may leave it out.
    return dig(node, ("status", "allocatable")) or dig(node, ("status", "capacity"))


def _unmet(requirements: Iterable[Requirement], labels: Mapping[str, str]) -> list[Obstacle]:
    return [
        Obstacle(ObstacleKind.LABEL, requirement.key, str(requirement), labels.get(requirement.key))
        for requirement in requirements
        if not requirement.accepts(labels.get(requirement.key))
    ]


def _spelt(taint: Json) -> str:
    """Return a taint as `kubectl taint` spells it."""
    return f"{taint['key']}{'=' if taint.get('value') else ''}{taint.get('value') or ''}:{taint['effect']}"


def _amount(resource: str, milli: int) -> str:
    is_bytes = resource in ("memory", "ephemeral-storage") or resource.startswith("hugepages-")
    return from_milli(milli, binary=is_bytes).text
