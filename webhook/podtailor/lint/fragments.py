"""Warns of what is legal in a fragment, but almost certainly a mistake."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any, NamedTuple

from podtailor.kube.placement import ANYWHERE, SELECTOR_PATH, TERMS_PATH, Placement, TooManyTerms
from podtailor.kube.quantity import Quantity
from podtailor.kube.resources import is_extended, name_fault
from podtailor.kube.tree import Json, Location, Path
from podtailor.policy.devices.gpus import GpuSettings, standard_name
from podtailor.policy.fragments.fragment import ROLES, Amounts, Fragment
from podtailor.policy.fragments.layers import Origin
from podtailor.policy.fragments.merge_rules import Assign
from podtailor.policy.fragments.substitution import (
    MARK,
    Substitutable,
    circular_fault,
    references,
    text_values,
)
from podtailor.policy.problems import Problem, nearest

# No process starts in less memory, so a smaller amount lacks its unit, or has `m` for `Mi`.
_LEAST_BYTES = 2**20


class Written(NamedTuple):
    """A fragment, with its path in its object and the path of its pod spec."""

    fragment: Fragment
    path: Location
    spec_path: Location

    @classmethod
    def at(cls, obj: Json, path: Location, fragment: Fragment) -> "Written":
        value: Any = obj
        for step in path:
            value = value[step]
        return cls(fragment, path, (*path, "spec") if "spec" in value else path)

    def locate(self, path: Path) -> Location:
        """Return the path in the object for a field of the pod."""
        return (*self.spec_path, *path[1:]) if path[0] == "spec" else (*self.path, *path)

    @property
    def placement_path(self) -> Location:
        has_selector = self.fragment.placement and self.fragment.placement.selector
        return (*self.spec_path, SELECTOR_PATH[1] if has_selector else TERMS_PATH[1])

    def resources(self) -> Iterator[tuple[Location, Amounts]]:
        yield (*self.spec_path, "resources"), self.fragment.amounts
        for list_name, named in self.fragment.containers.items():
            for index, part in enumerate(named.values()):
                yield (*self.spec_path, list_name, index, "resources"), part.amounts


def fragment_warnings(written: Written, gpu: GpuSettings, aliases: Collection[str]) -> Iterator[Problem]:
    """Yield a fragment's warnings. `aliases` are the GPU aliases of all policies, since any may apply."""
    placement = written.fragment.placement
    if placement and not placement.simplified().terms:
        why = "it contradicts itself" if placement.terms else "an empty term matches none"
        yield Problem(written.placement_path, f"no node could match, since {why}: {in_words(placement)}")
    for where, amounts in written.resources():
        yield from _resource_warnings(where, amounts, gpu, aliases)
    for list_name, named in written.fragment.containers.items():
        for index, (name, part) in enumerate(named.items()):
            if role := None if part.image else _role_meant(name, list_name):
                message = f"{name} has no image, so it applies only to a container of that name; {role}"
                yield Problem((*written.spec_path, list_name, index, "name"), message)


def _role_meant(name: str, list_name: str) -> str | None:
    roles = ROLES[list_name]
    if name in roles:
        return None
    other_list = next((other for other, known in ROLES.items() if name in known), None)
    if other_list:
        return f"as a role it belongs in {other_list}"
    role = nearest(name, roles, cutoff=0.8)
    return role and f"did you mean {role}?"


def _resource_warnings(
    where: Location, amounts: Amounts, gpu: GpuSettings, aliases: Collection[str]
) -> Iterator[Problem]:
    for side, listed in amounts.items():
        for name in listed:
            if name not in aliases and (fault := name_fault(gpu.proper_name(name))):
                yield Problem((*where, side, name), f"{fault}, or list it in gpu.aliases")
        yield from unit_warnings((*where, side), listed)
    for name, sides in gpu.repair_names(amounts).items():
        request, limit = sides.get("requests"), sides.get("limits")
        if limit is None or "requests" not in sides:
            continue
        if is_extended(name):
            if request is None or request.milli != limit.milli:
                yield Problem(where, f"the request of {name} must equal its limit, so {limit.text} wins")
        elif request is None:
            yield Problem(where, f"removing the request of {name} is denied while its limit is set")
        elif request.milli > limit.milli:
            message = (
                f"the request of {name}, {request.text}, exceeds its limit, {limit.text}; pods are denied"
            )
            yield Problem(where, message)


def unit_warnings(where: Location, amounts: Mapping[str, Quantity | None]) -> Iterator[Problem]:
    for name, amount in amounts.items():
        if not amount or not amount.milli or not (standard := standard_name(name)):
            continue
        if standard == "cpu" and amount.text[-1] in "iMGTPE":
            yield Problem((*where, name), f"{amount.text} is no number of cores; write one such as 2 or 500m")
        elif standard != "cpu" and amount.milli < _LEAST_BYTES * 1000:
            message = f"{amount.text} means {amount.milli / 1000:g} bytes; write it in Mi or Gi"
            yield Problem((*where, name), message)


def reference_warnings(written: Written, substitutes: bool) -> Iterator[Problem]:
    for path, text in text_values(written.fragment):
        if MARK in text and not substitutes:
            yield Problem(
                written.locate(path),
                f"{MARK}...}} stays as typed; to have it replaced, set `substitute: true`",
            )
        elif MARK in text and not isinstance(text, Substitutable):
            yield Problem(written.locate(path), f"{MARK} has no closing brace, so it stays as typed")


def circular_references(written: Written, setters: Mapping[str, str]) -> Iterator[Problem]:
    """Yield each substitution of a label in `setters`, which maps a label to the rule that sets it."""
    for path, text in references(written.fragment):
        if key := next((key for key in text.labels if key in setters), None):
            yield Problem(written.locate(path), circular_fault(key, setters[key]))


def deadline_warnings(written: Written, limit: tuple[int, Origin] | None) -> Iterator[Problem]:
    for edit in written.fragment.edits:
        if (
            limit
            and isinstance(edit, Assign)
            and edit.path[1] == "activeDeadlineSeconds"
            and edit.value > limit[0]
        ):
            message = (
                f"{edit.value} is lowered to {limit[0]} by guardrails.maxActiveDeadlineSeconds of {limit[1]}"
            )
            yield Problem(written.locate(edit.path), message)


def exclude_each_other(one: Fragment, other: Fragment) -> bool:
    """Return whether each fragment's placement is possible, but no node could satisfy both."""
    if not one.placement or not other.placement:
        return False
    removed = one.removed_labels | other.removed_labels
    first, second = (
        placement.without(removed).simplified() for placement in (one.placement, other.placement)
    )
    try:
        return bool(first.terms and second.terms) and not (first & second).simplified().terms
    except TooManyTerms:
        return False


def in_words(placement: Placement | None) -> str:
    if not placement or placement == ANYWHERE:
        return "any node"
    asked = [f"{key}={value}" for key, value in placement.selector.items()]
    asked += [f"{key} {condition}" for key, condition in placement.conditions().items()]
    return ", ".join(asked) or "{}"
