"""Job objects: which role gets what, and what is said of an odd job."""

import copy

import pytest

from podtailor.engine.decision import Outcome
from tests.engine.builders import (
    both,
    checked,
    cluster_policy,
    decide,
    denial,
    on_primary,
    policy,
    record,
    settings_of,
    tailored,
)
from tests.support.jobs import (
    SMALL,
    TAILORED,
    batch_job,
    controller,
    dask_job,
    job_set,
    operator_pods,
    pytorch_job,
    ray_job,
    spark_application,
    template,
    templates,
)

GPU = "nvidia.com/gpu"
FLEET = cluster_policy(
    {
        "templates": {
            "large": on_primary(resources=both(cpu="30")),
            "gpu": on_primary(resources=both(gpu="1")),
        },
        "accelerators": {"h100": {"fragment": {"nodeSelector": {"model": "h100"}}}},
    }
)


def limits(job, name):
    """Each role's limit of a resource."""
    mains = {role: found["spec"]["containers"][0] for role, found in templates(job).items()}
    return {role: main["resources"]["limits"].get(name) for role, main in mains.items()}


def workers(job):
    return job["spec"]["rayClusterSpec"]["workerGroupSpecs"]


@pytest.mark.parametrize(("build", "computing", "others"), TAILORED.values(), ids=TAILORED)
def test_sizes_go_to_the_roles_that_compute_and_all_else_to_every_role(build, computing, others):
    override = {"nodeSelector": {"zone": "a"}, **on_primary(resources=both(memory="64Gi"))}
    job = tailored(build({"accelerator": "h100", "gpu": "8", "override": override, "shm": "1Gi"}), FLEET)

    assert limits(job, GPU) == dict.fromkeys(computing, "8") | dict.fromkeys(others)
    assert limits(job, "memory") == dict.fromkeys(computing, "64Gi") | dict.fromkeys(others, "4Gi")
    for role, found in templates(job).items():
        assert found["spec"]["nodeSelector"] == {"zone": "a"} | (
            {"model": "h100"} if role in computing else {}
        )
        assert found["spec"]["volumes"][0]["emptyDir"]["sizeLimit"] == "1Gi"
        assert found["metadata"]["labels"]["podtailor.io/role"] == role.partition("/")[0]
        assert "podtailor.io/shm" in record(found)["changes"]


def test_a_head_computes_when_there_are_no_workers():
    idle, scaling = ray_job({"gpu": "2"}), ray_job({"gpu": "2"})
    workers(idle)[0] |= {"replicas": 0, "maxReplicas": 0}
    workers(scaling)[0] |= {"replicas": 0}

    assert limits(tailored(ray_job({"gpu": "2"}, groups=())), GPU) == {"head": "2", "submitter": None}
    assert limits(tailored(idle), GPU)["head"] == "2"
    assert limits(tailored(scaling), GPU) == {"head": None, "worker/gpus": "2", "submitter": None}


def test_every_role_takes_its_own_sizes_with_size_operator_pods_or_outside_flyte():
    others = ray_job({"cpu": "5"})
    others["metadata"] = {"name": "mine", "labels": {"podtailor.io/managed": "true"}}
    allowing = cluster_policy({"guardrails": {"sizeOperatorPods": True}})

    for job in (tailored(others), tailored(ray_job({"cpu": "5"}), allowing)):
        assert set(limits(job, "cpu").values()) == {"5"}


def test_a_role_beats_the_plain_keys_and_a_group_beats_its_role():
    head = {"override": on_primary(resources=both(cpu="3"))}
    roles = {"big": {"cpu": 16}, "worker": {"cpu": 8}, "head": head}
    job = tailored(ray_job({"cpu": "4", "roles": roles}, groups=("big", "small", "head")))

    expected = {"head": "3", "worker/big": "16", "worker/small": "8", "worker/head": "8", "submitter": "2"}
    assert limits(job, "cpu") == expected
    assert limits(tailored(job_set({"roles": {"workers": {"cpu": 7}}})), "cpu") == {"worker/workers": "7"}


def test_an_unknown_role_is_denied_once_with_the_jobs_own():
    message = denial(ray_job({"roles": {"master": {"cpu": 1}}}))

    assert message.startswith("role head, worker/gpus, submitter: podtailor.io/roles")
    assert "gpus, head, submitter, worker" in message


def test_gpus_on_a_role_that_does_not_compute_warn_unless_roles_gave_them():
    [warning] = decide(ray_job({"template": "gpu"}), FLEET).warnings
    assert warning.startswith("role head, submitter: has GPUs")
    assert "podtailor.io/roles" in warning

    roles = {"head": {"gpu": 1}, "submitter": {"gpu": 0}}
    assert decide(ray_job({"template": "gpu", "roles": roles}), FLEET).warnings == []


def test_rules_see_the_operators_labels_and_the_role_but_the_job_keeps_only_the_role():
    def rule(name, when):
        return {"name": name, "when": when, "override": {"nodeSelector": {name: "yes"}}}

    by_label = rule("label", {"podSelector": {"matchLabels": {"ray.io/node-type": "head"}}})
    job = ray_job(labels={"ray.io/node-type": "head"})
    job = tailored(job, policy({"rules": [by_label, rule("role", {"roles": ["gpus"]})]}))

    head, worker = templates(job)["head"], templates(job)["worker/gpus"]
    assert (head["spec"]["nodeSelector"], worker["spec"]["nodeSelector"]) == (
        {"label": "yes"},
        {"role": "yes"},
    )
    assert [key for key in worker["metadata"]["labels"] if key.startswith("ray.io/")] == ["ray.io/node-type"]


@pytest.mark.parametrize(
    ("field", "written", "expected", "said"),
    [
        ("rayStartParams", {"num-gpus": "1"}, {"num-gpus": "8"}, "num-gpus: is now 8"),
        ("rayStartParams", {"num-cpus": "2"}, {"num-cpus": "8"}, "num-cpus: is now 8"),
        ("rayStartParams", {"memory": str(4 << 30)}, {"memory": str(9 << 30)}, "memory: is now"),
        ("resources", {"GPU": "1", "disk": "1"}, {"GPU": "8", "disk": "1"}, "GPU: is now 8"),
        ("rayStartParams", "text", "text", None),
        ("rayStartParams", {"num-gpus": "2"}, {"num-gpus": "2"}, "stays, but the container has 8"),
        ("rayStartParams", {"num-cpus": "0", "num-gpus": "$N"}, {"num-cpus": "0", "num-gpus": "$N"}, None),
    ],
)
def test_a_restated_size_follows_if_it_equalled_the_old_amount(field, written, expected, said):
    job = ray_job({"gpu": "8", "cpu": "7500m", "memory": "9Gi"})
    workers(job)[0][field] = written
    workers(job)[0]["template"]["spec"]["containers"][0]["resources"] = both(**SMALL, **{GPU: "1"})
    decision = decide(job)

    assert workers(decision.pod)[0][field] == expected
    assert [said in line for line in decision.warnings] == ([True] if said else [])
    assert len(record(workers(decision.pod)[0]["template"]).get("warnings", ())) == bool(said)


@pytest.mark.parametrize(
    ("limits", "side", "expected"),
    [({}, "requests", "6"), ({"cpu": "8"}, "requests", "8"), ({"cpu": "8"}, "limits", "6")],
)
def test_num_cpus_follows_the_request_only_where_there_is_no_limit(limits, side, expected):
    ask = {"override": on_primary(resources={side: {"cpu": "6"}})}
    job = ray_job(ask, resources={"requests": {"cpu": "2"}, "limits": limits})
    workers(job)[0]["rayStartParams"] = {"num-cpus": limits.get("cpu", "2")}

    assert workers(tailored(job))[0]["rayStartParams"] == {"num-cpus": expected}


def test_a_template_is_read_as_the_api_server_would_default_it_and_stays_as_written():
    job = tailored(batch_job({"template": "large"}, resources={"limits": {"cpu": 2}}), FLEET)

    assert job["spec"]["template"]["spec"]["containers"][0]["resources"] == {"limits": {"cpu": 2}}


def test_what_the_operator_may_add_only_warns():
    mount = on_primary(volumeMounts=[{"name": "ray-logs", "mountPath": "/logs"}])
    waiting = {"override": {"initContainers": [{"name": "wait-gcs-ready", "resources": both(cpu="1")}]}}
    mounting = decide(ray_job({"template": "logs"}), policy({"templates": {"logs": mount}}))

    assert "unless the operator adds it, there is no volume ray-logs" in mounting.warnings[0]
    assert "the operator adds 'wait-gcs-ready'" in decide(ray_job({"roles": {"worker": waiting}})).warnings[0]
    assert denial(ray_job({"roles": {"head": waiting}})).startswith("role head: ")


def test_a_role_with_no_replicas_only_warns_and_loses_its_role_label():
    job = pytorch_job({"roles": {"worker": {"template": "missing"}}}, labels={"podtailor.io/role": "worker"})
    job["spec"]["pytorchReplicaSpecs"]["Worker"]["replicas"] = 0
    decision = decide(job)

    assert decision.warnings[0].startswith("role worker: has no replicas, or it would be denied: ")
    labels = {role: found["metadata"]["labels"] for role, found in templates(decision.pod).items()}
    assert (labels["master"]["podtailor.io/role"], "podtailor.io/role" in labels["worker"]) == (
        "master",
        False,
    )


def test_fields_that_podtailor_does_not_know_pass_through():
    job = ray_job({"gpu": "1"})
    group = workers(job)[0]
    holders = [job, job["spec"], group, group["template"], *group["template"].values()]
    for holder in [*holders, group["template"]["spec"]["containers"][0]]:
        holder["future"] = {"empty": {}, "null": None}
    decision = decide(job)

    assert limits(decision.pod, GPU)["worker/gpus"] == "1"
    assert {operation["op"] for operation in decision.patch} == {"add"}
    assert str(decision.pod).count("'future': {'empty': {}, 'null': None}") == 7


def test_kubeflows_replica_types_are_read_in_any_case():
    job = pytorch_job()
    job["spec"]["pytorchReplicaSpecs"] = {"worker": {"template": template("pytorch", {"cpu": "3"})}}

    assert limits(tailored(job), "cpu") == {"worker": "3"}


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"apiVersion": "ray.io/v9"}, "doesn't know RayJob in 'ray.io/v9'"),
        ({"spec": {"clusterSelector": {"ray.io/cluster": "shared"}}}, "has no pod templates"),
        ({"spec": None}, "has no pod templates"),
        ({"spec": {"rayClusterSpec": {"workerGroupSpecs": [None]}}}, "workerGroupSpecs[0]: is null"),
        ({"metadata": {"ownerReferences": controller("ray.io/v1", "RayCronJob")}}, None),
    ],
)
def test_an_odd_job_or_another_controllers_is_left_alone(change, said):
    decision = decide(ray_job({"gpu": "1"}) | change)

    assert (decision.outcome, list(decision.patch)) == (Outcome.ALLOWED, [])
    assert said in decision.warnings[0] if said else not decision.warnings


@pytest.mark.parametrize(
    "group",
    [
        "text",
        {},
        {"template": []},
        {"template": {"spec": {"containers": []}}},
        {"template": {"spec": {"containers": [None]}}},
        {"template": {"spec": {"containers": [{"image": "x"}]}}},
        {"template": {"spec": {"containers": [{"name": "x", "resources": {"limits": {"cpu": "2GB"}}}]}}},
        {"template": template("x") | {"metadata": {"annotations": {"podtailor.io/gpu": 1}}}},
    ],
)
def test_a_malformed_role_is_denied_by_name(group):
    job = ray_job()
    workers(job)[0] = group

    assert "role worker: spec." in denial(job)


def test_a_job_past_the_limits_is_refused():
    groups = [f"g{number}" for number in range(500)]
    bulky = {"override": "{}" + " " * 30_000}

    assert len(decide(ray_job({"gpu": "1"}, groups=groups[:62])).roles) == 64
    assert "more than 64 pod templates" in denial(ray_job(groups=groups))
    assert "a job's limit is 256 KiB" in denial(ray_job(bulky, groups=groups[:10]))
    assert "and 59 more: podtailor.io/gpu" in denial(ray_job({"gpu": "many"}, groups=groups[:60]))


def test_an_annotation_on_the_job_alone_warns():
    job = ray_job()
    job["metadata"]["annotations"] = {"podtailor.io/gpu": "8"}

    assert decide(job).warnings == ["podtailor.io/gpu: counts only on a job's pod templates; move it there"]


def test_an_audit_leaves_only_its_record_and_names_the_role():
    job = ray_job({"gpu": "8", "roles": {"head": {"template": "missing"}}})
    workers(job)[0]["rayStartParams"] = {"num-gpus": "0"}
    decision = checked(job, settings_of(), audit=True)

    assert decision.outcome is Outcome.ALLOWED
    assert {operation["path"].rpartition("/")[2] for operation in decision.patch} == {"podtailor.io~1applied"}
    assert any(line.startswith("role head: audit: would deny") for line in decision.warnings)
    assert any(
        line.startswith("role worker/gpus: audit: podtailor.io/gpu would") for line in decision.warnings
    )


def test_an_audit_policy_reports_by_role():
    rule = {"name": "heads", "when": {"roles": ["head"]}, "enforce": {"priorityClassName": "high"}}
    decision = decide(ray_job(), policy({"mode": "Audit", "rules": [rule]}))

    assert [line.partition(": audit")[0] for line in decision.warnings] == ["role head"]
    assert "priorityClassName" not in templates(decision.pod)["head"]["spec"]


@pytest.mark.parametrize("build", [spark_application, dask_job])
def test_spark_and_dask_are_only_checked(build):
    job = build({"override-template": "large", "roles": {"worker": {"gpu": 1}}})
    decision = decide(copy.deepcopy(job), FLEET)

    assert (decision.outcome, decision.pod) == (Outcome.ALLOWED, job)
    assert f"resizes a pod that a {job['kind']} controls" in decision.warnings[0]
    assert "podtailor.io/roles: has no effect" in decision.warnings[1]
    assert f"can't resize a pod that a {job['kind']} controls" in denial(build({"gpu": "1"}))
    assert "there is no template" in denial(build({"template": "missing"}))


def test_sparks_own_sizes_meet_the_caps():
    message = denial(spark_application(), cluster_policy({"guardrails": {"maxResources": {"memory": "4Gi"}}}))

    assert message.startswith("role executor: ")
    assert "total 8Gi, above 4Gi" in message


def test_a_role_that_does_not_compute_takes_the_steps_of_its_own_ladder():
    job = ray_job({"roles": {"head": {"on-retry": [{"memory": "32Gi"}]}}})
    head = job["spec"]["rayClusterSpec"]["headGroupSpec"]["template"]
    head["spec"]["containers"][0]["env"] = [{"name": "FLYTE_ATTEMPT_NUMBER", "value": "1"}]
    head = tailored(job)["spec"]["rayClusterSpec"]["headGroupSpec"]["template"]
    assert head["spec"]["containers"][0]["resources"]["limits"]["memory"] == "32Gi"


@pytest.mark.parametrize(
    ("conf", "fields", "total"),
    [
        ({"request.cores": "500m"}, {}, None),
        ({"request.cores": "6"}, {"cores": 1}, "requests of cpu total 6"),
        ({"request.cores": "6"}, {"coreRequest": "1"}, None),
        ({"request.cores": "1", "limit.cores": "8"}, {}, "limits of cpu total 8"),
        ({}, {}, "requests of cpu total 4"),
    ],
)
def test_sparks_request_cores_beat_cores_toward_a_cap(conf, fields, total):
    job = spark_application()
    job["spec"]["sparkConf"] = {f"spark.kubernetes.executor.{key}": value for key, value in conf.items()}
    job["spec"]["executor"] |= fields
    message = decide(job, cluster_policy({"guardrails": {"maxResources": {"cpu": "2"}}})).message

    assert total in message if total else not message


@pytest.mark.parametrize(
    ("spec", "options", "memory"),
    [
        ({}, {}, {}),
        ({}, {"enableInTreeAutoscaling": True}, {"autoscaler": "512Mi"}),
        (
            {"submissionMode": "SidecarMode"},
            {"enableInTreeAutoscaling": True, "autoscalerOptions": {"resources": both(memory="2Gi")}},
            {"autoscaler": "2Gi", "ray-job-submitter": "1Gi"},
        ),
    ],
)
def test_the_containers_that_kuberay_adds_to_a_head_are_known(spec, options, memory):
    job = ray_job()
    job["spec"] |= spec
    job["spec"]["rayClusterSpec"] |= options
    head, *others = (role.pod_set.later_containers for role in decide(job).roles)

    assert {each["name"]: each["resources"]["limits"]["memory"] for each in head} == memory
    assert others == [[], []]


@pytest.mark.parametrize("options", ["text", {"resources": []}, {"resources": {"limits": {"cpu": "2GB"}}}])
def test_malformed_autoscaler_options_are_denied(options):
    job = ray_job()
    job["spec"]["rayClusterSpec"] |= {"enableInTreeAutoscaling": True, "autoscalerOptions": options}

    assert denial(job).startswith("role head: the resources of a container that the operator adds")


def flyte_2_ray_job(ask):
    """Flyte 2 gives the submitter's template none of the task's annotations."""
    job = ray_job(ask)
    templates(job)["submitter"]["metadata"]["annotations"] = {}
    return job


def test_flyte_2s_submitter_gets_its_entry_of_roles_and_its_pod_keeps_that():
    entry = {"cpu": "5", "override": {"metadata": {"labels": {"tier": "mine"}}}}
    local = policy({"rules": [{"name": "tier", "override": {"metadata": {"labels": {"tier": "rule"}}}}]})
    job = tailored(flyte_2_ray_job({"cpu": "9", "roles": {"submitter": entry}}), local)

    assert limits(job, "cpu") == {"head": "2", "worker/gpus": "9", "submitter": "5"}
    assert tailored(operator_pods(job)["submitter"], local)["metadata"]["labels"]["tier"] == "mine"


def test_the_submitter_inherits_nothing_unless_roles_name_it_and_nothing_in_an_audit():
    unnamed = tailored(flyte_2_ray_job({"roles": {"head": {"cpu": 5}}}))
    audited = checked(flyte_2_ray_job({"roles": {"submitter": {"cpu": 5}}}), settings_of(), audit=True)

    assert templates(unnamed)["submitter"]["metadata"]["annotations"] == {}
    assert list(templates(audited.pod)["submitter"]["metadata"]["annotations"]) == ["podtailor.io/applied"]
    assert any(line.startswith("role submitter: audit: ") for line in audited.warnings)
