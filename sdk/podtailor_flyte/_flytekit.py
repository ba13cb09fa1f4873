"""`tailor()` for Flyte 1: copy the task, and put the settings in the copy's pod template.

That works on every flytekit and in every kind of workflow. Flyte keeps one definition for each task name,
so the copy needs a name of its own, and the name is part of the cache key. Where flytekit can put the
template on the call instead, `_flytekit_identity` does so and the copy is never registered.
"""

import copy
import functools
import hashlib
import json
import types
import warnings
from typing import Any

from flytekit import ContainerTask, FlyteContextManager, PodTemplate
from flytekit.core.array_node_map_task import ArrayNodeMapTask
from flytekit.core.context_manager import FlyteEntities
from flytekit.core.python_auto_container import PythonAutoContainerTask

from podtailor_flyte._flytekit_identity import keep_identity, lost_cache, shallow_copy
from podtailor_flyte._pod_template import template_with
from podtailor_flyte._values import TailorError

_RESOURCE_FIELDS = {"cpu": "cpu", "memory": "mem", "ephemeral-storage": "ephemeral_storage"}

# Calls with equal settings share one copy, so that a dynamic's loop sends Flyte one definition.
_copies: dict[tuple[Any, str | None, str], Any] = {}


def tailor(task: Any, values: dict[str, str], name: str | None) -> Any:
    runner = _runner(task)
    _refuse_unreachable(_original(runner))
    if _is_local_run():
        return task  # a local run makes no pod, and a renamed copy would miss the local cache

    sides = runner.resources.requests, runner.resources.limits
    declared = [key for key, field in _RESOURCE_FIELDS.items() if any(getattr(s, field) for s in sides)]
    template = template_with(values, runner, declared, PodTemplate)

    # To tailor a tailored task, copy the original again. The template has both calls' settings.
    original = _original(task)
    settings = json.dumps(template.annotations, sort_keys=True)
    key = original, name, settings
    if key not in _copies:
        suffix = "-pt" + _digest(settings, 8)
        tailored = _renamed(original, template, suffix, name)
        if name is not None:
            _refuse_taken_name(tailored)
        elif not keep_identity(tailored, original, template) and original.metadata.cache:
            warnings.warn(lost_cache(original, "give it a name= that all its sizes share"), stacklevel=3)
        _copies[key] = tailored
    return _copies[key]


def _digest(text: str, length: int) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:length]


def _runner(task: Any) -> Any:
    """Return the task that defines the pod: for a map, the task that it maps."""
    return task.python_function_task if isinstance(task, ArrayNodeMapTask) else task


def _original(task: Any) -> Any:
    return getattr(task, "_podtailor_original", task)


def _is_local_run() -> bool:
    context = FlyteContextManager.current_context()
    state = context.execution_state
    # flytekit 1.15 runs a local dynamic in the remote one's mode, but without compiling it.
    is_running = state.is_local_execution() or state.mode is state.Mode.DYNAMIC_TASK_EXECUTION
    return bool(is_running) and context.compilation_state is None


def _refuse_unreachable(task: Any) -> None:
    if not isinstance(task, PythonAutoContainerTask | ContainerTask):
        raise TailorError(
            f"tailor() needs a task whose pod is defined in this code, not a {type(task).__name__}; "
            "tailor the tasks where they are called, or use launch_annotations()"
        )
    if type(task).get_k8s_pod not in (PythonAutoContainerTask.get_k8s_pod, ContainerTask.get_k8s_pod):
        raise TailorError(
            f"{task.name} is a {type(task).__name__}, which builds its own pod and would drop the "
            "settings; move its pod spec to @task(pod_template=...), or use launch_annotations()"
        )


def _renamed(original: Any, template: Any, suffix: str, name: str | None) -> Any:
    tailored = shallow_copy(original)
    tailored._podtailor_original = original
    tailored._name = name or original.name + suffix
    if name is not None and original.metadata.cache_version:
        # Flyte's cache key holds this version, so another task given this name won't share results.
        tailored.metadata.cache_version += "-" + _digest(original.name, 16)
    if isinstance(original, ArrayNodeMapTask):
        tailored._run_task = _renamed(_runner(original), template, suffix, name)
        tailored.sub_node_metadata._name = tailored.name
        return tailored

    tailored.pod_template = template
    # map_task(tailored) takes its name from `_lhs` or from the function, so rename both.
    tailored._lhs = tailored.name
    if function := getattr(original, "task_function", None):
        alias = name.replace(".", "_") if name else function.__name__ + suffix
        tailored._task_function = _aliased(function, alias)
    return tailored


def _aliased(function: Any, name: str) -> Any:
    """Return a renamed copy of the function. A wrapper would hide its file and class from flytekit."""
    if isinstance(function, types.FunctionType):
        code, defaults = function.__code__, function.__defaults__
        alias = types.FunctionType(code, function.__globals__, name, defaults, function.__closure__)
        alias.__kwdefaults__ = function.__kwdefaults__
        functools.update_wrapper(alias, function)
    else:
        alias = copy.copy(function)
    alias.__name__ = name
    return alias


def _refuse_taken_name(tailored: Any) -> None:
    """Raise if a different task has this name, since a dynamic would silently run the first for both."""
    for other in (*FlyteEntities.entities, *_copies.values()):
        if hasattr(other, "task_type") and other.name == tailored.name and not _alike(other, tailored):
            raise TailorError(
                f"name: {tailored.name} is already another task, or this one with other settings, "
                "and Flyte keeps one definition for each name; give this call a name of its own"
            )


def _alike(one: Any, other: Any) -> bool:
    """Return whether two objects define the same task. Each `map_task(train)` makes a new object."""

    def definition(task: Any) -> tuple[Any, ...]:
        return _original(task).name, getattr(_runner(task), "pod_template", None)

    return definition(one) == definition(other)
