"""Operators' pods keep what their job was given, and the role label gains an author nothing."""

import pytest

from tests.engine.builders import (
    both,
    checked,
    cluster_policy,
    decide,
    denial,
    on_primary,
    policy,
    settings_of,
    tailored,
    task_pod,
)
from tests.support.jobs import SMALL, TAILORED, controller, dask_job, operator_pods, ray_job, templates

GPU = "nvidia.com/gpu"
FORGED = {"podtailor.io/role": "head", "podtailor.io/computes": "true"}
ASK = {"override-template": "large", "accelerator": "h100", "gpu": "8", "shm": "1Gi"}
SPEC = {
    "templates": {"large": on_primary(resources=both(cpu="30"))},
    "accelerators": {"h100": {"perGpu": {"memory": "10Gi"}, "fragment": {"nodeSelector": {"pool": "h100"}}}},
    "rules": [{"name": "pool", "override": {"nodeSelector": {"pool": "cpu"}}}],
}
LOGGER = {"name": "logger", "image": "logger:1", "resources": both(cpu="1")}


def resources(pod):
    return {each["name"]: each["resources"] for each in pod["spec"]["containers"]}


def worker(ask=ASK):
    return operator_pods(tailored(ray_job(ask), policy(SPEC)))["worker/gpus"]


def unseen(ask=None, role="worker/gpus", **settings):
    """The pod of a job that podtailor never saw, so that every label is as its author wrote it."""
    return operator_pods(ray_job(ask, **settings))[role]


@pytest.mark.parametrize(
    "build", [lambda ask: ray_job(ask, groups=()), *(row[0] for row in TAILORED.values())]
)
def test_under_the_same_policy_a_pod_needs_nothing_more(build):
    for pod in operator_pods(tailored(build(ASK), policy(SPEC))).values():
        decision = decide(pod, policy(SPEC))
        assert (list(decision.patch), list(decision.warnings)) == ([], [])


@pytest.mark.parametrize(
    "change",
    [
        {"templates": {"large": on_primary(resources=both(cpu="60", gpu="2"))}},
        {"templates": {"large": {"containers": [LOGGER]}}},
        {"templates": {"large": {"resources": both(cpu="64")}}},
        {"accelerators": {"h100": {"resource": "amd.com/gpu"}}},
        {"accelerators": {"h100": {"claimTemplate": "one-h100"}}},
        {"rules": [{"name": "more", "override": on_primary(resources=both(memory="1Ti"))}]},
        {"rules": [{"name": "disk", "defaults": on_primary(resources=both(**{"ephemeral-storage": "1Gi"}))}]},
    ],
)
def test_a_changed_policy_does_not_resize_it(change):
    pod = worker()
    result = tailored(pod, policy(SPEC | change))

    assert (resources(result), result["spec"].get("resources")) == (resources(pod), None)


@pytest.mark.parametrize(
    "change",
    [
        {"templates": {}},
        {"accelerators": {"h100": {"maxCount": 4}}},
        {"guardrails": {"allowedAccelerators": []}},
    ],
)
def test_it_is_not_denied_for_what_its_job_was_allowed(change):
    pod = worker()
    decision = decide(pod, policy(SPEC | {"rules": []} | change))

    assert (decision.message, decision.pod["spec"]) == ("", pod["spec"])
    assert "the pod keeps what its job was given" in decision.warnings[0]


def test_a_template_still_reaches_the_containers_that_the_operator_adds():
    every = {"initContainers": [{"name": "default-init", "env": [{"name": "A", "value": "1"}]}]}
    local = policy({"templates": {"env": every}})
    pod = operator_pods(tailored(ray_job({"template": "env"}), local))["worker/gpus"]

    assert tailored(pod, local)["spec"]["initContainers"][0]["env"] == [{"name": "A", "value": "1"}]


def test_enforce_waits_for_a_label_that_only_the_operator_sets():
    env = [{"name": "CLUSTER", "value": "${pod.labels.ray.io/cluster}"}]
    local = policy({"substitute": True, "rules": [{"name": "env", "enforce": on_primary(env=env)}]})
    pod = operator_pods(tailored(ray_job(), local))["head"]
    pod["metadata"]["labels"]["ray.io/cluster"] = "one"

    assert tailored(pod, local)["spec"]["containers"][0]["env"] == [{"name": "CLUSTER", "value": "one"}]


def test_the_jobs_admission_overwrites_the_role_labels():
    pods = operator_pods(tailored(ray_job(labels=FORGED)))

    assert pods["worker/gpus"]["metadata"]["labels"]["podtailor.io/role"] == "worker"
    assert "podtailor.io/computes" not in pods["head"]["metadata"]["labels"]


@pytest.mark.parametrize(
    "owner",
    [None, ("flyte.lyft.com/v1alpha1", "flyteworkflow"), ("batch.volcano.sh/v1alpha1", "Job"), ("v1", "Pod")],
)
def test_the_label_counts_only_under_an_owner_that_podtailor_tailors(owner):
    pod = task_pod({"roles": {"head": {"cpu": 9}}}, labels=FORGED)
    pod["metadata"]["ownerReferences"] = controller(*owner) if owner else []
    rule = {"name": "tasks", "when": {"roles": ["task"]}, "override": on_primary(resources=both(cpu="1"))}

    assert resources(tailored(pod, policy({"rules": [rule]}))) == {"job": both(cpu="1")}


@pytest.mark.parametrize(
    "ask",
    [
        {},
        {"gpu": "0"},
        {"override": on_primary(resources={"limits": {GPU: None}, "requests": {GPU: None}})},
        {"roles": {"worker": {"gpu": 0}, "head": {"gpu": 0}}},
        {"template": "missing"},
        {"applied": '{"version": 1}'},
    ],
)
@pytest.mark.parametrize("when", [{}, {"gpu": True}, {"roles": ["worker"]}])
def test_a_forged_label_is_no_way_round_enforce_or_a_cap(ask, when):
    pod = unseen(ask, labels=FORGED, resources=both(cpu="64", **{GPU: "8"}))
    enforce = {"priorityClassName": "low", **on_primary(resources=both(cpu="4"))}
    result = tailored(pod, cluster_policy({"rules": [{"name": "small", "when": when, "enforce": enforce}]}))

    assert result["spec"]["priorityClassName"] == "low"
    assert resources(result) == {"ray-worker": both(cpu="4", **{GPU: "8"})}
    assert "total 8, above 2" in denial(pod, cluster_policy({"guardrails": {"maxResources": {GPU: 2}}}))


@pytest.mark.parametrize(
    "ask",
    [
        {"gpu": "8", "cpu": "64"},
        {"override": {"hostNetwork": True}},
        {"override-template": "host"},
        {"accelerator": "h100"},
        {"roles": {"worker": {"override": {"serviceAccountName": "admin"}}}},
    ],
)
def test_a_forged_label_gets_nothing_that_is_forbidden(ask):
    pod = unseen(ask, labels=FORGED)
    guardrails = {"allowedTemplates": [], "allowedAccelerators": []}
    spec = SPEC | {"templates": {"host": {"hostPID": True}}, "rules": [], "guardrails": guardrails}

    assert tailored(pod, cluster_policy(spec))["spec"] == pod["spec"]


def test_a_pod_whose_job_was_never_seen_is_denied_sizes_and_warned_of_a_templates():
    decision = decide(unseen({"override-template": "large"}), policy(SPEC))

    assert resources(decision.pod) == {"ray-worker": both(**SMALL | {"cpu": "30"})}
    assert ["resizes a pod that a RayCluster controls" in line for line in decision.warnings] == [True]
    assert (
        decide(unseen({"override-template": "large"}, resources=both(cpu="30")), policy(SPEC)).warnings == []
    )
    assert "sizeOperatorPods" in denial(unseen({"gpu": "1"}))


def test_an_audit_does_not_report_a_denial_that_the_job_would_have_spared_its_pods():
    job = checked(ray_job({"gpu": "8"}), settings_of(), audit=True).pod

    for pod in operator_pods(job).values():
        assert checked(pod, settings_of(), audit=True).findings == []
    assert "would deny" in checked(unseen({"gpu": "8"}), settings_of(), audit=True).warnings[0]


def dask_pod(component, ask=None):
    pod = task_pod(ask, labels={"team": "vision", "dask.org/component": component})
    owner = ("kubernetes.dask.org/v1", "DaskJob") if component == "job-runner" else ("apps/v1", "ReplicaSet")
    pod["metadata"]["ownerReferences"] = controller(*owner)
    return pod


def labelling(**labels):
    return {"metadata": {"labels": labels}}


@pytest.mark.parametrize(
    ("component", "team"), [("scheduler", "vision"), ("worker", "vision"), ("job-runner", "ml")]
)
def test_dask_keeps_the_labels_that_its_replica_sets_select(component, team):
    decision = decide(dask_pod(component, {"override": labelling(team="ml", tier="batch")}))
    labels = decision.pod["metadata"]["labels"]

    assert (labels["team"], labels["tier"]) == (team, "batch")
    assert ["labels.team: stays 'vision'" in line for line in decision.warnings] == [True] * (
        team == "vision"
    )


def test_rules_match_the_label_that_a_dask_pod_keeps():
    when = {"podSelector": {"matchLabels": {"team": "vision"}}}
    local = policy({"rules": [{"name": "low", "when": when, "enforce": {"priorityClassName": "low"}}]})

    assert (
        tailored(dask_pod("worker", {"override": labelling(team="ml")}), local)["spec"]["priorityClassName"]
        == "low"
    )


@pytest.mark.parametrize("label", ["team", "sidecar.istio.io/inject"])
def test_an_enforced_change_of_such_a_label_is_denied_on_the_dask_job(label):
    job = dask_job()
    job["metadata"]["labels"]["team"] = "vision"
    message = denial(job, policy({"rules": [{"name": "r", "enforce": labelling(**{label: "true"})}]}))

    assert message.startswith("role scheduler, worker: ")
    assert label in message


def test_a_spark_driver_is_known_before_it_has_an_owner():
    driver = task_pod(labels={"spark-role": "driver"})
    rules = [
        {"name": role, "when": {"roles": [role]}, "defaults": labelling(role=role)}
        for role in ("driver", "task")
    ]

    assert tailored(driver, policy({"rules": rules}))["metadata"]["labels"]["role"] == "driver"
    message = denial(task_pod({"cpu": "4"}, labels={"spark-role": "driver"}))
    assert "a SparkApplication controls" in message
    assert "jobs.enabled" not in message
    assert "jobs.enabled" in denial(unseen({"cpu": "4"}))


@pytest.mark.parametrize("role", ["head", "worker/gpus", "submitter"])
def test_in_ray_the_primary_is_the_first_container_if_no_other_rule_finds_it(role):
    job = ray_job({"shm": "1Gi"})
    found = templates(job)[role]
    found["metadata"]["annotations"]["kubectl.kubernetes.io/default-container"] = "logs"
    found["spec"]["containers"] = [{"name": name, "image": "i"} for name in ("main", "logs")]
    pod = tailored(operator_pods(tailored(job))[role])

    assert ["volumeMounts" in each for each in pod["spec"]["containers"]] == [True, False]
