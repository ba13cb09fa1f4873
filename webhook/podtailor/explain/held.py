"""Says why `failurePolicy: Hold` has held a stored pod or job, and what frees it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from podtailor.kube.tree import Json
from podtailor.policy import held
from podtailor.policy.problems import Problem

_NO_ANSWER = "No replica of podtailor answered when it was created."


@dataclass(frozen=True)
class Held:
    cause: str
    remedies: list[str]  # what frees it, and what stands in the way of that
    command: str  # the kubectl command that frees it


def why_held(stored: Json, namespace: str, faults: Sequence[Problem], is_enabled: bool | None) -> Held | None:
    """Return why the object is held, or None if it isn't.

    `faults` are why podtailor could not decide on it today either. `is_enabled` is whether its namespace is
    still opted in, or None if that is not known.
    """
    metadata = stored.get("metadata") or {}
    # An AdmissionReview under Hold has the marks too, but its object has not been stored yet.
    if not (held.is_marked(stored) and metadata.get("creationTimestamp")):
        return None
    cause = held.cause_of(stored)
    return Held(
        f"podtailor could not decide on it: {cause}" if cause else _NO_ANSWER,
        list(_remedies(stored, faults, is_enabled)),
        f"kubectl delete {stored['kind'].lower()} {metadata.get('name')} -n {namespace}",
    )


def _remedies(stored: Json, faults: Sequence[Problem], is_enabled: bool | None) -> Iterator[str]:
    metadata = stored["metadata"]
    if metadata.get("deletionTimestamp") and (finalizers := metadata.get("finalizers")):
        yield (
            f"It has been deleted, and only these finalizers keep it: {', '.join(finalizers)}. "
            "Remove them. On Flyte 2, also turn inject-finalizer off."
        )
    elif not held.is_made_again(stored):
        yield "Only deleting it frees it. Flyte will not create it again, so do that yourself."
    elif is_enabled is False:
        yield "Its namespace is no longer opted in. Delete it, and Flyte creates it again."
    else:
        yield (
            "Once podtailor can decide on it, and if Hold is still on, "
            "podtailor deletes it and Flyte creates it again."
        )
        yield from (f"That waits until this is fixed: {fault}" for fault in faults)
