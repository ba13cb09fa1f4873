"""Joins the answers about each task pod, window by window, and makes a run of it once it has ended."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from math import inf

from podtailor.history.runs import Run, SizedTask
from podtailor.history.savings import EndedRun, Reservation
from podtailor.policy.spec.profile import Asked
from podtailor.prometheus.client import Row
from podtailor.prometheus.queries import EXPORTED_LABELS, STEP_SECONDS, Window

PodName = tuple[str, str]  # with its namespace first
Answers = Mapping[str, list[Row]]  # by the names in `pod_queries`

# kube-state-metrics gives a pod without an owner the kind `<none>`, or no kind.
_NO_OPERATOR = frozenset({"flyteworkflow", "taskaction", "<none>", ""})
_IS_GPU = re.compile("gpu|_mig_|_tpu|neuron|gaudi").search
_MAX_LABEL_LENGTH = 63


@dataclass(slots=True)
class ScrapedContainer:
    requests: dict[str, float] = field(default_factory=dict)
    limits: dict[str, float] = field(default_factory=dict)
    first_step: float = inf
    last_step: float = 0
    peak: float = 0
    seconds: float = 0  # between its first scrape and its last
    cpu_seconds: float = 0
    measured_seconds: float = 0  # those of `seconds` for which its cpu is known
    was_killed: bool = False

    def own_size(self) -> Asked:
        amounts = self.requests | self.limits
        return Asked(round(amounts.get("cpu", 0) * 1000), int(-(-amounts.get("memory", 0) // 1)))


@dataclass(slots=True)
class ScrapedPod:
    labels: set[tuple[str, ...]] = field(default_factory=set)  # each set of values of EXPORTED_LABELS
    owned_by_operator: bool | None = None  # None if its owner is unknown
    containers: defaultdict[str, ScrapedContainer] = field(
        default_factory=lambda: defaultdict(ScrapedContainer)
    )

    @property
    def last_step(self) -> float:
        return max((container.last_step for container in self.containers.values()), default=0)

    def primary(self, pod_name: str) -> ScrapedContainer | None:
        """Return the container that runs the task, or None if the pod may be an operator's."""
        named = self.containers.get(pod_name) or self.containers.get("primary")
        if self.owned_by_operator is None:
            return named  # Operators give their containers other names.
        if self.owned_by_operator:
            return None
        return named or max(self.containers.values(), key=lambda each: (each.own_size()[::-1], each.peak))


class OpenPods:
    """The task pods that have been seen to run, and have not yet been made into runs."""

    def __init__(self, since: int) -> None:
        self._since = since
        self.pods: dict[PodName, ScrapedPod] = {}

    def add(self, window: Window, answers: Answers) -> None:
        """Take in one window's answers. Windows must come in order."""
        labelled = {_pod_name(labels) for labels, _ in answers["labels"]}
        # An ended pod may stay in kube-state-metrics for days, so a kill is news only where it is first seen.
        kills = [row for row in answers["killed_step"] if window.start < row[1] <= window.end]
        for labels, _ in (*answers["first_step"], *kills):
            if (name := _pod_name(labels)) in labelled and name not in self.pods:
                self.pods[name] = ScrapedPod()
        self._add_use(answers)
        self._add_descriptions(answers)

    def _add_use(self, answers: Answers) -> None:
        last, cpu, slope = (
            {_container_name(labels): value for labels, value in answers[name]}
            for name in ("last_step", "cpu_seconds", "cpu_slope")
        )
        for container, labels, first in self._containers_in(answers["first_step"]):
            name = _container_name(labels)
            container.first_step = min(container.first_step, first)
            container.last_step = last.get(name, first)
            seconds = _seconds(container.last_step - first, cpu.get(name), slope.get(name))
            container.seconds += seconds
            if name in cpu:
                container.cpu_seconds += cpu[name]
                container.measured_seconds += seconds
        for container, _, peak in self._containers_in(answers["peak"]):
            container.peak = max(container.peak, peak)
        for container, _, step in self._containers_in(answers["killed_step"]):
            container.was_killed = True
            container.last_step = container.last_step or step  # It died before cAdvisor was scraped.

    def _add_descriptions(self, answers: Answers) -> None:
        for container, labels, amount in self._containers_in(answers["requests"]):
            container.requests[labels.get("resource", "")] = amount
        for container, labels, amount in self._containers_in(answers["limits"]):
            container.limits[labels.get("resource", "")] = amount
        for labels, _ in answers["labels"]:
            if pod := self.pods.get(_pod_name(labels)):
                pod.labels.add(tuple(labels.get(name, "") for name in EXPORTED_LABELS))
        for labels, _ in answers["owners"]:
            if pod := self.pods.get(_pod_name(labels)):
                is_controller = labels.get("owner_is_controller") != "false"
                is_operator = is_controller and labels.get("owner_kind", "").lower() not in _NO_OPERATOR
                pod.owned_by_operator = pod.owned_by_operator or is_operator

    def _containers_in(self, rows: list[Row]) -> Iterator[tuple[ScrapedContainer, dict[str, str], float]]:
        for labels, value in rows:
            if pod := self.pods.get(_pod_name(labels)):
                yield pod.containers[labels.get("container", "")], labels, value

    def close(self, names: list[PodName]) -> Iterator[EndedRun]:
        """Forget these pods, which have ended, and yield the run of each that has one."""
        for namespace, name in names:
            pod = self.pods.pop((namespace, name))
            primary = pod.primary(name)
            # A run that began before the first window may have had its peak there.
            if primary and primary.last_step and primary.first_step > self._since + STEP_SECONDS:
                task = _task(namespace, pod.labels, primary)
                if task and any(task.asked):
                    yield EndedRun(task, _run(name, primary), _reservation(pod, primary))


def _pod_name(labels: dict[str, str]) -> PodName:
    return labels.get("namespace", ""), labels.get("pod", "")


def _container_name(labels: dict[str, str]) -> tuple[str, str, str]:
    return labels.get("namespace", ""), labels.get("pod", ""), labels.get("container", "")


def _seconds(by_steps: float, cpu_seconds: float | None, cpu_slope: float | None) -> float:
    """Return the time between a container's first scrape in a window and its last.

    PromQL has no cheap way to ask for it. The steps give it to within one step. The cpu counter's rise,
    divided by its slope, gives it exactly where use is steady or scrapes are few.
    """
    if cpu_seconds is not None and cpu_slope is None:  # It was scraped once, though two steps may show that.
        return 0
    if not (cpu_seconds and cpu_slope):
        return by_steps
    return min(max(cpu_seconds / cpu_slope, by_steps - STEP_SECONDS), by_steps + STEP_SECONDS)


def _task(namespace: str, label_sets: set[tuple[str, ...]], primary: ScrapedContainer) -> SizedTask | None:
    """Return what a pod's run is filed under, or None if two different pods have had its name."""
    tasks, labelled = {labels[:-1] for labels in label_sets}, {labels[-1] for labels in label_sets} - {""}
    if len(tasks) != 1 or len(labelled) > 1:
        return None
    [(project, domain, name)] = tasks
    if max(map(len, (project, domain, name))) > _MAX_LABEL_LENGTH:
        return None
    asked = Asked.from_label(labelled.pop()) if labelled else None
    return SizedTask(namespace, project, domain, name, asked or primary.own_size())


def _run(name: str, primary: ScrapedContainer) -> Run:
    peak, limit = round(primary.peak), int(primary.limits.get("memory", 0))
    measured = primary.measured_seconds
    return Run(
        pod=name,
        ended=int(primary.last_step) - STEP_SECONDS // 2,
        seconds=round(primary.seconds),
        # Page cache can fill a limit, and the kernel lets it pass by a few pages. That is no need for more.
        peak_bytes=limit if limit < peak <= limit * 1.01 else peak,
        millicores=round(1000 * primary.cpu_seconds / measured) if measured else None,
        killed_at_bytes=limit if primary.was_killed else None,
    )


def _reservation(pod: ScrapedPod, primary: ScrapedContainer) -> Reservation:
    amounts = primary.limits | primary.requests
    return Reservation(
        millicores=round(amounts.get("cpu", 0) * 1000),
        memory_bytes=round(amounts.get("memory", 0)),
        has_memory_limit="memory" in primary.limits,
        has_gpu=any(amount and _IS_GPU(name) for name, amount in amounts.items()),
        may_be_sized=any(labels[-1] for labels in pod.labels),
    )
