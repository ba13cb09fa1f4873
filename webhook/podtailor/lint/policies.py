"""Runs all of lint's checks. Each warns only of an almost certain mistake, so that `--strict` is usable."""

from collections.abc import Collection, Iterator, Mapping, Sequence

from podtailor.kube.names import quote
from podtailor.kube.quantity import Quantity, parse_quantity
from podtailor.kube.selectors import satisfiable
from podtailor.kube.tree import Location, dig
from podtailor.lint.accelerators import accelerators_seen_by, bare_gpu_warnings, definition_findings, in_force
from podtailor.lint.finding import LintFinding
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
from podtailor.lint.neighbours import Neighbours, PolicyFile
from podtailor.lint.profiles import profile_findings
from podtailor.lint.releases import refused_by
from podtailor.lint.rules import always_meets, glob_warnings, rule_warnings, unwatched_warnings
from podtailor.policy.catalog.objects import POD_TEMPLATE, POLICY_SPECS, read_native_template, read_policy
from podtailor.policy.catalog.settings import rules_that_set_gpus
from podtailor.policy.devices.gpus import BUILT_IN_GPUS
from podtailor.policy.files.config import Document
from podtailor.policy.files.presets import PRESET_PREFIX
from podtailor.policy.fragments.fragment import Fragment
from podtailor.policy.fragments.layers import Rank
from podtailor.policy.fragments.schema_reader import NONE
from podtailor.policy.globs import matches, matches_any
from podtailor.policy.problems import Problem, suggest
from podtailor.policy.spec import models
from podtailor.policy.spec.profile import TASK_PROFILE
from podtailor.policy.spec.values import IGNORED_DEFAULT


def lint_objects(
    documents: Sequence[Document],
    namespace: str = "default",
    *,
    watch_failures: bool | None = None,
    release: str | None = None,
) -> Iterator[LintFinding]:
    """Yield what is wrong with a Config's documents, apart from the problems that loading them reported.

    `watch_failures` is the chart's value. If it is None, the chart's values are unknown, and so the documents
    may lack a preset. With `release`, from `known_release`, whatever that release would refuse is an error.
    """
    files = [
        PolicyFile(document, read_policy(document.value), document.namespace(namespace))
        for document in documents
        if document.kind in POLICY_SPECS
    ]
    native = [document for document in documents if document.kind == POD_TEMPLATE]
    valid = [file for file in files if not file.policy.problems]
    known = {
        "template": {name for file in files for name in file.policy.templates}
        | {document.value["metadata"]["name"] for document in native},
        "accelerator": {name for file in files for name in file.policy.accelerators},
    }
    if valid != files:
        known = {}  # The names in an invalid policy can't be read.
    aliases = [alias for f in files if f.policy.spec.gpu for alias in f.policy.spec.gpu.aliases or ()]

    neighbours = Neighbours(valid)
    for file in valid:
        linter = _PolicyLinter(file, neighbours, aliases)
        yield from linter.findings(known, may_lack_presets=watch_failures is None)
        if watch_failures is False and not file.policy.name.startswith(PRESET_PREFIX):
            yield from (LintFinding(file.document, problem) for problem in unwatched_warnings(file.policy))
    for document in native:
        if (fragment := read_native_template(document.value).over.fragment) != Fragment():
            written = Written.at(document.value, ("template",), fragment)
            yield from (LintFinding(document, p) for p in fragment_warnings(written, BUILT_IN_GPUS, aliases))
    has_history = any(rule.spec.size_from_history for file in valid for rule in file.policy.rules)
    profiles = [document for document in documents if document.kind == TASK_PROFILE]
    yield from profile_findings(profiles, namespace, is_unused=bool(known and files) and not has_history)
    if release:
        # Helm rolls the chart's own policies back together with the replicas.
        for document in (*(file.document for file in files), *native):
            problems = () if document.source.is_the_charts else refused_by(release, document.value)
            yield from (LintFinding(document, problem, is_error=True) for problem in problems)


class _PolicyLinter:
    """Checks one valid policy, together with those that are certain to be in force wherever it is."""

    def __init__(self, file: PolicyFile, neighbours: Neighbours, aliases: Collection[str]) -> None:
        self.file, self.neighbours, self.aliases = file, neighbours, aliases
        self.document, self.policy, self.spec = file.document, file.policy, file.policy.spec
        self.covering = neighbours.covering(file)
        self.settings = in_force(self.covering)
        self.gpu = self.settings.gpu
        self.fragments = [Written.at(self.document.value, *found) for found in self.policy.fragments()]
        extended = accelerators_seen_by(self.policy, self.covering)
        self.accelerators = {name: extended[name] for name in self.policy.accelerators}

    def findings(self, known: Mapping[str, Collection[str]], may_lack_presets: bool) -> Iterator[LintFinding]:
        yield from (LintFinding(self.document, problem, is_error=True) for problem in self._errors())
        yield from definition_findings(self.file, self.covering, self.neighbours, may_lack_presets)
        for problems in (
            self._scope(),
            rule_warnings(self.policy, known.get("accelerator")),
            self._fragments(),
            self._contradictions(),
            self._amounts(),
            self._allowed("template", "allowedTemplates", known.get("template")),
            self._allowed("accelerator", "allowedAccelerators", known.get("accelerator")),
            bare_gpu_warnings(self.file, self.neighbours),
        ):
            yield from (LintFinding(self.document, problem) for problem in problems)

    def _errors(self) -> Iterator[Problem]:
        """Yield the errors that the policy has only together with the others."""
        yield from (Problem(path, message) for path, _, message in rules_that_set_gpus(self.policy, self.gpu))
        for written in self.fragments:
            yield from circular_references(written, self.settings.rule_labels)

    def _scope(self) -> Iterator[Problem]:
        if not (
            self.policy.has_settings or self.policy.templates or self.policy.accelerators or self.policy.rules
        ):
            yield Problem(("spec",), "sets nothing, so the policy has no effect")
        yield from glob_warnings(("spec", "projects"), self.spec.projects)
        yield from glob_warnings(("spec", "domains"), self.spec.domains)
        if isinstance(self.spec, models.ClusterPolicySpec):
            yield from glob_warnings(("spec", "namespaces"), self.spec.namespaces)
            if not satisfiable(self.spec.namespace_selector):
                yield Problem(("spec", "namespaceSelector"), "contradicts itself, so it selects nothing")

    def _fragments(self) -> Iterator[Problem]:
        for written in self.fragments:
            yield from fragment_warnings(written, self.gpu, self.aliases)
            yield from reference_warnings(written, bool(self.spec.substitute))
            yield from deadline_warnings(written, self.settings.max_deadline)

    def _contradictions(self) -> Iterator[Problem]:
        """Yield each placement that an `enforce` always contradicts. `defaults` are exempt: they give way."""
        enforcing = [
            (rule, layer)
            for policy in self.covering
            for rule in policy.rules
            for layer in rule.layers
            if layer.rank is Rank.ENFORCE
        ]
        for written in self.fragments:
            own = self.policy.rules[int(written.path[2])] if written.path[1] == "rules" else None
            for rule, layer in () if own and written.path[-1] == "defaults" else enforcing:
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
        for written in self.fragments:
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
        if (globs := dig(self.document.value, ("spec", "guardrails", field))) is None:
            return
        # If the files define no names at all, those are in the chart or the cluster, which lint can't see.
        for index, glob in enumerate(globs):
            if known and not any(matches(name, glob) for name in known):
                message = f"{quote(glob)} matches no {what} in these files; {suggest(glob, known)}"
                yield Problem(("spec", "guardrails", field, index), message)
        for name in getattr(self.policy, f"{what}s"):
            if not matches_any(name, globs):
                yield Problem(("spec", f"{what}s", name), f"no pod may name it; add it to guardrails.{field}")
