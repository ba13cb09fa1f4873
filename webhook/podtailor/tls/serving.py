"""Holds the certificate that new connections get, and reloads it when its files change."""

import logging
import ssl
import tempfile
import threading
import time
from pathlib import Path

from podtailor.policy.problems import InputError
from podtailor.tls.authority import Pair, expiry, read_certificates

log = logging.getLogger(__name__)

# Polled, because the kubelet updates a mounted Secret by swapping a link, which file watches miss.
POLL_SECONDS = 1.0


class BadPairError(InputError):
    """A certificate and key that can't be served."""


class ServingCertificate:
    """The pair being served. A new pair is checked and loaded first, so a bad one never replaces it."""

    context: ssl.SSLContext
    expires_at: float
    pair: Pair

    def __init__(self, pair: Pair) -> None:
        self.use(pair)

    def use(self, pair: Pair, now: float | None = None) -> None:
        now = now or time.time()
        chain = read_certificates(pair.certificate)
        if not chain:
            raise BadPairError("there is no PEM certificate in the certificate file")
        leaf = chain[0]
        if expiry(leaf) <= now:
            raise BadPairError(f"the certificate expired at {leaf.not_valid_after_utc}")
        if leaf.not_valid_before_utc.timestamp() > now:
            raise BadPairError(f"the certificate is not valid before {leaf.not_valid_before_utc}")
        self.context, self.expires_at, self.pair = _server_context(pair), expiry(leaf), pair


class PairFiles:
    """Serves a certificate and key from files that cert-manager, or the owner of a Secret, renews."""

    def __init__(self, certificate_file: Path, key_file: Path) -> None:
        self._files = certificate_file, key_file
        self._complaint = ""
        try:
            self.certificate = ServingCertificate(self._read())
        except BadPairError as error:
            raise BadPairError(f"can't serve {certificate_file} with {key_file}: {error}") from error

    def run(self, stop: threading.Event) -> None:
        while not stop.wait(POLL_SECONDS):
            self.reload()

    def reload(self) -> None:
        try:
            pair = self._read()
            if pair != self.certificate.pair:
                self.certificate.use(pair)
                log.info("reloaded the certificate", extra={"expires_at": self.certificate.expires_at})
            self._complaint = ""
        except BadPairError as error:
            if str(error) != self._complaint:
                self._complaint = str(error)
                log.warning("keeping the last good certificate", extra={"cause": self._complaint})

    def _read(self) -> Pair:
        try:
            return Pair(*(file.read_bytes() for file in self._files))
        except OSError as error:
            raise BadPairError(f"{error.filename}: {error.strerror}") from error


def _server_context(pair: Pair) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.minimum_version = ssl.TLSVersion.TLSv1_2
    try:
        # `ssl` loads keys only from files. This folder is private, and gone when we return.
        with tempfile.TemporaryDirectory() as folder:
            certificate_file, key_file = Path(folder, "tls.crt"), Path(folder, "tls.key")
            certificate_file.write_bytes(pair.certificate)
            key_file.write_bytes(pair.key)
            # Without a password, OpenSSL would prompt for one.
            context.load_cert_chain(certificate_file, key_file, password="")
    except ssl.SSLError as error:
        raise BadPairError(_explain(error)) from error
    except OSError as error:
        raise BadPairError(f"loading a key needs a writable temporary folder: {error}") from error
    return context


def _explain(error: ssl.SSLError) -> str:
    if error.reason in ("KEY_VALUES_MISMATCH", "NO_CERTIFICATE_ASSIGNED"):
        return "the key does not belong to the certificate"
    if error.reason:
        return f"OpenSSL refuses the pair: {error.reason}"
    return "the key is not an unencrypted PEM private key, or the chain is damaged"
