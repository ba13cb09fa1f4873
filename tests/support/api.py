"""A small Kubernetes client that keeps objects as raw JSON, so that tests see exactly what was stored."""

import json
import re
import ssl
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

import httpx
from kubernetes.client import Configuration
from kubernetes.config import load_kube_config

from tests.support.waiting import TIMEOUT_FACTOR, wait_until

Json = dict[str, Any]
JsonList = list[Any]

_WARNING_TEXT = re.compile(r'299 - ("(?:[^"\\]|\\.)*")')


class ApiError(Exception):
    """The API server said no."""

    def __init__(self, response: httpx.Response) -> None:
        is_status = response.headers.get("content-type") == "application/json"
        status = response.json() if is_status else {}
        self.code: int = response.status_code
        self.reason: str = status.get("reason", "")
        self.message: str = status.get("message", response.text)
        super().__init__(f"{self.code} {self.reason}: {self.message}")


class Stored(Json):
    """An object as the API server returned it, with the warnings that came along."""

    def __init__(self, response: httpx.Response) -> None:
        super().__init__(response.json())
        quoted = _WARNING_TEXT.findall(response.headers.get("warning", ""))
        self.warnings: list[str] = [json.loads(text) for text in quoted]


class Api:
    """Objects are addressed by kind: `api.get("Pod", "train", namespace)`. Threads may share one."""

    def __init__(self, kubeconfig: Path | str) -> None:
        self.kubeconfig = Path(kubeconfig)
        settings = Configuration()
        load_kube_config(str(kubeconfig), client_configuration=settings)
        tls = ssl.create_default_context(cafile=settings.ssl_ca_cert)
        if settings.cert_file:
            tls.load_cert_chain(settings.cert_file, settings.key_file)
        headers = {auth["key"]: auth["value"] for auth in settings.auth_settings().values()}
        self.http = httpx.Client(
            base_url=settings.host, verify=tls, headers=headers, timeout=60 * TIMEOUT_FACTOR, trust_env=False
        )
        self._resources: dict[str, tuple[str, Json]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.http.close()

    def create(self, body: Json, namespace: str | None = None, *, dry_run: bool = False) -> Stored:
        path = self.path(body["kind"], namespace=namespace or body["metadata"].get("namespace"))
        return self.request("POST", path, body, params={"dryRun": "All"} if dry_run else {})

    def apply(self, body: Json, namespace: str | None = None) -> Stored:
        """Create or update, by server-side apply."""
        path = self.path(
            body["kind"], body["metadata"]["name"], namespace or body["metadata"].get("namespace")
        )
        params = {"fieldManager": "tests", "force": "true"}
        return self.request("PATCH", path, body, params=params, content_type="application/apply-patch+yaml")

    def get(self, kind: str, name: str, namespace: str | None = None) -> Stored:
        return self.request("GET", self.path(kind, name, namespace))

    def find(self, kind: str, name: str, namespace: str | None = None) -> Stored | None:
        try:
            return self.get(kind, name, namespace)
        except ApiError as error:
            if error.code != 404:
                raise
            return None

    def list(
        self, kind: str, namespace: str | None = None, *, labels: str = "", fields: str = ""
    ) -> JsonList:
        params = {"labelSelector": labels, "fieldSelector": fields}
        return self.request("GET", self.path(kind, namespace=namespace), params=params)["items"]

    def patch(
        self,
        kind: str,
        name: str,
        patch: Json | JsonList,
        namespace: str | None = None,
        *,
        subresource: str = "",
    ) -> Stored:
        """A dict is a merge patch, and a list a JSON patch."""
        flavour = "merge" if isinstance(patch, dict) else "json"
        path = f"{self.path(kind, name, namespace)}/{subresource}".rstrip("/")
        return self.request("PATCH", path, patch, content_type=f"application/{flavour}-patch+json")

    def delete(self, kind: str, name: str | None, namespace: str | None = None) -> None:
        """Delete one object, or with no name all of them. At once: no kubelet may be there to confirm."""
        self.request("DELETE", self.path(kind, name, namespace), params={"gracePeriodSeconds": "0"})

    def request(
        self,
        method: str,
        path: str,
        body: object = None,
        *,
        params: Mapping[str, str] | None = None,
        content_type: str = "application/json",
    ) -> Stored:
        content = None if body is None else json.dumps(body)
        headers = {"content-type": content_type}
        response = self.http.request(method, path, content=content, params=params, headers=headers)
        if not response.is_success:
            raise ApiError(response)
        return Stored(response)

    def path(self, kind: str, name: str | None = None, namespace: str | None = None) -> str:
        if kind not in self._resources:
            # A CRD takes a moment to show up in discovery.
            wait_until(
                lambda: kind in self._discover(), f"the API server to serve {kind}", ignoring=(ApiError,)
            )
        root, resource = self._resources[kind]
        scope = f"namespaces/{namespace}" if namespace and resource["namespaced"] else None
        return "/".join(filter(None, [root, scope, resource["name"], name]))

    def _discover(self) -> Mapping[str, object]:
        groups = self.request("GET", "/apis")["groups"]
        # A group lists its preferred version first.
        versions = [version["groupVersion"] for group in groups for version in group["versions"]]
        for root in ["/api/v1", *(f"/apis/{version}" for version in versions)]:
            for resource in self.request("GET", root)["resources"]:
                if "/" not in resource["name"]:
                    self._resources.setdefault(resource["kind"], (root, resource))
        return self._resources
