"""Collects why a pod has no node: its gates, the scheduler's events, and a verdict on each node."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from podtailor.explain.cluster_view import ClusterView
from podtailor.explain.devices import device_notes, unlisted_resources
from podtailor.explain.record.provenance import Provenance
from podtailor.explain.scheduling.nodes import Group, group_nodes, not_judged, offered_nowhere
from podtailor.kube.node_fit import Fit
from podtailor.kube.quantity import QuantityError
from podtailor.kube.tree import Json, dig
from podtailor.policy.devices.gpus import GpuSettings
from podtailor.policy.fragments.layers import LayerId
from podtailor.policy.problems import listing

MAX_EVENTS = 5


@dataclass
class Event:
    time: str
    source: str
    reason: str
    message: str


@dataclass
class Scheduling:
    node: str | None
    gates: list[str]
    events: list[Event] = field(default_factory=list)
    groups: list[Group] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def scheduling_of(pod: Json) -> Scheduling:
    spec = pod["spec"]
    gates = [gate.get("name") or "(unnamed)" for gate in spec.get("schedulingGates") or ()]
    return Scheduling(spec.get("nodeName"), gates)


def judge_nodes(
    scheduling: Scheduling,
    pod: Json,
    fields: Sequence[Provenance],
    own: LayerId | None,
    gpu: GpuSettings,
    given_nodes: list[Json],
    cluster: ClusterView | None,
) -> None:
    """Add to `scheduling` the groups of nodes, and notes on what those verdicts leave out."""
    live_nodes = cluster.nodes if cluster else None
    if live_nodes is None and not given_nodes:
        return
    nodes = list({node["metadata"]["name"]: node for node in [*(live_nodes or ()), *given_nodes]}.values())
    try:
        unlisted = unlisted_resources(pod, gpu)
        groups = group_nodes(pod, nodes, {}, fields, own, unlisted)
    except QuantityError as error:  # the API server stores amounts beyond podtailor's limits
        scheduling.notes.append(f"Nodes can't be judged: {error}.")
        return
    possible = [name for group in groups if group.verdict is not Fit.NEVER for name in group.nodes]
    used = cluster.usage(possible, pod) if cluster else None
    scheduling.groups = group_nodes(pod, nodes, used, fields, own, unlisted) if used else groups
    scheduling.notes += device_notes(pod, gpu)
    missing = offered_nowhere(pod, nodes, unlisted)
    scheduling.notes += _limits_of_verdicts(pod, missing, bool(possible), is_usage_known=used is not None)


def _limits_of_verdicts(
    pod: Json, missing: list[str], is_possible: bool, is_usage_known: bool
) -> Iterator[str]:
    if missing:
        yield (
            f"No node has {listing(missing)}. An autoscaled pool may be empty, and get a node when a pod "
            "needs one; otherwise check the spelling."
        )
    elif not is_possible:
        yield "These are today's nodes. An autoscaled pool may be empty, and get a node when a pod needs one."
    if is_possible and not is_usage_known:
        yield "Other pods' requests are not known, so a node that could hold it may be full now."
    if (scheduler := pod["spec"].get("schedulerName")) not in (None, "", "default-scheduler"):
        yield f"Its scheduler is {scheduler}, whose rules may differ from these."
    has = f" This pod has: {', '.join(found)}." if (found := not_judged(pod)) else ""
    yield f"Not judged: pod affinity, topology spread, volumes, host ports, resource claims, preemption.{has}"


def latest_events(pod: Json, stored: list[Json]) -> list[Event]:
    """Return the latest events. The pod's PodScheduled condition stands in for expired or unread ones."""
    events = [
        Event(
            dig(event, ("series", "lastObservedTime"))
            or event.get("lastTimestamp")
            or event.get("eventTime")
            or event["metadata"]["creationTimestamp"],
            event.get("reportingComponent") or dig(event, ("source", "component")) or "",
            event.get("reason") or "",
            event.get("message") or "",
        )
        for event in stored
    ]
    for condition in dig(pod, ("status", "conditions")) or ():
        message = condition.get("message")
        if condition["type"] == "PodScheduled" and message and all(message != e.message for e in events):
            since = condition.get("lastTransitionTime") or pod["metadata"]["creationTimestamp"]
            events.append(Event(since, "pod status", condition.get("reason") or "", message))
    latest = {(e.reason, e.message): e for e in sorted(events, key=lambda event: event.time)}
    return sorted(latest.values(), key=lambda event: event.time)[-MAX_EVENTS:]
