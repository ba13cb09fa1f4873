"""Reads an installation's objects through the API server, starting from its webhook configuration."""

import re
from functools import cached_property

from podtailor.cluster.client import ApiError, Client, ignoring
from podtailor.cluster.resources import MUTATING_WEBHOOKS, Resource
from podtailor.kube.tree import Json
from podtailor.policy.catalog.catalog import Catalog
from podtailor.policy.files.config import Config, FileError, Source

REGISTRATION = "00-podtailor"

CONFIG_MAPS = Resource("v1", "ConfigMap", "configmaps")
DEPLOYMENTS = Resource("apps/v1", "Deployment", "deployments")
ENDPOINT_SLICES = Resource("discovery.k8s.io/v1", "EndpointSlice", "endpointslices")
EVENTS = Resource("v1", "Event", "events")
NODES = Resource("v1", "Node", "nodes")
SERVICES = Resource("v1", "Service", "services")


class Installed:
    """The installed podtailor. Each member is read on first use, and may raise ApiError."""

    def __init__(self, client: Client) -> None:
        self.client = client

    def find(self, resource: Resource, name: str, namespace: str = "") -> Json | None:
        with ignoring(404):
            return self.client.get(resource, name, namespace)
        return None

    @cached_property
    def registration(self) -> Json:
        return self.client.get(MUTATING_WEBHOOKS, REGISTRATION)

    @cached_property
    def service(self) -> Json:
        """The namespace, name and port that the API server calls."""
        for webhook in self.registration.get("webhooks") or ():
            if service := webhook["clientConfig"].get("service"):
                return dict(service)
        raise ApiError(f"{REGISTRATION} calls no Service, so the replicas can't be found")

    @property
    def namespace(self) -> str:
        return str(self.service["namespace"])

    @property
    def fails_open(self) -> bool:
        """Whether any task pod starts untailored while no replica answers."""
        webhooks = self.registration.get("webhooks") or ()
        return any(route_of(each) == "mutate" and each["failurePolicy"] == "Ignore" for each in webhooks)

    @cached_property
    def pod_spec(self) -> Json:
        """The replicas' pod spec. The chart gives their Deployment the Service's name."""
        deployment = self.client.get(DEPLOYMENTS, self.service["name"], self.namespace)
        return dict(deployment["spec"]["template"]["spec"])

    def flag(self, name: str) -> str | None:
        """Return the value of `--name=value` or `--name value` among the replicas' arguments."""
        words = [word for each in self.pod_spec["containers"] for word in each.get("args") or ()]
        found = re.findall(rf"(?:^| ){name}[= ](\S+)", " ".join(words))
        return str(found[-1]) if found else None

    def has_flag(self, name: str) -> bool:
        """Return whether the replicas run with a switch, such as `--watch-failures`."""
        return any(name in (each.get("args") or ()) for each in self.pod_spec["containers"])

    def volumes(self, kind: str) -> list[Json]:
        return [volume[kind] for volume in self.pod_spec.get("volumes") or () if kind in volume]

    def mounted_config(self) -> Config:
        """Return the chart's `policy` and `presets`, as a replica that started now would read them."""
        mounted = Config(Catalog())
        for volume in self.volumes("configMap"):
            files = self.client.get(CONFIG_MAPS, volume["name"], self.namespace).get("data") or {}
            for key, text in files.items():
                try:
                    source = Source(f"configmap/{volume['name']}/{key}", text.encode(), is_the_charts=True)
                    for document in source.documents():
                        mounted.add(document)
                except FileError as error:
                    mounted.errors.append(error)
        return mounted


def route_of(webhook: Json) -> str:
    """Return the last step of the path that a webhook calls: `mutate` or `audit`."""
    config = webhook["clientConfig"]
    return str((config.get("service") or {}).get("path") or config.get("url") or "").rpartition("/")[2]


def refusal_of(error: ApiError) -> str:
    """Return the API server's own message, without the method and path that the client adds."""
    method, _, rest = str(error).partition(" /")
    return rest.partition(": ")[2] if method.isupper() and rest else str(error)
