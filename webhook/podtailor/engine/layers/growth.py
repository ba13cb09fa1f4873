"""Applies `growOnRetry`, which multiplies the primary's resources on a retry. No pod is grown twice."""

from collections.abc import Iterator, Mapping
from decimal import ROUND_CEILING, Context, Decimal
from typing import NamedTuple

from podtailor.engine.containers import Container
from podtailor.engine.draft import Draft
from podtailor.engine.layers.growth_note import Amounts, copied_requests, note_edit, read_note
from podtailor.engine.layers.headroom import Headroom
from podtailor.engine.layers.preview import preview
from podtailor.engine.plan import Plan
from podtailor.kube.failures import Cause
from podtailor.kube.quantity import MAX_INT64, Quantity, from_milli, parse_quantity
from podtailor.kube.resources import SIDES, STANDARD_RESOURCES, amounts
from podtailor.kube.tree import dig
from podtailor.policy.annotations.keys import GROWN_FROM
from podtailor.policy.attempts import attempt_of, failure_counts
from podtailor.policy.fragments.fragment import ContainerFragment, Fragment
from podtailor.policy.fragments.layers import Layer, LayerId, LayerKind, Rank

# With no traps, a power that overflows is infinity, and so above any `max`.
_ARITHMETIC = Context(prec=60, traps=[])


class _Goal(NamedTuple):
    """How far one resource should grow."""

    layer: LayerId
    factor: Decimal  # for all the failures together
    max: Quantity


# An operator's pod was grown through its job. It keeps that size, or as much of it as there is room for.
_KEEP = _Goal(LayerId(LayerKind.BUILT_IN, "growth shrinks to fit"), Decimal(1), parse_quantity(MAX_INT64))


class PendingGrowth(NamedTuple):
    """Growth that is chosen but not yet applied, since `sizeFromHistory` comes in between."""

    primary: Container
    goals: Mapping[str, _Goal]  # by resource
    noted: Amounts  # the amounts in `grown-from`, if an earlier admission grew the pod
    copied: Mapping[str, Quantity]  # the requests in `noted` that are only copies of its limits


def prepare_growth(draft: Draft, plan: Plan) -> PendingGrowth | None:
    """Choose what grows, and make the layers see those amounts as they were before any earlier growth."""
    if not (primary := plan.primary) or not (goals := _goals(draft, plan, primary)):
        return None
    noted = read_note(draft, primary, goals.keys())
    if copied := copied_requests(noted, primary):
        noted["requests"] = noted.get("requests", {}) | copied
    plan.resources.earlier_amounts = {side: dict(listed) for side, listed in noted.items()}
    return PendingGrowth(primary, goals, noted, copied)


def add_growth(draft: Draft, plan: Plan, pending: PendingGrowth) -> None:
    grower, note = _Grower(draft, plan, pending), Amounts()
    by_layer: dict[LayerId, Amounts] = {}
    for name, goal in sorted(pending.goals.items()):
        for side, before, after in grower.grow(name, goal):
            by_layer.setdefault(goal.layer, {}).setdefault(side, {})[name] = after
            # Leave out a request that only copies the limit, or a second admission would rewrite the note.
            if side == "limits" or pending.copied.get(name) != before:
                note.setdefault(side, {})[name] = before
    plan.add(draft, [_layer(name, grown, note) for name, grown in by_layer.items()])


def _layer(name: LayerId, grown: Amounts, note: Amounts) -> Layer:
    fragment = Fragment((note_edit(note),), {"containers": {"primary": ContainerFragment(amounts=grown)}})
    return Layer(Rank.GROWTH, name, fragment)


def _goals(draft: Draft, plan: Plan, primary: Container) -> dict[str, _Goal]:
    if draft.request.keeps_resources:
        return dict.fromkeys(STANDARD_RESOURCES, _KEEP) if GROWN_FROM in draft.annotations else {}
    growing = {
        name: (rule, growth)
        for rule in plan.rules
        for name, growth in (rule.spec.grow_on_retry or {}).items()
    }
    if not growing or not (failures := failure_counts(draft.original)).total():
        return {}
    retries, goals = attempt_of(draft.original) - 1, {}
    on_retry = _set_on_retry(plan, primary, retries)
    for name, (rule, growth) in growing.items():
        times = retries
        if growth.after:  # a failure that nobody saw may have had any cause, so it counts too
            times = sum(count for cause, count in failures.items() if cause in (*growth.after, Cause.UNKNOWN))
        if times and name not in on_retry:
            layer = LayerId(LayerKind.RULE, f"{rule.spec.name} growOnRetry", rule.origin)
            goals[name] = _Goal(layer, _ARITHMETIC.power(Decimal(str(growth.factor)), times), growth.max)
    return goals


def _set_on_retry(plan: Plan, primary: Container, retries: int) -> set[str]:
    """Return the resources that `on-retry` has set by now, also through templates and accelerators."""
    subjects: set[tuple[LayerKind, str]] = set()
    for step in plan.annotations.retry_steps[:retries]:
        subjects.update((LayerKind.ANNOTATION, source) for source in step.sources.values())
        subjects.update((LayerKind.TEMPLATE, name) for name in step.template)
        subjects.update((LayerKind.OVERRIDE_TEMPLATE, name) for name in step.override_template)
    by_accelerator = any(step.accelerator for step in plan.annotations.retry_steps[:retries])
    layers = (
        layer
        for layer in plan.layers
        if layer.id[:2] in subjects or (by_accelerator and layer.rank in (Rank.PER_GPU, Rank.ACCELERATOR))
    )
    return {name for name, _ in plan.resources.named_by(primary, layers)}


class _Grower:
    def __init__(self, draft: Draft, plan: Plan, pending: PendingGrowth) -> None:
        self._primary = primary = pending.primary
        self._noted = pending.noted
        self._enforced = plan.resources.named_by(primary, (each for each in plan.layers if each.is_enforced))
        whole = preview(draft, plan, plan.layers, with_totals=True)
        self._headroom = Headroom(whole, primary)
        below = [layer for layer in plan.layers if not layer.is_enforced]
        self._below = preview(draft, plan, below) if self._enforced else whole
        self._final = whole.current(primary)

    def grow(self, name: str, goal: _Goal) -> Iterator[tuple[str, Quantity, Quantity]]:
        """Yield each side of a resource that grows, with its amount before and after."""
        before = self._before(name)
        after = {
            side: max(amount.milli, self._headroom.limit(name, side, self._target(name, side, amount, goal)))
            for side, amount in before.items()
        }
        if "requests" in after:
            limit = after.get("limits") or amounts(self._final, "limits")[name] or after["requests"]
            after["requests"] = max(before["requests"].milli, min(after["requests"], limit))
        if len(before) == len(SIDES) and before["requests"].milli == before["limits"].milli:
            after["limits"] = after["requests"]  # A Guaranteed pod stays one.
        elif "limits" in after and (
            request := after.get("requests") or amounts(self._final, "requests")[name]
        ):
            within_ratio = self._headroom.within_ratio(name, after["limits"], request)
            after["limits"] = max(before["limits"].milli, after.get("requests", 0), within_ratio)
        self._headroom.take(name, after)
        for side, amount in before.items():
            if after[side] > amount.milli or name in self._noted.get(side, ()):
                yield side, amount, _as_quantity(after[side], amount, goal.max)

    def _before(self, name: str) -> dict[str, Quantity]:
        """Return the request and limit that can grow, as the layers below `enforce` leave them."""
        resources = self._below.current(self._primary).get("resources")
        texts = {side: dig(resources, (side, name)) for side in SIDES if (name, side) not in self._enforced}
        parsed = {side: parse_quantity(text) for side, text in texts.items() if text is not None}
        return {side: amount for side, amount in parsed.items() if amount.milli > 0}

    def _target(self, name: str, side: str, before: Quantity, goal: _Goal) -> int:
        """Return the grown amount in thousandths, before any cap is considered."""
        unit = 1 if name == "cpu" else 1000  # a thousandth of a core, or a byte
        units = _ARITHMETIC.divide(_ARITHMETIC.multiply(goal.factor, before.milli), unit)
        units = min(units, Decimal(goal.max.milli)).to_integral_value(ROUND_CEILING)
        target = min(int(units) * unit, goal.max.milli)
        if name in self._noted.get(side, ()) and self._is_pods_own(name, side):
            # Another webhook may have raised it since, and a note that is too low must not shrink it.
            return max(target, amounts(self._primary.own, side)[name])
        return target

    def _is_pods_own(self, name: str, side: str) -> bool:
        """Return whether no rule or annotation replaces the amount that the pod arrived with."""
        claims = self._below.fields[*self._primary.path, "resources", side, name].claims
        return not any(Rank.POD < layer.rank < Rank.HISTORY for layer, _ in claims)


def _as_quantity(milli: int, before: Quantity, most: Quantity) -> Quantity:
    """Return the amount in the units that it had before, or as the rule wrote it if it reached `max`."""
    return most if milli == most.milli else from_milli(milli, binary=before.text.endswith("i"))
