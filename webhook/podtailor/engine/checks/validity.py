"""Denies a result that the API server would refuse because of how the layers combine.

Only what a layer wrote is judged: a later webhook may yet fix the pod's own faults.
"""

from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from podtailor.engine.containers import Container
from podtailor.engine.draft import Draft
from podtailor.engine.plan import Plan
from podtailor.kube.annotations import annotation_fault
from podtailor.kube.resources import SIDES
from podtailor.kube.schema import CONTAINER_LISTS
from podtailor.kube.tree import Json, Path, dig
from podtailor.policy.fragments.layers import Rank
from podtailor.policy.problems import MAX_PROBLEMS, Reason, listing

MAX_ANNOTATION_BYTES = 256 * 1024

_CHECKED_ELSEWHERE = frozenset({"labels", "nodeSelector", "affinity", "tolerations"})
_NOT_LAYERS = (Rank.UNCHOSEN, Rank.POD, Rank.BUILT_IN)
_AMOUNTS = [("resources", side) for side in SIDES]


def annotation_bytes(annotations: dict[str, str]) -> int:
    return len("".join([*annotations, *annotations.values()]).encode())


def check_validity(draft: Draft, plan: Plan) -> None:
    written = [
        (path, field)
        for path, field in draft.fields.items()
        if path[1] not in _CHECKED_ELSEWHERE and field.claims[-1][0].rank not in _NOT_LAYERS
    ]
    if not written:
        return
    result, by_path = _FinalPod(draft), {container.path: container for container in plan.containers}
    for path, field in written:
        if field.value == field.before or len(draft.problems) >= MAX_PROBLEMS:
            continue
        draft.budget.check()
        holder = by_path.get(path[:3])
        if holder and path[3:5] in _AMOUNTS:
            faults = _amount_faults(draft.current(holder))
        elif field.value is None:
            continue
        elif not holder:
            faults = result.pod_faults(path)
        else:
            faults = result.container_faults(holder, path[3:], field.value)
            missing = result.missing_volume(path[3:], field.value)
            if missing and draft.request.pod_set:
                draft.warn(field.layer.name, path, f"unless the operator adds it, {missing}")
            elif missing:
                draft.refuse(Reason.INVALID, field.layer.name, path, missing)
        for fault in faults:
            draft.refuse(Reason.INVALID, field.layer.name, path, fault)


class _FinalPod:
    """The tailored pod. Each `_faults` method yields why the API server would refuse one of its fields."""

    def __init__(self, draft: Draft) -> None:
        self.current, self.pod, self.spec = draft.current, draft.pod, draft.pod["spec"]
        self._names: dict[int, Counter[str]] = {}

    @cached_property
    def has_too_many_annotations(self) -> bool:
        return annotation_bytes(self.pod["metadata"]["annotations"]) > MAX_ANNOTATION_BYTES

    def names(self, entries: list[Json] | None) -> Counter[str]:
        """Count the names in a list, once however many of its entries are checked."""
        if id(entries) not in self._names:
            self._names[id(entries)] = Counter(entry["name"] for entry in entries or () if entry.get("name"))
        return self._names[id(entries)]

    def pod_faults(self, path: Path) -> Iterator[str]:
        spec = self.spec
        match path[1]:
            case "annotations" if self.has_too_many_annotations:
                yield "takes the pod's annotations past Kubernetes' 256 KiB; shorten them"
            case "annotations" if fault := annotation_fault(path[2], dig(self.pod, path), spec):
                yield fault
            case "dnsPolicy" if spec["dnsPolicy"] == "None" and not dig(spec, ("dnsConfig", "nameservers")):
                yield "`None` needs dnsConfig.nameservers; add one"
            case "dnsConfig" if len(spec["dnsConfig"].get("nameservers") or ()) > 3:
                yield "makes more than the 3 nameservers that a pod may have; remove one"
            case "hostPID" | "shareProcessNamespace" if _has_both(spec, "hostPID", "shareProcessNamespace"):
                yield "hostPID and shareProcessNamespace can't both be true; turn one off"
            case "nodeName" | "schedulingGates" if _has_both(spec, "nodeName", "schedulingGates"):
                yield "a pod can't have both nodeName and schedulingGates; remove one"
            case "resources" if path[-1] not in ("cpu", "memory") and not path[-1].startswith("hugepages-"):
                yield "a pod's own resources are cpu, memory and hugepages; set this on a container"

    def container_faults(self, holder: Container, path: Path, value: Any) -> Iterator[str]:
        spec, container = self.spec, self.current(holder)
        match path:
            case () if sum(self.names(spec.get(name))[holder.name] for name in CONTAINER_LISTS) > 1:
                yield "an init container and a container can't share a name; rename it, or move the entry"
            case ("volumeMounts", _) if value.get("mountPropagation") == "Bidirectional":
                if not dig(container, ("securityContext", "privileged")):
                    yield "`mountPropagation: Bidirectional` needs a privileged container"
            case ("ports", _) if self.names(container["ports"])[value.get("name", "")] > 1:
                yield f"another port is already named {value['name']}; rename one"
            case ("resources", "claims", _) if value["name"] not in self.names(spec.get("resourceClaims")):
                yield f"the pod has no resourceClaims entry {value['name']}; add one"
            case ("securityContext", "privileged" | "allowPrivilegeEscalation"):
                context = container["securityContext"]
                if context.get("privileged") and context.get("allowPrivilegeEscalation") is False:
                    yield "a privileged container can't have `allowPrivilegeEscalation: false`; change one"
            case ("lifecycle" | "livenessProbe" | "readinessProbe" | "startupProbe", *_):
                if holder.list_name == "initContainers" and container.get("restartPolicy") != "Always":
                    yield "an init container may have this only with `restartPolicy: Always`"

    def missing_volume(self, path: Path, mount: Any) -> str | None:
        """Return a message if this field of a container is a mount of a volume that the pod lacks."""
        is_mount = len(path) == 2 and path[0] in ("volumeMounts", "volumeDevices")
        if is_mount and mount["name"] not in (volumes := self.names(self.spec.get("volumes"))):
            return (
                f"there is no volume {mount['name']}; add it to `volumes` (the pod has: {listing(volumes)})"
            )
        return None


def _amount_faults(container: Json) -> Iterator[str]:
    requests, limits = (dig(container, ("resources", side)) or {} for side in SIDES)
    has_compute = any(name in side for side in (requests, limits) for name in ("cpu", "memory"))
    if not has_compute and "hugepages-" in "".join(limits):
        yield "hugepages need a cpu or memory amount beside them; give one"


def _has_both(spec: Json, one: str, other: str) -> bool:
    return bool(spec.get(one) and spec.get(other))
