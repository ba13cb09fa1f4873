"""Where a real server runs each review, and that the answer is the same in either place."""

import json

import psutil
import pytest

from podtailor.engine.admit import admit
from podtailor.policy.annotations.reading import SHORT_BYTES
from podtailor.server.admission import SMALL_POLICY_BYTES
from podtailor.server.calls import SMALL_BYTES
from tests.engine.builders import (
    NAMESPACE,
    both,
    cluster_policy,
    container,
    on_primary,
    pod_template,
    policy,
    settings_of,
    task_pod,
)
from tests.server.reviews import answer, logged, patched, review
from tests.support.jobs import ray_job
from tests.support.metrics import Scrape
from tests.support.server import Server
from tests.support.waiting import wait_until


def profile(task, memory):
    spec = {"project": "p", "domain": "d", "task": task, "asked": {"cpu": "4", "memory": "8Gi"}}
    return {
        "apiVersion": "podtailor.io/v1alpha1",
        "kind": "TaskProfile",
        "metadata": {"name": task, "namespace": "sized"},
        "spec": spec | {"requests": {"cpu": "1500m", "memory": memory}},
    }


CONFIG = [
    cluster_policy({"guardrails": {"allowedFields": ["spec.containers.env"]}}, name="open"),
    cluster_policy({"accelerators": {"h100": {"fragment": {"nodeSelector": {"model": "h100"}}}}}),
    policy({"rules": [{"name": "pool", "defaults": {"nodeSelector": {"pool": "a"}}}]}),
    policy({"mode": "Audit", "guardrails": {"maxResources": {"cpu": "1"}}}, name="trial"),
    policy({"templates": {f"t{n:07}": {} for n in range(SMALL_POLICY_BYTES // 10)}}, namespace="large"),
    policy(
        {
            "projects": ["vision"],
            "rules": [{"name": "team", "defaults": {"nodeSelector": {"team": "vision"}}}],
        },
        name="vision",
    ),
    policy(
        {"rules": [{"name": "r", "sizeFromHistory": {"memory": {"max": "1Ti"}, "cpu": {}}}]},
        namespace="sized",
    ),
    *(profile(task, memory) for task, memory in (("train", "3Gi"), ("score", "5Gi"))),
    pod_template("native", {"spec": {"nodeSelector": {"from": "native"}}}),
    pod_template("shared", {"spec": {"nodeSelector": {"disk": "ssd"}}}, namespace="flyte"),
]
EVERY_SOURCE = {"template": "native,shared", "accelerator": "h100", "cpu": "2"}
PADDING = {"args": ["pyflyte-execute", "x" * SMALL_BYTES]}
LONG_OVERRIDE = on_primary(env=[{"name": "LONG", "value": "x" * SHORT_BYTES}])
FOR_EVERY_CONTAINER = {
    "containers": [{"name": "default", "env": [{"name": f"n{n}", "value": ""} for n in range(80)]}]
}

HEAVY = {
    "a large body": (task_pod(EVERY_SOURCE, job=PADDING), NAMESPACE),
    "a large policy": (task_pod({"template": "t0000007", "cpu": "2"}), "large"),
    "long annotations": (task_pod({"override": LONG_OVERRIDE}), NAMESPACE),
    "a job's long annotations": (ray_job({"override": LONG_OVERRIDE}), NAMESPACE),
    "a YAML anchor": (task_pod({"override": "nodeSelector: {a: &same x, b: *same}"}), NAMESPACE),
    "a YAML anchor under a key with a suffix": (
        task_pod({"tasks.launch": "{'*': &same {cpu: 2}, other: *same}"}),
        NAMESPACE,
    ),
    "a small pod that overruns its budget": (
        task_pod({"override": FOR_EVERY_CONTAINER}, others=[{"name": f"c{n}"} for n in range(400)]),
        NAMESPACE,
    ),
}


@pytest.fixture(scope="module")
def server():
    with Server(CONFIG, ["--shared-namespace=flyte"]) as running:
        yield running


def heavy_reviews(server):
    return Scrape.of(server.metrics_url).value("podtailor_heavy_reviews_total")


@pytest.mark.parametrize("name", HEAVY)
def test_a_worker_gives_this_review_the_engines_answer_and_its_namespace_stays_on_the_loop(server, name):
    obj, namespace = HEAVY[name]
    expected = admit(obj, settings_of(*CONFIG, namespace=namespace))
    answer(server, review(task_pod()))  # compiles the policies
    before, uid = heavy_reviews(server), f"heavy-{list(HEAVY).index(name)}"

    response = answer(server, review(obj, namespace=namespace, uid=uid))

    assert heavy_reviews(server) == before + 1
    assert patched(obj, response) == json.loads(json.dumps(expected.pod)) != obj
    assert response.get("warnings", []) == list(expected.warnings)
    assert [line["outcome"] for line in logged(server, uid)] == ["patched"]
    assert answer(server, review(task_pod()))["allowed"]
    assert heavy_reviews(server) == before + 1


@pytest.mark.parametrize("job", [{}, PADDING], ids=["on the loop", "in a worker"])
def test_a_projects_policy_reaches_only_its_own_pods(server, job):
    def node_selector(project):
        pod = task_pod(labels={"project": project}, job=job)
        return patched(pod, answer(server, review(pod)))["spec"]["nodeSelector"]

    assert node_selector("vision") == {"pool": "a", "team": "vision"}
    assert node_selector("speech") == {"pool": "a"}


@pytest.mark.parametrize("job", [{}, PADDING], ids=["on the loop", "in a worker"])
def test_each_task_gets_its_own_profile_and_the_metrics_sum_asked_and_granted(server, job):
    def request(task, **changes):
        labels = {"project": "p", "domain": "d", "task-name": task}
        pod = task_pod(labels=labels, job={**job, "resources": both(cpu="4", memory="8Gi")})
        response = answer(server, review(pod, namespace="sized", **changes))
        return container(patched(pod, response))["resources"]["requests"]["memory"]

    def totals():
        scrape = Scrape.of(server.metrics_url)
        names = "podtailor_sized_memory_bytes_total", "podtailor_sized_cpu_cores_total"
        return [scrape.value(name, request=side) for name in names for side in ("asked", "granted")]

    before = totals()
    assert [request("train"), request("score"), request("new")] == ["3Gi", "5Gi", "8Gi"]
    assert request("train", dryRun=True) == "3Gi"
    assert [now - then for now, then in zip(totals(), before, strict=True)] == [24 * 2**30, 16 * 2**30, 12, 7]


def test_a_large_malformed_review_is_a_400_too(server):
    reply = server.http.post("/mutate", json=review(task_pod(job={**PADDING, "resources": {"limits": [1]}})))
    assert (reply.status_code, "must be a mapping" in reply.text) == (400, True)


def test_workers_that_die_are_replaced(server):
    workers = psutil.Process(server.process.pid).children()
    assert workers
    for each in workers:
        each.kill()
    wait_until(lambda: not any(psutil.pid_exists(each.pid) for each in workers), "the workers to end")

    for _ in workers:
        assert answer(server, review(task_pod(job=PADDING)))["allowed"]


def test_no_worker_outlives_a_replica_that_is_killed():
    with Server() as doomed:
        workers = psutil.Process(doomed.process.pid).children()
        doomed.process.kill()

    def has_ended(worker):
        return not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE

    assert workers
    wait_until(lambda: all(map(has_ended, workers)), "the workers to end", ignoring=(psutil.NoSuchProcess,))
