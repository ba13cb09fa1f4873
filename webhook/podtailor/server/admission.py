"""Answers reviews: asks the engine, reads what the catalog lacks, and reports each decision."""

import logging
import time
from functools import partial
from typing import NamedTuple

from podtailor.engine.admit import Decision, MalformedPod, Outcome, admit
from podtailor.engine.wording import as_message, as_warnings, one_line
from podtailor.kube.tree import show_path
from podtailor.policy.catalog.catalog import Catalog
from podtailor.policy.catalog.objects import POLICY_SPECS, read_policy
from podtailor.policy.problems import Problem, Reason
from podtailor.server import metrics
from podtailor.server.calls import Call, ShedCause
from podtailor.server.decision_log import log_decision
from podtailor.server.fair_queue import FairQueue
from podtailor.server.live_reads import CacheMiss, LiveReads, ReadMissing
from podtailor.server.review import BadReview, Review, allowing, read_review, refusing

log = logging.getLogger(__name__)

_CRASH = Problem((), "podtailor failed on this pod; its log has the cause", reason=Reason.CRASH)

# These pass by themselves, so a Kubernetes client may try again within the same create.
_BRIEF_FAILURES = (Reason.READ, Reason.OVERLOAD)


class _Answer(NamedTuple):
    body: bytes
    review: Review
    decision: Decision | None = None  # None for an object that podtailor leaves alone
    crash: Exception | None = None


class Admission:
    """`mutate` and `validate` raise BadReview, and Shed, for which `shed` has the answer.

    What they give the queue may be interrupted and started again, so it neither logs nor counts.
    """

    def __init__(
        self,
        catalog: Catalog,
        read_missing: ReadMissing | None = None,
        denial_code: int = 403,
        failure_code: int = 429,
    ) -> None:
        self.queue = FairQueue(metrics.HEAVY_REVIEWS.inc)
        self._catalog, self._denial_code, self._failure_code = catalog, denial_code, failure_code
        self._reads = LiveReads(read_missing) if read_missing else None

    async def mutate(self, call: Call, audit: bool = False) -> bytes:
        started = time.perf_counter()
        result = await self.queue.run(call, partial(self._decide, call, audit))
        while isinstance(result, CacheMiss):  # at most twice: the namespace, and then templates
            assert self._reads
            async with self.queue.waiting(call):
                failure = await self._reads.read(result)
            result = await self.queue.run(call, partial(self._decide, call, audit, result, failure))
        if result.crash:
            log.error("the engine failed", extra={"uid": call.uid}, exc_info=result.crash)
        if result.decision:
            seconds = time.perf_counter() - started
            metrics.count_decision("audit" if audit else "mutate", result.decision, seconds)
            log_decision(result.review, result.decision, audit, seconds)
        return result.body

    async def validate(self, call: Call) -> bytes:
        answer, refusal = await self.queue.run(call, partial(_check_policy, call))
        if refusal:
            log.info("policy refused", extra=refusal)
        return answer

    def shed(self, call: Call, route: str) -> bytes:
        """Reports a call that was given up, and returns its answer."""
        assert call.shed
        metrics.SHED[route, call.shed].inc()
        log.warning(
            "review shed",
            extra={"uid": call.uid, "namespace": call.namespace, "route": route, "cause": call.shed},
        )
        whose = f"namespace {call.namespace}" if call.namespace else "cluster-wide objects"
        message = f"podtailor has too much work queued for {whose}; try again"
        decision = Decision.refusal({}, [Problem((), message, reason=Reason.OVERLOAD)])
        if route != "validate" and call.shed is not ShedCause.CALLER_GONE:
            metrics.count_decision(route, decision, time.monotonic() - call.arrived)
        return self._encode(call.uid, decision, route == "audit")

    def _decide(
        self, call: Call, audit: bool, read: CacheMiss | None = None, read_failure: str | None = None
    ) -> _Answer | CacheMiss:
        """The answer, or what must be read first. `read` is the last thing that was."""
        review, crash = read_review(call.body), None
        if not review.is_creation:
            return _Answer(allowing(review.uid), review)
        if self._reads and not read and not self._catalog.knows_namespace(review.namespace):
            return CacheMiss(review.namespace)
        try:
            if read_failure:
                decision = Decision.refusal(review.object, [Problem((), read_failure, reason=Reason.READ)])
            else:
                decision = admit(review.object, self._catalog.settings(review.namespace), audit=audit)
        except MalformedPod as error:
            raise BadReview(str(error)) from None
        except Exception as error:
            decision, crash = Decision.refusal(review.object, [_CRASH]), error
        if decision.missing_templates and self._reads and not (read and read.templates):
            return CacheMiss(review.namespace, tuple(decision.missing_templates))
        return _Answer(self._encode(review.uid, decision, audit), review, decision, crash)

    def _encode(self, uid: str, decision: Decision, audit: bool) -> bytes:
        if not decision.problems:
            return allowing(uid, decision.patch, decision.warnings)
        if audit:  # which must never be the outage
            return allowing(uid, warnings=as_warnings([f"audit: {decision.message}"]))
        if decision.outcome is Outcome.DENIED:
            return refusing(uid, self._denial_code, decision.message)
        is_brief = self._failure_code == 429 and decision.problems[0].reason in _BRIEF_FAILURES
        details = {"retryAfterSeconds": 1} if is_brief else None
        return refusing(uid, self._failure_code, decision.message, details)


def _check_policy(call: Call) -> tuple[bytes, dict[str, str] | None]:
    """The answer, and the fields to log if it is a refusal."""
    review = read_review(call.body)
    if review.kind not in POLICY_SPECS or review.operation not in ("CREATE", "UPDATE"):
        return allowing(review.uid), None
    policy = {"kind": review.kind, "metadata": {"name": review.name}, "spec": review.object.get("spec")}
    if not (problems := read_policy(policy).problems):
        return allowing(review.uid), None
    message = as_message(problems)
    # kubectl prints a 422 from its causes, one field to a line.
    causes = [{"field": show_path(p.path), "message": one_line(p.message, 1024)} for p in problems]
    details = {"group": "podtailor.io", "kind": review.kind, "name": review.name, "causes": causes}
    logged = {"kind": review.kind, "policy": review.name, "error": message}
    return refusing(review.uid, 422, message, details), logged
