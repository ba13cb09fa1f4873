"""The configuration that a folder's cases run under. Each of its objects is checked once, not once a case."""

from collections.abc import Callable, Sequence
from functools import cache, lru_cache

from podtailor.cli.sources import ClusterState
from podtailor.policy.catalog.catalog import NAMESPACED_KINDS, Catalog
from podtailor.policy.files.config import Config, Document
from podtailor.policy.problems import raise_if_any

_CACHED_NAMESPACES = 32


class CaseConfiguration:
    def __init__(
        self,
        objects: Sequence[Document] = (),
        read_cluster: Callable[[str], ClusterState] = lambda _: ClusterState(),
    ) -> None:
        self._read_cluster = read_cluster
        # An object that names no namespace goes to the namespace of each case.
        self._unplaced = [each for each in objects if _is_unplaced(each)]
        placed = [each for each in objects if not _is_unplaced(each)]
        self._placed = cache(lambda shared: _with(Config(Catalog(shared)), placed, ""))
        self._files = lru_cache(_CACHED_NAMESPACES)(self._files_in)
        self._common = lru_cache(_CACHED_NAMESPACES)(lambda namespace: self._build(namespace, ()))

    def catalog(self, namespace: str, own: Sequence[Document]) -> Catalog:
        """Return the catalog for a case in this namespace, with the case's own objects. Raises InputError."""
        return self._build(namespace, own) if own else self._common(namespace)

    def _files_in(self, namespace: str) -> Config:
        return _with(self._placed(self._read_cluster(namespace).shared_namespace), self._unplaced, namespace)

    def _build(self, namespace: str, own: Sequence[Document]) -> Catalog:
        config = _with(self._files(namespace), own, namespace)
        if stored := self._read_cluster(namespace).documents:
            config = config.copy()
            config.add_stored(stored)
        return config.catalog


def _is_unplaced(document: Document) -> bool:
    return document.kind in NAMESPACED_KINDS and not document.namespace("")


def _with(config: Config, documents: Sequence[Document], namespace: str) -> Config:
    """Return a copy with these objects added, or `config` itself if there are none. Raises InputError."""
    config = config.copy() if documents else config
    for document in documents:
        config.add(document, namespace)
    raise_if_any(config.errors)
    return config
