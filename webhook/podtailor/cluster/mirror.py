"""Decides which namespaces are cached, and when the catalog learns of each.

A Namespace enters the catalog only after its policies and templates, and leaves before them. While the
catalog doesn't have the Namespace, its pods wait for a live read. So no pod is admitted without its policies.
"""

import threading
import time
from dataclasses import dataclass

import orjson

from podtailor.cluster.client import Listing, version_of
from podtailor.cluster.conditions import ReadyConditions
from podtailor.cluster.object_cache import BoundedList, Item, ObjectCache
from podtailor.cluster.resources import CLUSTER_POLICIES, NAMESPACES, POD_TEMPLATES, POLICIES, Resource
from podtailor.cluster.status import NOT_ENABLED, PolicyVersion
from podtailor.kube.tree import Json
from podtailor.policy.catalog.catalog import Catalog
from podtailor.policy.flyte import OPT_IN_LABEL, OPT_IN_VALUES
from podtailor.policy.lazy import pack

OPTED_IN = {"labelSelector": f"{OPT_IN_LABEL} in ({','.join(OPT_IN_VALUES)})"}
NAMESPACED = (POD_TEMPLATES, POLICIES)

# A namespace that has not opted in stays cached for this long after one of its pods arrives, or it opts out.
LEASE_SECONDS = 10.0


@dataclass(slots=True)
class _Tenant:
    version: int = 0
    labels: bytes | None = None  # None until it is read, and once it has gone
    enabled: bool = False
    published: bytes | None = None  # the labels that the catalog has
    over_budget: Resource | None = None


class Mirror:
    """Takes the lists and events of namespaces, policies and PodTemplates. Slow work takes no lock."""

    def __init__(self, catalog: Catalog, status: ReadyConditions, shared_namespace: str | None) -> None:
        self._catalog = catalog
        self._status = status
        self._shared_namespace = shared_namespace
        self._lock = threading.Lock()
        self._tenants: dict[str, _Tenant] = {}
        self._caches: dict[Resource, dict[str, ObjectCache]] = {resource: {} for resource in NAMESPACED}
        self._caches[CLUSTER_POLICIES] = {
            "": ObjectCache(CLUSTER_POLICIES, "", catalog, status, enabled=True)
        }
        self._leases: dict[str, float] = {}
        self._stale: set[str] = set()
        self._watched_to: dict[Resource, int] = {}
        if shared_namespace:
            self._track(shared_namespace)

    def replace(self, resource: Resource, listing: Listing) -> None:
        with self._lock:
            if listing.version < self._watched_to.get(resource, 0):  # etcd was restored from a backup.
                for held in self._caches.get(resource, self._tenants).values():
                    held.version = 0
                for cache in self._caches.get(resource, {}).values():
                    cache.skipped_to = 0
            self._watched_to[resource] = listing.version
            # A namespace that is tracked from now on gets a list of its own, newer than this one.
            caches = list(self._caches.get(resource, {}).values())
        if resource == NAMESPACES:
            self._replace_namespaces(listing)
        else:
            self._replace_caches(resource, caches, listing)

    def update(self, resource: Resource, obj: Json, *, deleted: bool) -> None:
        metadata, version = obj["metadata"], version_of(obj)
        namespace, item = metadata.get("namespace", ""), None
        if (cache := self.cache(resource, namespace)) and not cache.skips_events:
            item = Item.of(resource, obj)
            if not deleted and cache.would_take(item, version):
                item = cache.checked(item)
        with self._lock:
            self._watched_to[resource] = version
            if resource == NAMESPACES:
                if version > self._track(metadata["name"]).version:
                    self._relabel(metadata["name"], None if deleted else _labels(obj), version)
            elif cache := self.cache(resource, namespace):
                if item:
                    cache.update(item, version, deleted=deleted)
                else:
                    cache.skip(version)
                self._settle(namespace)
            elif resource == POLICIES and not deleted:
                self._status.report(PolicyVersion.of(resource, obj), NOT_ENABLED, insist=False)

    def refill(self, cache: ObjectCache, listing: Listing) -> None:
        """Replace one namespace's objects with a list. It stops reading once the budget is full."""
        listed = BoundedList(cache.resource.kind)
        for obj in listing.items:
            listed.add(Item.of(cache.resource, obj))
            if listed.excess:
                break
        self._swap(cache, listed, listing.version)

    def expect(self, namespace: str) -> None:
        """Start tracking a namespace before a live read, so that events during the read are not ignored."""
        with self._lock:
            if not self._track(namespace).enabled:
                self._leases[namespace] = time.monotonic() + LEASE_SECONDS

    def set_namespace(self, name: str, obj: Json | None, version: int) -> None:
        with self._lock:
            if version >= self._track(name).version:
                self._relabel(name, _labels(obj) if obj else None, version)

    def cache(self, resource: Resource, namespace: str) -> ObjectCache | None:
        return self._caches.get(resource, {}).get(namespace)

    def is_published(self, namespace: str) -> bool:
        tenant = self._tenants.get(namespace)
        return tenant is not None and tenant.published is not None

    def stale_namespaces(self) -> list[str]:
        with self._lock:
            return list(self._stale)

    def end_leases(self) -> None:
        now = time.monotonic()
        with self._lock:
            for name in [name for name, end in self._leases.items() if end < now]:
                del self._leases[name]
                if self._tenants[name].published is not None:
                    # Keep its objects for one more lease: a review may have just seen the Namespace.
                    self._relabel(name, None, self._tenants[name].version)
                elif name != self._shared_namespace:
                    self._forget(name)

    def _replace_namespaces(self, listing: Listing) -> None:
        found = {obj["metadata"]["name"]: _labels(obj) for obj in listing.items}
        with self._lock:
            names = found.keys() | {name for name, tenant in self._tenants.items() if tenant.enabled}
        for name in names:
            with self._lock:
                if listing.version >= self._track(name).version:
                    self._relabel(name, found.get(name), listing.version)

    def _replace_caches(self, resource: Resource, caches: list[ObjectCache], listing: Listing) -> None:
        lists = {cache.namespace: BoundedList(cache.resource.kind) for cache in caches}
        for obj in listing.items:
            namespace = obj["metadata"].get("namespace", "")
            if namespace in lists:
                lists[namespace].add(Item.of(resource, obj))
            elif resource == POLICIES and namespace not in self._tenants:
                self._status.report(PolicyVersion.of(resource, obj), NOT_ENABLED, insist=True)
        for cache in caches:
            self._swap(cache, lists.pop(cache.namespace), listing.version)

    def _swap(self, cache: ObjectCache, listed: BoundedList, version: int) -> None:
        with cache.listing:  # so that reads which run side by side check each object once
            if version >= cache.version:
                listed.items = [cache.checked(item) for item in listed.items]
            with self._lock:
                if self.cache(cache.resource, cache.namespace) is cache and version >= cache.version:
                    if listed.excess:
                        self._set_over_budget(cache.namespace, cache.resource)  # before any is removed
                    cache.replace(listed, version)
                    self._settle(cache.namespace)

    def _track(self, name: str) -> _Tenant:
        if name not in self._tenants:
            self._tenants[name] = _Tenant()
            for resource in NAMESPACED:
                self._caches[resource][name] = ObjectCache(resource, name, self._catalog, self._status)
        return self._tenants[name]

    def _forget(self, name: str) -> None:
        for resource in NAMESPACED:
            self._caches[resource].pop(name).clear()
        self._set_over_budget(name, None)
        self._stale.discard(name)
        del self._tenants[name]

    def _relabel(self, name: str, labels: bytes | None, version: int) -> None:
        tenant = self._tenants[name]
        enabled = labels is not None and orjson.loads(labels).get(OPT_IN_LABEL) in OPT_IN_VALUES
        if labels is None or enabled != tenant.enabled:
            self._withdraw(name)
        if enabled != tenant.enabled:
            # List again, to find policies made just before the label, and to update their Ready condition.
            for resource in NAMESPACED:
                cache = self._caches[resource][name]
                cache.enabled, cache.current = enabled, False
        tenant.version, tenant.labels, tenant.enabled = version, labels, enabled
        if enabled:
            self._leases.pop(name, None)
        else:
            self._leases[name] = time.monotonic() + LEASE_SECONDS
        self._settle(name)

    def _withdraw(self, name: str) -> None:
        if self._tenants[name].published is not None:
            self._tenants[name].published = None
            self._catalog.discard(NAMESPACES.kind, "", name)

    def _settle(self, name: str) -> None:
        """Tell the catalog whether the namespace is over budget, and publish it once it has been read."""
        if not name:
            return
        tenant, caches = self._tenants[name], [self._caches[resource][name] for resource in NAMESPACED]
        self._set_over_budget(name, next((cache.resource for cache in caches if cache.over_budget), None))
        current = all(cache.current for cache in caches)
        if current:
            self._stale.discard(name)
        else:
            self._stale.add(name)
        if tenant.labels and tenant.labels != tenant.published and (current or tenant.published):
            metadata = {"name": name, "labels": orjson.loads(tenant.labels)}
            self._catalog.put({"apiVersion": "v1", "kind": NAMESPACES.kind, "metadata": metadata})
            tenant.published = tenant.labels

    def _set_over_budget(self, name: str, over_budget: Resource | None) -> None:
        if over_budget != self._tenants[name].over_budget:
            self._tenants[name].over_budget = over_budget
            self._catalog.set_over_budget(name, over_budget.kind if over_budget else None)


def _labels(namespace: Json) -> bytes:
    return pack(namespace["metadata"].get("labels", {}))
