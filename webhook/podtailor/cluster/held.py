"""Deletes the pods and jobs that were held in an outage, so that Flyte makes them again, tailored this time.

Every replica does this, with no leader. Each delete names the object's UID, so none can hit a replacement.
The API server passes each delete through podtailor's `/replace-held` webhook, which refuses it unless the
object would now be decided on. So nothing is deleted while its replacement would only be held in turn.
"""

import logging
import threading
import time
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from podtailor.cluster.client import ApiError, Client
from podtailor.cluster.resources import JOBS, PODS, Resource
from podtailor.kube.tree import Json
from podtailor.policy.held import HELD_SELECTOR, can_be_held

log = logging.getLogger(__name__)

DELETES_PER_SECOND = 20
# After this many deletes the objects are listed again, so that no job waits behind a long backlog of pods.
DELETES_PER_ROUND = 1000
PAUSE_SECONDS = 5.0
# A long list is dear for the API server, so the pause grows by a second for this many objects that stay held.
OBJECTS_PER_SECOND_OF_PAUSE = 500
# The waits before a name is replaced a second time, a third, and so on.
REPEAT_WAITS = (10.0, 30.0, 60.0, 180.0, 600.0)


class HeldObject(NamedTuple):
    """What is kept of a listed object. A backlog of whole pods would not fit in a replica's memory."""

    resource: Resource
    namespace: str
    name: str
    uid: str
    scope: tuple[str, ...]  # kind, namespace, project and domain: such objects tend to be refused together
    is_deletable: bool


class RepeatBrake:
    """Makes a name wait longer each time that it is held again soon after it was replaced.

    The webhook can't foresee every cause. With the mutating registration deleted, say, each replacement is
    held although podtailor could decide on it.
    """

    def __init__(self) -> None:
        self._replaced: dict[tuple[str, str, str], tuple[int, float]] = {}  # how often, and when last

    def allows(self, held: HeldObject, now: float) -> bool:
        times, last = self._replaced.get(_full_name(held), (0, 0.0))
        return not times or now - last >= REPEAT_WAITS[min(times, len(REPEAT_WAITS)) - 1]

    def note_replaced(self, held: HeldObject, now: float) -> None:
        times, _ = self._replaced.get(_full_name(held), (0, 0.0))
        self._replaced[_full_name(held)] = times + 1, now

    def forget_old(self, now: float) -> None:
        oldest = now - 2 * REPEAT_WAITS[-1]
        self._replaced = {name: entry for name, entry in self._replaced.items() if entry[1] > oldest}


class HeldReplacer:
    def __init__(self, client: Client) -> None:
        self.counts: dict[str, int] = {}  # by kind, how many objects are held
        self._client = client
        self._brake = RepeatBrake()
        self._refused_at: dict[str, float] = {}  # by UID
        self._complaints: set[str] = set()
        self._earlier_complaints: set[str] = set()

    def run(self, stop: threading.Event) -> None:
        while not stop.is_set():
            try:
                if self.run_round(stop) == DELETES_PER_ROUND:
                    continue
            except Exception:  # If this thread ended, held tasks would wait for good.
                log.exception("can't replace held objects; retrying")
            stop.wait(PAUSE_SECONDS + sum(self.counts.values()) / OBJECTS_PER_SECOND_OF_PAUSE)

    def run_round(self, stop: threading.Event) -> int:
        """List the held objects, delete those that podtailor can now decide on, and return how many went."""
        self._earlier_complaints, self._complaints = self._complaints, set()
        self._brake.forget_old(time.monotonic())
        deleted, refused_scopes = 0, set()
        for held in self._list_in_order():
            started = time.monotonic()
            if not held.is_deletable or held.scope in refused_scopes or not self._brake.allows(held, started):
                continue
            if self._delete(held):
                self._brake.note_replaced(held, started)
                self.counts[held.resource.kind] -= 1
                deleted += 1
            else:
                # The rest of its scope waits for the next round, so an invalid policy delays no other team.
                self._refused_at[held.uid] = started
                refused_scopes.add(held.scope)
            if stop.wait(started + 1 / DELETES_PER_SECOND - time.monotonic()) or deleted == DELETES_PER_ROUND:
                break
        return deleted

    def _list_in_order(self) -> list[HeldObject]:
        # An object is listed once for each version of its kind that the cluster serves.
        listed = {held.uid: held for resource in (*JOBS, PODS) for held in self._list(resource)}
        counts = Counter(held.resource.kind for held in listed.values())
        self.counts = {resource.kind: counts[resource.kind] for resource in (*JOBS, PODS)}
        self._refused_at = {uid: at for uid, at in self._refused_at.items() if uid in listed}
        # Jobs go first: a job has no gate, so its operator's pods start as soon as podtailor admits them.
        # Of the rest, the one refused most recently goes last, so that it can't block its scope for good.
        return sorted(
            listed.values(), key=lambda held: (held.resource == PODS, self._refused_at.get(held.uid, 0.0))
        )

    def _list(self, resource: Resource) -> Iterator[HeldObject]:
        try:
            for obj in self._client.list(resource, "", {"labelSelector": HELD_SELECTOR}).items:
                yield _summarize(resource, obj)
        except ApiError as error:
            if error.status != 404:  # which means that the kind is not installed
                self._complain(f"can't list held {resource.plural}", error)

    def _delete(self, held: HeldObject) -> bool:
        """Return whether the object is gone, by this delete or by another replica's."""
        # A batch Job would otherwise leave its pods behind.
        options = {"preconditions": {"uid": held.uid}, "propagationPolicy": "Background"}
        try:
            self._client.delete(held.resource, held.name, held.namespace, options)
        except ApiError as error:
            if error.status in (404, 409):
                return True
            self._complain(f"can't replace held {held.resource.plural} in {held.namespace}", error)
            return False
        fields = {"kind": held.resource.kind, "namespace": held.namespace, "object": held.name}
        log.info("replaced a held object", extra=fields)
        return True

    def _complain(self, message: str, error: ApiError) -> None:
        """Log a failure once, and not again for as long as every round meets it."""
        if message not in self._complaints and message not in self._earlier_complaints:
            log.warning(message, extra={"cause": str(error)})
        self._complaints.add(message)


def _summarize(resource: Resource, obj: Json) -> HeldObject:
    metadata = obj["metadata"]
    namespace, labels = metadata["namespace"], metadata["labels"]
    scope = resource.kind, namespace, labels.get("project", ""), labels.get("domain", "")
    is_deletable = can_be_held(obj) and "deletionTimestamp" not in metadata
    return HeldObject(resource, namespace, metadata["name"], metadata["uid"], scope, is_deletable)


def _full_name(held: HeldObject) -> tuple[str, str, str]:
    return held.resource.kind, held.namespace, held.name
