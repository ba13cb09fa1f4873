"""A stand-in for FlyteAdmin on loopback, with one execution. flytekit's real client talks to it."""

import os
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
from command import run
from flyteidl.admin import execution_pb2, launch_plan_pb2, project_attributes_pb2, workflow_pb2
from flyteidl.core.literals_pb2 import LiteralMap
from flyteidl.service import admin_pb2_grpc
from google.protobuf.json_format import MessageToDict, ParseDict

ONE = {"scalar": {"primitive": {"integer": 1}}}
INPUTS = {"literals": {"given": ONE, "fixed": ONE}}


class Admin(admin_pb2_grpc.AdminServiceServicer):
    def __init__(
        self, phase="FAILED", launch=None, plan=None, project=None, env=(), forbidden=False, url=None
    ):
        self.phase, self.env, self.forbidden, self.url = phase, env, forbidden, url
        self.launch, self.plan, self.project = ({"values": each or {}} for each in (launch, plan, project))
        self.created = None

    def GetExecution(self, request, context):
        if request.id.name != "first":
            context.abort(grpc.StatusCode.NOT_FOUND, "missing entity")
        spec = {
            "launchPlan": {"resourceType": "LAUNCH_PLAN", "name": "flows.flow"},
            "annotations": self.launch,
            "labels": {"values": {"team": "vision"}},
            "maxParallelism": 7,
        }
        found = {"id": MessageToDict(request.id), "spec": spec, "closure": {"phase": self.phase}}
        return ParseDict(found, execution_pb2.Execution())

    def GetExecutionData(self, request, context):
        data = {"inputs": {"url": self.url, "bytes": 1}} if self.url else {"fullInputs": INPUTS}
        return ParseDict(data, execution_pb2.WorkflowExecutionGetDataResponse())

    def GetLaunchPlan(self, request, context):
        spec = {"annotations": self.plan, "fixedInputs": {"literals": {"fixed": ONE}}}
        return ParseDict({"spec": spec}, launch_plan_pb2.LaunchPlan())

    def GetWorkflow(self, request, context):
        container = {"env": [{"key": name} for name in self.env]}
        task = {"template": {"id": {"name": "flows.map_train_0f-arraynode"}, "container": container}}
        return ParseDict({"closure": {"compiledWorkflow": {"tasks": [task]}}}, workflow_pb2.Workflow())

    def GetWorkflowAttributes(self, request, context):
        context.abort(grpc.StatusCode.NOT_FOUND, "none")

    GetProjectDomainAttributes = GetWorkflowAttributes

    def GetProjectAttributes(self, request, context):
        matching = {"matchingAttributes": {"workflowExecutionConfig": {"annotations": self.project}}}
        return ParseDict({"attributes": matching}, project_attributes_pb2.ProjectAttributesGetResponse())

    def CreateExecution(self, request, context):
        if self.forbidden:
            context.abort(grpc.StatusCode.PERMISSION_DENIED, "you may not launch in this project")
        self.created = MessageToDict(request)
        return ParseDict({"id": {"name": "second"}}, execution_pb2.ExecutionCreateResponse())


def stored_inputs():
    """The URL of the inputs, as FlyteAdmin gives it when they are too large to send."""
    with tempfile.NamedTemporaryFile(dir=".", delete=False) as file:
        file.write(ParseDict(INPUTS, LiteralMap()).SerializeToString())
    return Path(file.name).resolve().as_uri()


def recover(words, is_up=True, **state):
    """The command's status, output and errors, and the execution that it asked for."""
    admin, server = Admin(**state), grpc.server(ThreadPoolExecutor(1))
    admin_pb2_grpc.add_AdminServiceServicer_to_server(admin, server)
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    if not is_up:
        server.stop(0).wait()
    os.environ.update(FLYTE_PLATFORM_URL=f"127.0.0.1:{port}", FLYTE_PLATFORM_INSECURE="true")
    return *run(["recover", *words], {}), admin.created
