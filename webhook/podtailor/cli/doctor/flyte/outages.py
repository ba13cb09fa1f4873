"""Says what becomes of Flyte's tasks while podtailor is down."""

import re
from collections.abc import Iterator

from podtailor.cli.doctor.cluster import FLYTE_2_PODS, Cluster
from podtailor.cli.doctor.findings import Finding, failed, ok, warning
from podtailor.cli.doctor.flyte.config import FlyteConfig
from podtailor.cluster.resources import PODS
from podtailor.kube.tree import Json

# Time for an alert to fire, and for someone to act on it.
_ENOUGH_SECONDS = 600

_QUEUE = "propeller.queue.queue"
_FLYTE_1_DEFAULTS = {
    "propeller.max-workflow-retries": 10,
    f"{_QUEUE}.type": "maxof",
    f"{_QUEUE}.base-delay": "0s",
    f"{_QUEUE}.max-delay": "60s",
}
_SECONDS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "h": 3600}
_DURATION_PART = re.compile(rf"([\d.]+)({'|'.join(_SECONDS)})")

_SEE = "(docs/reference/outages.md)"
_FLYTE_1_FIX = (
    "Set `failurePolicy: Hold`. Or set propeller.max-workflow-retries to 30, and propeller.queue.queue to "
    f"{{type: maxof, base-delay: 5s, max-delay: 120s}} {_SEE}."
)


def check_outage_settings(cluster: Cluster, config: FlyteConfig) -> Iterator[Finding]:
    if cluster.failure_policy == "Ignore":
        yield ok(f"failurePolicy is Ignore, so {config} never sees an outage.")
    elif cluster.failure_policy == "Hold":
        yield _under_hold(config)
    elif config.version == 2:
        yield _flyte_2_needs_hold(str(config))
    else:
        yield _flyte_1_patience(config)


def check_without_config(cluster: Cluster) -> Iterator[Finding]:
    """Warn of Flyte 2 without Hold, going by its pods."""
    if cluster.failure_policy == "Fail":
        pods = cluster.client.list(PODS, cluster.scope, {"labelSelector": FLYTE_2_PODS}).items
        if pod := next(pods, None):
            yield _flyte_2_needs_hold(f"Flyte 2, which has pods in {pod['metadata']['namespace']},")


def _under_hold(config: FlyteConfig) -> Finding:
    has_finalizer = str(config.settings.get("plugins.k8s.inject-finalizer")).lower() in ("true", "1")
    if config.version == 2 and has_finalizer:
        return failed(
            f"{config} has inject-finalizer on, and never removes that finalizer from a held pod. "
            "So the pod can't be replaced after an outage, and its task hangs.",
            f"Set plugins.k8s.inject-finalizer to false in Flyte's configuration {_SEE}.",
        )
    return ok(f"failurePolicy is Hold, so the tasks of {config} wait out an outage.")


def _flyte_2_needs_hold(who: str) -> Finding:
    return warning(
        f"{who} can't be told to wait. While podtailor is down, it fails each new task for good, "
        "and may cancel the task's running siblings.",
        f"Set `failurePolicy: Hold` and `helm upgrade`, if the cluster can do it {_SEE}.",
    )


def _flyte_1_patience(config: FlyteConfig) -> Finding:
    seconds = _total_retry_delay(_FLYTE_1_DEFAULTS | config.settings)
    span = f"{seconds / 60:,.0f} minutes" if seconds >= 120 else f"{max(seconds, 1):.0f} s"
    if seconds >= _ENOUGH_SECONDS:
        return ok(f"{config} outlasts an outage of about {span}.")
    message = f"{config} aborts an execution once podtailor is down for about {span}."
    return warning(message, _FLYTE_1_FIX)


def _total_retry_delay(settings: Json) -> float:
    """Add up the seconds that FlytePropeller's work queue waits between all of an execution's retries."""
    retries, queue_type = int(settings["propeller.max-workflow-retries"]), settings[f"{_QUEUE}.type"]
    if queue_type in ("maxof", "expfailure"):
        base, longest = _seconds(settings[f"{_QUEUE}.base-delay"]), _seconds(settings[f"{_QUEUE}.max-delay"])
    else:  # A bucket delays no single execution, and any other type is client-go's default.
        base, longest = (0, 0) if queue_type == "bucket" else (0.005, 1000)
    doubling = min(retries, 64)  # After this many doublings, every delay is the longest.
    delays = [min(base * 2.0**number, longest) for number in range(doubling)]
    return sum(delays) + (retries - doubling) * max(delays, default=0)


def _seconds(duration: object) -> float:
    """Convert a Go duration, such as 1m30s, to seconds. A bare number is nanoseconds."""
    text = str(duration)
    if _DURATION_PART.sub("", text):
        return float(text) * _SECONDS["ns"]
    return sum(float(amount) * _SECONDS[unit] for amount, unit in _DURATION_PART.findall(text))
