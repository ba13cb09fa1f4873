"""The cluster as doctor's checks read it."""

from collections.abc import Iterator
from functools import cached_property
from itertools import chain

from podtailor.cluster.client import ApiError, Client
from podtailor.cluster.installed import PODS, Installed, refusal_of
from podtailor.cluster.mirror import OPT_IN_LABEL, OPT_IN_VALUES
from podtailor.cluster.resources import CLUSTER_POLICIES, NAMESPACES, POD_TEMPLATES, POLICIES
from podtailor.kube.tree import Json, dig
from podtailor.policy.catalog.catalog import KINDS, Catalog
from podtailor.policy.catalog.settings import Settings

# The second leaves out what the first has found, so that no pod counts twice.
_FLYTE_PODS = ("execution-id,node-id", "flyte.org/run,flyte.org/action,!execution-id")


class Cluster(Installed):
    """`scope` is the one namespace to look at, or "" for all."""

    def __init__(self, client: Client, scope: str) -> None:
        super().__init__(client)
        self.scope = scope

    def why_unusable(self) -> str | None:
        """The cause for which every check would fail, if there is one."""
        try:
            self.client.get(NAMESPACES, self.scope or "default")
        except ApiError as error:
            if error.status == 404 and self.scope:
                return f"there is no namespace {self.scope}"
            if error.status not in (403, 404):
                return f"can't use the cluster: {refusal_of(error)}"
        return None

    @cached_property
    def opt_in_labels(self) -> dict[str, str | None]:
        """The opt-in label, or None, of each namespace that is neither exempt nor being deleted."""
        return {
            namespace["metadata"]["name"]: dig(namespace, ("metadata", "labels", OPT_IN_LABEL))
            for namespace in self._namespaces
            if not namespace["metadata"].get("deletionTimestamp")
            and namespace["metadata"]["name"] not in self.exempt
        }

    @cached_property
    def exempt(self) -> set[str]:
        """The namespaces in which podtailor never acts, whatever their labels."""
        try:
            return {"kube-system", self.namespace}
        except ApiError:  # the registration check says why
            return {"kube-system"}

    @property
    def logs_command(self) -> str:
        return f"kubectl -n {self.namespace} logs deployment/{self.service['name']}"

    def flyte_pods(self) -> Iterator[Json]:
        for selector in _FLYTE_PODS:
            yield from self.client.list(PODS, self.scope, {"labelSelector": selector}).items

    def settings(self) -> Iterator[tuple[str, Settings]]:
        """Each namespace that has opted in, with what applies there."""
        for name, label in self.opt_in_labels.items():
            if label in OPT_IN_VALUES:
                yield name, self.catalog.settings(name)

    @cached_property
    def catalog(self) -> Catalog:
        """What the replicas hold. Unlike `--live`, it never goes on without a part that it can't read."""
        shared = self.flag("--shared-namespace")
        catalog = Catalog(shared)
        for document in self.mounted_config().documents:
            if document.kind in KINDS:
                catalog.put(document.value, pinned=True)
        lists = [(CLUSTER_POLICIES, ""), (POLICIES, self.scope), (POD_TEMPLATES, self.scope)]
        if self.scope and shared:
            lists.append((POD_TEMPLATES, shared))
        for obj in chain(self._namespaces, *(self.client.list(*each).items for each in lists)):
            catalog.put(obj)
        return catalog

    @cached_property
    def _namespaces(self) -> list[Json]:
        if self.scope:
            return [self.client.get(NAMESPACES, self.scope)]
        return list(self.client.list(NAMESPACES).items)
