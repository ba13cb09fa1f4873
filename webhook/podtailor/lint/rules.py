"""What is legal in a rule, and surely not what its author meant."""

import re
from collections.abc import Collection, Iterator

from podtailor.kube.jobs import JOB_KINDS
from podtailor.kube.names import quote
from podtailor.kube.pod_sets import TASK
from podtailor.kube.selectors import satisfiable, selects
from podtailor.lint.fragments import unit_warnings
from podtailor.policy.catalog.objects import Policy, Rule
from podtailor.policy.fragments.fragment import Fragment
from podtailor.policy.fragments.substitution import Substitutable, labels_of
from podtailor.policy.globs import matches
from podtailor.policy.problems import Location, Problem, nearest, suggest
from podtailor.policy.spec.rule_models import When

_could_match_a_namespace = re.compile(r"[-a-z0-9*?!\[\]]+").fullmatch
_ROLES = frozenset({TASK, *(role.name for kind in JOB_KINDS for role in kind.roles)})


def rule_warnings(policy: Policy, accelerators: Collection[str] | None) -> Iterator[Problem]:
    seen = set()
    for index, rule in enumerate(policy.rules):
        where, spec = ("spec", "rules", index), rule.spec
        if spec.name in seen:
            message = f"{spec.name} is a duplicate; both rules apply, and messages can't tell them apart"
            yield Problem((*where, "name"), message)
        seen.add(spec.name)
        if not spec.grow_on_retry and all(fragment == Fragment() for _, fragment in spec.fragments()):
            yield Problem(
                where, f"{spec.name} does nothing; give it defaults, override, enforce or growOnRetry"
            )
        if not satisfiable(rule.selector):
            yield Problem((*where, "when", "podSelector"), "contradicts itself, so it selects nothing")
        else:
            yield from _self_triggers(where, rule)
        if rule.when:
            yield from _condition_warnings((*where, "when"), rule.when, accelerators)
        yield from _growth_warnings((*where, "growOnRetry"), rule)


def namespace_warnings(where: Location, globs: list[str] | None) -> Iterator[Problem]:
    for index, glob in enumerate(globs or ()):
        if not _could_match_a_namespace(glob):
            message = f"{quote(glob)} can match no namespace; write one lower-case name or glob an entry"
            yield Problem((*where, index), message)


def _self_triggers(where: Location, rule: Rule) -> Iterator[Problem]:
    for part, fragment in rule.spec.fragments():
        for key, value in labels_of(fragment).items():
            asked = [requirement for requirement in rule.selector if requirement.key == key]
            always_wins = part != "defaults" or any(each.operator == "DoesNotExist" for each in asked)
            if always_wins and not isinstance(value, Substitutable) and not selects(asked, {key: value}):
                message = (
                    "stops the rule's own podSelector from matching, so its pods are denied; drop one of them"
                )
                yield Problem((*where, part, "metadata", "labels", key), message)


def _condition_warnings(
    where: Location, when: When, accelerators: Collection[str] | None
) -> Iterator[Problem]:
    yield from namespace_warnings((*where, "namespaces"), when.namespaces)
    for index, glob in enumerate(when.accelerators or ()):
        if accelerators and not any(matches(name, glob) for name in accelerators):
            message = f"{quote(glob)} matches no accelerator in these files; {suggest(glob, accelerators)}"
            yield Problem((*where, "accelerators", index), message)
    for index, role in enumerate(when.roles or ()):
        if role not in _ROLES and (guess := nearest(role, _ROLES, cutoff=0.8)):
            message = f"{quote(role)} matches only a group of that name; did you mean {guess}?"
            yield Problem((*where, "roles", index), message)
    for name, wanted in (when.requests or {}).items():
        for amount in (wanted.min, wanted.max):
            yield from unit_warnings((*where, "requests"), {name: amount})


def _growth_warnings(where: Location, rule: Rule) -> Iterator[Problem]:
    growing = rule.spec.grow_on_retry or {}
    yield from unit_warnings(where, {name: growth.max for name, growth in growing.items()})
    for name, growth in growing.items():
        if not growth.max.milli:
            yield Problem((*where, name, "max"), "is 0, so nothing grows; write the most that a task may get")
    if growing and rule.when and rule.when.attempt and (last := rule.when.attempt.max):
        message = (
            f"after attempt {last} the task falls back to its first size; stop growth with `max` instead"
        )
        yield Problem(where, message)


def always_meets(rule: Rule, other: Rule | None) -> bool:
    """Whether `rule` matches every pod that `other` does. None stands for any pod."""
    selector, gpu, when = (other.selector, other.gpu, other.when) if other else ((), None, None)
    return set(rule.selector) <= set(selector) and rule.gpu in (None, gpu) and rule.when in (None, when)
