"""Finds the other objects that a namespace's rules, templates and accelerators name."""

from collections.abc import Iterator
from typing import NamedTuple

from podtailor.kube.tree import Path, dig
from podtailor.policy.catalog.settings import Settings
from podtailor.policy.fragments.fragment import Fragment
from podtailor.policy.fragments.merge_rules import Assign
from podtailor.policy.fragments.substitution import Substitutable
from podtailor.policy.globs import matches_any


class ReferencedKind(NamedTuple):
    name: str
    plural: str
    group: str = ""
    versions: tuple[str, ...] = ("v1",)  # newest first
    is_namespaced: bool = True
    consequence: str = "never starts"  # what happens to a pod that names a missing one


class Reference(NamedTuple):
    kind: ReferencedKind
    name: str
    source: str
    is_imposed: bool = False  # A rule in force adds it, so no author has to ask for it.
    is_for_all: bool = False  # The rule matches every pod that its policy selects.


_REFUSED = "is refused"
_KUEUE = ("kueue.x-k8s.io", ("v1beta2", "v1beta1"))
_CLAIMS = ("resource.k8s.io", ("v1", "v1beta2", "v1beta1", "v1alpha3", "v1alpha2"))
_CLAIM_TEMPLATE = ReferencedKind("ResourceClaimTemplate", "resourceclaimtemplates", *_CLAIMS)

# The kind of object that each field of a pod names. Where a path crosses a list, it covers every entry.
_FIELDS: dict[Path, ReferencedKind] = {
    ("spec", "priorityClassName"): ReferencedKind(
        "PriorityClass", "priorityclasses", "scheduling.k8s.io", is_namespaced=False, consequence=_REFUSED
    ),
    ("spec", "runtimeClassName"): ReferencedKind(
        "RuntimeClass", "runtimeclasses", "node.k8s.io", is_namespaced=False, consequence=_REFUSED
    ),
    ("spec", "serviceAccountName"): ReferencedKind("ServiceAccount", "serviceaccounts", consequence=_REFUSED),
    ("spec", "volumes", "persistentVolumeClaim", "claimName"): ReferencedKind(
        "PersistentVolumeClaim", "persistentvolumeclaims"
    ),
    ("spec", "resourceClaims", "resourceClaimTemplateName"): _CLAIM_TEMPLATE,
    ("spec", "resourceClaims", "resourceClaimName"): ReferencedKind(
        "ResourceClaim", "resourceclaims", *_CLAIMS
    ),
    ("metadata", "labels", "kueue.x-k8s.io/queue-name"): ReferencedKind("LocalQueue", "localqueues", *_KUEUE),
    ("metadata", "labels", "kueue.x-k8s.io/priority-class"): ReferencedKind(
        "WorkloadPriorityClass", "workloadpriorityclasses", *_KUEUE, is_namespaced=False
    ),
}


def references_in(settings: Settings, namespace: str) -> Iterator[Reference]:
    """Yield every reference that a pod with these settings could get, those of Audit policies too."""
    for reference in _as_written(settings, namespace):
        if not isinstance(name := reference.name, Substitutable):
            yield reference
        elif not name.labels:  # A name made from labels differs from pod to pod.
            yield reference._replace(name=name.filled_in(namespace, {}))


def _as_written(settings: Settings, namespace: str) -> Iterator[Reference]:
    for policy in (*settings.policies, *settings.audited):
        for rule in policy.rules:
            when = rule.spec.when
            if when and when.namespaces and not matches_any(namespace, when.namespaces):
                continue
            is_for_all = not when or when.model_fields_set <= {"namespaces"}
            for layer in rule.layers:
                for kind, name in _named_by(layer.fragment):
                    yield Reference(kind, name, rule.name, not policy.is_audit, is_for_all)
    for variant in (settings, *map(settings.with_in_force, settings.audited)):
        yield from _on_request(variant)


def _on_request(settings: Settings) -> Iterator[Reference]:
    for name in dict.fromkeys(name for source in settings.templates for name in source):
        if template := settings.template(name):
            layer = template.under
            yield from (Reference(*named, layer.name) for named in _named_by(layer.fragment))
    for name, accelerator in settings.accelerators.items():
        source, spec = f"accelerator {name} ({accelerator.origin})", accelerator.spec
        if spec.claim_template:
            yield Reference(_CLAIM_TEMPLATE, spec.claim_template, source)
        if spec.fragment:
            yield from (Reference(*named, source) for named in _named_by(spec.fragment))


def _named_by(fragment: Fragment) -> Iterator[tuple[ReferencedKind, str]]:
    for edit in fragment.edits:
        for path, kind in _FIELDS.items():
            if path[: len(edit.path)] == edit.path:
                values = [edit.value] if isinstance(edit, Assign) else edit.entries.values()
                yield from ((kind, name) for value in values if (name := dig(value, path[len(edit.path) :])))
