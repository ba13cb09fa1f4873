"""doctor under `failurePolicy: Hold`: the proof that marking works, and the held objects."""

import shlex

import pytest

from tests.cli.doctor.doctoring import config_map, removed, stored
from tests.support.attempts import flyte2_pod
from tests.support.controlplane import MUTATING_POLICIES, ControlPlane
from tests.support.installation import Installation
from tests.support.objects import make_namespace
from tests.support.process import run
from tests.support.tools import program, require

HOLD = {"replicas": 1, "failurePolicy": "Hold"}


@pytest.fixture(scope="module")
def installation():
    require("etcd", "kube-apiserver", "helm", "kubectl")
    with ControlPlane(api_server_flags=MUTATING_POLICIES) as plane, Installation(plane, HOLD) as installed:
        make_namespace(plane.api, name="flyte")
        yield installed


@pytest.fixture
def plane(installation):
    return installation.plane


def test_a_dry_run_proves_the_marking_and_ignore_is_no_warning(doctor):
    doctor.finds("hold", "ok", "marks new pods, and podtailor takes the marks off")
    assert doctor.statuses()["registration"] == "ok"


def test_an_api_server_that_does_not_mark_fails(api, doctor):
    with removed(api, "MutatingAdmissionPolicy", "podtailor-hold"):
        assert "feature gate" in doctor.finds("hold", "failed", "doesn't mark new pods")["mend"]
    doctor.finds("hold", "ok", "marks new pods")


@pytest.mark.parametrize("name", ["podtailor-hold", "podtailor-hold-updates", "podtailor-hold-deletes"])
def test_a_missing_guard_fails(api, doctor, name):
    with removed(api, "ValidatingAdmissionPolicyBinding", name):
        doctor.finds("hold", "failed", f"Binding {name}, so")


@pytest.mark.parametrize(
    ("section", "has_finalizer", "status"),
    [("runs", False, "ok"), ("runs", True, "failed"), ("propeller", True, "ok")],
)
def test_only_flyte_2s_finalizer_breaks_hold(api, doctor, section, has_finalizer, status):
    files = {
        "0.yaml": {section: {"a": 1}},
        "1.yaml": {"plugins": {"k8s": {"inject-finalizer": has_finalizer}}},
    }
    with stored(api, config_map(files), "flyte"):
        doctor.finds("flyte", status, "wait out an outage" if status == "ok" else "inject-finalizer")


def test_held_pods_are_listed_in_an_outage_and_after_hold_is_left(installation, api, doctor, namespace):
    doctor.finds("hold", "ok", "marks new pods", "-n", namespace)
    installation.kill()
    api.create(flyte2_pod(1), namespace)
    doctor.finds("hold", "failed", "no replica takes the marks off")
    doctor.finds("hold", "warning", f"1 Pod held: {namespace}/run1-a0-0")
    doctor.finds("dry-run", "failed", "was not repaired")

    installation.upgrade(HOLD | {"failurePolicy": "Fail"})
    _, *arguments = shlex.split(doctor.finds("hold", "failed", "1 Pod held")["command"])
    run(program("kubectl"), "--kubeconfig", doctor.kubeconfig, *arguments)
    doctor.finds("hold", "ok", "failurePolicy is Fail, and no pod or job is held")
