"""Unchosen values, name repair, requests and limits, GPUs and accelerators."""

import pytest

from podtailor.engine.decision import Outcome
from tests.engine.builders import (
    both,
    cluster_policy,
    container,
    data,
    decide,
    denial,
    on_primary,
    policy,
    tailored,
    task_pod,
)

GPU = "nvidia.com/gpu"
RANGER = "kubernetes.io/limit-ranger"
DEFAULTS = cluster_policy({"platformDefaults": {"cpu": "100m", "memory": "500Mi"}})


def sized(own, *, under=None, over=None, ask=None, extra=(), **pod):
    """The decision on a pod with `own` resources, a `template` under it and an `override` over it."""
    ask = {"template": "base", **(ask or {})}
    if over:
        ask["override"] = on_primary(resources=data(over))
    base = policy({"templates": {"base": on_primary(resources=data(under or {}))}})
    return decide(task_pod(ask, job={"resources": data(own)}, **pod), DEFAULTS, base, *extra)


def resources(decision, name="job"):
    assert not decision.problems, decision.message
    return container(decision.pod, name).get("resources", {})


# name: (the pod's own, a template's, an override's, the result)
RESOLUTIONS = {
    "a default request with no limit is unchosen": (
        "{requests: {cpu: 100m}}", "{requests: {cpu: 8}}", None, "{requests: {cpu: '8'}}"),
    "a default is compared by amount": (
        "{requests: {cpu: '0.1', memory: '524288000'}}", "{requests: {cpu: 8, memory: 1Gi}}", None,
        "{requests: {cpu: '8', memory: 1Gi}}"),
    "a default request beside another limit is chosen": (
        "{requests: {cpu: 100m}, limits: {cpu: '2'}}", "{requests: {cpu: 1}}", None,
        "{requests: {cpu: 100m}, limits: {cpu: '2'}}"),
    "an unchosen limit rises to a template's request": (
        both(cpu="100m"), "{requests: {cpu: 8}}", None, both(cpu="8")),
    "a result that looks unchosen is resolved again": (
        "{requests: {cpu: 100m}, limits: {cpu: '2'}}", "{requests: {cpu: 8}}", "{limits: {cpu: none}}",
        "{requests: {cpu: '8'}}"),
    "zeros are absent once a layer sets the resource": (
        both(cpu="0", memory="0"), "{requests: {cpu: 1}}", None,
        "{requests: {cpu: '1', memory: '0'}, limits: {memory: '0'}}"),
    "a lowered limit takes the request with it": (both(cpu="4"), None, "{limits: {cpu: 2}}", both(cpu="2")),
    "a template's limit rises to the pod's request": (
        "{requests: {cpu: '4'}}", "{limits: {cpu: 2}}", None, both(cpu="4")),
    "no limit is invented": ("{}", None, "{requests: {cpu: 2}}", "{requests: {cpu: '2'}}"),
    "an equal amount keeps the pod's spelling": (
        both(memory="1610612736000m", cpu="334m"), None, both(memory="1.5Gi", cpu="0.3333"),
        both(memory="1610612736000m", cpu="334m")),
    "a request can be removed beside a limit of zero": (both(cpu="0"), None, "{requests: {cpu: none}}", "{}"),
    "both sides can be removed": (both(cpu="1"), None, both(cpu="none"), "{}"),
    "every spelling is repaired": (
        "{requests: {Cpu: '1', mem: 1Gi, EPHEMERAL_STORAGE: 2Gi}}", None, None,
        "{requests: {cpu: '1', memory: 1Gi, ephemeral-storage: 2Gi}}"),
    "the proper name wins side by side": (
        "{requests: {CPU: '2', cpu: '1'}, limits: {CPU: '2'}}", None, None,
        "{requests: {cpu: '1'}, limits: {cpu: '2'}}"),
    "a misnamed amount beats a default under the proper name": (
        both(CPU="4", cpu="100m"), None, None, both(cpu="4")),
    "a GPU's alias is dropped from both sides": (
        {"requests": {GPU: "13"}, "limits": {"gpu": "11"}}, None, None, both(**{GPU: "13"})),
    "one side of an extended resource sets both": (
        both(**{"rdma/hca": "1"}), None, "{requests: {rdma/hca: 2}}", both(**{"rdma/hca": "2"})),
    "hugepages are extended": (
        "{limits: {hugepages-2Mi: 4Mi, memory: 1Gi}}", None, None,
        "{requests: {hugepages-2Mi: 4Mi}, limits: {hugepages-2Mi: 4Mi, memory: 1Gi}}"),
    "a zero GPU is removed": (both(gpu="0"), None, None, "{}"),
    "a zero GPU stays where a template would refill it": (
        both(gpu="0"), "{limits: {amd.com/gpu: 2}}", None, both(**{GPU: "0"})),
    "a higher layer's GPU replaces every other kind": (
        both(**{"nvidia.com/mig-1g.10gb": "2", "rdma/hca": "1"}), None, "{limits: {google.com/tpu: 4}}",
        both(**{"google.com/tpu": "4", "rdma/hca": "1"})),
    "claims survive": (
        "{claims: [{name: card}]}", None, "{limits: {cpu: 1}}",
        "{claims: [{name: card}], limits: {cpu: '1'}}"),
}  # fmt: skip


@pytest.mark.parametrize(("own", "under", "over", "result"), RESOLUTIONS.values(), ids=RESOLUTIONS)
def test_resources_resolve(own, under, over, result):
    assert resources(sized(own, under=under, over=over)) == data(result)


@pytest.mark.parametrize(
    ("own", "over", "says"),
    [
        ("{requests: {cpu: '4'}, limits: {cpu: '2'}}", None, "the request 4 exceeds the limit 2"),
        ("{}", "{requests: {cpu: 4}, limits: {cpu: 2}}", "podtailor.io/override: spec.containers[job]"),
        (both(cpu="1"), "{requests: {cpu: none}}", "set the limit to none too"),
        (both(gpu="500m"), None, "'500m' is not a whole number"),
        ("{}", "{limits: {cpu: -1}}", "negative"),
        ("{}", "{limits: {hugepages-2Mi: 3Mi}}", "whole number of pages"),
        ("{}", "{limits: {hugepages-2Mi: 4Mi}}", "need a cpu or memory"),
        ("{limits: {hugepages-2Mi: 4Mi, cpu: 1}}", both(cpu="none"), "need a cpu or memory"),
        ("{}", "{limits: {storage: 1Gi}}", "'storage' is not a resource"),
        ("{limits: {cpu: 1e40}}", None, "exponent"),
    ],
)
def test_impossible_resources_are_denied(own, over, says):
    decision = sized(own, over=over)
    assert decision.outcome is Outcome.DENIED
    assert says in decision.message


def test_what_a_limit_range_filled_in_is_unchosen_side_by_side():
    note = {RANGER: "LimitRanger plugin set: cpu, memory limit for container job"}
    decision = sized(both(cpu="1"), under=both(cpu="8"), annotations=note)
    assert resources(decision) == {"requests": {"cpu": "1"}, "limits": {"cpu": "8"}}


def test_a_repaired_name_is_struck_from_the_limit_rangers_note():
    note = "LimitRanger plugin set: cpu, memory request for container job; cpu limit for container job"
    decision = sized(both(CPU="4", cpu="1"), under=both(cpu="8"), annotations={RANGER: note})
    assert resources(decision) == both(cpu="4")
    assert decision.pod["metadata"]["annotations"][RANGER].endswith(": memory request for container job")


def test_a_template_that_loses_is_told_how_to_win():
    [warning] = sized(both(cpu="2"), under=both(cpu="8")).warnings
    assert "template base (TailorPolicy/local@1): its cpu 8 lost to the pod's 2" in warning
    assert "platformDefaults" in warning
    assert "override-template" in warning


def test_pod_level_requests_rise_to_cover_containers_sidecars_and_init_peaks():
    sidecar = {"name": "tap", "restartPolicy": "Always", "resources": both(cpu="1")}
    spec = {"resources": {"requests": {"cpu": "1"}}, "initContainers": [sidecar]}
    assert tailored(task_pod({"cpu": "2"}, spec=spec))["spec"]["resources"] == {"requests": {"cpu": "3"}}
    spec["initContainers"].append({"name": "fetch", "resources": both(cpu="4500m")})
    assert tailored(task_pod({"cpu": "2"}, spec=spec))["spec"]["resources"] == {"requests": {"cpu": "5500m"}}


def test_a_result_above_a_pod_level_limit_is_denied():
    pod = task_pod({"memory": "8Gi"}, spec={"resources": {"limits": {"memory": "4Gi"}}})
    assert "the containers need 8Gi, above the pod-level limit of 4Gi" in denial(pod)


def test_an_amd_fleet_rewrites_nvidias_name_and_tolerates_its_own_taint():
    fleet = cluster_policy({"gpu": {"resource": "amd.com/gpu", "aliases": [GPU]}})
    pod = tailored(task_pod(job={"resources": both(**{GPU: "2"})}), fleet)
    assert container(pod)["resources"] == both(**{"amd.com/gpu": "2"})
    assert [toleration["key"] for toleration in pod["spec"]["tolerations"]] == ["amd.com/gpu"]


def test_the_gpu_annotation_counts_the_kind_that_the_primary_has():
    assert resources(sized(both(**{"google.com/tpu": "4"}), ask={"gpu": "8"})) == both(
        **{"google.com/tpu": "8"}
    )


@pytest.mark.parametrize(
    ("existing", "count"),
    [
        ({"operator": "Exists"}, 1),
        ({"key": GPU, "operator": "Exists"}, 1),
        ({"key": GPU, "value": "present", "effect": "NoSchedule"}, 2),
        ({"key": GPU, "operator": "Exists", "effect": "NoExecute"}, 2),
    ],
)
def test_a_gpu_in_an_init_container_is_tolerated_unless_it_already_is(existing, count):
    spec = {"initContainers": [{"name": "warm", "resources": both(gpu="1")}], "tolerations": [existing]}
    assert len(tailored(task_pod(spec=spec))["spec"]["tolerations"]) == count


def test_toleration_can_be_turned_off():
    assert "tolerations" not in tailored(task_pod({"gpu": "1"}), policy({"gpu": {"tolerate": False}}))["spec"]


def test_gpus_are_hidden_only_from_containers_with_no_gpu_and_no_claim():
    others = [{"name": "logs"}, {"name": "dra", "resources": {"claims": [{"name": "card"}]}}]
    pod = tailored(task_pod({"gpu": "1"}, others=others), policy({"gpu": {"hideFromOtherContainers": True}}))
    hidden = [{"name": "NVIDIA_VISIBLE_DEVICES", "value": "void"}]
    assert [found.get("env") for found in pod["spec"]["containers"]] == [hidden, None, None]


A100 = cluster_policy(
    """
    gpu: {modelLabels: [site/card]}
    accelerators:
      a100: {maxCount: 4, perGpu: {memory: 1.5Gi}, fragment: {nodeSelector: {pool: a100}}}
    """,
    "cards",
)
ON_A_T4 = {"nodeSelector": {"site/card": "t4", "zone": "a"}}


def test_an_accelerator_gives_one_gpu_if_no_layer_gives_a_count():
    decision = sized("{}", ask={"accelerator": "a100"}, extra=[A100], spec=ON_A_T4)
    assert resources(decision) == both(memory="1536Mi", **{GPU: "1"})
    assert decision.pod["spec"]["nodeSelector"] == {"zone": "a", "pool": "a100"}


def test_an_accelerators_share_beats_a_template_and_follows_the_final_count():
    decision = sized(
        both(gpu="1"), under=both(memory="1Gi"), ask={"accelerator": "a100", "gpu": "4"}, extra=[A100]
    )
    assert resources(decision) == both(memory="6Gi", **{GPU: "4"})


def test_more_than_an_accelerators_most_is_denied():
    assert "5 GPUs, and maxCount is 4" in denial(task_pod({"accelerator": "a100", "gpu": "5"}), A100)


def test_zero_gpus_turn_an_accelerator_off_and_free_the_pod_from_gpu_nodes():
    decision = sized(both(gpu="1"), ask={"accelerator": "a100", "gpu": "0"}, extra=[A100], spec=ON_A_T4)
    assert (resources(decision), decision.pod["spec"]["nodeSelector"]) == ({}, {"zone": "a"})


def test_zero_gpus_keep_the_model_that_a_sidecar_still_needs():
    pod = task_pod({"gpu": "0"}, spec=ON_A_T4, others=[{"name": "serve", "resources": both(gpu="1")}])
    assert tailored(pod, A100)["spec"]["nodeSelector"] == ON_A_T4["nodeSelector"]


def test_the_pods_own_zero_turns_an_accelerator_off_for_good_and_says_so():
    decision = sized(both(gpu="0"), ask={"accelerator": "a100"}, extra=[A100])
    assert resources(decision) == both(**{GPU: "0"})
    assert "asks for 0 GPUs" in decision.warnings[0]


def test_only_a_template_that_was_asked_for_warns_that_it_lost():
    large = on_primary(resources=both(cpu="8"))
    fleet = cluster_policy({"templates": {"large": large}})
    default = cluster_policy({"rules": [{"name": "r", "defaults": large}]})
    job = {"resources": both(cpu="2")}
    assert "lost to the pod's 2" in decide(task_pod({"template": "large"}, job=job), fleet).warnings[0]
    assert decide(task_pod(job=job), default).warnings == []


def test_a_limit_that_follows_a_request_is_credited_to_the_layer_that_asked():
    ask = {"override": on_primary(resources={"requests": {"cpu": "8"}})}
    decision = decide(task_pod(ask, job={"resources": both(cpu="2")}))
    [limit] = [field for path, field in decision.fields.items() if path[-2:] == ("limits", "cpu")]
    assert limit.layer.name == "podtailor.io/override"
