"""The pod or job that a command is asked about, and the pods in it."""

from collections.abc import Callable
from typing import NamedTuple

from podtailor.engine.decision import Decision
from podtailor.engine.jobs.reading import read_job
from podtailor.engine.jobs.templates import with_pod
from podtailor.kube.jobs import is_job, kind_of
from podtailor.kube.pod_sets import PodSet
from podtailor.kube.tree import Json, dig
from podtailor.policy.files.config import Document
from podtailor.policy.flyte import OPT_IN_LABEL, OPT_IN_VALUES, PREFIX, has_flyte_labels
from podtailor.policy.problems import InputError

MANAGED = f"{PREFIX}managed"
NOT_SENT = f"podtailor sees only pods with Flyte's labels or {MANAGED}=true, outside kube-system"


class Subject(NamedTuple):
    """A pod or job that a command was given, with the namespace that it is created in."""

    object: Json
    namespace: str
    document: Document  # its place in its file

    @property
    def kind(self) -> str:
        return str(self.object["kind"])

    @property
    def is_job(self) -> bool:
        return is_job(self.object)

    @property
    def metadata(self) -> Json:
        return self.object.get("metadata") or {}

    @property
    def name(self) -> str:
        return str(self.metadata.get("name") or self.metadata.get("generateName") or "(unnamed)")

    @property
    def is_sent_to_webhook(self) -> bool:
        """Whether the chart's webhook configuration selects it, given that its namespace has opted in."""
        return self.namespace != "kube-system" and has_selected_labels(self.metadata)

    def __str__(self) -> str:
        return f"{self.kind + ' ' if self.is_job else ''}{self.namespace}/{self.name}"


class DecidedPod(NamedTuple):
    pod_set: PodSet | None  # None for a pod by itself
    pod: Json  # as the engine was given it
    decision: Decision


def has_selected_labels(metadata: Json) -> bool:
    labels = metadata.get("labels") or {}
    return has_flyte_labels(labels) or labels.get(MANAGED) == "true"


def opt_in_of(namespace: Json) -> str | None:
    """Return `true` or `audit` for a Namespace that has opted in, and otherwise None."""
    value = dig(namespace, ("metadata", "labels", OPT_IN_LABEL))
    return str(value) if value in OPT_IN_VALUES else None


def is_only_checked(manifest: Json) -> bool:
    """Return whether this is a job without pod templates, such as Spark's, which podtailor never changes."""
    return is_job(manifest) and bool((kind := kind_of(manifest)) and kind.stand_in)


def pods_in(manifest: Json) -> list[tuple[PodSet | None, Json]]:
    """Return a pod itself, or each of a job's templates as a pod."""
    return [*read_job(manifest).pods] if is_job(manifest) else [(None, manifest)]


def decided_pods(manifest: Json, decision: Decision) -> list[DecidedPod]:
    """Return a pod with its decision, or each of a job's templates with its own."""
    if is_job(manifest):
        return [DecidedPod(*role) for role in decision.roles]
    return [DecidedPod(None, manifest, decision)]


def with_each_pod(manifest: Json, change: Callable[[Json], Json]) -> Json:
    """Apply `change` to a pod, or to each of a job's templates, and return the result. Raises InputError."""
    if not is_job(manifest):
        return change(manifest)
    if is_only_checked(manifest):
        raise InputError(f"a {manifest['kind']} has no pod templates to change; edit the job itself")
    for pod_set, pod in read_job(manifest).pods:
        manifest = with_pod(manifest, pod_set, change(pod))
    return manifest
