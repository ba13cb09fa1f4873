"""Groups nodes by what keeps a pod off them, and finds the layers that asked for each such thing."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from podtailor.explain.record.provenance import Provenance, affinity_label
from podtailor.kube.node_fit import NODE_NAME, Fit, Needs, Obstacle, ObstacleKind, verdict_on
from podtailor.kube.placement import SELECTOR_PATH, TERMS_PATH, Placement
from podtailor.kube.schema import CONTAINER_LISTS
from podtailor.kube.tree import Entry, Json, Path, dig
from podtailor.policy.fragments.layers import POD, LayerId, LayerKind

_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_CLAIMS = ("persistentVolumeClaim", "ephemeral")


@dataclass(frozen=True)
class Mismatch:
    """One thing that keeps the pod off a group of nodes."""

    kind: ObstacleKind
    key: str
    wanted: str
    found: list[str | None]  # the group's distinct labels or amounts
    layers: list[LayerId]  # those that asked for it or, for a taint, removed its toleration


@dataclass(frozen=True)
class Group:
    verdict: Fit
    nodes: list[str]
    causes: list[Mismatch]


def group_nodes(
    pod: Json,
    nodes: Iterable[Json],
    used: Mapping[str, Mapping[str, int]],
    fields: Sequence[Provenance],
    own: LayerId | None = POD.id,
    unlisted: Collection[str] = (),
) -> list[Group]:
    """Group nodes that fail in the same way, nearest misses first.

    `own` is the layer to name for a field that isn't in `fields`, or None if that is not known.
    """
    needs, tracer = Needs(pod, unlisted), _Tracer(pod, fields, own)
    alike: dict[tuple[Obstacle, ...], dict[str, list[Obstacle]]] = {}
    for node in nodes:
        name = node["metadata"]["name"]
        obstacles = needs.obstacles(node, used.get(name))
        if verdict_on(obstacles) is Fit.NEVER:  # Temporary obstacles would only split the group.
            obstacles = [obstacle for obstacle in obstacles if verdict_on([obstacle]) is Fit.NEVER]
        alike.setdefault(tuple(each._replace(found=None) for each in obstacles), {})[name] = obstacles
    groups = [
        Group(
            verdict_on(shared), sorted(members), list(map(tracer.cause, zip(*members.values(), strict=True)))
        )
        for shared, members in alike.items()
    ]
    order = list(Fit)
    return sorted(groups, key=lambda group: (order.index(group.verdict), len(group.causes), group.nodes))


def offered_nowhere(pod: Json, nodes: Sequence[Json], unlisted: Collection[str] = ()) -> list[str]:
    """Return the wanted labels and resources that no node has: a typo, or a pool that is scaled to zero."""
    needs = Needs(pod, unlisted)
    lacking = [
        {
            obstacle.wanted if obstacle.kind is ObstacleKind.LABEL else obstacle.key
            for obstacle in needs.obstacles(node)
            if (obstacle.kind is ObstacleKind.LABEL and obstacle.key not in ("", NODE_NAME))
            or (obstacle.kind is ObstacleKind.RESOURCE and obstacle.found == "0")
        }
        for node in nodes
    ]
    return sorted(set.intersection(*lacking)) if lacking else []


def not_judged(pod: Json) -> list[str]:
    """Return the pod's features that the scheduler filters nodes by, and that podtailor doesn't check."""
    spec = pod["spec"]
    ports = [port for _, container in _containers(pod) for port in container.get("ports") or ()]
    has = {
        "pod affinity": dig(spec, ("affinity", "podAffinity", _REQUIRED)),
        "pod anti-affinity": dig(spec, ("affinity", "podAntiAffinity", _REQUIRED)),
        "topology spread": spec.get("topologySpreadConstraints"),
        "volumes": any(volume.get(claim) for volume in spec.get("volumes") or () for claim in _CLAIMS),
        "host ports": any(port.get("hostPort") or spec.get("hostNetwork") for port in ports),
        "resource claims": spec.get("resourceClaims"),
    }
    return [what for what, is_there in has.items() if is_there]


def _containers(pod: Json) -> Iterator[tuple[Path, Json]]:
    for list_name in CONTAINER_LISTS:
        for container in pod["spec"].get(list_name) or ():
            yield ("spec", list_name, Entry(container["name"])), container


class _Tracer:
    """Finds the layers behind an obstacle."""

    def __init__(self, pod: Json, fields: Sequence[Provenance], own: LayerId | None) -> None:
        self._pod, self._own = pod, own
        self._placement = Placement.read(pod)
        self._fields = {field.path: field for field in fields}

    def cause(self, alike: Sequence[Obstacle]) -> Mismatch:
        kind, key, wanted, _ = alike[0]
        found = list(dict.fromkeys(each.found for each in alike))
        if kind is ObstacleKind.LABEL:
            layers = list(map(self._asker, self._label_paths(key)))
        elif kind in (ObstacleKind.RESOURCE, ObstacleKind.FULL):
            layers = list(map(self._asker, self._request_paths(key)))
        else:
            layers = [field.layer for field in self._fields.values() if _removes_toleration(field, key)]
            found = []
        return Mismatch(kind, key, wanted, found, list(filter(None, dict.fromkeys(layers))))

    def _asker(self, path: Path) -> LayerId | None:
        """Return the layer that asked for a field, skipping built-in steps, which only repair a request."""
        field = self._fields.get(path)
        layers = [field.layer, *(loser.layer for loser in field.lost)] if field else []
        return next((layer for layer in layers if layer.kind is not LayerKind.BUILT_IN), self._own)

    def _label_paths(self, key: str) -> Iterator[Path]:
        if key in self._placement.selector:
            yield (*SELECTOR_PATH, key)
        if key in self._placement.conditions():
            yield (*TERMS_PATH, Entry(key))
            yield from (path for path in self._fields if affinity_label(path) == key)

    def _request_paths(self, name: str) -> Iterator[Path]:
        for where, holder in [(("spec",), self._pod["spec"]), *_containers(self._pod)]:
            sides = [side for side in ("requests", "limits") if dig(holder, ("resources", side, name))]
            if sides:
                yield (*where, "resources", sides[0], name)


def _removes_toleration(field: Provenance, taint_key: str) -> bool:
    match field.path:
        case ("spec", "tolerations", Entry(key=identity)) if field.value is None:
            return identity == taint_key or identity.startswith(tuple(taint_key + sign for sign in "=<>:"))
    return False
