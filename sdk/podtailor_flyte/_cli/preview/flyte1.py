"""Find a flytekit workflow's task calls, through its branches, maps, subworkflows and launch plans."""

from collections import OrderedDict
from collections.abc import Mapping
from dataclasses import replace
from typing import Any
from unittest.mock import patch

import flytekit
from flytekit.configuration import Image, ImageConfig, SerializationSettings
from flytekit.core.base_task import PythonTask
from flytekit.core.reference_entity import ReferenceSpec
from flytekit.core.workflow import WorkflowBase
from flytekit.models.admin.workflow import WorkflowSpec
from flytekit.models.launch_plan import LaunchPlan
from flytekit.models.task import TaskSpec
from flytekit.tools.translator import get_serializable

from podtailor_flyte._cli.preview.calls import Execution, Findings, Json, TaskCall, as_json
from podtailor_flyte._settings import PREFIX

LAUNCHABLE = (WorkflowBase, flytekit.LaunchPlan, PythonTask)


def find_calls(entity: Any, execution: Execution) -> Findings:
    """Serialize a task, workflow or launch plan as a registration would, but build and send nothing."""
    image = Image(name="default", fqn="image", tag="preview")
    images = ImageConfig(image, [image])
    settings = SerializationSettings(images, execution.project, execution.domain, version="preview")
    models: dict[Any, Any] = OrderedDict()
    with (
        # Serializing would build and push each ImageSpec, and ask for each image that `--image` names.
        patch("flytekit.image_spec.image_spec.ImageBuildEngine.build"),
        patch.object(ImageConfig, "find_image", return_value=image),
    ):
        model = get_serializable(models, settings, entity)
    registration = _Registration(models)
    registration.launch(model, execution)
    return registration.found


class _Registration:
    """Serialized tasks, workflows and launch plans by name. Walking one adds its calls to `found`."""

    def __init__(self, models: Mapping[Any, Any]) -> None:
        self.found = Findings()
        self._tasks: dict[str, tuple[Any, Json]] = {}
        self._workflows: dict[str, Json] = {}
        self._plans: dict[str, Json] = {}
        for entity, model in models.items():
            if isinstance(model, TaskSpec):  # of two with one name, Flyte keeps the first
                self._tasks.setdefault(entity.name, (entity, as_json(model.template.to_flyte_idl())))
            elif isinstance(model, WorkflowSpec):
                self._workflows[entity.name] = as_json(model.template.to_flyte_idl())
            elif isinstance(model, LaunchPlan):
                self._plans[entity.name] = as_json(model.spec.to_flyte_idl())

    def launch(self, model: Any, execution: Execution) -> None:
        if isinstance(model, ReferenceSpec):
            self.found.add_reference(model.template.id.name)
        elif isinstance(model, TaskSpec):
            self._node(
                {"id": "n0", "taskNode": {"referenceId": {"name": model.template.id.name}}}, "", execution
            )
        elif isinstance(model, WorkflowSpec):
            self._workflow(model.template.id.name, "", execution)
        else:
            self._plan(model.id.name, "", execution)

    def _plan(self, name: str, path: str, launch: Execution) -> None:
        if not (plan := self._plans.get(name)):
            self.found.add_reference(name)
            return
        annotations = plan.get("annotations", {}).get("values", {})
        if launch.annotations and any(key.startswith(PREFIX) for key in annotations):
            self.found.warnings.append(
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
        self._workflow(plan["workflowId"]["name"], path, execution)

    def _workflow(self, name: str, path: str, execution: Execution, is_launched: bool = True) -> None:
        if not (workflow := self._workflows.get(name)):
            self.found.add_reference(name)
            return
        if is_launched:  # a subworkflow has its parent's defaults
            interruptible = workflow.get("metadataDefaults", {}).get("interruptible", False)
            execution = replace(execution, workflow=execution.workflow or name, interruptible=interruptible)
        for node in filter(None, [*workflow.get("nodes", ()), workflow.get("failureNode")]):
            self._node(node, path, execution)

    def _node(self, node: Json, parent: str, execution: Execution) -> None:
        path = f"{parent}/{node['id']}".lstrip("/")
        match node:
            case {"taskNode": _}:
                self._task(node, path, execution)
            case {"arrayNode": {"node": inner}}:
                self._node({**inner, "id": "n0"}, path, execution)  # the id of its first item
            case {"branchNode": {"ifElse": branches}}:
                cases = [case["thenNode"] for case in (branches["case"], *branches.get("other", ()))]
                for inner in filter(None, [*cases, branches.get("elseNode")]):
                    self._node(inner, path, execution)
            case {"workflowNode": {"subWorkflowRef": {"name": name}}}:
                self._workflow(name, path, execution, is_launched=False)
            case {"workflowNode": {"launchplanRef": {"name": name}}}:
                self._plan(name, path, execution)

    def _task(self, node: Json, path: str, execution: Execution) -> None:
        name = node["taskNode"]["referenceId"]["name"]
        if name not in self._tasks:
            self.found.add_reference(name)
            return
        entity, task = self._tasks[name]
        if (mode := getattr(getattr(entity, "execution_mode", None), "name", "")) == "DYNAMIC":
            self.found.unseen.append(f"the tasks that the dynamic {name} calls")
        elif mode == "EAGER":
            self.found.unseen.append(f"the tasks that the eager {name} calls, which get no launch settings")
        metadata = task["metadata"] | node.get("metadata", {})
        execution = replace(execution, interruptible=metadata.get("interruptible", execution.interruptible))
        retries = metadata.get("retries", {}).get("retries", 0)
        self.found.add(
            TaskCall(path, task, node["taskNode"].get("overrides", {}), retries, execution), entity
        )
