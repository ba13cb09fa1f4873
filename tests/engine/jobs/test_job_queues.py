"""Kueue reads its labels from the job, and writes the flavor that it booked into the job's pods."""

import pytest

from tests.engine.builders import (
    checked,
    cluster_policy,
    decide,
    denial,
    policy,
    record,
    settings_of,
    tailored,
)
from tests.support.jobs import TAILORED, batch_job, operator_pods, ray_job

QUEUE = "kueue.x-k8s.io/queue-name"
MODELS = {
    "accelerators": {model: {"fragment": {"nodeSelector": {"model": model}}} for model in ("h100", "a100")}
}


def rule(part, queue, **more):
    return {"name": f"{part}-{queue}", part: {"metadata": {"labels": {QUEUE: queue, "team": "ml"}}}, **more}


def with_queue(job, queue):
    job["metadata"]["labels"][QUEUE] = queue
    return job


@pytest.mark.parametrize("build", [row[0] for row in TAILORED.values()], ids=TAILORED)
def test_the_job_gets_a_rules_kueue_label_and_no_other(build):
    labels = tailored(build(), policy({"rules": [rule("defaults", "team")]}))["metadata"]["labels"]

    assert (labels[QUEUE], labels.get("team")) == ("team", None)


@pytest.mark.parametrize(
    ("part", "expected"), [("defaults", "mine"), ("override", "team"), ("enforce", "team")]
)
@pytest.mark.parametrize("on_template", [{}, {QUEUE: "mine"}, {QUEUE: "team"}])
def test_only_defaults_leave_the_jobs_own_queue(part, expected, on_template):
    job = tailored(with_queue(batch_job(labels=on_template), "mine"), policy({"rules": [rule(part, "team")]}))

    assert job["metadata"]["labels"][QUEUE] == expected


def test_the_job_records_the_label_that_it_had():
    job = tailored(with_queue(batch_job(), "mine"), policy({"rules": [rule("enforce", "team")]}))

    assert list(record(job)["changes"].values()) == [{f"metadata.labels.{QUEUE}": "mine"}]


def test_where_roles_disagree_the_role_with_gpus_wins_with_a_warning():
    rules = [rule("enforce", "cpus", when={"gpu": False}), rule("enforce", "gpus", when={"gpu": True})]
    decision = decide(ray_job({"gpu": "1"}), policy({"rules": rules}))

    assert decision.pod["metadata"]["labels"][QUEUE] == "gpus"
    assert (
        "the job gets gpus from role worker/gpus, though rules give other roles cpus" in decision.warnings[0]
    )


def test_the_clusters_enforced_queue_beats_a_namespaces_on_another_role():
    fleet = cluster_policy({"rules": [rule("enforce", "fleet", when={"roles": ["head"]})]})
    job = tailored(ray_job({"gpu": "1"}), fleet, policy({"rules": [rule("enforce", "local")]}))

    assert job["metadata"]["labels"][QUEUE] == "fleet"


def test_an_authors_label_and_an_audit_leave_the_job_alone():
    asked = batch_job({"override": {"metadata": {"labels": {QUEUE: "mine"}}}})
    audited = checked(batch_job(), settings_of(policy({"rules": [rule("enforce", "team")]})), audit=True)

    assert QUEUE not in tailored(asked)["metadata"]["labels"]
    assert QUEUE not in audited.pod["metadata"]["labels"]
    assert any(QUEUE in line for line in audited.warnings)


def booked(ask, spec):
    """The job's pod, once Kueue has booked it on A100s."""
    pod = operator_pods(tailored(batch_job(ask), policy(spec)))["worker"]
    pod["spec"]["nodeSelector"] = pod["spec"].get("nodeSelector", {}) | {"model": "a100"}
    pod["spec"].setdefault("tolerations", []).append({"key": "flavor", "operator": "Exists"})
    return pod


@pytest.mark.parametrize(
    ("ask", "spec"),
    [
        ({"accelerator": "h100,a100"}, MODELS),
        ({"override": {"remove": {"nodeLabels": ["model"], "tolerations": ["flavor"]}}}, {}),
        ({}, {"rules": [{"name": "any", "override": {"remove": {"nodeLabels": ["model"]}}}]}),
        ({"gpu": "0"}, {"gpu": {"modelLabels": ["model"]}}),
    ],
)
def test_a_pod_keeps_the_flavor_that_kueue_booked(ask, spec):
    assert list(decide(booked(ask, spec), policy(spec)).patch) == []


def test_enforce_still_applies_in_full_to_a_booked_pod():
    def enforcing(**fragment):
        return policy(
            MODELS | {"rules": [{"name": "pin", "enforce": {"nodeSelector": {"model": "h100"}, **fragment}}]}
        )

    pod = booked({"accelerator": "h100,a100"}, MODELS)
    replaced = tailored(pod, enforcing(remove={"nodeLabels": ["model"], "tolerations": ["flavor"]}))["spec"]

    assert "no node could match" in denial(pod, enforcing())
    assert replaced["nodeSelector"] == {"model": "h100"}
    assert "flavor" not in [toleration["key"] for toleration in replaced["tolerations"]]
