"""What audits would deny, from a real server's log and from the pods that it answered with."""

import base64
import json

import jsonpatch
import pytest

from tests.cli.builders import cluster_policy, pod_list, task_pod
from tests.support.server import Server
from tests.support.waiting import wait_until

POLICIES = [
    cluster_policy("caps", namespaces=["watched"], guardrails={"maxResources": {"memory": "8Gi"}}),
    cluster_policy("new", namespaces=["a", "b"], mode="Audit", guardrails={"maxResources": {"cpu": 4}}),
]
# The route, the namespace, and what the pod asks for.
PODS = [
    ("mutate", "a", {"cpu": "8"}),
    ("mutate", "a", {"cpu": "16"}),
    ("mutate", "a", {"cpu": "1"}),
    ("mutate", "b", {"cpu": "8"}),
    ("audit", "watched", {"memory": "64Gi"}),
    ("audit", "watched", {"memory": "64GB"}),
    ("audit", "watched", {"memory": "1Gi"}),
]


@pytest.fixture(scope="module")
def inputs():
    stored = []
    with Server(POLICIES) as server:
        for number, (route, namespace, ask) in enumerate(PODS):
            pod = task_pod(f"p{number}", namespace=namespace, ask=ask)
            request = {"uid": str(number), "operation": "CREATE", "namespace": namespace, "object": pod}
            request["kind"] = {"group": "", "version": "v1", "kind": "Pod"}
            review = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request}
            patch = server.http.post(f"/{route}", json=review).json()["response"]["patch"]
            stored.append(jsonpatch.apply_patch(pod, base64.b64decode(patch).decode()))
        wait_until(lambda: server.logs.count('"decision"') == len(PODS), "the log")
        entries = list(map(json.loads, server.logs.splitlines()))
    released = [{key: value for key, value in entry.items() if key != "wouldDeny"} for entry in entries]
    return {"log": entries, "an older server's log": released, "pods": pod_list(*stored)}


@pytest.mark.parametrize("source", ["log", "an older server's log", "pods"])
def test_they_are_counted_by_policy_and_namespace(podtailor, inputs, source):
    found = json.loads(podtailor("report", "-o", "json", stdin=json.dumps(inputs[source])).stdout)
    rows = [
        ((row["policy"] or "").split("@")[0], row["namespace"], row["pods"]) for row in found["wouldDeny"]
    ]
    assert rows == [
        ("ClusterTailorPolicy/new", "a", 2),
        ("", "watched", 1),
        ("ClusterTailorPolicy/caps", "watched", 1),
        ("ClusterTailorPolicy/new", "b", 1),
    ]
    assert "'64GB' is not a quantity" in found["wouldDeny"][1]["example"]
    assert found["denied"] == 0


def test_the_text_lists_them_or_says_that_there_are_none(podtailor, inputs):
    shown = " ".join(podtailor("report", stdin=json.dumps(inputs["log"])).stdout.split())
    assert "Audits would deny, by policy and namespace 2 ClusterTailorPolicy/new@" in shown
    assert "No audit would have denied" in podtailor("report", stdin=json.dumps(inputs["log"][-1])).stdout
