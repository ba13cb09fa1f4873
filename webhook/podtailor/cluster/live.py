"""`serve --live`: the watches that keep the catalog current, and the reads that make up for their lag."""

import logging
import re
import threading
import time
from collections.abc import Callable, Sequence
from functools import partial

from podtailor.cluster.client import TIMEOUT_SECONDS, ApiError, Client
from podtailor.cluster.conditions import ReadyConditions
from podtailor.cluster.mirror import NAMESPACED, OPTED_IN, Mirror
from podtailor.cluster.optional_kinds import OptionalKinds
from podtailor.cluster.read_limiter import ReadLimiter
from podtailor.cluster.resources import (
    CLUSTER_POLICIES,
    NAMESPACES,
    OPTIONAL,
    POD_TEMPLATES,
    POLICIES,
    Resource,
)
from podtailor.cluster.status import StatusWriter
from podtailor.cluster.watch import Watch, named
from podtailor.policy.catalog.budget import namespace_over_budget
from podtailor.policy.catalog.catalog import Catalog

log = logging.getLogger(__name__)

# The time for all the calls that one pod waits for. It is well within the webhook's own time-out.
MISS_SECONDS = 3.0
TICK_SECONDS = 0.25
RETRY_SECONDS = 2.0
# A list must be made again if a newer event arrives before it does.
LIST_ATTEMPTS = 3

_NAMESPACE_NAME = re.compile(r"[a-z0-9-]{1,63}")


class LiveConfiguration:
    def __init__(self, client: Client, catalog: Catalog, shared_namespace: str | None) -> None:
        writer = StatusWriter(client)
        conditions = ReadyConditions(catalog, writer)
        self.faults = conditions.tracker
        self._client = client
        self._shared_namespace = shared_namespace
        self._mirror = Mirror(catalog, conditions, shared_namespace)
        self._limiter = ReadLimiter(self._read_for_pod, self._mirror.is_published, timeout=MISS_SECONDS)

        # The first lists run in this order: Namespaces say what to cache, and the last list publishes them.
        self.watches = [Watch(client, NAMESPACES, self._mirror, selectors=OPTED_IN)]
        for resource in (CLUSTER_POLICIES, POD_TEMPLATES, POLICIES):
            self.watches.append(Watch(client, resource, self._mirror, after=self.watches[-1]))
        self.workers: list[Callable[[threading.Event], None]] = [
            writer.run,
            partial(conditions.run, start=self.watches[-1].listed),
            self._keep_up,
        ]
        self.watches += [Watch(client, each, OptionalKinds(catalog), is_optional=True) for each in OPTIONAL]

    @property
    def ready(self) -> bool:
        """Whether every watch has made its first list. It stays true while the API server is down."""
        return all(watch.listed.is_set() for watch in self.watches)

    def read_missing(self, namespace: str, template_names: Sequence[str]) -> None:
        """Read a namespace's configuration into the catalog, and wait for it. Raises ApiError."""
        if not self.ready:
            raise ApiError("podtailor has not yet read the cluster's policies")
        if _NAMESPACE_NAME.fullmatch(namespace):
            self._limiter.read(namespace, template_names)

    def _read_for_pod(self, namespace: str, template_names: Sequence[str]) -> None:
        deadline = time.monotonic() + MISS_SECONDS
        self._mirror.expect(namespace)
        self._read(CLUSTER_POLICIES, "", deadline)
        if template_names and self._shared_namespace:
            self._read_shared_templates(self._shared_namespace, deadline)

        # Use a list, because the 404 of a `get` has no resourceVersion to compare with events.
        listing = self._client.list(NAMESPACES, "", named(namespace), timeout=_left(deadline))
        found = next(listing.items, None)
        self._mirror.set_namespace(namespace, found, listing.version)
        if found:
            for resource in NAMESPACED:
                self._read(resource, namespace, deadline)
            if not self._mirror.is_published(namespace):
                raise ApiError(f"namespace {namespace} changed while it was being read")

    def _read_shared_templates(self, shared: str, deadline: float) -> None:
        self._read(POD_TEMPLATES, shared, deadline)
        cache = self._mirror.cache(POD_TEMPLATES, shared)
        if cache and cache.over_budget:  # "No such template" might be untrue.
            raise ApiError(str(namespace_over_budget(shared, POD_TEMPLATES.kind)))

    def _read(
        self, resource: Resource, namespace: str, deadline: float, attempts: int = LIST_ATTEMPTS
    ) -> None:
        for _ in range(attempts):
            if (cache := self._mirror.cache(resource, namespace)) is None:
                return
            listing = self._client.list(resource, namespace, timeout=_left(deadline))
            self._mirror.refill(cache, listing)
            if cache.current:
                return

    def _keep_up(self, stop: threading.Event) -> None:
        """Keep listing the namespaces that have just opted in, or whose events were skipped."""
        while not stop.wait(TICK_SECONDS):
            if not self.ready:
                continue
            try:
                self._mirror.end_leases()
                self._load(self._mirror.stale_namespaces())
            except Exception as error:
                crash = None if isinstance(error, ApiError) else error
                log.warning("can't load a namespace; retrying", extra={"cause": str(error)}, exc_info=crash)
                stop.wait(RETRY_SECONDS)

    def _load(self, namespaces: Sequence[str]) -> None:
        if not all(map(self._mirror.is_published, namespaces)):
            self._read(CLUSTER_POLICIES, "", time.monotonic() + TIMEOUT_SECONDS)
        for namespace in namespaces:
            for resource in NAMESPACED:
                if (cache := self._mirror.cache(resource, namespace)) and not (
                    cache.current or cache.is_heavy
                ):
                    self._read(resource, namespace, time.monotonic() + TIMEOUT_SECONDS, attempts=1)


def _left(deadline: float) -> float:
    if (seconds := deadline - time.monotonic()) <= 0:
        raise ApiError("the API server is too slow to answer")
    return seconds
