"""The `hold` check: whether `failurePolicy: Hold` works, and which pods and jobs are held now."""

from collections.abc import Iterator

from podtailor.cli.console import counted
from podtailor.cli.doctor.cluster import Cluster
from podtailor.cli.doctor.dry_run import TASK_LABELS, probe_pod
from podtailor.cli.doctor.findings import RESTORE, Finding, failed, ok, unknown, warning
from podtailor.cluster.client import ApiError, ignoring
from podtailor.cluster.installed import refusal_of
from podtailor.cluster.resources import JOBS, PODS, Resource
from podtailor.kube.tree import Json, dig
from podtailor.policy.flyte import HELD
from podtailor.policy.held import HELD_SELECTOR
from podtailor.policy.problems import listing

_HOLD_POLICY = "podtailor-hold"
_BINDINGS = Resource(
    "admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicyBinding", "validatingadmissionpolicybindings"
)
_GUARDS = {
    _HOLD_POLICY: "Flyte 1's pods are held in an outage, which costs their tasks an attempt",
    f"{_HOLD_POLICY}-updates": "anyone can release a held pod untailored",
    f"{_HOLD_POLICY}-deletes": "podtailor's account can delete any pod",
}


def hold(cluster: Cluster) -> Iterator[Finding]:
    # Held objects come first: they can outlast the installation, which the rest of this check needs.
    held = list(_held_objects(cluster))
    yield from held
    if cluster.failure_policy == "Hold":
        yield _prove_marking(cluster)
        for name, consequence in _GUARDS.items():
            if not cluster.find(_BINDINGS, name):
                yield failed(f"There is no {_BINDINGS.kind} {name}, so {consequence}.", RESTORE)
    elif not held:
        yield ok(f"failurePolicy is {cluster.failure_policy}, and no pod or job is held.")


def _prove_marking(cluster: Cluster) -> Finding:
    """Make a dry run with the label at another value than "true", which only the marking overwrites."""
    enabled = [name for name, label in cluster.opt_in_labels.items() if label == "true"]
    if not enabled:
        return unknown("Hold was not tried, since no namespace here is enabled.")
    pod = probe_pod()
    pod["metadata"]["labels"] = {**TASK_LABELS, HELD: "probe"}
    try:
        stored = cluster.client.create(PODS, pod, enabled[0], dry_run=True)
    except ApiError as error:
        if "podtailor is not answering" not in str(error):
            return unknown(f"Hold could not be tried in {enabled[0]}: {refusal_of(error)}")
        return failed(
            "The API server marks new pods, but no replica takes the marks off, so every task waits.",
            "See the endpoints and certificate checks. Replicas older than 0.3.0 leave the marks on too.",
        )
    if dig(stored, ("metadata", "labels", HELD)) is None:
        return ok("The API server marks new pods, and podtailor takes the marks off.")
    return failed(
        "The API server doesn't mark new pods, so in an outage tasks start untailored and uncapped.",
        "Turn on the API server's feature gate MutatingAdmissionPolicy, and see that the policy "
        f"{_HOLD_POLICY} exists. Otherwise set `failurePolicy: Fail`.",
    )


def _held_objects(cluster: Cluster) -> Iterator[Finding]:
    served: set[tuple[str, str]] = set()  # A kind that is served in two versions is listed once.
    for resource in (PODS, *JOBS):
        if (resource.group, resource.kind) in served:
            continue
        with ignoring(404):  # The kind's CRD is not installed.
            held = cluster.client.list(resource, cluster.scope, {"labelSelector": HELD_SELECTOR}).items
            served.add((resource.group, resource.kind))
            if metadata := [each["metadata"] for each in held]:
                yield _held_finding(cluster, resource, metadata)


def _held_finding(cluster: Cluster, resource: Resource, held: list[Json]) -> Finding:
    names = listing([f"{each['namespace']}/{each['name']}" for each in held], 3)
    message = f"{counted(len(held), resource.kind)} held: {names}."
    where = f"-n {cluster.scope}" if cluster.scope else "--all-namespaces"
    plural = f"{resource.plural}.{resource.group}".rstrip(".")
    command = f"kubectl delete {plural} {where} --selector {HELD_SELECTOR}"
    if any(each.get("deletionTimestamp") and each.get("finalizers") for each in held):
        fix = (
            "A finalizer keeps a deleted one from going. Remove it, and turn Flyte 2's inject-finalizer off."
        )
        return failed(message, fix)
    if _will_be_replaced(cluster, held):
        fix = "podtailor replaces each when it can, and `podtailor explain` says why one stays. To force it:"
        return warning(message, fix, command)
    return failed(message, "Nothing will replace them. Delete them, and Flyte makes them again:", command)


def _will_be_replaced(cluster: Cluster, held: list[Json]) -> bool:
    with ignoring(404):  # podtailor has been uninstalled.
        labels = (cluster.opt_in_labels.get(each["namespace"]) for each in held)
        return cluster.failure_policy == "Hold" and all(label == "true" for label in labels)
    return False
