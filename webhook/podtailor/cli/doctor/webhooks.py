"""Checks that the API server calls podtailor, has a replica to call, and calls no other webhook first."""

from collections.abc import Iterator

from podtailor.cli.console import counted
from podtailor.cli.doctor.cluster import Cluster
from podtailor.cli.doctor.findings import RESTORE, Finding, failed, ok, warning
from podtailor.cluster.client import ApiError
from podtailor.cluster.installed import ENDPOINT_SLICES, REGISTRATION, SERVICES, route_of
from podtailor.cluster.resources import MUTATING_WEBHOOKS, PODS, VALIDATING_WEBHOOKS, Resource
from podtailor.kube.selectors import read_selector, selects
from podtailor.kube.tree import Json, dig
from podtailor.policy.problems import listing

_OPT_IN = "podtailor-opt-in"
_ADMISSION = "admissionregistration.k8s.io/v1"
_GUARDS = (
    (VALIDATING_WEBHOOKS, REGISTRATION, "invalid policies are accepted"),
    *(
        (resource, _OPT_IN, "a managed pod in a namespace that has not opted in runs untailored")
        for resource in (
            Resource(_ADMISSION, "ValidatingAdmissionPolicy", "validatingadmissionpolicies"),
            Resource(_ADMISSION, "ValidatingAdmissionPolicyBinding", "validatingadmissionpolicybindings"),
        )
    ),
)
_TASK_LABELS = {
    "Flyte 1's pods": {"execution-id": "a", "node-id": "a"},
    "Flyte 2's pods": {"flyte.org/run": "a", "flyte.org/action": "a"},
    "managed pods": {"podtailor.io/managed": "true"},
}
_POD_CREATION = {
    "operations": {"CREATE", "*"},
    "apiGroups": {"", "*"},
    "resources": {"pods", "pods/*", "*", "*/*"},
}


def registration(cluster: Cluster) -> Iterator[Finding]:
    if not cluster.find(MUTATING_WEBHOOKS, REGISTRATION):
        message = f"There is no MutatingWebhookConfiguration {REGISTRATION}, so no pod reaches podtailor."
        yield failed(message, "Install the chart (docs/reference/install.md), or upgrade it.")
        return
    webhooks = _for_new_pods(cluster.registration)
    if unserved := _unserved(webhooks, "mutate"):
        yield failed(f"No webhook of {REGISTRATION} sends {unserved} to /mutate.", RESTORE)
        return
    mutating = [webhook for webhook in webhooks if route_of(webhook) == "mutate"]
    warnings = []
    if cluster.failure_policy == "Ignore":
        message = "failurePolicy is Ignore: while podtailor is down, pods start untailored and uncapped."
        fix = "Unless that is meant, set `failurePolicy` to Hold or Fail, and `helm upgrade`."
        warnings.append(warning(message, fix))
    if any(webhook["reinvocationPolicy"] != "IfNeeded" for webhook in mutating):
        message = "reinvocationPolicy is Never, so containers that later webhooks add are missed."
        warnings.append(warning(message, RESTORE))
    if unserved := _unserved(webhooks, "audit"):
        warnings.append(warning(f"No webhook sends {unserved} to /audit.", RESTORE))
    yield from warnings
    if not warnings:
        resources = {name for webhook in mutating for rule in webhook["rules"] for name in rule["resources"]}
        what = "task pods and jobs" if "jobs" in resources else "task pods, but no jobs,"
        yield ok(f"{REGISTRATION} sends new {what} to podtailor.")
    for resource, name, consequence in _GUARDS:
        if not cluster.find(resource, name):
            yield warning(f"There is no {resource.kind} {name}, so {consequence}.", RESTORE)


def endpoints(cluster: Cluster) -> Iterator[Finding]:
    namespace, name, port = (cluster.service[key] for key in ("namespace", "name", "port"))
    if not (service := cluster.find(SERVICES, name, namespace)):
        yield failed(f"There is no Service {namespace}/{name}.", RESTORE)
        return
    if port not in [each["port"] for each in service["spec"].get("ports") or ()]:
        yield failed(f"Service {namespace}/{name} has no port {port}.", RESTORE)
        return
    selector = {"labelSelector": f"kubernetes.io/service-name={name}"}
    # With two address families, each replica is in two slices.
    ready = {
        dig(endpoint, ("targetRef", "name")) or endpoint["addresses"][0]
        for piece in cluster.client.list(ENDPOINT_SLICES, namespace, selector).items
        for endpoint in piece.get("endpoints") or ()
        if dig(endpoint, ("conditions", "ready")) is not False
    }
    if len(ready) > 1:
        yield ok(f"{len(ready)} replicas are ready behind Service {namespace}/{name}.")
    elif ready:
        message = "Only 1 replica is ready, and task pods can't be created while it is away."
        yield warning(message, "Set `replicas` to 2 or more, and see that they start.")
    else:
        yield failed(
            f"No replica is ready behind Service {namespace}/{name}.{_replica_states(cluster, service)}",
            "Look at the replicas, and at docs/reference/outages.md:",
            f"kubectl -n {namespace} describe replicasets,pods",
        )


def order(cluster: Cluster) -> Iterator[Finding]:
    earlier = [
        configuration["metadata"]["name"]
        for configuration in cluster.client.list(MUTATING_WEBHOOKS).items
        if configuration["metadata"]["name"] < REGISTRATION and _for_new_pods(configuration)
    ]
    if not earlier:
        yield ok("No webhook changes pods before podtailor.")
        return
    yield warning(
        f"{counted(len(earlier), 'webhook configuration')} may change pods first: {listing(earlier)}. "
        "They see untailored pods, and what they set counts as the pod's own choice.",
        f"Webhooks run in name order. Unless this is meant, rename them to sort after {REGISTRATION}.",
    )


def _for_new_pods(configuration: Json) -> list[Json]:
    return [
        webhook
        for webhook in configuration.get("webhooks") or ()
        if any(
            all(matching.intersection(rule[part]) for part, matching in _POD_CREATION.items())
            for rule in webhook.get("rules") or ()
        )
    ]


def _unserved(webhooks: list[Json], route: str) -> str:
    """Name the kinds of task pod that no webhook sends to this route."""
    selectors = [
        read_selector(each.get("objectSelector") or {}) for each in webhooks if route_of(each) == route
    ]
    return " or ".join(
        kind for kind, labels in _TASK_LABELS.items() if not any(selects(each, labels) for each in selectors)
    )


def _replica_states(cluster: Cluster, service: Json) -> str:
    selector = ",".join(f"{key}={value}" for key, value in (service["spec"].get("selector") or {}).items())
    try:
        pods = list(cluster.client.list(PODS, cluster.namespace, {"labelSelector": selector}).items)
    except ApiError:  # The states only add detail to a finding.
        return ""
    return f" Its pods: {listing(map(_state, pods))}."


def _state(pod: Json) -> str:
    status = pod["status"]
    reasons = [
        *(dig(each, ("state", "waiting", "reason")) for each in status.get("containerStatuses") or ()),
        *(each.get("reason") for each in status.get("conditions") or () if each["status"] == "False"),
    ]
    return f"{pod['metadata']['name']} ({next(filter(None, reasons), status.get('phase'))})"
