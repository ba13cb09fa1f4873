"""Settings that don't suit their task: on jobs, and on retries."""

import json

import pytest

from tests.sdk.pods import flyte2_pod, pods_of, settings_of
from tests.sdk.sdks import Refused

LADDER = "[{'memory': '32Gi'}, {'memory': '128Gi', 'accelerator': ['h100', 'a100']}]"
WRITTEN = [{"memory": "32Gi"}, {"memory": "128Gi", "accelerator": "h100,a100"}]


def test_a_ladder_reaches_the_pod(flytekit):
    [pod] = pods_of(flytekit(f"register(calling(tailor(retried, on_retry={LADDER})))"))
    assert json.loads(settings_of(pod)["on-retry"]) == WRITTEN
    assert not flytekit.warnings


def test_a_ladder_reaches_a_flyte_2_pod_and_warns_of_too_few_retries(flyte2):
    pod = flyte2_pod(flyte2(f"wire(tailor(double.override(retries=2), on_retry={LADDER}))"))
    assert json.loads(settings_of(pod)["on-retry"]) == WRITTEN
    assert not flyte2.warnings
    flyte2(f"tailor(double.override(retries=1), on_retry={LADDER}).name")
    assert "has retries=1, so it never reaches step 2" in flyte2.warnings[0]


@pytest.mark.parametrize(
    "call",
    [
        f"tailor(double, on_retry={LADDER}).name",
        f"tailor(map_task(double), on_retry={LADDER}).name",
        f"launch_annotations({{double: {{'on_retry': {LADDER}}}}})",
    ],
)
def test_too_few_retries_warn(new_flytekit, call):
    new_flytekit(call, "podtailor_flyte")
    [warning] = new_flytekit.warnings
    assert "has retries=0, so it never reaches step 1 of on_retry; give the task retries=2" in warning


@pytest.mark.parametrize("task", ["ray", "pytorch"])
@pytest.mark.parametrize("allowed", [False, True])
def test_a_job_with_roles_takes_sizes(new_flytekit, task, allowed):
    call = f"tailor({task}, gpu=8, roles={{'worker': {{'cpu': 4}}}}, size_operator_pods={allowed})"
    [pod] = pods_of(new_flytekit(f"register(calling({call}))", "operator_flows"))
    assert settings_of(pod) == {"gpu": "8", "roles": '{"worker":{"cpu":"4"}}'}
    assert not [each for each in new_flytekit.warnings if "deprecated" not in each]


@pytest.mark.parametrize("settings", ["**{}", "on_retry=[{}]"])
def test_sizing_spark_is_refused_unless_allowed(new_flytekit, settings):
    sized = {"gpu": 1, "override": {"containers": [{"name": "primary", "resources": {"limits": {"cpu": 2}}}]}}
    with pytest.raises(Refused, match=r"^gpu, resources in override would size .* size_operator_pods=True"):
        new_flytekit(f"tailor(spark, {settings.format(sized)})", "operator_flows")
    new_flytekit(f"tailor(spark, size_operator_pods=True, {settings.format(sized)}).name", "operator_flows")
    assert any("1.16.8" in warning for warning in new_flytekit.warnings)


def test_roles_on_a_plain_task_warn(flytekit):
    flytekit("tailor(double, roles={'head': {'cpu': 1}}).name")
    assert "roles does nothing for flytekit_flows.double" in flytekit.warnings[0]


@pytest.mark.parametrize(
    ("call", "warns"),
    [
        ("elastic, gpu=8", True),
        ("elastic, roles={'worker': {'gpu': 8}}", True),
        ("elastic_alone, gpu=8", True),
        ("mpi, gpu=8", True),
        ("elastic, gpu=4", False),
        ("elastic, memory='8Gi'", False),
        ("elastic_auto, gpu=8", False),
    ],
)
def test_a_job_warns_when_its_processes_would_not_match_its_gpus(new_flytekit, call, warns):
    new_flytekit(f"tailor({call}).name", "operator_flows")
    assert any("=4 processes" in each and "gpu=8" in each for each in new_flytekit.warnings) == warns


def test_a_clustered_task_takes_roles_and_warns_only_under_torchrun(flyte2):
    task = flyte2("wire(tailor(on_jax, gpu=8, roles={'worker': {'cpu': 4}}))")
    assert settings_of(flyte2_pod(task)) == {"gpu": "8", "roles": '{"worker":{"cpu":"4"}}'}
    assert not flyte2.warnings
    flyte2("tailor(on_torch, gpu=8).name")
    assert "nproc_per_node=4" in flyte2.warnings[0]
