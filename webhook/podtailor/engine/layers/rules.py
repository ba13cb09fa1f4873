"""Adds the layers of the rules that match the pod."""

from collections.abc import Iterable

from podtailor.engine.draft import Draft
from podtailor.engine.layers import conditions, growth, history
from podtailor.engine.plan import Plan
from podtailor.policy.catalog.objects import CompiledRule
from podtailor.policy.fragments.layers import Layer, Rank

_COMPUTED = (Rank.HISTORY, Rank.GROWTH)  # rules' layers that are worked out for each pod


def add_rules(draft: Draft, plan: Plan) -> None:
    """Rules with `when.requests` are judged last, since they see the size that everything else gives."""
    candidates = conditions.matching(draft, plan, draft.settings.rules, on_requests=False)
    plan.rules = early = [rule for rule in candidates if not rule.spec.matches_on_requests]
    if early:
        plan.add(draft, _layers(draft, early))
    # An earlier admission sized the pod and then grew it, so a second one undoes them in reverse order.
    pending = growth.prepare_growth(draft, plan)
    history.add_history(draft, plan)
    if pending:
        growth.add_growth(draft, plan, pending)
    if len(early) < len(candidates):
        plan.rules = conditions.matching(draft, plan, candidates, on_requests=True)
    if len(early) < len(plan.rules):  # Add them all again, so that they stand in policy order.
        plan.layers = [layer for layer in plan.layers if not layer.is_rule or layer.rank in _COMPUTED]
        plan.add(draft, _layers(draft, plan.rules))


def _layers(draft: Draft, rules: Iterable[CompiledRule]) -> list[Layer]:
    """Return the rules' layers in policy order, but with the cluster's `enforce` above the namespace's."""
    layers: list[Layer] = []
    top: list[Layer] = []
    for rule in rules:
        for layer in rule.layers:
            is_top = layer.rank is Rank.ENFORCE and rule in draft.settings.cluster_rules
            (top if is_top else layers).append(layer)
    return layers + top
