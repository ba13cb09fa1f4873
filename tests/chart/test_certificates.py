"""The installed chart's certificates, as the API server verifies them."""

import base64
import ssl

from cryptography import x509
from cryptography.exceptions import InvalidSignature

from tests.support.api import ApiError
from tests.support.helm import NAMESPACE, RELEASE
from tests.support.installation import Installation, wait_until_tailoring
from tests.support.objects import make_namespace
from tests.support.pki import Authority
from tests.support.traffic import SteadyPods
from tests.support.waiting import wait_until

SERVICE_NAME = f"podtailor.{NAMESPACE}.svc"
ANY_FIELDS = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
CERTIFICATE_CRD = {
    "apiVersion": "apiextensions.k8s.io/v1",
    "kind": "CustomResourceDefinition",
    "metadata": {"name": "certificates.cert-manager.io"},
    "spec": {
        "group": "cert-manager.io",
        "scope": "Namespaced",
        "names": {"kind": "Certificate", "plural": "certificates"},
        "versions": [{"name": "v1", "served": True, "storage": True, "schema": ANY_FIELDS}],
    },
}


def certificates(text):
    return x509.load_pem_x509_certificates(base64.b64decode(text))


def encoded(pem):
    return base64.b64encode(pem).decode()


def store_new_pair(api, authority, name):
    pair = authority.issue(SERVICE_NAME)
    data = {"tls.crt": encoded(pair.cert), "tls.key": encoded(pair.key)}
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "data": data}
    api.apply({**secret, "type": "kubernetes.io/tls"}, NAMESPACE)
    return x509.load_pem_x509_certificate(pair.cert)


def served_by(replica):
    return x509.load_pem_x509_certificate(ssl.get_server_certificate(replica.address("webhook")).encode())


def stored_cas(api):
    return certificates(api.get("Secret", "podtailor-ca", NAMESPACE)["data"]["ca.crt"])


def is_signed_by(leaf, ca):
    try:
        leaf.verify_directly_issued_by(ca)
    except (ValueError, InvalidSignature):
        return False
    return True


def test_replicas_that_start_together_agree_on_one_ca_and_restore_it_when_it_is_wiped(control_plane, api):
    with Installation(control_plane, {"replicas": 3}, start=False) as podtailor:
        # Held back until all have loaded, so that none has a head start on the empty Secret.
        with podtailor.cut_off_from_api_server():
            for replica in [podtailor.add_replica() for _ in range(3)]:
                replica.wait_until_started()
                assert not replica.probe("readinessProbe")
        podtailor.start()

        [ca] = stored_cas(api)
        [bundle] = podtailor.ca_bundles()
        leaves = {served_by(replica) for replica in podtailor.replicas}
        assert certificates(bundle) == [ca]
        assert len(leaves) == 3
        assert all(is_signed_by(leaf, ca) for leaf in leaves)

        api.delete("Secret", "podtailor-ca", NAMESPACE)
        wipe = [{"op": "remove", "path": "/webhooks/0/clientConfig/caBundle"}]
        api.patch("MutatingWebhookConfiguration", "00-podtailor", wipe)

        wait_until(lambda: podtailor.ca_bundles() == {bundle}, "caBundle to be restored")
        assert wait_until(lambda: stored_cas(api), "the Secret", ignoring=(ApiError, KeyError)) == [ca]
        wait_until_tailoring(api)
        podtailor.upgrade({"replicas": 3})  # Helm still takes the restored Secret for its own
        assert stored_cas(api) == [ca]


def test_leaves_and_the_ca_rotate_with_no_failed_or_unmutated_pod(control_plane, api, namespace):
    short_lives = {"extraArgs": ["--ca-lifetime=36", "--leaf-lifetime=12"]}
    with Installation(control_plane, short_lives) as podtailor, SteadyPods(api, namespace) as pods:
        first_ca = stored_cas(api)[0]
        leaves = {replica: set() for replica in podtailor.replicas}

        def first_ca_is_retired():
            for replica, seen in leaves.items():
                seen.add(served_by(replica))
            # A certificate is checked only at a handshake, so the API server is made to reconnect.
            with pods.paused():
                podtailor.service.hang_up()
            pods.wait_for_more(3)
            return all(first_ca not in certificates(bundle) for bundle in podtailor.ca_bundles())

        wait_until(first_ca_is_retired, "the first CA to be retired")

    assert (pods.failed, pods.wrong) == ([], [])
    for seen in leaves.values():
        assert sum(is_signed_by(leaf, first_ca) for leaf in seen) > 1
        assert not all(is_signed_by(leaf, first_ca) for leaf in seen)


def trusted_cas(podtailor):
    return {ca for bundle in podtailor.ca_bundles() if bundle for ca in certificates(bundle)}


def add_to_every_bundle(api, pem):
    """As cert-manager's injector does, which keeps the CAs that it finds."""
    for kind in ("MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"):
        patch = [
            {"op": "add", "path": f"/webhooks/{index}/clientConfig/caBundle", "value": encoded(bundle + pem)}
            for index, webhook in enumerate(api.get(kind, "00-podtailor")["webhooks"])
            for bundle in [base64.b64decode(webhook["clientConfig"].get("caBundle", ""))]
        ]
        api.patch(kind, "00-podtailor", patch)


def test_a_leaked_ca_is_replaced_as_the_manual_says_and_no_rollback_brings_it_back(control_plane, api):
    with Installation(control_plane, {"replicas": 1}) as podtailor:
        [leaked] = stored_cas(api)
        podtailor.upgrade({"replicas": 1, "denialCode": 422})

        podtailor.kill()
        api.patch("Secret", "podtailor-ca", {"data": None}, NAMESPACE)
        podtailor.start()

        [new] = stored_cas(api)
        assert new != leaked
        wait_until(lambda: trusted_cas(podtailor) == {new}, "the leaked CA to be removed")
        podtailor.kill()  # so that only Helm can change caBundle
        podtailor.helm("rollback", RELEASE)
        assert trusted_cas(podtailor) == {new}


def test_a_change_of_mode_leaves_neither_the_old_ca_nor_its_secret(control_plane, api):
    """The test plays cert-manager's two parts: it writes the pair, and adds the CA to caBundle."""
    api.apply(CERTIFICATE_CRD)
    authority = Authority()
    [theirs] = x509.load_pem_x509_certificates(authority.cert)
    # The handover is a share of the CA's lifetime: 5 s here. The replica that makes our CA gives it a year.
    quick = {"replicas": 1, "drainSeconds": 0, "extraArgs": ["--ca-lifetime=12", "--leaf-lifetime=12"]}
    cert_manager = quick | {"certificates": {"mode": "cert-manager", "issuerRef": {"name": "theirs"}}}

    def may_patch_webhooks():
        return "webhookconfigurations" in str(api.get("ClusterRole", "podtailor")["rules"])

    with Installation(control_plane, {"replicas": 1, "drainSeconds": 0}) as podtailor:
        podtailor.upgrade(cert_manager)
        store_new_pair(api, authority, "podtailor-tls")
        add_to_every_bundle(api, authority.cert)
        podtailor.roll()

        wait_until(lambda: trusted_cas(podtailor) == {theirs}, "the self-managed CA to be removed")
        wait_until_tailoring(api)
        assert api.find("Secret", "podtailor-ca", NAMESPACE) is None
        assert may_patch_webhooks()
        podtailor.upgrade(cert_manager)
        assert not may_patch_webhooks()

        podtailor.upgrade(quick)
        podtailor.roll()

        wait_until(lambda: theirs not in trusted_cas(podtailor), "cert-manager's CA to be removed")
        wait_until_tailoring(api)


def test_an_existing_secret_is_served_and_its_renewal_needs_no_restart(control_plane, api):
    authority = Authority()

    make_namespace(api, name=NAMESPACE)
    first = store_new_pair(api, authority, "mine")
    mode = {"mode": "existing-secret", "secretName": "mine", "caBundle": authority.cert.decode()}
    with Installation(control_plane, {"replicas": 1, "certificates": mode}) as podtailor:
        [replica] = podtailor.replicas
        assert served_by(replica) == first

        second = store_new_pair(api, authority, "mine")
        replica.sync_volumes()

        wait_until(lambda: served_by(replica) == second, "the renewed certificate")
        podtailor.service.hang_up()
        wait_until_tailoring(api)
