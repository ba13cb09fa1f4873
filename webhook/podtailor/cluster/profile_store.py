"""Merges new runs into the cluster's TaskProfiles, for `podtailor recommend --apply`."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from enum import StrEnum
from functools import partial
from http import HTTPStatus

from podtailor.cluster.client import ApiError, Client
from podtailor.cluster.resources import TASK_PROFILES
from podtailor.history.profiles import (
    OWN_LABEL,
    OWN_VALUE,
    profile_name,
    profile_object,
    profile_spec,
    stored_runs,
)
from podtailor.history.runs import Run, SizedTask, history_of
from podtailor.kube.tree import Json
from podtailor.policy.problems import InputError
from podtailor.policy.spec.profile import Asked, Profile, read_profile

KEEP_WITHOUT_A_RUN = timedelta(days=90)
WRITERS = 4
MAX_TRIES = 5


class ProfileChange(StrEnum):
    CREATED = "created"
    UPDATED = "updated"
    UNCHANGED = "unchanged"
    REMOVED = "removed"
    LEFT_ALONE = "left alone"
    NO_NAMESPACE = "skipped because their namespace is gone"


@dataclass
class Stored:
    """What came of a merge."""

    histories: dict[SizedTask, list[Run]]  # with the runs that were stored before
    had_profiles: bool = False
    changes: Counter[ProfileChange] = field(default_factory=Counter)
    warnings: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)


Write = Callable[[], ProfileChange]
Writes = Sequence[Future[ProfileChange]]


class ProfileStore:
    """The TaskProfiles of one namespace, or of all.

    Every write names the version that it was worked out from, so two commands at once lose no run.
    """

    def __init__(self, client: Client, namespace: str | None = None) -> None:
        """Raises InputError if the profiles can't be listed, so that nobody waits for Prometheus in vain."""
        self._client, self._namespace = client, namespace or ""
        try:
            client.current_version(TASK_PROFILES, self._namespace)
        except ApiError as error:
            raise _unreadable(error) from None

    def merge(
        self,
        histories: Mapping[SizedTask, list[Run]],
        now: float,
        track: Callable[[Writes], Iterable[Future[ProfileChange]]] = iter,
    ) -> Stored:
        """Store each task's new runs, and remove our profiles that have had none for 90 days."""
        stored = Stored(dict(histories))
        try:
            writes = self._plan(stored, datetime.fromtimestamp(now, UTC) - KEEP_WITHOUT_A_RUN)
        except ApiError as error:
            raise _unreadable(error) from None
        pool = ThreadPoolExecutor(WRITERS)
        try:
            for write in track([pool.submit(each) for each in writes]):
                try:
                    stored.changes[write.result()] += 1
                except ApiError as error:
                    stored.failures.append(str(error))
                    if error.status is None:  # Each of the other writes would wait for its own time-out.
                        break
        finally:
            pool.shutdown(cancel_futures=True)
        return stored

    def _plan(self, stored: Stored, oldest: datetime) -> list[Write]:
        """Read the stored profiles, merge their runs into `stored`, and return the writes that are needed."""
        unmatched = {
            task
            for task, history in stored.histories.items()
            if max(run.ended for run in history) >= oldest.timestamp()
        }
        writes: list[Write] = []
        for obj in self._client.list(TASK_PROFILES, self._namespace).items:
            stored.had_profiles = True
            profile, metadata = read_profile(obj), obj["metadata"]
            metadata.pop("managedFields", None)  # They are large, and the API server keeps them for us.
            # Of two profiles for one task, the webhook follows the first by name, which is listed first.
            if (task := _task_of(metadata["namespace"], profile)) and task in unmatched:
                unmatched.remove(task)
                if not _merge_stored_runs(stored, task, obj):
                    stored.changes[ProfileChange.LEFT_ALONE] += 1
                elif profile_spec(task, stored.histories[task]) == obj["spec"]:
                    stored.changes[ProfileChange.UNCHANGED] += 1
                else:
                    writes.append(partial(self._write, stored, task, metadata))
            elif _is_ours(obj) and profile.last_run and profile.last_run < oldest.date():
                writes.append(partial(self._remove, metadata))
        return [*writes, *(partial(self._write, stored, task, None) for task in sorted(unmatched))]

    def _write(self, stored: Stored, task: SizedTask, metadata: Json | None) -> ProfileChange:
        """Create a profile, or update the one with this metadata. After a conflict, merge and try again."""
        name = metadata["name"] if metadata else profile_name(task)
        for _ in range(MAX_TRIES):
            obj = profile_object(task, stored.histories[task])
            try:
                if metadata:
                    self._client.replace(TASK_PROFILES, obj | {"metadata": metadata}, task.namespace)
                    return ProfileChange.UPDATED
                self._client.create(TASK_PROFILES, obj, task.namespace)
                return ProfileChange.CREATED
            except ApiError as error:
                if not metadata and (
                    error.status == HTTPStatus.NOT_FOUND or "being terminated" in str(error)
                ):
                    return ProfileChange.NO_NAMESPACE
                if error.status != HTTPStatus.CONFLICT:
                    raise
            current = self._client.get(TASK_PROFILES, name, task.namespace)
            if not _merge_stored_runs(stored, task, current):
                return ProfileChange.LEFT_ALONE
            metadata = current["metadata"]
        raise ApiError(f"TaskProfile {task.namespace}/{name} kept changing", HTTPStatus.CONFLICT)

    def _remove(self, metadata: Json) -> ProfileChange:
        unchanged = {"preconditions": {name: metadata[name] for name in ("uid", "resourceVersion")}}
        try:
            self._client.delete(TASK_PROFILES, metadata["name"], metadata["namespace"], unchanged)
        except ApiError as error:
            if error.status == HTTPStatus.CONFLICT:
                return ProfileChange.LEFT_ALONE
            if error.status != HTTPStatus.NOT_FOUND:
                raise
        return ProfileChange.REMOVED


def _merge_stored_runs(stored: Stored, task: SizedTask, obj: Json) -> bool:
    """Add a profile's runs to the task's history. Return False, with a warning, if it must be left alone."""
    profile = read_profile(obj)
    if not _is_ours(obj):
        reason = f"it lacks the label {OWN_LABEL}={OWN_VALUE}"
    elif profile.problems:
        reason = f"{profile.problems[0]}. Mend it, or delete it"
    elif _task_of(task.namespace, profile) != task:
        reason = f"it has the name that {task.name} needs, but is for another task or size. Rename it"
    else:
        try:
            stored.histories[task] = history_of([*stored_runs(obj["spec"]), *stored.histories[task]])
            return True
        except ValueError as error:
            reason = f"spec.evidence.history: {error}. Mend it, or delete it"
    stored.warnings.append(f"TaskProfile {task.namespace}/{profile.name} was left alone: {reason}")
    return False


def _is_ours(obj: Json) -> bool:
    return bool((obj["metadata"].get("labels") or {}).get(OWN_LABEL) == OWN_VALUE)


def _task_of(namespace: str, profile: Profile) -> SizedTask | None:
    if profile.key and (asked := Asked.from_label(profile.key.asked)):
        return SizedTask(namespace, profile.key.project, profile.key.domain, profile.key.task, asked)
    return None


def _unreadable(error: ApiError) -> InputError:
    if error.status == HTTPStatus.NOT_FOUND:
        return InputError(
            "--apply needs the TaskProfile CRD, which this cluster lacks; install or upgrade the chart"
        )
    return InputError(f"--apply can't read the cluster's TaskProfiles, and changed nothing: {error}")
