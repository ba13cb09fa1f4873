"""What the real Flyte 2 SDK serializes, and runs, for tailored tasks."""

import json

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


def test_a_later_override_of_resources_wins_and_the_other_settings_stay(flyte2):
    def later(settings, resources):
        return f"wire({settings}.override(retries=1).override(resources=flyte.Resources({resources})))"

    calls = {
        later("tailor(double, memory='8Gi', gpu=2)", "memory='32Gi'"): {"gpu": "2", "memory": "32Gi"},
        later("tailor(tailor(double, memory='8Gi'), cpu=2)", "memory=('16Gi', '32Gi')"): {"cpu": "2"},
        later("tailor(double, accelerator='l4', gpu=1)", "memory='32Gi', gpu=2"): {
            "accelerator": "l4",
            "gpu": "2",
        },
        later("tailor(double, accelerator='l4', shm='1Gi')", "memory='32Gi', gpu='T4:1', shm='auto'"): {},
        # Only the annotation beats a template that is merged over the pod.
        later("tailor(double, override_template='large')", "memory='32Gi'"): {
            "override-template": "large",
            "memory": "32Gi",
        },
    }
    for task, expected in zip(flyte2(", ".join(calls)), calls.values(), strict=True):
        pod = flyte2_pod(task)
        assert settings_of(pod) == {**expected, "explicit-resources": "memory"}
        assert container_of(pod)["resources"]["limits"]["memory"] == "32Gi"
        assert task["metadata"]["retries"] == {"retries": 1}


def test_after_a_larger_override_no_retry_gets_less_memory_and_a_smaller_role_is_warned_of(flyte2):
    more = ".override(resources=flyte.Resources(memory='64Gi'))"
    ladder = "on_retry=[{'memory': '32Gi', 'cpu': 2}, {'memory': '1Ti'}]"
    task = flyte2(f"wire(tailor(double.override(retries=2), {ladder}){more})")
    assert json.loads(settings_of(flyte2_pod(task))["on-retry"]) == [{"cpu": "2"}, {"memory": "1Ti"}]
    flyte2(f"tailor(on_jax, roles={{'worker': {{'memory': '8Gi'}}}}){more}.name")
    [warning] = flyte2.warnings
    assert warning.endswith("write tailor(task, roles={'worker': {'memory': '64Gi'}})")


def test_the_settings_outlast_a_later_pod_template(flyte2):
    pod = flyte2_pod(flyte2("wire(tailor(double, gpu=2).override(pod_template=WITH_SIDECAR))"))
    assert [each["name"] for each in pod["spec"]["containers"]] == ["logs", "work"]
    assert settings_of(pod) == {"gpu": "2", "explicit-resources": "cpu", "primary-container": "work"}


def test_a_tailored_task_can_be_pickled_as_a_notebook_does(flyte2):
    later = "loads(dumps(tailor(double, cpu=2, gpu=2))).override(resources=flyte.Resources(cpu=3))"
    annotations = flyte2(f"{later}.pod_template.annotations", "cloudpickle")
    assert annotations == {
        "podtailor.io/cpu": "3",
        "podtailor.io/gpu": "2",
        "podtailor.io/explicit-resources": "cpu",
    }


def test_the_examples_launch_sends_its_settings_with_the_run(flyte2):
    created = flyte2("launched(launch)", "flows_flyte2", "flyte2_service")
    [(key, value)] = created["runSpec"]["annotations"]["values"].items()
    assert (key, json.loads(value)) == (
        "podtailor.io/tasks",
        {"work.train": {"accelerator": "l4", "gpu": "1"}},
    )


def test_a_bare_name_at_launch_gets_a_suggestion_unless_a_task_has_it(flyte2):
    expression = (
        "flyte.TaskEnvironment.from_task('raw', raw) and launch_annotations({'double': {}, 'raw': {}})"
    )
    flyte2(expression, "podtailor_flyte")
    [warning] = flyte2.warnings
    assert warning.endswith("did you mean '*.double'?")


def test_a_local_run_gives_the_same_result(flyte2):
    assert flyte2("run_locally(train_on, size='large')", "sizes_flyte2") == 0.875


@pytest.mark.parametrize(
    ("call", "fix"),
    [
        ("tailor(reused, cpu=1)", "reusable='off'"),
        ("tailor(templated, cpu=1)", "template='whole-node'"),
        ("tailor(double, cpu=1, name='x')", "leave name= out"),
        ("tailor(plain, cpu=1)", "TaskEnvironment is not a task"),
        ("tailor(raw, cpu=1)", "drops the inputs and outputs of a ContainerTask"),
        ("tailor(functools.partial(double, x=1), cpu=1)", r"write functools.partial\(tailor\(task"),
        ("tailor(double(x=1), cpu=1)", "not a call of it"),
        ("tailor(double, cpu=1).override(pod_template='big')", "template='big'"),
        (
            "tailor(double, override_template='large').override(resources=flyte.Resources(cpu=(1, 2)))",
            "give one amount",
        ),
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
