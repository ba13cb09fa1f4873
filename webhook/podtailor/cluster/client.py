"""Calls the API server with plain JSON. Typed models would cost memory, and drop fields they don't know."""

import os
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import NamedTuple, Self
from urllib.parse import urlencode

import orjson
import urllib3

from podtailor.cluster.codec import decode
from podtailor.cluster.connection.clock import ServerClock
from podtailor.cluster.connection.kubeconfig import KubeContext, read_context, service_account_context
from podtailor.cluster.connection.transport import Transport
from podtailor.cluster.resources import Resource
from podtailor.kube.tree import Json
from podtailor.policy.problems import InputError

Query = Mapping[str, str | int]

MERGE = "application/merge-patch+json"
STRATEGIC_MERGE = "application/strategic-merge-patch+json"
APPLY = "application/apply-patch+yaml"

TIMEOUT_SECONDS = 10.0
MAX_RETRIES = 10
MAX_RETRY_SECONDS = 60.0
PAGE_ITEMS = 250
# A page of the largest objects that can be stored would be 375 MiB. Above this size, we ask for fewer items.
PAGE_BYTES = 4 * 2**20

# The user agent is also our name in managedFields.
_HEADERS = {"Accept": "application/json", "User-Agent": "podtailor"}


class ApiError(Exception):
    """A call that failed. `status` is the HTTP status, or None if no answer came."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


@contextmanager
def ignoring(*statuses: int) -> Iterator[None]:
    """Leave the block without an error if a call in it fails with one of these HTTP statuses."""
    try:
        yield
    except ApiError as error:
        if error.status not in statuses:
            raise


class Listing(NamedTuple):
    """One consistent view of a collection. Pages are fetched as `items` is consumed."""

    version: int
    items: Iterator[Json]


class Client:
    """Its calls raise ApiError. It is safe to share between threads."""

    def __init__(self, context: KubeContext) -> None:
        self.namespace = context.namespace  # the one that kubectl would use without -n
        self._transport = Transport(context)
        self._clock = ServerClock()
        self.now = self._clock.now

    @classmethod
    def connect(cls, kubeconfig: Path | None = None, context: str | None = None) -> Self:
        """Use the given file, else KUBECONFIG, else the pod's service account. It makes no call yet."""
        file = str(kubeconfig or os.environ.get("KUBECONFIG") or ("~/.kube/config" if context else ""))
        try:
            return cls(read_context(file, context) if file else service_account_context())
        except InputError as error:
            if file:
                raise InputError(f"can't use the kubeconfig {file}: {error}") from None
            raise InputError(
                f"no cluster to talk to: pass --kubeconfig or set KUBECONFIG ({error})"
            ) from None

    def get(self, resource: Resource, name: str, namespace: str = "") -> Json:
        return self._call("GET", resource.path(namespace, name), {})

    def create(self, resource: Resource, obj: Json, namespace: str = "", *, dry_run: bool = False) -> Json:
        query = {"dryRun": "All"} if dry_run else {}
        return self._call("POST", resource.path(namespace), query, _typed(resource, obj))

    def replace(self, resource: Resource, obj: Json, namespace: str = "") -> Json:
        """Update a whole object. If its resourceVersion is no longer current, this fails with 409."""
        return self._call("PUT", resource.path(namespace, obj["metadata"]["name"]), {}, _typed(resource, obj))

    def delete(self, resource: Resource, name: str, namespace: str = "", options: Json | None = None) -> Json:
        """`options` are the fields of DeleteOptions, such as `preconditions` and `propagationPolicy`."""
        return self._call("DELETE", resource.path(namespace, name), {}, options)

    def current_version(self, resource: Resource, namespace: str = "") -> int:
        """Return the resourceVersion from which a watch sees only what happens next."""
        return version_of(self._call("GET", resource.path(namespace), {"limit": 1}))

    def patch(
        self,
        resource: Resource,
        name: str,
        patch: Json,
        namespace: str = "",
        *,
        subresource: str = "",
        content_type: str = MERGE,
    ) -> Json:
        return self._call("PATCH", resource.path(namespace, name, subresource), {}, patch, content_type)

    def apply(self, resource: Resource, name: str, obj: Json, namespace: str = "") -> Json:
        """Create or update by server-side apply. Unlike `create`, RBAC can confine it to one name."""
        obj = _typed(resource, {**obj, "metadata": {**obj.get("metadata", {}), "name": name}})
        return self._call("PATCH", resource.path(namespace, name), {"fieldManager": "podtailor"}, obj, APPLY)

    def list(
        self,
        resource: Resource,
        namespace: str = "",
        selectors: Query | None = None,
        *,
        timeout: float | None = None,
    ) -> Listing:
        """`timeout` bounds each silence, and the waiting that Retry-After asks for."""
        pages = self._pages(resource.path(namespace), selectors or {}, timeout)
        first = next(pages)

        def items(page: Json | None) -> Iterator[Json]:
            while page:
                yield from (_typed(resource, item) for item in page["items"] or ())
                page = next(pages, None)

        return Listing(version_of(first), items(first))

    def watch(self, resource: Resource, namespace: str, query: Query, *, timeout: float) -> Iterator[Json]:
        """Yield events until the server ends the watch. `timeout` bounds each silence."""
        with self._open("GET", resource.path(namespace), {**query, "watch": "true"}, timeout) as response:
            for line in response:
                event = decode(line)
                if event["type"] == "ERROR":
                    raise ApiError(event["object"]["message"], event["object"]["code"])
                yield event

    def _pages(self, path: str, selectors: Query, timeout: float | None) -> Iterator[Json]:
        limit, token = PAGE_ITEMS, ""
        while True:
            with self._open(
                "GET", path, {**selectors, "limit": limit, "continue": token}, timeout
            ) as response:
                body = response.read(PAGE_BYTES if limit > 1 else None)
                if limit > 1 and len(body) == PAGE_BYTES:
                    limit = max(1, limit // 8)
                    continue
                page = decode(body)
            if len(body) < PAGE_BYTES // 4:
                limit = min(PAGE_ITEMS, limit * 2)
            yield page
            if not (token := page["metadata"].get("continue")):
                return

    def _call(
        self, method: str, path: str, query: Query, body: Json | None = None, content_type: str | None = None
    ) -> Json:
        with self._open(method, path, query, None, body, content_type) as response:
            return decode(response.data)

    @contextmanager
    def _open(
        self,
        method: str,
        path: str,
        query: Query,
        timeout: float | None,
        body: Json | None = None,
        content_type: str | None = None,
    ) -> Iterator[urllib3.BaseHTTPResponse]:
        headers = {**_HEADERS, "Content-Type": content_type or "application/json"}
        url = f"{path}?{urlencode(query)}" if query else path
        try:
            response = self._send(method, url, headers, None if body is None else orjson.dumps(body), timeout)
            try:
                self._clock.set(response.headers.get("Date"))
                if response.status >= 300:
                    raise ApiError(f"{method} {path}: {_reason(response)}", response.status)
                yield response
            finally:
                response.close()  # A response that was read to its end has already returned its connection.
                response.release_conn()
        except (urllib3.exceptions.HTTPError, OSError, InputError, orjson.JSONDecodeError) as error:
            raise ApiError(f"{method} {path}: {error}") from error

    def _send(
        self, method: str, url: str, headers: Mapping[str, str], body: bytes | None, timeout: float | None
    ) -> urllib3.BaseHTTPResponse:
        """Send a request. Like kubectl, send it again after a 429 or a 5xx that has a Retry-After."""
        deadline = time.monotonic() + (timeout or MAX_RETRY_SECONDS)
        read = timeout or TIMEOUT_SECONDS
        for retries in count():
            timeouts = urllib3.Timeout(connect=min(read, TIMEOUT_SECONDS), read=read)
            response = self._transport.send(method, url, headers, body, timeouts)
            wait = response.headers.get("Retry-After", "")
            may_retry = (response.status == 429 or response.status >= 500) and retries < MAX_RETRIES
            if not may_retry or not wait.isdecimal() or time.monotonic() + float(wait) >= deadline:
                break
            response.drain_conn()
            time.sleep(int(wait))
        return response


def version_of(obj: Json) -> int:
    """Return the resourceVersion as a number. Those of one kind are ordered, as promised since 1.35."""
    return int(obj["metadata"]["resourceVersion"])


def _typed(resource: Resource, obj: Json) -> Json:
    return {"apiVersion": resource.api_version, "kind": resource.kind, **obj}


def _reason(response: urllib3.BaseHTTPResponse) -> str:
    try:
        return str(orjson.loads(response.data)["message"])
    except (ValueError, KeyError, TypeError):
        return f"{response.status} {response.reason}"
