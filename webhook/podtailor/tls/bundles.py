"""Reads and writes the caBundles of podtailor's two webhook configurations."""

import base64
import logging
from collections.abc import Callable

from cryptography import x509

from podtailor.cluster.client import STRATEGIC_MERGE, Client
from podtailor.cluster.installed import REGISTRATION
from podtailor.cluster.resources import MUTATING_WEBHOOKS, VALIDATING_WEBHOOKS, Resource
from podtailor.kube.tree import Json
from podtailor.tls.authority import read_certificates, write_certificates

log = logging.getLogger(__name__)

CONFIGURATION_KINDS = MUTATING_WEBHOOKS, VALIDATING_WEBHOOKS

Bundle = list[x509.Certificate]


def bundles_of(configuration: Json) -> dict[str, Bundle]:
    """Return each webhook's caBundle, by the webhook's name."""
    return {
        webhook["name"]: read_certificates(base64.b64decode(webhook["clientConfig"].get("caBundle") or ""))
        for webhook in configuration.get("webhooks") or ()
    }


def rewrite_bundles(
    client: Client, resource: Resource, configuration: Json, change: Callable[[Bundle], Bundle]
) -> bool:
    """Pass each caBundle through `change`, and write those that differ. Return whether any did."""
    patches = [
        {"name": name, "clientConfig": {"caBundle": base64.b64encode(write_certificates(wanted)).decode()}}
        for name, bundle in bundles_of(configuration).items()
        if set(wanted := change(bundle)) != set(bundle)
    ]
    if patches:
        patch = {**unless_changed(configuration), "webhooks": patches}
        client.patch(resource, REGISTRATION, patch, content_type=STRATEGIC_MERGE)
        log.info("wrote caBundle", extra={"kind": resource.kind})
    return bool(patches)


def unless_changed(obj: Json) -> Json:
    """Return the part of a patch that makes it fail if the object has changed since it was read."""
    return {"metadata": {"resourceVersion": obj["metadata"]["resourceVersion"]}}
