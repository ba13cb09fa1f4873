"""Check that settings suit the task that they are for, which may be of either Flyte SDK."""

import warnings
from collections.abc import Iterator, Mapping
from typing import Any

from podtailor_flyte._settings import entries_in
from podtailor_flyte._values import TailorError

# These task types become jobs, whose operator makes the pods. podtailor can size only the first set.
TYPES_WITH_ROLES = frozenset({"clustered-task", "mpi", "pytorch", "ray", "tensorflow"})
TYPES_CHECKED_ONLY = frozenset({"dask", "spark"})

SIZES = ("cpu", "memory", "ephemeral-storage", "gpu", "accelerator")


class TooFewRetries(UserWarning):
    """A task has fewer retries than `on_retry` has steps."""


def refuse_operator_sizes(task: Any, entry: Mapping[str, Any]) -> None:
    """Raise if the settings size a Spark or Dask task. The webhook would deny its pods."""
    sizes = dict.fromkeys(keyword for each in entries_in(entry) for keyword in _size_keywords(each))
    if sizes and task.task_type in TYPES_CHECKED_ONLY:
        raise TailorError(
            f"{', '.join(sizes)} would size every pod of the {task.task_type} task {task.name}, "
            "without its operator knowing; size it in its own configuration, or pass "
            "size_operator_pods=True if the cluster's policy sets guardrails.sizeOperatorPods"
        )


def _size_keywords(entry: Mapping[str, Any]) -> Iterator[str]:
    yield from (key.replace("-", "_") for key in SIZES if key in entry)
    if sets_resources(entry.get("override", "")):
        yield "resources in override"


def sets_resources(override: str) -> bool:
    """Return whether the text of an `override`, as `tailor()` writes it, sizes any container."""
    return '"resources":{"' in override


def warn_of_no_effect(task: Any, entry: Mapping[str, Any]) -> None:
    """Warn, at the author's own line, of each setting that the task would not make use of."""
    if entry.get("roles") and task.task_type not in TYPES_WITH_ROLES:
        message = f"roles does nothing for {task.name}, which is not a Ray, Kubeflow or clustered job"
        warnings.warn(message, stacklevel=3)

    steps = max(len(each.get("on-retry", ())) for each in entries_in(entry))
    if steps and (shortfall := too_few_retries(task.name, _retries(task), steps)):
        warnings.warn(f"{shortfall}, unless this call overrides it", TooFewRetries, stacklevel=3)

    field = "slots" if task.task_type == "mpi" else "nproc_per_node"
    processes = getattr(_launcher_config(task), field, None)
    counts = {int(each["gpu"]) for each in entries_in(entry) if "gpu" in each}
    if isinstance(processes, int) and (others := counts - {0, processes}):
        warnings.warn(
            f"{task.name} starts {field}={processes} processes in a pod whatever its GPUs, and podtailor "
            f"can't change that for gpu={max(others)}; set {field} to match",
            stacklevel=3,
        )


def too_few_retries(task_name: str, retries: int, steps: int) -> str | None:
    """Return a warning if the task has too few retries to reach its last step of `on_retry`."""
    if retries >= steps:
        return None
    return (
        f"{task_name} has retries={retries}, so it never reaches step {retries + 1} of on_retry; "
        f"give the task retries={steps}"
    )


def _retries(task: Any) -> int:
    if hasattr(task, "metadata"):
        return int(task.metadata.retries)
    return int(getattr(task.retries, "count", task.retries) or 0)  # Flyte 2


def _launcher_config(task: Any) -> object:
    """Return the plugin's configuration, which has the number of processes to start, one for each GPU."""
    config = getattr(task, "task_config", None) or getattr(task, "plugin_config", None)
    if task.task_type == "clustered-task":
        config = getattr(config, "settings", None)
        if type(getattr(config, "runtime", None)).__name__ == "JaxRun":
            return None  # its one process drives every GPU
    return config
