"""Runs the self-managed mode: keeps a CA in a Secret and in every caBundle, and signs this replica's leaf.

There is no leader. Every write names the resourceVersion that it was based on, so one replica wins each race,
and the others adopt what their watches then show. Times are the API server's, since it does the checks.
"""

import base64
import logging
import math
import threading
import time
from collections.abc import Callable

from cryptography import x509

from podtailor.cluster.client import ApiError, Client
from podtailor.cluster.installed import REGISTRATION
from podtailor.cluster.resources import SECRETS
from podtailor.cluster.watch import WatchedObject
from podtailor.kube.tree import Json
from podtailor.tls import rotation
from podtailor.tls.authority import Authority, read_authorities, write_certificates, write_keys
from podtailor.tls.bundles import CONFIGURATION_KINDS, Bundle, bundles_of, rewrite_bundles, unless_changed
from podtailor.tls.serving import ServingCertificate

log = logging.getLogger(__name__)

CERTIFICATES_KEY = "ca.crt"
PRIVATE_KEYS_KEY = "ca.key"

# Helm and Argo CD recognize their objects by these labels and annotations, so a recreated Secret has them.
# It gets no others: they change with each release, and Helm's server-side apply would conflict with ours.
OWNERSHIP_PREFIXES = (
    "app.kubernetes.io/managed-by",
    "app.kubernetes.io/instance",
    "meta.helm.sh/",
    "argocd.",
)

# A watch wakes the loop at each change. It also runs this often, to renew certificates and to retry.
TICK_SECONDS = 1.0
# Limits our rate of writes if another controller keeps undoing ours.
PAUSE_SECONDS = 0.1
# On a change of mode Helm deletes the Secret, and then our right to create it. Waiting leaves none behind.
RECREATE_AFTER_SECONDS = 5.0


class ManagedCertificates:
    def __init__(
        self,
        client: Client,
        certificate: ServingCertificate,
        *,
        namespace: str,
        secret: str,
        service: str,
        lifetimes: rotation.Lifetimes,
    ) -> None:
        self.ready = False
        self.ca_expires_at: float | None = None

        self._client = client
        self._certificate = certificate
        self._host = f"{service}.{namespace}.svc"
        self._lifetimes = lifetimes
        self._changed = threading.Event()
        self._secret = WatchedObject(client, SECRETS, secret, namespace, self._changed.set)
        self._configurations = [
            WatchedObject(client, resource, REGISTRATION, "", self._changed.set)
            for resource in CONFIGURATION_KINDS
        ]
        self.watches = [watched.watch for watched in (self._secret, *self._configurations)]

        self._authorities: list[Authority] = []  # A wiped Secret is restored from these.
        self._secret_metadata: Json = {}
        self._secret_seen_at = -math.inf
        self._published_at: dict[Authority, float] = {}
        self._unknown_since: dict[x509.Certificate, float] = {}  # CAs in a caBundle but not in the Secret
        self._signer: Authority | None = None
        self._complaints: dict[str, str] = {}

    def run(self, stop: threading.Event) -> None:
        while not stop.wait(PAUSE_SECONDS):
            self._changed.wait(TICK_SECONDS)
            self._changed.clear()
            if all(watch.listed.is_set() for watch in self.watches):
                self._attempt("keep the CA's Secret", self._keep_secret)
                self._attempt("publish the CA", self._keep_bundles)
                self._attempt("renew the certificate", self._keep_leaf)

    def _attempt(self, what: str, step: Callable[[], None]) -> None:
        """Run a step, and log a failure once. The other steps go on, so leaves are renewed in an outage."""
        try:
            step()
            self._complaints.pop(what, None)
        except Exception as error:
            lost_race = isinstance(error, ApiError) and error.status == 409
            if not lost_race and self._complaints.get(what) != str(error):
                self._complaints[what] = str(error)
                log.error("can't %s; retrying", what, extra={"cause": str(error)})

    def _keep_secret(self) -> None:
        name, namespace, secret = self._secret.name, self._secret.namespace, self._secret.current
        if secret is None:
            if time.monotonic() - self._secret_seen_at > RECREATE_AFTER_SECONDS:
                # Created empty, so that the replicas race to fill it as they do after an install.
                self._client.apply(SECRETS, name, {"metadata": self._secret_metadata}, namespace)
            return
        if secret["type"] != "Opaque":
            raise ValueError(
                f"{namespace}/{name} is a {secret['type']} Secret; podtailor writes only to an Opaque one"
            )
        self._secret_metadata, self._secret_seen_at = _ownership(secret), time.monotonic()

        now, data = self._client.now(), secret.get("data", {})
        stored = read_authorities(_decode(data.get(CERTIFICATES_KEY)), _decode(data.get(PRIVATE_KEYS_KEY)))
        wanted = self._authorities = rotation.unexpired([*stored, *self._authorities], now)
        if rotation.needs_successor(wanted, self._lifetimes, now):
            wanted = [*wanted, Authority.create(self._lifetimes.ca, now)]
        if wanted != stored:
            data = {
                CERTIFICATES_KEY: _encode(write_certificates(authority.certificate for authority in wanted)),
                PRIVATE_KEYS_KEY: _encode(write_keys(authority.key for authority in wanted)),
            }
            self._client.patch(SECRETS, name, {**unless_changed(secret), "data": data}, namespace)
            log.info("wrote the CA's Secret", extra={"authorities": len(wanted)})

    def _keep_bundles(self) -> None:
        now = self._client.now()
        authorities = rotation.unexpired(self._authorities, now)
        configurations = [(watched, found) for watched in self._configurations if (found := watched.current)]
        bundles = [bundle for _, found in configurations for bundle in bundles_of(found).values()]
        self._published_at = {
            authority: self._published_at.get(authority, now)
            for authority in authorities
            if all(authority.certificate in bundle for bundle in bundles)
        }
        if not authorities:
            return

        ours = [authority.certificate for authority in authorities]
        unknown = {ca for bundle in bundles for ca in bundle if ca not in ours}
        self._unknown_since = {ca: self._unknown_since.get(ca, now) for ca in unknown}
        kept = {
            ca
            for ca, since in self._unknown_since.items()
            if rotation.is_still_trusted(ca, since, self._lifetimes, now)
        }

        def corrected(bundle: Bundle) -> Bundle:
            return [*(ca for ca in bundle if ca in kept), *ours]

        for watched, found in configurations:
            rewrite_bundles(self._client, watched.resource, found, corrected)

    def _keep_leaf(self) -> None:
        now = self._client.now()
        authorities = rotation.signers(self._authorities, now)
        if not authorities:
            return
        signer = rotation.choose_signer(authorities, self._published_at, self._lifetimes, now)
        due = rotation.leaf_is_due(self._certificate.expires_at, signer, self._lifetimes, now)
        if due or signer != self._signer:
            self._certificate.use(signer.issue([self._host], self._lifetimes.leaf, now), now)
            self._signer, self.ca_expires_at = signer, signer.expires_at
            log.info("renewed the certificate", extra={"expires_at": self._certificate.expires_at})
        # A replica is ready once its leaf's CA is in every caBundle. It then stays ready, since a wiped
        # caBundle is repaired sooner than the Service could drop the replica and take it back.
        self.ready = self.ready or signer in self._published_at


def _ownership(obj: Json) -> Json:
    marks = {part: obj["metadata"].get(part, {}) for part in ("labels", "annotations")}
    return {
        part: {key: value for key, value in entries.items() if key.startswith(OWNERSHIP_PREFIXES)}
        for part, entries in marks.items()
    }


def _decode(text: str | None) -> bytes:
    return base64.b64decode(text or "")


def _encode(data: bytes) -> str:
    return base64.b64encode(data).decode()
