"""Creates CAs, signs serving certificates with them, and reads and writes both as PEM."""

import ipaddress
import re
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import NamedTuple, Self

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

PrivateKey = ec.EllipticCurvePrivateKey | rsa.RSAPrivateKey

LOOPBACK_NAMES = ("localhost", "127.0.0.1", "::1")

# Certificates are backdated, so that an API server whose clock is behind ours accepts them at once.
BACKDATE_SECONDS = 300

_PEM_BLOCK = re.compile(rb"-----BEGIN [A-Z ]+-----[^-]+-----END [A-Z ]+-----")
_SELF_MANAGED_SUBJECT = re.compile(r"CN=podtailor CA [0-9a-f]{8}")


class Pair(NamedTuple):
    """A certificate chain and its private key, both in PEM."""

    certificate: bytes
    key: bytes


@dataclass(frozen=True)
class Authority:
    certificate: x509.Certificate
    key: PrivateKey = field(compare=False, repr=False)

    @classmethod
    def create(cls, lifetime: float, now: float | None = None) -> Self:
        now = now or time.time()
        key = ec.generate_private_key(ec.SECP256R1())
        key_id = x509.SubjectKeyIdentifier.from_public_key(key.public_key())
        # Distinct names keep verifiers from trying the wrong CA of a bundle.
        name = _common_name(f"podtailor CA {key_id.digest[:4].hex()}")
        certificate = (
            _unsigned_certificate(name, key, now, now + lifetime, is_authority=True)
            .issuer_name(name)
            .add_extension(key_id, critical=False)
            .sign(key, hashes.SHA256())
        )
        return cls(certificate, key)

    @property
    def expires_at(self) -> float:
        return expiry(self.certificate)

    def can_sign(self, now: float) -> bool:
        """Return whether an API server that trusts this CA would accept a certificate that it signs now."""
        is_authority = self.certificate.version is x509.Version.v1  # v1 has no extension to say so
        for extension in self.certificate.extensions:
            if isinstance(extension.value, x509.KeyUsage) and not extension.value.key_cert_sign:
                return False
            is_authority |= isinstance(extension.value, x509.BasicConstraints) and extension.value.ca
        return is_authority and self.certificate.not_valid_before_utc.timestamp() <= now < self.expires_at

    def issue(self, hosts: Sequence[str], lifetime: float, now: float | None = None) -> Pair:
        """Return a new key and a certificate for these names or addresses. It never outlives this CA."""
        now = now or time.time()
        key = ec.generate_private_key(ec.SECP256R1())
        until = min(now + lifetime, self.expires_at)
        issuer_id = x509.AuthorityKeyIdentifier.from_issuer_public_key(self.key.public_key())
        certificate = (
            _unsigned_certificate(_common_name("podtailor"), key, now, until, is_authority=False)
            .issuer_name(self.certificate.subject)
            .add_extension(issuer_id, critical=False)
            .add_extension(x509.SubjectAlternativeName(map(_alternative_name, hosts)), critical=False)
            .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
            .sign(self.key, hashes.SHA256())
        )
        return Pair(write_certificates([certificate]), write_keys([key]))


def is_self_managed(certificate: x509.Certificate) -> bool:
    """Return whether `Authority.create` made this CA, going by its name."""
    return bool(_SELF_MANAGED_SUBJECT.fullmatch(certificate.subject.rfc4514_string()))


def expiry(certificate: x509.Certificate) -> float:
    return certificate.not_valid_after_utc.timestamp()


def write_certificates(certificates: Iterable[x509.Certificate]) -> bytes:
    return b"".join(certificate.public_bytes(serialization.Encoding.PEM) for certificate in certificates)


def write_keys(keys: Iterable[PrivateKey]) -> bytes:
    form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    return b"".join(key.private_bytes(*form) for key in keys)


def read_certificates(pem: bytes) -> list[x509.Certificate]:
    """Return the certificates in the PEM text, skipping damaged ones."""
    certificates = []
    for block in _PEM_BLOCK.findall(pem):
        with suppress(ValueError):
            certificates.append(x509.load_pem_x509_certificate(block))
    return certificates


def read_authorities(certificates_pem: bytes, keys_pem: bytes) -> list[Authority]:
    """Pair each readable certificate with its key, and skip those that have none."""
    keys = []
    for block in _PEM_BLOCK.findall(keys_pem):
        with suppress(ValueError, TypeError, UnsupportedAlgorithm):
            keys.append(serialization.load_pem_private_key(block, password=None))
    return [
        Authority(certificate, key)
        for certificate in read_certificates(certificates_pem)
        for key in keys
        if isinstance(key, PrivateKey) and key.public_key() == certificate.public_key()
    ]


def _unsigned_certificate(
    subject: x509.Name, key: PrivateKey, now: float, until: float, *, is_authority: bool
) -> x509.CertificateBuilder:
    usage = x509.KeyUsage(
        digital_signature=True,
        key_cert_sign=is_authority,
        crl_sign=False,
        content_commitment=False,
        key_encipherment=False,
        data_encipherment=False,
        key_agreement=False,
        encipher_only=False,
        decipher_only=False,
    )
    return (
        x509.CertificateBuilder()
        .subject_name(subject)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(datetime.fromtimestamp(now - BACKDATE_SECONDS, UTC))
        .not_valid_after(datetime.fromtimestamp(until, UTC))
        .add_extension(x509.BasicConstraints(is_authority, 0 if is_authority else None), critical=True)
        .add_extension(usage, critical=True)
    )


def _common_name(text: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, text)])


def _alternative_name(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        return x509.DNSName(host)
