"""Which of a job's templates an accelerator reaches, and how many GPUs Ray is told of."""

import pytest

from tests.engine.builders import both, cluster_policy, decide, on_primary, tailored
from tests.support.jobs import SMALL, mpi_operator_job, operator_pods, ray_job, templates

GPU = "nvidia.com/gpu"
FLEET = cluster_policy(
    {
        "templates": {"gpus": on_primary(resources=both(gpu="4"))},
        "accelerators": {
            name: spec | {"fragment": {"nodeSelector": {"model": name}, **spec.get("fragment", {})}}
            for name, spec in {
                "h100": {},
                "claimed": {"claimTemplate": "one-gpu"},
                "share": {
                    "resource": "none",
                    "fragment": on_primary(resources=both(**{f"{GPU}mem": "3000"})),
                },
                "tpu": {"resource": "google.com/tpu"},
                "trn": {"resource": "aws.amazon.com/neuron"},
            }.items()
        }
        | {
            "half": {
                "resource": "none",
                "fragment": {
                    "metadata": {"annotations": {"gpu-fraction": "0.5"}},
                    "spec": {"nodeSelector": {"model": "half"}},
                },
            }
        },
    }
)


def cluster(ask, gpus=None):
    """A RayJob with the groups `a` and `b`, of which `b` is declared with this many GPUs."""
    job = ray_job(ask, groups=("a", "b"))
    if gpus is not None:
        templates(job)["worker/b"]["spec"]["containers"][0]["resources"] = both(**SMALL, **{GPU: gpus})
    return job


def placed(by_role):
    return {
        role.removeprefix("worker/") for role, found in by_role.items() if "nodeSelector" in found["spec"]
    }


@pytest.mark.parametrize(
    ("ask", "gpus", "reached"),
    [
        *(({"accelerator": name}, "2", {"b"}) for name in ("h100", "claimed", "half", "share")),
        ({"accelerator": "h100"}, None, {"a", "b"}),
        ({"accelerator": "h100", "gpu": "1"}, "2", {"a", "b"}),
        ({"tasks": {"*": {"accelerator": "h100"}}}, "2", {"b"}),
        ({"accelerator": "h100", "roles": {"a": {"gpu": 4}}}, None, {"a"}),
        ({"accelerator": "h100", "roles": {"a": {"template": "gpus"}}}, None, {"a"}),
        ({"accelerator": "h100", "roles": {"head": {"gpu": 1}}}, None, {"a", "b"}),
        ({"roles": {"a": {"accelerator": "h100"}}}, "2", {"a"}),
        ({"roles": {"worker": {"accelerator": "h100"}}}, "2", {"a", "b"}),
    ],
)
def test_an_accelerator_alone_reaches_the_groups_with_gpus_or_a_count_if_there_are_any(ask, gpus, reached):
    job = tailored(cluster(ask, gpus), FLEET)

    assert placed(templates(job)) == reached
    for pod in operator_pods(job).values():
        decision = decide(pod, FLEET)
        assert (list(decision.patch), list(decision.warnings)) == ([], [])


def test_a_count_of_zero_is_a_count_and_a_warning_says_that_no_role_is_left():
    decision = decide(cluster({"accelerator": "h100", "roles": {"b": {"gpu": 0}}}, "2"), FLEET)

    assert placed(templates(decision.pod)) == set()
    assert "reaches only the roles with a GPU count" in decision.warnings[0]


def test_an_accelerator_written_on_one_template_reaches_it():
    job = cluster({}, "2")
    templates(job)["worker/a"]["metadata"]["annotations"] = {"podtailor.io/accelerator": "h100"}

    assert placed(templates(tailored(job, FLEET))) == {"a"}


def test_a_misspelt_accelerator_is_denied_on_the_groups_that_it_skips_too():
    assert decide(cluster({"accelerator": "h10"}, "2"), FLEET).message.startswith("role worker/a, worker/b: ")


@pytest.mark.parametrize(
    ("ask", "expected"),
    [
        ({"accelerator": "claimed"}, "2"),
        ({"accelerator": "claimed", "gpu": "4"}, "4"),
        ({"accelerator": "half"}, "1"),
        ({"accelerator": "share"}, "1"),
        ({"accelerator": "tpu"}, "0"),
        ({"accelerator": "trn", "gpu": "4"}, "0"),
    ],
)
def test_ray_is_told_of_cards_claims_and_fractions_but_not_of_tpus_or_neuron(ask, expected):
    job = cluster(ask, "2")
    stated = {"GPU": "2", GPU: "2", "TPU": "2", "google.com/tpu": "2"}
    job["spec"]["rayClusterSpec"]["workerGroupSpecs"][1] |= {
        "rayStartParams": {"num-gpus": "2"},
        "resources": stated,
    }
    group = tailored(job, FLEET)["spec"]["rayClusterSpec"]["workerGroupSpecs"][1]

    assert group["rayStartParams"] == {"num-gpus": expected}
    assert group["resources"] == stated | {"GPU": expected, GPU: expected}


def test_a_groups_resources_are_read_in_any_case():
    job = ray_job({"cpu": "8", "memory": "8Gi"})
    job["spec"]["rayClusterSpec"]["workerGroupSpecs"][0]["resources"] = {"Cpu": "2", "Memory": "4Gi"}
    group = tailored(job)["spec"]["rayClusterSpec"]["workerGroupSpecs"][0]

    assert group["resources"] == {"Cpu": "8", "Memory": str(8 << 30)}


@pytest.mark.parametrize(("as_worker", "reached"), [(True, {"launcher", "worker"}), (False, {"worker"})])
def test_an_mpi_launcher_computes_when_it_runs_as_a_worker(as_worker, reached):
    job = mpi_operator_job({"accelerator": "h100"})
    job["spec"]["runLauncherAsWorker"] = as_worker

    assert placed(operator_pods(tailored(job, FLEET))) == reached
