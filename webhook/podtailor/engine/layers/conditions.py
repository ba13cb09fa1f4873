"""A rule's conditions beyond `podSelector` and `gpu`."""

from collections.abc import Iterable

from podtailor.engine.draft import Draft
from podtailor.engine.layers.preview import preview
from podtailor.engine.plan import Plan
from podtailor.kube.resources import amounts
from podtailor.policy import flyte
from podtailor.policy.attempts import attempt_of, task_container
from podtailor.policy.catalog.objects import Rule
from podtailor.policy.globs import matches_any
from podtailor.policy.lazy import lazy
from podtailor.policy.spec.rule_models import When


class _Subject:
    """What conditions ask of a pod, each worked out at most once."""

    def __init__(self, draft: Draft, plan: Plan) -> None:
        self._draft, self._plan = draft, plan

    @lazy
    def _task_names(self) -> set[str]:
        return flyte.task_names(self._draft.original, task_container(self._draft.original))

    @lazy
    def _attempt(self) -> int:
        return attempt_of(self._draft.original)

    def meets(self, when: When) -> bool:
        return (
            (not when.namespaces or matches_any(self._draft.settings.namespace, when.namespaces))
            and (not when.tasks or _any_matches(self._task_names, when.tasks))
            and (not when.accelerators or _any_matches(self._plan.accelerators, when.accelerators))
            and (not when.roles or any(name in when.roles for name in self._draft.request.role.names))
            and (not when.attempt or when.attempt.holds(self._attempt))
        )


def _any_matches(names: Iterable[str], globs: list[str]) -> bool:
    return any(matches_any(name, globs) for name in names)


def matching_pod(draft: Draft, plan: Plan, rules: list[Rule]) -> list[Rule]:
    """The rules whose conditions match, `requests` aside."""
    subject = _Subject(draft, plan)
    return [rule for rule in rules if not rule.when or subject.meets(rule.when)]


def matching_requests(draft: Draft, plan: Plan, rules: list[Rule]) -> list[Rule]:
    """The rules whose `requests`, if any, match the primary's as the plan's layers leave them."""
    primary = preview(draft, plan, plan.layers).current(plan.primary) if plan.primary else None
    # The API server copies a limit to a missing request.
    held = {**amounts(primary, "limits"), **amounts(primary, "requests")} if primary else {}
    proper_name = draft.settings.gpu.proper_name

    def holds(when: When) -> bool:
        ranges = (when.requests or {}).items()
        return all(primary and wanted.holds(held.get(proper_name(name), 0)) for name, wanted in ranges)

    return [rule for rule in rules if not rule.when or holds(rule.when)]
