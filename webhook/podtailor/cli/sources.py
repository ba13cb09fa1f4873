"""Loads a command's configuration from files, the chart's values and presets, and the cluster."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from podtailor.policy.files.config import Config, Document, load_config
from podtailor.policy.files.presets import ChartConfig, read_chart_config
from podtailor.policy.problems import InputError

# The cluster's client is imported late, so that offline commands start fast.
if TYPE_CHECKING:
    from podtailor.cluster.client import Client

# Someone whose rights are bound namespace by namespace gets a 403, and no 404, for one that doesn't exist.
_NO_RIGHTS = (
    "Either the namespace {} doesn't exist, or it isn't in the chart's `authors.namespaces`, "
    "or you aren't in `authors.subjects`."
)


def _print_warning(message: str) -> None:
    from podtailor.cli.console import warn  # Imported late, so that the server never loads rich.

    warn(message)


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
        from podtailor.cluster.installed import context_namespace

        self.connect()  # Fails with a clear message if the kubeconfig can't be used.
        return self.namespace or context_namespace(self.kubeconfig, self.context)

    @cached_property
    def chart(self) -> ChartConfig:
        return read_chart_config(self.values, self.preset)

    def read_cluster(self, only: str | None = None) -> tuple[list[Document], str | None]:
        """Return the cluster's objects (none without --live) and the shared namespace. Raises InputError.

        If `only` names a namespace, the others are not read, so the user needs no rights in them.
        """
        shared = self.shared_namespace or self.chart.shared_namespace
        if not self.live:
            return [], shared
        from podtailor.cluster.client import ApiError
        from podtailor.cluster.snapshot import Snapshot

        try:
            snapshot = Snapshot(self.connect(), only, shared, has_chart=not self.values)
        except InputError as error:
            if only and isinstance(error.__cause__, ApiError) and error.__cause__.status == 403:
                raise InputError(f"{error}\n{_NO_RIGHTS.format(only)}") from None
            raise
        for warning in snapshot.warnings:
            self._warn(warning)
        return snapshot.documents, snapshot.shared_namespace

    def load_files(self, shared_namespace: str | None, namespace: str) -> Config:
        """Load --config, --values and --preset. Raises InputError."""
        config = load_config(self.config, shared_namespace, namespace)
        if self.config and not config.documents:
            self._warn(f"--config {', '.join(map(str, self.config))} holds no object")
        for warning in config.warnings:
            self._warn(warning)
        for document in self.chart.documents:
            config.add(document)
        if config.errors:
            raise InputError("\n".join(config.errors))
        return config

    def load(self, only: str | None = None, default_namespace: str = "default") -> Config:
        """Load the files and, with --live, the cluster's objects. Raises InputError."""
        stored, shared_namespace = self.read_cluster(only)
        namespace = self.namespace or default_namespace
        config = self.load_files(shared_namespace, namespace)
        config.add_stored(stored)
        return config

    def _warn(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            self.warn(message)
