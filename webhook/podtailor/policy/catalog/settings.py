"""Everything that applies to a pod, combined from the policies that select it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any

from podtailor.kube.quantity import Quantity
from podtailor.kube.tree import Json, Location
from podtailor.policy.catalog.fault import Fault
from podtailor.policy.catalog.limit_ranges import LimitRangeItem
from podtailor.policy.catalog.native_templates import NativeTemplates
from podtailor.policy.catalog.objects import CLUSTER_POLICY, CompiledRule, Policy, Template
from podtailor.policy.catalog.profiles import Profiles, TaskProfiles
from podtailor.policy.catalog.scopes import ScopeIndex, label_of
from podtailor.policy.devices.accelerators import Accelerators
from podtailor.policy.devices.gpus import GpuSettings
from podtailor.policy.devices.vendors import MODEL_LABELS, NVIDIA, SHARES
from podtailor.policy.fragments.layers import Layer, Origin
from podtailor.policy.fragments.substitution import labels_of
from podtailor.policy.lazy import lazy
from podtailor.policy.problems import Problem, Reason
from podtailor.policy.spec import models
from podtailor.policy.spec.profile import TASK_LABELS, Profile
from podtailor.policy.spec.values import rule_gpu_fault

# Each Audit policy needs settings of its own. They are cached while their total size stays below this.
_MAX_KEPT_AUDIT_BYTES = 64 * 1024


@dataclass(frozen=True, eq=False)
class Settings:
    """The settings of one namespace, project and domain.

    Making one is cheap. The first read of a `lazy` member may compile policies.
    """

    policies: tuple[Policy, ...] = ()  # those in force, the cluster's first
    audited: tuple[Policy, ...] = ()  # those in Audit mode
    native: NativeTemplates = field(default_factory=NativeTemplates)  # the namespace's own PodTemplates
    shared: NativeTemplates = field(default_factory=NativeTemplates)  # those of the shared namespace
    over_budget: Fault | None = None
    namespace: str = ""
    own_size: int = 0  # bytes of JSON in the selected TailorPolicies and the namespace's PodTemplates
    limit_ranges: tuple[LimitRangeItem, ...] = ()
    scopes: tuple[ScopeIndex, ...] = ()  # empty unless a policy of this namespace has projects or domains
    profiles: Profiles = field(default_factory=Profiles)

    def __getstate__(self) -> dict[str, Any]:
        """Pickle the sources, and nothing that has been compiled."""
        return {each.name: getattr(self, each.name) for each in fields(self)}

    def profile(self, project: str, domain: str, task: str, asked: str) -> Profile | None:
        """Return the task's profile for the size that `asked` spells. An invalid one has `problems`."""
        found = self.profiles.of_task((self.namespace, project, domain, task))
        return next((profile for profile in found if profile.key and profile.key.asked == asked), None)

    def profiles_of(self, manifest: Json) -> TaskProfiles:
        """Return the profiles of the object's task. Pickling leaves all profiles out, so send these too."""
        task = (self.namespace, *(label_of(manifest, key) or "" for key in TASK_LABELS))
        return {task: found} if (found := self.profiles.of_task(task)) else {}

    def use_profiles(self, profiles: TaskProfiles) -> None:
        """Give unpickled settings the result of `profiles_of`, in place of any earlier one."""
        self.profiles.by_task = profiles

    @lazy
    def origins(self) -> tuple[Origin, ...]:
        return tuple(policy.origin for policy in self.policies)

    @lazy
    def faults(self) -> tuple[Problem, ...]:
        """The problems that keep every pod from being admitted. `faults_in` lists the others too."""
        return tuple(_faults(self.policies, self.gpu, self.over_budget))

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
        """What the cluster's policies count as a GPU. Caps use these too, so a namespace can't dodge one."""
        cluster = [policy for policy in self.policies if policy.kind == CLUSTER_POLICY]
        defining = [policy for policy in cluster if policy.spec.gpu or policy.accelerators]
        views = [cluster, *([policy] for policy in defining if len(defining) > 1)]
        return tuple(_gpu_settings(view, Accelerators([p.accelerators for p in view])) for view in views)

    @lazy
    def templates(self) -> tuple[Mapping[str, Template], ...]:
        """The sources of templates, in the order in which a name is looked up."""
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
    def rules(self) -> tuple[CompiledRule, ...]:
        return tuple(rule for policy in self.policies for rule in policy.rules)

    @lazy
    def cluster_rules(self) -> frozenset[CompiledRule]:
        return frozenset(rule for p in self.policies if p.kind == CLUSTER_POLICY for rule in p.rules)

    @lazy
    def depends_on_attempt(self) -> bool:
        return any(rule.spec.depends_on_attempt for rule in self.rules)

    @lazy
    def depends_on_failures(self) -> bool:
        return any(rule.spec.depends_on_failures for rule in self.rules)

    @lazy
    def substitutes(self) -> bool:
        return any(policy.spec.substitute for policy in self.policies)

    @lazy
    def rule_labels(self) -> Mapping[str, str]:
        """Each label that a rule sets, with the name of one rule that sets it."""
        return {key: r.name for r in self.rules for layer in r.layers for key in labels_of(layer.fragment)}

    @lazy
    def max_deadline(self) -> tuple[int, Origin] | None:
        """The lowest `maxActiveDeadlineSeconds`, with the policy that sets it."""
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

    def with_in_force(self, *audited: Policy) -> "Settings":
        """Return the settings as they would be if these Audit policies were in force."""
        if settings := self._kept_audits.get(audited):
            return settings
        settings = replace(self, policies=_in_order([*self.policies, *audited]), audited=(), over_budget=None)
        if not any(policy.accelerators for policy in audited):
            vars(settings)["accelerators"] = self.accelerators
        if len(self.audited) * self.own_size <= _MAX_KEPT_AUDIT_BYTES:
            self._kept_audits[audited] = settings
        return settings

    @lazy
    def _kept_audits(self) -> dict[tuple[Policy, ...], "Settings"]:
        return {}


def combine(policies: Sequence[Policy] = (), base: Settings | None = None) -> Settings:
    """Return the settings that these policies make. Everything else is taken from `base`."""
    in_force = _in_order(policy for policy in policies if not policy.is_audit)
    audited = _in_order(policy for policy in policies if policy.is_audit)
    return replace(base or Settings(), policies=in_force, audited=audited)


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


def _faults(policies: Sequence[Policy], gpu: GpuSettings, over_budget: Fault | None) -> Iterator[Problem]:
    if over_budget:
        yield over_budget.problem
    for policy in policies:
        for problem in policy.problems:
            yield problem._replace(source=f"{policy.origin} is invalid", reason=Reason.POLICY)
        for _, layer, message in rules_that_set_gpus(policy, gpu):
            yield Problem((), message, layer.name, Reason.POLICY)


def rules_that_set_gpus(policy: Policy, gpu: GpuSettings) -> Iterator[tuple[Location, Layer, str]]:
    """Yield the path, the layer and a message for each fragment of a rule that sets a GPU count.

    A policy's own check can't find them all, because other policies add to what counts as a GPU.
    """
    for index, rule in enumerate(() if policy.is_self_contained else policy.rules):
        for layer in rule.layers:
            if message := rule_gpu_fault(layer.fragment, gpu):
                yield ("spec", "rules", index, layer.id.subject.rpartition(" ")[2]), layer, message
