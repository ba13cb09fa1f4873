"""The PromQL that reads task pods from cAdvisor's and kube-state-metrics' standard series.

Every query aggregates by pod or container, so that replicas and restarts of an exporter count once. None
joins two series: a join in PromQL fails whenever a pod has two sets of labels.
"""

import json
import re
from collections.abc import Collection
from typing import NamedTuple

from podtailor.policy.spec.profile import ASKED_LABEL, TASK_LABELS

WORKING_SET = "container_memory_working_set_bytes"
CPU_SECONDS = "container_cpu_usage_seconds_total"
LABELS = "kube_pod_labels"
OWNER = "kube_pod_owner"
REQUESTS = "kube_pod_container_resource_requests"
LIMITS = "kube_pod_container_resource_limits"
REASONS = "kube_pod_container_status_terminated_reason", "kube_pod_container_status_last_terminated_reason"

POD_LABELS = (*TASK_LABELS, ASKED_LABEL)
# The same labels, as kube-state-metrics names them.
EXPORTED_LABELS = tuple("label_" + re.sub(r"\W", "_", label) for label in POD_LABELS)
IS_TASK = ",".join(f'{label}!=""' for label in EXPORTED_LABELS[: len(TASK_LABELS)])

# When a container started and ended is known to within this. Halving it doubles the dearest queries' cost.
STEP_SECONDS = 120
# The two exporters are scraped apart, so kube-state-metrics is read this much beyond each end of a window.
OVERLAP_SECONDS = 600

_CONTAINER = "namespace,pod,container"


class Query(NamedTuple):
    promql: str
    at: int


class Window(NamedTuple):
    """A stretch of time, in Unix time. Both ends are multiples of STEP_SECONDS."""

    start: int
    end: int

    @property
    def seconds(self) -> int:
        return self.end - self.start

    def widened(self) -> "Window":
        return Window(self.start - OVERLAP_SECONDS, self.end + OVERLAP_SECONDS)

    def over(self, function: str, series: str) -> str:
        return f"{function}({series}[{self.seconds}s])"

    def step_of(self, function: str, at_each_step: str) -> str:
        """Return PromQL for the time of the first or the last step at which `at_each_step` has a value.

        `timestamp()` of the series itself would be exact, but it misses short pods, and is far slower.
        """
        return f"{function}(({at_each_step} * 0 + time())[{self.seconds - 1}s:{STEP_SECONDS}s])"


def in_namespaces(names: Collection[str]) -> str:
    """Return a label matcher for exactly these namespaces, or for all if none is given."""
    pattern = "|".join(map(re.escape, sorted(names))) or ".+"
    return f"namespace=~{json.dumps(pattern, ensure_ascii=False)}"


def count_task_pods(window: Window, scope: str) -> Query:
    """Count the task pods of each namespace."""
    wide = window.widened()
    return Query(
        f"count by (namespace) ({wide.over('max_over_time', f'{LABELS}{{{scope},{IS_TASK}}}')})", wide.end
    )


def pod_queries(window: Window, scope: str) -> dict[str, Query]:
    """Return the queries that describe a window's pods, by the name of what each one reads."""
    wide = window.widened()

    def described(series: str, by: str, matchers: str = "") -> Query:
        largest = wide.over("max_over_time", f"{series}{{{scope},{matchers}}}")
        return Query(f"max by ({by}) ({largest})", wide.end)

    # The series with no container is the whole pod's, and POD is its sandbox.
    memory, cpu = (f'{name}{{{scope},container!="",container!="POD"}}' for name in (WORKING_SET, CPU_SECONDS))
    is_scraped = f"count_over_time({memory}[{STEP_SECONDS}s])"
    killed = (f'{name}{{{scope},reason="OOMKilled"}}' for name in REASONS)
    kills = " or ".join(
        wide.step_of("min_over_time", f"(max_over_time({series}[{STEP_SECONDS}s]) > 0)") for series in killed
    )
    largest, smallest = f"max by ({_CONTAINER})", f"min by ({_CONTAINER})"
    cpu_seconds = (
        f"{largest} ({window.over('max_over_time', cpu)}) - {smallest} ({window.over('min_over_time', cpu)})"
    )
    return {
        "first_step": Query(f"{smallest} ({window.step_of('min_over_time', is_scraped)})", window.end),
        "last_step": Query(f"{largest} ({window.step_of('max_over_time', is_scraped)})", window.end),
        "peak": Query(f"{largest} ({window.over('max_over_time', memory)})", window.end),
        "cpu_seconds": Query(cpu_seconds, window.end),
        "cpu_slope": Query(f"{largest} ({window.over('deriv', cpu)})", window.end),
        "killed_step": Query(f"{smallest} ({kills})", wide.end),
        "labels": described(LABELS, f"namespace,pod,{','.join(EXPORTED_LABELS)}", IS_TASK),
        "owners": described(OWNER, "namespace,pod,owner_kind,owner_is_controller"),
        "requests": described(REQUESTS, f"{_CONTAINER},resource", 'resource!="ephemeral_storage"'),
        "limits": described(LIMITS, f"{_CONTAINER},resource", 'resource=~"cpu|memory"'),
    }


def count_reasons(window: Window, scope: str) -> Query:
    """Count the containers that are known to have ended for any reason."""
    wide = window.widened()
    counts = (f"count({wide.over('max_over_time', f'{name}{{{scope}}}')})" for name in REASONS)
    return Query(" or ".join(counts), wide.end)


def phases(scope: str, at: int) -> Query:
    """Read the phase of each pod that still exists."""
    return Query(f"max by (namespace,pod,phase) (kube_pod_status_phase{{{scope}}} == 1)", at)
