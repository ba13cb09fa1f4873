"""Decides whether a pod meets a rule's `when`. Each condition is one row of CONDITIONS."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from podtailor.engine import gpus
from podtailor.engine.draft import Draft
from podtailor.engine.layers.preview import preview
from podtailor.engine.layers.substitution import author_labels
from podtailor.engine.plan import Plan
from podtailor.kube.failures import Cause
from podtailor.kube.resources import amounts
from podtailor.kube.selectors import selects
from podtailor.policy import flyte
from podtailor.policy.attempts import attempt_of, failure_counts, task_container
from podtailor.policy.catalog.objects import CompiledRule
from podtailor.policy.globs import matches_any
from podtailor.policy.lazy import lazy
from podtailor.policy.spec.rule_models import AmountRange


class PodFacts:
    """What conditions ask about a pod, under the layers that the plan has so far. Each is worked out once."""

    def __init__(self, draft: Draft, plan: Plan) -> None:
        self.draft, self.plan = draft, plan

    @lazy
    def labels(self) -> dict[str, str]:
        return author_labels(self.draft, self.plan.layers)

    @lazy
    def has_gpu(self) -> bool:
        return gpus.has_gpu(self.draft, self.plan)

    @lazy
    def task_names(self) -> set[str]:
        return flyte.task_names(self.draft.original, task_container(self.draft.original))

    @lazy
    def attempt(self) -> int:
        return attempt_of(self.draft.original)

    @lazy
    def failures(self) -> Counter[Cause]:
        return failure_counts(self.draft.original)

    @lazy
    def requests(self) -> dict[str, int]:
        """The primary's requests, in thousandths. The API server copies a limit to a missing request."""
        primary = preview(self.draft, self.plan, self.plan.layers).current(self.plan.primary)
        return {**amounts(primary, "limits"), **amounts(primary, "requests")}


def _any_matches(names: Iterable[str], globs: list[str]) -> bool:
    return any(matches_any(name, globs) for name in names)


def _requests_within(pod: PodFacts, ranges: Mapping[str, AmountRange]) -> bool:
    proper_name = pod.draft.settings.gpu.proper_name
    return pod.plan.primary is not None and all(
        wanted.holds(pod.requests.get(proper_name(name), 0)) for name, wanted in ranges.items()
    )


# For each field of `When`: whether the pod meets the value that a rule gives it.
CONDITIONS: dict[str, Callable[[PodFacts, Any], bool]] = {
    "pod_selector": lambda pod, selector: selects(selector, pod.labels),
    "gpu": lambda pod, wanted: pod.has_gpu is wanted,
    "namespaces": lambda pod, globs: matches_any(pod.draft.settings.namespace, globs),
    "tasks": lambda pod, globs: _any_matches(pod.task_names, globs),
    "accelerators": lambda pod, globs: _any_matches(pod.plan.accelerators, globs),
    "roles": lambda pod, roles: any(name in roles for name in pod.draft.request.role.names),
    "attempt": lambda pod, attempts: attempts.holds(pod.attempt),
    "failures": lambda pod, ranges: all(each.holds(pod.failures[cause]) for cause, each in ranges.items()),
    "requests": _requests_within,
}


def matching(
    draft: Draft, plan: Plan, rules: Iterable[CompiledRule], *, on_requests: bool
) -> list[CompiledRule]:
    """Return the rules that the pod meets, judging either `when.requests` alone or all other conditions."""
    pod, met = PodFacts(draft, plan), []
    for rule in rules:
        draft.budget.check()
        for name, wanted in rule.spec.conditions:
            if (name == "requests") is on_requests:
                plan.conditions.add(name)
                if not CONDITIONS[name](pod, wanted):
                    break
        else:
            met.append(rule)
    return met
