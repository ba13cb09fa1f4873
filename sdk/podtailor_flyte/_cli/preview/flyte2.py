"""Find the task calls that a Flyte 2 task or environment can reach.

Flyte 2 has no graph to serialize, since a task calls others as it runs. So this reads the tasks' source.
"""

import inspect
from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from flyte import TaskEnvironment
from flyte._internal.imagebuild.image_builder import ImageCache
from flyte._internal.runtime.task_serde import get_proto_task
from flyte.extend import TaskTemplate
from flyte.models import SerializationContext

from podtailor_flyte._cli.preview.calls import Execution, Findings, TaskCall, as_json
from podtailor_flyte._cli.preview.source import SourceReader, place_of

LAUNCHABLE = (TaskEnvironment, TaskTemplate)


def find_calls(entity: Any, execution: Execution) -> Findings:
    """Return the task, or each task of the environment, and the calls that their code leads to."""
    found = Findings()
    is_task = isinstance(entity, TaskTemplate)
    deployed = list(_tasks_deployed_with(entity.parent_env and entity.parent_env() if is_task else entity))
    waiting = deque((task, place_of(task), True) for task in ([entity] if is_task else deployed))
    reader, reached = SourceReader(found), set()
    while waiting:
        task, place, is_root = waiting.popleft()
        reached.add(task.name)
        if task.reusable:
            found.unseen.append(f"{task.name}, which runs in a reused pod")
        else:
            found.add(_call(task, place, replace(execution, is_root=is_root)), task)
        if inspect.isfunction(function := getattr(task, "func", None)):
            waiting += ((called, where, False) for called, where in reader.tasks_named_in(function))
    if others := [task.name for task in deployed if task.name not in reached]:
        found.unseen.append(
            f"{', '.join(others)}, which this task's code never names; preview the environment"
        )
    found.unseen.append("any task that the code chooses or imports while it runs")
    return found


def _tasks_deployed_with(first: Any) -> Iterator[Any]:
    """Yield the tasks of an environment, and of all that it depends on."""
    environments = [first] if first else []
    for environment in environments:
        yield from getattr(environment, "tasks", {}).values()  # an app has none
        environments += [
            each for each in environment.depends_on if all(each is not seen for seen in environments)
        ]


def _call(task: Any, place: str, execution: Execution) -> TaskCall:
    context = SerializationContext(
        version="preview",
        project=execution.project,
        domain=execution.domain,
        root_dir=Path(task.source_file or ".").resolve().parent,
        # With a name for the task's image, serializing builds none.
        image_cache=ImageCache(image_lookup={task.parent_env_name or "": "image:preview"}),
    )
    serialized = as_json(get_proto_task(task, context))
    retries = serialized["metadata"].get("retries", {}).get("retries", 0)
    return TaskCall(
        place, serialized, {}, retries, replace(execution, service_account=task.service_account or "")
    )
