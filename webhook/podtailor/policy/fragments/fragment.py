"""Checks a fragment, which is a partial pod template, and compiles it once into an immutable form."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import orjson

from podtailor.kube.names import label_key_fault
from podtailor.kube.placement import MAX_TERMS, SELECTOR_PATH, TERMS_PATH, Placement, TooManyTerms
from podtailor.kube.quantity import Quantity, parse_quantity
from podtailor.kube.resources import SIDES, amount_fault, name_fault
from podtailor.kube.schema import CONTAINER_DEFAULTS, CONTAINER_LISTS, GATES_PATH, POD_DEFAULTS
from podtailor.kube.tree import Entry, Json, Location, Path, dig, put
from podtailor.policy.devices.gpus import BUILT_IN_GPUS
from podtailor.policy.devices.vendors import FRACTION_HOLDER, FRACTIONS
from podtailor.policy.flyte import is_placeholder_image, is_protected
from podtailor.policy.fragments.merge_rules import Edit, edits_of
from podtailor.policy.fragments.schema_reader import NONE, Dialect, SchemaReader
from podtailor.policy.problems import MAX_PROBLEMS, Invalid, Problem

# side → resource, as written → amount, or None to remove it
Amounts = Mapping[str, Mapping[str, Quantity | None]]

# Flyte's generic names in each list of containers: one stands for every container, and one for the primary.
ROLES = {"containers": ("default", "primary"), "initContainers": ("default-init", "primary-init")}

PROTECTED = "belongs to Flyte, Kubernetes or podtailor, and no fragment may change it; remove it"

_NOT_SETTABLE = {
    "priority": "is computed by the API server; set priorityClassName instead",
    "preemptionPolicy": "is computed by the API server; set priorityClassName instead",
    "overhead": "is computed by the API server; set runtimeClassName instead",
    "ephemeralContainers": "can't be set on a new pod; remove it",
}
_FRACTION_KEYS = frozenset({*FRACTIONS, FRACTION_HOLDER})


@dataclass(frozen=True, slots=True)
class ContainerFragment:
    edits: tuple[Edit, ...] = ()
    amounts: Amounts = field(default_factory=dict)
    image: str | None = None
    size: int = 0  # in bytes of JSON
    is_placeholder: bool = False


@dataclass(frozen=True, slots=True)
class Fragment:
    edits: tuple[Edit, ...] = ()  # for all the fields that the members below don't cover
    # `containers` or `initContainers` → a name, or a generic one such as `primary` → what it sets
    containers: Mapping[str, Mapping[str, ContainerFragment]] = field(default_factory=dict)
    amounts: Amounts = field(default_factory=dict)  # pod-level
    placement: Placement | None = None
    removed_labels: frozenset[str] = frozenset()
    removed_tolerations: frozenset[str] = frozenset()
    asks_for_devices: bool = False  # through a resource claim or a KAI annotation

    def all_amounts(self) -> Iterator[Amounts]:
        parts = (part for named in self.containers.values() for part in named.values())
        return filter(None, (self.amounts, *(part.amounts for part in parts)))

    def primary_parts(self) -> list[ContainerFragment]:
        """Return the entries `default` and `primary`, which reach the primary whatever its name."""
        named = self.containers.get("containers", {})
        return [named[name] for name in ROLES["containers"] if name in named]


_EMPTY = Fragment()


def read_fragment(written: Any, dialect: Dialect) -> Fragment:
    """Return the compiled fragment. Raise Invalid, with every problem found."""
    if written == {}:
        return _EMPTY
    reader = SchemaReader(dialect)
    is_bare = not isinstance(written, dict) or written.keys().isdisjoint(("metadata", "spec"))
    template = reader.read(written, "PodSpec" if is_bare else "Fragment", ()) or {}
    if is_bare:
        template = {"spec": template}
    if dialect is Dialect.TEMPLATE:
        template = _without_placeholders(template)
    problems = [
        problem._replace(path=problem.path[1:]) if is_bare else problem
        for problem in islice(_problems(template, dialect), MAX_PROBLEMS)
    ]
    if reader.problems or problems:
        raise Invalid([*reader.problems, *problems])
    return _compile(template)


def _compile(template: Json) -> Fragment:
    spec = dict(template.get("spec", {}))
    removals = [template.get("remove", {}), spec.pop("remove", {})]
    if account := spec.pop("serviceAccount", None):  # the deprecated name
        spec.setdefault("serviceAccountName", account)
    containers = {
        name: {container["name"]: _compile_container(container) for container in listed}
        for name in CONTAINER_LISTS
        if (listed := spec.pop(name, None))
    }
    amounts = _compile_amounts(spec.pop("resources", {}))
    rest = {"metadata": template.get("metadata", {}), "spec": spec}
    annotations = rest["metadata"].get("annotations", {})
    is_placed = dig(rest, SELECTOR_PATH) or dig(rest, TERMS_PATH)
    return Fragment(
        edits=tuple(edits_of(put(put(rest, SELECTOR_PATH, None), TERMS_PATH, None), "PodTemplateSpec")),
        containers=containers,
        amounts=amounts,
        placement=Placement.read(rest) if is_placed else None,
        removed_labels=frozenset(key for removal in removals for key in removal.get("nodeLabels", ())),
        removed_tolerations=frozenset(key for removal in removals for key in removal.get("tolerations", ())),
        asks_for_devices="resourceClaims" in spec or not _FRACTION_KEYS.isdisjoint(annotations),
    )


def _compile_container(container: Json) -> ContainerFragment:
    resources = container.get("resources", {})
    fields = {**container, "resources": {"claims": resources.get("claims", [])}}
    del fields["name"]
    is_placeholder = is_placeholder_image(fields.get("image", ""))
    if is_placeholder or not fields.get("image"):  # SDKs write "" to leave the image to the task
        fields.pop("image", None)
    edits = tuple(edits_of(fields, "Container"))
    return ContainerFragment(
        edits, _compile_amounts(resources), fields.get("image"), len(orjson.dumps(container)), is_placeholder
    )


def _compile_amounts(resources: Json) -> Amounts:
    return {
        side: {name: None if text == NONE else parse_quantity(text) for name, text in resources[side].items()}
        for side in SIDES
        if resources.get(side)
    }


def _containers(template: Json) -> Iterator[tuple[Location, Json]]:
    for name in CONTAINER_LISTS:
        for index, container in enumerate(dig(template, ("spec", name)) or ()):
            yield ("spec", name, index), container


def _problems(template: Json, dialect: Dialect) -> Iterator[Problem]:
    spec = template.get("spec", {})
    for name in sorted(template.get("metadata", {}).keys() - {"labels", "annotations"}):
        yield Problem(("metadata", name), "can't be set; a fragment's metadata has labels and annotations")
    for name in sorted(spec.keys() & _NOT_SETTABLE):
        yield Problem(("spec", name), _NOT_SETTABLE[name])
    if len(terms := dig(template, TERMS_PATH) or ()) > MAX_TERMS:
        yield Problem(TERMS_PATH, str(TooManyTerms(len(terms))))
    for parent in (("remove",), ("spec", "remove")):
        for name, keys in (dig(template, parent) or {}).items():
            yield from (Problem((*parent, name), fault) for fault in map(label_key_fault, keys) if fault)
    yield from _resource_problems(("spec",), spec)
    seen = set()
    for where, container in _containers(template):
        if container["name"] in seen:
            yield Problem((*where, "name"), f"{container['name']} is a duplicate; join the two entries")
        seen.add(container["name"])
        yield from _resource_problems(where, container)
    # An annotation may restate a protected value, so the engine checks it against the pod.
    if dialect is Dialect.POLICY:
        yield from (Problem(where, PROTECTED) for where in _protected(template))


def _resource_problems(where: Location, holder: Json) -> Iterator[Problem]:
    for side in SIDES:
        for name, text in (dig(holder, ("resources", side)) or {}).items():
            proper = BUILT_IN_GPUS.proper_name(name)
            # A name without a slash may be one of `gpu.aliases`, which only the engine knows.
            fault = name_fault(proper) if "/" in name else None
            if fault := fault or (text != NONE and amount_fault(proper, parse_quantity(text))):
                yield Problem((*where, "resources", side, name), fault)


def _protected_metadata(template: Json) -> Iterator[Path]:
    for name in ("labels", "annotations"):
        paths = (("metadata", name, key) for key in dig(template, ("metadata", name)) or ())
        yield from filter(is_protected, paths)


def _is_protected_env(entry: Json) -> bool:
    return is_protected(("env", Entry(entry["name"])))


def _is_protected_gate(gate: Json) -> bool:
    return is_protected((*GATES_PATH, Entry(gate["name"])))


def _protected(template: Json) -> Iterator[Location]:
    yield from _protected_metadata(template)
    for gate in filter(_is_protected_gate, dig(template, GATES_PATH) or ()):
        yield (*GATES_PATH, gate["name"])
    if dig(template, ("spec", "restartPolicy")) not in (None, "Never"):  # task pods have Never
        yield ("spec", "restartPolicy")
    for where, container in _containers(template):
        yield from ((*where, "env", e["name"]) for e in container.get("env", ()) if _is_protected_env(e))


def _without_placeholders(template: Json) -> Json:
    """Return a native PodTemplate without its protected fields, its images and the API server's defaults."""

    def chosen(holder: Json, defaults: Json, ignored: set[str]) -> Json:
        return {k: v for k, v in holder.items() if k not in ignored and v != defaults.get(k)}

    for path in list(_protected_metadata(template)):
        template = put(template, path, None)
    if gates := dig(template, GATES_PATH):
        template = put(template, GATES_PATH, [gate for gate in gates if not _is_protected_gate(gate)])
    # These two are filled in on pods only, so in a template somebody chose them.
    defaults = {
        k: v for k, v in POD_DEFAULTS.items() if k not in ("enableServiceLinks", "serviceAccountName")
    }
    spec = chosen(template.get("spec", {}), defaults, {"restartPolicy", *_NOT_SETTABLE})
    for name in spec.keys() & CONTAINER_LISTS:
        spec[name] = [
            {
                **chosen(container, CONTAINER_DEFAULTS, {"image", "imagePullPolicy"}),
                "env": [entry for entry in container.get("env", ()) if not _is_protected_env(entry)],
            }
            for container in spec[name]
        ]
    metadata = {k: v for k, v in template.get("metadata", {}).items() if k in ("labels", "annotations")}
    return {"metadata": metadata, "spec": spec}
