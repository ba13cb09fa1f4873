"""The cluster's configuration, read once for a command's `--live`."""

from collections.abc import Iterator

from podtailor.cluster.client import ApiError, Client, ignoring
from podtailor.cluster.installed import Installed, refusal_of
from podtailor.cluster.resources import CLUSTER_POLICIES, NAMESPACES, OPTIONAL, POD_TEMPLATES, POLICIES
from podtailor.cluster.watch import named
from podtailor.kube.tree import Json, mapping_at
from podtailor.policy.catalog.catalog import KINDS
from podtailor.policy.files.config import Document, Source
from podtailor.policy.problems import InputError


class Snapshot:
    """Reads the objects that a replica would have. Raises InputError, caused by an ApiError.

    If `only` names a namespace, the others are not read, so the user needs no rights in them.
    Without `has_chart`, the chart's policy, presets and shared namespace are left out.
    Without `with_sizing`, so are LimitRanges and TaskProfiles, of which there may be tens of thousands.
    """

    def __init__(
        self, client: Client, only: str | None, shared: str | None, has_chart: bool, with_sizing: bool = True
    ) -> None:
        self._client, self._only = client, only
        self.shared_namespace = shared
        self.watch_failures: bool | None = None  # None if the replicas' flags were not read
        self.warnings: list[str] = []
        try:
            namespaces = self._namespaces()  # First, so that an unreachable cluster gives one message.
            mounted = self._mounted() if has_chart else []
            stored = [*namespaces, *self._policies_and_templates()]
            stored += self._optional() if with_sizing else ()
        except ApiError as error:
            cause = refusal_of(error) if error.status else error
            raise InputError(f"--live can't read the cluster: {cause}") from error
        # Where two have the same kind and name, the first one counts, as in a replica.
        self.documents = [*mounted, *(Document(obj, Source(_title(obj), b"")) for obj in stored)]

    def _namespaces(self) -> list[Json]:
        if not self._only:
            return list(self._client.list(NAMESPACES).items)
        try:
            return [self._client.get(NAMESPACES, self._only)]
        except ApiError as error:
            if error.status == 404:
                self.warnings.append(f"the cluster has no namespace {self._only}")
                return []
            if error.status != 403:
                raise
        # The user may have the right to list namespaces, though not to get one.
        return list(self._client.list(NAMESPACES, "", named(self._only)).items)

    def _mounted(self) -> list[Document]:
        """Return the chart's `policy` and `presets`, which are in a ConfigMap and are not stored objects."""
        installed = Installed(self._client)
        try:
            self.shared_namespace = self.shared_namespace or installed.flag("--shared-namespace")
            self.watch_failures = installed.has_flag("--watch-failures")
            return [document for document in installed.mounted_config().documents if document.kind in KINDS]
        except ApiError as error:
            if error.status != 404:  # not installed
                without = "going on without the chart's policy, presets and shared namespace"
                self.warnings.append(f"{without}: {refusal_of(error)}")
            return []

    def _policies_and_templates(self) -> Iterator[Json]:
        client, only = self._client, self._only
        for namespace in {only, self.shared_namespace or only} if only else {""}:
            yield from client.list(POD_TEMPLATES, namespace).items
        with ignoring(404):
            yield from client.list(CLUSTER_POLICIES).items
            yield from client.list(POLICIES, only or "").items
            return
        self.warnings.append("the cluster has no policies, because podtailor's CRDs are not installed")

    def _optional(self) -> Iterator[Json]:
        for resource in OPTIONAL:
            try:
                yield from map(_without_runs, self._client.list(resource, self._only or "").items)
            except ApiError as error:
                if error.status == 403:
                    self.warnings.append(f"going on without {resource.kind}s: {refusal_of(error)}")
                elif error.status != 404:  # Without its CRD, there are none to miss.
                    raise


def _without_runs(obj: Json) -> Json:
    """Drop the bulk of a TaskProfile, which no command that takes a snapshot reads."""
    obj["metadata"].pop("managedFields", None)
    mapping_at(obj, ("spec", "evidence")).pop("history", None)
    return obj


def _title(obj: Json) -> str:
    """Return the name that messages give a stored object, in place of a file name."""
    name, namespace = obj["metadata"]["name"], obj["metadata"].get("namespace")
    return f"{obj['kind']}/{name}" + (f" in {namespace}" if namespace else "")
