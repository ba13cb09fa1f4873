"""Recover a Flyte 1 execution: Flyte's own recovery, with one more annotation.

FlyteAdmin's RecoverExecution takes no annotations, so this makes the same CreateExecution call that it would.
"""

import logging
import re
import sys
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from flyteidl.admin import (
    common_pb2,
    execution_pb2,
    matchable_resource_pb2,
    project_attributes_pb2,
    project_domain_attributes_pb2,
    workflow_attributes_pb2,
)
from flyteidl.core import identifier_pb2, literals_pb2
from flyteidl.core.execution_pb2 import WorkflowExecution
from flytekit.configuration.plugin import get_plugin
from flytekit.exceptions.user import FlyteEntityNotExistException

from podtailor_flyte._cli.recover.common import (
    Failed,
    added_annotation,
    check_globs,
    refuse_unless_failed,
    trying_to,
)
from podtailor_flyte._values import TailorError


def recover(failed: Failed, entries: Mapping[str, Any], config_file: str | None) -> None:
    """Launch the recovery. Print the new execution's name, and its address on standard error."""
    # Configured by environment variables, flytekit logs a warning that holds the client secret.
    logging.getLogger("flytekit").setLevel(logging.ERROR)
    with trying_to("read Flyte's configuration"):
        remote = get_plugin().get_remote(config_file, failed.project, failed.domain)
    with trying_to(f"recover {failed.name} through Flyte at {remote.config.platform.endpoint}"):
        admin = remote.client._stub  # flytekit's own wrappers drop the fields that they don't know
        created = admin.CreateExecution(_request(remote, admin, failed, entries)).id
    print(created.name, flush=True)
    path = f"console/projects/{failed.project}/domains/{failed.domain}/executions/{created.name}"
    print(f"It recovers {failed.name}: {remote.generate_console_http_domain()}/{path}", file=sys.stderr)


def _request(remote: Any, admin: Any, failed: Failed, entries: Mapping[str, Any]) -> Any:
    execution = _failed_execution(admin, failed)
    workflow = admin.GetWorkflow(common_pb2.ObjectGetRequest(id=execution.closure.workflow_id))
    compiled = workflow.closure.compiled_workflow
    # flytekit gives this variable to dynamics and eager tasks, which call tasks that only a run reveals.
    hides_tasks = re.search(r'"_F_SS_C"|launchplan_ref', str(compiled))
    hidden = "one in a dynamic or a launch plan" if hides_tasks else None
    check_globs(entries, [task.template.id.name for task in compiled.tasks], "workflow", hidden)

    spec = execution.spec
    inputs = _inputs(remote, admin, execution)
    annotations = spec.annotations.values
    if spec.launch_plan.resource_type == identifier_pb2.LAUNCH_PLAN:
        plan = admin.GetLaunchPlan(common_pb2.ObjectGetRequest(id=spec.launch_plan)).spec
        annotations = annotations or plan.annotations.values
        for fixed in plan.fixed_inputs.literals:  # Flyte refuses a launch that sets a fixed input
            inputs.literals.pop(fixed, None)
    # A launch with any annotation gets none of its plan's or its project's, so those must be copied.
    kept = dict(annotations or next(filter(None, _project_annotations(admin, execution)), {}))

    spec.annotations.values.update(kept | added_annotation(entries, kept))
    spec.metadata.mode = execution_pb2.ExecutionMetadata.RECOVERED
    spec.metadata.reference_execution.CopyFrom(execution.id)
    return execution_pb2.ExecutionCreateRequest(
        project=failed.project, domain=failed.domain, spec=spec, inputs=inputs
    )


def _failed_execution(admin: Any, failed: Failed) -> Any:
    identifier = identifier_pb2.WorkflowExecutionIdentifier(**failed._asdict())
    try:
        execution = admin.GetExecution(execution_pb2.WorkflowExecutionGetRequest(id=identifier))
    except FlyteEntityNotExistException:
        raise TailorError(
            f"there is no execution {failed.name} in project {failed.project}, domain {failed.domain}; "
            "check the name, or give --project and --domain"
        ) from None
    refuse_unless_failed(failed, WorkflowExecution.Phase.Name(execution.closure.phase))
    return execution


def _inputs(remote: Any, admin: Any, execution: Any) -> Any:
    """Return the execution's inputs. Where they are large, FlyteAdmin gives only a URL to fetch them from."""
    data = admin.GetExecutionData(execution_pb2.WorkflowExecutionGetDataRequest(id=execution.id))
    if data.full_inputs.literals or not data.inputs.bytes:
        return data.full_inputs
    with trying_to(f"fetch the inputs of {execution.id.name}"), tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "inputs.pb")
        remote.file_access.get_data(data.inputs.url, str(file))
        return literals_pb2.LiteralMap.FromString(file.read_bytes())


def _project_annotations(admin: Any, execution: Any) -> Iterator[Mapping[str, str]]:
    """Yield the default annotations of the workflow, its domain and its project, most specific first."""
    project = {
        "project": execution.id.project,
        "resource_type": matchable_resource_pb2.WORKFLOW_EXECUTION_CONFIG,
    }
    domain = {**project, "domain": execution.id.domain}
    workflow = {**domain, "workflow": execution.closure.workflow_id.name}
    for get, request in (
        (admin.GetWorkflowAttributes, workflow_attributes_pb2.WorkflowAttributesGetRequest(**workflow)),
        (
            admin.GetProjectDomainAttributes,
            project_domain_attributes_pb2.ProjectDomainAttributesGetRequest(**domain),
        ),
        (admin.GetProjectAttributes, project_attributes_pb2.ProjectAttributesGetRequest(**project)),
    ):
        try:
            yield get(request).attributes.matching_attributes.workflow_execution_config.annotations.values
        except FlyteEntityNotExistException:
            continue
