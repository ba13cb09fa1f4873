"""podtailor installed by Helm on a local control plane, with its replicas running as local processes.

    with ControlPlane() as plane, Installation(plane, {"replicas": 2}) as podtailor:
        podtailor.roll()

The API server calls the chart's own registration, so RBAC, the Service's name and the certificates are real.
This class stands in for the Deployment controller and kube-proxy, and `Replica` for the kubelet.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import cycle
from pathlib import Path
from typing import Self

from tests.support.api import Api, ApiError, Json
from tests.support.controlplane import ControlPlane
from tests.support.helm import CHART, NAMESPACE, RELEASE, helm
from tests.support.objects import make_namespace, plain_pod
from tests.support.process import free_port
from tests.support.proxy import Address, Proxy
from tests.support.replica import Replica
from tests.support.traffic import FLYTE_LABELS, HELD, is_repaired, task_pod
from tests.support.waiting import wait_until

ENABLED = {"podtailor.io/enabled": "true"}
RESTRICTED = {"pod-security.kubernetes.io/enforce": "restricted"}


class Installation:
    """With `start=False` the chart is installed and nothing runs until `start()`. Leaving uninstalls it."""

    def __init__(
        self, plane: ControlPlane, values: Json | None = None, *, start: bool = True, chart: Path = CHART
    ) -> None:
        self.plane, self.api = plane, plane.api
        self.replicas: list[Replica] = []
        self._values, self._start, self._chart = values or {}, start, chart
        self._pod_addresses = cycle(plane.pod_range.hosts())
        self._cut_off = False
        self._unreachable = False

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            make_namespace(self.api, RESTRICTED, name=NAMESPACE)
            self.helm("install", RELEASE, self._chart, values=self._values)
            stack.callback(self.helm, "uninstall", RELEASE, "--ignore-not-found")
            wait_until_registered(self.api)
            if self._values.get("failurePolicy") == "Hold":
                wait_until(lambda: is_marking(self.api), "the API server to mark tasks")
            service = self.api.get("Service", "podtailor", NAMESPACE)["spec"]
            [port] = [port for port in service["ports"] if port["name"] == "webhook"]
            self.service = Proxy((service["clusterIP"], port["port"]), lambda: self._endpoints(port))
            stack.enter_context(self.service)
            self._api_link = stack.enter_context(Proxy(("127.0.0.1", free_port()), self._api_server))
            stack.callback(self.kill)
            if self._start:
                self.start()
            self._running = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._running.close()

    def helm(self, *arguments: object, values: Json | None = None) -> str:
        return helm(*arguments, values=values, kubeconfig=self.plane.kubeconfig)

    def upgrade(self, values: Json, *flags: str, chart: Path = CHART) -> None:
        """`helm upgrade` to exactly these values. The replicas stay as they are until `roll()`."""
        self.helm("upgrade", RELEASE, chart, "--reset-values", *flags, values=values)

    def start(self) -> None:
        """Start all missing replicas at the same moment, and wait until pods are tailored."""
        self.replicas = [replica for replica in self.replicas if replica.process.running]
        for _ in range(self.deployment()["spec"]["replicas"] - len(self.replicas)):
            self.add_replica()
        for replica in self.replicas:
            replica.wait_until_ready()
        wait_until_tailoring(self.api)

    def add_replica(self) -> Replica:
        """Start one more replica from the Deployment as it is now, without waiting for it."""
        template = self.deployment()["spec"]["template"]
        metadata = {**template["metadata"], "generateName": "podtailor-"}
        # Admitted as the real pod would be, Pod Security included. Not stored: no kubelet would run it.
        pod = self.api.create({**plain_pod(), **template, "metadata": metadata}, NAMESPACE, dry_run=True)
        api_url = "https://{}:{}".format(*self._api_link.address)
        replica = Replica(self.plane, pod, str(next(self._pod_addresses)), api_url=api_url)
        self.replicas = [*self.replicas, replica]
        return replica

    def roll(self) -> None:
        """Replace every replica, as a rolling update with `maxUnavailable: 0` and `maxSurge: 1` does."""
        old = self.replicas
        for replica in old:
            self.add_replica().wait_until_ready()
            replica.terminate()
        for replica in old:
            replica.wait()
        self.replicas = [replica for replica in self.replicas if replica not in old]

    def kill(self) -> None:
        """SIGKILL every replica."""
        for replica in self.replicas:
            replica.process.kill()
        self.replicas = []

    @contextmanager
    def cut_off_from_api_server(self) -> Iterator[None]:
        """The replicas can't reach the API server, though it still reaches them."""
        self._cut_off = True
        self._api_link.drop_connections()
        try:
            yield
        finally:
            self._cut_off = False

    @contextmanager
    def unreachable(self) -> Iterator[None]:
        """The API server can't reach the replicas, though they still reach it."""
        self._unreachable = True
        self.service.drop_connections()
        try:
            yield
        finally:
            self._unreachable = False

    def silence_connections_to_api_server(self) -> None:
        """The replicas' open connections lose every packet. New ones work."""
        self._api_link.silence_connections()

    def deployment(self) -> Json:
        return self.api.get("Deployment", "podtailor", NAMESPACE)

    def ca_bundles(self) -> set[str]:
        """The distinct caBundle values, in base64, of all of podtailor's webhooks."""
        return {
            webhook["clientConfig"].get("caBundle", "")
            for kind in ("MutatingWebhookConfiguration", "ValidatingWebhookConfiguration")
            for webhook in self.api.get(kind, "00-podtailor")["webhooks"]
        }

    def _endpoints(self, service_port: Json) -> list[Address]:
        serving = [replica for replica in self.replicas if replica.ready and not replica.terminating]
        return [] if self._unreachable else [each.address(service_port["targetPort"]) for each in serving]

    def _api_server(self) -> list[Address]:
        return [] if self._cut_off else [("127.0.0.1", self.plane.port)]


def wait_until_registered(api: Api) -> None:
    """The API server starts to enforce the chart's admission policy a second or so after storing it."""
    namespace = make_namespace(api, name="registration-probe")

    def is_refused() -> bool:
        try:
            api.create(plain_pod(labels={"podtailor.io/managed": "true"}), namespace, dry_run=True)
        except ApiError as error:
            return "has not opted in" in error.message
        return False

    wait_until(is_refused, "the admission policy to take effect")


def is_marking(api: Api) -> bool:
    """Return whether Hold's policies have taken effect, with or without a replica."""
    namespace = make_namespace(api, ENABLED, name="installation-probe")
    try:
        # The API server overwrites the value with "true", and only then does a replica take the label off.
        pod = api.create(task_pod(FLYTE_LABELS | {HELD: "probe"}), namespace, dry_run=True)
    except ApiError as error:
        return "podtailor is not answering" in error.message
    return HELD not in pod["metadata"]["labels"]


def wait_until_tailoring(api: Api) -> None:
    """Ready replicas are not quite enough: the API server has yet to load their caBundle."""
    namespace = make_namespace(api, ENABLED, name="installation-probe")
    wait_until(
        lambda: is_repaired(api.create(task_pod(), namespace, dry_run=True)),
        "a task pod to be tailored",
        ignoring=(ApiError,),
    )
