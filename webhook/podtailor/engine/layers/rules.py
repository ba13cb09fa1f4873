"""Adds the layers of the rules that match the pod."""

from collections.abc import Iterable

from podtailor.engine import gpus
from podtailor.engine.draft import Draft
from podtailor.engine.layers import conditions, growth
from podtailor.engine.layers.substitution import author_labels
from podtailor.engine.plan import Plan
from podtailor.kube.selectors import selects
from podtailor.policy.catalog.objects import Rule
from podtailor.policy.fragments.layers import Layer, Rank


def add_rules(draft: Draft, plan: Plan) -> None:
    if not (rules := _matching(draft, plan)):
        return
    if draft.settings.has_conditional_rules:
        _add_conditional(draft, plan, rules)
    else:
        plan.rules = rules
        plan.add(draft, _layers(draft, rules))


def _matching(draft: Draft, plan: Plan) -> list[Rule]:
    """The rules whose `podSelector` and `gpu` match."""
    rules = list(draft.settings.rules)
    if any(rule.selector for rule in rules):
        labels = author_labels(draft, plan.layers)
        rules = [rule for rule in rules if selects(rule.selector, labels)]
    if any(rule.gpu is not None for rule in rules):
        has_gpu = gpus.has_gpu(draft, plan)
        rules = [rule for rule in rules if rule.gpu in (None, has_gpu)]
    return rules


def _add_conditional(draft: Draft, plan: Plan, rules: list[Rule]) -> None:
    """Those that match on requests come last, since they see what the other rules and growth leave."""
    rules = conditions.matching_pod(draft, plan, rules)
    plan.rules = [rule for rule in rules if not (rule.when and rule.when.requests)]
    plan.add(draft, _layers(draft, plan.rules))
    growth.add_growth(draft, plan)
    if len(plan.rules) < len(rules):
        early, plan.rules = plan.rules, conditions.matching_requests(draft, plan, rules)
        if len(early) < len(plan.rules):  # All are added again, so that they stand in policy order.
            plan.layers = [layer for layer in plan.layers if not layer.is_rule or layer.rank is Rank.GROWTH]
            plan.add(draft, _layers(draft, plan.rules))


def _layers(draft: Draft, rules: Iterable[Rule]) -> list[Layer]:
    """In policy order, except that the cluster's `enforce` goes above the namespace's."""
    layers: list[Layer] = []
    top: list[Layer] = []
    for rule in rules:
        for layer in rule.layers:
            is_top = layer.rank is Rank.ENFORCE and rule in draft.settings.cluster_rules
            (top if is_top else layers).append(layer)
    return layers + top
