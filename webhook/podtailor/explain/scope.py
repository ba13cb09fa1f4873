"""Finds the policies that don't apply to a pod or job because of its project and domain."""

from dataclasses import dataclass

from podtailor.kube.tree import Json
from podtailor.policy.catalog.catalog import Catalog
from podtailor.policy.catalog.scopes import DOMAIN, PROJECT, label_of


@dataclass(frozen=True)
class Exclusions:
    project: str | None  # None if the object lacks the label
    domain: str | None
    excluded: list[str]  # policies that select its namespace, but only other projects or domains


def exclusions_for(manifest: Json, namespace: str, catalog: Catalog) -> Exclusions | None:
    """Return the object's project and domain, and the policies that they rule out. None if there are none."""
    project, domain = label_of(manifest, PROJECT), label_of(manifest, DOMAIN)
    excluded = [f"{policy.kind}/{policy.name}" for policy in catalog.left_out(namespace, project, domain)]
    return Exclusions(project, domain, excluded) if excluded else None
