"""Takes a review from its body to its answer: looks up what it needs, chooses where it runs, and reports it.

A review that looks small runs on the event loop, under a budget. One that looks costly, or overruns the
budget, runs in a worker process. Nothing is remembered about a namespace from one review to the next.
"""

import logging
import time
from collections.abc import Callable
from http import HTTPStatus
from typing import Any, TypeVar

from podtailor.cluster.failures.attempts import TaskAttempt
from podtailor.cluster.failures.watch import FailureWatch
from podtailor.engine.budget import Budget, BudgetSpent
from podtailor.engine.decision import Outcome
from podtailor.policy.catalog.catalog import Catalog
from podtailor.policy.catalog.settings import Settings
from podtailor.policy.problems import Problem, Reason
from podtailor.server import logs, metrics
from podtailor.server.answers import Answer, Refusals, Reviewer, ReviewSummary, Route
from podtailor.server.calls import SMALL_BYTES, Call, Shed, ShedCause
from podtailor.server.decision_log import exception_fields
from podtailor.server.fair_queue import FairQueue
from podtailor.server.live_reads import CacheMiss, LiveReads, ReadMissing
from podtailor.server.review import BadReview, Review
from podtailor.server.settings_transfer import SettingsForWorker

log = logging.getLogger(__name__)

T = TypeVar("T")

# The CPU time that one decision may take on the event loop. An ordinary pod takes a fiftieth of it.
BUDGET_SECONDS = 0.02

# The engine can't check its budget while it compiles a policy. So a review goes straight to a worker if its
# namespace's own policies are longer than this.
SMALL_POLICY_BYTES = 64 * 2**10


class Admission:
    """Answers the reviews of every route. Only the event loop calls it."""

    def __init__(
        self,
        catalog: Catalog,
        queue: FairQueue,
        refusals: Refusals,
        read_missing: ReadMissing | None = None,
        failures: FailureWatch | None = None,
    ) -> None:
        self.queue = queue
        self._catalog, self._failures = catalog, failures
        self._reviewers = {route: Reviewer(route, refusals, failures is not None) for route in Route}
        self._reads = LiveReads(read_missing) if read_missing else None

    async def answer(self, call: Call, route: Route) -> bytes:
        """Return the answer to a review. Raises BadReview, or Shed: then call `answer_shed`."""
        started = time.perf_counter()
        reviewer = self._reviewers[route]
        run = self._run_in_worker if route is Route.VALIDATE else self._run_by_size
        found = await run(call, reviewer.summarize)
        answer = found if isinstance(found, Answer) else await self._decide_with_reads(call, reviewer, found)
        _report(route, answer, time.perf_counter() - started)
        return answer.body

    def answer_shed(self, call: Call, route: Route) -> tuple[HTTPStatus, bytes]:
        """Log and count a call that was given up, and return its HTTP status and its answer."""
        assert call.shed
        reviewer = self._reviewers[route]
        try:
            answer = reviewer.shed(call.parse())
            status, is_held = HTTPStatus.OK, "held" in (answer.decision_fields or ())
        except BadReview:  # Only the start of a large body is left, so its owner and its gates are unknown.
            answer = reviewer.shed(Review(call.uid, "", "", call.namespace, "", {}, False))
            # Under Hold the webhook fails open. After an HTTP error the marks stay on, as in an outage.
            is_held = reviewer.holds and call.has_held_label
            status = HTTPStatus.SERVICE_UNAVAILABLE if is_held else HTTPStatus.OK
        fields = {"uid": call.uid, "namespace": call.namespace, "route": route, "cause": call.shed}
        log.warning("review shed", extra=fields | ({"held": True} if is_held else {}))
        metrics.SHED[route, call.shed].inc()
        if answer.counts and call.shed is not ShedCause.CALLER_GONE:
            metrics.count_decision(route, answer.counts, time.monotonic() - call.arrived)
        return status, answer.body

    async def _decide_with_reads(self, call: Call, reviewer: Reviewer, summary: ReviewSummary) -> Answer:
        """Decide, after asking the API server for a namespace or templates that the catalog lacks."""
        note = await self._failures_note(call, summary.attempt) if summary.attempt else ""
        if self._reads is None:
            return await self._decide(call, reviewer, summary, note)
        if not self._catalog.knows_namespace(summary.namespace) and (
            failed := await self._read(call, reviewer, CacheMiss(summary.namespace))
        ):
            return failed
        answer = await self._decide(call, reviewer, summary, note)
        if not answer.missing_templates:
            return answer
        miss = CacheMiss(summary.namespace, tuple(answer.missing_templates))
        return await self._read(call, reviewer, miss) or await self._decide(call, reviewer, summary, note)

    async def _failures_note(self, call: Call, attempt: TaskAttempt) -> str:
        """Return the causes of a task's earlier failures, waiting briefly if the watch is behind."""
        assert self._failures
        if (note := self._failures.known_note(attempt)) is not None:
            return note
        async with self.queue.waiting(call):
            return await self._failures.note(attempt)

    async def _read(self, call: Call, reviewer: Reviewer, miss: CacheMiss) -> Answer | None:
        """Read what is missing into the catalog. Return the review's answer if that fails."""
        assert self._reads
        async with self.queue.waiting(call):
            failure = await self._reads.read(miss)
        if failure is None:
            return None
        return await self._run_by_size(call, reviewer.fail, Problem((), failure, reason=Reason.READ))

    async def _decide(self, call: Call, reviewer: Reviewer, summary: ReviewSummary, note: str) -> Answer:
        try:
            found = await self.queue.run_on_loop(call, self._decide_if_small, call, reviewer, summary, note)
        except (BadReview, Shed):
            raise
        except Exception as error:
            return await self._run_by_size(call, reviewer.crash, exception_fields(error))
        if isinstance(found, Answer):
            return found
        settings = SettingsForWorker(found, summary.outline)
        return await self._run_in_worker(call, reviewer.decide, settings, note)

    def _decide_if_small(
        self, call: Call, reviewer: Reviewer, summary: ReviewSummary, note: str
    ) -> Answer | Settings:
        """Return the answer, or the review's settings if a worker must decide."""
        settings = self._catalog.settings_for(summary.namespace, summary.outline)
        if len(call.body) > SMALL_BYTES or settings.own_size > SMALL_POLICY_BYTES:
            return settings
        try:
            return reviewer.decide(call.parse(), settings, note, Budget(BUDGET_SECONDS))
        except BudgetSpent:
            return settings

    async def _run_by_size(self, call: Call, function: Callable[..., T], *arguments: Any) -> T:
        """Return `function(review, *arguments)`, which is cheap. A worker parses a large body."""
        if len(call.body) > SMALL_BYTES:
            return await self._run_in_worker(call, function, *arguments)
        return await self.queue.run_on_loop(call, lambda: function(call.parse(), *arguments))

    async def _run_in_worker(self, call: Call, function: Callable[..., T], *arguments: Any) -> T:
        if not call.is_heavy:
            call.is_heavy = True
            metrics.HEAVY_REVIEWS.inc()
        return await self.queue.run_in_worker(call, function, *arguments)


def _report(route: Route, answer: Answer, seconds: float) -> None:
    if answer.remark:
        level, message, fields = answer.remark
        log.log(level, message, extra=fields)
    if answer.counts and answer.decision_fields:
        metrics.count_decision(route, answer.counts, seconds)
        is_failure = answer.counts.outcome is Outcome.FAILED
        if log.isEnabledFor(logging.ERROR if is_failure else logging.INFO):
            answer.decision_fields["ms"] = round(seconds * 1_000_000) / 1000
            logs.write("error" if is_failure else "info", "decision", answer.decision_fields)
