"""Loads a command's configuration from files, the chart's values and presets, and the cluster."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from podtailor.policy.files.config import Config, Document, load_config
from podtailor.policy.files.presets import ChartConfig, read_chart_config
from podtailor.policy.problems import InputError, raise_if_any

# The cluster's client is imported late, so that offline commands start fast.
if TYPE_CHECKING:
    from podtailor.cluster.client import Client

# Someone whose rights are bound namespace by namespace gets a 403, and no 404, for one that doesn't exist.
_NO_RIGHTS = (
    "Check that the namespace {} exists and is in the chart's `authors.namespaces`, "
    "and that you are in `authors.subjects`."
)


def _print_warning(message: str) -> None:
    from podtailor.cli.console import warn  # Imported late, so that the server never loads rich.

    warn(message)


class ClusterState(NamedTuple):
    """The cluster's objects, and the installation's settings. Flags and --values replace the latter."""

    documents: Sequence[Document] = ()
    shared_namespace: str | None = None
    watch_failures: bool | None = None  # None unless --values or the installed chart says


@dataclass(frozen=True)
class Sources:
    """Where a command's configuration comes from. Each field before `warn` is a flag."""

    config: tuple[Path, ...] = ()
    values: tuple[Path, ...] = ()
    preset: tuple[str, ...] = ()
    live: bool = False
    namespace: str | None = None
    shared_namespace: str | None = None
    kubeconfig: Path | None = None
    context: str | None = None
    warn: Callable[[str], None] = _print_warning
    _warned: set[str] = field(default_factory=set, init=False)

    @property
    def is_empty(self) -> bool:
        return not (self.config or self.values or self.preset or self.live)

    def connect(self) -> "Client":
        """Return a client for the cluster that kubectl would use. It makes no call yet."""
        from podtailor.cluster.client import Client

        usual = Path.home() / ".kube" / "config"
        is_usual = not self.kubeconfig and not os.environ.get("KUBECONFIG") and usual.is_file()
        return Client.connect(usual if is_usual else self.kubeconfig, self.context)

    def cluster_namespace(self) -> str:
        """Return the value of -n, or else the namespace of the kubeconfig's context."""
        return self.namespace or self.connect().namespace

    @cached_property
    def chart(self) -> ChartConfig:
        return read_chart_config(self.values, self.preset)

    def read_cluster(self, only: str | None = None, *, with_sizing: bool = True) -> ClusterState:
        """Read the cluster, if --live is given. See `Snapshot` for the arguments. Raises InputError."""
        shared = self.shared_namespace or self.chart.shared_namespace
        watch_failures = self.chart.watch_failures if self.values else None
        if not self.live:
            return ClusterState((), shared, watch_failures)
        from podtailor.cluster.client import ApiError
        from podtailor.cluster.snapshot import Snapshot

        try:
            snapshot = Snapshot(
                self.connect(), only, shared, has_chart=not self.values, with_sizing=with_sizing
            )
        except InputError as error:
            if only and isinstance(error.__cause__, ApiError) and error.__cause__.status == 403:
                raise InputError(f"{error}\n{_NO_RIGHTS.format(only)}") from None
            raise
        for warning in snapshot.warnings:
            self._warn(warning)
        watch_failures = watch_failures if self.values else snapshot.watch_failures
        return ClusterState(snapshot.documents, snapshot.shared_namespace, watch_failures)

    def load_files(self, shared_namespace: str | None, namespace: str) -> Config:
        """Load --config, --values and --preset. Raises InputError."""
        config = load_config(self.config, shared_namespace, namespace)
        if self.config and not config.documents:
            self._warn(f"--config {', '.join(map(str, self.config))} holds no object")
        for warning in config.warnings:
            self._warn(str(warning))
        for document in self.chart.documents:
            config.add(document)
        raise_if_any(config.errors)
        return config

    def load(
        self, only: str | None = None, default_namespace: str = "default", *, with_sizing: bool = True
    ) -> Config:
        """Load the files and, with --live, the cluster's objects. Raises InputError."""
        cluster = self.read_cluster(only, with_sizing=with_sizing)
        config = self.load_files(cluster.shared_namespace, self.namespace or default_namespace)
        config.add_stored(cluster.documents)
        return config

    def _warn(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            self.warn(message)
