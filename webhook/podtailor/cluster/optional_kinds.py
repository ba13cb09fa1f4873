"""Copies LimitRanges and TaskProfiles into the catalog. Neither has a budget, and no pod waits for one."""

import logging

from podtailor.cluster.client import Listing
from podtailor.cluster.resources import Resource
from podtailor.kube.tree import Json
from podtailor.policy.catalog.catalog import Catalog

log = logging.getLogger(__name__)


class OptionalKinds:
    """The sink of their watches."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog

    def replace(self, resource: Resource, listing: Listing) -> None:
        gone = self._catalog.names(resource.kind)
        for obj in listing.items:
            gone.discard((obj["metadata"]["namespace"], obj["metadata"]["name"]))
            self.update(resource, obj, deleted=False)
        for namespace, name in gone:
            self._catalog.discard(resource.kind, namespace, name)

    def update(self, resource: Resource, obj: Json, *, deleted: bool) -> None:
        namespace, name = obj["metadata"]["namespace"], obj["metadata"]["name"]
        if deleted:
            self._catalog.discard(resource.kind, namespace, name)
        elif problems := self._catalog.put(obj):
            where = {"kind": resource.kind, "namespace": namespace, "object": name}
            log.warning("an object is invalid, and is skipped", extra={**where, "cause": str(problems[0])})
