"""The line that a real server logs for each decision."""

import base64

import jsonpatch
import pytest

from tests.engine.builders import NAMESPACE, both, on_primary, policy, task_pod
from tests.server.reviews import answer, logged, review
from tests.support.jobs import operator_pods, ray_job
from tests.support.server import Server

POLICY = {
    "templates": {"large": {"nodeSelector": {"size": "large"}}, "fast": {"nodeSelector": {"disk": "ssd"}}},
    "accelerators": {"h100": {"fragment": {"nodeSelector": {"model": "h100"}}}},
}
AUDITED_CAP = {"mode": "Audit", "guardrails": {"maxResources": {"cpu": "1"}}}


@pytest.fixture(scope="module")
def server():
    with Server([policy(POLICY), policy(AUDITED_CAP, name="caps", namespace="trial")]) as running:
        yield running


def line_of(server, obj, uid, **changes):
    answer(server, review(obj, uid=uid, **changes))
    [line] = logged(server, uid)
    return line


def test_a_pods_line_says_who_asked_for_what_and_what_they_got(server):
    pod = task_pod(
        {"template": "large", "override-template": "fast", "accelerator": "h100", "gpu": "2", "cpu": "3"},
        labels={"execution-id": "f123", "task-name": "flows-train", "project": "vision", "domain": "dev"},
        job={"env": [{"name": "FLYTE_ATTEMPT_NUMBER", "value": "2"}]},
    )

    line = line_of(server, pod, "whole", dryRun=True)

    assert min(line.pop("time"), line.pop("ms"), line.pop("operations")) > 0
    assert line == {
        **{"level": "info", "message": "decision", "uid": "whole", "outcome": "patched", "dryRun": True},
        **{
            "namespace": NAMESPACE,
            "pod": pod["metadata"]["name"],
            "execution": "f123",
            "task": "flows-train",
            "project": "vision",
            "domain": "dev",
        },
        **{"attempt": 3, "role": "task", "templates": ["large", "fast"], "accelerator": "h100"},
        "resources": both(**{"cpu": "3", "nvidia.com/gpu": "2"}),
    }


def test_a_denial_has_what_was_asked_for_and_no_resources(server):
    line = line_of(server, task_pod({"template": "huge"}), "denied")
    assert (line["reason"], line["templates"], "resources" in line) == ("template", ["huge"], False)


@pytest.mark.parametrize("build", [task_pod, ray_job])
def test_each_audit_that_would_deny_is_named_once(server, build):
    line = line_of(server, build({"cpu": "2"}), f"audited-{build.__name__}", namespace="trial")

    [finding] = line["wouldDeny"]
    assert (finding["policy"], finding["reason"]) == ("TailorPolicy/caps@1", "guardrail")
    assert "maxResources" in finding["error"]


def test_a_nameless_pod_keeps_its_id_in_a_second_admission(server):
    def id_of(uid, *volumes):
        pod = task_pod(spec={"volumes": [{"name": name, "emptyDir": {}} for name in volumes]})
        pod["metadata"]["generateName"] = pod["metadata"].pop("name")
        return line_of(server, pod, uid)["id"]

    assert id_of("first", "kube-api-access-x7k2p") == id_of("again", "a", "kube-api-access-x7k2p") == "x7k2p"
    assert id_of("no-token") == "no-token"


def test_a_job_has_one_line_with_its_roles_and_its_pods_name_theirs(server):
    job = ray_job({"gpu": "8"})
    patch = base64.b64decode(answer(server, review(job, uid="job"))["patch"]).decode()
    worker = operator_pods(jsonpatch.apply_patch(job, patch))["worker/gpus"]

    [line] = logged(server, "job")
    roles = {
        r["role"]: (r["replicas"], r["resources"]["limits"].get("nvidia.com/gpu")) for r in line["roles"]
    }
    assert (line["kind"], line["execution"]) == ("RayJob", "run1")
    assert roles == {"head": (1, None), "worker": (2, "8"), "submitter": (1, None)}
    assert line_of(server, worker, "worker")["role"] == "worker"


def test_text_stays_text_and_no_env_value_is_logged(server):
    secret = on_primary(env=[{"name": "NVIDIA_KEY", "value": "hunter2"}])
    env = [{"name": name, "value": "hunter2"} for name in ("TOKEN", "FLYTE_INTERNAL_TASK_NAME")]
    line = line_of(
        server, task_pod({"override": secret}, job={"env": env}), "text", name='x\n{"level":"error"}'
    )
    assert line.items() >= {"outcome": "denied", "reason": "guardrail", "pod": 'x\n{"level":"error"}'}.items()
    assert "hunter2" not in server.logs


def test_a_huge_field_is_left_out(server):
    line = line_of(server, task_pod(), "huge", name="x" * 100_000)
    assert (line["truncated"], "pod" in line, line["namespace"]) == (True, False, NAMESPACE)
