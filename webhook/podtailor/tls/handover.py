"""Removes the self-managed CA from every caBundle after a move to cert-manager.

cert-manager adds its CA to a caBundle and keeps those that it finds there, so the old CA would stay trusted
until it expired. The chart grants the right to change caBundle only while it holds such a CA.
"""

import logging
import threading

from podtailor.cluster.client import ApiError, Client
from podtailor.cluster.installed import REGISTRATION
from podtailor.tls.authority import is_self_managed, read_certificates
from podtailor.tls.bundles import CONFIGURATION_KINDS, Bundle, rewrite_bundles
from podtailor.tls.rotation import Lifetimes
from podtailor.tls.serving import ServingCertificate

log = logging.getLogger(__name__)


class OldCaRemover:
    def __init__(self, client: Client, certificate: ServingCertificate, lifetimes: Lifetimes) -> None:
        self._client = client
        self._certificate = certificate
        self._wait_seconds = lifetimes.handover

    def run(self, stop: threading.Event) -> None:
        """Go on until a round finds nothing to remove, since a replica of the old mode puts its CA back."""
        while not stop.wait(self._wait_seconds):
            try:
                if not self._remove():
                    return
            except ApiError as error:
                if error.status in (403, 404):  # There was no change of mode, so the chart gave no right.
                    return
                log.warning("can't remove the self-managed CA; retrying", extra={"cause": str(error)})

    def _remove(self) -> bool:
        changed = False
        for resource in CONFIGURATION_KINDS:
            configuration = self._client.get(resource, REGISTRATION)
            changed |= rewrite_bundles(self._client, resource, configuration, self._without_old_cas)
        return changed

    def _without_old_cas(self, bundle: Bundle) -> Bundle:
        # cert-manager may have been given the old CA to sign with.
        issuers = {each.issuer for each in read_certificates(self._certificate.pair.certificate)}
        return [ca for ca in bundle if not is_self_managed(ca) or ca.subject in issuers]
