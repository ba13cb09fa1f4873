"""The `podtailor.io/*` annotations of a pod: what its author asks for."""

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from podtailor.kube.pod_sets import PLAIN, Role
from podtailor.kube.quantity import Quantity
from podtailor.policy.annotations.entries import (
    ENTRY_KEYS,
    MAX_RETRY_STEPS,
    ROLES,
    Selection,
    Value,
    Values,
    unknown_key,
)
from podtailor.policy.annotations.values import READERS as READERS
from podtailor.policy.annotations.values import SIZING_KEYS as SIZING_KEYS
from podtailor.policy.annotations.values import accelerator_names
from podtailor.policy.flyte import PREFIX
from podtailor.policy.fragments.fragment import Fragment
from podtailor.policy.problems import MAX_PROBLEMS, InputError, Problem, Reason
from podtailor.policy.redaction import without_env_values

# podtailor's own notes on a pod.
APPLIED = f"{PREFIX}applied"
GROWN_FROM = f"{PREFIX}grown-from"

MAX_BYTES = 32 * 1024

# The pods of a wide map task all ask for the same, so what is cheap to read is also cached.
_MAX_CHEAP_LENGTH = 4096
_has_anchor = re.compile(r"&[\w-]").search
_WITHOUT_SIZES = PLAIN._replace(computes=False)
_WITH_ENTRIES = tuple(PREFIX + key for key in ENTRY_KEYS)

Written = tuple[tuple[str, str], ...]


@dataclass(frozen=True, slots=True, eq=False)
class PodAnnotations:
    """Each field is None or empty if its annotation is absent, or has a problem."""

    template: tuple[str, ...] = ()
    override_template: tuple[str, ...] = ()
    override: Fragment | None = None
    accelerator: str | None = None  # as typed
    cpu: Quantity | None = None
    memory: Quantity | None = None
    ephemeral_storage: Quantity | None = None
    gpu: Quantity | None = None
    shm: Quantity | None = None
    primary_container: str | None = None
    explicit_resources: tuple[str, ...] = ()

    sources: Mapping[str, str] = field(default_factory=dict)  # key → where it was written
    problems: tuple[Problem, ...] = ()
    has_roles: bool = False  # whether `roles` was written for this task, even if this pod ignores it
    from_roles: frozenset[str] = frozenset()  # the keys whose value came through `roles`
    # Each entry of `on-retry` by itself. Those up to this attempt are already in the fields above.
    retry_steps: tuple["PodAnnotations", ...] = ()

    @property
    def accelerators(self) -> tuple[str, ...]:
        """The accelerators that `accelerator` names, the preferred one first."""
        return () if self.accelerator is None else accelerator_names(self.accelerator)


def read_pod_annotations(
    annotations: Mapping[str, str],
    task_names: Callable[[], Collection[str]],
    role: Role = PLAIN,
    attempt: Callable[[], int] = lambda: 1,
) -> PodAnnotations:
    """`task_names` and `attempt` are called only for a pod with `tasks`, `roles` or `on-retry`."""
    written, size, has_entries, has_anchors = [], 0, False, False
    for key, value in annotations.items():
        if key.startswith(PREFIX) and key != APPLIED and key != GROWN_FROM:
            written.append((key, value))
            size += len(key) + len(value.encode())
            has_entries = has_entries or key.startswith(_WITH_ENTRIES)
            has_anchors = has_anchors or ("&" in value and bool(_has_anchor(value)))
    if size > MAX_BYTES:
        message = f"they hold {size} bytes, and the limit is 32 KiB; move the bulk into a template"
        return PodAnnotations(
            problems=(Problem((), message, f"the {PREFIX} annotations", Reason.ANNOTATION),)
        )
    if not has_entries:  # Only entries name roles, and a job's names would make the cache's keys large.
        role = PLAIN if role.computes else _WITHOUT_SIZES
    is_large = size > _MAX_CHEAP_LENGTH or has_anchors or role.known is not None
    read = _read if is_large else _read_cached
    if not has_entries:
        return read(tuple(written), frozenset(), role, 1)
    return read(tuple(written), frozenset(task_names()), role, min(attempt(), MAX_RETRY_STEPS + 1))


def _read(written: Written, task_names: frozenset[str], role: Role, attempt: int) -> PodAnnotations:
    selection = Selection({key.removeprefix(PREFIX): Value(key, text) for key, text in written}, role)
    selection.apply_tasks(task_names)
    has_roles = ROLES in selection.values
    selection.apply_roles()
    steps = selection.apply_on_retry(attempt)
    fields = _fields(selection.values, selection)
    retry_steps = tuple(PodAnnotations(**_fields(step, selection)) for step in steps)
    # A step in force is read twice, and so are its problems.
    problems = without_env_values(dict.fromkeys(selection.problems), (text for _, text in written))
    return PodAnnotations(**fields, problems=problems, has_roles=has_roles, retry_steps=retry_steps)


_read_cached = lru_cache(maxsize=128)(_read)


def _fields(values: Values, selection: Selection) -> dict[str, Any]:
    """The arguments of a PodAnnotations with these values."""
    fields: dict[str, Any] = {
        "sources": {key: value.source for key, value in values.items()},
        "from_roles": frozenset(key for key, value in values.items() if value.is_from_roles),
    }
    for key, value in values.items():
        if len(selection.problems) >= MAX_PROBLEMS:
            break
        with selection.reporting(value.source):
            if key not in READERS:
                raise InputError(unknown_key(key, (*READERS, *ENTRY_KEYS), PREFIX))
            fields[key.replace("-", "_")] = READERS[key](value.written)
    return fields
