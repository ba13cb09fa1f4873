"""Checks that each caBundle trusts the certificate in the replicas' Secret, and no retired CA."""

import base64
from collections.abc import Callable, Iterator
from datetime import UTC, datetime

from cryptography import x509
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm

from podtailor.cli.doctor.cluster import Cluster
from podtailor.cli.doctor.findings import Finding, Status, failed, ok, unknown, warning
from podtailor.cluster.installed import REGISTRATION
from podtailor.cluster.resources import SECRETS, VALIDATING_WEBHOOKS
from podtailor.kube.tree import dig
from podtailor.policy.problems import listing
from podtailor.tls.authority import expiry, is_self_managed, read_certificates
from podtailor.tls.bundles import Bundle, bundles_of
from podtailor.tls.managed import CERTIFICATES_KEY

# podtailor and cert-manager renew with a third of the lifetime left. At a tenth, renewal has failed.
_OVERDUE = 0.1

_INJECTED = "cert-manager.io/inject-ca-from"
_SELF_MANAGED = "A running replica fixes this by itself. If none does, the log says why:"


def ca_bundle(cluster: Cluster) -> Iterator[Finding]:
    bundles = _bundles(cluster)
    if unusable := [name for name, bundle in bundles.items() if not any(map(_is_current, bundle))]:
        what = "no certificate that is valid now" if any(map(bundles.get, unusable)) else "no certificate"
        yield _bundle_finding(
            cluster, Status.FAILED, f"The caBundle of {_named(cluster, unusable)} has {what}."
        )
        return
    ca = min((max(filter(_is_current, bundle), key=expiry) for bundle in bundles.values()), key=expiry)
    if _is_overdue(ca):
        yield _bundle_finding(cluster, Status.WARNING, f"The newest CA in a caBundle expires {_end(ca)}.")
    else:
        yield ok(f"Every webhook trusts a CA that is valid until {_end(ca)}.")


def certificate(cluster: Cluster) -> Iterator[Finding]:
    if name := cluster.flag("--ca-secret"):
        yield _judge_own_ca(cluster, name)
        in_use = _stored(cluster, name, CERTIFICATES_KEY)
        yield from _retired_authorities(cluster, lambda ca: ca in in_use)
    elif secrets := cluster.volumes("secret"):
        yield from _judge_pair(cluster, secrets[0]["secretName"])
        chain = _stored(cluster, secrets[0]["secretName"], "tls.crt")
        yield from _retired_authorities(cluster, lambda ca: any(_is_signed_by(link, ca) for link in chain))
    else:
        yield unknown("The replicas have neither --ca-secret nor a mounted Secret.")


def _retired_authorities(
    cluster: Cluster, is_in_use: Callable[[x509.Certificate], bool]
) -> Iterator[Finding]:
    """Report each webhook that still trusts a self-managed CA which no replica uses. It may have leaked."""
    trusting = [
        hook
        for hook, bundle in _bundles(cluster).items()
        if any(is_self_managed(ca) and _is_current(ca) and not is_in_use(ca) for ca in bundle)
    ]
    if trusting:
        yield failed(
            f"The caBundle of {_named(cluster, trusting)} still trusts a CA that podtailor has retired. "
            "Whoever has its key can pose as podtailor.",
            'A running replica removes it. If it stays, see "Replacing a leaked CA" in '
            "docs/reference/certificates.md.",
        )


def _judge_own_ca(cluster: Cluster, name: str) -> Finding:
    secret = f"Secret {cluster.namespace}/{name}"
    authorities = list(filter(_is_current, _stored(cluster, name, CERTIFICATES_KEY)))
    distrusting = [hook for hook, bundle in _bundles(cluster).items() if not set(authorities) & set(bundle)]
    if not distrusting:
        return ok(f"Self-managed: the CA in {secret} is trusted.")
    message = f"The CA in {secret} is not in the caBundle of {_named(cluster, distrusting)}."
    return failed(
        message if authorities else f"{secret} holds no valid CA.", _SELF_MANAGED, cluster.logs_command
    )


def _judge_pair(cluster: Cluster, name: str) -> Iterator[Finding]:
    secret, host = f"Secret {cluster.namespace}/{name}", f"{cluster.service['name']}.{cluster.namespace}.svc"
    renew: tuple[str, str | None] = f"Put a new pair for {host} in that Secret (certs/README.md).", None
    if source := _injected_from(cluster):
        namespace, _, resource = source.partition("/")
        renew = (
            "cert-manager says why it issued no other:",
            f"kubectl -n {namespace} describe certificate {resource}",
        )
    if not (chain := _stored(cluster, name, "tls.crt")):
        yield failed(f"{secret} is missing, or has no certificate in tls.crt.", *renew)
        return

    leaf, subject, findings = chain[0], f"The certificate in {secret}", []
    if not _is_current(leaf):
        since = f"{leaf.not_valid_before_utc:%Y-%m-%d %H:%M} UTC"
        findings.append(failed(f"{subject} is valid only from {since} to {_end(leaf)}.", *renew))
    elif _is_overdue(leaf):
        findings.append(warning(f"{subject} expires {_end(leaf)}.", *renew))
    names = _dns_names(leaf)
    if not {host, f"*.{host.partition('.')[2]}"} & names:
        findings.append(failed(f"{subject} is not for {host}. Its names: {listing(names)}.", *renew))
    if distrusting := [hook for hook, bundle in _bundles(cluster).items() if not _leads_to(chain, bundle)]:
        message = f"{subject} is not signed by a valid CA in the caBundle of {_named(cluster, distrusting)}."
        findings.append(_bundle_finding(cluster, Status.FAILED, message))
    yield from findings or [ok(f"{subject} is trusted, and valid until {_end(leaf)}.")]


def _bundle_finding(cluster: Cluster, status: Status, message: str) -> Finding:
    """Return a finding whose fix names whoever writes caBundle in this certificate mode."""
    if source := _injected_from(cluster):
        fix = f"cert-manager's CA injector copies it from Certificate {source}. See that both are ready."
        return Finding(status, message, fix)
    if cluster.flag("--ca-secret"):
        return Finding(status, message, _SELF_MANAGED, cluster.logs_command)
    return Finding(status, message, "Put the CA in the value certificates.caBundle, and `helm upgrade`.")


def _named(cluster: Cluster, webhooks: list[str]) -> str:
    return "every webhook" if len(webhooks) == len(_bundles(cluster)) else listing(webhooks, 3)


def _injected_from(cluster: Cluster) -> str:
    return str(dig(cluster.registration, ("metadata", "annotations", _INJECTED)) or "")


def _bundles(cluster: Cluster) -> dict[str, Bundle]:
    validating = cluster.find(VALIDATING_WEBHOOKS, REGISTRATION) or {}
    return bundles_of(cluster.registration) | bundles_of(validating)


def _stored(cluster: Cluster, secret: str, key: str) -> Bundle:
    return read_certificates(
        base64.b64decode(dig(cluster.find(SECRETS, secret, cluster.namespace), ("data", key)) or "")
    )


def _leads_to(chain: Bundle, bundle: Bundle) -> bool:
    """Return whether the chain leads to a CA of the bundle that is valid now."""
    # Not `x509.verification`, whose rules for the public web refuse CAs that the API server accepts.
    trusted = list(filter(_is_current, bundle))
    link, *others = chain
    while link not in trusted and not any(_is_signed_by(link, ca) for ca in trusted):
        issuers = [other for other in others if _is_current(other) and _is_signed_by(link, other)]
        if not issuers:
            return False
        others.remove(link := issuers[0])
    return True


def _is_signed_by(signed: x509.Certificate, issuer: x509.Certificate) -> bool:
    try:
        signed.verify_directly_issued_by(issuer)
    except (ValueError, TypeError, InvalidSignature, UnsupportedAlgorithm):
        return False
    return True


def _dns_names(leaf: x509.Certificate) -> set[str]:
    try:
        names = leaf.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    except (x509.ExtensionNotFound, ValueError):
        return set()
    return {name.lower() for name in names.get_values_for_type(x509.DNSName)}


def _is_current(each: x509.Certificate) -> bool:
    return each.not_valid_before_utc <= datetime.now(UTC) < each.not_valid_after_utc


def _is_overdue(each: x509.Certificate) -> bool:
    end = each.not_valid_after_utc
    return end - datetime.now(UTC) < (end - each.not_valid_before_utc) * _OVERDUE


def _end(each: x509.Certificate) -> str:
    return f"{each.not_valid_after_utc:%Y-%m-%d %H:%M} UTC"
