"""`mutate -o decisions`, which the SDK's `preview` reads."""

import json

import pytest

from tests.cli.builders import cluster_policy, task_pod


@pytest.fixture
def decide(podtailor, write):
    def run(manifest, **policy):
        flags = ["--config", write("policy.yaml", cluster_policy(**policy)), "--preset", "gke"]
        result = podtailor("mutate", write("in.yaml", manifest), *flags, "-o", "decisions")
        [decision] = json.loads(result.stdout)["decisions"]
        return decision

    return run


def test_the_total_counts_a_sidecar_that_holds_the_gpu(decide):
    held = {"limits": {"nvidia.com/gpu": 1, "memory": "20Gi", "cpu": "500m"}}
    sidecar = {"name": "ollama", "image": "ollama", "restartPolicy": "Always", "resources": held}
    [pod] = decide(task_pod(ask={"memory": "4Gi", "cpu": "2"}, spec={"initContainers": [sidecar]}))["pods"]
    assert pod["total"]["requests"] == {"nvidia.com/gpu": "1", "memory": "24Gi", "cpu": "2500m"}
    assert pod["gpus"] == {"nvidia.com/gpu": "1"}


@pytest.mark.parametrize("accelerators", [["l4"], ["h100", "l4"], ["h100", "a100-80gb", "l4"]])
def test_constraints_leave_out_what_the_accelerators_brought(decide, accelerators):
    def term(zone):
        expressions = [
            {"key": "zone", "operator": "In", "values": [zone]},
            {"key": "old", "operator": "DoesNotExist"},
        ]
        return {"matchExpressions": expressions}

    required = {
        "requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term("a"), term("b")]}
    }
    spec = {"nodeSelector": {"disk": "ssd"}, "affinity": {"nodeAffinity": required}}
    [pod] = decide(task_pod(ask={"accelerator": ",".join(accelerators)}, spec=spec))["pods"]
    assert pod["accelerators"] == accelerators
    assert {"disk=ssd", "old DoesNotExist", "zone=a or zone=b"} <= set(pod["constraints"])
    assert "accelerator" not in " ".join(pod["constraints"])


def test_it_says_which_globs_matched_and_how_many_retry_steps_there_are(decide):
    tasks = "{'*train': {on-retry: [{cpu: 2}, {cpu: 4}]}, '*eval': {cpu: 1}}"
    labels = {"execution-id": "e", "node-id": "n0", "task-name": "train", "attempt": "2"}
    decision = decide(task_pod(ask={"tasks": tasks}, labels=labels))
    assert (decision["globs"], decision["retrySteps"]) == ({"*train": True, "*eval": False}, 2)


def test_it_says_whether_a_rule_reads_the_causes_of_failure(decide):
    rule = {"name": "spot", "when": {"failures": {"NodeLost": {"min": 2}}}, "defaults": {"hostname": "a"}}
    assert [decide(task_pod(), rules=rules)["readsFailures"] for rules in ([], [rule])] == [False, True]
