"""The task calls that a preview finds, on either Flyte: all that is needed to build their pods."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from podtailor_flyte._task_checks import TYPES_CHECKED_ONLY

Json = dict[str, Any]


@dataclass(frozen=True)
class Execution:
    """What a Flyte 1 execution, or a Flyte 2 run, gives each of its pods."""

    project: str
    domain: str
    annotations: Mapping[str, str]
    is_flyte2: bool = False
    labels: Mapping[str, str] = field(default_factory=dict)
    workflow: str = ""
    service_account: str = ""
    interruptible: bool = False
    is_root: bool = False  # on Flyte 2, whether this is the task that was launched


@dataclass(frozen=True)
class TaskCall:
    """One call of a task that runs in a pod or a job. `task` and `overrides` are flyteidl's, as JSON."""

    node: str  # on Flyte 1, the path of node ids; on Flyte 2, the file and line
    task: Json
    overrides: Json
    retries: int
    execution: Execution

    @property
    def name(self) -> str:
        return str(self.task["id"]["name"])


@dataclass
class Findings:
    """The calls found in an author's code, with notes on what could not be seen and what looks wrong."""

    calls: list[TaskCall] = field(default_factory=list)
    unseen: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def add(self, call: TaskCall, entity: object) -> None:
        """Add the call if it makes pods, and note what can't be seen of them. `entity` is the SDK's task."""
        task = call.task
        if not _makes_pods(entity, task):
            self.unseen.append(f"{call.name}, which runs in no pod of its own")
            return
        if template := task["metadata"].get("podTemplateName"):
            self.unseen.append(f"the PodTemplate {template}, which Flyte merges into {call.name}")
        if task["type"] in TYPES_CHECKED_ONLY:
            self.unseen.append(f"the sizes of {call.name}, which its {task['type']} configuration sets")
        self.calls.append(call)

    def add_reference(self, name: str) -> None:
        self.unseen.append(f"{name}, which is registered from other code")


def _makes_pods(entity: object, task: Json) -> bool:
    # Connectors were called agents before flytekit 1.16. Spark's class has their mixin for Databricks.
    bases = (base.__name__ for base in type(entity).__mro__)
    uses_connector = any(base.endswith(("ConnectorExecutorMixin", "AgentExecutorMixin")) for base in bases)
    return ("container" in task or "k8sPod" in task) and (task["type"] == "spark" or not uses_connector)


def as_json(message: Any) -> Json:
    """Return a protobuf message as JSON, with whole numbers as ints: a Struct has only floats."""
    from google.protobuf.json_format import MessageToJson

    return dict(json.loads(MessageToJson(message), parse_float=_number))


def _number(text: str) -> float:
    return int(number) if (number := float(text)).is_integer() else number
