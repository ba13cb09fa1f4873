"""Warns of what is legal in a rule, but almost certainly a mistake."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from podtailor.kube.failures import MAX_CAUSES, Cause
from podtailor.kube.jobs import JOB_KINDS
from podtailor.kube.names import quote
from podtailor.kube.pod_sets import TASK
from podtailor.kube.selectors import Selector, satisfiable, selects
from podtailor.kube.tree import Location
from podtailor.lint.fragments import unit_warnings
from podtailor.policy.catalog.objects import CompiledRule, Policy
from podtailor.policy.fragments.fragment import Fragment
from podtailor.policy.fragments.substitution import Substitutable, labels_of
from podtailor.policy.globs import example_of, matches
from podtailor.policy.problems import Problem, nearest, suggest
from podtailor.policy.spec.rule_models import CountRange, When

_NAMESPACE_GLOB = re.compile(r"[-a-z0-9*?!\[\]]+")
_LABEL_GLOB = re.compile(r"[-_.a-zA-Z0-9*?!\[\]]+")
_SHORTAGES = {"memory": Cause.OUT_OF_MEMORY, "ephemeral-storage": Cause.OUT_OF_DISK}
_ACTIONS = "defaults, override, enforce, growOnRetry or sizeFromHistory"
_ALWAYS = When.model_validate({})
_ROLES = frozenset({TASK, *(role.name for kind in JOB_KINDS for role in kind.roles)})


def rule_warnings(policy: Policy, accelerators: Collection[str] | None) -> Iterator[Problem]:
    seen = set()
    for index, rule in enumerate(policy.rules):
        where, spec, when = ("spec", "rules", index), rule.spec, rule.spec.when or _ALWAYS
        if spec.name in seen:
            message = f"{spec.name} is a duplicate; both rules apply, and messages can't tell them apart"
            yield Problem((*where, "name"), message)
        seen.add(spec.name)
        is_sizing = spec.grow_on_retry or spec.size_from_history
        if not is_sizing and all(fragment == Fragment() for _, fragment in spec.fragments()):
            yield Problem(where, f"{spec.name} does nothing; give it {_ACTIONS}")
        if not satisfiable(when.pod_selector):
            yield Problem((*where, "when", "podSelector"), "contradicts itself, so it selects nothing")
        else:
            yield from _self_triggers(where, rule, when.pod_selector)
        yield from _condition_warnings((*where, "when"), when, accelerators)
        yield from _history_warnings((*where, "sizeFromHistory"), rule)
        yield from _growth_warnings((*where, "growOnRetry"), rule)


def glob_warnings(where: Location, globs: list[str] | None) -> Iterator[Problem]:
    """Warn of globs that can match nothing. `where` ends in `namespaces`, `projects` or `domains`."""
    what = str(where[-1]).removesuffix("s")
    pattern, kind = (_NAMESPACE_GLOB, "lower-case name") if what == "namespace" else (_LABEL_GLOB, "name")
    for index, glob in enumerate(globs or ()):
        if not pattern.fullmatch(glob) or len(example_of(glob)) > 63:
            message = f"{quote(glob)} can match no {what}; write one {kind} or glob in each entry"
            yield Problem((*where, index), message)


def _self_triggers(where: Location, rule: CompiledRule, selector: Selector) -> Iterator[Problem]:
    """Yield each label that the rule sets, and that makes its own podSelector stop matching."""
    for part, fragment in rule.spec.fragments():
        for key, value in labels_of(fragment).items():
            asked = [requirement for requirement in selector if requirement.key == key]
            always_wins = part != "defaults" or any(each.operator == "DoesNotExist" for each in asked)
            if always_wins and not isinstance(value, Substitutable) and not selects(asked, {key: value}):
                message = (
                    "stops the rule's own podSelector from matching, so its pods are denied; drop one of them"
                )
                yield Problem((*where, part, "metadata", "labels", key), message)


def _condition_warnings(
    where: Location, when: When, accelerators: Collection[str] | None
) -> Iterator[Problem]:
    yield from glob_warnings((*where, "namespaces"), when.namespaces)
    yield from _failure_warnings((*where, "failures"), when.failures or {})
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


def _failure_warnings(where: Location, ranges: Mapping[Any, CountRange]) -> Iterator[Problem]:
    for cause, wanted in ranges.items():
        if not wanted.min and wanted.max is None:
            yield Problem((*where, cause), "matches every pod, since any count is at least 0; write `min: 1`")
    if sum(wanted.min or 0 for cause, wanted in ranges.items() if cause != Cause.UNKNOWN) > MAX_CAUSES:
        yield Problem(where, f"never matches, since only the last {MAX_CAUSES} failures keep their cause")


def _growth_warnings(where: Location, rule: CompiledRule) -> Iterator[Problem]:
    growing, when = rule.spec.grow_on_retry or {}, rule.spec.when
    yield from unit_warnings(where, {name: growth.max for name, growth in growing.items()})
    for name, growth in growing.items():
        if not growth.max.milli:
            yield Problem((*where, name, "max"), "is 0, so nothing grows; write the most that a task may get")
        if growth.after and (message := _after_warning(name, growth.after)):
            yield Problem((*where, name, "after"), message)
    if growing and when and when.attempt and (last := when.attempt.max):
        message = (
            f"after attempt {last} the task falls back to its first size; stop growth with `max` instead"
        )
        yield Problem(where, message)


def _after_warning(resource: str, causes: Sequence[str]) -> str | None:
    if len(set(causes)) < len(causes):
        return "lists a cause twice, which doesn't make it count twice; keep one"
    if set(causes) == {Cause.UNKNOWN}:
        return "lists only Unknown, so a failure whose cause was seen grows nothing; add a cause"
    helped = _SHORTAGES.get(resource)
    if (
        helped
        and helped not in causes
        and (other := next((c for c in _SHORTAGES.values() if c in causes), None))
    ):
        return f"more {resource} doesn't help after {other}; did you mean {helped}?"
    return None


def _history_warnings(where: Location, rule: CompiledRule) -> Iterator[Problem]:
    if not (history := rule.spec.size_from_history):
        return
    when = rule.spec.when or _ALWAYS
    if history.memory:
        yield from unit_warnings(where, {"memory": history.memory.max})
        if not history.memory.max.milli:
            yield Problem(
                (*where, "memory", "max"), "is 0; write the most that a task's memory may be raised to"
            )
    if when.roles and TASK not in when.roles:
        yield Problem(where, f"has no effect, since it sizes only plain task pods; add {TASK} to when.roles")
    is_retry = when.attempt and (when.attempt.min or 1) > 1
    has_failed = any(wanted.min for wanted in (when.failures or {}).values())
    if not history.memory and (when.gpu or is_retry or has_failed):
        yield Problem(where, "has no effect, since cpu is never lowered on a retry or on a pod with a GPU")


def unwatched_warnings(policy: Policy) -> Iterator[Problem]:
    """Yield a warning for each field that needs the failure watch."""
    why = "the installation doesn't have `watchFailures: true`, so every failure's cause is Unknown"
    for index, rule in enumerate(policy.rules):
        if rule.spec.when and rule.spec.when.failures:
            yield Problem(
                ("spec", "rules", index, "when", "failures"), f"{why}, and counts as no other cause"
            )
        for name, growth in (rule.spec.grow_on_retry or {}).items():
            if growth.after:
                yield Problem(
                    ("spec", "rules", index, "growOnRetry", name, "after"), f"{why}, and every retry grows"
                )


def always_meets(rule: CompiledRule, other: CompiledRule | None) -> bool:
    """Return whether `rule` matches every pod that `other` does. None stands for all pods."""
    own, theirs = dict(rule.spec.conditions), dict(other.spec.conditions if other else ())
    has_selector = set(own.pop("pod_selector", ())) <= set(theirs.get("pod_selector", ()))
    return has_selector and all(theirs.get(name) == value for name, value in own.items())
