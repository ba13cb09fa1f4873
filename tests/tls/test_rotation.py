import time

from podtailor.tls import rotation
from podtailor.tls.authority import (
    Authority,
    expiry,
    read_authorities,
    read_certificates,
    write_certificates,
    write_keys,
)
from tests.support import pki

DAY = 86_400
LIFETIMES = rotation.Lifetimes(ca=90 * DAY, leaf=3 * DAY)
OLD, NEW = Authority.create(30 * DAY), Authority.create(90 * DAY)
NOW = OLD.expires_at - 29 * DAY


def test_a_ca_gets_a_successor_when_a_third_of_its_life_is_left():
    assert rotation.needs_successor([], LIFETIMES, NOW)
    assert not rotation.needs_successor([NEW], LIFETIMES, NEW.expires_at - 31 * DAY)
    assert rotation.needs_successor([OLD], LIFETIMES, NOW)
    assert not rotation.needs_successor([OLD, NEW], LIFETIMES, NOW)


def test_replicas_agree_on_the_order_of_cas_and_forget_expired_ones():
    assert rotation.unexpired([NEW, OLD, NEW], NOW) == [OLD, NEW]
    assert rotation.unexpired([NEW, OLD], OLD.expires_at) == [NEW]


def test_a_successor_signs_only_after_it_has_been_published_for_a_while():
    def signer(published_at):
        return rotation.choose_signer([OLD, NEW], published_at, LIFETIMES, NOW)

    assert signer({OLD: NOW - DAY}) == OLD
    assert signer({OLD: NOW - DAY, NEW: NOW - 59}) == OLD
    assert signer({OLD: NOW - DAY, NEW: NOW - 60}) == NEW


def test_a_replica_that_starts_during_an_overlap_takes_the_old_ca_unless_it_is_about_to_expire():
    for now, expected in ((NOW, OLD), (OLD.expires_at - 5, NEW)):
        assert rotation.choose_signer([OLD, NEW], {OLD: now, NEW: now}, LIFETIMES, now) == expected


def test_a_ca_that_the_secret_lacks_is_trusted_for_seconds_if_ours_and_for_a_rollout_if_anothers():
    [theirs] = read_certificates(pki.Authority().cert)
    now = time.time()

    def is_trusted(certificate, after):
        return rotation.is_still_trusted(certificate, now - after, LIFETIMES, now)

    assert [is_trusted(OLD.certificate, after) for after in (4, 6)] == [True, False]
    assert [is_trusted(theirs, after) for after in (299, 301)] == [True, False]


def test_a_leaf_is_renewed_when_a_third_of_its_life_is_left_unless_its_ca_ends_with_it():
    assert not rotation.leaf_is_due(NOW + 2 * DAY, OLD, LIFETIMES, NOW)
    assert rotation.leaf_is_due(NOW + DAY / 2, OLD, LIFETIMES, NOW)
    assert not rotation.leaf_is_due(OLD.expires_at, OLD, LIFETIMES, OLD.expires_at - 60)


def test_a_leaf_never_outlives_its_ca():
    [leaf] = read_certificates(OLD.issue(["podtailor.podtailor.svc"], 365 * DAY).certificate)
    assert expiry(leaf) == OLD.expires_at


def test_damage_to_one_stored_ca_does_not_cost_the_other():
    damaged = b"-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n"
    certificates = damaged + write_certificates([OLD.certificate, NEW.certificate])
    assert read_authorities(certificates, b"junk\n" + write_keys([NEW.key])) == [NEW]


def test_only_a_ca_that_is_valid_now_may_sign_and_without_one_a_successor_is_due():
    future = Authority.create(90 * DAY, NOW + DAY)
    [not_a_ca] = read_authorities(*NEW.issue(["podtailor"], 80 * DAY))
    assert rotation.signers([future, not_a_ca, NEW], NOW) == [NEW]
    assert rotation.needs_successor([not_a_ca, future], LIFETIMES, NOW)
    assert rotation.signers([future], NOW + DAY) == [future]


def test_an_expired_ca_leaves_the_bundles_at_once():
    assert not rotation.is_still_trusted(OLD.certificate, OLD.expires_at, LIFETIMES, OLD.expires_at)


def test_with_nothing_published_yet_the_oldest_ca_signs():
    assert rotation.choose_signer([OLD, NEW], {}, LIFETIMES, NOW) == OLD


def test_a_third_means_a_third():
    assert [rotation.leaf_is_due(NOW + DAY + more, OLD, LIFETIMES, NOW) for more in (-1, 0)] == [True, False]
    due = [rotation.needs_successor([NEW], LIFETIMES, NEW.expires_at - 30 * DAY + more) for more in (0, 1)]
    assert due == [False, True]


def test_a_ca_with_only_the_settling_time_left_no_longer_signs():
    now = OLD.expires_at - LIFETIMES.settling
    assert rotation.choose_signer([OLD, NEW], {OLD: NOW, NEW: now}, LIFETIMES, now) == NEW
