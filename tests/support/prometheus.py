"""A real Prometheus, filled with the series that cAdvisor and kube-state-metrics export for given pods."""

import json
import re
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import httpx

from tests.support.process import Process, free_port, run
from tests.support.tools import program

GI = 2**30
# One of the lengths that promtool can give a block. Blocks start at its multiples, so none overlap.
BLOCK_SECONDS = 18 * 3600


@dataclass
class Container:
    name: str = "primary"
    peak: float = GI  # bytes, which it climbs to by its last scrape
    # Its steady use, or the cpu seconds that it has used after so many seconds. None leaves the series out.
    cores: float | Callable[[float], float] | None = 1
    requests: dict[str, float] = field(default_factory=lambda: {"cpu": 8, "memory": 64 * GI})
    limits: dict[str, float] | None = None  # as the requests, if None
    reason: str | None = "Completed"  # None where the pod was deleted before a scrape saw why it ended


@dataclass
class Pod:
    name: str
    start: float  # Unix time
    seconds: float = 600
    containers: Sequence[Container] = field(default_factory=lambda: [Container()])
    namespace: str = "vision"
    labels: dict[str, str] = field(default_factory=dict)  # beside, or in place of, LABELS
    owner: str = "flyteworkflow"
    phase: str | None = "Succeeded"  # after its last scrape; None if it is deleted at once
    stays: float = 60  # for how long the ended pod is still there
    scrape_seconds: int = 30
    replicas: int = 1  # of each exporter


LABELS = {"project": "vision", "domain": "production", "task-name": "train"}
Series = tuple[str, dict[str, str], list[tuple[int, float]]]  # name, labels, and (time, value) samples


def series_of(pod: Pod) -> Iterator[Series]:
    def scrapes(start: float, end: float) -> range:
        return range(
            int(-(-start // pod.scrape_seconds) * pod.scrape_seconds), int(end) + 1, pod.scrape_seconds
        )

    end = pod.start + pod.seconds
    running = scrapes(pod.start, end)
    ended = scrapes(int(end) + 1, end + pod.stays) if pod.phase else range(0)
    for replica in range(pod.replicas):
        own = {"namespace": pod.namespace, "pod": pod.name, "instance": f"exporter-{replica}"}

        def steady(name: str, labels: dict[str, str], times: Iterable[int], value: float = 1) -> Series:
            return name, own | labels, [(time, value) for time in times]  # noqa: B023

        exists = [*running, *ended]
        labels = {"label_" + re.sub(r"\W", "_", key): value for key, value in (LABELS | pod.labels).items()}
        yield steady("kube_pod_labels", labels, exists)
        yield steady("kube_pod_owner", {"owner_kind": pod.owner, "owner_is_controller": "true"}, exists)
        yield steady("kube_pod_status_phase", {"phase": "Running"}, running)
        yield steady("kube_pod_status_phase", {"phase": pod.phase or ""}, ended)
        # cAdvisor also reports the whole pod, with no container label.
        yield steady("container_memory_working_set_bytes", {}, running, sum(c.peak for c in pod.containers))
        for container in pod.containers:
            named = {"container": container.name}
            limits = container.requests if container.limits is None else container.limits
            for kind, amounts in (("requests", container.requests), ("limits", limits)):
                for resource, amount in amounts.items():
                    labels = named | {"resource": re.sub(r"\W", "_", resource)}
                    yield steady(f"kube_pod_container_resource_{kind}", labels, exists, amount)
            if container.reason:
                labels = named | {"reason": container.reason}
                yield steady("kube_pod_container_status_terminated_reason", labels, ended)
            yield from _use_of(container, own | named, running, pod.start)


def _use_of(container: Container, labels: dict[str, str], times: range, start: float) -> Iterator[Series]:
    cores = container.cores
    used = cores if callable(cores) else lambda seconds: cores * seconds
    climb = [(time, int(container.peak * (index + 1) / len(times))) for index, time in enumerate(times)]
    yield "container_memory_working_set_bytes", labels, climb
    if cores is not None:
        yield "container_cpu_usage_seconds_total", labels, [(time, used(time - start)) for time in times]


def fill(folder: Path, series: Iterable[Series]) -> None:
    """Write the series as Prometheus's blocks in `folder`, in place of any that are there."""
    shutil.rmtree(folder, ignore_errors=True)
    (folder / "text").mkdir(parents=True)
    files = {}
    for name, labels, samples in series:
        pairs = ",".join(f'{key}="{_escaped(value)}"' for key, value in labels.items() if value)
        for time, value in samples:
            if (block := time // BLOCK_SECONDS) not in files:
                files[block] = (folder / "text" / str(block)).open("w")
            files[block].write(f"{name}{{{pairs}}} {value} {time}\n")
    for file in files.values():
        file.write("# EOF\n")
        file.close()
        create = (
            "tsdb",
            "create-blocks-from",
            f"--max-block-duration={BLOCK_SECONDS}s",
            "--quiet",
            "openmetrics",
        )
        run(program("promtool"), *create, file.name, folder / "data")
    shutil.rmtree(folder / "text")


def _escaped(value: str) -> str:
    return value.replace("\\", r"\\").replace('"', r"\"").replace("\n", r"\n")


@contextmanager
def serving(folder: Path, *flags: str, config: dict | None = None) -> Iterator[str]:
    """Start Prometheus on a folder that `fill` wrote, with its default limits, and yield its URL."""
    (folder / "config.json").write_text(json.dumps(config or {}))
    address = f"127.0.0.1:{free_port()}"
    command = [
        program("prometheus"),
        f"--web.listen-address={address}",
        f"--config.file={folder / 'config.json'}",
        f"--storage.tsdb.path={folder / 'data'}",
        "--storage.tsdb.retention.time=1y",
        "--storage.tsdb.max-block-duration=2h",  # It then spends no time on compaction.
    ]
    server = Process([*command, *flags], folder / "log")
    try:
        server.wait_until(lambda: httpx.get(f"http://{address}/-/ready").is_success, "Prometheus")
        yield f"http://{address}"
    finally:
        server.kill()


@contextmanager
def prometheus_with(folder: Path, pods: Iterable[Pod], *flags: str, without: str = "") -> Iterator[str]:
    """Yield the URL of a Prometheus that has scraped these pods, except for the series named `without`."""
    every = (series for pod in pods for series in series_of(pod))
    fill(folder, (series for series in every if series[0] != without))
    with serving(folder, *flags) as url:
        yield url
