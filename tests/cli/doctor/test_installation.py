"""`podtailor doctor` on a real API server with the chart installed: each fault is provoked, and found."""

import json
import re
from contextlib import contextmanager
from pathlib import Path

import pytest
import yaml

from podtailor.policy.catalog.budget import SELECTION_BUDGET
from tests.cli.doctor.doctoring import MUTATING, Doctor, changed, publish_endpoints, removed
from tests.cli.explaining import flyte_pod, kubeconfig_with, podtailor, policy, prose
from tests.support.api import ApiError
from tests.support.controlplane import ControlPlane
from tests.support.helm import NAMESPACE
from tests.support.installation import ENABLED, RESTRICTED, Installation
from tests.support.objects import make_namespace, plain_pod
from tests.support.process import free_port
from tests.support.tools import require
from tests.support.waiting import wait_until

REGISTRATION = (MUTATING, "00-podtailor")
VALIDATING = ("ValidatingWebhookConfiguration", "00-podtailor")


@pytest.fixture(scope="module")
def installation():
    require("etcd", "kube-apiserver", "helm")
    with ControlPlane() as plane, Installation(plane, {"replicas": 1}) as installed:
        publish_endpoints(plane.api, ready=2)
        yield installed


@pytest.fixture
def api(installation):
    return installation.api


@pytest.fixture
def doctor(installation):
    return Doctor(installation.plane.kubeconfig)


@pytest.fixture
def namespace(api):
    name = make_namespace(api, ENABLED)
    yield name
    for kind in ("Pod", "TailorPolicy"):
        api.delete(kind, None, name)


def webhook_field(path, value):
    return [{"op": "replace", "path": f"/webhooks/0/{path}", "value": value}]


@contextmanager
def without_validation(api, namespace):
    """As while podtailor is down, when an invalid policy gets in."""
    with changed(api, *VALIDATING, webhook_field("rules", [])):
        probe = policy("probe", "TailorPolicy", rulez=[])
        wait_until(
            lambda: api.create(probe, namespace, dry_run=True), "validation to stop", ignoring=(ApiError,)
        )
        yield


def test_a_sound_installation_fails_no_check_and_no_pod_is_stored(api, doctor):
    result = podtailor("doctor", "--kubeconfig", doctor.kubeconfig)
    assert result.exit_code == 0, result.output
    assert result.stdout.endswith("\n2 unknown, 13 ok\n")
    assert "came back repaired" in prose(result)
    assert max(map(len, result.stdout.splitlines())) <= 80
    assert api.list("Pod") == []


def test_the_output_in_the_manual_is_what_doctor_prints(api, doctor):
    make_namespace(api, ENABLED, name="vision")
    publish_endpoints(api, ready=1)
    try:
        shown = podtailor("doctor", "-n", "vision", "--kubeconfig", doctor.kubeconfig).stdout
    finally:
        publish_endpoints(api, ready=2)
    manual = (Path(__file__).parents[3] / "docs/reference/troubleshooting.md").read_text()
    [expected] = re.findall(r"\$ podtailor doctor -n vision\n(.*?)```", manual, re.DOTALL)
    assert [part for part in expected.split("...\n") if part not in shown] == []


def test_the_dry_run_passes_restricted_pod_security_a_limit_range_and_an_audited_namespace(api, doctor):
    strict = make_namespace(api, ENABLED | RESTRICTED)
    limits = {"limits": [{"type": "Container", "default": {"cpu": "1", "memory": "1Gi"}}]}
    api.create({"apiVersion": "v1", "kind": "LimitRange", "metadata": {"name": "l"}, "spec": limits}, strict)
    doctor.finds("dry-run", "ok", f"{strict} came back repaired", "-n", strict)
    audited = make_namespace(api, {"podtailor.io/enabled": "audit"} | RESTRICTED)
    doctor.finds("dry-run", "ok", "came back with an audit", "-n", audited)


def test_a_missing_registration_fails_and_the_pod_is_not_repaired(api, doctor):
    with removed(api, *REGISTRATION):
        doctor.finds("registration", "failed", "no pod reaches podtailor")
        doctor.finds("endpoints", "unknown", "not registered")
        doctor.finds("dry-run", "failed", "was not repaired")


@pytest.mark.parametrize(
    ("patch", "status", "words"),
    [
        (webhook_field("rules/0/operations", ["UPDATE"]), "failed", "sends Flyte 1's pods to /mutate"),
        ([{"op": "remove", "path": "/webhooks/2"}], "failed", "sends managed pods to /mutate"),
        ([{"op": "remove", "path": "/webhooks/6"}], "failed", "sends Flyte 2's pods to /mutate"),
        (webhook_field("failurePolicy", "Ignore"), "warning", "failurePolicy is Ignore"),
        (webhook_field("reinvocationPolicy", "Never"), "warning", "reinvocationPolicy is Never"),
        ([{"op": "remove", "path": "/webhooks/1"}], "warning", "/audit"),
    ],
)
def test_an_edited_registration_is_reported(api, doctor, patch, status, words):
    with changed(api, *REGISTRATION, patch):
        assert "helm upgrade" in doctor.finds("registration", status, words)["mend"]


@pytest.mark.parametrize(
    "guard",
    [
        VALIDATING,
        ("ValidatingAdmissionPolicy", "podtailor-opt-in"),
        ("ValidatingAdmissionPolicyBinding", "podtailor-opt-in"),
    ],
)
def test_a_missing_guard_is_a_warning(api, doctor, guard):
    with removed(api, *guard):
        doctor.finds("registration", "warning", "no {} {}".format(*guard))


def test_selectors_that_leave_task_pods_out_are_caught_by_the_dry_run(api, doctor):
    audited = make_namespace(api, {"podtailor.io/enabled": "audit"})
    nothing = {"matchLabels": {"no": "pod"}}
    patch = [{"op": "replace", "path": f"/webhooks/{n}/objectSelector", "value": nothing} for n in (0, 1)]
    with changed(api, *REGISTRATION, patch):
        assert "selectors" in doctor.finds("dry-run", "failed", "was not repaired")["mend"]
        doctor.finds("dry-run", "failed", "came back untouched", "-n", audited)


def test_too_few_endpoints_are_reported_with_what_holds_the_replicas_up(api, doctor, installation):
    template = installation.deployment()["spec"]["template"]
    api.create({**plain_pod(), **template, "metadata": template["metadata"] | {"name": "replica"}}, NAMESPACE)
    waiting = {"name": "podtailor", "state": {"waiting": {"reason": "ImagePullBackOff"}}}
    api.patch("Pod", "replica", {"status": {"containerStatuses": [waiting]}}, NAMESPACE, subresource="status")
    try:
        publish_endpoints(api, ready=1)
        doctor.finds("endpoints", "warning", "Only 1 replica")
        publish_endpoints(api, ready=0)
        doctor.finds("endpoints", "failed", "replica (ImagePullBackOff)")
    finally:
        publish_endpoints(api, ready=2)
        api.delete("Pod", "replica", NAMESPACE)


@pytest.mark.parametrize(
    ("field", "value", "words"),
    [("name", "gone", "no Service podtailor/gone"), ("port", 9443, "no port 9443")],
)
def test_a_service_that_does_not_answer_fails_the_dry_run_too(api, doctor, field, value, words):
    with changed(api, *REGISTRATION, webhook_field(f"clientConfig/service/{field}", value)):
        doctor.finds("endpoints", "failed", words)
        assert "can't reach" in doctor.finds("dry-run", "failed", "failed calling webhook")["mend"]


def test_an_invalid_policy_fails_unless_it_is_only_audited(api, doctor, namespace):
    with without_validation(api, namespace):
        api.create(policy("broken", "TailorPolicy", rulez=[]), namespace)
        api.create(policy("trial", "TailorPolicy", mode="Audit", rulez=[]), namespace)
    finding = doctor.finds(
        "policies",
        "failed",
        f"{namespace}/broken is Invalid, and podtailor refuses every pod that it selects: spec.rulez",
    )
    assert finding["command"] == f"kubectl -n {namespace} edit tailorpolicy broken"
    doctor.finds("policies", "warning", f"{namespace}/trial is Invalid")
    doctor.finds("dry-run", "failed", "TailorPolicy/broken@1 is invalid", "-n", namespace)


def test_a_dangling_extends_fails(api, doctor, namespace):
    api.create(policy("gpus", "TailorPolicy", accelerators={"big": {"extends": "a1OO"}}), namespace)
    finding = doctor.finds("policies", "failed", f"{namespace}/gpus is Invalid", "-n", namespace)
    assert "a1OO" in finding["message"]


def test_a_cluster_policy_that_selects_no_opted_in_namespace_is_named(api, doctor, namespace):
    api.create(policy("production", namespaces=["*-production"]))
    try:
        for flags in ([], ["-n", namespace]):
            finding = doctor.finds(
                "policies", "warning", "production does nothing, since it selects no", *flags
            )
            assert "`projects` and `domains`" in finding["mend"]
        api.patch(
            "ClusterTailorPolicy", "production", {"spec": {"namespaces": None, "domains": ["production"]}}
        )
        assert doctor.statuses("-n", namespace)["policies"] == "ok"
    finally:
        api.delete("ClusterTailorPolicy", "production")


def test_a_namespace_over_its_budget_fails(api, doctor, namespace):
    padding = {"metadata": {"annotations": {"padding": "x" * 200_000}}}
    for number in range(SELECTION_BUDGET.size // 200_000 + 1):
        api.create(policy(f"p{number}", "TailorPolicy", templates={"padded": padding}), namespace)
    doctor.finds("policies", "failed", "budget of", "-n", namespace)


def test_a_policy_in_a_namespace_that_has_not_opted_in_is_a_warning(api, doctor):
    outside = make_namespace(api)
    api.create(policy("idle", "TailorPolicy"), outside)
    doctor.finds("policies", "warning", f"{outside}/idle does nothing")
    api.delete("TailorPolicy", "idle", outside)


def test_a_mistake_in_the_chart_s_policy_is_found_before_a_replica_restarts(api, doctor):
    broken = {"data": {"values.yaml": json.dumps(policy("10-helm-values", rulez=[])), "more.yaml": "{"}}
    with changed(api, "ConfigMap", "podtailor", broken, NAMESPACE):
        finding = doctor.finds("policies", "failed", "values.yaml:1: spec.rulez")
    assert "more.yaml:" in finding["message"]


def test_flyte_pods_outside_podtailor_are_a_warning_and_ignored_annotations_a_failure(api, doctor):
    silent, asking = make_namespace(api), make_namespace(api)
    declined = make_namespace(api, {"podtailor.io/enabled": "false"})
    misspelt = make_namespace(api, {"podtailor.io/enabled": "True"})
    api.create(plain_pod(labels={"flyte.org/run": "r", "flyte.org/action": "a"}), silent)
    api.create(flyte_pod({"gpu": "1"}), asking)
    api.create(flyte_pod(), declined)
    try:
        doctor.finds("namespaces", "warning", f"untailored in 1 namespace: {silent}.")
        doctor.finds("namespaces", "warning", f"{misspelt} is labelled podtailor.io/enabled=True")
        finding = doctor.finds("namespaces", "failed", f"{asking} has not opted in")
        assert finding["command"] == f"kubectl label --overwrite namespace {asking} podtailor.io/enabled=true"
    finally:
        for name in (silent, asking, declined, misspelt):
            api.delete("Pod", None, name)
            api.delete("Namespace", name)


def test_only_earlier_webhooks_on_new_pods_are_named(api, doctor):
    others = {"0-early": "pods", "0-services": "services", "later": "pods"}
    for name, resource in others.items():
        webhook = {
            "name": "other.example.com",
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "failurePolicy": "Ignore",
            "clientConfig": {"service": {"namespace": "default", "name": "absent"}},
            "rules": [
                {"operations": ["*"], "apiGroups": [""], "apiVersions": ["v1"], "resources": [resource]}
            ],
        }
        kind = {"apiVersion": "admissionregistration.k8s.io/v1", "kind": MUTATING}
        api.create({**kind, "metadata": {"name": name}, "webhooks": [webhook]})
    try:
        doctor.finds("order", "warning", "may change pods first: 0-early.")
    finally:
        for name in others:
            api.delete(MUTATING, name)


def test_a_dry_run_that_something_else_stops_proves_nothing_and_exits_with_2(api, doctor, namespace):
    first = make_namespace(api, ENABLED, name="a-first")
    for name in (first, namespace):
        api.delete("ServiceAccount", "default", name)
    doctor.finds("dry-run", "unknown", "serviceaccount", "-n", first)
    doctor.finds("dry-run", "ok", "repaired")  # in the next namespace
    api.delete("Namespace", first)
    doctor.finds("dry-run", "unknown", "never acts in kube-system", "-n", "kube-system")
    doctor.finds("dry-run", "unknown", "serviceaccount", "-n", namespace)
    doctor.finds("dry-run", "unknown", "has not opted in", "-n", "default")
    capped = make_namespace(api, ENABLED)
    api.create(policy("cap", "TailorPolicy", guardrails={"maxResources": {"memory": "1Mi"}}), capped)
    assert "deny even a plain pod" in doctor.finds("dry-run", "unknown", "maxResources", "-n", capped)["mend"]
    assert podtailor("doctor", "-n", namespace, "--kubeconfig", doctor.kubeconfig).exit_code == 2


def test_a_missing_permission_is_reported_for_that_check_alone(installation, namespace, tmp_path):
    nobody = Doctor(kubeconfig_with(installation.plane, tmp_path))
    assert set(nobody.statuses().values()) == {"unknown"}
    nobody.finds("order", "unknown", 'cannot list resource "mutatingwebhookconfigurations"')

    tenant = Doctor(
        kubeconfig_with(installation.plane, tmp_path, ("", ["pods", "namespaces"], ["get", "create"]))
    )
    tenant.finds("dry-run", "ok", "repaired", "-n", namespace)
    assert tenant.statuses("-n", namespace)["certificate"] == "unknown"


def test_the_rights_in_the_manual_are_enough(installation, tmp_path):
    manual = (Path(__file__).parents[3] / "docs/reference/troubleshooting.md").read_text()
    [rules] = map(yaml.safe_load, re.findall(r"```yaml\n(.*?)```", manual, re.DOTALL))
    rights = [
        (group, rule["resources"], rule["verbs"]) for rule in rules["rules"] for group in rule["apiGroups"]
    ]
    as_administrator = Doctor(installation.plane.kubeconfig).statuses()
    assert Doctor(kubeconfig_with(installation.plane, tmp_path, *rights)).statuses() == as_administrator
    reader = Doctor(kubeconfig_with(installation.plane, tmp_path, *rights[:-1]))
    reader.finds("dry-run", "unknown", 'cannot create resource "pods"')


def test_a_cluster_that_can_not_be_used_is_one_error(installation, tmp_path):
    plane = installation.plane
    away = plane.write_kubeconfig(tmp_path / "away", "token", server=f"https://127.0.0.1:{free_port()}")
    for flags, words in [
        (["--kubeconfig", away], "can't use the cluster"),
        (["--kubeconfig", plane.write_kubeconfig(tmp_path / "stale", "wrong")], "Unauthorized"),
        (["--kubeconfig", plane.kubeconfig, "-n", "nowhere"], "there is no namespace nowhere"),
    ]:
        result = podtailor("doctor", *flags)
        assert (result.exit_code, result.stdout) == (2, "")
        assert words in result.stderr
