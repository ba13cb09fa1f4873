"""What the service account and authors may not do. Other tests show that what they may do is enough."""

import pytest

from tests.support.helm import NAMESPACE
from tests.support.installation import Installation
from tests.support.objects import make_namespace
from tests.support.waiting import wait_until

WEBHOOKS = {"group": "admissionregistration.k8s.io", "resource": "mutatingwebhookconfigurations"}
SECRETS = {"resource": "secrets", "namespace": NAMESPACE}
POLICIES = {"group": "podtailor.io", "resource": "tailorpolicies"}

# Each forbidden request beside the nearest allowed one, which shows that the question was well put.
BOUNDARIES = {
    "read another Secret": ({**SECRETS, "verb": "list", "name": "podtailor-ca"}, {"name": "other"}),
    "list Secrets": ({**SECRETS, "verb": "list", "name": "podtailor-ca"}, {"name": ""}),
    "write another Secret": ({**SECRETS, "verb": "patch", "name": "podtailor-ca"}, {"name": "other"}),
    "create a Secret elsewhere": (
        {**SECRETS, "verb": "create", "name": "podtailor-ca"},
        {"namespace": "flyte"},
    ),
    "create another Secret": ({**SECRETS, "verb": "create", "name": "podtailor-ca"}, {"name": ""}),
    "change another webhook": ({**WEBHOOKS, "verb": "patch", "name": "00-podtailor"}, {"name": "other"}),
    "add a webhook": ({**WEBHOOKS, "verb": "patch", "name": "00-podtailor"}, {"verb": "create"}),
    "change a policy's spec": ({**POLICIES, "verb": "patch", "subresource": "status"}, {"subresource": ""}),
    "label a namespace": ({"resource": "namespaces", "verb": "watch"}, {"verb": "patch"}),
    "change a profile": ({**POLICIES, "resource": "taskprofiles", "verb": "watch"}, {"verb": "patch"}),
    "change a LimitRange": ({"resource": "limitranges", "verb": "watch"}, {"verb": "patch"}),
    "read pods": ({"resource": "podtemplates", "verb": "list"}, {"resource": "pods"}),
}


@pytest.fixture(scope="module")
def podtailor(control_plane):
    with Installation(control_plane, start=False) as installation:
        yield installation


@pytest.fixture(scope="module")
def may(podtailor, api):
    def may(request, user=f"system:serviceaccount:{NAMESPACE}:podtailor"):
        spec = {"user": user, "resourceAttributes": request}
        review = {"apiVersion": "authorization.k8s.io/v1", "kind": "SubjectAccessReview", "metadata": {}}
        return api.create({**review, "spec": spec})["status"]["allowed"]

    return may


@pytest.mark.parametrize(("allowed", "step_too_far"), BOUNDARIES.values(), ids=BOUNDARIES)
def test_the_service_account_may_not(may, allowed, step_too_far):
    wait_until(lambda: may(allowed), "the allowed request to be allowed")

    assert not may(allowed | step_too_far)


def test_the_failure_watch_and_the_cronjob_get_their_own_rights_and_no_more(may, podtailor):
    pods, profiles = {"resource": "pods", "verb": "watch"}, {**POLICIES, "resource": "taskprofiles"}
    cronjob = f"system:serviceaccount:{NAMESPACE}:podtailor-recommend"

    podtailor.upgrade({"watchFailures": True, "history": {"prometheusUrl": "http://prometheus:9090"}})

    wait_until(lambda: may(pods) and may(profiles | {"verb": "update"}, cronjob), "the new rights")
    assert not may(pods | {"verb": "delete"})
    assert not may(profiles | {"verb": "update"})
    assert not may(pods, cronjob)
    assert not may(POLICIES | {"verb": "update"}, cronjob)


def test_authors_may_read_what_applies_to_their_namespaces_and_no_more(may, podtailor, api):
    for name in ("vision", "speech", "flyte"):
        make_namespace(api, name=name)
    authors = {"subjects": [{"kind": "User", "name": "author"}], "namespaces": ["vision"]}
    templates = {"resource": "podtemplates", "verb": "list"}
    policies = {**POLICIES, "verb": "list", "namespace": "vision"}
    pod = {"resource": "pods", "verb": "get", "namespace": "vision"}
    config = {"resource": "configmaps", "verb": "get", "namespace": NAMESPACE, "name": "podtailor"}
    podtailor.upgrade({"authors": authors, "sharedNamespace": "flyte"})

    for allowed, step_too_far in [
        (policies, {"namespace": "speech"}),
        (policies, {"verb": "create"}),
        ({**policies, "resource": "taskprofiles"}, {"verb": "patch"}),
        (pod, {"namespace": "speech"}),
        (pod, {"subresource": "exec"}),
        ({**pod, "group": "ray.io", "resource": "rayjobs"}, {"verb": "delete"}),
        ({**templates, "namespace": "flyte"}, {"namespace": "speech"}),
        (config, {"resource": "secrets", "name": "podtailor-ca"}),
        (config, {"namespace": "flyte"}),
        ({**WEBHOOKS, "verb": "get", "name": "00-podtailor"}, {"verb": "patch"}),
    ]:
        wait_until(lambda allowed=allowed: may(allowed, "author"), f"{allowed} to be allowed")
        assert not may(allowed | step_too_far, "author")

    podtailor.upgrade({"authors": authors | {"namespaces": ["*"]}})
    wait_until(lambda: may(policies | {"namespace": "speech"}, "author"), "every namespace to be allowed")
