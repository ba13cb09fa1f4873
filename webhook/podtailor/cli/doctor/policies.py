"""The `policies` check: finds whatever makes podtailor refuse pods, and policies that reach no pod."""

from collections.abc import Iterator
from itertools import groupby

from podtailor.cli.console import counted
from podtailor.cli.doctor.cluster import Cluster
from podtailor.cli.doctor.findings import RESTORE, Finding, Status, failed, ok, opt_in_command, warning
from podtailor.cluster.client import ApiError
from podtailor.cluster.mirror import OPTED_IN
from podtailor.cluster.resources import CLUSTER_POLICIES, NAMESPACES, POLICIES
from podtailor.cluster.status import NOT_ENABLED, VALID, PolicyVersion
from podtailor.policy.catalog.fault import Fault, Stops
from podtailor.policy.catalog.faults import find_faults
from podtailor.policy.problems import Problem

_SHARED_NAMESPACE_ADVICE = (
    "Where tasks share one namespace, as all of Flyte 2's do, select them with `projects` and `domains`."
)


def policies(cluster: Cluster) -> Iterator[Finding]:
    not_ready: list[Fault] = []
    for resource, namespace in ((POLICIES, cluster.scope), (CLUSTER_POLICIES, "")):
        try:
            stored = cluster.client.list(resource, namespace).items
        except ApiError as error:
            if error.status != 404:
                raise
            yield failed(f"The CRD of {resource.kind} is not installed.", RESTORE)
            return
        not_ready += filter(None, (_replicas_verdict(PolicyVersion.of(resource, each)) for each in stored))

    faults = find_faults(cluster.catalog, cluster.opted_in)
    if cluster.sources.is_empty:  # The replicas may be of another release, and refuse what this one accepts.
        blamed = set(map(_culprit, faults))
        faults += [fault for fault in not_ready if _culprit(fault) not in blamed]
    for _, of_one_object in groupby(sorted(faults, key=_culprit), key=_culprit):
        yield _finding(list(of_one_object))
    if not faults:
        count = counted(len(cluster.catalog.policies()), "policy", "policies")
        yield ok(f"{count} read, the chart's included, and none stops a pod.")
    if not cluster.sources.values and (errors := list(map(str, cluster.mounted_config().errors))):
        message = f"The chart's policy is invalid, so no new replica can start: {'; '.join(errors)}"
        yield failed(message, "Correct the value `policy` and `helm upgrade`, or roll back.")
    yield from _idle_namespace_policies(cluster)
    yield from _idle_cluster_policies(cluster)


def _replicas_verdict(policy: PolicyVersion) -> Fault | None:
    """Return the fault that the policy's Ready condition gives, if any."""
    if not policy.stored or policy.stored.reason in (VALID.reason, NOT_ENABLED.reason):
        return None
    problem = Problem((), policy.stored.message)
    return Fault(
        policy.resource.kind, policy.namespace, policy.name, problem, Stops.ALL, policy.stored.reason
    )


def _culprit(fault: Fault) -> tuple[str, str, str]:
    return fault.kind, fault.namespace, fault.name


def _finding(faults: list[Fault]) -> Finding:
    """Report one object's faults together."""
    worst = min(faults, key=lambda fault: list(Stops).index(fault.stops))
    kind, namespace, name = _culprit(worst)
    where = f"-n {namespace} " if namespace else ""
    if not name:
        return failed(worst.message, "Delete some:", f"kubectl {where}get {kind.lower()}")
    messages = "; ".join(fault.message for fault in faults)
    subject = f"{kind} {namespace}/{name}" if namespace else f"{kind} {name}"
    return Finding(
        Status.WARNING if worst.stops is Stops.NONE else Status.FAILED,
        f"{subject} is {worst.reason}, and podtailor refuses {worst.stops}: {messages}",
        "Correct or delete it, in its file or with:",
        f"kubectl {where}edit {kind.lower()} {name}",
    )


def _idle_namespace_policies(cluster: Cluster) -> Iterator[Finding]:
    for namespace in sorted(cluster.catalog.namespaces().difference(cluster.opted_in)):
        if cluster.scope in ("", namespace):
            for policy in cluster.catalog.policies(namespace):
                yield warning(
                    f"{policy.kind} {namespace}/{policy.name} does nothing: its namespace has not opted in.",
                    f"{_SHARED_NAMESPACE_ADVICE} Otherwise opt it in:",
                    opt_in_command(namespace),
                )


def _idle_cluster_policies(cluster: Cluster) -> Iterator[Finding]:
    """Report cluster policies that select no opted-in namespace. Even with -n, that takes them all."""
    idle = [policy for policy in cluster.catalog.policies("") if not policy.problems]
    opted_in = [each["metadata"] for each in cluster.client.list(NAMESPACES, "", OPTED_IN).items]
    for policy in idle if opted_in else ():
        if not any(policy.selects(each["name"], each["labels"]) for each in opted_in):
            yield warning(
                f"{policy.kind} {policy.name} does nothing, since it selects no namespace that has opted in.",
                f"Correct its `namespaces` or `namespaceSelector`. {_SHARED_NAMESPACE_ADVICE}",
            )
