"""Reads the cluster for `explain`. Authors have few rights, so a failed read is noted and is no error."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import chain
from typing import TypeVar

from podtailor.cluster.client import ApiError, Client
from podtailor.cluster.installed import EVENTS, NODES, Installed, refusal_of
from podtailor.cluster.resources import (
    CLUSTER_POLICIES,
    JOBS,
    NAMESPACES,
    POD_TEMPLATES,
    PODS,
    POLICIES,
    Resource,
)
from podtailor.explain.record.drift import FILES, Present
from podtailor.kube.node_fit import usage
from podtailor.kube.quantity import QuantityError
from podtailor.kube.tree import Json
from podtailor.policy.catalog.catalog import KINDS, Catalog
from podtailor.policy.files.config import Config
from podtailor.policy.problems import InputError

T = TypeVar("T")

# Up to this many nodes, a request for each moves less data than one for all of the cluster's pods.
_FEW_NODES = 20
_UNFINISHED = "status.phase!=Succeeded,status.phase!=Failed"
_WORKLOADS = [
    Resource(f"kueue.x-k8s.io/{version}", "Workload", "workloads") for version in ("v1beta2", "v1beta1")
]
_HINTS: dict[int | None, str] = {
    403: "\nThe chart gives this right to `authors.subjects`, in the namespaces of `authors.namespaces`.",
    404: (
        "\nFlyte may have deleted it once it ended. To list a run's, on Flyte 1 and on Flyte 2:"
        "\n  kubectl get {kind} -n {namespace} -l execution-id=NAME"
        "\n  kubectl get {kind} -n flyte -l flyte.org/run=NAME"
    ),
}


class PodContext:
    """The ClusterView of a real cluster."""

    def __init__(self, client: Client, namespace: str) -> None:
        self._client, self.namespace = client, namespace
        self.gaps: list[str] = []

    def get(self, kind: str, name: str) -> Json:
        """Return a pod, or a job of one of JOB_KINDS. Raises InputError."""
        versions = [resource for resource in (PODS, *JOBS) if resource.kind == kind]
        try:
            return _in_first_served(versions, lambda each: self._client.get(each, name, self.namespace))
        except ApiError as error:
            where = f"{kind.lower()}/{name} in namespace {self.namespace}"
            hint = _HINTS.get(error.status, "").format(kind=kind.lower(), namespace=self.namespace)
            raise InputError(f"can't read {where}: {refusal_of(error)}{hint}") from None

    def workloads(self, selector: dict[str, str]) -> list[Json] | None:
        def read(resource: Resource) -> list[Json]:
            return list(self._client.list(resource, self.namespace, selector).items)

        return self._try("Kueue's workloads", lambda: _in_first_served(_WORKLOADS, read))

    def present(self, given: Config) -> Present:
        """Return what applies in the namespace today. Objects in `given` replace those of the same name."""
        installed = Installed(self._client)
        shared = given.catalog.shared_namespace or self._try(
            "podtailor's own settings", lambda: installed.flag("--shared-namespace") or ""
        )
        mounted = None
        if shared is not None:
            mounted = self._try("the chart's policy", installed.mounted_config)
        present = Present(self.namespace, Catalog(shared or None))
        present.unread |= {FILES} if mounted is None else set()
        present.unread |= {"PodTemplate"} if shared is None else set()

        for obj in (document.value for document in given.documents + (mounted.documents if mounted else [])):
            is_ours = obj["metadata"].get("namespace") in (None, self.namespace, shared)
            if obj["kind"] in KINDS and is_ours:
                present.add([obj | {"metadata": {"namespace": self.namespace} | obj["metadata"]}])
        if own := self._try("the namespace", lambda: self._client.get(NAMESPACES, self.namespace)):
            present.add([own])
        else:
            present.unread.add("Namespace")
        lists = [(CLUSTER_POLICIES, ""), (POLICIES, self.namespace), (POD_TEMPLATES, self.namespace)]
        for resource, namespace in [*lists, *([(POD_TEMPLATES, shared)] if shared else ())]:
            if (objects := self._list(resource, namespace)) is None:
                present.unread.add(resource.kind)
            present.add(objects or ())
        return present

    @cached_property
    def nodes(self) -> list[Json] | None:
        return self._list(NODES)

    def usage(self, nodes: Sequence[str], apart_from: Json) -> dict[str, Counter[str]] | None:
        """Return, for each of these nodes, the resources that other pods have requested on it."""
        places = [f"={name}" for name in nodes] if len(nodes) <= _FEW_NODES else ["!="]
        uid = (apart_from.get("metadata") or {}).get("uid")

        def bound(place: str) -> Iterable[Json]:
            selector = {"fieldSelector": f"spec.nodeName{place},{_UNFINISHED}"}
            return (p for p in self._client.list(PODS, "", selector).items if p["metadata"]["uid"] != uid)

        return self._try("the nodes' other pods", lambda: usage(chain.from_iterable(map(bound, places))))

    def events(self, pod: Json) -> list[Json]:
        selector = f"involvedObject.uid={pod['metadata']['uid']}"
        return self._list(EVENTS, self.namespace, selector) or []

    def _list(self, resource: Resource, namespace: str = "", fields: str = "") -> list[Json] | None:
        selector = {"fieldSelector": fields}
        return self._try(
            resource.plural, lambda: list(self._client.list(resource, namespace, selector).items)
        )

    def _try(self, what: str, read: Callable[[], T]) -> T | None:
        try:
            return read()
        except ApiError as error:
            gap = f"{what}: {'forbidden' if error.status == 403 else refusal_of(error)}"
        except QuantityError as error:  # the API server stores amounts beyond podtailor's limits
            gap = f"{what}: {error}"
        if gap not in self.gaps:
            self.gaps.append(gap)
        return None


def _in_first_served(versions: Sequence[Resource], read: Callable[[Resource], T]) -> T:
    """Try each API version in turn, and return the first result. If all fail, raise the first ApiError."""
    try:
        return read(versions[0])
    except ApiError as error:
        if error.status == 404 and versions[1:]:
            with suppress(ApiError):
                return _in_first_served(versions[1:], read)
        raise
