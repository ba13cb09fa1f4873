"""Applies `growOnRetry`, which multiplies the primary's resources on a retry. No pod is grown twice."""

from collections.abc import Iterator
from decimal import ROUND_CEILING, Context, Decimal

from podtailor.engine.containers import Container
from podtailor.engine.draft import Draft
from podtailor.engine.layers.growth_note import Amounts, note_edit, read_note
from podtailor.engine.layers.headroom import Headroom
from podtailor.engine.layers.preview import preview
from podtailor.engine.plan import Plan
from podtailor.kube.quantity import Quantity, from_milli, parse_quantity
from podtailor.kube.resources import SIDES, amounts
from podtailor.kube.tree import dig
from podtailor.policy.attempts import attempt_of
from podtailor.policy.catalog.objects import Rule
from podtailor.policy.fragments.fragment import ContainerFragment, Fragment
from podtailor.policy.fragments.layers import Layer, LayerId, LayerKind, Rank
from podtailor.policy.spec.rule_models import Growth

# With no traps, a power that overflows is infinity, and so above any `max`.
_ARITHMETIC = Context(prec=60, traps=[])


def add_growth(draft: Draft, plan: Plan) -> None:
    growing = {
        name: (rule, growth)
        for rule in plan.rules
        for name, growth in (rule.spec.grow_on_retry or {}).items()
    }
    if not growing or not (primary := plan.primary) or draft.request.keeps_resources:
        return
    if (retries := attempt_of(draft.original) - 1) == 0:
        return
    for name in _set_on_retry(draft, plan, primary, retries):
        growing.pop(name, None)
    # From here on the layers see the pod's amounts as they were before any earlier admission grew them.
    plan.resources.before_growth = read_note(draft, primary, growing.keys())
    grower, note = _Grower(draft, plan, primary, retries), Amounts()
    by_rule: dict[Rule, Amounts] = {}
    for name, (rule, growth) in sorted(growing.items()):
        for side, before, after in grower.grow(name, growth):
            note.setdefault(side, {})[name] = before
            by_rule.setdefault(rule, {}).setdefault(side, {})[name] = after
    plan.add(draft, [_layer(rule, grown, note) for rule, grown in by_rule.items()])


def _layer(rule: Rule, grown: Amounts, note: Amounts) -> Layer:
    fragment = Fragment((note_edit(note),), {"containers": {"primary": ContainerFragment(amounts=grown)}})
    return Layer(Rank.GROWTH, LayerId(LayerKind.RULE, f"{rule.spec.name} growOnRetry", rule.origin), fragment)


def _set_on_retry(draft: Draft, plan: Plan, primary: Container, retries: int) -> set[str]:
    """Return the resources that `on-retry` has set by now, also through templates and accelerators."""
    subjects: set[tuple[LayerKind, str]] = set()
    for step in plan.annotations.retry_steps[:retries]:
        subjects.update((LayerKind.ANNOTATION, source) for source in step.sources.values())
        subjects.update((LayerKind.TEMPLATE, name) for name in step.template)
        subjects.update((LayerKind.OVERRIDE_TEMPLATE, name) for name in step.override_template)
    by_accelerator = any(step.accelerator for step in plan.annotations.retry_steps[:retries])
    return {
        name
        for layer in plan.layers
        if layer.id[:2] in subjects or (by_accelerator and layer.rank in (Rank.PER_GPU, Rank.ACCELERATOR))
        for name, _ in _named(draft, primary, layer)
    }


def _named(draft: Draft, primary: Container, layer: Layer) -> Iterator[tuple[str, str]]:
    """Yield each resource and side that a layer sets on the primary."""
    for part in primary.parts(layer):
        for name, sides in draft.settings.gpu.repair_names(part.amounts).items():
            yield from ((name, side) for side in sides)


class _Grower:
    def __init__(self, draft: Draft, plan: Plan, primary: Container, retries: int) -> None:
        self._primary, self._retries, self._noted = primary, retries, plan.resources.before_growth
        enforcing = [layer for layer in plan.layers if layer.rank is Rank.ENFORCE]
        self._enforced = {named for layer in enforcing for named in _named(draft, primary, layer)}
        whole = preview(draft, plan, plan.layers, with_totals=True)
        self._headroom = Headroom(whole, primary)
        below = [layer for layer in plan.layers if layer.rank is not Rank.ENFORCE]
        self._below = preview(draft, plan, below) if self._enforced else whole
        self._final = whole.current(primary)

    def grow(self, name: str, growth: Growth) -> Iterator[tuple[str, Quantity, Quantity]]:
        """Yield each side of a resource that grows, with its amount before and after."""
        before = self._before(name)
        after = {
            side: max(
                amount.milli, self._headroom.limit(name, side, self._target(name, side, amount, growth))
            )
            for side, amount in before.items()
        }
        if "requests" in after:
            limit = after.get("limits") or amounts(self._final, "limits")[name] or after["requests"]
            after["requests"] = max(before["requests"].milli, min(after["requests"], limit))
        if len(before) == len(SIDES) and before["requests"].milli == before["limits"].milli:
            after["limits"] = after["requests"]  # A Guaranteed pod stays one.
        self._headroom.take(name, after)
        for side, amount in before.items():
            if after[side] > amount.milli or name in self._noted.get(side, ()):
                yield side, amount, _spelt(after[side], amount, growth.max)

    def _before(self, name: str) -> dict[str, Quantity]:
        """Return the request and limit that can grow, as the layers below `enforce` leave them."""
        resources = self._below.current(self._primary).get("resources")
        texts = {side: dig(resources, (side, name)) for side in SIDES if (name, side) not in self._enforced}
        parsed = {side: parse_quantity(text) for side, text in texts.items() if text is not None}
        return {side: amount for side, amount in parsed.items() if amount.milli > 0}

    def _target(self, name: str, side: str, before: Quantity, growth: Growth) -> int:
        factor = _ARITHMETIC.power(Decimal(str(growth.factor)), self._retries)
        unit = 1 if name == "cpu" else 1000  # a thousandth of a core, or a byte
        units = _ARITHMETIC.divide(_ARITHMETIC.multiply(factor, before.milli), unit)
        units = min(units, Decimal(growth.max.milli)).to_integral_value(ROUND_CEILING)
        target = min(int(units) * unit, growth.max.milli)
        if name in self._noted.get(side, ()) and self._is_pods_own(name, side):
            # Another webhook may have raised it since, and a note that is too low must not shrink it.
            return max(target, amounts(self._primary.own, side)[name])
        return target

    def _is_pods_own(self, name: str, side: str) -> bool:
        claims = self._below.fields[*self._primary.path, "resources", side, name].claims
        return not any(Rank.POD < layer.rank < Rank.BUILT_IN for layer, _ in claims)


def _spelt(milli: int, before: Quantity, most: Quantity) -> Quantity:
    return most if milli == most.milli else from_milli(milli, binary=before.text.endswith("i"))
