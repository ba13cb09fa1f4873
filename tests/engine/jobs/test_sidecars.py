"""A container that a layer adds must not keep a job from ending."""

import pytest

from tests.engine.builders import container, decide, denial, policy, record, tailored, task_pod
from tests.support.jobs import TAILORED, batch_job, controller, operator_pods, pytorch_job, templates

LOGS = {"name": "logs", "image": "logs:1"}
ADDING = policy({"rules": [{"name": "logs", "defaults": {"containers": [LOGS]}}]})


def is_native(pod):
    return container(pod, "logs").get("restartPolicy") == "Always" and len(pod["spec"]["containers"]) == 1


@pytest.mark.parametrize("build", [row[0] for row in TAILORED.values()], ids=TAILORED)
def test_it_is_a_native_sidecar_in_every_role_that_ends(build):
    job = tailored(build(), ADDING)
    never_end = {"head", "worker/gpus"} if job["kind"] == "RayJob" else set()

    assert {role for role, found in templates(job).items() if not is_native(found)} == never_end
    for pod in operator_pods(job).values():
        assert list(decide(pod, ADDING).patch) == []


@pytest.mark.parametrize(
    ("owner", "labels", "expected"),
    [
        (("batch/v1", "Job"), {}, True),
        (("batch.volcano.sh/v1alpha1", "Job"), {}, True),
        (("kubernetes.dask.org/v1", "DaskJob"), {"dask.org/component": "job-runner"}, True),
        (None, {"spark-role": "driver"}, True),
        (("ray.io/v1", "RayCluster"), {"ray.io/node-type": "worker"}, False),
        (("flyte.org/v1", "TaskAction"), {"spark-role": "driver"}, False),
        (None, {}, False),
    ],
)
def test_it_is_native_in_the_pod_of_a_job_that_was_not_tailored(owner, labels, expected):
    pod = task_pod(labels=labels)
    pod["metadata"]["ownerReferences"] = controller(*owner) if owner else []

    assert is_native(tailored(pod, ADDING)) is expected


def test_the_pod_gets_back_the_restart_policy_that_an_old_crd_dropped():
    pod = operator_pods(tailored(pytorch_job(), ADDING))["worker"]
    del (
        pod["spec"]["initContainers"][0]["restartPolicy"],
        pod["metadata"]["annotations"]["podtailor.io/applied"],
    )
    result = tailored(pod, ADDING)

    assert is_native(result)
    assert list(record(result)["changes"]) == ["built-in native sidecar in a job"]


def test_the_authors_init_container_of_that_name_is_not_made_a_sidecar():
    job = batch_job()
    job["spec"]["template"]["spec"]["initContainers"] = [LOGS]

    assert "can't share a name" in denial(job, ADDING)
