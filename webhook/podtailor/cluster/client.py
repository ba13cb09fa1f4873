"""Raw JSON over the `kubernetes` package's transport and credentials.

Its typed APIs and models are left alone: they cost 64 MiB, and drop fields that they don't know.
"""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, Self

import orjson
import urllib3
from kubernetes import config
from kubernetes.client import ApiClient, ApiException, Configuration

from podtailor.cluster import transport
from podtailor.cluster.codec import decode
from podtailor.cluster.resources import Resource
from podtailor.policy.problems import InputError

Json = dict[str, Any]
Query = Mapping[str, str | int]

MERGE = "application/merge-patch+json"
STRATEGIC_MERGE = "application/strategic-merge-patch+json"
APPLY = "application/apply-patch+yaml"

TIMEOUT_SECONDS = 10.0
PAGE_ITEMS = 250
# A page of the largest objects that anyone can store would be 375 MiB. Past this, we ask for fewer.
PAGE_BYTES = 4 * 2**20


class ApiError(Exception):
    """A call that failed. `status` is the HTTP status, or None if no answer came."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class Listing(NamedTuple):
    """One consistent view of a collection. Pages are fetched as `items` is consumed."""

    version: int
    items: Iterator[Json]


class Client:
    """Safe to share between threads."""

    def __init__(self, configuration: Configuration) -> None:
        configuration.retries = False  # Callers have their own back-off and deadlines.
        configuration.connection_pool_maxsize = 16
        configuration.socket_options = transport.socket_options()
        self._api = ApiClient(configuration)
        self._api.user_agent = "podtailor"  # Also our name in managedFields.
        transport.verify_as_kubectl_does(self._api.rest_client.pool_manager)
        self._clock = transport.ServerClock()
        self.now = self._clock.now

    @classmethod
    def connect(cls, kubeconfig: Path | None = None, context: str | None = None) -> Self:
        """Uses the given file, else KUBECONFIG, else the pod's service account. Makes no call yet."""
        file = str(kubeconfig or os.environ.get("KUBECONFIG") or ("~/.kube/config" if context else ""))
        configuration = Configuration()
        try:
            if file:
                config.load_kube_config(file, context, configuration, persist_config=False)  # type: ignore[no-untyped-call]
            else:
                config.load_incluster_config(configuration)  # type: ignore[no-untyped-call]
            return cls(configuration)
        except Exception as error:  # On a malformed file, the loader raises whatever it trips over.
            if file:
                raise InputError(f"can't use the kubeconfig {file}: {error}") from error
            raise InputError(
                f"no cluster to talk to: pass --kubeconfig or set KUBECONFIG ({error})"
            ) from error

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
        """Server-side apply. Unlike `create`, RBAC can confine it to one name."""
        obj = _typed(resource, {**obj, "metadata": {**obj.get("metadata", {}), "name": name}})
        return self._call("PATCH", resource.path(namespace, name), {"fieldManager": "podtailor"}, obj, APPLY)

    def list(
        self,
        resource: Resource,
        namespace: str = "",
        selectors: Query | None = None,
        *,
        timeout: float = TIMEOUT_SECONDS,
    ) -> Listing:
        pages = self._pages(resource.path(namespace), selectors or {}, timeout)
        first = next(pages)

        def items(page: Json | None) -> Iterator[Json]:
            while page:
                yield from (_typed(resource, item) for item in page["items"] or ())
                page = next(pages, None)

        return Listing(version_of(first), items(first))

    def watch(self, resource: Resource, namespace: str, query: Query, *, timeout: float) -> Iterator[Json]:
        """Yields events until the server ends the watch. `timeout` bounds each silence."""
        with self._open("GET", resource.path(namespace), {**query, "watch": "true"}, timeout) as response:
            for line in response:
                event = decode(line)
                if event["type"] == "ERROR":
                    raise ApiError(event["object"]["message"], event["object"]["code"])
                yield event

    def _pages(self, path: str, selectors: Query, timeout: float) -> Iterator[Json]:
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
        with self._open(method, path, query, TIMEOUT_SECONDS, body, content_type) as response:
            return decode(response.data)

    @contextmanager
    def _open(
        self,
        method: str,
        path: str,
        query: Query,
        timeout: float,
        body: Json | None = None,
        content_type: str | None = None,
    ) -> Iterator[urllib3.BaseHTTPResponse]:
        headers = {"Accept": "application/json", "Content-Type": content_type or "application/json"}
        try:
            request = self._api.param_serialize(
                method, path, None, list(query.items()), headers, body, auth_settings=["BearerToken"]
            )
            timeouts = min(timeout, TIMEOUT_SECONDS), timeout  # To connect, and for each read.
            response = self._api.call_api(*request, _request_timeout=timeouts).response
            try:
                self._clock.set(response.headers.get("Date"))
                if response.status >= 300:
                    raise ApiError(f"{method} {path}: {_reason(response)}", response.status)
                yield response
            finally:
                response.close()  # A response read to its end has given its connection back already.
                response.release_conn()
        except (urllib3.exceptions.HTTPError, OSError, ApiException, orjson.JSONDecodeError) as error:
            raise ApiError(f"{method} {path}: {error}") from error


def version_of(obj: Json) -> int:
    """Versions of one resource type are ordered. Kubernetes promises it from 1.35; etcd always did."""
    return int(obj["metadata"]["resourceVersion"])


def _typed(resource: Resource, obj: Json) -> Json:
    return {"apiVersion": resource.api_version, "kind": resource.kind, **obj}


def _reason(response: urllib3.BaseHTTPResponse) -> str:
    try:
        return str(orjson.loads(response.data)["message"])
    except (ValueError, KeyError, TypeError):
        return f"{response.status} {response.reason}"
