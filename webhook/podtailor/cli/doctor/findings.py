"""What a check reports."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import StrEnum
from functools import partial

from podtailor.cluster.client import ApiError
from podtailor.cluster.installed import REGISTRATION, refusal_of
from podtailor.kube.tree import Json
from podtailor.policy.flyte import OPT_IN_LABEL

RESTORE = "Restore it with `helm upgrade` (docs/reference/operations.md)."


class Status(StrEnum):
    """In order, from the mildest to the worst."""

    OK = "ok"
    WARNING = "warning"
    UNKNOWN = "unknown"
    FAILED = "failed"


@dataclass(frozen=True)
class Finding:
    status: Status
    message: str
    fix: str | None = None
    command: str | None = None

    def to_json(self) -> Json:
        return {"status": self.status, "message": self.message, "mend": self.fix, "command": self.command}


ok = partial(Finding, Status.OK)
warning = partial(Finding, Status.WARNING)
unknown = partial(Finding, Status.UNKNOWN)
failed = partial(Finding, Status.FAILED)


@dataclass(frozen=True)
class Result:
    """One check's findings."""

    name: str
    findings: list[Finding]

    @property
    def status(self) -> Status:
        return max((finding.status for finding in self.findings), key=list(Status).index)

    def to_json(self) -> Json:
        findings = [finding.to_json() for finding in self.findings]
        return {"name": self.name, "status": self.status, "findings": findings}


def until_unreadable(findings: Iterable[Finding]) -> Iterator[Finding]:
    """Yield the findings. If a read fails on the way, end with an `unknown` one that says so."""
    try:
        yield from findings
    except ApiError as error:
        yield _unreadable(error)


def _unreadable(error: ApiError) -> Finding:
    if error.status == 403:
        fix = "Run doctor as someone who has this right (docs/reference/troubleshooting.md lists them)."
        return unknown(refusal_of(error), fix)
    if error.status == 404 and REGISTRATION in str(error):
        return unknown("Not checked, since podtailor is not registered.")
    return unknown(refusal_of(error))


def opt_in_command(namespace: str) -> str:
    return f"kubectl label --overwrite namespace {namespace} {OPT_IN_LABEL}=true"
