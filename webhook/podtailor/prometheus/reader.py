"""Reads the runs of Flyte's tasks from Prometheus, some hours at a time, and says which series it lacks."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from math import ceil

from podtailor.history.savings import EndedRun
from podtailor.kube.quantity import MAX_INT64
from podtailor.policy.problems import listing
from podtailor.prometheus import queries
from podtailor.prometheus.client import CONNECTIONS, Prometheus, PrometheusError, QueryTooLargeError, Row
from podtailor.prometheus.pods import Answers, OpenPods, PodName, ScrapedPod
from podtailor.prometheus.queries import STEP_SECONDS, Query, Window

WINDOW_SECONDS = 6 * 3600
MIN_WINDOW_SECONDS = 20 * 60
# A window with more pods than this is split, which bounds the memory that its answers take.
MAX_WINDOW_PODS = 20_000
# A pod is closed after this long without a scrape, so a restart of Prometheus doesn't cut its run in two.
CLOSE_AFTER_SECONDS = 3600
# Prometheus's own rule for when a series has ended.
STALE_AFTER_SECONDS = 300

ALLOWLIST = f"pods=[{','.join(queries.POD_LABELS)}]"
HOW_TO_EXPORT_LABELS = f"""\
kube-state-metrics exports a pod's labels only if it is started with:
  --metric-labels-allowlist={ALLOWLIST}
In its Helm chart, add '{ALLOWLIST}' to metricLabelsAllowlist."""


class RunReader:
    """Reads the runs that ended in the last `seconds`, in one namespace or in all."""

    def __init__(self, prometheus: Prometheus, seconds: int, namespace: str | None = None) -> None:
        self._prometheus, self._namespace = prometheus, namespace
        self.now = int(prometheus.now())
        # It starts a step early, since pods that are seen in the first step are taken to be older.
        start = (self.now - seconds) // STEP_SECONDS * STEP_SECONDS - STEP_SECONDS
        end = ceil(self.now / STEP_SECONDS) * STEP_SECONDS
        self.windows = _split(Window(start, end), WINDOW_SECONDS)
        self.warnings: list[str] = []
        self.saw_asked_label = False
        self._open = OpenPods(start)
        self._answered: set[str] = set()  # the names of the queries that have had a result

    def runs(self, on_window: Callable[[], object] = lambda: None) -> Iterator[EndedRun]:
        """Yield each run. If a query fails or a series is missing, raise PrometheusError before the end."""
        with ThreadPoolExecutor(CONNECTIONS) as pool:
            try:
                for window in self.windows:
                    yield from self._read(window, pool)
                    on_window()
            finally:
                pool.shutdown(cancel_futures=True)
        yield from self._open.close(self._ended_by_now())
        self._check_series()

    def _read(self, window: Window, pool: ThreadPoolExecutor) -> Iterator[EndedRun]:
        can_split = window.seconds > MIN_WINDOW_SECONDS
        try:
            counts = self._count_pods(window, self._namespace)
            is_too_large = can_split and sum(counts.values()) > MAX_WINDOW_PODS
            if counts and not is_too_large:
                self._take(window, self._ask(window, queries.in_namespaces(counts), pool))
        except QueryTooLargeError:
            if not can_split:
                raise
            is_too_large = True
        if is_too_large:
            for half in _split(window, ceil(window.seconds / 2 / STEP_SECONDS) * STEP_SECONDS):
                yield from self._read(half, pool)
        quiet_since = window.end - CLOSE_AFTER_SECONDS
        yield from self._open.close(
            [name for name, pod in self._open.pods.items() if pod.last_step < quiet_since]
        )

    def _count_pods(self, window: Window, namespace: str | None) -> dict[str, float]:
        query = queries.count_task_pods(window, queries.in_namespaces([namespace] if namespace else []))
        return {labels.get("namespace", ""): count for labels, count in self._rows(query)}

    def _ask(self, window: Window, scope: str, pool: ThreadPoolExecutor) -> Answers:
        asked = queries.pod_queries(window, scope)
        if "reasons" not in self._answered:  # It only tells a missing series from a time without kills.
            asked["reasons"] = queries.count_reasons(window, scope)
        return dict(zip(asked, pool.map(self._rows, asked.values()), strict=True))

    def _rows(self, query: Query) -> list[Row]:
        """Run a query, and leave out what no use or size can be: NaN, infinite or negative."""
        return [row for row in self._prometheus.query(*query) if 0 <= row[1] < MAX_INT64]

    def _take(self, window: Window, answers: Answers) -> None:
        self._answered |= {name for name, rows in answers.items() if rows}
        self.saw_asked_label |= any(queries.EXPORTED_LABELS[-1] in labels for labels, _ in answers["labels"])
        self._open.add(window, answers)

    def _ended_by_now(self) -> list[PodName]:
        if not self._open.pods:
            return []
        scope = queries.in_namespaces({namespace for namespace, _ in self._open.pods})
        phases = {
            (labels.get("namespace"), labels.get("pod"), labels.get("phase"))
            for labels, _ in self._rows(queries.phases(scope, self.now))
        }

        def has_ended(name: PodName, pod: ScrapedPod) -> bool:
            if (*name, "Succeeded") in phases or (*name, "Failed") in phases:
                return True
            return (*name, "Running") not in phases and pod.last_step < self.now - STALE_AFTER_SECONDS

        return [name for name, pod in self._open.pods.items() if has_ended(name, pod)]

    def _check_series(self) -> None:
        url = self._prometheus.url
        if "labels" not in self._answered:
            self._explain_no_pods()
            return
        from_kubelets = (
            "Prometheus must scrape each kubelet's /metrics/cadvisor, with the labels namespace, pod and "
            "container. It must also scrape kube-state-metrics with `honor_labels: true`"
        )
        for name, series, fix in (
            ("peak", queries.WORKING_SET, from_kubelets),
            ("cpu_seconds", queries.CPU_SECONDS, "Check that no relabelling drops it from cAdvisor's series"),
            ("requests", queries.REQUESTS, "Check that kube-state-metrics exports it, and nothing drops it"),
        ):
            if name not in self._answered:
                raise PrometheusError(f"{url} has Flyte's pods, but no {series} for them.\n{fix}.")
        for name, series, effect in (
            ("limits", queries.LIMITS, "each pod was taken to have no limit"),
            ("owners", queries.OWNER, "only containers named `primary`, or as their pod, were counted"),
            ("reasons", queries.REASONS[0], "no kill for lack of memory could be seen"),
        ):
            if name not in self._answered:
                self.warnings.append(f"{url} has no {series} for Flyte's pods, so {effect}")

    def _explain_no_pods(self) -> None:
        """Warn if only the chosen namespace has no task pods. If none has, say how to export their labels."""
        for window in reversed(self.windows if self._namespace else ()):
            if others := self._count_pods(window, None):
                self.warnings.append(
                    f"no Flyte pod ran in {self._namespace}; some did in {listing(others, 5)}"
                )
                return
        raise PrometheusError(
            f"{self._prometheus.url} has no {queries.LABELS} for any Flyte pod.\n"
            f"{HOW_TO_EXPORT_LABELS}\n"
            "If that is set, check that Prometheus scrapes it, and that --since reaches back to a run."
        )


def _split(window: Window, seconds: int) -> list[Window]:
    return [Window(*ends) for ends in pairwise([*range(window.start, window.end, seconds), window.end])]
