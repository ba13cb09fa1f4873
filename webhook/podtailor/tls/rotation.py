"""Decides which CAs should exist, be trusted and sign at a given time. Nothing here does any I/O.

A CA gets a successor when a third of its life is left. Both are trusted until the first expires,
and the successor signs only once every API server has had time to learn of it.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from cryptography import x509

from podtailor.tls.authority import Authority, expiry, is_self_managed

# Time for a replica's watch to show a change that another replica has acted on already.
WATCH_LAG_SECONDS = 5


@dataclass(frozen=True)
class Lifetimes:
    """How long a CA and a serving certificate (a leaf) are valid, in seconds."""

    ca: float
    leaf: float

    @property
    def settling(self) -> float:
        """How long a new CA is in caBundle before it signs: a minute, or less if CAs are short-lived."""
        return min(60, self.ca / 3 / 4)

    @property
    def handover(self) -> float:
        """How long the CA of another certificate mode stays trusted: five minutes, for the rollout to end."""
        return 5 * self.settling


def unexpired(authorities: Iterable[Authority], now: float) -> list[Authority]:
    """Return the unexpired CAs without duplicates, oldest first, in the same order on every replica."""
    alive = {authority for authority in authorities if authority.expires_at > now}
    return sorted(alive, key=lambda authority: (authority.expires_at, authority.certificate.serial_number))


def signers(authorities: Iterable[Authority], now: float) -> list[Authority]:
    """Return the CAs that may sign now, oldest first."""
    return [authority for authority in unexpired(authorities, now) if authority.can_sign(now)]


def needs_successor(authorities: Sequence[Authority], lifetimes: Lifetimes, now: float) -> bool:
    valid = signers(authorities, now)
    return not valid or valid[-1].expires_at - now < lifetimes.ca / 3


def is_still_trusted(certificate: x509.Certificate, since: float, lifetimes: Lifetimes, now: float) -> bool:
    """Return whether a caBundle may keep a CA that has been missing from the Secret since this time.

    A self-managed one was retired, and may have leaked, so it goes almost at once.
    Another may still sign for the replicas that a change of mode is replacing.
    """
    grace = WATCH_LAG_SECONDS if is_self_managed(certificate) else lifetimes.handover
    return now < min(since + grace, expiry(certificate))


def choose_signer(
    authorities: Sequence[Authority],
    published_at: Mapping[Authority, float],
    lifetimes: Lifetimes,
    now: float,
) -> Authority:
    """Return the newest CA that has been in every caBundle long enough, or else the oldest usable one."""
    published = [
        authority
        for authority in authorities
        if authority in published_at and authority.expires_at - now > lifetimes.settling
    ]
    settled = [authority for authority in published if now - published_at[authority] >= lifetimes.settling]
    return settled[-1] if settled else (published or authorities)[0]


def leaf_is_due(leaf_expires_at: float, signer: Authority, lifetimes: Lifetimes, now: float) -> bool:
    # A leaf can't outlive its CA, so renewing one that expires with it would gain nothing.
    return leaf_expires_at - now < lifetimes.leaf / 3 and leaf_expires_at < signer.expires_at
