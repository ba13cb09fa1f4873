"""One of the chart's pods as a local process: what a kubelet would do, less the container."""

import base64
import re
import tempfile
import threading
import time
from pathlib import Path

import httpx

from tests.support.api import Api, Json
from tests.support.controlplane import ControlPlane
from tests.support.process import Process
from tests.support.server import PODTAILOR, clean_environment


class LocalPod:
    """Runs a pod's own arguments, environment and volumes, at its own address and as its service account.

    Two things differ from a cluster: mount paths move under a folder, and the token comes in a kubeconfig.
    """

    def __init__(self, plane: ControlPlane, pod: Json, ip: str, *, api_url: str | None = None) -> None:
        self.pod, self.ip = pod, ip
        self._api = plane.api
        self._namespace = pod["metadata"]["namespace"]
        [self._container] = pod["spec"]["containers"]
        self._root = Path(tempfile.mkdtemp(prefix="pod-", dir=plane.folder))
        self.sync_volumes()

        token = service_account_token(plane.api, self._namespace, pod["spec"]["serviceAccountName"])
        kubeconfig = plane.write_kubeconfig(self._root / "kubeconfig", token, server=api_url)
        variables = {each["name"]: self._value_of(each) for each in self._container.get("env", [])}
        arguments = [self._expand(argument, variables) for argument in self._container["args"]]
        environment = {**clean_environment(), **variables, "KUBECONFIG": str(kubeconfig)}
        self.process = Process([PODTAILOR, *arguments], self._root / "log", environment)

    def sync_volumes(self) -> None:
        """Bring the mounted ConfigMaps and Secrets up to date, as a kubelet does about once a minute."""
        volumes = {volume["name"]: volume for volume in self.pod["spec"]["volumes"]}
        for mount in self._container["volumeMounts"]:
            if files := self._files_of(volumes[mount["name"]]):
                _write_volume(self._root / mount["mountPath"].lstrip("/"), files)

    def _files_of(self, volume: Json) -> dict[str, bytes]:
        if "configMap" in volume:
            data = self._api.get("ConfigMap", volume["configMap"]["name"], self._namespace)["data"]
            return {name: text.encode() for name, text in data.items()}
        if "secret" in volume:
            return self._secret(volume["secret"]["secretName"])
        return {
            item["path"]: self._secret(source["secret"]["name"])[item["key"]]
            for source in volume.get("projected", {}).get("sources", [])
            for item in source.get("secret", {}).get("items", [])
        }

    def _secret(self, name: str) -> dict[str, bytes]:
        data = self._api.get("Secret", name, self._namespace)["data"]
        return {key: base64.b64decode(encoded) for key, encoded in data.items()}

    def _value_of(self, variable: Json) -> str:
        if "valueFrom" not in variable:
            return variable["value"]
        return {"status.podIP": self.ip}[variable["valueFrom"]["fieldRef"]["fieldPath"]]

    def _expand(self, argument: str, variables: dict[str, str]) -> str:
        for mount in self._container["volumeMounts"]:
            if argument.partition("=")[2].lstrip("@").startswith(path := mount["mountPath"]):
                argument = argument.replace(path, f"{self._root}{path}", 1)
                break
        return re.sub(r"\$\((\w+)\)", lambda match: variables.get(match[1], match[0]), argument)


class Replica(LocalPod):
    """A pod of the Deployment, with its probes."""

    def __init__(self, plane: ControlPlane, pod: Json, ip: str, *, api_url: str | None = None) -> None:
        super().__init__(plane, pod, ip, api_url=api_url)
        self.ready = False
        self.terminating = False
        threading.Thread(target=self._follow_readiness, daemon=True).start()

    def address(self, port_name: str) -> tuple[str, int]:
        [port] = [each["containerPort"] for each in self._container["ports"] if each["name"] == port_name]
        return self.ip, port

    def probe(self, name: str) -> bool:
        """Whether the container's `readinessProbe`, say, passes now."""
        get = self._container[name]["httpGet"]
        ip, port = self.address(get["port"])
        url = f"{get['scheme'].lower()}://{ip}:{port}{get['path']}"
        try:
            # A kubelet doesn't verify the certificate either.
            return httpx.get(url, verify=False, timeout=30, trust_env=False).is_success
        except httpx.TransportError:
            return False

    def wait_until_started(self) -> None:
        self.process.wait_until(lambda: self.probe("startupProbe"), f"the replica at {self.ip} to start")

    def wait_until_ready(self) -> None:
        self.process.wait_until(lambda: self.ready, f"the replica at {self.ip} to be ready")

    def terminate(self) -> None:
        """Begin a graceful deletion: leave the Service, and get SIGTERM."""
        self.terminating = True
        self.process.terminate()

    def wait(self) -> int:
        return self.process.wait(self.pod["spec"]["terminationGracePeriodSeconds"])

    def _follow_readiness(self) -> None:
        while self.process.running:
            self.ready = self.probe("readinessProbe")
            time.sleep(0.5 if self.ready else 0.1)
        self.ready = False


def service_account_token(api: Api, namespace: str, name: str) -> str:
    path = api.path("ServiceAccount", name, namespace) + "/token"
    request = {"apiVersion": "authentication.k8s.io/v1", "kind": "TokenRequest", "spec": {}}
    return api.request("POST", path, request)["status"]["token"]


def _write_volume(folder: Path, files: dict[str, bytes]) -> None:
    """A kubelet's layout: each file links through `..data`, and one rename swaps them all."""
    folder.mkdir(parents=True, exist_ok=True)
    version = Path(tempfile.mkdtemp(prefix="..", dir=folder))
    for name, content in files.items():
        (version / name).write_bytes(content)
    (folder / "..data_tmp").symlink_to(version.name)
    (folder / "..data_tmp").replace(folder / "..data")
    for name in files:
        if not (folder / name).is_symlink():
            (folder / name).symlink_to(f"..data/{name}")
