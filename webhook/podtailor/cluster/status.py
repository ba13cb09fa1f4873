"""Writes the Ready condition of policies.

Every replica writes, and there is no leader. Replicas can't fight over a status, because each reacts only to
a change in the policy or in its own judgement, and never to another replica's write.
"""

import logging
import threading
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import NamedTuple, Self

from podtailor.cluster.client import ApiError, Client
from podtailor.cluster.resources import Resource
from podtailor.kube.tree import Json
from podtailor.policy.problems import Problem

log = logging.getLogger(__name__)

WRITES_PER_SECOND = 20
RETRY_SECONDS = 2.0
MAX_PENDING = 10_000  # for each namespace, and for the cluster's own policies
MAX_MESSAGE_LENGTH = 2_048


class Readiness(NamedTuple):
    """The reason and the message of a Ready condition."""

    reason: str
    message: str

    @classmethod
    def of(cls, reason: str, messages: Iterable[str]) -> Self:
        return cls(reason, "; ".join(messages)[:MAX_MESSAGE_LENGTH])

    @classmethod
    def invalid(cls, problems: Sequence[Problem]) -> Self:
        return cls.of("Invalid", map(str, problems))


VALID = Readiness("Valid", "")
NOT_ENABLED = Readiness("NamespaceNotEnabled", "label this namespace podtailor.io/enabled=true, or =audit")


class PolicyVersion(NamedTuple):
    """One generation of one policy."""

    resource: Resource
    namespace: str
    name: str
    uid: str
    generation: int
    stored: Readiness | None  # from its status; None if that is about another generation

    @classmethod
    def of(cls, resource: Resource, policy: Json) -> Self:
        metadata, ready = policy["metadata"], _ready_condition(policy)
        current = ready.get("observedGeneration") == metadata["generation"]
        stored = Readiness(ready.get("reason", ""), ready.get("message", "")) if current else None
        namespace = metadata.get("namespace", "")
        return cls(resource, namespace, metadata["name"], metadata["uid"], metadata["generation"], stored)


class StatusWriter:
    def __init__(self, client: Client) -> None:
        self._client = client
        # namespace → uid → write. Namespaces take turns, in this order.
        self._pending: dict[str, dict[str, tuple[PolicyVersion, Readiness]]] = {}
        self._lock = threading.Lock()
        self._complaint = ""

    def report(self, version: PolicyVersion, readiness: Readiness, *, insist: bool) -> None:
        """Queue a write if this generation has no condition yet or, with `insist`, has a different one."""
        needed = version.stored is None or (insist and version.stored != readiness)
        with self._lock:
            queued = self._pending.get(version.namespace, {})
            # A write that is queued or in flight is always followed by one with the latest result.
            if version.uid in queued or (needed and len(queued) < MAX_PENDING):
                queued[version.uid] = version, readiness
                self._pending[version.namespace] = queued

    def run(self, stop: threading.Event) -> None:
        while not stop.wait(1 / WRITES_PER_SECOND):
            with self._lock:
                queued = next(iter(self._pending.values()), {})
                write = next(iter(queued.values()), None)
            if write is None:
                continue
            version, readiness = write
            try:
                self._write(version, readiness)
                done = True
            except ApiError as error:
                done = error.status in (400, 404, 413, 422)  # Trying again would change nothing.
                if error.status not in (404, 409):
                    self._complain(error)
                    stop.wait(RETRY_SECONDS)
            with self._lock:
                latest = self._pending.pop(version.namespace).pop(version.uid)
                if not done or latest is not write:
                    queued[version.uid] = latest  # At the back, so that it holds up no other.
                if queued:
                    self._pending[version.namespace] = queued

    def _write(self, version: PolicyVersion, readiness: Readiness) -> None:
        # Read first: usually another replica has written already.
        policy = self._client.get(version.resource, version.name, version.namespace)
        found = PolicyVersion.of(version.resource, policy)
        if (found.uid, found.generation) == (version.uid, version.generation) and found.stored != readiness:
            patch = {
                "metadata": {"resourceVersion": policy["metadata"]["resourceVersion"]},
                "status": {"conditions": [_condition(readiness, found.generation, _ready_condition(policy))]},
            }
            self._client.patch(version.resource, version.name, patch, version.namespace, subresource="status")

    def _complain(self, error: ApiError) -> None:
        if str(error) != self._complaint:
            self._complaint = str(error)
            log.warning("can't write a policy's status; retrying", extra={"cause": self._complaint})


def _ready_condition(policy: Json) -> Json:
    conditions = policy.get("status", {}).get("conditions", [])
    return next((condition for condition in conditions if condition["type"] == "Ready"), {})


def _condition(readiness: Readiness, generation: int, previous: Json) -> Json:
    status = str(readiness == VALID)
    since = previous.get("lastTransitionTime") if previous.get("status") == status else None
    return {
        "type": "Ready",
        "status": status,
        "reason": readiness.reason,
        "message": readiness.message,
        "observedGeneration": generation,
        "lastTransitionTime": since or datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
    }
