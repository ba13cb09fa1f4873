"""Reads which attempt of its task a pod is, and why the earlier ones failed. Attempts count from 1."""

from collections import Counter
from contextlib import suppress

from podtailor.kube.failures import MAX_CAUSES, Cause
from podtailor.kube.names import quote
from podtailor.kube.tree import Json, dig, put
from podtailor.kube.validity import MAX_INT32
from podtailor.policy.annotations.keys import FAILURES_PATH
from podtailor.policy.flyte import PRIMARY_CHOICE, find_primary
from podtailor.policy.problems import InputError, suggest

VARIABLE = "FLYTE_ATTEMPT_NUMBER"  # counts from 0
MAX_ATTEMPT = MAX_INT32  # the highest that a policy can name
_LABEL = ("metadata", "labels", "attempt")  # Flyte 2's, which counts from 1
_CAUSES = tuple(cause.value for cause in Cause)


def task_container(pod: Json) -> Json | None:
    """Return the container whose env names the task and its attempt. `tasks` can't choose this one."""
    containers: list[Json] = pod["spec"]["containers"]
    if len(containers) == 1:
        return containers[0]
    name = dig(pod, ("metadata", "annotations", PRIMARY_CHOICE))
    named = (container for container in containers if container["name"] == name)
    return next(named, None) or find_primary(pod)


def attempt_of(pod: Json) -> int:
    value = None
    for entry in (task_container(pod) or {}).get("env") or ():
        if entry.get("name") == VARIABLE:
            value = entry.get("value")  # Where a name repeats, the last entry counts.
    if (number := _number(value)) is not None:
        return number + 1
    return _number(dig(pod, _LABEL)) or 1


def _number(text: str | None) -> int | None:
    """Parse a run of digits. A very long one is cut, since all numbers above MAX_ATTEMPT act alike."""
    if not text or not (text.isascii() and text.isdigit()):
        return None
    return int(text.lstrip("0")[: len(str(MAX_ATTEMPT)) + 1] or "0")


def cause_fault(name: str) -> str | None:
    return None if name in _CAUSES else f"{quote(name)} is not a cause of failure; {suggest(name, _CAUSES)}"


def read_failures(note: str) -> tuple[Cause, ...]:
    """Parse the `podtailor.io/failures` note, oldest cause first. Raises InputError."""
    if len(names := _listed(note)) > MAX_CAUSES:
        raise InputError(f"lists {len(names)} causes, and the limit is {MAX_CAUSES}; keep the latest")
    for fault in filter(None, map(cause_fault, names)):
        raise InputError(fault)
    return tuple(map(Cause, names))


def _listed(note: str) -> list[str]:
    return list(filter(None, map(str.strip, note.split(","))))


def noted_causes(pod: Json) -> tuple[Cause, ...]:
    """Return the causes in the pod's note, or none if the note is invalid. The engine denies such a pod."""
    if note := dig(pod, FAILURES_PATH):
        with suppress(InputError):
            return read_failures(note)
    return ()


def causes_of(pod: Json) -> tuple[Cause, ...]:
    """Return why the pod's earlier attempts failed, for display. There are at most MAX_CAUSES."""
    noted = noted_causes(pod)
    return noted + (Cause.UNKNOWN,) * (min(attempt_of(pod) - 1, MAX_CAUSES) - len(noted))


def failure_counts(pod: Json) -> Counter[Cause]:
    """Count the earlier failures by cause. Attempts that the note doesn't account for are Unknown."""
    counts = Counter(noted := noted_causes(pod))
    counts[Cause.UNKNOWN] += max(attempt_of(pod) - 1 - len(noted), 0)
    return counts


def with_attempt(pod: Json, attempt: int) -> Json:
    """Return a copy of a pod or template as Flyte would create it for that attempt. Raises InputError.

    The failures note keeps one cause for each earlier attempt.
    """
    if not 1 <= attempt <= MAX_ATTEMPT:
        raise InputError(f"an attempt is a number from 1 to {MAX_ATTEMPT}")
    if len(causes := _listed(dig(pod, FAILURES_PATH) or "")) >= attempt:
        pod = put(pod, FAILURES_PATH, ",".join(causes[: attempt - 1]) or None)
    container = task_container(pod)
    env = (container or {}).get("env") or []
    has_variable = any(entry.get("name") == VARIABLE for entry in env)
    if container is None or dig(pod, _LABEL) is not None:
        pod = put(pod, _LABEL, str(attempt))
        if container is None or not has_variable:
            return pod
    variable = {"name": VARIABLE, "value": str(attempt - 1)}
    env = [variable if entry.get("name") == VARIABLE else entry for entry in env]
    changed = container | {"env": env if has_variable else [*env, variable]}
    return put(
        pod, ("spec", "containers"), [changed if c is container else c for c in pod["spec"]["containers"]]
    )
