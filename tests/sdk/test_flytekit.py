"""What real flytekit serializes, and runs, for tailored calls."""

import pytest

from tests.sdk.pods import container_of, pods_of, settings_of, task_name_of
from tests.sdk.sdks import Refused


def cpus(closure):
    return [settings_of(pod).get("cpu") for pod in pods_of(closure)]


def run_pod(flytekit, pod, container=None, **inputs):
    """The first output of the pod's own command."""
    args = container_of(pod, container)["args"]
    result = flytekit(f"execute({args!r}, dict(BATCH_JOB_ARRAY_INDEX_VAR_NAME='I', I='0'), {inputs!r})")
    return int(result["literals"]["o0"]["scalar"]["primitive"]["integer"])


def test_each_call_of_a_static_workflow_has_its_own_settings(flytekit, fast):
    closure = flytekit(f"register(three_sizes, fast={fast})")
    assert cpus(closure) == ["1", None, "2"]
    managed = [pod["metadata"]["labels"].get("podtailor.io/managed") for pod in pods_of(closure)]
    assert managed == ["true", None, "true"]


def test_each_call_in_a_dynamics_loop_has_its_own_settings_and_few_definitions(flytekit, fast):
    closure = flytekit(f"expand(many, count=6, fast={fast})")
    assert cpus(closure) == ["1", "2", "1", "2", "1", "2", None]
    assert len(closure["tasks"]) <= 3


def test_each_branch_of_a_conditional_has_its_own_settings(flytekit, fast):
    pods = pods_of(flytekit(f"register(by_length, fast={fast})", "calls"))
    assert [settings_of(pod) for pod in pods] == [{"gpu": "8"}, {"gpu": "1"}]


def test_each_map_has_its_own_settings_whichever_is_outside(flytekit, fast):
    assert cpus(flytekit(f"register(mapped, fast={fast})")) == ["1", "2", "3", "4", None]
    assert cpus(flytekit(f"register(mapped_partially, fast={fast})")) == ["1", "2"]


def test_create_node_takes_a_tailored_task(flytekit):
    assert cpus(flytekit("register(by_node)")) == ["2"]


def test_a_tailored_task_can_be_registered_and_launched_alone(flytekit):
    [task] = flytekit("register(big_double)")["tasks"]
    assert task["k8sPod"]["metadata"]["annotations"] == {"podtailor.io/memory": "8Gi"}


@pytest.mark.parametrize(
    ("task", "primary", "x"),
    [
        ("tailor(double, cpu=1)", None, 21),
        ("tailor(double, cpu=1, name='renamed')", None, 21),
        ("tailor(watched, cpu=1)", "work", 21),
        ("tailor(linked, cpu=1, name='renamed')", None, 21),
        ("tailor(map_task(double), cpu=1)", None, [21]),
        ("tailor(map_task(watched), cpu=1)", "work", [21]),
        ("map_task(tailor(double, cpu=1))", None, [21]),
    ],
)
def test_the_pods_command_is_the_originals_and_runs(flytekit, fast, task, primary, x):
    # Twice, since flytekit leaves state behind on a task that it has serialized.
    untailored = task.replace("tailor(", "(lambda task, **_: task)(")
    [plain] = pods_of(flytekit(f"register(calling({untailored}, x={x}), fast={fast})"))
    first, second = pods_of(flytekit(f"register(calling({task}, {task}, x={x}), fast={fast})"))
    for pod in first, second:
        assert container_of(pod, primary)["args"] == container_of(plain, primary)["args"]
    assert run_pod(flytekit, first, primary, x=x) == 42


def test_a_task_that_is_an_instance_is_loaded_by_the_originals_variable(flytekit):
    [pod] = pods_of(flytekit("register(calling(tailor(shell, cpu=1)))"))
    assert container_of(pod)["args"][-4:] == ["task-module", "flytekit_flows", "task-name", "shell"]


def test_a_tailored_dynamic_still_knows_how_it_was_registered(flytekit):
    [pod] = pods_of(flytekit("register(sized_dynamic)"))
    assert settings_of(pod) == {"memory": "2Gi"}
    assert "_F_SS_C" in [each["name"] for each in container_of(pod)["env"]]


@pytest.mark.parametrize("task", ["double", "watched", "linked", "raw", "map_task(watched)"])
def test_the_original_is_untouched_and_one_name_has_one_definition(flytekit, fast, task):
    x = [1] if "map" in task else 1
    [before] = flytekit(f"register({task}, fast={fast})")["tasks"]
    flow = f"(lambda task: calling(tailor(task, gpu=2), task, x={x}))({task})"
    after = flytekit(f"register({flow}, fast={fast})")["tasks"]
    namesakes = [each for each in after if each["id"] == before["id"]]
    assert namesakes
    assert all(each == before for each in namesakes)


def test_the_tasks_own_sidecar_tolerations_labels_and_annotations_stay(flytekit, fast):
    [plain, pod] = pods_of(flytekit(f"register(calling(watched, tailor(watched, cpu=2)), fast={fast})"))
    assert [each["name"] for each in pod["spec"]["containers"]] == ["logs", "work"]
    assert pod["spec"]["tolerations"] == plain["spec"]["tolerations"]
    assert container_of(pod, "work")["securityContext"] == {"privileged": True}
    assert pod["metadata"]["labels"]["team"] == "vision"
    assert pod["metadata"]["annotations"]["example.com/owner"] == "ana"
    assert settings_of(pod) == {"cpu": "2", "shm": "1Gi", "primary-container": "work"}


def test_a_crashed_task_still_shows_its_last_log_lines(flytekit):
    [pod] = pods_of(flytekit("register(calling(tailor(double, cpu=1)))"))
    assert container_of(pod)["terminationMessagePolicy"] == "FallbackToLogsOnError"


def test_a_decorators_link_survives_the_copy(flytekit):
    [task] = flytekit("register(tailor(linked, cpu=1))")["tasks"]
    assert task["config"]["link_type"] == "board"


def test_the_decorators_resources_are_listed_as_explicit(flytekit):
    flow = "calling(tailor(frugal, template='t'), tailor(frugal, template='t', explicit_resources='memory'))"
    listed = [settings_of(pod)["explicit-resources"] for pod in pods_of(flytekit(f"register({flow})"))]
    assert listed == ["cpu", "cpu,memory"]


def test_tailoring_again_adds_to_the_settings(flytekit):
    [pod] = pods_of(flytekit("register(calling(tailor(tailor(double, cpu=1, gpu=1), gpu=2)))"))
    assert settings_of(pod) == {"cpu": "1", "gpu": "2"}
    assert task_name_of(pod).count("-pt") <= 1


def test_a_plus_adds_to_the_templates_of_an_earlier_tailor(flytekit):
    call = "tailor(tailor(double, template='a'), template=['+b', 'c'], override_template='+d')"
    [pod] = pods_of(flytekit(f"register(calling({call}))"))
    assert settings_of(pod) == {"template": "a,b,c", "override-template": "d"}


def test_with_overrides_works_beside_it(flytekit, fast):
    overrides = "retries=2, requests=Resources(cpu='3'), limits=Resources(cpu='3')"
    closure = flytekit(f"register(calling(tailor(double, gpu=1), {overrides}), fast={fast})")
    [pod] = pods_of(closure)
    assert closure["nodes"][0]["metadata"]["retries"] == {"retries": 2}
    assert container_of(pod)["resources"]["requests"]["cpu"] == "3"
    assert settings_of(pod) == {"gpu": "1"}


def test_the_settings_outlast_a_pod_template_in_with_overrides(new_flytekit):
    flow = "calling(tailor(double, gpu=1), pod_template=PodTemplate(pod_spec=ON_SSD))"
    [pod] = pods_of(new_flytekit(f"register({flow})"))
    assert pod["spec"]["nodeSelector"] == {"disk": "ssd"}
    assert settings_of(pod) == {"gpu": "1"}


@pytest.mark.parametrize(
    ("call", "modules", "result"),
    [
        ("three_sizes(x=1)", [], 8),
        ("mapped(xs=[1, 2])", [], [32, 64]),
        ("mapped_partially(xs=[1])", [], [12]),
        ("big_double(x=2)", [], 4),
        ("training(size='large')", ["sizes"], 0.875),
        ("[by_length(epochs=1), on_ssd(), train_with(gpus=2)]", ["calls"], [0.5, 0.875, 0.875]),
        (
            "[embed_with(memory='1Gi'), embed_with(memory='2Gi'), embed_all(shards=[3])]",
            ["calls"],
            [2, 2, [6]],
        ),
    ],
)
def test_local_runs_give_the_same_results(flytekit, call, modules, result):
    assert flytekit(call, *modules) == result


def test_a_local_run_checks_the_settings_too(flytekit):
    with pytest.raises(Refused, match="write '16Gi'"):
        flytekit("embed_with(memory='16GB')", "calls")


@pytest.mark.parametrize(
    "flow", ["input_as_setting", "input_in_text", "input_in_override", "output_as_setting"]
)
def test_a_value_that_is_not_known_yet_is_refused_with_the_way_out(flytekit, flow):
    with pytest.raises(Refused, match=r"call tailor\(\) in a @dynamic"):
        flytekit(f"register({flow})")


def test_a_workflow_is_refused(flytekit):
    with pytest.raises(Refused, match="tailor the tasks where they are called"):
        flytekit("tailor(three_sizes, cpu=1)")


def test_a_task_that_builds_its_own_pod_is_refused_since_it_would_drop_the_settings(new_flytekit):
    with pytest.raises(Refused, match=r"move its pod spec to @task\(pod_template="):
        new_flytekit("tailor(old_sidecar, cpu=1)", "operator_flows")
