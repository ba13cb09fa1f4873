"""Turns a review into its answer. This is pure, so it runs alike on the event loop and in a worker."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from podtailor.cluster.failures.attempts import TaskAttempt, attempt_needing_note
from podtailor.engine.admit import admit
from podtailor.engine.budget import UNLIMITED, Budget, BudgetSpent
from podtailor.engine.decision import Decision, MalformedPod, Outcome
from podtailor.engine.patch import make_patch
from podtailor.engine.wording import as_message, as_warnings, one_line
from podtailor.kube.tree import Json, mapping_at, put, show_path
from podtailor.policy import held
from podtailor.policy.annotations.keys import FAILURES_PATH
from podtailor.policy.catalog.objects import POLICY_SPECS, read_policy
from podtailor.policy.catalog.settings import Settings
from podtailor.policy.problems import Problem, Reason
from podtailor.policy.spec.profile import TASK_LABELS
from podtailor.server.decision_counts import DecisionCounts, counts_of
from podtailor.server.decision_log import decision_fields, exception_fields
from podtailor.server.review import BadReview, Review, allowing, refusing

_CRASH = Problem((), "podtailor failed on this pod; its log has the cause", reason=Reason.CRASH)

# These failures are soon over, so the answer asks the Kubernetes client to retry in a second.
_BRIEF_FAILURES = (Reason.READ, Reason.OVERLOAD)

_MAX_LABEL_LENGTH = 253  # The API server refuses a value over 63 characters, but only after admission.


class Route(StrEnum):
    """The paths that take reviews."""

    MUTATE = "mutate"
    AUDIT = "audit"
    VALIDATE = "validate"
    REPLACE_HELD = "replace-held"


class Refusals(NamedTuple):
    """How a replica answers for an object that it doesn't admit."""

    denial_code: int = 403
    failure_code: int = 429
    holds: bool = False  # whether an object that can be held is held, rather than failed


class Answer(NamedTuple):
    """A review's answer, and what the replica should count and log for it."""

    body: bytes
    counts: DecisionCounts | None = None
    decision_fields: Json | None = None
    remark: tuple[int, str, Json] | None = None  # another log line: its level, message and fields
    missing_templates: Sequence[str] = ()  # a live read might find these, and so change the answer


class ReviewSummary(NamedTuple):
    """What the main process needs from a review to look up its settings and its failures note."""

    namespace: str
    outline: Json  # the object, with only the labels that choose its settings
    attempt: TaskAttempt | None  # of a pod that may need a failures note


@dataclass(frozen=True)
class Reviewer:
    """Answers the reviews of one route."""

    route: Route
    refusals: Refusals
    notes_failures: bool = False

    def summarize(self, review: Review) -> ReviewSummary | Answer:
        """Return what is needed to look up the review's settings, or its answer if it needs none."""
        if self.route is Route.VALIDATE:
            return _check_policy(review)
        operation = "DELETE" if self.route is Route.REPLACE_HELD else "CREATE"
        if review.operation != operation or not review.is_pod_or_job:
            return Answer(allowing(review.uid, _unmarking(review)))
        may_get_note = self.notes_failures and operation == "CREATE"
        attempt = attempt_needing_note(review.namespace, review.object) if may_get_note else None
        return ReviewSummary(review.namespace, _outline(review.object), attempt)

    def decide(
        self, review: Review, settings: Settings, note: str = "", budget: Budget = UNLIMITED
    ) -> Answer:
        """Ask the engine, which sees the object without Hold's marks and with its failures note.

        Raises BadReview and BudgetSpent.
        """
        obj = held.without_marks(review.object)
        if note:
            obj = put(obj, FAILURES_PATH, note)
        try:
            decision = admit(obj, settings, audit=self.route is Route.AUDIT, budget=budget)
        except MalformedPod as error:
            raise BadReview(str(error)) from None
        except BudgetSpent:
            raise
        except Exception as error:
            return self.crash(review, exception_fields(error))
        return self._answer(review, obj, decision, note)

    def crash(self, review: Review, exception: Json) -> Answer:
        """Return the answer after a bug in podtailor. `exception` is from `exception_fields`."""
        remark = logging.ERROR, "the engine failed", {"uid": review.uid, **exception}
        return self.fail(review, _CRASH)._replace(remark=remark)

    def shed(self, review: Review) -> Answer:
        """Return the answer to a review that was given up under load."""
        whose = f"namespace {review.namespace}" if review.namespace else "cluster-wide objects"
        message = f"podtailor has too much work queued for {whose}; try again"
        return self.fail(review, Problem((), message, reason=Reason.OVERLOAD))

    def fail(self, review: Review, problem: Problem) -> Answer:
        """Return the answer on a review that can't be decided, through no fault of its author."""
        obj = held.without_marks(review.object)
        return self._answer(review, obj, Decision.refusal(obj, [problem]))

    def _answer(self, review: Review, obj: Json, decision: Decision, note: str = "") -> Answer:
        """Return the answer that this route gives for a decision. `obj` is the object that the engine saw."""
        if self.route is Route.REPLACE_HELD:
            return Answer(_answer_delete(review, decision), missing_templates=decision.missing_templates)
        is_audit, is_held = self.route is Route.AUDIT, self._should_hold(review, decision)
        patch: list[Json] = []
        if is_held:
            patch = make_patch(review.object, held.with_cause(review.object, decision.message))
            body = allowing(review.uid, patch, as_warnings([f"held: {decision.message}"]))
        elif not decision.problems:
            patch = [*_patch_between(review.object, obj), *decision.patch]
            body = allowing(review.uid, patch, decision.warnings)
        elif is_audit:  # An audit never refuses a pod, even when podtailor itself fails.
            patch = _unmarking(review)
            body = allowing(review.uid, patch, as_warnings([f"audit: {decision.message}"]))
        else:
            body = self._refuse(review.uid, decision)
        if self.route is Route.VALIDATE:
            return Answer(body)
        fields = decision_fields(review, decision, len(patch), is_audit)
        if is_held:
            fields["held"] = True
        counts = counts_of(decision, note, review.is_dry_run)
        return Answer(body, counts, fields, missing_templates=decision.missing_templates)

    @property
    def holds(self) -> bool:
        """Whether this route leaves Hold's marks on an object that it can't decide on."""
        return self.refusals.holds and self.route is Route.MUTATE

    def _should_hold(self, review: Review, decision: Decision) -> bool:
        if not (decision.outcome is Outcome.FAILED and self.holds):
            return False
        try:
            return review.operation == "CREATE" and held.can_be_held(review.object)
        except (TypeError, AttributeError):  # No API server sends such owner references.
            return False

    def _refuse(self, uid: str, decision: Decision) -> bytes:
        if decision.outcome is Outcome.DENIED:
            return refusing(uid, self.refusals.denial_code, decision.message)
        code = self.refusals.failure_code
        is_brief = code == 429 and decision.problems[0].reason in _BRIEF_FAILURES
        return refusing(uid, code, decision.message, {"retryAfterSeconds": 1} if is_brief else None)


def _outline(obj: Json) -> Json:
    labels = mapping_at(obj, ("metadata", "labels"))
    kept = {key: labels[key][:_MAX_LABEL_LENGTH] for key in TASK_LABELS if isinstance(labels.get(key), str)}
    return {"metadata": {"labels": kept}}


def _unmarking(review: Review) -> list[Json]:
    """Return the patch that takes Hold's marks off a new object. On an update it would free a held one."""
    is_new = review.operation == "CREATE"
    return _patch_between(review.object, held.without_marks(review.object)) if is_new else []


def _patch_between(before: Json, after: Json) -> list[Json]:
    return [] if before is after else make_patch(before, after)


def _answer_delete(review: Review, decision: Decision) -> bytes:
    """Allow a held object's deletion only if its replacement would be allowed or denied, not held again."""
    if decision.outcome is Outcome.FAILED:
        return refusing(review.uid, 429, f"its replacement would be held too: {decision.message}")
    return allowing(review.uid)


def _check_policy(review: Review) -> Answer:
    if review.kind not in POLICY_SPECS or review.operation not in ("CREATE", "UPDATE"):
        return Answer(allowing(review.uid))
    policy = {"kind": review.kind, "metadata": {"name": review.name}, "spec": review.object.get("spec")}
    if not (problems := read_policy(policy).problems):
        return Answer(allowing(review.uid))
    message = as_message(problems)
    # kubectl prints a 422 from its causes, one field to a line.
    causes = [{"field": show_path(p.path), "message": one_line(p.message, 1024)} for p in problems]
    details = {"group": "podtailor.io", "kind": review.kind, "name": review.name, "causes": causes}
    remark = logging.INFO, "policy refused", {"kind": review.kind, "policy": review.name, "error": message}
    return Answer(refusing(review.uid, 422, message, details), remark=remark)
