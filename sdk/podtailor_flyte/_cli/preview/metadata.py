"""Build the name, labels, annotations and owner that Flyte gives whatever it creates, a pod or a job."""

import re

from podtailor_flyte._cli.preview.calls import Json, TaskCall

NAME = "preview"


def make_metadata(call: TaskCall, attempt: int) -> Json:
    execution = call.execution
    if execution.is_flyte2:
        labels, controller = _flyte2_labels(call, attempt), owner("flyte.org/v1", "TaskAction")
    else:
        labels, controller = _flyte1_labels(call), owner("flyte.lyft.com/v1alpha1", "flyteworkflow")
    return {
        "name": NAME,
        "labels": {**execution.labels, "project": execution.project, "domain": execution.domain, **labels},
        "annotations": dict(execution.annotations),
        "ownerReferences": [controller],
    }


def owner(api_version: str, kind: str) -> Json:
    return {"apiVersion": api_version, "kind": kind, "name": NAME, "uid": NAME, "controller": True}


def _flyte1_labels(call: TaskCall) -> dict[str, str]:
    def as_label(name: str) -> str:
        return re.sub(r"[^a-z0-9]", "-", name.lower())[:63].strip("-")

    return {
        "execution-id": NAME,
        "node-id": as_label(call.node.rpartition("/")[2]),
        "workflow-name": as_label(call.execution.workflow or f".flytegen.{call.name}"),
        "task-name": as_label(call.name),
        "interruptible": str(call.execution.interruptible).lower(),
    }


def _flyte2_labels(call: TaskCall, attempt: int) -> dict[str, str]:
    execution = call.execution
    own = {
        "project": execution.project,
        "domain": execution.domain,
        "run": NAME,
        "action": "a0" if execution.is_root else NAME,
        "action-type": "task",
        "is-root": str(execution.is_root).lower(),
        "managed": "true",
    }
    task_name = re.sub(r"[^A-Za-z0-9_.-]", "-", call.name)[:63]
    return {
        **{f"flyte.org/{key}": value for key, value in own.items()},
        "organization": "flyte",
        "run": own["run"],
        "action": own["action"],
        "attempt": str(attempt),
        "task-name": re.sub(r"^[_.-]|[_.-]$", "x", task_name),
    }
