"""Resource names, and a pod's totals as the scheduler counts them."""

import re
from collections import Counter

from podtailor.kube.names import label_key_fault, quote
from podtailor.kube.quantity import MAX_INT64, Quantity, milli_of, parse_quantity
from podtailor.kube.tree import Json, dig

SIDES = ("requests", "limits")
STANDARD_RESOURCES = frozenset({"cpu", "memory", "ephemeral-storage"})

LIMIT_RANGER = "kubernetes.io/limit-ranger"
_LIMIT_RANGER_PREFIX = "LimitRanger plugin set: "
_LIMIT_RANGER_CLAUSE = re.compile(r"(.+) (request|limit) for (?:init )?container (\S+)")

# (container, side, resource)
Defaulted = tuple[str, str, str]


def is_extended(name: str) -> bool:
    """Return whether the resource can't be overcommitted, so that its request must equal its limit."""
    if "/" not in name:
        return name.startswith("hugepages-")
    return "kubernetes.io/" not in name or name.startswith("deviceclass.resource.kubernetes.io/")


def name_fault(name: str) -> str | None:
    if name in STANDARD_RESOURCES or _page_size(name):
        return None
    if "/" in name and not name.startswith("requests.") and not label_key_fault(name):
        return None
    return (
        f"{quote(name)} is not a resource; use cpu, memory, ephemeral-storage, gpu, "
        "hugepages-<size>, or a full name such as rdma/hca"
    )


def amount_fault(name: str, amount: Quantity) -> str | None:
    if amount.milli < 0:
        return f"{amount.text!r} is negative; write 0 or more"
    if not is_extended(name):
        return None
    if not amount.is_whole:
        return f"{amount.text!r} is not a whole number, and {name} can't be split"
    if amount.milli > MAX_INT64:
        return f"{amount.text!r} is more than Kubernetes can count"
    if (page := _page_size(name)) and amount.milli % page:
        return f"{amount.text!r} is not a whole number of pages"
    return None


def _page_size(name: str) -> int:
    """Return the size in a name such as `hugepages-2Mi`, in thousandths, or 0 for any other name."""
    return max(milli_of(name.removeprefix("hugepages-")) or 0, 0) if name.startswith("hugepages-") else 0


def read_limit_ranger(note: str) -> frozenset[Defaulted]:
    """Return the requests and limits that the LimitRanger's annotation lists as its defaults."""
    clauses = map(_LIMIT_RANGER_CLAUSE.fullmatch, note.removeprefix(_LIMIT_RANGER_PREFIX).split("; "))
    return frozenset(
        (clause[3], f"{clause[2]}s", name) for clause in clauses if clause for name in clause[1].split(", ")
    )


def strike_from_limit_ranger(note: str, struck: set[Defaulted]) -> str | None:
    """Return the LimitRanger's annotation without the `struck` defaults, or None if none is left."""
    kept = []
    for text in note.removeprefix(_LIMIT_RANGER_PREFIX).split("; "):
        clause = _LIMIT_RANGER_CLAUSE.fullmatch(text)
        if not clause:
            kept.append(text)
        elif names := [n for n in clause[1].split(", ") if (clause[3], f"{clause[2]}s", n) not in struck]:
            kept.append(", ".join(names) + text[clause.end(1) :])
    return _LIMIT_RANGER_PREFIX + "; ".join(kept) if kept else None


def amounts(holder: Json, side: str) -> Counter[str]:
    """Return the requests or the limits of a container or a pod spec, in thousandths."""
    return _in_milli(dig(holder, ("resources", side)))


def limit_or_request(container: Json, name: str) -> int:
    """Return the container's limit of a resource, or else its request, in thousandths. 0 means neither."""
    return amounts(container, "limits")[name] or amounts(container, "requests")[name]


def _in_milli(listed: Json | None) -> Counter[str]:
    return Counter({name: parse_quantity(value).milli for name, value in (listed or {}).items()})


def containers_total(spec: Json, side: str) -> Counter[str]:
    """Return the most that the containers hold at once. Init containers run in turn, and sidecars stay."""

    def held(container: Json) -> dict[str, int]:
        # The API server copies a limit to a missing request.
        return {**amounts(container, "limits"), **amounts(container, side)}

    running: Counter[str] = Counter()
    peak: Counter[str] = Counter()
    for container in spec.get("initContainers") or ():
        if container.get("restartPolicy") == "Always":
            running.update(held(container))
        else:
            for name, milli in held(container).items():
                peak[name] = max(peak[name], running[name] + milli)
    for container in spec["containers"]:
        running.update(held(container))
    return running | peak


def pod_total(spec: Json, side: str) -> Counter[str]:
    """Return the containers' total or the pod-level amount, whichever is larger, plus the overhead."""
    total = containers_total(spec, side) | amounts(spec, side)
    overhead = _in_milli(spec.get("overhead"))
    total.update({name: extra for name, extra in overhead.items() if side == "requests" or total[name]})
    return total
