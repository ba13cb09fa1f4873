"""Copies the Kueue labels that rules give a job's templates to the job itself, where Kueue reads them."""

from collections.abc import Iterator
from typing import NamedTuple

from podtailor.engine.decision import RoleDecision
from podtailor.engine.ledger import Field, Ledger
from podtailor.engine.record import Record
from podtailor.kube.tree import Json, Path, dig, put, show_path
from podtailor.policy.annotations.keys import APPLIED_PATH
from podtailor.policy.catalog.objects import CLUSTER_POLICY
from podtailor.policy.catalog.settings import Settings
from podtailor.policy.fragments.layers import POD, Layer, Rank
from podtailor.policy.problems import listing

_KUEUE = "kueue.x-k8s.io/"


class _RuleLabel(NamedTuple):
    """A label that a rule gives one template."""

    layer: Layer
    value: str
    role: RoleDecision


def queue_labels(job: Json, roles: list[RoleDecision], settings: Settings) -> tuple[Ledger, list[str]]:
    """Return the Kueue labels that the job itself needs, with a warning where its roles disagree."""

    def precedence(label: _RuleLabel) -> tuple[int, bool, bool, bool]:
        """Rank by layer, and then by which role is likely to take most of the quota."""
        layer, decision = label.layer, label.role.decision
        origin = layer.id.origin
        is_clusters = layer.is_enforced and origin is not None and origin.kind == CLUSTER_POLICY
        return layer.rank, is_clusters, bool(settings.gpu.in_use(decision.pod)), decision.role.computes

    by_path: dict[Path, list[_RuleLabel]] = {}
    for role in roles:
        for path, label in _rule_labels(role):
            by_path.setdefault(path, []).append(label)
    fields, warnings = {}, []
    for path, candidates in by_path.items():
        own, best = dig(job, path), max(candidates, key=precedence)
        if own is not None and best.layer.rank is Rank.RULE_DEFAULTS:
            continue
        if own != best.value:
            fields[path] = Field(own, [*([] if own is None else [(POD, own)]), (best.layer, best.value)])
        if others := {label.value for label in candidates} - {best.value}:
            warnings.append(
                f"{show_path(path)}: the job gets {best.value} from role {best.role.pod_set.title}, "
                f"though rules give other roles {listing(others)}"
            )
    return fields, warnings


def _rule_labels(role: RoleDecision) -> Iterator[tuple[Path, _RuleLabel]]:
    """Yield each of the template's Kueue labels that has the value that a rule gives it."""
    for key, value in (dig(role.decision.pod, ("metadata", "labels")) or {}).items():
        path = ("metadata", "labels", key)
        if key.startswith(_KUEUE) and (field := role.decision.fields.get(path)):
            rules = [layer for layer, claimed in field.claims if layer.is_rule and claimed == value]
            if rules:
                yield path, _RuleLabel(rules[-1], value, role)


def with_labels(job: Json, fields: Ledger, settings: Settings) -> Json:
    """Return the job with these labels, and with a record of them in its own annotations."""
    for path, field in fields.items():
        job = put(job, path, field.value)
    record = Record.read(dig(job, APPLIED_PATH)) or Record()
    record.policies = list(map(str, settings.origins))
    record.add(fields, ())
    return record.written_on(job)
