"""What is legal in policies, and surely wrong. A check that may misjudge a sound policy has no place here."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from podtailor.kube.names import quote
from podtailor.kube.quantity import Quantity, parse_quantity
from podtailor.kube.selectors import satisfiable
from podtailor.kube.tree import dig
from podtailor.lint.fragments import (
    Written,
    circular_references,
    deadline_warnings,
    exclude_each_other,
    fragment_warnings,
    in_words,
    reference_warnings,
    unit_warnings,
)
from podtailor.lint.rules import always_meets, namespace_warnings, rule_warnings
from podtailor.policy.catalog.objects import (
    CLUSTER_POLICY,
    POLICY_SPECS,
    Policy,
    Rule,
    read_native_template,
    read_policy,
)
from podtailor.policy.catalog.settings import combine
from podtailor.policy.devices.accelerators import Accelerators
from podtailor.policy.devices.gpus import GpuSettings
from podtailor.policy.files.config import Document
from podtailor.policy.fragments.fragment import Fragment
from podtailor.policy.fragments.layers import Rank
from podtailor.policy.fragments.schema_reader import NONE
from podtailor.policy.globs import matches, matches_any
from podtailor.policy.problems import Location, Problem, suggest
from podtailor.policy.spec import models
from podtailor.policy.spec.values import IGNORED_DEFAULT, rule_gpu_fault


class Finding(NamedTuple):
    document: Document
    problem: Problem
    is_error: bool = False


class _Subject(NamedTuple):
    document: Document
    policy: Policy
    namespace: str  # empty for a cluster policy

    def covers(self, other: "_Subject") -> bool:
        """Whether it is in force wherever `other` is, whatever the namespaces' labels."""
        own, theirs = self.policy.spec, other.policy.spec
        if self.policy is other.policy or self.policy.is_audit:
            return self.policy is other.policy
        if not isinstance(own, models.ClusterPolicySpec):
            return self.namespace == other.namespace
        if not isinstance(theirs, models.ClusterPolicySpec):
            return not own.namespace_selector and self.policy.selects(other.namespace, {})
        globs = set(own.namespaces or "*")
        is_named = "*" in globs or globs >= set(theirs.namespaces or "*")
        return is_named and set(own.namespace_selector) <= set(theirs.namespace_selector)


def lint_objects(documents: Sequence[Document], namespace: str = "default") -> Iterator[Finding]:
    """`documents` are a Config's. The problems of each object by itself are not repeated."""
    subjects = [
        _Subject(document, read_policy(document.value), document.namespace(namespace))
        for document in documents
        if document.kind in POLICY_SPECS
    ]
    native = [document for document in documents if document.kind == "PodTemplate"]
    known = {
        "template": {name for s in subjects for name in s.policy.templates}
        | {document.value["metadata"]["name"] for document in native},
        "accelerator": {name for s in subjects for name in s.policy.accelerators},
    }
    if any(subject.policy.problems for subject in subjects):
        known = {}  # An invalid policy's names are missing.
    aliases = [alias for s in subjects if s.policy.spec.gpu for alias in s.policy.spec.gpu.aliases or ()]

    by_namespace: dict[str, list[_Subject]] = {"": []}
    for subject in subjects:
        by_namespace.setdefault(subject.namespace, []).append(subject)
    for subject in subjects:
        if not subject.policy.problems:
            near = by_namespace[""] + (by_namespace[subject.namespace] if subject.namespace else [])
            covering = [other.policy for other in near if other.covers(subject)]
            others = (s.policy for s in near if s.policy not in covering and s.policy.kind == CLUSTER_POLICY)
            elsewhere = {name for policy in others for name in policy.accelerators}
            yield from _PolicyLinter(subject, covering, aliases).findings(known, elsewhere)
    for document in native:
        if (fragment := read_native_template(document.value).over.fragment) != Fragment():
            written = Written.at(document.value, ("template",), fragment)
            yield from (Finding(document, p) for p in fragment_warnings(written, GpuSettings(), aliases))


class _PolicyLinter:
    def __init__(self, subject: _Subject, covering: list[Policy], aliases: Collection[str]) -> None:
        self.document, self.policy, self.spec = subject.document, subject.policy, subject.policy.spec
        self.covering, self.aliases = covering, aliases
        settings = combine(covering)
        self.settings = settings.with_in_force(self.policy) if self.policy.is_audit else settings
        self.gpu = self.settings.gpu
        up_to_own = self.settings.policies[: self.settings.policies.index(self.policy) + 1]
        extended = Accelerators([policy.accelerators for policy in up_to_own])
        self.accelerators = {name: extended[name] for name in self.policy.accelerators}

    def findings(self, known: Mapping[str, Collection[str]], elsewhere: Collection[str]) -> Iterator[Finding]:
        yield from (Finding(self.document, problem, is_error=True) for problem in self._errors())
        yield from self._definitions(elsewhere)
        for problems in (
            self._scope(),
            rule_warnings(self.policy, known.get("accelerator")),
            self._fragments(),
            self._contradictions(),
            self._amounts(),
            self._allowed("template", "allowedTemplates", known.get("template")),
            self._allowed("accelerator", "allowedAccelerators", known.get("accelerator")),
        ):
            yield from (Finding(self.document, problem) for problem in problems)

    def _written(self, fragment: Fragment, *path: str | int) -> Written:
        return Written.at(self.document.value, ("spec", *path), fragment)

    def _rule_fragments(self) -> Iterator[tuple[Rule, Written]]:
        for index, rule in enumerate(self.policy.rules):
            for part, fragment in rule.spec.fragments():
                yield rule, self._written(fragment, "rules", index, part)

    def _named_fragments(self) -> Iterator[Written]:
        for name, template in self.policy.templates.items():
            yield self._written(template.over.fragment, "templates", name)
        for name, accelerator in self.policy.accelerators.items():
            if accelerator.spec.fragment:
                yield self._written(accelerator.spec.fragment, "accelerators", name, "fragment")

    def _all_fragments(self) -> list[Written]:
        return [*self._named_fragments(), *(written for _, written in self._rule_fragments())]

    def _errors(self) -> Iterator[Problem]:
        """What makes the policy fail only beside the others."""
        for _, written in self._rule_fragments():
            if fault := rule_gpu_fault(written.fragment, self.gpu):
                yield Problem(written.path, fault)
        for written in self._all_fragments():
            yield from circular_references(written, self.settings.rule_labels)

    def _definitions(self, elsewhere: Collection[str]) -> Iterator[Finding]:
        """`elsewhere` are the accelerators of the policies that may or may not meet this one."""
        for name, accelerator in self.accelerators.items():
            where, base = ("spec", "accelerators", name), accelerator.spec.extends
            if accelerator.warning:
                yield Finding(self.document, Problem(where, accelerator.warning))
            if accelerator.fault and base not in elsewhere:
                # One that extends its own name builds on a preset, which these files needn't hold.
                hint = "; if a preset does, lint with --preset" if base == name else ""
                yield Finding(self.document, Problem(where, accelerator.fault + hint), is_error=not hint)

    def _scope(self) -> Iterator[Problem]:
        if not (
            self.policy.has_settings or self.policy.templates or self.policy.accelerators or self.policy.rules
        ):
            yield Problem(("spec",), "sets nothing, so the policy has no effect")
        if isinstance(self.spec, models.ClusterPolicySpec):
            yield from namespace_warnings(("spec", "namespaces"), self.spec.namespaces)
            if not satisfiable(self.spec.namespace_selector):
                yield Problem(("spec", "namespaceSelector"), "contradicts itself, so it selects nothing")

    def _fragments(self) -> Iterator[Problem]:
        for written in self._all_fragments():
            yield from fragment_warnings(written, self.gpu, self.aliases)
            yield from reference_warnings(written, bool(self.spec.substitute))
            yield from deadline_warnings(written, self.settings.max_deadline)

    def _contradictions(self) -> Iterator[Problem]:
        """Placements that an `enforce` denies whenever they apply. A rule's defaults give way instead."""
        enforcing = [
            (rule, layer)
            for policy in self.covering
            for rule in policy.rules
            for layer in rule.layers
            if layer.rank is Rank.ENFORCE
        ]
        placing: list[tuple[Rule | None, Written]] = [(None, w) for w in self._named_fragments()]
        placing += [(rule, w) for rule, w in self._rule_fragments() if w.path[-1] != "defaults"]
        for own, written in placing:
            for rule, layer in enforcing:
                if always_meets(rule, own) and exclude_each_other(written.fragment, layer.fragment):
                    message = (
                        f"asks for {in_words(written.fragment.placement)}, but {layer.name} requires "
                        f"{in_words(layer.fragment.placement)} of the same pods, so they are denied"
                    )
                    yield Problem(written.placement_path, message)

    def _amounts(self) -> Iterator[Problem]:
        guardrails = self.spec.guardrails
        yield from unit_warnings(("spec", "platformDefaults"), self.spec.platform_defaults or {})
        if IGNORED_DEFAULT in (dig(self.document.value, ("spec", "platformDefaults")) or ()):
            message = "is ignored, since pods have no such resource; for disk, write ephemeral-storage"
            yield Problem(("spec", "platformDefaults", IGNORED_DEFAULT), message)
        if guardrails:
            yield from unit_warnings(("spec", "guardrails", "maxResources"), guardrails.max_resources or {})
        for written in self._all_fragments():
            for where, amounts in written.resources():
                for name, sides in self.gpu.repair_names(amounts).items():
                    if given := [amount for amount in sides.values() if amount]:
                        yield from self._above_cap(where, name, max(given, key=lambda a: a.milli))
        for name, accelerator in self.accelerators.items():
            yield from self._accelerator(("spec", "accelerators", name), accelerator.spec)

    def _accelerator(self, where: Location, accelerator: models.Accelerator) -> Iterator[Problem]:
        count, per_gpu = accelerator.max_count or 1, accelerator.per_gpu or {}
        yield from unit_warnings((*where, "perGpu"), per_gpu)
        if accelerator.max_count and accelerator.resource != NONE:
            resource = accelerator.resource or self.gpu.resource
            yield from self._above_cap((*where, "maxCount"), resource, parse_quantity(count))
        for name, amount in per_gpu.items():
            when = f"with {count} GPUs, " if count > 1 else ""
            proper = self.gpu.proper_name(name)
            yield from self._above_cap((*where, "perGpu", name), proper, amount.times(count), when)

    def _above_cap(self, where: Location, name: str, amount: Quantity, when: str = "") -> Iterator[Problem]:
        for policy in self.covering:
            caps = policy.spec.guardrails and policy.spec.guardrails.max_resources
            for pattern, cap in (caps or {}).items():
                if self.gpu.is_capped_by(pattern, name) and amount.milli > cap.milli:
                    message = f"{amount.text} of {name} is above the {cap.text} that {policy.origin} allows"
                    yield Problem(where, f"{when}{message} in guardrails.maxResources, and is denied")

    def _allowed(self, what: str, field: str, known: Collection[str] | None) -> Iterator[Problem]:
        globs = ((self.document.value.get("spec") or {}).get("guardrails") or {}).get(field)
        if globs is None:
            return
        # Files that define none leave them to the chart or the cluster, which lint doesn't see.
        for index, glob in enumerate(globs):
            if known and not any(matches(name, glob) for name in known):
                message = f"{quote(glob)} matches no {what} in these files; {suggest(glob, known)}"
                yield Problem(("spec", "guardrails", field, index), message)
        for name in getattr(self.policy, f"{what}s"):
            if not matches_any(name, globs):
                yield Problem(("spec", f"{what}s", name), f"no pod may name it; add it to guardrails.{field}")
