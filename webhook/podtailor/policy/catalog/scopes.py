"""Which projects and domains a policy selects, and which policies select a project and domain."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple, Self

import orjson

from podtailor.kube.tree import Json, find
from podtailor.policy.globs import GlobIndex, example_of, matches_any
from podtailor.policy.lazy import lazy, pack
from podtailor.policy.spec.models import PolicySpec

PROJECT, DOMAIN = "project", "domain"

# The API server refuses a label value over 63 characters, but only after the webhook has matched it.
MAX_VALUE_LENGTH = 128


class Scope(NamedTuple):
    """A policy's `projects` and `domains`. No globs means all."""

    projects: tuple[str, ...] = ()
    domains: tuple[str, ...] = ()

    @classmethod
    def of(cls, spec: PolicySpec) -> Self:
        return cls(tuple(spec.projects or ()), tuple(spec.domains or ()))

    def __str__(self) -> str:
        parts = zip(self._fields, self, strict=True)
        return " and ".join(f"{name} {', '.join(globs)}" for name, globs in parts if globs) or "all projects"

    @property
    def is_narrow(self) -> bool:
        return bool(self.projects or self.domains)

    def selects(self, project: str | None, domain: str | None) -> bool:
        """None stands for a missing label, which no glob matches."""
        return _selects(self.projects, project) and _selects(self.domains, domain)

    def examples(self) -> Iterator[tuple[str, str]]:
        """Yield a project and a domain for each pair of globs. The empty string stands for any other name."""
        for project in self.projects or ("",):
            for domain in self.domains or ("",):
                yield example_of(project), example_of(domain)


def _selects(globs: tuple[str, ...], value: str | None) -> bool:
    return not globs or (value is not None and matches_any(value, globs))


def label_of(manifest: Json, key: str) -> str | None:
    """Return one of the object's labels. A malformed object has none, and the engine says what is wrong."""
    value = find(manifest, ("metadata", "labels", key))
    return value[:MAX_VALUE_LENGTH] if isinstance(value, str) else None


class ScopeIndex:
    """Finds the policies that select a project and domain, in a time that doesn't grow with their number."""

    def __init__(self, packed: bytes) -> None:
        self._packed = packed  # Kept as JSON, so that pickling for a worker process is one copy.

    @classmethod
    def of(cls, scopes: Mapping[str, Scope], audited: list[str]) -> Self:
        """`scopes` are by policy name, and all narrow. `audited` names the policies in Audit mode."""
        return cls(pack({"scopes": {name: list(scope) for name, scope in scopes.items()}, "audit": audited}))

    def __reduce__(self) -> tuple[Any, ...]:
        return ScopeIndex, (self._packed,)

    def select(self, project: str | None, domain: str | None) -> frozenset[str]:
        """Return the names of the policies that select this project and domain."""
        by_project, by_domain, _ = self._unpacked
        names = [] if domain is None else list(by_domain.find(domain))
        if project is not None:
            # A policy is found once for each of its globs that matches, and its domains are tried once.
            found = dict(by_project.find(project))
            names += [name for name, domains in found.items() if _selects(domains, domain)]
        return frozenset(names)

    def in_force(self, project: str | None, domain: str | None) -> frozenset[str]:
        """Return what `select` does, without the policies in Audit mode."""
        return self.select(project, domain) - self._unpacked[2]

    @lazy
    def _unpacked(self) -> tuple[GlobIndex[tuple[str, tuple[str, ...]]], GlobIndex[str], frozenset[str]]:
        unpacked = orjson.loads(self._packed)
        scopes = [
            (name, projects, tuple(domains)) for name, (projects, domains) in unpacked["scopes"].items()
        ]
        return (
            GlobIndex((glob, (name, domains)) for name, projects, domains in scopes for glob in projects),
            GlobIndex((glob, name) for name, projects, domains in scopes if not projects for glob in domains),
            frozenset(unpacked["audit"]),
        )
