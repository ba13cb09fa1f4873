"""Merges the node selectors and required node affinity of the layers and the pod."""

from collections.abc import Set
from functools import reduce
from operator import and_
from typing import Any

from podtailor.engine.draft import Draft
from podtailor.engine.ledger import Field, Ledger
from podtailor.engine.plan import Plan
from podtailor.engine.steps.device_labels import stale_device_labels
from podtailor.kube.placement import (
    ANY_NODE,
    ANYWHERE,
    MAX_TERMS,
    SELECTOR_PATH,
    TERMS_PATH,
    Placement,
    TooManyTerms,
)
from podtailor.kube.tree import Entry, Path, dig
from podtailor.policy.fragments.layers import POD, Layer, Rank, built_in
from podtailor.policy.problems import Reason

_MAX_KEYS_TO_NARROW = 16  # trying without a key multiplies all the terms again
_CONTRADICTED = built_in("a rule's default gives way")
_SIMPLIFIED = built_in("simplification of affinity terms")


def place(draft: Draft, plan: Plan) -> None:
    if not plan.layers:
        return
    layers = [layer for layer in plan.layers if layer.fragment.placement or layer.fragment.removed_labels]
    own = Placement.read(draft.original)
    consistent, stale = own, None
    if not draft.request.keeps_resources:
        consistent = _without_our_defaults(own, layers) if layers else own
        stale = stale_device_labels(draft, plan, consistent)
    if not layers and not stale:
        return
    placer = _Placer(draft, own, layers)
    if consistent is not own:
        placer.discard(_CONTRADICTED, consistent)
    if stale:
        placer.discard(stale.cause, consistent.without(stale.keys))
    placer.run()
    draft.place(placer.fields, placer.constraints)


def _without_our_defaults(own: Placement, layers: list[Layer]) -> Placement:
    """If the pod's constraints contradict each other, return them without those from rules' `defaults`.

    Spark's operator adds the task's constraints after podtailor's first admission has added the defaults.
    """
    if own.terms is ANY_NODE or len(own.terms) > MAX_TERMS or own.simplified().terms:
        return own
    defaults = [layer.fragment.placement for layer in layers if layer.rank is Rank.RULE_DEFAULTS]
    ours = {each for placement in defaults if placement for each in placement.requirements()}
    contradicted = own.contradicted_keys()
    fixed = own.without_requirements({each for each in ours if each.key in contradicted})
    return fixed if fixed.simplified().terms else own


class _Placer:
    """Merges placements one layer at a time, and records which layer constrains each node label."""

    def __init__(self, draft: Draft, own: Placement, layers: list[Layer]) -> None:
        self.draft, self.layers = draft, layers
        self.own = self.kept = own  # the pod's constraints as they arrived, and those that are merged
        self.own_conditions = self.own.conditions() if len(self.own.terms) <= MAX_TERMS else {}
        self.placement = ANYWHERE
        self.layer = POD  # the one being merged
        self.live: dict[str, list[Path]] = {}  # node label → the ledger's fields that constrain it
        self.fields: Ledger = {}
        self.constraints: dict[Path, Any] = {}  # the selector and the terms, where they change

    def discard(self, layer: Layer, kept: Placement) -> None:
        """Drop the pod's own constraints, except for `kept`. A lower layer's may then take their place."""
        for key in sorted(self.kept.selector.keys() - kept.selector.keys()):
            before = self.own.selector[key]
            self.fields[*SELECTOR_PATH, key] = Field(before, [(POD, before), (layer, None)])
        for key in sorted(self.own_conditions.keys() - kept.conditions().keys()):
            before = self.own_conditions[key]
            self.fields.setdefault((*TERMS_PATH, Entry(key)), Field(before, [(POD, before), (layer, None)]))
        self.kept = kept

    def run(self) -> None:
        try:
            over: list[Layer] = []
            enforcing: list[Layer] = []
            # The pod of a tailored job has every layer's placement already, and Kueue may have narrowed it
            # to the flavor that it booked. So only `enforce` goes above it.
            is_placed = self.draft.request.keeps_resources
            for layer in self.layers:
                if layer.is_under_pod or (is_placed and not layer.is_enforced):
                    self.replace(layer, layer.fragment.placement or ANYWHERE)
                else:
                    (enforcing if layer.is_enforced else over).append(layer)
            if self.kept != ANYWHERE:
                self.replace(POD, self.kept)
            for layer in over:
                self.replace(layer, layer.fragment.placement or ANYWHERE)
            self.finish(enforcing)
        except TooManyTerms as error:
            self.draft.refuse(Reason.PLACEMENT, self.layer.name, TERMS_PATH, str(error))

    def replace(self, layer: Layer, wanted: Placement) -> None:
        """Merge in a layer's constraints, which replace lower layers' constraints on the same labels."""
        self._begin(layer, wanted)
        if self.placement is ANYWHERE:
            self.placement = wanted
        else:
            self._drop(layer, wanted.keys | layer.fragment.removed_labels)
            self.placement &= wanted
        self._claim(layer, wanted)

    def finish(self, enforcing: list[Layer]) -> None:
        """Narrow the placement by the `enforce` layers and write it. Deny the pod if no node could match."""
        enforced = ANYWHERE
        for layer in enforcing:
            self._begin(layer, wanted := layer.fragment.placement or ANYWHERE)
            self._drop(layer, layer.fragment.removed_labels)
            enforced = enforced.without(layer.fragment.removed_labels) & wanted
        if enforcing:
            self._give_way(enforcing, enforced)
        result = (self.placement & enforced if enforcing else self.placement).simplified()
        self.draft.budget.check()
        if not result.terms and (result.selector != self.own.selector or self.own.simplified().terms):
            self._deny(enforcing)
            return
        for position, layer in enumerate(enforcing):
            removed = {key for higher in enforcing[position + 1 :] for key in higher.fragment.removed_labels}
            self._claim(layer, (layer.fragment.placement or ANYWHERE).without(removed))
        self._write(result)

    def _begin(self, layer: Layer, wanted: Placement) -> None:
        self.draft.budget.check()
        self.layer = layer
        if len(wanted.terms) > MAX_TERMS:
            raise TooManyTerms(len(wanted.terms))

    def _give_way(self, enforcing: list[Layer], enforced: Placement) -> None:
        """Drop rules' `defaults` where they contradict `enforce`, on as few labels as possible."""

        def fits_without(keys: Set[str]) -> bool:
            self.draft.budget.check()
            return bool((self.placement.without(keys) & enforced).simplified().terms)

        shared = enforced.keys & self.live.keys()
        yielding = {key for key in shared if self._owner(key).rank is Rank.RULE_DEFAULTS}
        if not yielding or fits_without(set()):
            return
        for key in sorted(yielding):
            if fits_without(yielding - {key}):
                yielding.remove(key)
        for layer in reversed(enforcing):
            self._drop(layer, yielding & (layer.fragment.placement or ANYWHERE).keys)

    def _owner(self, key: str) -> Layer:
        return self.fields[self.live[key][0]].layer

    def _drop(self, layer: Layer, keys: Set[str]) -> None:
        if constrained := self.live.keys() & keys:
            self.placement = self.placement.without(constrained)
            for key in constrained:
                for path in self.live.pop(key):
                    self.fields[path].claims.append((layer, None))

    def _claim(self, layer: Layer, wanted: Placement) -> None:
        self.draft.budget.check()
        for key, value in wanted.selector.items():
            self._note(key, (*SELECTOR_PATH, key), layer, value, self.own.selector.get(key))
        if wanted.terms is ANY_NODE:
            return
        for key, condition in wanted.conditions().items():
            path = (*TERMS_PATH, Entry(key))
            if path in self.live.get(key, ()) and self.fields[path].value != condition:
                # Both conditions apply, so each gets its own entry in the ledger.
                self._note(key, (*TERMS_PATH, Entry(key, len(self.live[key]) + 1)), layer, condition, None)
            else:
                self._note(key, path, layer, condition, self.own_conditions.get(key))

    def _note(self, key: str, path: Path, layer: Layer, value: str, before: str | None) -> None:
        if (field := self.fields.get(path)) is None:
            self.fields[path] = Field(before, [(layer, value)])
        elif field.claims[-1] == (layer, None):
            field.claims[-1] = (layer, value)
        else:
            field.claims.append((layer, value))
        self.live.setdefault(key, []).append(path)

    def _write(self, result: Placement) -> None:
        if result.selector != self.own.selector:
            self.constraints[SELECTOR_PATH] = dict(result.selector) or None
        elif result.has_terms_of(self.own.simplified()):
            return  # untidy terms are left as they came, unless something else changes
        if not result.has_terms_of(self.own) or self._has_needless_terms(result):
            terms = None if result.terms is ANY_NODE else [term.to_json() for term in result.terms]
            self.constraints[TERMS_PATH] = terms
        for key in self.live.keys() - result.keys - {"metadata.name"}:
            self.fields[self.live[key][0]].claims.append((_SIMPLIFIED, None))

    def _has_needless_terms(self, result: Placement) -> bool:
        """Return whether the pod has duplicate or empty terms, which a comparison of sets doesn't see."""
        return result.terms is not ANY_NODE and len(dig(self.draft.original, TERMS_PATH)) > len(result.terms)

    def _deny(self, enforcing: list[Layer]) -> None:
        """Deny the pod, naming the fewest labels found to conflict and what each layer asks of them."""
        sides = [(layer, layer.fragment.placement) for layer in enforcing if layer.fragment.placement]
        parts = [self.placement, *(placement for _, placement in sides)]
        keys = {key for part in parts for key in part.keys}
        needless: set[str] = set()
        for key in sorted(keys) if len(keys) <= _MAX_KEYS_TO_NARROW else ():
            self.draft.budget.check()
            if not reduce(and_, (part.without(needless | {key}) for part in parts)).simplified().terms:
                needless.add(key)
        asked = []
        for key in sorted(self.live.keys() - needless):
            for path in self.live[key]:
                field = self.fields[path]
                asked.append(f"{field.layer.name} requires {_words(key, path, field.value)}")
        for layer, placement in sides:
            wanted = placement.without(needless)
            asked += [f"{layer.name} requires {key}={value}" for key, value in wanted.selector.items()]
            asked += [f"{layer.name} requires {key} {words}" for key, words in wanted.conditions().items()]
        message = ", and ".join(asked[:8]) or "every affinity term is empty, and an empty one matches none"
        self.draft.refuse(Reason.PLACEMENT, "", (), f"no node could match: {message}; change or remove one")


def _words(key: str, path: Path, value: str) -> str:
    return f"{key}={value}" if path[:-1] == SELECTOR_PATH else f"{key} {value}"
