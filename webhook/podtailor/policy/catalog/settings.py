"""Everything that applies in one namespace, combined from its policies on first use."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from podtailor.kube.quantity import Quantity
from podtailor.policy.catalog.objects import CLUSTER_POLICY, Policy, Rule, Template
from podtailor.policy.devices.accelerators import Accelerators
from podtailor.policy.devices.gpus import GpuSettings
from podtailor.policy.devices.vendors import MODEL_LABELS, NVIDIA, SHARES
from podtailor.policy.fragments.layers import Origin
from podtailor.policy.fragments.substitution import labels_of
from podtailor.policy.lazy import lazy
from podtailor.policy.problems import Problem, Reason
from podtailor.policy.spec import models
from podtailor.policy.spec.values import rule_gpu_fault

# Each audit's settings repeat parts of the namespace's, so past this many bytes in all they aren't kept.
_MAX_KEPT_AUDIT_BYTES = 64 * 1024


@dataclass(frozen=True, eq=False)
class Settings:
    """A namespace's settings. Making one is cheap; the first read of a `lazy` member may compile policies."""

    policies: tuple[Policy, ...]  # those in force, the cluster's first
    audited: tuple[Policy, ...]  # those in Audit mode
    native: Mapping[str, Template]  # the namespace's own PodTemplates
    shared: Mapping[str, Template]  # those of the shared namespace
    fault: str | None
    namespace: str
    own_size: int  # of the namespace's own policies and PodTemplates, as JSON

    @lazy
    def origins(self) -> tuple[Origin, ...]:
        return tuple(policy.origin for policy in self.policies)

    @lazy
    def faults(self) -> tuple[Problem, ...]:
        """Why no pod can be admitted here."""
        return tuple(_faults(self.policies, self.gpu, self.fault))

    @lazy
    def platform_defaults(self) -> Mapping[str, Quantity]:
        return {
            self.gpu.proper_name(name): amount
            for policy in self.policies
            for name, amount in (policy.spec.platform_defaults or {}).items()
        }

    @lazy
    def gpu(self) -> GpuSettings:
        return _gpu_settings(self.policies, self.accelerators)

    @lazy
    def cluster_gpus(self) -> tuple[GpuSettings, ...]:
        """What the cluster's policies call a GPU, which no namespace can take out of their guardrails."""
        cluster = [policy for policy in self.policies if policy.kind == CLUSTER_POLICY]
        defining = [policy for policy in cluster if policy.spec.gpu or policy.accelerators]
        views = [cluster, *([policy] for policy in defining if len(defining) > 1)]
        return tuple(_gpu_settings(view, Accelerators([p.accelerators for p in view])) for view in views)

    @lazy
    def templates(self) -> tuple[Mapping[str, Template], ...]:
        """In the order of look-up."""
        cluster = [policy.templates for policy in self.policies if policy.kind == CLUSTER_POLICY]
        local = [policy.templates for policy in self.policies[len(cluster) :]]
        return tuple(filter(None, (*reversed(local), self.native, *reversed(cluster), self.shared)))

    def template(self, name: str) -> Template | None:
        for source in self.templates:
            if name in source:
                return source[name]
        return None

    @lazy
    def accelerators(self) -> Accelerators:
        return Accelerators([policy.accelerators for policy in self.policies])

    @lazy
    def rules(self) -> tuple[Rule, ...]:
        return tuple(rule for policy in self.policies for rule in policy.rules)

    @lazy
    def cluster_rules(self) -> frozenset[Rule]:
        return frozenset(rule for p in self.policies if p.kind == CLUSTER_POLICY for rule in p.rules)

    @lazy
    def has_conditional_rules(self) -> bool:
        """Whether any rule grows, or has a condition beyond `podSelector` and `gpu`."""
        return any(rule.when or rule.spec.grow_on_retry for rule in self.rules)

    @lazy
    def depends_on_attempt(self) -> bool:
        return any(rule.spec.grow_on_retry or (rule.when and rule.when.attempt) for rule in self.rules)

    @lazy
    def substitutes(self) -> bool:
        return any(policy.spec.substitute for policy in self.policies)

    @lazy
    def rule_labels(self) -> Mapping[str, str]:
        """Each label that any rule sets, and one such rule."""
        return {key: r.name for r in self.rules for layer in r.layers for key in labels_of(layer.fragment)}

    @lazy
    def max_deadline(self) -> tuple[int, Origin] | None:
        """The lowest `maxActiveDeadlineSeconds`, and whose it is."""
        limits = ((rails.max_active_deadline_seconds, origin) for origin, rails in self.guardrails)
        return min(((seconds, origin) for seconds, origin in limits if seconds), default=None)

    @lazy
    def guardrails(self) -> tuple[tuple[Origin, models.Guardrails], ...]:
        return tuple((p.origin, p.spec.guardrails) for p in self.policies if p.spec.guardrails)

    @lazy
    def allowed_fields(self) -> tuple[str, ...]:
        return tuple(path for rails in self._cluster_guardrails() for path in rails.allowed_fields or ())

    @lazy
    def size_operator_pods(self) -> bool:
        sizing = {rails.size_operator_pods for rails in self._cluster_guardrails()}
        return True in sizing and False not in sizing

    def _cluster_guardrails(self) -> list[models.ClusterGuardrails]:
        return [rails for _, rails in self.guardrails if isinstance(rails, models.ClusterGuardrails)]

    def with_in_force(self, audited: Policy) -> "Settings":
        """The settings if this Audit policy were in force. They share all that the policies have compiled."""
        if settings := self._kept_audits.get(audited):
            return settings
        settings = replace(self, policies=_in_order([*self.policies, audited]), audited=(), fault=None)
        if not audited.accelerators:
            vars(settings)["accelerators"] = self.accelerators
        if len(self.audited) * self.own_size <= _MAX_KEPT_AUDIT_BYTES:
            self._kept_audits[audited] = settings
        return settings

    @lazy
    def _kept_audits(self) -> dict[Policy, "Settings"]:
        return {}


def combine(
    policies: Sequence[Policy] = (),
    native: Mapping[str, Template] | None = None,
    shared: Mapping[str, Template] | None = None,
    fault: str | None = None,
    namespace: str = "",
    own_size: int = 0,
) -> Settings:
    in_force = _in_order(policy for policy in policies if not policy.is_audit)
    audited = _in_order(policy for policy in policies if policy.is_audit)
    return Settings(in_force, audited, native or {}, shared or {}, fault, namespace, own_size)


def _in_order(policies: Iterable[Policy]) -> tuple[Policy, ...]:
    return tuple(sorted(policies, key=lambda policy: (policy.kind != CLUSTER_POLICY, policy.name)))


def _gpu_settings(policies: Sequence[Policy], accelerators: Accelerators) -> GpuSettings:
    chosen: dict[str, Any] = {
        name: value for policy in policies for name, value in policy.spec.gpu or () if value is not None
    }
    return GpuSettings(
        resource=chosen.get("resource", NVIDIA),
        aliases=frozenset(chosen.get("aliases", ())),
        accelerator_resources=accelerators.resources,
        shares=SHARES.union(chosen["shares"]) if "shares" in chosen else SHARES,
        claim_templates=accelerators.claim_templates,
        claim_template_globs=tuple(chosen.get("claim_templates", ())),
        model_labels=MODEL_LABELS.union(chosen["model_labels"]) if "model_labels" in chosen else MODEL_LABELS,
        tolerate=chosen.get("tolerate", True),
        hide_from_other_containers=chosen.get("hide_from_other_containers", False),
    )


def _faults(policies: Sequence[Policy], gpu: GpuSettings, fault: str | None) -> Iterator[Problem]:
    if fault:
        yield Problem((), fault, reason=Reason.POLICY)
    for policy in policies:
        for problem in policy.problems:
            yield problem._replace(source=f"{policy.origin} is invalid", reason=Reason.POLICY)
        # Which resources are GPUs depends on the other policies, so this is known only now.
        for layer in (layer for rule in policy.rules for layer in rule.layers):
            if message := rule_gpu_fault(layer.fragment, gpu):
                yield Problem((), message, layer.name, Reason.POLICY)
