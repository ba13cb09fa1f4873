"""Lists a kind of object and then watches it, for as long as the process lives."""

import logging
import random
import threading
import time
from collections.abc import Callable
from typing import Protocol

from podtailor.cluster.client import ApiError, Client, Listing, Query, version_of
from podtailor.cluster.resources import Resource
from podtailor.kube.tree import Json

log = logging.getLogger(__name__)

# The server is asked to end each watch after this long, so a longer silence means a dead connection.
WATCH_SECONDS = 30
SILENCE_SECONDS = WATCH_SECONDS + 5

FIRST_BACKOFF_SECONDS = 0.25
MAX_BACKOFF_SECONDS = 5.0


class Sink(Protocol):
    def replace(self, resource: Resource, listing: Listing) -> None: ...

    def update(self, resource: Resource, obj: Json, *, deleted: bool) -> None: ...


class Watch:
    def __init__(
        self,
        client: Client,
        resource: Resource,
        sink: Sink,
        *,
        namespace: str = "",
        selectors: Query | None = None,
        after: "Watch | None" = None,
        lists: bool = True,
        is_optional: bool = False,
    ) -> None:
        """The first list waits for that of `after`.

        Without `lists`, the watch starts from the present, and gives the sink an empty list after each gap.
        With `is_optional`, it counts as listed after one attempt, so a missing right or CRD stops nothing.
        """
        self.resource = resource
        self.listed = threading.Event()
        self.last_contact: float | None = None  # Unix time

        self._client = client
        self._sink = sink
        self._namespace = namespace
        self._selectors = selectors or {}
        self._after = after
        self._lists, self._is_optional = lists, is_optional
        self._is_refused = False
        self._backoff = FIRST_BACKOFF_SECONDS

    def run(self, stop: threading.Event) -> None:
        if self._after:
            self._after.listed.wait()
        while not stop.is_set():
            try:
                version = self._list()
                while not stop.is_set():
                    version = self._follow(version, stop)
            except Exception as error:
                # Any failure leads to a new list: the server may have come back with another history.
                if self._is_optional and isinstance(error, ApiError) and error.status in (403, 404):
                    self._go_without(error)
                else:
                    self._report(error)
                if self._is_optional:
                    self.listed.set()  # Whatever went wrong, it must not keep the replica from being ready.
                stop.wait(self._backoff * random.uniform(0.5, 1))
                self._backoff = min(MAX_BACKOFF_SECONDS, self._backoff * 2)

    def _list(self) -> int:
        if self._lists:
            listing = self._client.list(self.resource, self._namespace, self._selectors)
        else:
            listing = Listing(self._client.current_version(self.resource, self._namespace), iter(()))
        self._sink.replace(self.resource, listing)
        self.last_contact = time.time()
        self.listed.set()
        return listing.version

    def _go_without(self, refusal: ApiError) -> None:
        self.last_contact = time.time()  # The API server did answer, so no alert should fire.
        if not self._is_refused:  # Say it once, since it may last for good.
            self._is_refused = True
            details = {"kind": self.resource.kind, "cause": str(refusal)}
            log.warning("can't watch this kind; going on without it", extra=details)

    def _follow(self, version: int, stop: threading.Event) -> int:
        """Follow one connection to its end, and return where the next should start."""
        started = time.monotonic()
        query: Query = {
            **self._selectors,
            "resourceVersion": version,
            "allowWatchBookmarks": "true",
            "timeoutSeconds": WATCH_SECONDS,
        }
        for event in self._client.watch(self.resource, self._namespace, query, timeout=SILENCE_SECONDS):
            if stop.is_set():
                break
            if event["type"] != "BOOKMARK":
                self._sink.update(self.resource, event["object"], deleted=event["type"] == "DELETED")
            version, self.last_contact = version_of(event["object"]), time.time()
        self.last_contact, self._backoff, self._is_refused = time.time(), FIRST_BACKOFF_SECONDS, False
        # A server that is shutting down ends every watch at once; don't spin on it.
        stop.wait(started + FIRST_BACKOFF_SECONDS - time.monotonic())
        return version

    def _report(self, error: Exception) -> None:
        details = {"kind": self.resource.kind, "cause": str(error)}
        if not isinstance(error, ApiError):
            log.error("a watch crashed; listing again", extra=details, exc_info=error)
        elif error.status == 410:
            log.info("a watch expired; listing again", extra=details)
        else:
            log.warning("a watch failed; listing again", extra=details)


class WatchedObject:
    """Keeps the latest state of one named object. RBAC can confine such a watch to that name."""

    def __init__(
        self, client: Client, resource: Resource, name: str, namespace: str, on_change: Callable[[], None]
    ) -> None:
        self.resource, self.name, self.namespace = resource, name, namespace
        self.current: Json | None = None
        self.watch = Watch(client, resource, self, namespace=namespace, selectors=named(name))
        self._on_change = on_change

    def replace(self, resource: Resource, listing: Listing) -> None:
        self.current = next(listing.items, None)
        self._on_change()

    def update(self, resource: Resource, obj: Json, *, deleted: bool) -> None:
        self.current = None if deleted else obj
        self._on_change()


def named(name: str) -> Query:
    return {"fieldSelector": f"metadata.name={name}"}
