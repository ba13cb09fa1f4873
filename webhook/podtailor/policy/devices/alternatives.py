"""Joins the accelerators of a list such as `h100,a100-80gb` into one, which runs on any of them."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from podtailor.kube.placement import ANYWHERE, PREFERRED_PATH, Placement, Term, Terms
from podtailor.kube.quantity import Quantity
from podtailor.kube.selectors import Requirement
from podtailor.kube.taints import TOLERATIONS_PATH
from podtailor.kube.tree import Json, show_path
from podtailor.policy.devices.gpus import GpuSettings
from podtailor.policy.devices.vendors import MODEL_LABELS
from podtailor.policy.fragments.fragment import Fragment
from podtailor.policy.fragments.merge_rules import edits_of
from podtailor.policy.problems import InputError
from podtailor.policy.spec import models

_COMBINED_LISTS = (TOLERATIONS_PATH, PREFERRED_PATH)
_MAX_WEIGHT = 100
_INSTANCE_TYPE = "node.kubernetes.io/instance-type"


def any_of(specs: Mapping[str, models.Accelerator], gpu: GpuSettings) -> models.Accelerator:
    """Return one accelerator that runs on any of `specs`, preferring the earlier ones.

    Raise InputError if they differ in more than placement.
    """
    (first, spec), *others = specs.items()
    if not others:
        return spec
    traits = dict(_traits(spec, gpu))
    for name, other in others:
        theirs = dict(_traits(other, gpu))
        for trait in traits | theirs:
            if traits.get(trait) != theirs.get(trait):
                shown = f" ({traits[trait]} and {theirs[trait]})" if trait == "resource" else ""
                raise InputError(
                    f"{first} and {name} differ in {trait}{shown}, and the accelerators of a list "
                    "may differ only in placement; name one of them"
                )
    fragment = _on_any_node_of([each.fragment or Fragment() for each in specs.values()])
    per_gpu = _least([each.per_gpu or {} for each in specs.values()], gpu)
    return spec.model_copy(update={"fragment": fragment, "per_gpu": per_gpu})


def _traits(spec: models.Accelerator, gpu: GpuSettings) -> Iterator[tuple[str, Any]]:
    """Yield each thing that a pod gets from the accelerator, other than placement and `perGpu`."""
    yield "claimTemplate", spec.claim_template
    yield "resource", spec.resource or gpu.resource
    fragment = spec.fragment or Fragment()
    yield from (
        (show_path(edit.path), edit[:3]) for edit in fragment.edits if edit.path not in _COMBINED_LISTS
    )
    yield "spec.resources", fragment.amounts or None
    for list_name, named in fragment.containers.items():
        for name, part in named.items():
            where = f"spec.{list_name}[{name}]"
            yield from ((f"{where}.{show_path(edit.path)}", edit[:3]) for edit in part.edits)
            yield f"{where}.resources", part.amounts or None


def _least(listed: list[Mapping[str, Quantity]], gpu: GpuSettings) -> dict[str, Quantity]:
    """Return the smallest amount of each resource that all of the mappings list."""
    proper = [{gpu.proper_name(name): amount for name, amount in each.items()} for each in listed]
    return {
        name: min((each[name] for each in proper), key=lambda amount: amount.milli)
        for name in proper[0]
        if all(name in each for each in proper)
    }


def _on_any_node_of(fragments: list[Fragment]) -> Fragment:
    """Return the first fragment, changed to select and tolerate the nodes of all of them."""
    choices = [(each.placement or ANYWHERE).as_terms() for each in fragments]
    united = [edit for each in fragments[1:] for edit in each.edits if edit.path in _COMBINED_LISTS]
    preferring = edits_of(_preferences(choices), "[]PreferredSchedulingTerm", PREFERRED_PATH)
    return replace(
        fragments[0],
        edits=(*fragments[0].edits, *united, *preferring),
        placement=Placement({}, _required_terms(choices)).simplified(),
        removed_labels=frozenset().union(*(each.removed_labels for each in fragments)),
        removed_tolerations=frozenset().union(*(each.removed_tolerations for each in fragments)),
    )


def _required_terms(choices: list[Terms]) -> Terms:
    """Return terms for any of the choices: `In [a, b, c]` where they differ only in one label's value.

    Karpenter tries only the first and the last of several terms.
    """
    terms = tuple(term for choice in choices for term in choice)
    keys = dict.fromkeys(each.key for term in terms[:1] for each in term.labels if each.operator == "In")
    for key in keys:
        if (joined := _joined_on(key, terms)) and len(joined) <= max(map(len, choices)):
            return joined
    return terms


def _joined_on(key: str, terms: Terms) -> Terms | None:
    """Return one term for each group of terms that differ only in this label's value.

    Return None unless every term lists values for the label.
    """
    excluded = _excluded_instance_types(key, terms)
    groups: dict[tuple[frozenset[Requirement], ...], tuple[Term, list[str]]] = {}
    for term in terms:
        listing = [each for each in term.labels if each.key == key and each.operator == "In"]
        if len(listing) != 1:
            return None
        rest = Term(
            {each: raw for each, raw in term.labels.items() if each != listing[0]} | excluded, term.fields
        )
        _, values = groups.setdefault((frozenset(rest.labels), frozenset(rest.fields)), (rest, []))
        values += term.labels[listing[0]]["values"]
    joined = []
    for rest, values in groups.values():
        written = {"key": key, "operator": "In", "values": list(dict.fromkeys(values))}
        joined.append(Term({**rest.labels, Requirement.read(written): written}, rest.fields))
    return tuple(joined)


def _excluded_instance_types(key: str, terms: Terms) -> dict[Requirement, Json]:
    """Return the terms' `NotIn` requirements on instance types, if every term can take all of them.

    It can if the terms name different models in `key`, since an instance type has only one model.
    """
    requirements = [(each, written) for term in terms for each, written in term.labels.items()]
    models = [value for each, _ in requirements if each.key == key for value in each.values]
    if key not in MODEL_LABELS or len(set(models)) < len(models):
        return {}
    return {each: raw for each, raw in requirements if (each.key, each.operator) == (_INSTANCE_TYPE, "NotIn")}


def _preferences(choices: list[Terms]) -> list[Json]:
    """Return preferred terms whose weights fall from 100 to 1, so that the order outweighs other scores."""
    step = (_MAX_WEIGHT - 1) // (len(choices) - 1)
    return [
        {"weight": _MAX_WEIGHT - place * step, "preference": preference}
        for place, terms in enumerate(choices)
        for term in terms
        if (preference := term.to_json())
    ]
