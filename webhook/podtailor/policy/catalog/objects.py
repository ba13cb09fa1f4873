"""Policies and native PodTemplates, read from their objects. An invalid one keeps its problems."""

import hashlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, fields, replace
from typing import Any

import orjson

from podtailor.kube.selectors import selects
from podtailor.kube.tree import Json, Location
from podtailor.policy.catalog.scopes import Scope
from podtailor.policy.devices.accelerators import PolicyAccelerators
from podtailor.policy.devices.gpus import standard_name
from podtailor.policy.fragments.fragment import Fragment, read_fragment
from podtailor.policy.fragments.layers import Layer, LayerId, LayerKind, Origin, Rank
from podtailor.policy.fragments.schema_reader import Dialect
from podtailor.policy.fragments.substitution import labels_of, marked
from podtailor.policy.globs import matches_any
from podtailor.policy.lazy import LazyMapping, PackedEntries, lazy, pack, pack_entries
from podtailor.policy.problems import MAX_PROBLEMS, Invalid, Problem
from podtailor.policy.spec import models, rule_models
from podtailor.policy.spec.validation import validate_spec
from podtailor.policy.spec.values import read_template

API_VERSION = "podtailor.io/v1alpha1"
CLUSTER_POLICY = "ClusterTailorPolicy"
NAMESPACE_POLICY = "TailorPolicy"
POLICY_SPECS: dict[str, type[models.PolicySpec]] = {
    CLUSTER_POLICY: models.ClusterPolicySpec,
    NAMESPACE_POLICY: models.PolicySpec,
}

POD_TEMPLATE = "PodTemplate"

# The fields that say which objects a policy selects.
_SELECTING = {
    CLUSTER_POLICY: ("namespaces", "namespaceSelector", "projects", "domains"),
    NAMESPACE_POLICY: ("projects", "domains"),
}

# The sections of a spec that are compiled separately, and the function that packs each one until then.
_SECTIONS: dict[str, Callable[[Any], bytes]] = {
    "templates": pack_entries,
    "accelerators": pack,
    "rules": pack,
}


@dataclass(frozen=True, slots=True)
class Template:
    """A named fragment, as two layers: one for `template` and one for `override-template`."""

    origin: Origin
    under: Layer
    over: Layer
    description: str | None = None
    problems: tuple[Problem, ...] = ()

    @classmethod
    def of(cls, name: str, origin: Origin, fragment: Fragment, description: str | None = None) -> "Template":
        under = Layer(Rank.TEMPLATE, LayerId(LayerKind.TEMPLATE, name, origin), fragment)
        over = Layer(Rank.OVERRIDE_TEMPLATE, LayerId(LayerKind.OVERRIDE_TEMPLATE, name, origin), fragment)
        return cls(origin, under, over, description)


@dataclass(frozen=True, slots=True, eq=False)
class CompiledRule:
    """A rule, with its fragments made into layers."""

    name: str  # includes the policy's name
    layers: tuple[Layer, ...]
    spec: rule_models.Rule
    origin: Origin


@dataclass(frozen=True, eq=False)
class Policy:
    """A policy that has been checked. It is held as JSON, and each section is compiled on first use."""

    kind: str
    name: str
    origin: Origin
    is_audit: bool
    problems: tuple[Problem, ...]
    # Each of _SECTIONS that it has, and the rest as `spec`. An invalid policy keeps only _SELECTING.
    json: Mapping[str, bytes]
    scope: Scope | None  # None if one of _SELECTING is unreadable: the policy then selects nothing.
    is_self_contained: bool = True  # It can't make another policy fail, and no other can make it fail.

    def __getstate__(self) -> Json:
        """Pickle the JSON, and nothing that has been compiled."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @property
    def size(self) -> int:
        return sum(map(len, self.json.values()))

    @property
    def has_settings(self) -> bool:
        """Whether `spec` sets anything besides the mode and which objects the policy selects."""
        selecting = {"namespaces", "namespace_selector", "projects", "domains"}
        return bool(self.spec.model_fields_set - {"mode", *selecting})

    def uncompiled(self) -> "Policy":
        """Return a copy that shares the JSON. Whatever the copy compiles is freed with the copy."""
        return replace(self)

    @lazy
    def spec(self) -> models.PolicySpec:
        """The spec without its templates, accelerators and rules."""
        return POLICY_SPECS[self.kind].model_validate(self._section("spec"))

    @lazy
    def templates(self) -> Mapping[str, Template]:
        origin, substitutes = self.origin, self.spec.substitute

        def compile_template(name: str, written: Any) -> Template:
            return Template.of(name, origin, *read_template(marked(written) if substitutes else written))

        return LazyMapping(PackedEntries(self.json.get("templates", b"")), compile_template)

    @lazy
    def accelerators(self) -> PolicyAccelerators:
        return PolicyAccelerators(self._section("accelerators"), self.origin)

    @lazy
    def rules(self) -> tuple[CompiledRule, ...]:
        return tuple(_compile_rule(rule, self.origin) for rule in self._section("rules"))

    def _section(self, name: str) -> Any:
        written = orjson.loads(self.json.get(name, b"{}"))
        return marked(written) if name != "spec" and self.spec.substitute else written

    def fragments(self) -> Iterator[tuple[Location, Fragment]]:
        """Yield every fragment of the policy, with its path in the object."""
        for name, template in self.templates.items():
            yield ("spec", "templates", name), template.over.fragment
        for name, accelerator in self.accelerators.items():
            if accelerator.spec.fragment:
                yield ("spec", "accelerators", name, "fragment"), accelerator.spec.fragment
        for index, rule in enumerate(self.rules):
            for part, fragment in rule.spec.fragments():
                yield ("spec", "rules", index, part), fragment

    def selects(self, namespace: str, labels: Mapping[str, str]) -> bool:
        """Return whether the policy selects this namespace, for at least some projects and domains."""
        if self.scope is None or self.kind == NAMESPACE_POLICY:
            return self.scope is not None
        spec = self.spec
        assert isinstance(spec, models.ClusterPolicySpec)
        is_named = not spec.namespaces or matches_any(namespace, spec.namespaces)
        return is_named and selects(spec.namespace_selector, labels)


def origin_of(obj: Json) -> Origin:
    """Return the object's kind, name and version: a policy's generation, or else a digest of its content."""
    metadata = obj["metadata"]
    version = metadata.get("generation") if obj["kind"] in POLICY_SPECS else None
    if version is None:
        content = orjson.dumps(obj.get("spec") or obj.get("template"), option=orjson.OPT_SORT_KEYS)
        version = hashlib.sha256(content).hexdigest()[:8]
    return Origin(obj["kind"], metadata.get("name", ""), str(version))


def read_policy(obj: Json) -> Policy:
    """Check a policy object. An invalid one comes back with its problems."""
    kind, origin = obj["kind"], origin_of(obj)
    written = {} if obj.get("spec") is None else obj["spec"]
    is_audit = isinstance(written, dict) and str(written.get("mode")).lower() == "audit"
    try:
        spec = validate_spec(POLICY_SPECS[kind], written)
    except Invalid as invalid:
        return Policy(kind, origin.name, origin, is_audit, invalid.problems, *_selection_of(kind, written))
    json = {name: keep(written[name]) for name, keep in _SECTIONS.items() if written.get(name)}
    json["spec"] = pack({name: value for name, value in written.items() if name not in _SECTIONS})
    return Policy(kind, origin.name, origin, is_audit, (), json, Scope.of(spec), _is_self_contained(spec))


def _selection_of(kind: str, written: Any) -> tuple[dict[str, bytes], Scope | None]:
    """Return the JSON and the scope of an invalid policy.

    If they can't be read either, the policy selects nothing. Otherwise one typo could stop the whole cluster.
    """
    selecting = {name: written.get(name) for name in _SELECTING[kind]} if isinstance(written, dict) else {}
    try:
        return {"spec": pack(selecting)}, Scope.of(validate_spec(POLICY_SPECS[kind], selecting))
    except Invalid:
        return {}, None


def _is_self_contained(spec: models.PolicySpec) -> bool:
    """Policies affect each other through what counts as a GPU, `extends`, and the labels that rules set."""
    fragments = [fragment for rule in spec.rules or () for _, fragment in rule.fragments()]
    amounts = [listed for each in fragments for sides in each.all_amounts() for listed in sides.values()]
    return (
        not (spec.gpu or spec.accelerators or spec.substitute)
        and not any(map(labels_of, fragments))
        and all(standard_name(name) for listed in amounts for name in listed)
    )


def read_native_template(obj: Json) -> Template:
    """Compile a PodTemplate object. An invalid one comes back empty, with its problems."""
    name, origin = obj["metadata"]["name"], origin_of(obj)
    try:
        return Template.of(name, origin, read_fragment(obj.get("template") or {}, Dialect.TEMPLATE))
    except Invalid as invalid:
        problems = tuple(problem.under("template") for problem in invalid.problems[:MAX_PROBLEMS])
        return replace(Template.of(name, origin, Fragment()), problems=problems)


def _compile_rule(written: Json, origin: Origin) -> CompiledRule:
    rule = rule_models.Rule.model_validate(written)
    parts = (
        (Rank.RULE_DEFAULTS, "defaults", rule.defaults),
        (Rank.RULE_OVERRIDE, "override", rule.override),
        (Rank.ENFORCE, "enforce", rule.enforce),
    )
    layers = tuple(
        Layer(rank, LayerId(LayerKind.RULE, f"{rule.name} {part}", origin), f) for rank, part, f in parts if f
    )
    return CompiledRule(f"rule {rule.name} ({origin})", layers, rule, origin)
