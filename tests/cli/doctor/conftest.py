import pytest

from tests.cli.doctor.doctoring import Doctor
from tests.support.controlplane import ControlPlane
from tests.support.installation import ENABLED, Installation
from tests.support.objects import make_namespace
from tests.support.tools import require


@pytest.fixture(scope="module")
def plane():
    require("etcd", "kube-apiserver", "helm")
    with ControlPlane() as plane, Installation(plane, {"replicas": 1, "sharedNamespace": "shared"}):
        make_namespace(plane.api, name="shared")
        yield plane


@pytest.fixture
def api(plane):
    return plane.api


@pytest.fixture
def doctor(plane):
    return Doctor(plane.kubeconfig)


@pytest.fixture
def namespace(api):
    name = make_namespace(api, ENABLED)
    yield name
    for kind in ("Pod", "TailorPolicy"):
        api.delete(kind, None, name)
    api.delete("Namespace", name)
