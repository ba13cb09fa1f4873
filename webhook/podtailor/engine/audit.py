"""Reports what a policy in Audit mode would have done to a pod, or podtailor in an audited namespace."""

from collections.abc import Iterator
from typing import NamedTuple

from podtailor.engine.draft import Draft
from podtailor.engine.ledger import Field, Ledger
from podtailor.engine.resolve import resolve
from podtailor.engine.wording import as_warnings, show_value
from podtailor.kube.tree import show_path
from podtailor.policy.catalog.objects import Policy
from podtailor.policy.flyte import PREFIX
from podtailor.policy.problems import Problem

EVERYTHING = "podtailor"  # stands in for a policy's name where the whole namespace is audited


class AuditResult(NamedTuple):
    """What one audited policy would have done."""

    origin: str
    problems: list[Problem]  # why it would deny the pod
    changes: Ledger  # otherwise, the fields that would differ, each with its deciding layer

    def warnings(self) -> list[str]:
        return as_warnings(self._lines())

    def _lines(self) -> Iterator[str]:
        for problem in self.problems:
            yield f"audit: {self._naming(problem.source)}would deny: {problem}"
        for path, field in self.changes.items():
            what = "remove {}" if field.value is None else "set {} to {}"
            change = what.format(show_path(path), show_value(path, field.value))
            yield f"audit: {self._naming(field.layer.name)}{field.layer.name} would {change}"

    def _naming(self, source: str) -> str:
        """Return words that name the audited policy, unless `source` already names it."""
        return "" if self.origin in source or self.origin == EVERYTHING else f"with {self.origin}, "


def audit_policies(real: Draft) -> list[AuditResult]:
    """Return how the pod would differ from `real` if each Audit policy, by itself, were in force."""
    findings = []
    for policy in real.settings.audited:
        if _could_matter(policy, real):
            settings = real.settings.with_in_force(policy)
            trial, _ = resolve(real.request._replace(settings=settings, whole_ledger=False))
            if finding := _compare(str(policy.origin), trial, real):
                findings.append(finding)
    return findings


def _could_matter(policy: Policy, real: Draft) -> bool:
    """Return False if the policy can't affect this pod. That saves the whole pass that an audit costs."""
    if policy.problems or policy.rules or policy.has_settings or policy.accelerators.asking_for_devices:
        return True
    has_names = bool(policy.templates or policy.accelerators)
    return has_names and any(key.startswith(PREFIX) for key in real.annotations)


def audit_everything(resolved: Draft) -> list[AuditResult]:
    """For an audited namespace, return what podtailor would change, then what Audit policies would add."""
    finding = _compare(EVERYTHING, resolved, Draft(resolved.request))
    return [*filter(None, [finding]), *(() if resolved.problems else audit_policies(resolved))]


def _compare(origin: str, trial: Draft, real: Draft) -> AuditResult | None:
    """Return what differs between the pod with the audited policy, `trial`, and without it."""
    if trial.problems:
        added = [problem for problem in trial.problems if problem not in real.problems]
        return AuditResult(origin, added, {}) if added else None
    if trial.pod == real.pod:
        return None
    changes = {
        path: field
        for path, field in trial.fields.items()
        if field.value != (real.fields[path].value if path in real.fields else field.before)
    }
    for path, field in real.changes().items():
        if path not in trial.fields:  # with the audited policy, nothing would touch it
            changes[path] = Field(field.value, [(field.layer, field.before)])
    return AuditResult(origin, [], changes)
