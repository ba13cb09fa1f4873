"""Remembers the latest pod of each task, and writes the `podtailor.io/failures` note for the next one."""

from collections import OrderedDict
from typing import NamedTuple

from podtailor.cluster.client import Listing
from podtailor.cluster.failures.attempts import TaskAttempt, task_attempt
from podtailor.cluster.resources import Resource
from podtailor.kube.failures import MAX_CAUSES, Cause, cause_of
from podtailor.kube.tree import Json, dig
from podtailor.policy.annotations.keys import FAILURES_PATH
from podtailor.policy.attempts import task_container

# Past this many tasks, the one whose pod changed longest ago is forgotten.
MAX_TASKS = 50_000

_CAUSES_BY_NAME = {cause.value: cause for cause in Cause}


class _LatestPod(NamedTuple):
    """All that is kept of a pod."""

    uid_hash: int
    attempt: int
    earlier: tuple[Cause, ...]  # why the pods before it ended
    cause: Cause | None  # None until it has ended


class Note(NamedTuple):
    text: str  # empty where there is nothing to say
    is_complete: bool  # False if the watch has not yet seen the previous pod end


class FailureMemory:
    """Takes the events of one watch of pods. That watch's thread writes, and others read without a lock."""

    def __init__(self, max_tasks: int = MAX_TASKS) -> None:
        self._max_tasks = max_tasks
        self._latest: OrderedDict[bytes, _LatestPod] = OrderedDict()

    def replace(self, resource: Resource, listing: Listing) -> None:
        """Forget everything when the watch starts over: a task's latest pod may have come and gone unseen."""
        self._latest.clear()

    def update(self, resource: Resource, obj: Json, *, deleted: bool) -> None:
        attempt = task_attempt(obj["metadata"]["namespace"], obj)
        if attempt is None:
            return
        uid_hash, known = hash(obj["metadata"]["uid"]), self._latest.get(attempt.task)
        if known and known.attempt > attempt.number:
            return  # An earlier pod is still shutting down.
        if known and known.uid_hash == uid_hash and known.cause:
            return  # The first cause stands. What follows, such as Flyte's deleting the pod, is clean-up.
        primary = task_container(obj)
        cause = cause_of(obj, primary["name"] if primary else None, is_deleted=deleted)
        self._latest[attempt.task] = _LatestPod(
            uid_hash, attempt.number, _earlier_causes(obj, attempt), cause
        )
        self._latest.move_to_end(attempt.task)
        if len(self._latest) > self._max_tasks:
            self._latest.popitem(last=False)

    def note_for(self, attempt: TaskAttempt) -> Note:
        """Return the causes of a new pod's earlier failures, oldest first, as far as they are known."""
        known = self._latest.get(attempt.task)
        if known is None or known.attempt > attempt.number:
            return Note("", is_complete=attempt.number == 1 or known is not None)
        attempts_since = attempt.number - known.attempt
        if attempts_since == 0 and not attempt.can_repeat:
            return Note(",".join(known.earlier), is_complete=True)
        seen = (known.cause,) if known.cause else ()
        unseen = _unknown(attempts_since - len(seen))
        text = ",".join((*known.earlier, *seen, *unseen)[-MAX_CAUSES:])
        # Flyte 2 seldom counts a lost node as an attempt, so the watch has probably yet to see another pod.
        may_lag = attempt.can_repeat and attempts_since > 0 and known.cause is Cause.NODE_LOST
        return Note(text, is_complete=bool(seen) and not unseen and not may_lag)


def _earlier_causes(pod: Json, attempt: TaskAttempt) -> tuple[Cause, ...]:
    """Read a pod's own note, adding Unknown for each earlier attempt that it doesn't account for."""
    note = dig(pod, FAILURES_PATH)
    names = note.rsplit(",", MAX_CAUSES)[-MAX_CAUSES:] if note else []
    # A pod in an audited namespace can be stored with any note. Passing that on could get its retry denied.
    causes = tuple(_CAUSES_BY_NAME.get(name.strip(), Cause.UNKNOWN) for name in names)
    if len(causes) == MAX_CAUSES:  # Older causes were dropped from a full note, not missed.
        return causes
    return (causes + _unknown(attempt.number - 1 - len(causes)))[-MAX_CAUSES:]


def _unknown(count: int) -> tuple[Cause, ...]:
    return (Cause.UNKNOWN,) * min(count, MAX_CAUSES)
