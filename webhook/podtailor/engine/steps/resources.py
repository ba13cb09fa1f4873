"""Resolves the requests and limits of each container, and of the pod, from its layers."""

from podtailor.engine.containers import Container
from podtailor.engine.draft import Draft
from podtailor.engine.ledger import Claim, Field, Ledger, Repair
from podtailor.engine.plan import Plan
from podtailor.engine.resource_layers import REMOVED, LayeredAmounts, Sides, extended_amount
from podtailor.kube.quantity import Quantity, parse_quantity
from podtailor.kube.resources import (
    LIMIT_RANGER,
    SIDES,
    STANDARD_RESOURCES,
    Defaulted,
    amount_fault,
    is_extended,
    name_fault,
    strike_from_limit_ranger,
)
from podtailor.kube.tree import Path
from podtailor.policy.fragments.layers import POD, UNCHOSEN, Layer, Rank, built_in
from podtailor.policy.problems import Reason

Claims = list[tuple[Layer, Quantity | None]]  # on one side of one resource, lowest layer first

_RENAMED = built_in("name repair")
_EQUALIZED = built_in("request equals limit")
_MOVED = built_in("request within limit")
_ZERO_REMOVED = built_in("zero removes")


def resolve_resources(draft: Draft, plan: Plan) -> None:
    struck: set[Defaulted] = set()
    for container in plan.containers:
        if layered := plan.resources.of_container(container, plan.layers):
            # A GPU count of 0 turns an accelerator off. Keep it, or a second admission would add a GPU.
            keeps_zero = container.is_primary and plan.annotations.accelerator is not None
            resolver = _AmountResolver(draft, container, layered, keeps_zero)
            draft.settle(resolver.resolve(), container)
            for side, name in resolver.displaced:
                struck.add((container.name, side, name))
    if layered := plan.resources.of_pod(draft.original["spec"], plan.layers):
        draft.settle(_AmountResolver(draft, None, layered).resolve())
    # Correct the LimitRanger's annotation, or a second admission would take the author's value for a default.
    if struck & plan.resources.limit_ranged:
        note = strike_from_limit_ranger(draft.annotations[LIMIT_RANGER], struck)
        draft.assign(_RENAMED, ("metadata", "annotations", LIMIT_RANGER), note)


class _AmountResolver:
    """Picks the winning request and limit of each resource of a container, or with None of the pod."""

    def __init__(
        self, draft: Draft, container: Container | None, layered: LayeredAmounts, keeps_gpu_zero: bool = False
    ) -> None:
        self.draft, self.layered, self.keeps_gpu_zero = draft, layered, keeps_gpu_zero
        self.own = (container.own if container else draft.original["spec"]).get("resources") or {}
        self.path: Path = ("resources",) if container else ("spec", "resources")
        self.where = container.path + self.path if container else self.path
        self.is_gpu = draft.settings.gpu.is_gpu
        self.set_by: dict[str, Layer] = {}  # the highest layer, other than the pod, that names each resource
        self.written: dict[str, Sides] = {}  # each extended resource, as its deciding layer has it
        self.displaced: list[tuple[str, str]] = []  # (side, name) where the pod's value beat an unchosen one

    def resolve(self) -> Ledger:
        claimed = self._claims()
        for name, (requests, limits) in claimed.items():
            self._settle(name, requests, limits)
        fields = {}
        for index, side in enumerate(SIDES):
            own = self.own.get(side) or {}
            for name, sides in claimed.items():
                if sides[index]:
                    fields[*self.path, side, name] = self._field(side, name, sides[index], own.get(name))
            for name in sorted(own):
                if name not in STANDARD_RESOURCES and name not in claimed:
                    fields[*self.path, side, name] = Field(own[name], [(POD, own[name]), (_RENAMED, None)])
                    self.draft.repairs.add(Repair.RESOURCE_NAME)
        return fields

    def _claims(self) -> dict[str, tuple[Claims, Claims]]:
        """Return each resource's requests and limits. A layer that names a GPU removes lower layers' GPUs."""
        claimed: dict[str, tuple[Claims, Claims]] = {}
        gpus: list[str] = []
        for layer, resources in self.layered:
            if named := list(filter(self.is_gpu, resources)):
                resources, gpus = (dict.fromkeys(gpus, REMOVED) | resources if gpus else resources), named
            if layer is not POD and layer is not UNCHOSEN:
                self.set_by |= dict.fromkeys(resources, layer)
            for name, sides in resources.items():
                requests, limits = claimed.get(name) or claimed.setdefault(name, ([], []))
                if is_extended(name):
                    requests.append(claim := (layer, extended_amount(sides)))
                    limits.append(claim)
                    self.written[name] = sides
                    continue
                if "requests" in sides:
                    requests.append((layer, sides["requests"]))
                if "limits" in sides:
                    limits.append((layer, sides["limits"]))
        return claimed

    def _settle(self, name: str, requests: Claims, limits: Claims) -> None:
        """Check one resource's winning request and limit, and append any repair to their claims."""
        if layer := self.set_by.get(name):
            if fault := name_fault(name):
                self._refuse(layer, name, fault)
            self._warn_of_losses(name, requests, limits)
        if name in self.written:
            self._settle_extended(name, requests, limits)
            return
        removes_request = requests and requests[-1][1] is None
        if layer and name in ("cpu", "memory"):
            _drop_unchosen_zeros(layer, requests, limits)
        if removes_request and limits and limits[-1][1]:
            message = "removing the request does nothing while the limit stays; set the limit to none too"
            self._refuse(requests[-1][0], name, message)
        if requests and limits:
            self._reconcile(name, requests, limits)

    def _warn_of_losses(self, name: str, requests: Claims, limits: Claims) -> None:
        """Warn if a `template` sets the resource, but the pod's own amount wins."""
        warning = None
        for claims in (requests, limits):
            if len(claims) > 1 and claims[-1][0] is POD and claims[-2][0].is_under_pod:
                (layer, lost), (_, won) = claims[-2:]
                if layer.rank is Rank.TEMPLATE and _milli(lost) != _milli(won):
                    warning = layer.name, f"its {name} {_text(lost)} lost to the pod's {_text(won)}"
        if warning:
            fix = "if that is Flyte's default, list it in platformDefaults; otherwise use override-template"
            self.draft.warn(warning[0], (), f"{warning[1]}; {fix}")

    def _settle_extended(self, name: str, requests: Claims, limits: Claims) -> None:
        layer, amount = limits[-1]
        if amount is None:
            return
        if fault := amount_fault(name, amount):
            self._refuse(layer, name, fault)
        written = self.written[name]
        request = written.get("requests", amount)
        if is_unequal := _milli(request) != amount.milli:
            message = f"the request {_text(request)} must equal the limit, so it is now {amount.text}"
            self.draft.warn(layer.name, (*self.where, name), message)
        if layer is POD and (is_unequal or len(written) == 1):
            self.draft.repairs.add(Repair.EXTENDED_RESOURCE)
            (requests if "limits" in written else limits).append((_EQUALIZED, amount))
        if not amount.milli and not (layer is POD and self._would_be_refilled(name)):
            remover = _ZERO_REMOVED if layer is POD or layer is UNCHOSEN else layer
            requests.append((remover, None))
            limits.append((remover, None))

    def _would_be_refilled(self, name: str) -> bool:
        """Return whether, without the pod's 0, a lower layer would set the resource next time."""
        gpu, is_card = self.draft.settings.gpu, self.is_gpu(name)
        return (self.keeps_gpu_zero and is_card) or any(
            _milli(extended_amount(sides))
            for layer, resources in self.layered
            for other, sides in resources.items()
            if (layer.rank < Rank.POD and (other == name or (is_card and self.is_gpu(other))))
            or (is_card and layer is not POD and gpu.is_share(other))
        )

    def _reconcile(self, name: str, requests: Claims, limits: Claims) -> None:
        """If the request exceeds the limit, move the one that comes from the lower layer."""
        (asker, request), (capper, limit) = requests[-1], limits[-1]
        if request is None or limit is None or request.milli <= limit.milli:
            return
        exceeds = f"the request {request.text} exceeds the limit {limit.text}"
        if asker is capper:
            self._refuse(asker, name, f"{exceeds}; lower the one or raise the other")
            return
        order = [layer for layer, _ in self.layered]
        moved, side, winner, amount = (
            (limits, "limit", asker, request)
            if order.index(asker) > order.index(capper)
            else (requests, "request", capper, limit)
        )
        moved.append((_MOVED if winner is POD else winner, amount))
        self.draft.warn(winner.name, (*self.where, name), f"{exceeds}, so the {side} is now {amount.text}")
        self.draft.repairs.add(Repair.REQUEST_LIMIT)

    def _field(self, side: str, name: str, claims: Claims, before: str | None) -> Field:
        """Return the ledger's entry for one request or limit, which arrived as `before`."""
        own = None if before is None else parse_quantity(before).milli
        shown: list[Claim] = []
        for layer, amount in claims:
            # An equal amount keeps the pod's spelling.
            value = amount and (before if amount.milli == own else amount.text)
            shown.append((layer, value))
        if claims[0][0] is UNCHOSEN and (layer is POD or layer is _EQUALIZED):
            self.displaced.append((side, name))
        if layer is POD and value is not None and value is not before:
            shown.append((_RENAMED, value))
        return Field(before, shown)

    def _refuse(self, layer: Layer, name: str, message: str) -> None:
        self.draft.refuse(Reason.RESOURCES, layer.name, (*self.where, name), message)


def _drop_unchosen_zeros(layer: Layer, requests: Claims, limits: Claims) -> None:
    """Remove the "0" that Flyte gives a sidecar without resources, once a layer sets that resource."""
    for claims in (limits, requests):
        if claims and _milli(claims[-1][1]) == 0:
            if claims[-1][0] is not UNCHOSEN:
                return  # beside a chosen limit of zero, the API server would put the request back
            claims.append((layer, None))


def _milli(amount: Quantity | None) -> int | None:
    return None if amount is None else amount.milli


def _text(amount: Quantity | None) -> str:
    return "none" if amount is None else amount.text
