"""Reads which attempt of its task a pod is. Attempts count from 1."""

from podtailor.kube.tree import Json, dig, put
from podtailor.kube.validity import MAX_INT32
from podtailor.policy.flyte import PRIMARY_CHOICE, find_primary
from podtailor.policy.problems import InputError

VARIABLE = "FLYTE_ATTEMPT_NUMBER"  # counts from 0
MAX_ATTEMPT = MAX_INT32  # the highest that a policy can name
_LABEL = ("metadata", "labels", "attempt")  # Flyte 2's, which counts from 1


def task_container(pod: Json) -> Json | None:
    """Return the container whose env names the task and its attempt. `tasks` can't choose this one."""
    name = dig(pod, ("metadata", "annotations", PRIMARY_CHOICE))
    named = (container for container in pod["spec"]["containers"] if container["name"] == name)
    return next(named, None) or find_primary(pod)


def attempt_of(pod: Json) -> int:
    env = (task_container(pod) or {}).get("env") or ()
    values = [entry.get("value") for entry in env if entry.get("name") == VARIABLE]
    if values and (number := _number(values[-1])) is not None:
        return number + 1
    return _number(dig(pod, _LABEL)) or 1


def _number(text: str | None) -> int | None:
    """Parse a run of digits. A very long one is cut, since all numbers above MAX_ATTEMPT act alike."""
    if not text or not (text.isascii() and text.isdigit()):
        return None
    return int(text.lstrip("0")[: len(str(MAX_ATTEMPT)) + 1] or "0")


def with_attempt(pod: Json, attempt: int) -> Json:
    """Return a copy of a pod or template as Flyte would create it for that attempt. Raises InputError."""
    if not 1 <= attempt <= MAX_ATTEMPT:
        raise InputError(f"an attempt is a number from 1 to {MAX_ATTEMPT}")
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
