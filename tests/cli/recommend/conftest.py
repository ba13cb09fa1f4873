import time

import pytest

from tests.support.prometheus import GI, Container, Pod, prometheus_with
from tests.support.tools import require

HOUR = 3600


def pods_of(task, count, container, **fields):
    start = int(time.time()) // 60 * 60 - 4 * HOUR
    labels = {"task-name": task} | fields.pop("labels", {})
    return [
        Pod(f"{task}-{index}", start, HOUR, [container], labels=labels, **fields) for index in range(count)
    ]


@pytest.fixture(scope="session")
def prometheus_url(tmp_path_factory):
    require("prometheus", "promtool")
    tight = {"cpu": 1, "memory": 8 * GI}
    pods = [
        *pods_of("prepare", 5, Container(peak=40 * GI, cores=8)),
        *pods_of("train", 10, Container(peak=20 * GI, cores=2)),
        *pods_of("join", 4, Container(peak=7 * GI, requests=tight, reason="OOMKilled"), phase="Failed"),
        *pods_of("new", 2, Container()),
        *pods_of("odd", 3, Container(), namespace="speech", labels={"task-name": "[red]\x1b[2J\nodd"}),
    ]
    with prometheus_with(tmp_path_factory.mktemp("prometheus"), pods) as url:
        yield url
