"""Reading runs from a real Prometheus. Each pod here is a task of its own, named for what it shows."""

import time

import pytest

from podtailor.history.savings import Reservation
from podtailor.policy.spec.profile import Asked
from podtailor.prometheus import reader
from podtailor.prometheus.client import Prometheus, PrometheusError
from podtailor.prometheus.reader import RunReader
from tests.support.prometheus import GI, Container, Pod, prometheus_with
from tests.support.tools import require

pytestmark = pytest.mark.slow

HOUR = 3600
SINCE = 24 * HOUR
SMALL = {"cpu": 0.5, "memory": GI}
ODD_NAMESPACE = 'a.b"}|\\(+'


def pods_at(now):
    def pod(name, hours_ago=3, seconds=600, containers=None, labels=(), **fields):
        labels = {"task-name": name, **dict(labels)}
        return Pod(
            name, now - hours_ago * HOUR, seconds, containers or [Container()], labels=labels, **fields
        )

    killed = Container(reason="OOMKilled")
    return [
        pod("plain", containers=[Container(peak=15 * GI, cores=2.5)]),
        pod("brief", seconds=30),
        pod("scraped-once", seconds=10),
        pod("no-cpu-series", containers=[Container(cores=None)]),
        pod("a-minute", seconds=60),
        pod("long", 20, 14 * HOUR, [Container(peak=9 * GI, cores=3)]),
        pod(
            "busy-at-first", seconds=HOUR, containers=[Container(cores=lambda seconds: 4 * min(seconds, 900))]
        ),
        pod("rarely-scraped", scrape_seconds=120, seconds=1200, containers=[Container(cores=2)]),
        pod("two-exporters", replicas=2, containers=[Container(peak=5 * GI, cores=2)]),
        pod("killed", 20, containers=[killed], phase="Failed", stays=19 * HOUR),
        pod("killed-unscraped", 3 - 1 / HOUR, 5, [killed], phase="Failed"),
        pod("killed-long-ago", 30, containers=[killed], phase="Failed", stays=20 * HOUR),
        pod("deleted", containers=[Container(reason=None)], phase=None, owner="TaskAction"),
        pod("running", 3, 3 * HOUR, phase=None),
        pod("just-ended", 1, HOUR - 60),
        pod("began-too-early", 25, 2 * HOUR),
        pod("ray", owner="RayCluster"),
        pod("ownerless", owner="<none>"),
        pod("named", containers=[Container("sidecar", 9 * GI), Container("named", GI / 2, requests=SMALL)]),
        pod("largest", containers=[Container("a", GI, requests=SMALL), Container("b", GI / 2)]),
        pod("sized", containers=[Container(requests=SMALL)], labels={"podtailor.io/asked": "2_8Gi"}),
        pod("mislabelled", containers=[Container(requests=SMALL)], labels={"podtailor.io/asked": "big"}),
        pod("no-limit", containers=[Container(requests=SMALL, limits={})]),
        pod("burstable", containers=[Container(requests=SMALL, limits={"memory": 4 * GI})]),
        pod("gpu", containers=[Container(requests=SMALL | {"nvidia.com/gpu": 1})]),
        pod("page-cache", containers=[Container(peak=GI + 8192, requests=SMALL)]),
        pod("not-flyte", labels={"project": ""}),
        pod("reused", 4),
        pod("reused", 3, labels={"project": "speech"}),
        pod("elsewhere", namespace=ODD_NAMESPACE),
    ]


@pytest.fixture(scope="module")
def now():
    return int(time.time()) // 120 * 120


@pytest.fixture(scope="module")
def url(tmp_path_factory, now):
    require("prometheus", "promtool")
    with prometheus_with(tmp_path_factory.mktemp("prometheus"), pods_at(now)) as url:
        yield url


class StoppedClock(Prometheus):
    """Makes the time at which the pods were written the present, however long the tests take."""

    def __init__(self, url, now):
        super().__init__(url, {})
        self.now = lambda: now


def read(url, now, namespace=None):
    runs = list(RunReader(StoppedClock(url, now), SINCE, namespace).runs())
    by_name = {ended.task.name: ended for ended in runs}
    assert len(by_name) == len(runs), "a run was read twice"
    return by_name


@pytest.fixture(scope="module")
def runs(url, now):
    return read(url, now)


def test_a_run_has_its_task_size_use_and_time(runs, now):
    task, run, reservation = runs["plain"]
    assert task == ("vision", "vision", "production", "plain", Asked(8000, 64 * GI))
    assert (run.seconds, run.peak_bytes, run.millicores, run.was_killed) == (600, 15 * GI, 2500, False)
    assert run.ended == pytest.approx(now - 3 * HOUR + 600, abs=60)
    assert reservation == Reservation(8000, 64 * GI)


def test_only_the_ended_pods_of_flytes_own_tasks_are_runs(runs, now):
    left_out = {pod.name for pod in pods_at(now)} - runs.keys()
    assert left_out == {"running", "began-too-early", "killed-long-ago", "ray", "not-flyte", "reused"}


@pytest.mark.parametrize(
    ("name", "seconds", "millicores"),
    [
        ("brief", 30, 1000),
        ("scraped-once", 0, None),
        ("no-cpu-series", pytest.approx(600, abs=120), None),
        ("a-minute", 60, 1000),
        ("rarely-scraped", 1200, 2000),
        ("two-exporters", 600, 2000),
        ("long", 14 * HOUR, 3000),
        ("busy-at-first", pytest.approx(HOUR, abs=240), pytest.approx(1000, rel=0.07)),
    ],
)
def test_a_runs_length_and_mean_cpu_are_read_from_its_samples(runs, name, seconds, millicores):
    assert (runs[name].run.seconds, runs[name].run.millicores) == (seconds, millicores)


@pytest.mark.parametrize(
    ("name", "peak"),
    [("long", 9 * GI), ("two-exporters", 5 * GI), ("named", GI / 2), ("largest", GI / 2), ("page-cache", GI)],
)
def test_the_peak_is_the_primary_containers(runs, name, peak):
    assert runs[name].run.peak_bytes == peak


def test_a_kill_has_its_limit_even_if_cadvisor_never_saw_the_pod(runs):
    kills = {name: ended.run.killed_at_bytes for name, ended in runs.items() if ended.run.was_killed}
    assert kills == {"killed": 64 * GI, "killed-unscraped": 64 * GI}


@pytest.mark.parametrize(
    ("name", "asked"),
    [("sized", "2_8Gi"), ("mislabelled", "500m_1Gi"), ("no-limit", "500m_1Gi"), ("burstable", "500m_4Gi")],
)
def test_a_run_is_filed_by_its_label_or_else_by_its_size(runs, name, asked):
    assert runs[name].task.asked.label == asked


def test_a_reservation_says_whether_it_had_a_limit_and_a_gpu(runs):
    assert runs["no-limit"].reservation == Reservation(500, GI, has_memory_limit=False)
    assert runs["gpu"].reservation == Reservation(500, GI, has_gpu=True)
    assert runs["sized"].reservation == Reservation(500, GI, may_be_sized=True)


def test_a_namespaces_name_stays_text_in_queries(url, now):
    assert list(read(url, now, ODD_NAMESPACE)) == ["elsewhere"]
    assert read(url, now, ".*") == {}


def test_windows_with_too_many_pods_are_split_and_give_the_same_runs(url, now, runs, monkeypatch):
    monkeypatch.setattr(reader, "MAX_WINDOW_PODS", 5)
    split = read(url, now)
    assert split.keys() == runs.keys()
    for name, (task, run, _) in runs.items():
        assert (split[name].task, split[name].run.peak_bytes) == (task, run.peak_bytes)
        assert split[name].run.killed_at_bytes == run.killed_at_bytes


def test_a_query_past_prometheuss_limit_is_split_and_then_given_up(tmp_path, now):
    pods = [Pod("long", now - 5 * HOUR, 4 * HOUR)]
    with prometheus_with(tmp_path, pods, "--query.max-samples=300") as url:
        assert read(url, now)["train"].run.seconds == pytest.approx(4 * HOUR, abs=120)
    with (
        prometheus_with(tmp_path, pods, "--query.max-samples=10") as url,
        pytest.raises(PrometheusError, match="too many samples"),
    ):
        read(url, now)
