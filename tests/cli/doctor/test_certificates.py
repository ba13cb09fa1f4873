"""`podtailor doctor` in each certificate mode, on a real API server with the chart installed."""

import base64
import re
import socket
from datetime import UTC, datetime, timedelta

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from podtailor.tls.authority import Authority as OwnAuthority
from tests.cli.doctor.doctoring import MUTATING, Doctor, changed, publish_endpoints, removed
from tests.support.controlplane import ControlPlane
from tests.support.helm import NAMESPACE
from tests.support.installation import Installation
from tests.support.objects import make_namespace
from tests.support.pki import Authority
from tests.support.tools import require

HOST = f"podtailor.{NAMESPACE}.svc"
# Doctor waits as long as the API server does, so either may give up first.
TIMED_OUT = re.compile("got no answer|deadline exceeded|handshake timeout")


@pytest.fixture(scope="module")
def plane():
    require("etcd", "kube-apiserver", "helm")
    with ControlPlane() as plane:
        make_namespace(plane.api, name=NAMESPACE)
        publish_endpoints(plane.api, ready=2)
        yield plane


@pytest.fixture
def api(plane):
    return plane.api


@pytest.fixture
def doctor(plane):
    return Doctor(plane.kubeconfig)


def encoded(pem):
    return base64.b64encode(pem).decode()


def trusting(pem, webhooks=(0,)):
    return [
        {"op": "add", "path": f"/webhooks/{n}/clientConfig/caBundle", "value": encoded(pem)} for n in webhooks
    ]


def store(api, name, pair):
    data = {"tls.crt": encoded(pair.cert), "tls.key": encoded(pair.key)}
    api.apply({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "data": data}, NAMESPACE)


def chain(days_left, length=1):
    """Certificates for HOST that are 100 days old, each signed by the next, and the last by itself."""
    now, links = datetime.now(UTC), []
    keys = [ec.generate_private_key(ec.SECP256R1()) for _ in range(length)]
    for number, key in enumerate(keys):
        signer = min(number + 1, length - 1)
        issuer, subject = (x509.Name.from_rfc4514_string(f"CN=link {n}") for n in (signer, number))
        valid = now - timedelta(days=100), now + timedelta(days=days_left)
        draft = x509.CertificateBuilder(issuer, subject, key.public_key(), number + 1, *valid)
        draft = draft.add_extension(x509.SubjectAlternativeName([x509.DNSName(HOST)]), critical=False)
        links.append(draft.sign(keys[signer], hashes.SHA256()).public_bytes(serialization.Encoding.PEM))
    return links


def assert_sound(doctor):
    # There is no Flyte here, and so nothing for these two checks to read.
    assert {name for name, status in doctor.statuses().items() if status != "ok"} == {"defaults", "flyte"}


def retired_ca():
    return OwnAuthority.create(3600).certificate.public_bytes(serialization.Encoding.PEM)


def test_a_cluster_without_podtailor_is_told_to_install_it(doctor):
    assert "Install the chart" in doctor.finds("registration", "failed", "There is no")["mend"]
    doctor.finds("policies", "failed", "CRD of TailorPolicy is not installed")
    doctor.finds("namespaces", "warning", "No namespace has opted in")
    doctor.finds("dry-run", "unknown", "no namespace has opted in")


def test_self_managed_faults_that_no_replica_is_there_to_fix(plane, api, doctor):
    with Installation(plane, {"replicas": 1}) as installation:
        doctor.finds("certificate", "ok", "Self-managed")
        installation.kill()
        with changed(api, MUTATING, "00-podtailor", trusting(b"")):
            finding = doctor.finds("caBundle", "failed", "mutate.podtailor.io has no certificate.")
            assert finding["command"] == "kubectl -n podtailor logs deployment/podtailor"
        with changed(api, MUTATING, "00-podtailor", trusting(Authority().cert, [1])):
            doctor.finds("certificate", "failed", "is not in the caBundle of audit.podtailor.io")
        [current] = map(base64.b64decode, installation.ca_bundles())
        with changed(api, MUTATING, "00-podtailor", trusting(current + retired_ca(), [1])):
            doctor.finds(
                "certificate", "failed", "audit.podtailor.io still trusts a CA that podtailor has retired"
            )
        with removed(api, "Secret", "podtailor-ca", NAMESPACE):
            doctor.finds("certificate", "failed", "holds no valid CA")

        # As behind a firewall: the connection is never answered.
        with socket.create_server((installation.service.address[0], 0)) as silent:
            port = silent.getsockname()[1]
            patch = [{"op": "replace", "path": "/webhooks/0/clientConfig/service/port", "value": port}]
            api.patch(
                "Service",
                "podtailor",
                [{"op": "replace", "path": "/spec/ports/0/port", "value": port}],
                NAMESPACE,
            )
            with changed(api, MUTATING, "00-podtailor", patch):
                assert "firewall" in doctor.finds("dry-run", "failed", TIMED_OUT)["mend"]


def test_an_existing_secret_that_is_wrong_in_each_way(plane, api, doctor):
    authority = Authority()
    store(api, "mine", authority.issue(HOST))
    mode = {"mode": "existing-secret", "secretName": "mine", "caBundle": authority.cert.decode()}

    def serving(pem):
        return changed(api, "Secret", "mine", {"data": {"tls.crt": encoded(pem)}}, NAMESPACE)

    with Installation(plane, {"replicas": 1, "certificates": mode}):
        assert_sound(doctor)
        with changed(api, MUTATING, "00-podtailor", trusting(authority.cert + retired_ca())):
            doctor.finds("certificate", "failed", "still trusts a CA that podtailor has retired")
        with serving(authority.issue("elsewhere.example").cert):
            doctor.finds("certificate", "failed", f"is not for {HOST}")
        with serving(chain(days_left=-1)[0]):
            doctor.finds("certificate", "failed", "is valid only from")
        with serving(chain(days_left=3)[0]):
            doctor.finds("certificate", "warning", "expires")
        with removed(api, "Secret", "mine", NAMESPACE):
            doctor.finds("certificate", "failed", "is missing")

        with changed(api, MUTATING, "00-podtailor", trusting(Authority().cert)):
            assert (
                "certificates.caBundle" in doctor.finds("certificate", "failed", "is not signed by")["mend"]
            )
            assert "doesn't trust" in doctor.finds("dry-run", "failed", "x509")["mend"]
        with changed(api, MUTATING, "00-podtailor", trusting(chain(days_left=-1)[0])):
            doctor.finds("caBundle", "failed", "no certificate that is valid now")
        with changed(api, MUTATING, "00-podtailor", trusting(chain(days_left=3)[0])):
            doctor.finds("caBundle", "warning", "expires")

        leaf, intermediate, root = chain(days_left=100, length=3)
        with changed(api, MUTATING, "00-podtailor", trusting(root + authority.cert)):
            for pem, distrusting in [
                (leaf, "of every webhook"),
                (leaf + intermediate, "of audit.podtailor.io, "),
            ]:
                with serving(pem):
                    doctor.finds("certificate", "failed", distrusting)


def test_cert_manager_before_and_after_it_has_issued(plane, api, doctor):
    """This test plays cert-manager's part: it writes the Secret and injects the CA."""
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    spec = {
        "group": "cert-manager.io",
        "scope": "Namespaced",
        "names": {"kind": "Certificate", "plural": "certificates"},
        "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
    }
    kind = {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition"}
    api.create({**kind, "metadata": {"name": "certificates.cert-manager.io"}, "spec": spec})
    api.list("Certificate")
    mode = {"mode": "cert-manager", "issuerRef": {"name": "ca", "kind": "Issuer"}}

    with Installation(plane, {"replicas": 1, "certificates": mode}, start=False) as installation:
        assert "CA injector" in doctor.finds("caBundle", "failed", "has no certificate")["mend"]
        finding = doctor.finds("certificate", "failed", "podtailor/podtailor-tls is missing")
        assert finding["command"] == "kubectl -n podtailor describe certificate podtailor"

        authority = Authority()
        store(api, "podtailor-tls", authority.issue(HOST))
        api.patch(MUTATING, "00-podtailor", trusting(authority.cert, range(10)))
        api.patch("ValidatingWebhookConfiguration", "00-podtailor", trusting(authority.cert))
        installation.start()
        assert_sound(doctor)
