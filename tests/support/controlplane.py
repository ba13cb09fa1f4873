"""Real etcd, kube-apiserver and kube-scheduler on loopback, without Docker.

    with ControlPlane(scheduler=True) as plane:
        plane.api.list("Namespace")

There is no kubelet and no controller manager: pods never run, and nothing is garbage-collected.
"""

import base64
import ipaddress
import json
import secrets
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Self

import httpx

from tests.support.api import Api
from tests.support.pki import Authority
from tests.support.process import Process, free_port
from tests.support.tools import program

# `failurePolicy: Hold` needs these `api_server_flags`, which work from Kubernetes 1.34.
MUTATING_POLICIES = (
    "--feature-gates=MutatingAdmissionPolicy=true",
    "--runtime-config=admissionregistration.k8s.io/v1beta1=true",
)


class ControlPlane:
    folder: Path
    kubeconfig: Path  # an administrator's
    api: Api
    api_server: Process

    def __init__(self, *, scheduler: bool = False, api_server_flags: Sequence[str] = ()) -> None:
        self._with_scheduler = scheduler
        self._extra_flags = api_server_flags
        self._authority = Authority()
        self.port = free_port()
        self.url = f"https://127.0.0.1:{self.port}"
        self.etcd_url = f"http://127.0.0.1:{free_port()}"
        # No two running control planes share a port, so ranges named after it can't collide either.
        # On loopback, whatever listens on a Service's cluster IP is that Service.
        own_range = ipaddress.IPv4Network(f"127.{self.port >> 8}.{self.port & 255}.0/24")
        self.service_range, self.pod_range = own_range.subnets()

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="control-plane-")))
            self._write_credentials()
            self.api = stack.enter_context(Api(self.kubeconfig))
            etcd = self._spawn("etcd", self._etcd_flags())
            stack.callback(etcd.kill)
            etcd.wait_until(lambda: httpx.get(f"{self.etcd_url}/health", trust_env=False).is_success, "etcd")
            self.api_server = self._spawn("kube-apiserver", self._api_server_flags())
            stack.callback(self.stop_api_server)
            self._wait_for_api_server()
            if self._with_scheduler:
                flags = [f"--kubeconfig={self.kubeconfig}", "--leader-elect=false", "--secure-port=0"]
                stack.callback(self._spawn("kube-scheduler", flags).kill)
            self._running = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._running.close()

    def stop_api_server(self) -> None:
        # A graceful stop would wait a minute for open watches.
        self.api_server.kill()

    def start_api_server(self) -> None:
        self.api_server = self._spawn("kube-apiserver", self._api_server_flags())
        self._wait_for_api_server()

    def restart_api_server(self) -> None:
        self.stop_api_server()
        self.start_api_server()

    def compact(self) -> None:
        """Make etcd forget its history, so that only the API server's watch cache can resume a watch."""
        with httpx.Client(base_url=f"{self.etcd_url}/v3/kv", trust_env=False, timeout=60) as etcd:
            revision = etcd.post("/range", json={"key": "AA=="}).json()["header"]["revision"]
            etcd.post("/compaction", json={"revision": revision, "physical": True}).raise_for_status()

    def write_kubeconfig(self, path: Path, token: str, *, server: str | None = None) -> Path:
        """A kubeconfig for whoever holds `token`. `server` may name a proxy on 127.0.0.1."""
        authority = base64.b64encode(self._authority.cert).decode()
        cluster = {"server": server or self.url, "certificate-authority-data": authority}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "local", "cluster": cluster}],
            "users": [{"name": "local", "user": {"token": token}}],
            "contexts": [{"name": "local", "context": {"cluster": "local", "user": "local"}}],
            "current-context": "local",
        }
        path.touch(mode=0o600)
        path.write_text(json.dumps(config))
        return path

    def _write_credentials(self) -> None:
        token = secrets.token_hex(16)
        (self.folder / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n")
        self._authority.issue("127.0.0.1").write(self.folder, "serving")
        self._authority.issue("service-accounts").write(self.folder, "service-accounts")
        self.kubeconfig = self.write_kubeconfig(self.folder / "kubeconfig", token)

    def _spawn(self, name: str, flags: Sequence[str]) -> Process:
        return Process([program(name), *flags], self.folder / f"{name}.log")

    def _wait_for_api_server(self) -> None:
        self.api_server.wait_until(lambda: self.api.http.get("/readyz").is_success, "the API server")

    def _etcd_flags(self) -> list[str]:
        peer_url = f"http://127.0.0.1:{free_port()}"
        return [
            f"--data-dir={self.folder / 'etcd'}",
            f"--listen-client-urls={self.etcd_url}",
            f"--advertise-client-urls={self.etcd_url}",
            f"--listen-peer-urls={peer_url}",
            f"--initial-advertise-peer-urls={peer_url}",
            f"--initial-cluster=default={peer_url}",
            "--unsafe-no-fsync",
        ]

    def _api_server_flags(self) -> list[str]:
        return [
            f"--etcd-servers={self.etcd_url}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            f"--secure-port={self.port}",
            "--endpoint-reconciler-type=none",  # it refuses to publish a loopback address
            f"--service-cluster-ip-range={self.service_range}",
            f"--tls-cert-file={self.folder / 'serving.crt'}",
            f"--tls-private-key-file={self.folder / 'serving.key'}",
            f"--token-auth-file={self.folder / 'tokens.csv'}",
            "--authorization-mode=RBAC",
            f"--service-account-issuer={self.url}",
            f"--service-account-key-file={self.folder / 'service-accounts.key'}",
            f"--service-account-signing-key-file={self.folder / 'service-accounts.key'}",
            "--allow-privileged=true",
            *self._extra_flags,
        ]
