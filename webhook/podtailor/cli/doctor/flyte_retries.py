"""The `flyte` check: whether Flyte's retry settings outlast a short outage of podtailor."""

import re
from collections.abc import Iterator
from typing import Any

from podtailor.cli.doctor.cluster import Cluster
from podtailor.cli.doctor.findings import Finding, Status
from podtailor.cluster.client import ApiError
from podtailor.cluster.installed import CONFIG_MAPS
from podtailor.kube.tree import Json
from podtailor.policy.files.text import TextError, read_file_text

# Time for an alert to fire, and for someone to act on it.
_ENOUGH_SECONDS = 600

_FLYTE_CHARTS = {"labelSelector": "app.kubernetes.io/name in (flyteadmin, flyte-binary)"}
# A propeller is Flyte 1's. Flyte 2's chart may leave out `executor`, but always has `runs`.
_has_section = re.compile(r"^(propeller|executor|runs):", re.MULTILINE).search

_QUEUE = "propeller.queue.queue"
_FLYTE_1_DEFAULTS = {
    "propeller.max-workflow-retries": 10,
    f"{_QUEUE}.type": "maxof",
    f"{_QUEUE}.base-delay": "0s",
    f"{_QUEUE}.max-delay": "60s",
}
# Flyte 2 tries again as soon as it has stored the count: its default of 3 lasted 0.24 s.
_FLYTE_2_SECONDS_PER_FAILURE = 0.06
_SECONDS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "h": 3600}
_DURATION_PART = re.compile(rf"([\d.]+)({'|'.join(_SECONDS)})")

_SEE = '("Prepare Flyte for an outage" in docs/reference/install.md)'
_FLYTE_1_FIX = (
    "Set propeller.max-workflow-retries to 30, and propeller.queue.queue to "
    f"{{type: maxof, base-delay: 5s, max-delay: 120s}} {_SEE}."
)
_FLYTE_2_FIX = f"Raise executor.maxSystemFailures, or set failurePolicy: Ignore {_SEE}."


def flyte_retries(cluster: Cluster) -> Iterator[Finding]:
    if cluster.fails_open:
        yield Finding(Status.OK, "failurePolicy is Ignore, so Flyte never sees an outage.")
        return
    configs = {name: config for name in _namespaces(cluster) if (config := _config(cluster, name))}
    for namespace, config in configs.items():
        try:
            yield _judge(namespace, config)
        except (ValueError, TypeError, OverflowError) as error:
            yield Finding(Status.UNKNOWN, f"Flyte's retry settings in {namespace} make no sense: {error}")
    if not configs:
        yield Finding(Status.OK, "Found no ConfigMap of Flyte's, so its retry settings were not checked.")


def _namespaces(cluster: Cluster) -> list[str]:
    """Where Flyte may run: beside its charts' ConfigMaps, or else in the shared namespace or `flyte`."""
    try:
        found = {
            each["metadata"]["namespace"]
            for each in cluster.client.list(CONFIG_MAPS, "", _FLYTE_CHARTS).items
        }
    except ApiError as error:
        if error.status != 403:
            raise
        found = set()
    return sorted(found or {cluster.flag("--shared-namespace") or "flyte"})


def _config(cluster: Cluster, namespace: str) -> Json:
    """The settings by lower-case dotted name. As in Flyte, a later file name wins."""
    files = sorted(
        (name, text)
        for config_map in cluster.client.list(CONFIG_MAPS, namespace).items
        for name, text in (config_map.get("data") or {}).items()
        if name.endswith((".yaml", ".yml")) and _has_section(text)
    )
    config: Json = {}
    for name, text in files:
        try:
            for document in read_file_text(text.encode()):
                config.update(_flattened(document))
        except TextError as error:
            raise ApiError(f"can't read Flyte's {name} in {namespace}: {error}") from None
    return config


def _flattened(value: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, inner in value.items() if isinstance(value, dict) else ():
        name = f"{prefix}{key}".lower()
        if inner is not None:
            yield name, inner
            yield from _flattened(inner, f"{name}.")


def _judge(namespace: str, config: Json) -> Finding:
    if "propeller" in config:
        seconds, loss, fix = _flyte_1_seconds(_FLYTE_1_DEFAULTS | config), "aborts an execution", _FLYTE_1_FIX
    else:
        failures = int(config.get("executor.maxsystemfailures") or 3)
        seconds, loss, fix = failures * _FLYTE_2_SECONDS_PER_FAILURE, "fails a task", _FLYTE_2_FIX
    span = f"{seconds / 60:,.0f} minutes" if seconds >= 120 else f"{max(seconds, 1):.0f} s"
    if seconds >= _ENOUGH_SECONDS:
        return Finding(Status.OK, f"Flyte in {namespace} outlasts an outage of about {span}.")
    return Finding(
        Status.WARNING, f"Flyte in {namespace} {loss} once podtailor is down for about {span}.", fix
    )


def _flyte_1_seconds(config: Json) -> float:
    """The sum of the delays between an execution's retries, by FlytePropeller's work queue."""
    retries, queue_type = int(config["propeller.max-workflow-retries"]), config[f"{_QUEUE}.type"]
    if queue_type in ("maxof", "expfailure"):
        base, longest = _seconds(config[f"{_QUEUE}.base-delay"]), _seconds(config[f"{_QUEUE}.max-delay"])
    else:  # a bucket delays no single execution, and any other type is client-go's default
        base, longest = (0, 0) if queue_type == "bucket" else (0.005, 1000)
    doubling = min(retries, 64)  # after which every delay is the longest
    delays = [min(base * 2.0**number, longest) for number in range(doubling)]
    return sum(delays) + (retries - doubling) * max(delays, default=0)


def _seconds(duration: object) -> float:
    """A Go duration, such as 1m30s. A bare number is nanoseconds."""
    text = str(duration)
    if _DURATION_PART.sub("", text):
        return float(text) * _SECONDS["ns"]
    return sum(float(amount) * _SECONDS[unit] for amount, unit in _DURATION_PART.findall(text))
