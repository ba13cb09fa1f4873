"""A stand-in for Flyte 2's services on loopback, which answers as 2.0.43 does. The real SDK talks to it."""

import gzip
import json
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from command import run
from flyteidl2.cluster import payload_pb2
from flyteidl2.dataproxy import dataproxy_service_pb2
from flyteidl2.workflow import run_service_pb2
from google.protobuf.json_format import MessageToDict, ParseDict

MESSAGES = {"cluster": payload_pb2, "dataproxy": dataproxy_service_pb2, "workflow": run_service_pb2}
ONE = {"name": "x", "value": {"scalar": {"primitive": {"integer": 1}}}}
# The actions of the one run, `first`: each has a task, a phase and a cache status.
ACTIONS = {
    "a0": ("work.flow", "FAILED", "CACHE_DISABLED"),
    "a1": ("work.fetch", "SUCCEEDED", "CACHE_POPULATED"),
    "a2": ("work.clean", "SUCCEEDED", "CACHE_DISABLED"),
    "a3": ("work.clean", "SUCCEEDED", "CACHE_DISABLED"),
    "a4": ("work.train", "FAILED", "CACHE_DISABLED"),
}


class Service:
    def __init__(self, phase="FAILED", spec=None):
        self.actions = ACTIONS | {"a0": ("work.flow", phase, "CACHE_DISABLED")}
        self.spec, self.created, self.inputs = spec or {}, None, None

    def action(self, run_id, name):
        _, phase, cache = self.actions[name]
        status = {"phase": f"ACTION_PHASE_{phase}", "cacheStatus": cache}
        return {"id": {"run": run_id, "name": name}, "status": status}

    def details(self, run_id, name):
        return self.action(run_id, name) | {"task": {"taskTemplate": {"id": {"name": self.actions[name][0]}}}}

    def GetRunDetails(self, request):
        if request["runId"]["name"] == "first":
            return {"details": {"runSpec": self.spec, "action": self.details(request["runId"], "a0")}}
        return None

    def ListActions(self, request):
        return {"actions": [self.action(request["runId"], name) for name in self.actions]}

    def GetActionDetails(self, request):
        return {"details": self.details(request["actionId"]["run"], request["actionId"]["name"])}

    def SelectCluster(self, request):
        return {}

    def GetActionData(self, request):
        return {"inputs": {"literals": [ONE]}}

    def UploadInputs(self, request):
        self.inputs = request["inputs"]
        return {"offloadedInputData": {"uri": "s3://data/inputs.pb", "inputsHash": "0"}}

    def CreateRun(self, request):
        self.created = request
        return {"run": {"action": {"id": {"run": {"name": "second"}, "name": "a0"}}}}


class Handler(BaseHTTPRequestHandler):
    """The Connect protocol's unary calls."""

    def do_POST(self):
        method = self.path.rpartition("/")[2]
        messages = MESSAGES[self.path.split(".")[1]]
        body = self.rfile.read(int(self.headers["Content-Length"]))
        body = gzip.decompress(body) if self.headers["Content-Encoding"] == "gzip" else body
        request = MessageToDict(getattr(messages, f"{method}Request").FromString(body))
        if (answer := getattr(self.server.service, method)(request)) is None:
            status, kind, body = 404, "json", json.dumps({"code": "not_found", "message": "none"}).encode()
        else:
            response = ParseDict(answer, getattr(messages, f"{method}Response")())
            status, kind, body = 200, "proto", response.SerializeToString()
        self.send_response(status)
        self.send_header("Content-Type", f"application/{kind}")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


def with_service(action, **state):
    """Call `action` with the path of a Flyte configuration. Return its result, and the service."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.service = Service(**state)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    admin = {"endpoint": f"dns:///127.0.0.1:{server.server_port}", "insecure": True}
    with tempfile.TemporaryDirectory() as folder:
        config = Path(folder, "config.yaml")
        config.write_text(
            json.dumps({"admin": admin, "task": {"org": "acme", "project": "vision", "domain": "staging"}})
        )
        return action(str(config)), server.service


def recover(words, **state):
    """The command's status, output and errors, and the run that it asked for, with its inputs."""
    result, service = with_service(
        lambda config: run(["recover", *words, "--flyte-config", config], {}), **state
    )
    return *result, service.created and service.created | {"inputs": service.inputs}


def launched(launch):
    """The run that `launch` asks for. Its code is not uploaded."""
    import flyte

    def action(config):
        with_runcontext = flyte.with_runcontext
        flyte.with_runcontext = lambda **more: with_runcontext(copy_style="none", version="v1", **more)
        flyte.init_from_config(config, root_dir=Path(launch.__code__.co_filename).parent)
        launch()

    return with_service(action)[1].created
