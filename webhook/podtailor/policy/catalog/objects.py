"""Policies and native PodTemplates, read from their objects. An invalid one keeps its problems."""

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import orjson

from podtailor.kube.selectors import Selector, selects
from podtailor.kube.tree import Json
from podtailor.policy.devices.accelerators import PolicyAccelerators
from podtailor.policy.fragments.fragment import Fragment, read_fragment
from podtailor.policy.fragments.layers import Layer, LayerId, LayerKind, Origin, Rank
from podtailor.policy.fragments.schema_reader import Dialect
from podtailor.policy.fragments.substitution import marked
from podtailor.policy.globs import matches_any
from podtailor.policy.lazy import LazyMapping, PackedEntries, lazy, pack, pack_entries
from podtailor.policy.problems import MAX_PROBLEMS, Invalid, Problem
from podtailor.policy.spec import models
from podtailor.policy.spec.rule_models import When
from podtailor.policy.spec.validation import SCOPE_FIELDS, spec_problems
from podtailor.policy.spec.values import read_template

API_VERSION = "podtailor.io/v1alpha1"
CLUSTER_POLICY = "ClusterTailorPolicy"
NAMESPACE_POLICY = "TailorPolicy"
POLICY_SPECS: dict[str, type[models.PolicySpec]] = {
    CLUSTER_POLICY: models.ClusterPolicySpec,
    NAMESPACE_POLICY: models.PolicySpec,
}

# The parts of a spec that are compiled apart, and how each is kept until then.
_SECTIONS: dict[str, Callable[[Any], bytes]] = {
    "templates": pack_entries,
    "accelerators": pack,
    "rules": pack,
}


@dataclass(frozen=True, slots=True)
class Template:
    """One fragment, ready as a layer under the pod and as one over it."""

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
class Rule:
    name: str  # with its policy
    selector: Selector
    gpu: bool | None
    layers: tuple[Layer, ...]
    spec: models.Rule
    when: When | None  # where it has conditions beyond `selector` and `gpu`
    origin: Origin


@dataclass(frozen=True, eq=False)
class Policy:
    """A policy that has been checked. It is held as JSON, and each part is compiled on first use."""

    kind: str
    name: str
    origin: Origin
    is_audit: bool
    problems: tuple[Problem, ...]
    # Each of _SECTIONS that it has, and the rest as `spec`. Of an invalid policy, only whom it affects.
    json: Mapping[str, bytes]

    @property
    def size(self) -> int:
        return sum(map(len, self.json.values()))

    @property
    def has_settings(self) -> bool:
        """Whether `spec` says more than its mode and whom it selects."""
        return bool(self.spec.model_fields_set - {"mode", "namespaces", "namespace_selector"})

    def uncompiled(self) -> "Policy":
        """A copy that shares the JSON. What the copy compiles is freed with it."""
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
    def rules(self) -> tuple[Rule, ...]:
        return tuple(_compile_rule(rule, self.origin) for rule in self._section("rules"))

    def _section(self, name: str) -> Any:
        written = orjson.loads(self.json.get(name, b"{}"))
        return marked(written) if name != "spec" and self.spec.substitute else written

    def selects(self, namespace: str, labels: Mapping[str, str]) -> bool:
        if self.kind == NAMESPACE_POLICY:
            return True
        spec = self.spec
        if "spec" not in self.json or not isinstance(spec, models.ClusterPolicySpec):
            return False
        is_named = not spec.namespaces or matches_any(namespace, spec.namespaces)
        return is_named and selects(spec.namespace_selector, labels)


def origin_of(obj: Json) -> Origin:
    metadata = obj["metadata"]
    version = metadata.get("generation") if obj["kind"] in POLICY_SPECS else None
    if version is None:
        content = orjson.dumps(obj.get("spec") or obj.get("template"), option=orjson.OPT_SORT_KEYS)
        version = hashlib.sha256(content).hexdigest()[:8]
    return Origin(obj["kind"], metadata.get("name", ""), str(version))


def read_policy(obj: Json) -> Policy:
    kind, origin = obj["kind"], origin_of(obj)
    written = {} if obj.get("spec") is None else obj["spec"]
    problems = spec_problems(POLICY_SPECS[kind], written)
    is_audit = isinstance(written, dict) and str(written.get("mode")).lower() == "audit"
    if problems:
        json = _scope_of_invalid(kind, written if isinstance(written, dict) else {})
    else:
        json = {name: keep(written[name]) for name, keep in _SECTIONS.items() if written.get(name)}
        json["spec"] = pack({name: value for name, value in written.items() if name not in _SECTIONS})
    return Policy(kind, origin.name, origin, is_audit, problems, json)


def _scope_of_invalid(kind: str, written: Json) -> dict[str, bytes]:
    """A scope that can't be read is left out. It then selects nothing, rather than stop the whole cluster."""
    scope = {name: written.get(name) for name in SCOPE_FIELDS}
    is_readable = kind == CLUSTER_POLICY and not spec_problems(models.ClusterPolicySpec, scope)
    return {"spec": pack(scope)} if is_readable else {}


def read_native_template(obj: Json) -> Template:
    name, origin = obj["metadata"]["name"], origin_of(obj)
    try:
        return Template.of(name, origin, read_fragment(obj.get("template") or {}, Dialect.TEMPLATE))
    except Invalid as invalid:
        problems = tuple(problem.under("template") for problem in invalid.problems[:MAX_PROBLEMS])
        return replace(Template.of(name, origin, Fragment()), problems=problems)


def _compile_rule(written: Json, origin: Origin) -> Rule:
    rule = models.Rule.model_validate(written)
    parts = (
        (Rank.RULE_DEFAULTS, "defaults", rule.defaults),
        (Rank.RULE_OVERRIDE, "override", rule.override),
        (Rank.ENFORCE, "enforce", rule.enforce),
    )
    layers = tuple(
        Layer(rank, LayerId(LayerKind.RULE, f"{rule.name} {part}", origin), f) for rank, part, f in parts if f
    )
    selector, gpu = (rule.when.pod_selector, rule.when.gpu) if rule.when else ((), None)
    when = rule.when if rule.when and rule.when.model_fields_set - {"pod_selector", "gpu"} else None
    return Rule(f"rule {rule.name} ({origin})", selector, gpu, layers, rule, when, origin)
