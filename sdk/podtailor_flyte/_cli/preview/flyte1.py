"""Find a flytekit workflow's task calls, through its branches, maps, subworkflows and launch plans."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from flytekit.core.reference_entity import ReferenceSpec
from flytekit.models.admin.workflow import WorkflowSpec
from flytekit.models.launch_plan import LaunchPlan
from flytekit.models.task import TaskSpec
from google.protobuf.json_format import MessageToJson

from podtailor_flyte._cli.preview.calls import Call, Execution, Json
from podtailor_flyte._settings import PREFIX
from podtailor_flyte._task_checks import TYPES_CHECKED_ONLY


class Registration:
    """Serialized tasks, workflows and launch plans. `calls()` also fills `unseen` and `warnings`."""

    def __init__(self, models: Mapping[Any, Any]) -> None:
        self.unseen: list[str] = []
        self.warnings: list[str] = []
        self._tasks: dict[str, tuple[Any, Json]] = {}
        self._workflows: dict[str, Json] = {}
        self._plans: dict[str, Json] = {}
        for entity, model in models.items():
            if isinstance(model, TaskSpec):  # of two with one name, Flyte keeps the first
                self._tasks.setdefault(entity.name, (entity, _as_json(model.template)))
            elif isinstance(model, WorkflowSpec):
                self._workflows[entity.name] = _as_json(model.template)
            elif isinstance(model, LaunchPlan):
                self._plans[entity.name] = _as_json(model.spec)

    def calls(self, model: Any, execution: Execution) -> Iterator[Call]:
        """Yield the calls that launching this task, workflow or launch plan makes."""
        if isinstance(model, ReferenceSpec):
            self._note_reference(model.template.id.name)
        elif isinstance(model, TaskSpec):
            node = {"id": "n0", "taskNode": {"referenceId": {"name": model.template.id.name}}}
            yield from self._node(node, "", execution)
        elif isinstance(model, WorkflowSpec):
            yield from self._workflow(model.template.id.name, "", execution)
        else:
            yield from self._plan(model.id.name, "", execution)

    def _note_reference(self, name: str) -> None:
        self.unseen.append(f"{name}, which is registered from other code")

    def _plan(self, name: str, path: str, launch: Execution) -> Iterator[Call]:
        if not (plan := self._plans.get(name)):
            self._note_reference(name)
            return
        annotations = plan.get("annotations", {}).get("values", {})
        if launch.annotations and any(key.startswith(PREFIX) for key in annotations):
            self.warnings.append(
                f"the settings of the launch plan {name} are lost: Flyte drops all of a plan's annotations "
                "when the launch has any; repeat them in the launch"
            )
        execution = replace(
            launch,
            annotations=launch.annotations or annotations,
            # A child execution has its parent's labels, `workflow-name` too.
            labels=launch.labels if launch.workflow else plan.get("labels", {}).get("values", {}),
            service_account=plan.get("securityContext", {}).get("runAs", {}).get("k8sServiceAccount", ""),
        )
        yield from self._workflow(plan["workflowId"]["name"], path, execution)

    def _workflow(
        self, name: str, path: str, execution: Execution, is_launched: bool = True
    ) -> Iterator[Call]:
        if not (workflow := self._workflows.get(name)):
            self._note_reference(name)
            return
        if is_launched:  # a subworkflow has its parent's defaults
            interruptible = workflow.get("metadataDefaults", {}).get("interruptible", False)
            execution = replace(execution, workflow=execution.workflow or name, interruptible=interruptible)
        for node in filter(None, [*workflow.get("nodes", ()), workflow.get("failureNode")]):
            yield from self._node(node, path, execution)

    def _node(self, node: Json, parent: str, execution: Execution) -> Iterator[Call]:
        path = f"{parent}/{node['id']}".lstrip("/")
        match node:
            case {"taskNode": _}:
                yield from self._task(node, path, execution)
            case {"arrayNode": {"node": inner}}:
                yield from self._node({**inner, "id": "n0"}, path, execution)  # the id of its first item
            case {"branchNode": {"ifElse": branches}}:
                cases = [case["thenNode"] for case in (branches["case"], *branches.get("other", ()))]
                for inner in filter(None, [*cases, branches.get("elseNode")]):
                    yield from self._node(inner, path, execution)
            case {"workflowNode": {"subWorkflowRef": {"name": name}}}:
                yield from self._workflow(name, path, execution, is_launched=False)
            case {"workflowNode": {"launchplanRef": {"name": name}}}:
                yield from self._plan(name, path, execution)

    def _task(self, node: Json, path: str, execution: Execution) -> Iterator[Call]:
        name = node["taskNode"]["referenceId"]["name"]
        if name not in self._tasks:
            self._note_reference(name)
            return
        entity, task = self._tasks[name]
        if not _makes_pods(entity, task):
            self.unseen.append(f"{name}, which runs in no pod of its own")
            return
        if (mode := getattr(getattr(entity, "execution_mode", None), "name", "")) == "DYNAMIC":
            self.unseen.append(f"the tasks that the dynamic {name} calls")
        elif mode == "EAGER":
            self.unseen.append(f"the tasks that the eager {name} calls, which get no launch settings")
        if template := task["metadata"].get("podTemplateName"):
            self.unseen.append(f"the PodTemplate {template}, which Flyte merges into {name}")
        if task["type"] in TYPES_CHECKED_ONLY:
            self.unseen.append(f"the sizes of {name}, which its {task['type']} configuration sets")
        metadata = task["metadata"] | node.get("metadata", {})
        execution = replace(execution, interruptible=metadata.get("interruptible", execution.interruptible))
        retries = metadata.get("retries", {}).get("retries", 0)
        yield Call(path, task, node["taskNode"].get("overrides", {}), retries, execution)


def _as_json(model: Any) -> Json:
    return dict(json.loads(MessageToJson(model.to_flyte_idl()), parse_float=_number))


def _number(text: str) -> float:
    """Return a whole number as an int. Protobuf's Struct has only floats, which a port can't be."""
    return int(number) if (number := float(text)).is_integer() else number


def _makes_pods(entity: Any, task: Json) -> bool:
    # Connectors were called agents before flytekit 1.16. Spark's class has their mixin for Databricks.
    bases = (base.__name__ for base in type(entity).__mro__)
    uses_connector = any(base.endswith(("ConnectorExecutorMixin", "AgentExecutorMixin")) for base in bases)
    return ("container" in task or "k8sPod" in task) and (task["type"] == "spark" or not uses_connector)
