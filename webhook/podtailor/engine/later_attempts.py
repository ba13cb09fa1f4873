"""Checks the later steps of `on-retry` now, so that a mistake in one doesn't wait for the retry."""

from podtailor.engine.draft import Draft
from podtailor.engine.pipeline import run_pass
from podtailor.engine.plan import Plan
from podtailor.policy.annotations.keys import AMOUNT_KEYS
from podtailor.policy.attempts import attempt_of, with_attempt


def check_later_attempts(draft: Draft, plan: Plan) -> None:
    """Try the pod at each later attempt, and deny it now for any problem in that attempt's own step.

    A step with only plain amounts is skipped. Parsing has checked it, and a cap applies only when it is used.
    """
    present = attempt_of(draft.original)
    for attempt, step in enumerate(plan.annotations.retry_steps, 2):
        if attempt > present and step.sources.keys() - AMOUNT_KEYS:
            pod = with_attempt(draft.original, attempt)
            later = Draft(draft.request._replace(pod=pod, whole_ledger=False))
            run_pass(later)
            draft.problems += [
                problem for problem in later.problems if problem.source in step.sources.values()
            ]
            draft.missing_templates += later.missing_templates
