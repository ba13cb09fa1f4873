"""Finds Flyte's ConfigMaps, and reads its settings from them."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from podtailor.cli.doctor.cluster import Cluster
from podtailor.cluster.client import ApiError, ignoring
from podtailor.cluster.installed import CONFIG_MAPS
from podtailor.kube.tree import Json
from podtailor.policy.files.text import TextError, read_file_text

_FLYTE_CHARTS = {"labelSelector": "app.kubernetes.io/name in (flyteadmin, flyte-binary)"}
# Only Flyte 1 has a propeller. Flyte 2's chart may leave out `executor`, but always has `runs`.
_FLYTE_SECTIONS = ("propeller", "executor", "runs")
_has_wanted_section = re.compile(
    rf"^({'|'.join(_FLYTE_SECTIONS)}|plugins|task_resources):", re.MULTILINE
).search


class FlyteConfig(NamedTuple):
    """One installation of Flyte."""

    namespace: str
    settings: Json  # by lower-case dotted name, such as plugins.k8s.inject-finalizer

    @property
    def version(self) -> int:
        return 1 if "propeller" in self.settings else 2

    def __str__(self) -> str:
        return f"Flyte {self.version} in {self.namespace}"


def read_flyte_configs(cluster: Cluster) -> list[FlyteConfig]:
    configs = (FlyteConfig(namespace, _settings(cluster, namespace)) for namespace in _namespaces(cluster))
    return [config for config in configs if config.settings.keys() & _FLYTE_SECTIONS]


def _namespaces(cluster: Cluster) -> list[str]:
    """Return where Flyte may run: beside its charts' ConfigMaps, else in the shared namespace or `flyte`."""
    found = set()
    with ignoring(403):
        config_maps = cluster.client.list(CONFIG_MAPS, "", _FLYTE_CHARTS).items
        found = {each["metadata"]["namespace"] for each in config_maps}
    return sorted(found or {cluster.flag("--shared-namespace") or "flyte"})


def _settings(cluster: Cluster, namespace: str) -> Json:
    """Merge the files in a namespace's ConfigMaps. As in Flyte, a later file name wins."""
    files = sorted(
        (name, text)
        for config_map in cluster.client.list(CONFIG_MAPS, namespace).items
        for name, text in (config_map.get("data") or {}).items()
        if name.endswith((".yaml", ".yml")) and _has_wanted_section(text)
    )
    settings: Json = {}
    for name, text in files:
        try:
            for document in read_file_text(text.encode()):
                settings.update(_flattened(document))
        except TextError as error:
            raise ApiError(f"can't read Flyte's {name} in {namespace}: {error}") from None
    return settings


def _flattened(value: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, inner in value.items() if isinstance(value, dict) else ():
        name = f"{prefix}{key}".lower()
        if inner is not None:
            yield name, inner
            yield from _flattened(inner, f"{name}.")
