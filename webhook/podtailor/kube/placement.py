"""`nodeSelector` and required node affinity, as one set of constraints on node labels."""

from collections.abc import Callable, Collection, Iterable, Mapping, Set
from typing import NamedTuple

import orjson

from podtailor.kube.schema import MAX_POD_BYTES
from podtailor.kube.selectors import Requirement, impossible_keys, satisfiable, selects
from podtailor.kube.tree import Json, dig

MAX_TERMS = 64

SELECTOR_PATH = ("spec", "nodeSelector")
TERMS_PATH = (
    "spec",
    "affinity",
    "nodeAffinity",
    "requiredDuringSchedulingIgnoredDuringExecution",
    "nodeSelectorTerms",
)
PREFERRED_PATH = (*TERMS_PATH[:3], "preferredDuringSchedulingIgnoredDuringExecution")


class TooManyTerms(ValueError):
    def __init__(self, count: int) -> None:
        excess = f"and the limit is {MAX_TERMS}" if count > MAX_TERMS else "too long to store in a pod"
        super().__init__(
            f"the node affinity would have {count} terms, {excess}; "
            "list several values in one `In` instead of one term for each"
        )


class Term(NamedTuple):
    """Requirements that must all hold, each with the JSON that it was written as."""

    labels: Mapping[Requirement, Json]
    fields: Mapping[Requirement, Json]

    @classmethod
    def read(cls, term: Json) -> "Term":
        return cls(
            {Requirement.read(raw): raw for raw in term.get("matchExpressions") or ()},
            {Requirement.read(raw): raw for raw in term.get("matchFields") or ()},
        )

    def to_json(self) -> Json:
        parts = {"matchExpressions": self.labels, "matchFields": self.fields}
        return {name: list(part.values()) for name, part in parts.items() if part}

    def implies(self, other: "Term") -> bool:
        return self.labels.keys() >= other.labels.keys() and self.fields.keys() >= other.fields.keys()

    def selects(self, labels: Mapping[str, str], node_name: str = "") -> bool:
        return selects(self.labels, labels) and selects(self.fields, {"metadata.name": node_name})


# A node must meet one of the terms. So no terms at all match no node, and one empty term matches any.
Terms = tuple[Term, ...]
ANY_NODE: Terms = (Term({}, {}),)


class Placement(NamedTuple):
    selector: Mapping[str, str]
    terms: Terms = ANY_NODE

    @classmethod
    def read(cls, pod: Json) -> "Placement":
        selector, written = dig(pod, SELECTOR_PATH) or {}, dig(pod, TERMS_PATH)
        if not written:
            return cls(selector)
        # In Kubernetes a term that is written empty matches no node.
        return cls(selector, tuple(term for term in map(Term.read, written) if term.labels or term.fields))

    @property
    def keys(self) -> set[str]:
        """Return the node labels that the placement constrains."""
        if self.terms is ANY_NODE:
            return set(self.selector)
        return {*self.selector, *(requirement.key for term in self.terms for requirement in term.labels)}

    def selects(self, labels: Mapping[str, str], node_name: str = "") -> bool:
        return self.selector.items() <= labels.items() and any(
            term.selects(labels, node_name) for term in self.terms
        )

    def requirements(self) -> list[Requirement]:
        """Return every requirement on labels, from the selector and from all the terms."""
        selected = [Requirement.equal(key, value) for key, value in self.selector.items()]
        return selected + [requirement for term in self.terms for requirement in term.labels]

    def values_of(self, keys: Set[str]) -> Collection[tuple[str, str]]:
        """Return the (label, value) pairs that the placement asks for on these labels, in order."""
        asking = (each for each in self.requirements() if each.key in keys and each.operator == "In")
        return dict.fromkeys((each.key, value) for each in asking for value in sorted(each.values))

    def pins_to_nodes(self) -> bool:
        """Return whether a node must have some label or name. Requiring a label's absence doesn't count."""
        requirements = [*self.requirements(), *(each for term in self.terms for each in term.fields)]
        return any(not requirement.accepts(None) for requirement in requirements)

    def as_terms(self) -> Terms:
        """Return affinity terms that select the same nodes, with the selector folded into them."""
        selected = [{"key": key, "operator": "In", "values": [value]} for key, value in self.selector.items()]
        return _product(self.terms, (Term.read({"matchExpressions": selected}),)) if selected else self.terms

    def without_requirements(self, unwanted: Set[Requirement]) -> "Placement":
        selector = {k: v for k, v in self.selector.items() if Requirement.equal(k, v) not in unwanted}
        return Placement(selector, self._terms_with_only(lambda each: each not in unwanted))

    def without(self, keys: Set[str]) -> "Placement":
        """Return the placement with no constraint left on these labels."""
        selector = {key: value for key, value in self.selector.items() if key not in keys}
        return Placement(selector, self._terms_with_only(lambda each: each.key not in keys))

    def _terms_with_only(self, is_kept: Callable[[Requirement], bool]) -> Terms:
        return _without_redundant(
            Term({each: raw for each, raw in term.labels.items() if is_kept(each)}, term.fields)
            for term in self.terms
        )

    def __and__(self, other: "Placement") -> "Placement":
        """Return the placement that selects the nodes that both of these select."""
        selector = {**self.selector, **other.selector}
        if not self.selector.items() <= selector.items():
            return Placement(selector, ())
        return Placement(selector, _product(self.terms, other.terms))

    def simplified(self) -> "Placement":
        """Return the placement without redundant or impossible terms. With no term left, no node matches."""
        if self.terms is ANY_NODE:
            return self
        possible = (term for term in self.terms if not self._contradictions_in(term))
        return Placement(self.selector, _without_redundant(possible))

    def contradicted_keys(self) -> set[str]:
        """Return the labels on which some term contradicts itself or the selector."""
        return {key for term in self.terms for key in self._contradictions_in(term)}

    def _contradictions_in(self, term: Term) -> list[str]:
        keys = {requirement.key for requirement in term.labels} & self.selector.keys()
        return impossible_keys([*term.labels, *(Requirement.equal(key, self.selector[key]) for key in keys)])

    def has_terms_of(self, other: "Placement") -> bool:
        """Return whether the two placements have the same terms, in any order."""
        return self.terms is other.terms or _unordered(self.terms) == _unordered(other.terms)

    def conditions(self) -> dict[str, str]:
        """Return, for each key in the terms, what they ask of it, in words."""
        if self.terms is ANY_NODE:
            return {}
        by_term = [_conditions(term) for term in self.terms]
        return {
            key: " or ".join(sorted({asked.get(key, "anything") for asked in by_term}))
            for key in {key: None for asked in by_term for key in asked}
        }


ANYWHERE = Placement({})


def _conditions(term: Term) -> dict[str, str]:
    asked: dict[str, list[str]] = {}
    for requirement in (*term.labels, *term.fields):
        asked.setdefault(requirement.key, []).append(requirement.condition)
    return {key: " and ".join(sorted(conditions)) for key, conditions in asked.items()}


def _product(left: Terms, right: Terms) -> Terms:
    if right is ANY_NODE or left is ANY_NODE:
        return left if right is ANY_NODE else right
    # Don't multiply a term that already implies the other side, or each admission would add more terms.
    if all(any(map(term.implies, left)) for term in right):
        return right
    partners = [ANY_NODE if any(map(term.implies, right)) else right for term in left]
    if sum(map(len, partners)) > MAX_TERMS:
        partners = [_not_on_another_node(term, others) for term, others in zip(left, partners, strict=True)]
    if (count := sum(map(len, partners))) > MAX_TERMS:
        raise TooManyTerms(count)
    pairs = [(term, other) for term, others in zip(left, partners, strict=True) for other in others]
    sizes = {id(term): len(orjson.dumps(term.to_json())) for term in (*left, *right, *ANY_NODE)}
    if sum(sizes[id(term)] + sizes[id(other)] for term, other in pairs) > MAX_POD_BYTES:
        raise TooManyTerms(count)
    return tuple(Term({**a.labels, **b.labels}, {**a.fields, **b.fields}) for a, b in pairs)


def _not_on_another_node(term: Term, others: Terms) -> Terms:
    """Return the terms in `others` whose `matchFields` allow the same node as this term's.

    `matchFields` are never replaced, so on a second admission a list of nodes is multiplied by itself.
    """
    if not term.fields:
        return others
    return tuple(other for other in others if satisfiable([*term.fields, *other.fields]))


def _without_redundant(terms: Iterable[Term]) -> Terms:
    kept: list[Term] = []
    for term in terms:
        if not term.labels and not term.fields:
            return ANY_NODE
        if not any(map(term.implies, kept)):
            kept = [*(other for other in kept if not other.implies(term)), term]
    return tuple(kept)


def _unordered(terms: Terms) -> set[tuple[frozenset[Requirement], frozenset[Requirement]]]:
    return {(frozenset(term.labels), frozenset(term.fields)) for term in terms}
