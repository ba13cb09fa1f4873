"""A warning names each field that restates a size which podtailor changed, and that doesn't follow it."""

import pytest

from tests.engine.builders import both, decide, policy, task_pod
from tests.support.jobs import (
    SMALL,
    controller,
    job_set,
    mpi_job,
    mpi_operator_job,
    pytorch_job,
    ray_job,
    templates,
)

FOUR_GPUS = both(**SMALL, **{"nvidia.com/gpu": "4"})
DOUBLING = policy({"rules": [{"name": "more", "growOnRetry": {"memory": {"factor": 2, "max": "64Gi"}}}]})


def stating(build, spec):
    return lambda ask, count, **settings: (
        (job := build(ask, **settings)) | {"spec": job["spec"] | spec(count)}
    )


def clustered_task(ask, count, **settings):
    job = job_set(ask, **settings)
    templates(job)["worker/workers"]["spec"]["containers"][0]["env"] = [
        {"name": "NPROC_PER_NODE", "value": str(count)}
    ]
    return job


PROCESS_COUNTS = [
    ("nProcPerNode", stating(pytorch_job, lambda count: {"elasticPolicy": {"nProcPerNode": count}})),
    ("nprocPerNode", stating(pytorch_job, lambda count: {"nprocPerNode": str(count)})),
    ("slotsPerWorker", stating(mpi_job, lambda count: {"slotsPerWorker": count})),
    ("slotsPerWorker", stating(mpi_operator_job, lambda count: {"slotsPerWorker": count})),
    ("NPROC_PER_NODE", clustered_task),
]


@pytest.mark.parametrize(("field", "build"), PROCESS_COUNTS)
def test_a_count_of_processes_is_named_when_the_gpus_change_to_another_number(field, build):
    def naming_it(ask, count):
        return [line for line in decide(build(ask, count, resources=FOUR_GPUS)).warnings if field in line]

    [warning] = naming_it({"gpu": "2"}, 4)
    assert "GPUs are now 2" in warning
    for ask, count in (({"gpu": "2"}, 2), ({"gpu": "2"}, "auto"), ({"gpu": "4", "cpu": "9"}, 2)):
        assert naming_it(ask, count) == []


@pytest.mark.parametrize(("field", "build"), PROCESS_COUNTS)
def test_without_gpus_it_is_named_if_it_matched_the_cpus(field, build):
    [warning] = decide(build({"cpu": "8"}, 2)).warnings

    assert field in warning
    assert decide(build({"cpu": "8"}, 1)).warnings == []


@pytest.mark.parametrize(
    ("ask", "said"),
    [
        ({"memory": "2Gi"}, "memory, now 2Gi"),
        ({"shm": "1Gi"}, "shm, now 1Gi"),
        ({"memory": "8Gi", "shm": "3Gi"}, None),
        ({"cpu": "8"}, None),
    ],
)
def test_rays_object_store_is_named_when_it_no_longer_fits(ask, said):
    job = ray_job(ask)
    job["spec"]["rayClusterSpec"]["workerGroupSpecs"][0]["rayStartParams"] = {
        "object-store-memory": "3000000000"
    }

    assert ["object-store-memory" in line and said in line for line in decide(job).warnings] == [True] * bool(
        said
    )


@pytest.mark.parametrize(
    ("owner", "labels", "args", "said"),
    [
        (("v1", "Pod"), {"spark-role": "executor"}, ["executor"], "the heap, spark.executor.memory, stays"),
        (
            ("apps/v1", "ReplicaSet"),
            {"dask.org/component": "worker"},
            ["--memory-limit", "4Gi"],
            "--memory-limit stays",
        ),
        (("apps/v1", "ReplicaSet"), {"dask.org/component": "worker"}, ["dask-worker"], None),
    ],
)
def test_growth_on_spark_or_dask_names_the_size_that_stays(owner, labels, args, said):
    retry = [{"name": "FLYTE_ATTEMPT_NUMBER", "value": "1"}]
    pod = task_pod(labels=labels, job={"args": args, "env": retry, "resources": both(**SMALL)})
    pod["metadata"]["ownerReferences"] = controller(*owner)

    assert [said in line and "now 8Gi" in line for line in decide(pod, DOUBLING).warnings] == [True] * bool(
        said
    )
