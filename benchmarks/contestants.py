"""Starts the contestants, and checks that they do the same job."""

import base64
import copy
import json
import re
import socket
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

import yaml

from benchmarks.load import Target
from benchmarks.memory import mebibytes
from benchmarks.workload import SERIAL, cel_policy, flyte_pod, review, tailor_policy
from podtailor.server.worker_pool import WORKERS
from tests.support.api import ApiError, Json
from tests.support.controlplane import ControlPlane
from tests.support.helm import CHART, render
from tests.support.objects import make_namespace
from tests.support.process import Process, free_port
from tests.support.server import Server
from tests.support.waiting import wait_until
from tools import crds

CEL_FLAGS = (
    "--feature-gates=MutatingAdmissionPolicy=true",
    "--runtime-config=admissionregistration.k8s.io/v1beta1=true",
)
ENABLED = {"podtailor.io/enabled": "true"}
NAMESPACE = "vision"
SHAPES = 5_000  # of pod, each with its own task, environment and amounts; every request also has its own ids


@dataclass
class LiveReplica:
    server: Server
    seconds_to_ready: float

    @property
    def mebibytes(self) -> float:
        return mebibytes(self.server.process.pid)


@contextmanager
def live_replica(plane: ControlPlane) -> Iterator[LiveReplica]:
    """With the chart's default policy, and with the logs and metrics that it leaves on."""
    spec = yaml.safe_load((CHART / "values.yaml").read_text())["policy"]
    chart = {
        "apiVersion": "podtailor.io/v1alpha1",
        "kind": "ClusterTailorPolicy",
        "metadata": {"name": "chart"},
    }
    started = time.perf_counter()
    with Server([chart | {"spec": spec}], ["--live", f"--kubeconfig={plane.kubeconfig}"]) as server:
        replica = LiveReplica(server, time.perf_counter() - started)
        wait_for_workers(server)
        yield replica


def wait_for_workers(server: Server) -> None:
    """A replica is ready before its workers have loaded. Policies go to each of them in turn."""
    for _ in range(WORKERS):
        server.http.post("/validate", json=review(tailor_policy(NAMESPACE), NAMESPACE)).raise_for_status()


def direct(port: int, namespaces: list[str], scale: int = 1) -> Target:
    pods = [flyte_pod(seed, scale=scale) for seed in range(SHAPES // scale)]
    return Target(
        port, [("/mutate", review(pod, namespaces[n % len(namespaces)])) for n, pod in enumerate(pods)]
    )


def calling(plane: ControlPlane, calls: list[tuple[str, Json]], method: str = "POST") -> Target:
    return Target(plane.port, calls, plane.api.http.headers["authorization"], method)


def creating(plane: ControlPlane, *, dry_run: bool = True, gpu_name: str = "gpu") -> Target:
    path = plane.api.path("Pod", namespace=NAMESPACE) + ("?dryRun=All" if dry_run else "")
    return calling(plane, [(path, flyte_pod(seed, gpu_name=gpu_name)) for seed in range(SHAPES)])


@dataclass
class Arena:
    """One API server. Contestants are registered one at a time, so that none pays for another's selectors."""

    plane: ControlPlane
    replica: LiveReplica
    fixed_port: int
    registrations: dict[str, list[Json]]

    @contextmanager
    def registered(self, contestant: str) -> Iterator[None]:
        api, objects = self.plane.api, self.registrations[contestant]
        paths = [f"/apis/{obj['apiVersion']}/{re.sub('y$', 'ie', obj['kind'].lower())}s" for obj in objects]
        for path, obj in zip(paths, objects, strict=True):
            api.request("POST", path, obj)
        wait_until(
            lambda: self._mutates() == bool(objects), f"{contestant} to take effect", ignoring=(ApiError,)
        )
        yield
        for path, obj in zip(paths, objects, strict=True):
            api.request("DELETE", f"{path}/{obj['metadata']['name']}")
        wait_until(lambda: not self._mutates(), f"{contestant} to end")

    def _mutates(self) -> bool:
        try:
            return "nodeSelector" in self.plane.api.create(flyte_pod(0), NAMESPACE, dry_run=True)["spec"]
        except ApiError as error:
            if error.code != 422:  # for the bare `gpu`
                raise
            return False


@contextmanager
def arena() -> Iterator[Arena]:
    with ExitStack() as stack:
        plane = stack.enter_context(ControlPlane(api_server_flags=CEL_FLAGS))
        crds.install(plane.api)
        make_namespace(plane.api, ENABLED, name=NAMESPACE)
        plane.api.create(tailor_policy(NAMESPACE))

        replica = stack.enter_context(live_replica(plane))
        port, server = free_port(), replica.server
        command = [sys.executable, "-m", "benchmarks.fixed_patch", port, server.cert_file, server.key_file]
        fixed = Process(command, plane.folder / "fixed.log")
        stack.callback(fixed.kill)
        wait_until(
            lambda: not socket.create_connection(("127.0.0.1", port)).close(), "FastAPI", ignoring=(OSError,)
        )
        chart, ca = render(), server.authority.cert
        registrations = {
            "podtailor": _chart_registration(chart, server.port, ca),
            "plain selector": _plain_registration(chart, server.port, ca),
            "fixed": _chart_registration(chart, port, ca),
            "cel": cel_policy(NAMESPACE),
            "none": [],
        }
        at = Arena(plane, replica, port, registrations)
        made = []
        for contestant in ("podtailor", "fixed", "cel"):
            with at.registered(contestant):
                made.append([_stored(plane, seed) for seed in range(20)])
        if not made[0] == made[1] == made[2]:
            raise SystemExit("the contestants make different pods")
        yield at


def _chart_registration(chart: list[Json], port: int, ca: bytes) -> list[Json]:
    """All that the chart has the API server evaluate for a pod, with a local port in place of the Service."""
    kinds = ("MutatingWebhookConfiguration", "ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding")
    objects = [copy.deepcopy(obj) for kind in kinds for obj in chart if obj["kind"] == kind]
    for webhook in objects[0]["webhooks"]:
        url = f"https://127.0.0.1:{port}{webhook['clientConfig']['service']['path']}"
        webhook["clientConfig"] = {"url": url, "caBundle": base64.b64encode(ca).decode()}
    return objects


def _plain_registration(chart: list[Json], port: int, ca: bytes) -> list[Json]:
    """The least that can send a task pod to podtailor: one entry, with one rule and an object selector."""
    configuration = _chart_registration(chart, port, ca)[0]
    first = configuration["webhooks"][0]
    return [configuration | {"webhooks": [first | {"rules": first["rules"][:1]}]}]


def _stored(plane: ControlPlane, seed: int) -> Json:
    """The pod, less podtailor's record and what the API server makes up anew each time."""
    pod = plane.api.create(flyte_pod(seed), NAMESPACE, dry_run=True)
    pod["metadata"]["annotations"].pop("podtailor.io/applied", None)
    kept = [pod["metadata"]["labels"], pod["metadata"]["annotations"], pod["spec"]]
    return json.loads(re.sub(r"kube-api-access-\w+", SERIAL, json.dumps({"parts": kept})))


def mark_ready(plane: ControlPlane, policy_paths: list[str]) -> None:
    """Give policies their Ready condition. A replica would spend minutes of the benchmark writing so many."""
    ready = {"type": "Ready", "status": "True", "reason": "Valid", "message": "", "observedGeneration": 1}
    status = {"status": {"conditions": [ready | {"lastTransitionTime": "2026-01-01T00:00:00Z"}]}}
    calling(plane, [(f"{path}/status", status) for path in policy_paths], "PATCH").load(len(policy_paths))


@contextmanager
def crowded_plane(count: int) -> Iterator[tuple[ControlPlane, list[str]]]:
    """An API server with that many opted-in namespaces, each with a policy."""
    names = [f"team-{number}" for number in range(count)]
    with ControlPlane() as plane:
        crds.install(plane.api)
        head = {"apiVersion": "v1", "kind": "Namespace"}
        namespaces = [
            ("/api/v1/namespaces", head | {"metadata": {"name": n, "labels": ENABLED}}) for n in names
        ]
        calling(plane, namespaces).load(count)
        paths = {name: plane.api.path("TailorPolicy", namespace=name) for name in names}
        calling(plane, [(path, tailor_policy(name)) for name, path in paths.items()]).load(count)
        mark_ready(plane, [f"{path}/sizes" for path in paths.values()])
        yield plane, names
