"""`podtailor-flyte recover`: run Flyte 1's own recovery, with one more annotation.

FlyteAdmin's RecoverExecution takes no annotations, so this makes the same CreateExecution call that it would.
"""

import argparse
import fnmatch
import logging
import re
import sys
from collections.abc import Collection, Iterator, Mapping
from contextlib import redirect_stdout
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
from flyteidl.core import identifier_pb2
from flyteidl.core.execution_pb2 import WorkflowExecution
from flytekit.configuration.plugin import get_plugin
from flytekit.exceptions.user import FlyteEntityNotExistException

from podtailor_flyte._launch import TASKS, launch_annotations, names_of
from podtailor_flyte._values import TailorError

_CONSOLE_ADDRESS = re.compile(r"/projects/([^/]+)/domains/([^/]+)/executions/([^/?#]+)")
_RECOVERABLE = ("FAILED", "ABORTED", "TIMED_OUT")


def recover(options: argparse.Namespace, entries: Mapping[str, Any]) -> None:
    """Launch the recovery. Print the new execution's name, and its address on standard error."""
    address = _CONSOLE_ADDRESS.search(options.execution)
    project, domain, name = (
        address.groups() if address else (options.project, options.domain, options.execution)
    )
    if options.flyte_config and not Path(options.flyte_config).is_file():
        raise TailorError(f"{options.flyte_config}: no such file")
    failed = identifier_pb2.WorkflowExecutionIdentifier(project=project, domain=domain, name=name)
    # Configured by environment variables, flytekit logs a warning that holds the client secret.
    logging.getLogger("flytekit").setLevel(logging.ERROR)
    doing = "read Flyte's configuration"
    try:
        with redirect_stdout(sys.stderr):  # a login's prompts are not the result
            remote = get_plugin().get_remote(options.flyte_config, project, domain)
            doing = f"recover {name} through Flyte at {remote.config.platform.endpoint}"
            admin = remote.client._stub  # flytekit's own wrappers drop the fields that they don't know
            created = admin.CreateExecution(_request(admin, failed, entries)).id
    except TailorError:
        raise
    except Exception as error:  # flytekit passes on errors of many types, from gRPC, logins and files
        raise TailorError(f"can't {doing}: {_cause(error)}") from None
    print(created.name, flush=True)
    path = f"console/projects/{project}/domains/{domain}/executions/{created.name}"
    print(f"It recovers {name}: {remote.generate_console_http_domain()}/{path}", file=sys.stderr)


def _cause(error: BaseException) -> str:
    while error.__cause__:
        error = error.__cause__
    details = getattr(error, "details", None)
    return str(details() if callable(details) else error) or type(error).__name__


def _request(admin: Any, failed: Any, entries: Mapping[str, Any]) -> Any:
    execution = _failed_execution(admin, failed)
    workflow = admin.GetWorkflow(common_pb2.ObjectGetRequest(id=execution.closure.workflow_id))
    _check_globs(entries, workflow.closure.compiled_workflow)

    spec = execution.spec
    inputs = admin.GetExecutionData(execution_pb2.WorkflowExecutionGetDataRequest(id=failed)).full_inputs
    annotations = spec.annotations.values
    if spec.launch_plan.resource_type == identifier_pb2.LAUNCH_PLAN:
        plan = admin.GetLaunchPlan(common_pb2.ObjectGetRequest(id=spec.launch_plan)).spec
        annotations = annotations or plan.annotations.values
        for fixed in plan.fixed_inputs.literals:  # Flyte refuses a launch that sets a fixed input
            inputs.literals.pop(fixed, None)
    # A launch with any annotation gets none of its plan's or its project's, so those must be copied.
    kept = dict(annotations or next(filter(None, _project_annotations(admin, execution)), {}))

    spec.annotations.values.update(kept | launch_annotations(entries, key=_last_key(kept)))
    spec.metadata.mode = execution_pb2.ExecutionMetadata.RECOVERED
    spec.metadata.reference_execution.CopyFrom(failed)
    return execution_pb2.ExecutionCreateRequest(
        project=failed.project, domain=failed.domain, spec=spec, inputs=inputs
    )


def _failed_execution(admin: Any, failed: Any) -> Any:
    try:
        execution = admin.GetExecution(execution_pb2.WorkflowExecutionGetRequest(id=failed))
    except FlyteEntityNotExistException:
        raise TailorError(
            f"there is no execution {failed.name} in project {failed.project}, domain {failed.domain}; "
            "check the name, or give --project and --domain"
        ) from None
    phase = WorkflowExecution.Phase.Name(execution.closure.phase)
    if phase == "SUCCEEDED":
        raise TailorError(f"{failed.name} succeeded, so there is nothing to recover")
    if phase not in _RECOVERABLE:
        raise TailorError(f"{failed.name} has not ended; wait for it, or abort it")
    return execution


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


def _last_key(annotations: Collection[str]) -> str:
    """Return a suffix for `podtailor.io/tasks.` that sorts after those in use, since the last one wins."""
    last = max(
        (name.removeprefix(f"{TASKS}.") for name in annotations if name.startswith(f"{TASKS}.")), default=""
    )
    return "recover" if last < "recover" else f"{last}.1"


def _check_globs(globs: Collection[str], compiled: Any) -> None:
    """Refuse a glob that matches no task, since the task would rerun on the hardware that it failed on."""
    known_as = [names_of(task.template.id.name) for task in compiled.tasks]
    tasks = sorted({min(names, key=len) for names in known_as})
    # flytekit gives this variable to dynamics and eager tasks, which call tasks that only a run reveals.
    hides_tasks = re.search(r'"_F_SS_C"|launchplan_ref', str(compiled))
    for glob in globs:
        if not any(fnmatch.fnmatchcase(name, glob) for names in known_as for name in names):
            mismatch = f"{glob} matches none of the workflow's tasks ({', '.join(tasks)})"
            if not hides_tasks:
                raise TailorError(mismatch)
            print(f"warning: {mismatch}; it may match one in a dynamic or a launch plan", file=sys.stderr)
