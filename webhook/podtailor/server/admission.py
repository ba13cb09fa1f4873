"""Takes a review from its body to its answer: looks up what it needs, chooses where it runs, and reports it.

A review that looks small runs on the event loop, under a budget. One that looks costly, or overruns the
budget, runs in a worker process. Nothing is remembered about a namespace from one review to the next.
"""

import logging
import re
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

from podtailor.cluster.failures.attempts import TaskAttempt
from podtailor.engine.admit import Outcome
from podtailor.engine.budget import Budget, BudgetSpent
from podtailor.policy.catalog.catalog import Catalog
from podtailor.policy.catalog.settings import Settings
from podtailor.policy.problems import Problem, Reason
from podtailor.server import logs, metrics
from podtailor.server.answers import Answer, Refusals, Reviewer, ReviewSummary, Route
from podtailor.server.calls import SMALL_BYTES, Call, ShedCause
from podtailor.server.decision_log import exception_fields
from podtailor.server.fair_queue import FairQueue
from podtailor.server.live_reads import CacheMiss, LiveReads, ReadMissing
from podtailor.server.review import BadReview, Review
from podtailor.server.settings_transfer import SettingsForWorker

if TYPE_CHECKING:  # It imports the Kubernetes client.
    from podtailor.cluster.failures.watch import FailureWatch

log = logging.getLogger(__name__)

T = TypeVar("T")

# The CPU time that one decision may take on the event loop. An ordinary pod takes a fiftieth of it.
BUDGET_SECONDS = 0.02

# The engine can't check its budget while it compiles a policy or reads an annotation. So a review goes
# straight to a worker if its namespace's own policies, or its annotations, are longer than this.
SMALL_POLICY_BYTES = 64 * 2**10
SMALL_ANNOTATION_BYTES = 4 * 2**10

_ANNOTATION_VALUE = re.compile(rb'podtailor\.io/(?!applied")[\w-]+":\s*"([^"\\]*(?:\\.[^"\\]*)*)')
_YAML_ANCHOR = re.compile(rb"(?:&|\\u0026)[\w-]")  # Its aliases can expand a short text to a megabyte.


class Admission:
    """Answers the reviews of every route. Only the event loop calls it."""

    def __init__(
        self,
        catalog: Catalog,
        queue: FairQueue,
        refusals: Refusals,
        read_missing: ReadMissing | None = None,
        failures: "FailureWatch | None" = None,
    ) -> None:
        self.queue = queue
        self._catalog, self._failures = catalog, failures
        self._reviewers = {route: Reviewer(route, refusals, failures is not None) for route in Route}
        self._reads = LiveReads(read_missing) if read_missing else None

    async def answer(self, call: Call, route: Route) -> bytes:
        """Return the answer to a review. Raises BadReview, and Shed, for which `answer_shed` has one."""
        started = time.perf_counter()
        reviewer = self._reviewers[route]
        if len(call.body) <= SMALL_BYTES and route is not Route.VALIDATE:
            found = await self.queue.run_on_loop(call, reviewer.summarize)
        else:
            found, call.fallback = await self._run_in_worker(call, reviewer.summarize_with_fallback)
        answer = found if isinstance(found, Answer) else await self._decide_with_reads(call, reviewer, found)
        _report(route, answer, time.perf_counter() - started)
        return answer.body

    def answer_shed(self, call: Call, route: Route) -> bytes:
        """Report a call that was given up, and return its answer."""
        assert call.shed
        answer = call.fallback or self._reviewers[route].shed(_what_is_known(call))
        fields = {"uid": call.uid, "namespace": call.namespace, "route": route, "cause": call.shed}
        is_held = answer.decision_fields and answer.decision_fields.get("held")
        log.warning("review shed", extra=fields | ({"held": True} if is_held else {}))
        metrics.SHED[route, call.shed].inc()
        if answer.counts and call.shed is not ShedCause.CALLER_GONE:
            metrics.count_decision(route, answer.counts, time.monotonic() - call.arrived)
        return answer.body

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
        return await self._run(call, reviewer.fail, Problem((), failure, reason=Reason.READ))

    async def _decide(self, call: Call, reviewer: Reviewer, summary: ReviewSummary, note: str) -> Answer:
        try:
            settings = self._catalog.settings_for(summary.namespace, summary.outline)
        except Exception as error:
            return await self._run(call, reviewer.crash, exception_fields(error))
        if _looks_small(call.body, settings):
            try:
                return await self.queue.run_on_loop(call, _decide_within_budget, reviewer, settings, note)
            except BudgetSpent:
                pass  # Not in this block, where the exception would keep the parsed review alive.
        return await self._run_in_worker(
            call, reviewer.decide, SettingsForWorker(settings, summary.outline), note
        )

    async def _run(self, call: Call, function: Callable[..., T], *arguments: Any) -> T:
        """Run a function that costs no more than parsing the body, wherever the body may be parsed."""
        run = self.queue.run_on_loop if len(call.body) <= SMALL_BYTES else self._run_in_worker
        return await run(call, function, *arguments)

    async def _run_in_worker(self, call: Call, function: Callable[..., T], *arguments: Any) -> T:
        if not call.is_heavy:
            call.is_heavy = True
            metrics.HEAVY_REVIEWS.inc()
        return await self.queue.run_in_worker(call, function, *arguments)


def _looks_small(body: bytes | bytearray, settings: Settings) -> bool:
    """Return whether the engine will come to a check of its budget often enough to run on the event loop."""
    if len(body) > SMALL_BYTES or settings.own_size > SMALL_POLICY_BYTES:
        return False
    # Searching the body finds the annotations of a job's templates too, which mostly repeat each other.
    annotations = b" ".join({bytes(value) for value in _ANNOTATION_VALUE.findall(body)})
    return len(annotations) <= SMALL_ANNOTATION_BYTES and not _YAML_ANCHOR.search(annotations)


def _decide_within_budget(review: Review, reviewer: Reviewer, settings: Settings, note: str) -> Answer:
    return reviewer.decide(review, settings, note, Budget(BUDGET_SECONDS))


def _what_is_known(shed: Call) -> Review:
    """Return a shed call's review. Of a large one, only the uid and the namespace are left."""
    try:
        return shed.parse()
    except BadReview:
        return Review(shed.uid, "", "", shed.namespace, "", {}, False)


def _report(route: Route, answer: Answer, seconds: float) -> None:
    if answer.remark:
        level, message, fields = answer.remark
        log.log(level, message, extra=fields)
    if answer.counts and answer.decision_fields:
        metrics.count_decision(route, answer.counts, seconds)
        is_failure = answer.counts.outcome is Outcome.FAILED
        if log.isEnabledFor(logging.ERROR if is_failure else logging.INFO):
            answer.decision_fields["ms"] = round(seconds * 1000, 3)
            logs.write("error" if is_failure else "info", "decision", answer.decision_fields)
