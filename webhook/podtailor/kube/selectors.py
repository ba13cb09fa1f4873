"""Requirements on labels, as label selectors and node affinity both state them."""

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from podtailor.kube.quantity import MAX_INT64
from podtailor.kube.tree import Json

_is_integer = re.compile(r"[+-]?[0-9]{1,63}").fullmatch


def as_integer(text: str | None) -> int | None:
    """Return a label value as the integer that `Gt` and `Lt` compare, or None if it isn't one."""
    if text is None or not _is_integer(text) or abs(int(text)) > MAX_INT64:
        return None
    return int(text)


class Requirement(NamedTuple):
    key: str
    operator: str
    values: frozenset[str] = frozenset()

    @classmethod
    def read(cls, expression: Json) -> "Requirement":
        return cls(expression["key"], expression["operator"], frozenset(expression.get("values") or ()))

    @classmethod
    def equal(cls, key: str, value: str) -> "Requirement":
        return cls(key, "In", frozenset((value,)))

    def accepts(self, value: str | None) -> bool:
        """Return whether a label with this value meets the requirement. None means that there is no label."""
        match self.operator:
            case "In":
                return value in self.values
            case "NotIn":
                return value not in self.values
            case "Exists":
                return value is not None
            case "DoesNotExist":
                return value is None
        number, bound = as_integer(value), self.bound
        if number is None or bound is None:
            return False
        return number > bound if self.operator == "Gt" else number < bound

    @property
    def bound(self) -> int | None:
        return as_integer(next(iter(self.values), None))

    @property
    def condition(self) -> str:
        """Return the operator and values as text, such as `In [a, b]`."""
        return f"{self.operator} [{', '.join(sorted(self.values))}]" if self.values else self.operator

    def __str__(self) -> str:
        if self.operator == "In" and len(self.values) == 1:
            return f"{self.key}={min(self.values)}"
        return f"{self.key} {self.condition}"


Selector = tuple[Requirement, ...]


def read_selector(selector: Json) -> Selector:
    """Return a LabelSelector's requirements."""
    return (
        *(Requirement.equal(key, value) for key, value in (selector.get("matchLabels") or {}).items()),
        *map(Requirement.read, selector.get("matchExpressions") or ()),
    )


def selects(requirements: Iterable[Requirement], labels: Mapping[str, str]) -> bool:
    return all(requirement.accepts(labels.get(requirement.key)) for requirement in requirements)


def satisfiable(requirements: Iterable[Requirement]) -> bool:
    """Return whether any set of labels could meet all of the requirements."""
    return not impossible_keys(requirements)


def impossible_keys(requirements: Iterable[Requirement]) -> list[str]:
    """Return the labels for which no value, and no absence, meets all of their requirements."""
    by_key: dict[str, list[Requirement]] = {}
    for requirement in requirements:
        by_key.setdefault(requirement.key, []).append(requirement)
    return [key for key, on_key in by_key.items() if not _some_value_fits(on_key)]


def _some_value_fits(requirements: list[Requirement]) -> bool:
    operators = {requirement.operator for requirement in requirements}
    if "DoesNotExist" in operators:
        return operators <= {"DoesNotExist", "NotIn"}
    # Label values can't be negative.
    above = max([-1, *(r.bound or 0 for r in requirements if r.operator == "Gt")])
    below = min([MAX_INT64 + 1, *(r.bound or 0 for r in requirements if r.operator == "Lt")])
    if "In" not in operators:
        # NotIn can't exhaust a range: 5, 05 and 005 are different values.
        return above + 1 < below
    candidates = frozenset.intersection(*(r.values for r in requirements if r.operator == "In"))
    candidates = candidates.difference(*(r.values for r in requirements if r.operator == "NotIn"))
    if operators.isdisjoint(("Gt", "Lt")):
        return bool(candidates)
    return any(number is not None and above < number < below for number in map(as_integer, candidates))
