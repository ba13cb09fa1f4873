"""What the real Flyte 2 SDK serializes, and runs, for tailored tasks."""

import pytest

from tests.sdk.pods import container_of, flyte2_pod, settings_of
from tests.sdk.sdks import Refused


def test_the_task_keeps_its_identity_and_the_original_is_untouched(flyte2):
    before, tailored, after = flyte2("wire(double), wire(tailor(double, gpu=2)), wire(double)")
    assert after == before
    assert (tailored["id"], tailored["metadata"]) == (before["id"], before["metadata"])
    pod = flyte2_pod(tailored)
    assert settings_of(pod) == {"gpu": "2", "explicit-resources": "cpu"}
    assert pod["metadata"]["labels"]["podtailor.io/managed"] == "true"
    assert container_of(pod)["args"] == before["container"]["args"]


def test_its_own_sidecar_and_tolerations_stay_and_override_works_on_either_side(flyte2):
    task = flyte2("wire(tailor(watched.override(retries=2), cpu=2).override(interruptible=True))")
    pod = flyte2_pod(task)
    assert [each["name"] for each in pod["spec"]["containers"]] == ["logs", "work"]
    assert pod["spec"]["tolerations"] == [{"key": "mine", "operator": "Exists"}]
    assert settings_of(pod) == {"cpu": "2", "primary-container": "work"}
    assert (task["metadata"]["retries"], task["metadata"]["interruptible"]) == ({"retries": 2}, True)


def test_a_local_run_gives_the_same_result(flyte2):
    assert flyte2("run_locally(train_on, size='large')", "sizes_flyte2") == 0.875


@pytest.mark.parametrize(
    ("call", "fix"),
    [
        ("tailor(reused, cpu=1)", "reusable='off'"),
        ("tailor(templated, cpu=1)", "template='whole-node'"),
        ("tailor(double, cpu=1, name='x')", "leave name= out"),
        ("tailor(plain, cpu=1)", "TaskEnvironment is not a task"),
    ],
)
def test_what_can_not_reach_the_pod_is_refused_with_the_fix(flyte2, call, fix):
    with pytest.raises(Refused, match=fix):
        flyte2(call)


def test_those_fixes_work(flyte2):
    unpooled, unnamed = flyte2(
        "wire(tailor(reused.override(reusable='off'), cpu=1)),"
        "wire(tailor(templated.override(pod_template=flyte.PodTemplate()), template='whole-node'))"
    )
    assert settings_of(flyte2_pod(unpooled)) == {"cpu": "1"}
    assert settings_of(flyte2_pod(unnamed)) == {"template": "whole-node"}
