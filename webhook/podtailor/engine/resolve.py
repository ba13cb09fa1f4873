"""Repeats the pass over a pod until it stops changing, so that a second admission has nothing left to do."""

from podtailor.engine.draft import Draft
from podtailor.engine.later_attempts import check_later_attempts
from podtailor.engine.pipeline import run_pass
from podtailor.engine.plan import Plan
from podtailor.engine.request import Request
from podtailor.engine.stability import needs_another_pass
from podtailor.policy.problems import Reason

# Real pods stop changing after two or three passes. This bound only turns a bug into an error.
MAX_PASSES = 8

_TRIGGERED = "rules' own labels, containers or GPUs change whether it matches; rules can't trigger rules"


def resolve(request: Request) -> tuple[Draft, Plan | None]:
    """Return the final draft, and the first pass's plan.

    Under an invalid policy the plan is None, and the draft holds only that policy's problems.
    """
    draft, plan = _run_passes(request)
    if draft.problems and plan and request.keeps_resources:
        return _without_annotations(draft)
    return draft, plan


def _without_annotations(denied: Draft) -> tuple[Draft, Plan | None]:
    """Resolve an operator's pod again without its annotations, and turn the denial into warnings.

    Its job already applied them. Flyte never hears of this pod's denial, so the task would only hang.
    """
    draft, plan = _run_passes(denied.request._replace(reads_annotations=False))
    draft.request = denied.request
    for problem in denied.problems:
        draft.warn(problem.source, problem.path, f"the pod keeps what its job was given: {problem.message}")
    return draft, plan


def _run_passes(request: Request) -> tuple[Draft, Plan | None]:
    first = last = Draft(request)
    if request.settings.faults:
        first.problems += request.settings.faults
        return first, None
    plan = last_plan = run_pass(first)
    if plan.annotations.retry_steps and not first.problems and not request.keeps_resources:
        check_later_attempts(first, plan)
    for _ in range(MAX_PASSES):
        if first.problems or not needs_another_pass(last, last_plan):
            return first, plan
        last = Draft(request._replace(pod=last.pod, whole_ledger=False))
        last_plan = run_pass(last)
        for name in sorted(rule.name for rule in set(plan.rules).symmetric_difference(last_plan.rules)):
            first.refuse(Reason.RULES, name, ("when",), _TRIGGERED)
        if not first.problems:
            first.absorb(last)
    first.refuse(Reason.CRASH, "", (), "the layers keep undoing each other; please report this pod")
    return first, plan
