"""Prometheus metrics. Every label takes its values from a closed set, never from a pod or a namespace."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import product

from prometheus_client import REGISTRY, Counter, Gauge, Histogram, disable_created_metrics
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from podtailor.engine.decision import NOT_THE_AUTHORS_FAULT, Outcome
from podtailor.engine.ledger import Repair
from podtailor.kube.failures import Cause
from podtailor.kube.jobs import JOB_KINDS
from podtailor.policy.problems import Reason
from podtailor.server.answers import Route
from podtailor.server.calls import ShedCause
from podtailor.server.decision_counts import NO_REASON, DecisionCounts

disable_created_metrics()  # type: ignore[no-untyped-call]

Series = tuple[str, ...]  # a value for each label

_ENDINGS = (
    (Outcome.ALLOWED, NO_REASON),
    (Outcome.PATCHED, NO_REASON),
    *((Outcome.FAILED if reason in NOT_THE_AUTHORS_FAULT else Outcome.DENIED, reason) for reason in Reason),
)


def _counters(name: str, meaning: str, labels: str, series: Iterable[Series]) -> dict[Series, Counter]:
    """Return a new counter's series, by label values. Each starts at zero, which `increase()` needs."""
    counter = Counter(name, meaning, labels.split())
    return {values: counter.labels(*values) for values in series}


_DECISIONS = _counters(
    "podtailor_decisions",
    "Pods and jobs decided on.",
    "route outcome reason",
    [(route, *ending) for route in (Route.MUTATE, Route.AUDIT) for ending in _ENDINGS],
)
_JOB_ROLES = _counters(
    "podtailor_job_roles",
    "Pod templates of jobs decided on.",
    "kind role outcome",
    [(row.kind, role.name, outcome) for row in JOB_KINDS for role in row.roles for outcome in Outcome],
)
_REPAIRS = _counters("podtailor_repairs", "Pods given a built-in repair.", "kind", product(Repair))
_FINDINGS = _counters(
    "podtailor_audit_findings", "What audits would have done.", "would", [("change",), ("deny",)]
)
_RETRIES = _counters(
    "podtailor_retries",
    "Pods given a failures note, by why the pod before them ended.",
    "cause",
    product(Cause),
)
_SIZED = {
    resource: _counters(
        f"podtailor_sized_{resource}_{unit}",
        f"The {resource} requests of pods that a sizeFromHistory rule matched.",
        "request",
        [("asked",), ("granted",)],
    )
    for resource, unit in (("memory", "bytes"), ("cpu", "cores"))
}
_DURATION = Histogram(
    "podtailor_decision_duration_seconds",
    "From a review's last byte to its answer.",
    # These span an ordinary decision, a live read, and the API server's time-out.
    buckets=(0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1, 2.5, 10),
)
SHED = _counters(
    "podtailor_shed_reviews",
    "Reviews given up before their answer was ready.",
    "route cause",
    product(Route, ShedCause),
)
HEAVY_REVIEWS = Counter("podtailor_heavy_reviews", "Reviews that were sent to a worker process.")
QUEUED_BYTES = Gauge("podtailor_queued_bytes", "Bytes of the reviews that are waiting or arriving.")
LOG_LINES_DROPPED = Counter("podtailor_log_lines_dropped", "Log lines that standard error did not take.")


def count_decision(route: Route, counts: DecisionCounts, seconds: float) -> None:
    _DECISIONS[route, counts.outcome, counts.reason].inc()
    for repair in counts.repairs:
        _REPAIRS[repair,].inc()
    for finding in counts.findings:
        _FINDINGS[finding,].inc()
    for role in counts.roles:
        _JOB_ROLES[role].inc()
    if counts.retry_cause:
        _RETRIES[counts.retry_cause,].inc()
    for resource, (asked, granted) in counts.sized.items():
        _SIZED[resource]["asked",].inc(max(asked, 0))  # A negative request is refused only after admission.
        _SIZED[resource]["granted",].inc(max(granted, 0))
    _DURATION.observe(seconds)


class StateGauge(Collector):
    """A gauge with one label. At each scrape it calls `read`, which gives its value for each label value."""

    def __init__(self, name: str, meaning: str, label: str, zeros: Iterable[str] = ()) -> None:
        self.read: Callable[[], Mapping[str, float]] = dict
        self._zeros = dict.fromkeys(zeros, 0.0)  # series that exist even if `read` leaves them out
        self._name, self._meaning, self._label = name, meaning, label
        REGISTRY.register(self)

    def collect(self) -> Iterator[Metric]:
        metric = GaugeMetricFamily(self._name, self._meaning, labels=(self._label,))
        for key, value in {**self._zeros, **self.read()}.items():
            metric.add_metric((key,), value)
        yield metric


INVALID_POLICIES = StateGauge("podtailor_invalid_policies", "Policies and PodTemplates with faults.", "kind")
CERTIFICATE_EXPIRY = StateGauge(
    "podtailor_certificate_expiry_timestamp_seconds", "When each certificate in use expires.", "certificate"
)
WATCH_AGE = StateGauge(
    "podtailor_watch_age_seconds", "Time since a watch heard from the API server.", "watch"
)
HELD_OBJECTS = StateGauge(
    "podtailor_held_objects",
    "Pods and jobs that wait to be replaced.",
    "kind",
    ["Pod", *(row.kind for row in JOB_KINDS)],
)
