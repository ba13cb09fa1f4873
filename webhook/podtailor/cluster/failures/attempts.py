"""Works out which task a pod belongs to, and which attempt of that task it is."""

from hashlib import blake2b
from typing import NamedTuple

from podtailor.kube.tree import Json, dig
from podtailor.policy.annotations.keys import FAILURES_PATH
from podtailor.policy.attempts import attempt_of
from podtailor.policy.flyte import FLYTE_1_GROUP, FLYTE_2_GROUP, OWNER_GROUPS


class TaskAttempt(NamedTuple):
    task: bytes  # a digest, equal for all the pods of one task and the same size whatever their names
    number: int  # from 1
    # Flyte 2 replaces a lost pod without counting an attempt, so one attempt can fail several times.
    can_repeat: bool


def task_attempt(namespace: str, pod: Json) -> TaskAttempt | None:
    """Return the pod's task and attempt, or None unless Flyte made the pod and its task can be told."""
    metadata = pod["metadata"]
    owner: Json = next((each for each in metadata.get("ownerReferences") or () if each.get("controller")), {})
    group = owner.get("apiVersion", "").partition("/")[0]
    if group not in OWNER_GROUPS:
        return None
    number, stem = attempt_of(pod), ""
    if group == FLYTE_1_GROUP:
        # The owner is the whole execution, and `node-id` repeats under different parents. Only the name,
        # STEM-N, is unique to a task. Flyte hashes a long name whole, which leaves nothing to go by.
        stem, _, suffix = metadata.get("name", "").rpartition("-")
        if not stem or suffix != str(number - 1):
            return None
    # With the namespace in it, a pod that copies another namespace's owner can't change that task's note.
    task = blake2b(f"{namespace}/{owner['uid']}/{stem}".encode(), digest_size=16).digest()
    return TaskAttempt(task, number, can_repeat=group == FLYTE_2_GROUP)


def attempt_needing_note(namespace: str, obj: Json) -> TaskAttempt | None:
    """Return the attempt of a new pod that may follow a failure, and has no note yet. Otherwise None."""
    try:
        if obj.get("kind", "Pod") != "Pod" or dig(obj, FAILURES_PATH) is not None:
            return None
        attempt = task_attempt(namespace, obj)
    except (TypeError, AttributeError, LookupError):  # The engine says what is malformed.
        return None
    return attempt if attempt and (attempt.number > 1 or attempt.can_repeat) else None
