"""Keep a tailored task's name, and so its cache, by putting the pod template on the workflow's node.

This is `with_overrides(pod_template=...)`, made safe: the template is the task's own plus the settings,
and the command is not prefixed twice under fast registration.
"""

import copy
import dataclasses
import functools
import re
import warnings
from typing import Any

import flytekit
from flytekit import FlyteContextManager, PythonFunctionTask
from flytekit.core.array_node_map_task import ArrayNodeMapTask
from flytekit.core.python_auto_container import PythonAutoContainerTask

_VERSION = tuple(map(int, re.findall(r"\d+", flytekit.__version__)[:3]))
_NODES_CARRY_TEMPLATES = _VERSION >= (1, 16, 2)  # before, the pod spec was empty unless fast-registered
_MAPS_CARRY_TEMPLATES = _VERSION >= (1, 16, 22)  # before, it was dropped


def keep_identity(tailored: Any, original: Any, template: Any) -> bool:
    """Make calls of `tailored` refer to `original`. Return False if flytekit can't do that for this task."""
    if type(original) is ArrayNodeMapTask and _MAPS_CARRY_TEMPLATES and _is_plain(original._run_task):
        tailored.__class__ = _TailoredMap
    elif _NODES_CARRY_TEMPLATES and _is_plain(original):
        tailored.__class__ = _TailoredTask
    else:
        return False
    tailored._podtailor_template = template
    return True


def _is_plain(task: Any) -> bool:
    # A node's template lacks a dynamic's serialization context, and plugins build pods their own way.
    default = PythonFunctionTask.ExecutionBehavior.DEFAULT
    return type(task) is PythonFunctionTask and task.execution_mode is default


def lost_cache(original: Any, fix: str) -> str:
    """Return the warning for a cached task that had to be renamed."""
    return (
        f"{original.name} is cached, but here each choice of settings is a task of its own name, "
        f"with its own cache; {fix}"
    )


def shallow_copy(task: Any) -> Any:
    """Return a copy that flytekit may change while serializing. Its pod still loads the original task."""
    twin = copy.copy(task)
    twin._metadata = copy.copy(task.metadata)
    if isinstance(task, ArrayNodeMapTask):
        twin.sub_node_metadata = copy.copy(task.sub_node_metadata)
        twin.set_command_prefix(None)
    elif isinstance(task, PythonAutoContainerTask):
        twin.set_resolver(_ResolverOf(task))
        if task._get_command_fn == task.get_default_command:
            twin.reset_command_fn()
    return twin


@dataclasses.dataclass
class _ResolverOf:
    """A task resolver that makes a copy's pod load `task`, since the copy is in no module."""

    task: Any

    @property
    def location(self) -> Any:
        return self.task.task_resolver.location

    def loader_args(self, settings: Any, twin: Any) -> Any:
        return self.task.task_resolver.loader_args(settings, self.task)


class _Tailored:
    """A renamed copy that, when a workflow calls it, adds a node for the original task instead."""

    _podtailor_original: Any
    _podtailor_template: Any

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        compiling = FlyteContextManager.current_context().compilation_state
        if compiling is None or compiling.mode != 1:
            return super().__call__(*args, **kwargs)  # type: ignore[misc]
        outputs = _stand_in(self._podtailor_original)(*args, **kwargs)
        _attach(compiling.nodes[-1], self._podtailor_template)
        return outputs


class _TailoredMap(_Tailored, ArrayNodeMapTask):  # type: ignore[misc]
    pass


class _TailoredTask(_Tailored, PythonFunctionTask):  # type: ignore[misc]
    def get_k8s_pod(self, settings: Any) -> Any:
        # Reached only when the copy is registered after all, as map_task(tailor(...)) does.
        if self.metadata.cache:
            fix = "give it a name= that all its sizes share, or write tailor(map_task(...)) for a map"
            warnings.warn(lost_cache(self._podtailor_original, fix), stacklevel=1)
        return super().get_k8s_pod(settings)


def _attach(node: Any, template: Any) -> None:
    """Put the template on the node, and keep its settings if `with_overrides()` later replaces it."""

    def with_overrides(*args: Any, **kwargs: Any) -> Any:
        if theirs := kwargs.get("pod_template"):
            kwargs["pod_template"] = dataclasses.replace(
                theirs,
                labels={**template.labels, **(theirs.labels or {})},
                annotations={**template.annotations, **(theirs.annotations or {})},
            )
        return type(node).with_overrides(node, *args, **kwargs)

    node._pod_template = template
    node.with_overrides = with_overrides


@functools.cache
def _stand_in(original: Any) -> Any:
    """Return a copy that serializes like `original`, so that fast registration changes only the copy."""
    twin = shallow_copy(original)
    twin.__class__ = _MapStandIn if isinstance(original, ArrayNodeMapTask) else _TaskStandIn
    return twin


# Fast registration prefixes a task's command. These undo that, or the next call would be prefixed twice.


class _TaskStandIn(PythonFunctionTask):  # type: ignore[misc]
    def _get_container(self, settings: Any) -> Any:
        container = super()._get_container(settings)
        self.reset_command_fn()
        return container


class _MapStandIn(ArrayNodeMapTask):  # type: ignore[misc]
    def get_k8s_pod(self, settings: Any) -> Any:
        pod = super().get_k8s_pod(settings)
        self.set_command_prefix(None)
        return pod
