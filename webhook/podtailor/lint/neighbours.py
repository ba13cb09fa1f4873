"""Works out which policies apply together, from their text alone: lint doesn't know namespaces' labels."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from podtailor.kube.selectors import Selector
from podtailor.policy.catalog.objects import Policy
from podtailor.policy.catalog.scopes import Scope
from podtailor.policy.files.config import Document
from podtailor.policy.globs import GlobIndex, example_of, matches, matches_any
from podtailor.policy.spec.models import ClusterPolicySpec

_MAX_PLACES = 100


class Place(NamedTuple):
    """Where a pod runs. The empty string stands for any name that no policy lists."""

    namespace: str
    project: str
    domain: str


class PolicyFile(NamedTuple):
    """A policy, with the document that it was read from."""

    document: Document
    policy: Policy
    namespace: str  # empty for a cluster policy

    @property
    def scope(self) -> Scope:
        return self.policy.scope or Scope()

    @property
    def namespaces(self) -> Sequence[str]:
        """Globs of the namespaces that it selects. No globs means all."""
        spec = self.policy.spec
        return (spec.namespaces or ()) if isinstance(spec, ClusterPolicySpec) else (self.namespace,)

    @property
    def selector(self) -> Selector:
        spec = self.policy.spec
        return spec.namespace_selector if isinstance(spec, ClusterPolicySpec) else ()

    def covers(self, other: "PolicyFile") -> bool:
        """Return whether this policy is certain to be in force wherever `other` is."""
        if self.policy is other.policy or self.policy.is_audit or not self.policy.scope:
            return self.policy is other.policy
        pairs = zip((self.namespaces, *self.scope), (other.namespaces, *other.scope), strict=True)
        return all(_covers(*pair) for pair in pairs) and set(self.selector) <= set(other.selector)

    def may_select(self, place: Place) -> bool:
        """Return whether this policy selects the place, supposing that its namespaceSelector matches."""
        is_named = not self.namespaces or matches_any(place.namespace, self.namespaces)
        return is_named and self.scope.selects(place.project, place.domain)

    def places(self) -> Iterator[Place]:
        """Yield examples of the places that this policy selects."""
        namespaces = map(example_of, self.namespaces or ("",))
        return islice(
            (Place(name, *pair) for name in namespaces for pair in self.scope.examples()), _MAX_PLACES
        )


def _covers(globs: Sequence[str], others: Sequence[str]) -> bool:
    """Return whether `globs` match every name that `others` do. No globs means all names."""

    def includes(glob: str, other: str) -> bool:
        # A `*` absorbs the other's wildcards as it does any character, but a `?` or a class does not.
        return glob in (other, "*") or (matches(other, glob) and "[" not in other and _is_simple(glob, other))

    return not globs or all(any(includes(glob, other) for glob in globs) for other in others or ("*",))


def _is_simple(glob: str, other: str) -> bool:
    return set(glob).isdisjoint("?[") or set(other).isdisjoint("*?")


class Neighbours:
    """Finds the policies that may meet a given one, without comparing every pair."""

    def __init__(self, files: Sequence[PolicyFile]) -> None:
        self._by_namespace: dict[str, list[PolicyFile]] = {"": []}
        self._any_project: dict[str, list[PolicyFile]] = {"": []}
        for file in files:
            self._by_namespace.setdefault(file.namespace, []).append(file)
            if not file.scope.projects:
                self._any_project.setdefault(file.namespace, []).append(file)
        self._by_project = GlobIndex((glob, file) for file in files for glob in file.scope.projects)

    def of(self, file: PolicyFile) -> list[PolicyFile]:
        """Return the cluster's policies, and those of the same namespace."""
        return [other for name in {"", file.namespace} for other in self._by_namespace[name]]

    def for_project(self, file: PolicyFile, project: str) -> list[PolicyFile]:
        """Return those of `of` that select this project."""
        namespaces = {"", file.namespace}
        found = [other for name in namespaces for other in self._any_project.get(name, ())]
        found += [other for other in self._by_project.find(project) if other.namespace in namespaces]
        return list({other.policy: other for other in found}.values())

    def covering(self, file: PolicyFile) -> list[Policy]:
        """Return the policy itself, and those that are certain to be in force wherever it is."""
        near = self.for_project(file, next(file.places()).project)
        return list({file.policy: None} | {other.policy: None for other in near if other.covers(file)})

    def at(self, file: PolicyFile, place: Place) -> list[Policy]:
        """Return the policy itself, and those that may be in force with it in one place."""
        near = (other for other in self.for_project(file, place.project) if other.policy is not file.policy)
        # With a namespaceSelector, the policy may reach only the namespaces that the other one names.
        selecting = (
            other.policy
            for other in near
            if other.may_select(place) or (file.selector and other.scope.selects(*place[1:]))
        )
        return [file.policy, *(each for each in selecting if file.policy.is_audit or not each.is_audit)]
