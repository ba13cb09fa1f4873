"""Collects each layer's requests and limits for a container, under the resources' proper names."""

from collections.abc import Collection, Iterable

from podtailor.engine.containers import Container
from podtailor.engine.draft import Draft
from podtailor.kube.quantity import Quantity, parse_quantity
from podtailor.kube.resources import LIMIT_RANGER, SIDES, STANDARD_RESOURCES, read_limit_ranger
from podtailor.kube.tree import Json
from podtailor.policy.fragments.layers import POD, UNCHOSEN, Layer, Rank, built_in

Sides = dict[str, Quantity | None]  # requests, limits or both. None removes that side.
LayeredAmounts = list[tuple[Layer, dict[str, Sides]]]  # lowest layer first, each by proper resource name
Counts = dict[str, Quantity | None]

REMOVED: Sides = {"limits": None}  # removes an extended resource, whose request always follows its limit

_SHARE_REMOVED = built_in("a share goes with its card")


def extended_amount(sides: Sides) -> Quantity | None:
    """Return the one amount that a layer gives an extended resource: its limit, or else its request."""
    return sides["limits"] if "limits" in sides else sides["requests"]


class ResourceLayers:
    """Answers what the layers would give a container, without changing the pod."""

    def __init__(self, draft: Draft, explicit_resources: Iterable[str]) -> None:
        self._gpu, self._budget = draft.settings.gpu, draft.budget
        self._platform_defaults = draft.settings.platform_defaults
        self._explicit = tuple(map(self._gpu.proper_name, explicit_resources))
        note = draft.annotations.get(LIMIT_RANGER)
        self.limit_ranged = read_limit_ranger(note) if note else frozenset()
        self._lists_all = draft.request.whole_ledger
        # By side: the primary's amounts before an earlier admission grew or sized it. They replace its own.
        self.earlier_amounts: dict[str, dict[str, Quantity]] = {}

    def of_container(self, container: Container, layers: Iterable[Layer]) -> LayeredAmounts:
        """Return each layer's amounts for the container, the pod's own among them, lowest layer first.

        To save time, a valid cpu, memory or storage amount that no layer names is left out.
        """
        self._budget.check()
        offers: LayeredAmounts = []
        for layer in layers:
            if layer.fragment.containers:
                offers += [
                    (layer, self._gpu.repair_names(p.amounts)) for p in container.parts(layer) if p.amounts
                ]
        resources = container.own.get("resources") or {}
        if (earlier := self.earlier_amounts) and container.is_primary:
            own = {side: each | earlier.get(side, {}) for side, each in _parsed(resources).items()}
        else:
            own = _parsed(resources, () if self._lists_all else self._settled(resources, offers))
        layered = self._own_layers(own, container) if own else []
        return self._without_stale_shares(_merged(layered, offers)) if offers else layered

    def of_pod(self, spec: Json, layers: Iterable[Layer]) -> LayeredAmounts:
        """Return each layer's pod-level amounts. Neither Flyte nor a LimitRange gives those defaults."""
        own = spec.get("resources")
        layered: LayeredAmounts = [(POD, self._gpu.repair_names(_parsed(own)))] if own else []
        for layer in layers:
            if layer.fragment.amounts:
                layered = _merged(layered, [(layer, self._gpu.repair_names(layer.fragment.amounts))])
        return layered

    def named_by(self, container: Container, layers: Iterable[Layer]) -> set[tuple[str, str]]:
        """Return each resource and side that these layers set on the container."""
        parts = (part for layer in layers for part in container.parts(layer))
        return {
            (name, side)
            for part in parts
            for name, sides in self._gpu.repair_names(part.amounts).items()
            for side in sides
        }

    def cards(self, container: Container, layers: Iterable[Layer]) -> tuple[Layer, Counts]:
        """Return the highest layer that names a whole GPU, and its counts. They replace all lower ones."""
        return self._cards(self.of_container(container, layers))

    def has_gpu(self, container: Container, layers: Iterable[Layer]) -> bool:
        """Return whether the container ends up with a card, or a share of one."""
        layered = self.of_container(container, layers)
        shares = {n: sides for _, named in layered for n, sides in named.items() if self._gpu.is_share(n)}
        counts = (*self._cards(layered)[1].values(), *map(extended_amount, shares.values()))
        return any(count and count.milli for count in counts)

    def _cards(self, layered: LayeredAmounts) -> tuple[Layer, Counts]:
        for layer, resources in reversed(layered):
            if names := list(filter(self._gpu.is_gpu, resources)):
                return layer, {name: extended_amount(resources[name]) for name in names}
        return UNCHOSEN, {}

    def _without_stale_shares(self, layered: LayeredAmounts) -> LayeredAmounts:
        """Remove other layers' shares of a GPU, such as `nvidia.com/gpumem`, once its vendor has no card."""
        gpu = self._gpu
        shares = {name: layer for layer, named in layered for name in named if name in gpu.shares}
        decider, cards = self._cards(layered) if shares else (UNCHOSEN, {})
        if not cards:
            return layered
        vendors = {gpu.vendor_of(name) for name, count in cards.items() if count and count.milli}
        stale = [
            name
            for name, layer in shares.items()
            if layer is not decider
            and gpu.is_share(name)
            and gpu.vendor_of(name) not in vendors
            and (vendors or decider.rank >= min(layer.rank, Rank.POD))
        ]
        remover = decider if decider.rank > Rank.POD else _SHARE_REMOVED
        return [*layered, (remover, dict.fromkeys(stale, REMOVED))] if stale else layered

    def _settled(self, resources: Json, offers: LayeredAmounts) -> set[str]:
        """Return which of cpu, memory and storage need no work: they are valid, and no layer names them."""
        requests, limits = resources.get("requests") or {}, resources.get("limits") or {}
        settled, misnamed = set(), []
        for name, text in (requests | limits).items():
            if name not in STANDARD_RESOURCES:
                misnamed.append(self._gpu.proper_name(name))
            elif text is not None:
                limit, request = parse_quantity(text), requests.get(name)
                if request is None or request == text or parse_quantity(request).milli <= limit.milli:
                    settled.add(name)
        settled.difference_update(misnamed)
        for _, offered in offers:
            settled.difference_update(offered)
        return settled

    def _own_layers(self, chosen: dict[str, dict[str, Quantity]], container: Container) -> LayeredAmounts:
        """Split a container's resources into platform defaults and the author's own values."""
        unchosen: dict[str, dict[str, Quantity]] = {}
        for side, name in self._unchosen(chosen, container.name):
            if not (container.is_primary and self._gpu.proper_name(name) in self._explicit):
                unchosen.setdefault(side, {})[name] = chosen[side].pop(name)
        layered: LayeredAmounts = [(UNCHOSEN, self._gpu.repair_names(unchosen))] if unchosen else []
        return [*layered, (POD, self._gpu.repair_names(chosen))]

    def _unchosen(self, own: dict[str, dict[str, Quantity]], holder: str) -> list[tuple[str, str]]:
        """Return the side and name of each amount that Flyte or a LimitRange filled in on `holder`."""
        requests, limits = own.get("requests", {}), own.get("limits", {})
        platform, found = [], []
        for name, default in self._platform_defaults.items():
            if name in requests and default.milli == requests[name].milli == limits.get(name, default).milli:
                platform.append(name)
        for side, listed in own.items():
            for name, amount in listed.items():
                if (
                    name in platform
                    or (self.limit_ranged and (holder, side, name) in self.limit_ranged)
                    or (not amount.milli and self._gpu.proper_name(name) in ("cpu", "memory"))
                ):
                    found.append((side, name))
        return found


def _merged(own: LayeredAmounts, offers: LayeredAmounts) -> LayeredAmounts:
    return sorted(own + offers, key=lambda entry: entry[0].rank)


def _parsed(resources: Json, without: Collection[str] = ()) -> dict[str, dict[str, Quantity]]:
    parsed: dict[str, dict[str, Quantity]] = {}
    for side in SIDES:
        for name, text in (resources.get(side) or {}).items():
            if name not in without and text is not None:
                parsed.setdefault(side, {})[name] = parse_quantity(text)
    return parsed
