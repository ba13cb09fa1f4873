"""The TaskProfiles of all namespaces, by task."""

from typing import Any

from podtailor.policy.spec.profile import Profile

Task = tuple[str, ...]  # a namespace, a project, a domain and a task's name
TaskProfiles = dict[Task, tuple[Profile, ...]]


class Profiles:
    """Every Settings of a catalog shares one, so that a new profile outdates nothing. Reads need no lock."""

    def __init__(self) -> None:
        # In order of name: of two profiles for one size, the first counts.
        self.by_task: TaskProfiles = {}

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle as empty. There may be 20,000, and a review needs only those of its own task."""
        return Profiles, ()

    def of_task(self, task: Task) -> tuple[Profile, ...]:
        return self.by_task.get(task, ())

    def replace(self, namespace: str, old: Profile | None, new: Profile | None) -> None:
        """Add `new`, and then remove `old`, so that a reader never finds the task without a profile."""
        if new and new.key:
            task = (namespace, *new.key[:3])
            self.by_task[task] = tuple(sorted((new, *self.of_task(task)), key=lambda profile: profile.name))
        if old and old.key:
            task = (namespace, *old.key[:3])
            if others := tuple(profile for profile in self.of_task(task) if profile is not old):
                self.by_task[task] = others
            else:
                del self.by_task[task]
