"""Reads the bounds that a LimitRange puts on containers and pods."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from podtailor.kube.quantity import Quantity, QuantityError, parse_quantity
from podtailor.kube.tree import Json, Location
from podtailor.policy.problems import Invalid, Problem, suggest

LIMIT_RANGE = "LimitRange"

_BOUNDS = ("min", "max", "maxLimitRequestRatio")
_ITEM_FIELDS = ("type", "default", "defaultRequest", *_BOUNDS)
_TYPES = ("Container", "Pod", "PersistentVolumeClaim")


class LimitRangeItem(NamedTuple):
    """One entry of a LimitRange's `spec.limits`. The bounds are by resource name."""

    name: str  # of the LimitRange
    type: str  # "Container" bounds each container, and "Pod" bounds their total
    min: Mapping[str, Quantity]
    max: Mapping[str, Quantity]
    max_ratio: Mapping[str, Quantity]  # of the limit to the request


def read_limit_range(obj: Json) -> tuple[LimitRangeItem, ...]:
    """Return the entries for containers and pods. Raises Invalid for a malformed file."""
    spec = _mapping(obj.get("spec"), ("spec",), ("limits",))
    if not isinstance(limits := spec.get("limits") or [], list):
        raise Invalid([Problem(("spec", "limits"), "must be a list")])
    items = [_item(obj["metadata"]["name"], item, ("spec", "limits", n)) for n, item in enumerate(limits)]
    return tuple(item for item in items if item.type in ("Container", "Pod"))


def _item(name: str, written: Any, path: Location) -> LimitRangeItem:
    item = _mapping(written, path, _ITEM_FIELDS)
    if (kind := str(item.get("type"))) not in _TYPES and "/" not in kind:
        raise Invalid([Problem((*path, "type"), f"is not a type of limit; {suggest(kind, _TYPES)}")])
    return LimitRangeItem(name, kind, *(_amounts(item.get(bound), (*path, bound)) for bound in _BOUNDS))


def _amounts(written: Any, path: Location) -> dict[str, Quantity]:
    amounts = {}
    for resource, amount in _mapping(written, path).items():
        try:
            amounts[resource] = parse_quantity(amount)
        except QuantityError as error:
            raise Invalid([Problem((*path, resource), str(error))]) from None
    return amounts


def _mapping(written: Any, path: Location, fields: tuple[str, ...] = ()) -> Json:
    if not isinstance(written, dict | None):
        raise Invalid([Problem(path, "must be a mapping")])
    if unknown := [key for key in written or () if fields and key not in fields]:
        raise Invalid(Problem((*path, key), f"is not a field; {suggest(key, fields)}") for key in unknown)
    return written or {}
