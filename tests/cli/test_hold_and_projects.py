"""`mutate`, `explain` and `test` see a pod as the server does: without Hold's marks, and by its project."""

import json

import jsonpatch
import pytest

from tests.cli.builders import cluster_policy, held_pod, pod_list, pool_rule, task_pod

BROKEN = cluster_policy(accelerators={"a100": {"extends": "a1OO"}})


@pytest.mark.parametrize("ask", [None, {"cpu": "2"}])
def test_the_patch_takes_the_marks_off_and_the_record_does_not_mention_them(podtailor, write, ask):
    pod = held_pod(cause="an invalid policy", ask=ask)
    patch = json.loads(podtailor("mutate", write("pod.yaml", pod), "-o", "patch").stdout)
    result = podtailor("mutate", "pod.yaml", "-o", "json").stdout
    assert jsonpatch.apply_patch(pod, patch) == json.loads(result)
    assert "podtailor.io/held" not in result
    assert ("podtailor.io/applied" in result) == bool(ask)


def test_a_case_s_pod_loses_the_marks_and_counts_as_unchanged(podtailor, write):
    expect = {"unchanged": True, "fields": {"spec/schedulingGates": None}}
    case = {"name": "held", "pod": held_pod(cause="an invalid policy"), "expect": expect}
    assert podtailor("test", write("t.yaml", [case])).output == "1 passed, 0 failed\n"


def test_mutate_says_that_hold_would_keep_a_pod_that_it_fails_on(podtailor, write):
    pod = write("pod.yaml", held_pod(ask={"accelerator": "a100"}))
    assert "stored and held" in podtailor("mutate", pod, "--config", write("p.yaml", BROKEN)).stderr


@pytest.mark.parametrize(
    ("metadata", "words"),
    [
        ({}, "No replica of podtailor answered"),
        ({"ownerReferences": []}, "Flyte will not create it again"),
        ({"deletionTimestamp": "2026-01-01T00:01:00Z", "finalizers": ["flyte/flytek8s"]}, "inject-finalizer"),
    ],
)
def test_a_held_pod_that_was_saved_to_a_file_is_explained_as_held(podtailor, write, metadata, words):
    pod = held_pod()
    assert podtailor("explain", write("new.yaml", pod)).stdout == "Pod default/p is allowed as it is.\n"
    pod["metadata"] |= {"creationTimestamp": "2026-01-01T00:00:00Z", **metadata}
    shown = " ".join(podtailor("explain", write("stored.yaml", pod)).stdout.split())
    assert shown.startswith("Pod default/p is held")
    assert words in shown


def test_each_pod_goes_by_its_own_project(podtailor, write):
    projects = ["vision", "speech"]
    write("p.yaml", *(cluster_policy(name, projects=[name], rules=[pool_rule(name)]) for name in projects))
    labels = [{"execution-id": "e", "node-id": "n0", "project": name} for name in projects]
    write("pods/all.yaml", pod_list(*(task_pod(labels=each) for each in labels)))
    result = json.loads(podtailor("mutate", "pods/all.yaml", "--config", "p.yaml", "-o", "json").stdout)
    assert [pod["spec"]["nodeSelector"]["pool"] for pod in result["items"]] == projects

    shown = " ".join(podtailor("explain", "pods/all.yaml", "--config", "p.yaml").stdout.split())
    _, first, second = shown.split("Pod default/p")
    assert ("rule speech" in first, "rule speech" in second) == (False, True)
    assert "project vision and no domain, so these policies don't apply * ClusterTailorPolicy/speech" in first

    cases = [
        {"name": p, "labels": {"project": p}, "expect": {"fits": [{"pool": p}], "misses": [{}]}}
        for p in projects
    ]
    assert podtailor("test", write("t.yaml", cases)).output == "2 passed, 0 failed\n"
