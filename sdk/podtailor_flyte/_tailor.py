"""`tailor()`: check the settings, then hand the task to the code for its own Flyte SDK."""

from __future__ import annotations

import functools
import importlib.util
import inspect
import warnings
from typing import TYPE_CHECKING, Any, TypeVar, cast

from podtailor_flyte._settings import Settings, as_entry, encode
from podtailor_flyte._task_checks import refuse_operator_sizes, warn_of_no_effect
from podtailor_flyte._values import TailorError, task_name

if TYPE_CHECKING:
    from typing_extensions import Unpack

Task = TypeVar("Task")


def tailor(
    task: Task, /, *, name: str | None = None, size_operator_pods: bool = False, **settings: Unpack[Settings]
) -> Task:
    """Return the task, with a template, GPU or size for the calls made through it. `task` is untouched.

        tailor(train, override_template="large", accelerator="a100", gpu=4, shm="16Gi")(epochs=3)

    Args:
        task: A flytekit task, `ContainerTask` or `map_task`, or a Flyte 2 task that is a function.
        name: On Flyte 1, one name for the task whatever its settings, so that they share a cache.
        size_operator_pods: Allows sizing a Spark or Dask task, if the cluster does too.
        settings: `template`, `override_template`, `override`, `accelerator`, `cpu`, `memory`,
            `ephemeral_storage`, `gpu`, `shm`, `primary_container`, `explicit_resources`, `keep_size`,
            `roles` and `on_retry`.

    Raises:
        TailorError: A setting is wrong, or can't reach this task's pod.
    """
    values = encode(settings)
    # Only the task's own SDK is imported: an image seldom has both.
    packages = {cls.__module__.partition(".")[0] for cls in type(task).__mro__}
    if isinstance(task, functools.partial):
        raise TailorError(
            "tailor() takes the task itself, not a functools.partial of it; "
            "write functools.partial(tailor(task, ...), ...)"
        )
    if inspect.iscoroutine(task) or type(task).__name__ in ("Promise", "VoidPromise"):
        raise TailorError("tailor() takes the task, not a call of it; write tailor(task, ...)(inputs)")
    if not packages & {"flytekit", "flyte"}:
        raise TailorError(f"tailor() takes a Flyte task, not a {type(task).__name__}; add its decorator")
    if importlib.util.find_spec("kubernetes") is None:
        raise TailorError("Flyte needs the package `kubernetes` to write a pod template; install it here")

    if "flytekit" in packages:
        from podtailor_flyte import _flytekit

        tailored = _flytekit.tailor(task, values, None if name is None else task_name(name))
    else:
        from podtailor_flyte import _flyte2

        tailored = _flyte2.tailor(task, values, name)
    entry = as_entry(values)
    if not size_operator_pods:
        refuse_operator_sizes(task, entry)
    warn_of_no_effect(task, entry)
    if cast(Any, task).task_type == "spark":
        warnings.warn(
            "only Flyte 1.16.8 and later 1.x backends pass tailor()'s settings to the Spark task "
            f"{cast(Any, task).name}; on others, use launch_annotations()",
            stacklevel=2,
        )
    return cast(Task, tailored)
