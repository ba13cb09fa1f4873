"""The routes, on a real server over HTTPS."""

import base64
import json

import jsonpatch
import pytest

from podtailor.server.app import MAX_BODY_BYTES
from tests.engine.builders import both, cluster_policy, container, policy, task_pod
from tests.server.reviews import answer, review
from tests.support.server import Server


@pytest.fixture(scope="module")
def server():
    with Server([policy({"templates": {"large": {"nodeSelector": {"size": "large"}}}})]) as running:
        yield running


def test_a_pod_with_no_name_yet_is_patched_by_the_policy_of_the_requests_namespace(server):
    pod = task_pod({"template": "large"}, job={"resources": both(gpu="1")})
    del pod["metadata"]["name"]
    response = answer(server, review(pod))
    patched = jsonpatch.apply_patch(pod, base64.b64decode(response["patch"]).decode())
    assert (response["patchType"], patched["spec"]["nodeSelector"]) == ("JSONPatch", {"size": "large"})
    assert container(patched)["resources"] == both(**{"nvidia.com/gpu": "1"})


def test_a_pod_with_nulls_and_no_metadata_is_repaired(server):
    pod = {"spec": {"tolerations": None, "containers": [{"name": "a", "resources": {"limits": {"gpu": 1}}}]}}
    patched = jsonpatch.apply_patch(pod, base64.b64decode(answer(server, review(pod))["patch"]).decode())
    assert patched["spec"]["tolerations"][0]["key"] == "nvidia.com/gpu"


@pytest.mark.parametrize(
    "changes",
    [
        {"operation": "UPDATE"},
        {"operation": "DELETE", "object": None},
        {"subResource": "ephemeralcontainers"},
        {"kind": {"group": "apps", "kind": "Deployment"}},
        {"kind": {"group": "example.com", "kind": "Pod"}},
        {"kind": {"group": "batch.volcano.sh", "kind": "Job"}},
    ],
    ids=str,
)
def test_anything_but_a_pod_or_job_create_is_allowed_untouched(server, changes):
    assert answer(server, review(task_pod({"gpu": "x"}), **changes)) == {"allowed": True, "uid": "u-1"}


def test_the_denial_code_is_a_setting_and_its_reason_agrees(server):
    status = answer(server, review(task_pod({"gpu": "x"})))["status"]
    assert (status["code"], status["reason"]) == (403, "Forbidden")
    with Server(env={"PODTAILOR_DENIAL_CODE": "422"}) as other:
        status = answer(other, review(task_pod({"gpu": "x"})))["status"]
    assert (status["code"], status["reason"]) == (422, "Invalid")


def test_the_audit_route_allows_what_would_be_denied(server):
    response = answer(server, review(task_pod({"gpu": "x"})), "/audit")
    assert (response["allowed"], "would deny" in response["warnings"][0]) == (True, True)


def nested(depth):
    return review(task_pod(spec={"futureKnob": json.loads("[" * (depth - 4) + "]" * (depth - 4))}))


@pytest.mark.parametrize(
    ("body", "says"),
    [
        (b"", "not JSON"),
        (b"\xff", "not JSON"),
        (b"[]", "of kind AdmissionReview"),
        (b"[" * 100_000, "more than 64 levels"),
        (review({}) | {"apiVersion": "admission.k8s.io/v1beta1"}, "apiVersion must be admission.k8s.io/v1"),
        (review({}) | {"request": None}, "request must be an object"),
        (review({}, uid=5), "request.uid must be a string"),
        (review({}, object=None), "request.object must be an object"),
        (review({}), "spec.containers: is required"),
        (review({"spec": {"containers": "job"}}), "spec.containers: must be a list"),
        (review(task_pod(annotations={"podtailor.io/gpu": 1})), "podtailor.io/gpu: must be text"),
        (review(task_pod(job={"resources": {"limits": [1]}})), "resources.limits: must be a mapping"),
        (nested(66), "more than 64 levels"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_malformed_review_is_a_400_with_the_reason(server, body, says):
    reply = server.http.post("/mutate", content=body if isinstance(body, bytes) else json.dumps(body))
    assert (reply.status_code, says in reply.json()["message"]) == (400, True), reply.text


def test_a_review_may_nest_64_levels(server):
    assert answer(server, nested(64))["allowed"]


@pytest.mark.parametrize("is_chunked", [False, True])
def test_a_body_may_hold_8_mib_and_no_more(server, is_chunked):
    def post(size):
        body = json.dumps(review(task_pod())).encode().ljust(size)
        return server.http.post("/mutate", content=iter([body]) if is_chunked else body)

    assert post(MAX_BODY_BYTES).status_code == 200
    reply = post(MAX_BODY_BYTES + 1)
    assert (reply.status_code, "8 MiB" in reply.text) == (413, True)


def test_other_methods_and_paths_are_refused(server):
    assert (server.http.get("/mutate").status_code, server.http.post("/nothing").status_code) == (405, 404)


def test_validate_refuses_a_bad_policy_field_by_field(server):
    assert answer(server, review(cluster_policy({"namespaces": ["a"]})), "/validate")["allowed"]
    bad = review(policy({"mode": "On", "templates": {"t": {"hostPid": True}}}))
    status = answer(server, bad, "/validate")["status"]
    assert [cause["field"] for cause in status["details"]["causes"]] == [
        "spec.mode",
        "spec.templates.t.hostPid",
    ]
    assert "did you mean hostPID?" in status["message"]
