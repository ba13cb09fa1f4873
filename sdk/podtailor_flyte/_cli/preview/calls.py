"""A task call, and the execution that it is part of: all that is needed to build its pod."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

Json = dict[str, Any]


@dataclass(frozen=True)
class Execution:
    """What an execution gives each of its pods."""

    project: str
    domain: str
    annotations: Mapping[str, str]
    labels: Mapping[str, str] = field(default_factory=dict)
    workflow: str = ""
    service_account: str = ""
    interruptible: bool = False


@dataclass(frozen=True)
class Call:
    """One node that runs a task in a pod or a job. `task` and `overrides` are flyteidl's, as JSON."""

    node: str
    task: Json
    overrides: Json
    retries: int
    execution: Execution

    @property
    def name(self) -> str:
        return str(self.task["id"]["name"])
