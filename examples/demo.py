"""Sends the five problem pods to `podtailor serve`, as an API server would, then sizes made-up tasks."""

import base64
import http.client
import json
import os
import ssl
import subprocess
import sys
import sysconfig
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import takewhile
from pathlib import Path

import jsonpatch
from history import show_history

from podtailor.cli.console import console, say, text
from podtailor.cli.diff import pod_diff, print_diff
from podtailor.cli.inputs import open_source, read_subjects
from podtailor.explain.subject import Subject
from podtailor.kube.tree import Json

PROBLEMS = Path(__file__).parent / "problems"
PODTAILOR = Path(sysconfig.get_path("scripts")) / "podtailor"


@contextmanager
def serving(config: Path) -> Iterator[int]:
    """Start the server on free loopback ports, and yield the HTTPS port that it logs."""
    command = [str(PODTAILOR), "serve", f"--config={config}", "--port=0", "--metrics-port=0"]
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PODTAILOR_")}
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment) as server:
        try:
            log = []
            for line in server.stderr or ():
                if '"listening"' in line:
                    yield json.loads(line)["port"]
                    return
                log.append(line)
            sys.exit(f"podtailor serve did not start:\n{''.join(log)}")
        finally:
            server.terminate()


def review(port: int, found: Subject) -> Json:
    request = {
        "uid": str(uuid.uuid4()),
        "kind": {"group": "", "version": "v1", "kind": "Pod"},
        "operation": "CREATE",
        "namespace": found.namespace,
        "object": found.object,
    }
    body = json.dumps({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request})
    # The server has just made a certificate of its own. In a cluster, the API server is given its CA.
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
    with closing(http.client.HTTPSConnection("127.0.0.1", port, context=tls, timeout=30)) as connection:
        connection.request("POST", "/mutate", body, {"Content-Type": "application/json"})
        response: Json = json.load(connection.getresponse())["response"]
    return response


def show(file: Path, port: int) -> None:
    [found] = read_subjects(open_source(file))
    say()
    say((file.name, "bold"))
    for comment in takewhile(lambda line: line.startswith("#"), file.read_text().splitlines()):
        say((comment, "cyan"))
    response = review(port, found)
    if not response["allowed"]:
        sys.exit(f"denied: {response['status']['message']}")
    patch = json.loads(base64.b64decode(response["patch"])) if "patch" in response else []
    print_diff(pod_diff(found.object, jsonpatch.apply_patch(found.object, patch)))
    for warning in response.get("warnings", ()):
        console().print(text(f"Warning: {warning}", "yellow"))


def main() -> None:
    with serving(PROBLEMS / "policies.yaml") as port:
        say(f"Sending five Flyte pods to https://127.0.0.1:{port}/mutate")
        say(("- as Flyte made it", "red"), "   ", ("+ as podtailor returned it", "green"))
        for file in sorted(PROBLEMS.glob("[0-9]-*.yaml")):
            show(file, port)
    say()
    show_history()
    say()
    say("Try it on your own tasks. It needs no cluster, and changes nothing:")
    say("  .venv/bin/podtailor recommend --prometheus http://localhost:9090")
    say()
    say("The five pods and their policies are in examples/problems. Change one, then try:")
    say("  .venv/bin/podtailor mutate examples/problems/1-run-time-size.yaml \\")
    say("    --config examples/problems")


if __name__ == "__main__":
    main()
