"""A command's configuration: files, the chart's values and presets, and the cluster."""

import os
from collections.abc import Callable, Iterable, Iterator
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
        """A client for the cluster, found as kubectl finds it. It makes no call yet."""
        from podtailor.cluster.client import Client

        usual = Path.home() / ".kube" / "config"
        is_usual = not self.kubeconfig and not os.environ.get("KUBECONFIG") and usual.is_file()
        return Client.connect(usual if is_usual else self.kubeconfig, self.context)

    def cluster_namespace(self) -> str:
        """-n, or else the namespace of the kubeconfig's context."""
        from podtailor.cluster.installed import context_namespace

        self.connect()  # for its message on a kubeconfig that can't be used
        return self.namespace or context_namespace(self.kubeconfig, self.context)

    @cached_property
    def chart(self) -> ChartConfig:
        return read_chart_config(self.values, self.preset)

    def read_cluster(self, only: str | None = None) -> tuple[list[Document], str | None]:
        """The cluster's objects, if --live is given, and the shared namespace. Raises InputError.

        `only` is the one namespace that will be asked about. The others are then not read.
        """
        shared = self.shared_namespace or self.chart.shared_namespace
        if not self.live:
            return [], shared
        from podtailor.cluster.snapshot import Snapshot

        snapshot = Snapshot(self.connect(), only, shared, has_chart=not self.values)
        for warning in snapshot.warnings:
            self._warn(warning)
        return snapshot.documents, snapshot.shared_namespace

    def load_files(self, shared_namespace: str | None, namespace: str) -> Config:
        """--config, --values and --preset. Raises InputError."""
        config = load_config(self.config, shared_namespace, namespace)
        if self.config and not config.documents:
            self._warn(f"--config {', '.join(map(str, self.config))} holds no object")
        for document in self.chart.documents:
            config.add(document)
        if config.errors:
            raise InputError("\n".join(config.errors))
        return config

    def load(self, only: str | None = None, default_namespace: str = "default") -> Config:
        """The whole configuration. Raises InputError."""
        stored, shared_namespace = self.read_cluster(only)
        namespace = self.namespace or default_namespace
        config = self.load_files(shared_namespace, namespace)
        add_stored(config, stored, namespace)
        return config

    def _warn(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            self.warn(message)


def not_replaced(stored: Iterable[Document], config: Config, namespace: str) -> Iterator[Document]:
    """The cluster's objects, less those that `config` or an earlier one of them replaces."""

    def key(document: Document) -> tuple[str, str, str]:
        return document.kind, document.namespace(namespace), document.value["metadata"]["name"]

    taken = set(map(key, config.documents))
    for document in stored:
        if key(document) not in taken:
            taken.add(key(document))
            yield document


def add_stored(config: Config, stored: Iterable[Document], namespace: str) -> None:
    """Adds the cluster's objects. An invalid policy is no error here: it fails its pods, as in the server."""
    for document in not_replaced(stored, config, namespace):
        config.documents.append(document)
        config.catalog.put(document.value)
