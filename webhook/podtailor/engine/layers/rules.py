"""Adds the layers of the rules that match the pod."""

from collections.abc import Iterable

from podtailor.engine.draft import Draft
from podtailor.engine.layers import conditions, growth
from podtailor.engine.plan import Plan
from podtailor.policy.catalog.objects import Rule
from podtailor.policy.fragments.layers import Layer, Rank


def add_rules(draft: Draft, plan: Plan) -> None:
    """Rules with `when.requests` are judged last, since they see what the other rules and growth leave."""
    candidates = conditions.matching(draft, plan, draft.settings.rules, on_requests=False)
    if not candidates:
        return
    plan.rules = early = [rule for rule in candidates if not rule.spec.matches_on_requests]
    plan.add(draft, _layers(draft, early))
    growth.add_growth(draft, plan)
    if len(early) < len(candidates):
        plan.rules = conditions.matching(draft, plan, candidates, on_requests=True)
    if len(early) < len(plan.rules):  # Add them all again, so that they stand in policy order.
        plan.layers = [layer for layer in plan.layers if not layer.is_rule or layer.rank is Rank.GROWTH]
        plan.add(draft, _layers(draft, plan.rules))


def _layers(draft: Draft, rules: Iterable[Rule]) -> list[Layer]:
    """Return the rules' layers in policy order, but with the cluster's `enforce` above the namespace's."""
    layers: list[Layer] = []
    top: list[Layer] = []
    for rule in rules:
        for layer in rule.layers:
            is_top = layer.rank is Rank.ENFORCE and rule in draft.settings.cluster_rules
            (top if is_top else layers).append(layer)
    return layers + top
