"""Applies `tasks`, `roles` and `on-retry`, whose entries replace other annotations for some pods only."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from podtailor.kube.names import quote
from podtailor.kube.pod_sets import Role
from podtailor.kube.quantity import QuantityError
from podtailor.kube.tree import Json, Location
from podtailor.policy.annotations.keys import ENTRY_KEYS, ON_RETRY, ROLES, SETTINGS, SIZING_KEYS, TASKS
from podtailor.policy.annotations.values import listed_names, structured, template_names
from podtailor.policy.flyte import PREFIX
from podtailor.policy.globs import matches
from podtailor.policy.problems import MAX_PROBLEMS, InputError, Invalid, Problem, Reason, listing, nearest

MAX_ENTRIES = 64
MAX_GLOB_LENGTH = 512
MAX_RETRY_STEPS = 8


class WrittenValue(NamedTuple):
    """One key's value, before it is parsed."""

    source: str  # where it was written
    written: Any
    is_from_roles: bool = False


WrittenValues = dict[str, WrittenValue]


def is_tasks(key: str) -> bool:
    return key == TASKS or key.startswith(f"{TASKS}.")


def unknown_key(key: str, known: Collection[str], prefix: str = "") -> str:
    """Return the message for a key that isn't in `known`, with the likeliest fix."""
    if key in ("managed", "enabled"):
        return f"is a label of {'pods' if key == 'managed' else 'namespaces'}, not an annotation; move it"
    if key in ENTRY_KEYS:
        return f"is not a known key here; nest them in this order: {', '.join(ENTRY_KEYS)}"
    return f"is not a known key; the nearest is {prefix}{nearest(key, known, cutoff=0)}"


class ValueSelector:
    """The annotation values that hold for one pod. Each `apply_` method puts matching entries over them."""

    def __init__(self, values: WrittenValues, role: Role) -> None:
        self.values, self.role = values, role
        self.problems: list[Problem] = []
        self.task_globs: dict[str, bool] = {}

    @contextmanager
    def reporting(self, source: str) -> Iterator[None]:
        """Catch bad input inside the block, and record it as a problem of `source`."""
        try:
            yield
        except (InputError, QuantityError) as error:
            found = error.problems if isinstance(error, Invalid) else [Problem((), str(error))]
            self.problems += [problem._replace(source=source, reason=Reason.ANNOTATION) for problem in found]

    def apply_tasks(self, task_names: Collection[str]) -> None:
        for key in sorted(filter(is_tasks, self.values)):
            tasks = self.values.pop(key)
            entries = self._mapping(tasks, "task-name globs", "{'*.train': {gpu: 4}}")
            for glob, entry in entries.items():
                if len(glob) > MAX_GLOB_LENGTH:
                    self._refuse(tasks, (glob[:80],), f"is longer than a glob's {MAX_GLOB_LENGTH} characters")
                    continue
                values = self._entry(tasks, glob, entry, (ROLES, ON_RETRY))
                self.task_globs[glob] = any(matches(name, glob) for name in task_names)
                if self.task_globs[glob]:
                    self._apply(values)

    def apply_roles(self) -> None:
        """Apply the entries for this role. A plain pod ignores them, since a launch reaches every pod."""
        role, roles = self.role, self.values.pop(ROLES, None)
        for key in SIZING_KEYS:
            if key in self.values and not self._applies_to_role(key, self.values[key]):
                del self.values[key]
        if not roles or not role.is_tailored:
            return
        roles, by_role = roles._replace(is_from_roles=True), {}
        for name, entry in self._mapping(roles, "roles", "{head: {memory: 16Gi}}").items():
            if role.known is not None and name not in role.known:
                guess = nearest(name, role.known)
                hint = f" (did you mean {guess}?)" if guess else ""
                message = f"the job has no role {quote(name)}{hint}; it has: {listing(role.known)}"
                self._refuse(roles, (), message)
            by_role[name] = self._entry(roles, name, entry, (ON_RETRY,))
        for name in role.names:
            if name in by_role:
                self._apply(by_role[name])

    def apply_on_retry(self, attempt: int) -> list[WrittenValues]:
        """Apply the steps up to this attempt. Return all steps, so that the later ones can be checked."""
        if not (ladder := self.values.pop(ON_RETRY, None)):
            return []
        steps = []
        for index, entry in enumerate(self._list(ladder)):
            values = self._entry(ladder, index, entry, ())
            steps.append({key: value for key, value in values.items() if self._applies_to_role(key, value)})
        for step in steps[: attempt - 1]:
            self._apply(step)
        return [{key: _without_plus(key, value) for key, value in step.items()} for step in steps]

    def _applies_to_role(self, key: str, value: WrittenValue) -> bool:
        """Return False for a size that a role such as Ray's head ignores, since `roles` didn't give it."""
        if self.role.computes or value.is_from_roles or key not in SIZING_KEYS:
            return True
        with self.reporting(value.source):
            SETTINGS[key].read(value.written)  # only to report a mistake in it
        return False

    def _apply(self, values: WrittenValues) -> None:
        for key, value in values.items():
            if not _has_plus(key, value):
                self.values[key] = value
                continue
            with self.reporting(value.source):
                added = template_names(_without_plus(key, value).written)
                earlier = template_names(self.values[key].written) if key in self.values else ()
                self.values[key] = value._replace(written=[*(n for n in earlier if n not in added), *added])

    def _mapping(self, holder: WrittenValue, keys: str, example: str) -> Json:
        with self.reporting(holder.source):
            if not isinstance(entries := structured(holder.written), dict | None):
                raise InputError(f"must map {keys} to annotations, such as {example}")
            if len(entries or ()) > MAX_ENTRIES:
                raise InputError(f"has {len(entries or ())} entries, and the limit is {MAX_ENTRIES}")
            return entries or {}
        return {}

    def _list(self, holder: WrittenValue) -> list[Any]:
        with self.reporting(holder.source):
            if not isinstance(steps := structured(holder.written), list | None):
                raise InputError("must be a list with an entry for each retry, such as [{memory: 32Gi}]")
            if (count := len(steps or ())) > MAX_RETRY_STEPS:
                fix = "remove some, since the last applies to every later attempt"
                raise InputError(f"has {count} steps, and the limit is {MAX_RETRY_STEPS}; {fix}")
            return steps or []
        return []

    def _entry(
        self, holder: WrittenValue, name: str | int, entry: Any, nested: tuple[str, ...]
    ) -> WrittenValues:
        """Return one entry's values. Its keys are checked even if it doesn't apply, to catch typos early."""
        if not isinstance(entry, dict | None):
            self._refuse(holder, (name,), "must map annotations to values, such as {gpu: 4}")
            return {}
        values = {}
        for written, value in (entry or {}).items():
            if len(self.problems) >= MAX_PROBLEMS:
                break
            key = written.removeprefix(PREFIX)
            if key not in SETTINGS and key not in nested:
                self._refuse(holder, (name, written[:80]), unknown_key(key, (*SETTINGS, *nested)))
            elif value is not None:
                values[key] = WrittenValue(f"{holder.source}[{name}].{key}", value, holder.is_from_roles)
        return values

    def _refuse(self, holder: WrittenValue, path: Location, message: str) -> None:
        self.problems.append(Problem(path, message, holder.source, Reason.ANNOTATION))


def _has_plus(key: str, value: WrittenValue) -> bool:
    """Return whether a list of templates starts with `+`, and so adds to the earlier list."""
    listed = value.written if isinstance(value.written, list) else [value.written]
    names_templates = key in SETTINGS and SETTINGS[key].names_templates
    is_flat = names_templates and all(isinstance(name, str) for name in listed)
    return is_flat and bool(listed) and listed[0].lstrip().startswith("+")


def _without_plus(key: str, value: WrittenValue) -> WrittenValue:
    if not _has_plus(key, value):
        return value
    return value._replace(written=[name.removeprefix("+") for name in listed_names(value.written)])
