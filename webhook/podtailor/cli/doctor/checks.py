"""The list of doctor's checks, and how they are run."""

from collections.abc import Callable, Iterator

from podtailor.cli.doctor import (
    accelerators,
    certificates,
    dry_run,
    growth,
    history,
    hold,
    namespaces,
    platform_defaults,
    policies,
    references,
    webhooks,
)
from podtailor.cli.doctor.cluster import Cluster
from podtailor.cli.doctor.findings import Finding, Result, until_unreadable
from podtailor.cli.doctor.flyte.check import flyte
from podtailor.cli.sources import Sources
from podtailor.policy.problems import InputError

# Each yields at least one finding. The dry run is last, since the exit status reads it.
CHECKS: dict[str, Callable[[Cluster], Iterator[Finding]]] = {
    "registration": webhooks.registration,
    "caBundle": certificates.ca_bundle,
    "certificate": certificates.certificate,
    "endpoints": webhooks.endpoints,
    "hold": hold.hold,
    "policies": policies.policies,
    "references": references.references,
    "accelerators": accelerators.accelerators,
    "growth": growth.growth,
    "history": history.history,
    "namespaces": namespaces.namespaces,
    "defaults": platform_defaults.platform_defaults,
    "flyte": flyte,
    "order": webhooks.order,
    "dry-run": dry_run.dry_run,
}


def run_checks(sources: Sources, scope: str) -> Iterator[Result]:
    """Run each check. If a read fails, that check keeps its findings so far, and the others still run."""
    sources.load_files(None, scope or "default")  # An invalid file stops doctor before its first check.
    cluster = Cluster(sources, scope)
    if fault := cluster.why_unusable():
        raise InputError(fault)
    for name, check in CHECKS.items():
        yield Result(name, list(until_unreadable(check(cluster))))
