"""A rule's conditions, substitution, and the limit on deadlines."""

import pytest

from podtailor.engine.decision import Outcome
from podtailor.policy.attempts import with_attempt
from tests.engine.builders import (
    both,
    cluster_policy,
    container,
    decide,
    denial,
    on_primary,
    policy,
    tailored,
    task_pod,
)

MAPPED = "shapes.map_train_6b3bd0353da5de6e84d7982921ead2b3-arraynode"
ACCELERATORS = {"h100": {}, "l4": {"maxCount": 1}}


def place(name, when=None, part="override"):
    return {"name": name, "when": when, part: {"nodeSelector": {"pool": name}}}


def pool(pod, *rules):
    fleet = cluster_policy({"rules": rules, "accelerators": ACCELERATORS})
    return tailored(pod, fleet)["spec"].get("nodeSelector", {}).get("pool")


@pytest.mark.parametrize(
    ("field", "matching", "missing"),
    [
        ("namespaces", ["x", "fl*"], ["flow"]),
        ("tasks", ["shapes.train"], ["shapes.tr"]),
        ("accelerators", ["h*"], ["l4"]),  # l4 is too small for two
        ("roles", ["task"], ["worker"]),
        ("attempt", {"min": 3}, {"min": 4}),
        ("attempt", {"max": 3}, {"max": 2}),
        ("requests", {"memory": {"min": "2Gi", "max": "2048Mi"}}, {"memory": {"min": "2049Mi"}}),
        ("requests", {"gpu": {"min": 2}, "cpu": {"max": 0}}, {"gpu": {"min": 2}, "cpu": {"min": "1m"}}),
    ],
)
def test_each_condition_matches_and_misses(field, matching, missing):
    job = {
        "env": [{"name": "FLYTE_INTERNAL_TASK_NAME", "value": MAPPED}],
        "resources": {"limits": {"memory": "2Gi"}},
    }
    pod = with_attempt(task_pod({"accelerator": "l4,h100", "gpu": "2"}, job=job), 3)
    assert pool(pod, place("a", {field: matching})) == "a"
    assert pool(pod, place("a", {field: missing})) is None
    assert pool(pod, place("a", {field: matching, "gpu": False})) is None


def test_a_rule_on_requests_sees_every_other_rule_and_keeps_its_place_in_the_order():
    large = place("large", {"requests": {"memory": {"min": "200Gi"}}})
    resizing = {"name": "resize", "enforce": on_primary(resources=both(memory="200Gi"))}
    assert pool(task_pod({"memory": "1Gi"}), place("first"), large, resizing) == "large"
    assert pool(task_pod({"memory": "1Gi"}), large, resizing, place("last")) == "last"


def substituting(part, fragment, **spec):
    return cluster_policy({"substitute": True, "rules": [{"name": "r", part: fragment}], **spec})


def metadata(**parts):
    return {"metadata": parts}


def test_references_are_replaced_in_labels_annotations_and_env_and_nowhere_else():
    text = "${pod.namespace}-${pod.labels.x.io/team}"
    spec = on_primary(env=[{"name": "A", "value": f"$(B) ${{HOME}} {text}"}], workingDir=text)
    fragment = metadata(labels={"a": text}, annotations={"a": text}) | {"spec": spec}
    pod = tailored(task_pod(labels={"x.io/team": "010"}), substituting("override", fragment))
    assert pod["metadata"]["labels"]["a"] == pod["metadata"]["annotations"]["a"] == "flows-010"
    assert container(pod)["env"] == [{"name": "A", "value": "$(B) ${HOME} flows-010"}]
    assert container(pod)["workingDir"] == text


def test_only_a_policy_with_the_switch_substitutes():
    fragment = metadata(annotations={"b": "${pod.namespace}"})
    plain = policy({"templates": {"t": fragment}})
    ask = {"template": "t", "override": metadata(annotations={"c": "${pod.namespace}"})}
    pod = tailored(
        task_pod(ask), plain, substituting("defaults", metadata(annotations={"a": "${pod.namespace}"}))
    )
    assert [pod["metadata"]["annotations"][key] for key in "abc"] == ["flows", *["${pod.namespace}"] * 2]


def test_a_rule_reads_the_label_that_a_template_or_an_accelerator_filled_in():
    named = {
        "templates": {"t": metadata(labels={"team": "${pod.labels.project}"})},
        "accelerators": {
            "a": {"fragment": metadata(labels={"ns": "${pod.namespace}"})},
            "b": {"extends": "a"},
        },
    }
    fleet = substituting(
        "defaults", metadata(labels={"queue": "${pod.labels.team}.${pod.labels.ns}"}), **named
    )
    pod = tailored(task_pod({"template": "t", "accelerator": "b"}, labels={"project": "vision"}), fleet)
    assert pod["metadata"]["labels"]["queue"] == "vision.flows"


def test_an_entry_whose_label_is_missing_is_left_out_or_in_enforce_denied():
    env = [{"name": "A", "value": "${pod.labels.team}"}, {"name": "B", "value": "b"}]
    fragment = metadata(labels={"a": "${pod.labels.team}"}) | {"spec": on_primary(env=env)}
    decision = decide(task_pod(), substituting("override", fragment))
    assert ("a" in decision.pod["metadata"]["labels"], container(decision.pod)["env"]) == (False, env[1:])
    assert [warning.endswith("the pod has no label team") for warning in decision.warnings] == [True, True]
    assert "needs the label team" in denial(task_pod(), substituting("enforce", fragment))


@pytest.mark.parametrize(
    ("team", "says"), [("t" * 60, "once it is filled in"), ("${pod.namespace}", "reads the label")]
)
def test_a_label_that_kubernetes_would_refuse_is_denied_with_its_source(team, says):
    fleet = substituting("defaults", metadata(labels={"a": "${pod.labels.team}-gpus"}))
    message = denial(task_pod(labels={"team": team}), fleet)
    assert message.startswith(f"rule r defaults (ClusterTailorPolicy/fleet@1): metadata.labels.a: {says}")


def test_reading_a_label_that_another_policys_rule_sets_is_the_policys_fault():
    setting = policy({"rules": [{"name": "team", "override": metadata(labels={"team": "b"})}]})
    reading = substituting("enforce", metadata(labels={"a": "${pod.labels.team}"}))
    decision = decide(task_pod(labels={"team": "a"}), reading, setting)
    assert (decision.outcome, "which rule team" in decision.message) == (Outcome.FAILED, True)


def limited(seconds, **guardrails):
    return {"guardrails": {"maxActiveDeadlineSeconds": seconds, **guardrails}}


@pytest.mark.parametrize(
    ("own", "expected", "warnings"), [(None, 60, 0), (59, 59, 0), (60, 60, 0), (61, 60, 1)]
)
def test_the_lowest_limit_lowers_a_deadline_and_fills_in_a_missing_one(own, expected, warnings):
    pod = task_pod(spec=own and {"activeDeadlineSeconds": own})
    decision = decide(pod, cluster_policy(limited(60)), policy(limited(600)))
    assert (decision.pod["spec"]["activeDeadlineSeconds"], len(decision.warnings)) == (expected, warnings)


def test_the_limit_beats_a_namespaces_enforce():
    enforcing = policy({"rules": [{"name": "r", "enforce": {"activeDeadlineSeconds": 600}}]})
    assert tailored(task_pod(), cluster_policy(limited(60)), enforcing)["spec"]["activeDeadlineSeconds"] == 60


def test_the_limit_does_not_hide_an_override_from_its_guardrail():
    pod = task_pod({"override": {"activeDeadlineSeconds": 999}}, spec={"activeDeadlineSeconds": 5})
    assert "deniedFields" in denial(
        pod, cluster_policy(limited(60, deniedFields=["spec.activeDeadlineSeconds"]))
    )


def test_a_plain_pod_does_not_wait_for_an_operators_label():
    labels = {"metadata": {"labels": {"kind": "${pod.labels.ray.io/node-type}"}}}
    fleet = cluster_policy({"substitute": True, "rules": [{"name": "r", "enforce": labels}]})
    assert "needs the label ray.io/node-type" in denial(task_pod(), fleet)
