"""Reads a pod's `podtailor.io/*` annotations into what its author asks for."""

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from podtailor.kube.pod_sets import PLAIN, Role
from podtailor.kube.quantity import Quantity
from podtailor.policy.annotations.entries import (
    MAX_RETRY_STEPS,
    ValueSelector,
    WrittenValue,
    WrittenValues,
    unknown_key,
)
from podtailor.policy.annotations.keys import (
    AMOUNT_KEYS,
    AUTHOR_KEYS,
    ENTRY_KEYS,
    NOTES,
    ROLES,
    SETTINGS,
    field_name,
)
from podtailor.policy.annotations.values import accelerator_names
from podtailor.policy.flyte import PREFIX
from podtailor.policy.fragments.fragment import Fragment
from podtailor.policy.lazy import lazy
from podtailor.policy.problems import MAX_PROBLEMS, InputError, Problem, Reason
from podtailor.policy.redaction import without_env_values

MAX_BYTES = 32 * 1024

# Up to this size, annotations are quick to parse. Their result is also cached, since the pods of a wide map
# task all ask for the same.
SHORT_BYTES = 4096
_has_anchor = re.compile(r"&[\w-]").search
_WITHOUT_SIZES = PLAIN._replace(computes=False)
_WITH_ENTRIES = tuple(PREFIX + key for key in ENTRY_KEYS)
_AMOUNT_FIELDS = tuple((key, field_name(key)) for key in AMOUNT_KEYS)


@dataclass(frozen=True, eq=False)
class PodAnnotations:
    """The settings in force for one pod. A field is None or empty if its annotation is absent or invalid."""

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
    keep_size: bool = False

    sources: Mapping[str, str] = field(default_factory=dict)  # key → where it was written
    problems: tuple[Problem, ...] = ()
    has_roles: bool = False  # whether `roles` was written for this task, even if this pod ignores it
    from_roles: frozenset[str] = frozenset()  # the keys whose value came through `roles`
    # Each entry of `on-retry` by itself. Those up to this attempt are already in the fields above.
    retry_steps: tuple["PodAnnotations", ...] = ()
    task_globs: Mapping[str, bool] = field(default_factory=dict)  # each glob of `tasks` → whether it matched

    @lazy
    def amounts(self) -> dict[str, Quantity]:
        """The plain amounts that are set, such as `memory` and `gpu`, by their keys."""
        return {key: amount for key, name in _AMOUNT_FIELDS if (amount := getattr(self, name))}

    @property
    def accelerators(self) -> tuple[str, ...]:
        """The accelerators that `accelerator` names, the preferred one first."""
        return () if self.accelerator is None else accelerator_names(self.accelerator)


def read_pod_annotations(
    annotations: Mapping[str, str],
    task_names: Callable[[], Collection[str]],
    role: Role = PLAIN,
    attempt: Callable[[], int] = lambda: 1,
    before_slow_read: Callable[[], None] = lambda: None,
) -> PodAnnotations:
    """Return the settings in force for one pod, with any problems in them.

    `task_names` and `attempt` are called only if the pod has `tasks`, `roles` or `on-retry`.
    `before_slow_read` is called if parsing may take long, so that it can raise instead.
    """
    written, size, has_entries, has_anchors = [], 0, False, False
    for key, value in annotations.items():
        if key.startswith(PREFIX) and key not in NOTES:
            written.append((key, value))
            size += len(key) + len(value.encode())
            has_entries = has_entries or key.startswith(_WITH_ENTRIES)
            has_anchors = has_anchors or ("&" in value and bool(_has_anchor(value)))
    if size > MAX_BYTES:
        message = f"they hold {size} bytes, and the limit is 32 KiB; move the bulk into a template"
        too_large = Problem((), message, f"the {PREFIX} annotations", Reason.ANNOTATION)
        return PodAnnotations(problems=(too_large,))
    if not has_entries:  # Only entries need the role's names, which would make the cache's keys large.
        role = PLAIN if role.computes else _WITHOUT_SIZES
    if is_large := size > SHORT_BYTES or has_anchors:  # A YAML alias can expand short text to a megabyte.
        before_slow_read()
    read = _read if is_large or role.known is not None else _read_cached  # A job's list of roles can be long.
    if not has_entries:
        return read(tuple(written), frozenset(), role, 1)
    return read(tuple(written), frozenset(task_names()), role, min(attempt(), MAX_RETRY_STEPS + 1))


def _read(
    written: tuple[tuple[str, str], ...], task_names: frozenset[str], role: Role, attempt: int
) -> PodAnnotations:
    values = {key.removeprefix(PREFIX): WrittenValue(key, text) for key, text in written}
    selector = ValueSelector(values, role)
    selector.apply_tasks(task_names)
    has_roles = ROLES in selector.values
    selector.apply_roles()
    steps = selector.apply_on_retry(attempt)
    fields = _fields(selector.values, selector)
    retry_steps = tuple(PodAnnotations(**_fields(step, selector)) for step in steps)
    # A step that is in force was read twice, so drop its duplicate problems.
    problems = without_env_values(dict.fromkeys(selector.problems), (text for _, text in written))
    return PodAnnotations(
        **fields,
        problems=problems,
        has_roles=has_roles,
        retry_steps=retry_steps,
        task_globs=selector.task_globs,
    )


_read_cached = lru_cache(maxsize=128)(_read)


def _fields(values: WrittenValues, selector: ValueSelector) -> dict[str, Any]:
    """Parse the values into arguments for PodAnnotations. Problems are recorded in `selector`."""
    fields: dict[str, Any] = {
        "sources": {key: value.source for key, value in values.items()},
        "from_roles": frozenset(key for key, value in values.items() if value.is_from_roles),
    }
    for key, value in values.items():
        if len(selector.problems) >= MAX_PROBLEMS:
            break
        with selector.reporting(value.source):
            if key not in SETTINGS:
                raise InputError(unknown_key(key, AUTHOR_KEYS, PREFIX))
            fields[field_name(key)] = SETTINGS[key].read(value.written)
    return fields
