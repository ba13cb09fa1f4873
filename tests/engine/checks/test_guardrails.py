"""An author with nothing but annotations tries to get past each guardrail."""

import pytest

from podtailor.engine.decision import Outcome
from tests.engine.builders import (
    both,
    cluster_policy,
    data,
    decide,
    denial,
    on_primary,
    policy,
    task_pod,
    terms,
)

SCRATCH = {"name": "scratch", "emptyDir": {"medium": "Memory"}}
OWN = {
    "spec": {
        "serviceAccountName": "flows",
        "tolerations": [{"key": "spot", "operator": "Exists"}],
        "nodeSelector": {"pool": "a"},
        "volumes": [{"name": "key", "secret": {"secretName": "key"}}, {"name": "shared", "emptyDir": {}}],
    },
    "job": {"volumeMounts": [{"name": "key", "mountPath": "/key"}], "resources": both(cpu="1")},
    "others": [{"name": "logs", "image": "logs:1"}],
}


def overriding(fragment, *policies, **ask):
    return decide(task_pod({"override": data(fragment), **ask}, **OWN), *policies)


def rails(**guardrails):
    return cluster_policy({"guardrails": guardrails})


def mounting(volume, path="/m", into="primary"):
    return {"containers": [{"name": into, "volumeMounts": [{"name": volume, "mountPath": path}]}]}


def secret_env(name="K"):
    return on_primary(env=[{"name": name, "valueFrom": {"secretKeyRef": {"name": "s", "key": "k"}}}])


@pytest.mark.parametrize(
    "fragment",
    [
        "metadata: {labels: {team: ml}, annotations: {note: hi}}",
        "activeDeadlineSeconds: 60",
        "affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: h}]}}",
        "topologySpreadConstraints: [{maxSkew: 1, topologyKey: zone, whenUnsatisfiable: DoNotSchedule}]",
        "tolerations: [{key: gpu, operator: Exists}]",
        "remove: {nodeLabels: [pool], tolerations: [spot]}",
        "containers: [{name: default, resources: {limits: {memory: 1Gi}}}]",
        on_primary(env=[{"name": "IP", "valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}}]),
        {"volumes": [SCRATCH]} | mounting("scratch"),
    ],
)
def test_an_override_may_set(fragment):
    assert overriding(fragment).outcome is Outcome.PATCHED


@pytest.mark.parametrize(
    ("fragment", "needs"),
    [
        ("serviceAccount: admin", "spec.serviceAccountName"),
        ("service_account_name: admin", "spec.serviceAccountName"),
        ("nodeName: master", "spec.nodeName"),
        ("hostPID: true", "spec.hostPID"),
        ("resources: {limits: {cpu: 99}}", "spec.resources"),
        ("tolerations: [{operator: Exists}]", "spec.tolerations"),
        ("tolerations: [{key: '', operator: Exists}]", "spec.tolerations"),
        ("tolerations: [{key: CriticalAddonsOnly, operator: Exists}]", "spec.tolerations"),
        ("tolerations: [{key: node-role.kubernetes.io/control-plane}]", "spec.tolerations"),
        ("volumes: [{name: root, hostPath: {path: /}}]", "spec.volumes.hostPath"),
        ("volumes: [{name: key, emptyDir: {}}]", "spec.volumes"),
        (mounting("key"), "spec.containers.volumeMounts"),
        (
            {"volumes": [{"name": "shared", "emptyDir": {}}]} | mounting("shared"),
            "spec.containers.volumeMounts",
        ),
        ({"volumes": [SCRATCH]} | mounting("scratch", into="logs"), "spec.containers.volumeMounts"),
        ({"volumes": [SCRATCH]} | mounting("scratch", "/key/"), "spec.containers.volumeMounts"),
        (secret_env(), "spec.containers.env.valueFrom"),
        (on_primary(env=[{"name": "NVIDIA_VISIBLE_DEVICES", "value": "all"}]), "spec.containers.env"),
        ("containers: [{name: default, env: [{name: A, value: b}]}]", "spec.containers.env"),
        (on_primary(envFrom=[{"secretRef": {"name": "s"}}]), "spec.containers.envFrom"),
        (on_primary(command=["sh"]), "spec.containers.command"),
        (on_primary(args=[]), "spec.containers.args"),
        ("containers: [{name: miner, image: miner}]", "spec.containers.image"),
        ("initContainers: [{name: miner, image: miner}]", "spec.initContainers.image"),
        ("containers: [{name: job, stdin: true}, {name: primary, stdin: true}]", "spec.containers.stdin"),
    ],
)
def test_anything_else_needs_allowed_fields(fragment, needs):
    message = overriding(fragment).message
    assert f"list {needs}" in message
    assert "allowedFields" in message
    assert overriding(fragment, rails(allowedFields=[needs])).outcome is Outcome.PATCHED


def test_tasks_entries_are_held_to_the_same_list():
    pod = task_pod({"tasks": {"*": {"override": {"hostPID": True}}}})
    assert denial(pod).startswith("podtailor.io/tasks[*].override: spec.hostPID")


def test_one_allowed_volume_source_allows_no_other_and_no_replacing():
    claims = rails(allowedFields=["spec.volumes.persistentVolumeClaim"])
    assert not overriding("volumes: [{name: d, persistentVolumeClaim: {claimName: c}}]", claims).problems
    assert overriding("volumes: [{name: d, hostPath: {path: /}}]", claims).problems
    assert overriding("volumes: [{name: key, persistentVolumeClaim: {claimName: c}}]", claims).problems


def test_restating_a_value_or_losing_to_enforce_is_fine():
    assert overriding("{serviceAccountName: flows, restartPolicy: Never}").outcome is Outcome.ALLOWED
    enforcing = policy({"rules": [{"name": "r", "enforce": {"serviceAccountName": "safe"}}]})
    assert overriding("serviceAccountName: admin", enforcing).pod["spec"]["serviceAccountName"] == "safe"


def test_restating_the_pods_value_to_undo_a_rule_is_a_change():
    overruling = policy({"rules": [{"name": "r", "override": {"serviceAccountName": "safe"}}]})
    assert "allowedFields" in overriding("serviceAccountName: flows", overruling).message


def test_a_container_cannot_be_added_behind_an_enforced_image():
    rule = {"name": "r", "enforce": {"containers": [{"name": "default", "image": "one:1"}]}}
    assert overriding("containers: [{name: extra, image: x}]", policy({"rules": [rule]})).problems


@pytest.mark.parametrize(
    ("denied", "fragment"),
    [
        ("spec.tolerations", "tolerations: [{key: gpu}]"),
        ("spec.tolerations", "remove: {tolerations: [spot]}"),
        ("remove", "remove: {nodeLabels: [pool]}"),
        ("spec.nodeSelector", "remove: {nodeLabels: [pool]}"),
        ("spec.nodeSelector.pool", terms({"pool": "b"})),
        ("spec.affinity", terms({"zone": "b"})),
        ("metadata.labels.team", "metadata: {labels: {team: other}}"),
        ("spec.containers.env.valueFrom", secret_env()),
        ("spec.containers.resources", on_primary(resources={"limits": {"GPU": 1}})),
    ],
)
def test_a_namespaces_denied_fields_beat_the_defaults_and_the_clusters_grants(denied, fragment):
    local = policy({"guardrails": {"deniedFields": [denied]}})
    message = overriding(fragment, rails(allowedFields=["spec"]), local).message
    assert f"{denied} is in guardrails.deniedFields of TailorPolicy/local" in message


@pytest.mark.parametrize(
    "fragment",
    [
        "restartPolicy: Always",
        "metadata: {labels: {interruptible: 'false'}}",
        "metadata: {labels: {flyte.org/managed: 'false'}}",
        "metadata: {labels: {podtailor.io/managed: 'false'}}",
        "metadata: {annotations: {primary_container_name: logs}}",
        "metadata: {annotations: {flyte.secrets/s0: x}}",
        "metadata: {annotations: {podtailor.io/gpu: '8'}}",
        "metadata: {annotations: {kubernetes.io/limit-ranger: x}}",
        on_primary(env=[{"name": "FLYTE_INTERNAL_TASK_NAME", "value": "x"}]),
    ],
)
def test_protected_fields_stay_whatever_is_allowed(fragment):
    assert (
        "no fragment may change it" in overriding(fragment, rails(allowedFields=["spec", "metadata"])).message
    )


def test_every_policys_lists_of_names_must_hold():
    offered = {"templates": {"gpu-big": {}, "gpu-small": {}}, "accelerators": {"h100": {}}}
    local = policy(offered | {"guardrails": {"allowedTemplates": ["*"], "allowedAccelerators": ["*"]}})
    cluster = rails(allowedTemplates=["*-small"], allowedAccelerators=[])
    assert not decide(task_pod({"template": "gpu-small"}), cluster, local).problems
    for ask in ({"template": "gpu-small,gpu-big"}, {"tasks": {"*": {"override-template": "gpu-big"}}}):
        assert "guardrails.allowedTemplates of ClusterTailorPolicy/fleet" in denial(
            task_pod(ask), cluster, local
        )
    assert "allowedAccelerators" in denial(task_pod({"accelerator": "h100"}), cluster, local)


@pytest.mark.parametrize(
    ("caps", "fragment", "says"),
    [
        ({"cpu": 4}, "containers: [{name: default, resources: {requests: {cpu: 3}}}]", "total 6, above 4"),
        ({"cpu": 4}, on_primary(resources={"limits": {"CPU": "4001m"}}), "limits of cpu total 4001m"),
        ({"cpu": 4}, on_primary(resources={"limits": {"cpu": "none"}}), "removes a limit"),
        ({"cpu": 4}, on_primary(resources=both(cpu="0")), "removes a limit"),
        ({"gpu": 1}, on_primary(resources={"limits": {"amd.com/gpu": 2}}), "amd.com/gpu total 2"),
        ({"nvidia.com/gpu": 1}, on_primary(resources={"requests": {"Gpu": 2}}), "nvidia.com/gpu total 2"),
        (
            {"nvidia.com/mig-*": 3},
            on_primary(resources={"limits": {"nvidia.com/mig-1g": 2, "nvidia.com/mig-2g": 2}}),
            "total 4, above 3",
        ),
    ],
)
def test_caps_hold(caps, fragment, says):
    assert says in overriding(fragment, rails(maxResources=caps)).message


def test_two_layers_together_cannot_remove_a_capped_limit():
    removal = on_primary(resources={"limits": {"cpu": "none"}})
    assert "removes a limit" in overriding(removal, rails(maxResources={"cpu": 4}), cpu="0").message


def test_shm_does_not_hide_that_an_override_replaced_a_volume():
    def sized(existing, volume):
        job = {"volumeMounts": [{"name": "scratch", "mountPath": "/dev/shm"}]}
        ask = {"shm": "1Gi", "override": {"volumes": [volume]}}
        return decide(task_pod(ask, job=job, spec={"volumes": existing}))

    claim = {"name": "scratch", "persistentVolumeClaim": {"claimName": "c"}}
    assert "allowedFields" in sized([claim], SCRATCH).message
    assert sized([SCRATCH], SCRATCH).outcome is sized([], SCRATCH).outcome is Outcome.PATCHED


def test_naming_a_container_that_a_rule_adds_does_not_make_it_the_primary():
    rule = {"name": "r", "enforce": {"containers": [{"name": "agent", "image": "agent:1"}]}}
    ask = {"override": on_primary(env=[{"name": "LD_PRELOAD", "value": "x"}])}
    pod = decide(
        task_pod(ask, annotations={"primary_container_name": "agent"}), policy({"rules": [rule]})
    ).pod
    assert ["env" in found for found in pod["spec"]["containers"]] == [True, False]


@pytest.mark.parametrize(
    ("denied", "fragment"),
    [
        ("spec.volumes.emptyDir", "volumes: [{name: sourceless}]"),
        ("spec.serviceAccount", "serviceAccountName: admin"),
        ("spec.containers.resources.limits.gpu", on_primary(resources={"limits": {"nvidia.com/gpu": 1}})),
    ],
)
def test_denied_fields_hold_under_another_spelling(denied, fragment):
    assert (
        "deniedFields" in overriding(fragment, rails(allowedFields=["spec"], deniedFields=[denied])).message
    )


def test_a_cap_counts_init_containers_in_turn_and_lets_gpus_go():
    spec = {"initContainers": [{"name": name, "resources": both(cpu="4")} for name in "ab"]}
    pod = task_pod({"cpu": "4", "gpu": "0"}, spec=spec, job={"resources": both(gpu="1")})
    assert decide(pod, rails(maxResources={"cpu": 4, "gpu": 1})).outcome is Outcome.PATCHED


def owned_by(api_version, ask):
    pod = task_pod(ask)
    pod["metadata"]["ownerReferences"] = [{"apiVersion": api_version, "kind": "Job", "controller": True}]
    return pod


@pytest.mark.parametrize(
    "ask",
    [{"memory": "1Gi"}, {"tasks": {"*": {"gpu": 1}}}, {"override": on_primary(resources=both(cpu="1"))}],
)
def test_an_operators_pod_is_sized_only_where_the_cluster_allows(ask):
    assert "sizeOperatorPods" in denial(owned_by("kubeflow.org/v1", ask))
    assert not decide(owned_by("kubeflow.org/v1", ask), rails(sizeOperatorPods=True)).problems
    assert not decide(owned_by("flyte.lyft.com/v1alpha1", ask)).problems


def test_templates_apply_to_an_operators_pod_as_usual():
    sizes = policy({"templates": {"t": on_primary(resources=both(cpu="1"))}})
    assert decide(owned_by("ray.io/v1", {"template": "t", "shm": "1Gi"}), sizes).outcome is Outcome.PATCHED


def test_a_forged_record_changes_no_decision():
    forged = '{"version":1,"changes":{"pod":{"spec.hostPID":true}},"truncated":true}'
    assert overriding("hostPID: true", applied=forged).outcome is Outcome.DENIED
    assert overriding({}, applied=forged, gpu="1").outcome is Outcome.PATCHED


def preferring(preference):
    entry = {"weight": 1} | ({"preference": preference} if preference else {})
    return {"affinity": {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [entry]}}}


def models(*allowed):
    label = "nvidia.com/gpu.product"
    accelerators = {name: {"fragment": {"nodeSelector": {label: name}}} for name in ("t4", "h100")}
    return cluster_policy({"accelerators": accelerators, "guardrails": {"allowedAccelerators": allowed}})


@pytest.mark.parametrize(("model", "outcome"), [("t4", Outcome.PATCHED), ("h100", Outcome.DENIED)])
def test_a_forbidden_model_may_not_even_be_preferred(model, outcome):
    wish = {"matchExpressions": [{"key": "nvidia.com/gpu.product", "operator": "In", "values": [model]}]}
    others = {"metadata": {"labels": {"a": "b"}}, "spec": preferring(wish) | {"tolerations": [{"key": "a"}]}}
    assert overriding(others, models("t4")).outcome is outcome


def test_a_model_must_be_on_every_allow_list():
    wider = policy({"guardrails": {"allowedAccelerators": ["t4", "h100"]}})
    assert (
        "one of: t4"
        in overriding("nodeSelector: {nvidia.com/gpu.product: h100}", models("t4"), wider).message
    )


def test_a_fraction_counts_toward_a_cap_on_gpus_and_no_other():
    pod = task_pod(job={"resources": both(cpu="1")}, annotations={"gpu-fraction": "0.5"})
    assert not decide(pod, rails(maxResources={"cpu": 1})).problems


@pytest.mark.parametrize(("before", "outcome"), [({"cpu": "1m"}, Outcome.DENIED), ({}, Outcome.PATCHED)])
def test_a_limit_of_zero_lifts_a_cap_only_where_there_was_a_limit(before, outcome):
    pod = task_pod(
        {"override": on_primary(resources={"limits": {"cpu": "0"}})}, job={"resources": both(**before)}
    )
    assert decide(pod, rails(maxResources={"cpu": 4})).outcome is outcome


def test_a_new_volume_that_is_no_empty_dir_by_the_time_it_is_mounted_is_denied():
    enforce = {"volumes": [{"name": "scratch", "secret": {"secretName": "key"}}]}
    fleet = cluster_policy({"rules": [{"name": "r", "enforce": enforce}]})
    assert "volumeMounts" in overriding({"volumes": [SCRATCH], **mounting("scratch")}, fleet).message


def test_a_pod_with_no_primary_gets_no_harmless_env():
    pod = task_pod(
        {"override": {"containers": [{"name": "logs", "env": [{"name": "A", "value": "b"}]}]}},
        job={"args": []},
        annotations={"primary_container_name": None},
        others=OWN["others"],
    )
    assert "list spec.containers.env.value in" in denial(pod)


def test_a_name_alone_or_an_empty_mapping_is_a_change_too():
    bare = overriding({"containers": [{"name": "logs", "env": [{"name": "A"}]}]})
    assert "list spec.containers.env.name in" in bare.message
    empty = overriding({"volumes": [{"name": "info", "downwardAPI": {}}]})
    assert "list spec.volumes.downwardAPI in" in empty.message


def test_the_fix_names_the_common_parent_of_what_was_refused():
    source = {"name": "A", "valueFrom": {"secretKeyRef": {"name": "a", "key": "b"}}}
    assert "list spec.containers.env.valueFrom in" in overriding(on_primary(env=[source])).message
    both_fields = {"name": "key", "hostPath": {"path": "/"}}
    assert "list spec.volumes in" in overriding({"volumes": [both_fields]}).message


@pytest.mark.parametrize(
    ("removal", "outcome"),
    [({"tolerations": ["spot"]}, Outcome.DENIED), ({"nodeLabels": ["pool"]}, Outcome.PATCHED)],
)
def test_denying_the_removal_of_tolerations_denies_just_that(removal, outcome):
    assert overriding({"remove": removal}, rails(deniedFields=["remove.tolerations"])).outcome is outcome


@pytest.mark.parametrize(
    ("name", "value", "outcome"),
    [
        ("primary", "Always", Outcome.DENIED),
        ("primary", "Never", Outcome.PATCHED),
        ("logs", "Always", Outcome.PATCHED),
    ],
)
def test_only_a_restart_of_the_task_itself_is_protected(name, value, outcome):
    fragment = {"containers": [{"name": name, "restartPolicy": value}]}
    decision = overriding(fragment, rails(allowedFields=["spec.containers"]))
    assert (decision.outcome, len(decision.problems)) == (outcome, outcome is Outcome.DENIED)


def test_no_layer_changes_the_restart_policy_of_a_pod_that_has_another():
    fleet = cluster_policy("rules: [{name: r, override: {restartPolicy: Never}}]")
    assert "spec.restartPolicy" in denial(task_pod(spec={"restartPolicy": "OnFailure"}), fleet)


@pytest.mark.parametrize(("key", "outcome"), [("team-a", Outcome.DENIED), ("teams", Outcome.PATCHED)])
def test_a_star_stands_for_what_follows_the_whole_prefix(key, outcome):
    fleet = rails(deniedFields=["metadata.labels.team-*"])
    assert overriding({"metadata": {"labels": {key: "x"}}}, fleet).outcome is outcome


def test_a_container_that_becomes_a_native_sidecar_is_judged_where_it_was_written():
    uploader = {"name": "flyte-copilot-uploader", "image": "copilot:1"}
    ask = {"override": {"containers": [{"name": "proxy", "image": "proxy:1"}]}}
    pod = task_pod(ask, annotations={"primary_container_name": None}, others=[uploader])
    allowed = decide(pod, rails(allowedFields=["spec.containers"]))
    assert [each["name"] for each in allowed.pod["spec"]["initContainers"]] == ["proxy"]
    assert decide(pod, rails(allowedFields=["spec.initContainers"])).outcome is Outcome.DENIED


def test_shm_does_not_hide_that_an_override_added_the_volume():
    fragment = {"volumes": [SCRATCH], **mounting("scratch", "/dev/shm")}
    assert "deniedFields" in overriding(fragment, rails(deniedFields=["spec.volumes"]), shm="1Gi").message


def test_an_override_that_loses_to_a_size_has_changed_nothing():
    fleet = rails(deniedFields=["spec.containers.resources"])
    assert not overriding(on_primary(resources=both(cpu="8")), fleet, cpu="2").problems


def test_only_a_volume_is_judged_by_what_it_replaces():
    job = {"env": [{"name": "A", "valueFrom": {"secretKeyRef": {"name": "a", "key": "b"}}}]}
    pod = task_pod({"override": on_primary(env=[{"name": "A", "value": "x"}])}, job=job)
    assert not decide(pod, rails(deniedFields=["spec.containers.env.valueFrom"])).problems
