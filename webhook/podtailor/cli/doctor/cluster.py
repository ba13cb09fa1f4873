"""The cluster as doctor's checks read it, with any proposed files in place of the stored objects."""

from collections.abc import Iterator
from functools import cached_property
from itertools import chain
from typing import NamedTuple

from podtailor.cli.sources import Sources
from podtailor.cluster.client import ApiError
from podtailor.cluster.installed import NODES, Installed, refusal_of
from podtailor.cluster.resources import CLUSTER_POLICIES, NAMESPACES, POD_TEMPLATES, PODS, POLICIES
from podtailor.kube.tree import Json, dig
from podtailor.policy.catalog.catalog import KINDS, Catalog
from podtailor.policy.catalog.settings import Settings
from podtailor.policy.files.config import Document, Source
from podtailor.policy.flyte import OPT_IN_LABEL, OPT_IN_VALUES

FLYTE_1_PODS = "execution-id,node-id"
FLYTE_2_PODS = "flyte.org/run,flyte.org/action,!execution-id"  # so that no pod is in both lists


class ScopedSettings(NamedTuple):
    """The settings that some of a namespace's pods get. A namespace has several if policies name projects."""

    namespace: str
    settings: Settings


class NodeSummary(NamedTuple):
    name: str
    labels: Json
    resources: dict[str, str]  # the allocatable amount of each resource that it has any of


class Cluster(Installed):
    """`scope` is the one namespace to look at, or "" for all. `sources` has the proposed files, if any."""

    def __init__(self, sources: Sources, scope: str) -> None:
        super().__init__(sources.connect())
        self.sources, self.scope = sources, scope

    def why_unusable(self) -> str | None:
        """Return a cause for which every check would fail, if there is one."""
        try:
            self.client.get(NAMESPACES, self.scope or "default")
        except ApiError as error:
            if error.status == 404 and self.scope:
                return f"there is no namespace {self.scope}"
            if error.status not in (403, 404):
                return f"can't use the cluster: {refusal_of(error)}"
        return None

    @cached_property
    def namespaces(self) -> list[Json]:
        if self.scope:
            return [self.client.get(NAMESPACES, self.scope)]
        return list(self.client.list(NAMESPACES).items)

    @cached_property
    def opt_in_labels(self) -> dict[str, str | None]:
        """The opt-in label, or None, of each namespace that is neither exempt nor being deleted."""
        return {
            namespace["metadata"]["name"]: dig(namespace, ("metadata", "labels", OPT_IN_LABEL))
            for namespace in self.namespaces
            if not namespace["metadata"].get("deletionTimestamp")
            and namespace["metadata"]["name"] not in self.exempt
        }

    @cached_property
    def opted_in(self) -> list[str]:
        """The namespaces that are enabled or audited."""
        return [name for name, label in self.opt_in_labels.items() if label in OPT_IN_VALUES]

    @cached_property
    def exempt(self) -> set[str]:
        """The namespaces in which podtailor never acts, whatever their labels."""
        try:
            return {"kube-system", self.namespace}
        except ApiError:  # The registration check reports the cause.
            return {"kube-system"}

    @property
    def failure_policy(self) -> str:
        """The chart's `failurePolicy`. Under Hold too, the webhooks' own policy is Ignore."""
        if not self.fails_open:
            return "Fail"
        return "Hold" if self.has_flag("--replace-held") else "Ignore"

    @property
    def watches_failures(self) -> bool:
        return self.sources.chart.watch_failures if self.sources.values else self.has_flag("--watch-failures")

    @property
    def logs_command(self) -> str:
        return f"kubectl -n {self.namespace} logs deployment/{self.service['name']}"

    def flyte_pods(self) -> Iterator[Json]:
        for selector in (FLYTE_1_PODS, FLYTE_2_PODS):
            yield from self.client.list(PODS, self.scope, {"labelSelector": selector}).items

    @cached_property
    def nodes(self) -> list[NodeSummary]:
        def summary(node: Json) -> NodeSummary:
            allocatable = dig(node, ("status", "allocatable")) or {}
            offered = {name: amount for name, amount in allocatable.items() if amount != "0"}
            return NodeSummary(node["metadata"]["name"], node["metadata"].get("labels") or {}, offered)

        return list(map(summary, self.client.list(NODES).items))

    @cached_property
    def scopes(self) -> list[ScopedSettings]:
        """Each set of policies that a pod can get, in each namespace that has opted in."""
        catalog = self.catalog
        return [
            ScopedSettings(name, settings) for name in self.opted_in for *_, settings in catalog.scopes(name)
        ]

    @cached_property
    def catalog(self) -> Catalog:
        """What the replicas hold, or would with the proposed files. Raises ApiError if a read fails."""
        sources = self.sources
        shared = sources.chart.shared_namespace if sources.values else self.flag("--shared-namespace")
        config = sources.load_files(shared, self.scope or "default")
        mounted = [] if sources.values else self.mounted_config().documents
        lists = [(CLUSTER_POLICIES, ""), (POLICIES, self.scope), (POD_TEMPLATES, self.scope)]
        if self.scope and shared and shared != self.scope:
            lists.append((POD_TEMPLATES, shared))
        stored = chain(self.namespaces, *(self.client.list(*each).items for each in lists))
        documents = chain(mounted, (Document(obj, Source("the cluster", b"")) for obj in stored))
        config.add_stored(each for each in documents if each.kind in KINDS)
        return config.catalog
