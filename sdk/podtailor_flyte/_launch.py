"""Settings for a whole execution, chosen at launch."""

import fnmatch
import re
import sys
import warnings
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from podtailor_flyte._settings import PREFIX, Settings, annotations_for, compact_json, encode_entry
from podtailor_flyte._task_checks import warn_of_no_effect
from podtailor_flyte._values import TailorError

TASKS = PREFIX + "tasks"
MAX_ENTRIES = 64  # the webhook's limit

# Kubernetes allows 63 characters after the slash, and `tasks.` takes six.
_KEY = re.compile(r"[A-Za-z0-9_.-]{0,56}[A-Za-z0-9]")


def launch_annotations(tasks: Mapping[Any, Settings], *, key: str | None = None) -> dict[str, str]:
    """Return the annotation that changes tasks' hardware at launch, with no new registration.

        annotations = launch_annotations({"*": {"memory": "4Gi"}, "*.train": {"gpu": 8}})
        Options(annotations=Annotations(annotations))  # Flyte 1
        flyte.with_runcontext(annotations=annotations).run(main)  # Flyte 2

    Args:
        tasks: Settings by glob of task names. A Flyte 1 task can be a key too; on Flyte 2 write
            `task.name`. Later entries beat earlier ones, and all beat `tailor()`.
        key: Writes `podtailor.io/tasks.KEY`, which is read after `podtailor.io/tasks` and adds to it.
    """
    annotation = annotation_for_tasks(tasks, key)
    for task, settings in tasks.items():
        if not isinstance(task, str):
            warn_of_no_effect(task, encode_entry(task.name, settings))
        elif warning := bare_name_warning(task):
            warnings.warn(warning, stacklevel=2)
    return annotation


def annotation_for_tasks(tasks: Mapping[Any, Settings], key: str | None = None) -> dict[str, str]:
    """Return what `launch_annotations()` does, without its warnings."""
    if not isinstance(tasks, Mapping) or not 0 < len(tasks) <= MAX_ENTRIES:
        raise TailorError(f"give a dict of 1 to {MAX_ENTRIES} entries, such as {{'*.train': {{'gpu': 4}}}}")
    if key is not None and not (isinstance(key, str) and _KEY.fullmatch(key)):
        raise TailorError(
            f"key: {key!r} can't end an annotation's name; use up to 57 letters, digits, '_', '-' and '.', "
            "ending in a letter or digit"
        )
    entries = {}
    for task, settings in tasks.items():
        glob = _glob(task)
        if glob in entries:
            raise TailorError(f"{glob} is given twice; join its settings")
        entries[glob] = encode_entry(glob, settings)
    return annotations_for({f"tasks.{key}" if key else "tasks": compact_json(entries)})


def _glob(task: object) -> str:
    if isinstance(task, str) and task:
        return task
    # Workflows and launch plans have a `name` too, but only tasks have a `task_type`.
    if hasattr(task, "task_type") and hasattr(task, "name"):
        # The webhook matches the original name, whether or not tailor() renamed the task.
        return _without_suffix(task.name)
    raise TailorError(f"a key is a task or a glob of task names such as '*.train', not {task!r}")


def bare_name_warning(glob: str) -> str | None:
    """Return a warning if the glob is a function's bare name, which no task that is loaded here has."""
    if not glob.isidentifier() or glob in _loaded_task_names():
        return None
    return (
        f"{glob} matches only a task of exactly that name, and a task's name starts with its module or "
        f"environment; did you mean '*.{glob}'?"
    )


def _loaded_task_names() -> Iterator[str]:
    if flytekit := sys.modules.get("flytekit.core.context_manager"):
        yield from (each.name for each in flytekit.FlyteEntities.entities if hasattr(each, "task_type"))
    if flyte := sys.modules.get("flyte._environment"):
        yield from (name for each in flyte.list_loaded_environments() for name in getattr(each, "tasks", ()))


def did_you_mean(glob: str, task_names: Collection[str]) -> str:
    """Return "; did you mean '*.train'?" if the glob lacks only a task's module or environment."""
    if any(fnmatch.fnmatchcase(name, f"*.{glob}") for name in task_names):
        return f"; did you mean '*.{glob}'?"
    return ""


def names_of(task: str) -> set[str]:
    """Return the names that a glob can match: the task's, with and without a suffix or a map's wrapper."""
    bare = _without_suffix(task)
    unwrapped = re.sub(r"^((?:.*\.)?)map_([^.]*)_[0-9a-f]+(?:-arraynode)?$", r"\1\2", bare)
    return {task, bare, unwrapped, _without_suffix(unwrapped)}


def _without_suffix(task: str) -> str:
    return re.sub(r"-pt[0-9a-f]{8}$", "", task)
