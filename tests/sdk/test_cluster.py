"""From a real SDK's output to a node: through the real API server, podtailor and the real scheduler."""

from contextlib import ExitStack

import pytest
import yaml

from tests.sdk.environments import ROOT
from tests.sdk.pods import PLATFORM_DEFAULTS, container_of, env_of, flyte2_pod, operator_pod, pods_of
from tests.sdk.sdks import EXAMPLES
from tests.support.api import ApiError
from tests.support.objects import (
    make_namespace,
    make_service_account,
    node,
    wait_until_bound,
    wait_until_unschedulable,
)
from tests.support.server import Server

GPU = "nvidia.com/gpu"
GPUS_OF_SIZE = {"nano": None, "small": "1", "medium": "2", "large": "4", "xlarge": "8"}
SCOPE = {"tested-by": "sdk"}

WHOLE = {"cpu": "55", "memory": "400Gi"}
POLICY = {
    "platformDefaults": PLATFORM_DEFAULTS,
    "templates": {
        "whole-node": {
            "containers": [{"name": "primary", "resources": {"requests": WHOLE, "limits": WHOLE}}]
        },
        "ssd": {"nodeSelector": {"disk": "ssd"}, "containers": [{"name": "primary", "workingDir": "/ssd"}]},
    },
}


def cluster_policy(name, spec):
    kind = {"apiVersion": "podtailor.io/v1alpha1", "kind": "ClusterTailorPolicy"}
    return {**kind, "metadata": {"name": name}, "spec": spec}


@pytest.fixture(scope="module")
def cluster(api):
    config = [
        EXAMPLES / "sizes.yaml",
        ROOT / "charts/podtailor/presets/gke.yaml",
        cluster_policy("platform", POLICY),
        cluster_policy(
            "operators", {"namespaces": ["sized-operators"], "guardrails": {"sizeOperatorPods": True}}
        ),
    ]
    gpus = {GPU: "8"}
    with ExitStack() as stack:
        server = stack.enter_context(Server(config))
        stack.enter_context(server.registered(api, {"matchLabels": SCOPE}))
        stack.enter_context(node(api, "nano", labels={"size": "nano"}))
        pool = [{"key": "pool", "value": "gpu", "effect": "NoSchedule"}]
        for size in list(GPUS_OF_SIZE)[1:]:
            labels = {"size": size, "pool": "gpu"}
            stack.enter_context(node(api, size, labels=labels, taints=pool, allocatable=gpus))
        for name, model in {
            "a100": "nvidia-tesla-a100",
            "h100": "nvidia-h100-80gb",
            "l4": "nvidia-l4",
        }.items():
            labels = {"cloud.google.com/gke-accelerator": model}
            taints = [{"key": GPU, "value": "present", "effect": "NoSchedule"}]
            stack.enter_context(node(api, name, labels=labels, taints=taints, allocatable=gpus))
        stack.enter_context(node(api, "ssd", labels={"disk": "ssd"}, allocatable=gpus))
        yield


@pytest.fixture
def create(api, cluster):
    namespace = make_namespace(api, SCOPE)
    make_service_account(api, namespace, "trainer")
    yield lambda pod: api.create(pod, namespace)
    api.delete("Pod", None, namespace)


def limits(pod, container=None):
    return container_of(pod, container)["resources"]["limits"]


def shm_of(pod, container=None):
    mounts = container_of(pod, container)["volumeMounts"]
    [name] = [mount["name"] for mount in mounts if mount["mountPath"] == "/dev/shm"]
    return next(volume["emptyDir"] for volume in pod["spec"]["volumes"] if volume["name"] == name)


def assert_is_of_size(api, sent, stored, size):
    assert wait_until_bound(api, stored) == size
    assert limits(stored).get(GPU) == GPUS_OF_SIZE[size]
    assert stored["spec"]["serviceAccountName"] == "trainer"
    assert shm_of(stored) == {"medium": "Memory"}
    assert env_of(container_of(stored))["NODE_NAME"]["fieldRef"]["fieldPath"] == "spec.nodeName"
    for field in "image", "args":
        assert container_of(stored)[field] == container_of(sent)[field]


def test_each_size_that_a_dynamic_picks_lands_on_its_own_node(api, create, flytekit, fast):
    for size in GPUS_OF_SIZE:
        [sent] = pods_of(flytekit(f"expand(train_on, size={size!r}, fast={fast})", "sizes"))
        stored = create(sent)
        assert_is_of_size(api, sent, stored, size)
        assert sent["spec"]["nodeSelector"] == {"pool": "gpu"}
        tolerates_pool = "pool" in [each["key"] for each in stored["spec"]["tolerations"]]
        assert tolerates_pool == (size != "nano")


def test_a_second_pod_of_a_size_waits_for_a_node_of_its_own(api, create, flytekit):
    closure = flytekit("expand(train_on, size='small')", "sizes")
    [first], [second] = pods_of(closure), pods_of(closure)
    assert wait_until_bound(api, create(first)) == "small"
    assert "didn't match pod anti-affinity rules" in wait_until_unschedulable(api, create(second))


def test_each_size_of_a_flyte_2_task_lands_on_its_own_node(api, create, flyte2):
    sizes = list(GPUS_OF_SIZE)
    tasks = flyte2(
        f"[wire(tailor(train, override_template=['training', size])) for size in {sizes}]", "sizes_flyte2"
    )
    for size, sent in zip(sizes, map(flyte2_pod, tasks), strict=True):
        assert_is_of_size(api, sent, create(sent), size)


def test_an_unknown_size_is_denied_with_those_that_exist(create, flytekit):
    [pod] = pods_of(flytekit("expand(train_on, size='larg')", "sizes"))
    with pytest.raises(ApiError, match=r"403 Forbidden.*'larg'.*large"):
        create(pod)


def test_one_line_picks_the_accelerator_count_and_shared_memory(api, create, flytekit):
    [pod] = map(create, pods_of(flytekit("expand(train_with, gpus=4)", "calls")))
    assert wait_until_bound(api, pod) == "a100"
    assert limits(pod)[GPU] == "4"
    assert shm_of(pod) == {"medium": "Memory", "sizeLimit": "16Gi"}


def test_sizes_and_an_override_reach_a_static_call(api, create, flytekit):
    [pod] = map(create, pods_of(flytekit("register(on_ssd)", "calls")))
    assert wait_until_bound(api, pod) == "ssd"
    assert limits(pod) == {"cpu": "100m", "memory": "13Gi", GPU: "2"}


@pytest.mark.parametrize("override", ["ON_SSD", "ON_SSD.to_dict()", "ON_SSD_TEMPLATE", "{'spec': ON_SSD}"])
def test_each_form_of_override_merges_onto_the_primary(api, create, flytekit, override):
    [pod] = map(create, pods_of(flytekit(f"register(calling(tailor(watched, override={override})))")))
    assert wait_until_bound(api, pod) == "ssd"
    assert env_of(container_of(pod, "work"))["MODE"] == "fast"
    assert "MODE" not in env_of(container_of(pod, "logs"))
    assert pod["metadata"]["labels"].get("tier") == ("fast" if override == "ON_SSD_TEMPLATE" else None)


def test_a_template_beats_platform_defaults_but_not_the_decorators_equal_value(create, flytekit):
    flow = "calling(tailor(double, template='whole-node'), tailor(frugal, template='whole-node'))"
    unchosen, chosen = map(create, pods_of(flytekit(f"register({flow})")))
    assert limits(unchosen) == WHOLE
    assert limits(chosen) == {"cpu": "100m", "memory": "400Gi"}


def test_a_count_beats_the_bare_gpu_of_a_privileged_task_with_a_sidecar(create, flytekit):
    sent = pods_of(flytekit("register(calling(watched, tailor(watched, gpu=3)))"))
    for pod in sent:  # as flytekit wrote it, and as backends before 1.16 leave it
        for side in container_of(pod, "work")["resources"].values():
            side["gpu"] = side.pop(GPU)
    repaired, tailored = map(create, sent)
    assert (limits(repaired, "work")[GPU], limits(tailored, "work")[GPU]) == ("1", "3")
    assert GPU not in limits(tailored, "logs")


def test_a_raw_container_is_sized_and_its_copilot_is_not(api, create, flytekit, fast):
    flow = "calling(tailor(raw, accelerator='l4', memory='8Gi'))"
    [sent] = pods_of(flytekit(f"register({flow}, fast={fast})"))
    pod = create(sent)
    assert wait_until_bound(api, pod) == "l4"
    assert limits(pod) == {"cpu": "100m", "memory": "8Gi", GPU: "1"}
    assert container_of(pod)["command"] == ["square", "{{.inputs.x}}"]
    copilots = [[each["resources"] for each in one["spec"]["initContainers"]] for one in (sent, pod)]
    assert copilots[0] == copilots[1]


def test_a_map_task_lands_on_its_accelerator(api, create, flytekit):
    [pod] = map(create, pods_of(flytekit("register(embed_all)", "calls")))
    assert wait_until_bound(api, pod) == "l4"


def test_a_launch_plan_moves_only_the_task_that_it_names(api, create, flytekit):
    closure = flytekit("register(on_h100)", "calls")
    [plan] = closure["launchPlans"]
    embed, train = map(create, pods_of(closure, plan["spec"]["annotations"]["values"]))
    assert wait_until_bound(api, train) == "h100"
    assert (limits(train)[GPU], limits(embed)) == ("8", PLATFORM_DEFAULTS)


def test_a_launch_with_a_key_adds_to_the_plans_settings_that_it_repeats(create, new_flytekit):
    closure, annotations = new_flytekit("register(pipeline), both.values", "calls")
    _, train = map(create, pods_of(closure, annotations))
    assert limits(train) == {"cpu": "100m", "memory": "64Gi", GPU: "8"}


@pytest.mark.parametrize("key", ["double", "tailor(double, cpu=7)", "'*.double'"])
def test_a_launch_entry_beats_tailor_in_plain_tailored_and_mapped_calls(create, flytekit, key):
    annotations = flytekit(f"launch_annotations({{{key}: {{'cpu': 9}}}})", "podtailor_flyte")
    pods = pods_of(flytekit("register(three_sizes, mapped)"), annotations)
    assert [limits(create(pod))["cpu"] for pod in pods] == ["9"] * 8


def test_the_examples_for_a_whole_namespace_do_what_they_say(api, namespace, flytekit):
    template, policy = objects = list(yaml.safe_load_all((EXAMPLES / "namespace.yaml").read_text()))
    for each in objects:
        each["metadata"]["namespace"] = namespace
    config = [
        api.create(template),
        policy,
        cluster_policy("platform", {"platformDefaults": PLATFORM_DEFAULTS}),
    ]
    [pod] = pods_of(flytekit("register(calling(double))"), template["template"]["metadata"]["annotations"])
    pool = {
        "labels": {"dedicated": "pipelines"},
        "taints": policy["spec"]["rules"][0]["enforce"]["tolerations"],
    }
    with Server(config) as server, server.registered(api, namespace), node(api, "dedicated", **pool):
        stored = api.create(pod, namespace)
        assert wait_until_bound(api, stored) == "dedicated"
        assert limits(stored) == WHOLE


OPERATOR_PODS = [
    ("ray", "ray-head", "ray.io/v1", "RayCluster"),
    ("ray", "ray-worker", "ray.io/v1", "RayCluster"),
    ("ray", "primary", "batch/v1", "Job"),
    ("spark", "spark-kubernetes-driver", "sparkoperator.k8s.io/v1beta2", "SparkApplication"),
    ("spark", "spark-kubernetes-executor", "v1", "Pod"),
    ("pytorch", "pytorch", "kubeflow.org/v1", "PyTorchJob"),
]


@pytest.mark.parametrize(("task", "container", "api_version", "kind"), OPERATOR_PODS)
def test_an_operators_pod_takes_a_template_and_a_size_only_where_the_cluster_allows(
    api, create, new_flytekit, task, container, api_version, kind
):
    flow = f"calling(tailor({task}, override_template='ssd'), tailor({task}, gpu=2, size_operator_pods=True))"
    pods = pods_of(new_flytekit(f"register({flow})", "operator_flows"))
    templated, sized = (operator_pod(pod, container, api_version, kind) for pod in pods)

    templated["spec"]["containers"].insert(0, {"name": "proxy", "image": "registry.example/proxy:1"})
    stored = create(templated)
    assert wait_until_bound(api, stored) == "ssd"
    assert [each.get("workingDir") for each in stored["spec"]["containers"]] == [None, "/ssd"]

    with pytest.raises(ApiError, match="sizeOperatorPods"):
        create(sized)
    allowing = make_namespace(api, SCOPE, name="sized-operators")
    assert limits(api.create(sized, allowing, dry_run=True))[GPU] == "2"
