"""The `policies` check: whether every policy is valid, within its budget, and in use."""

from collections.abc import Iterator

from podtailor.cli.console import counted
from podtailor.cli.doctor.cluster import Cluster
from podtailor.cli.doctor.findings import RESTORE, Finding, Status, opt_in_command
from podtailor.cluster.client import ApiError
from podtailor.cluster.resources import CLUSTER_POLICIES, POLICIES, Resource
from podtailor.cluster.status import NOT_ENABLED, VALID, Subject, Verdict
from podtailor.kube.tree import Json
from podtailor.policy.catalog.objects import read_policy


def policies(cluster: Cluster) -> Iterator[Finding]:
    count, all_valid = 0, True
    for resource, namespace in ((POLICIES, cluster.scope), (CLUSTER_POLICIES, "")):
        try:
            items = cluster.client.list(resource, namespace).items
        except ApiError as error:
            if error.status != 404:
                raise
            yield Finding(Status.FAILED, f"The CRD of {resource.kind} is not installed.", RESTORE)
            return
        for policy in items:
            count += 1
            if finding := _judge(resource, policy):
                all_valid = False
                yield finding
    if all_valid:
        yield Finding(Status.OK, f"{counted(count, 'policy', 'policies')} read, none invalid.")
    if errors := cluster.mounted_config().errors:
        message = f"The chart's policy is invalid, so no new replica can start: {'; '.join(errors)}"
        yield Finding(Status.FAILED, message, "Correct the value `policy` and `helm upgrade`, or roll back.")


def _judge(resource: Resource, policy: Json) -> Finding | None:
    """What is wrong with a policy, by its Ready condition (which knows of budgets) or else by its text."""
    subject = Subject.of(resource, policy)
    verdict = subject.stored
    if verdict in (None, NOT_ENABLED) and (problems := read_policy(policy).problems):
        verdict = Verdict.invalid(problems)
    if verdict is None or verdict == VALID:
        return None
    name = f"{resource.kind} {'/'.join(filter(None, (subject.namespace, subject.name)))}"
    if verdict.reason == NOT_ENABLED.reason:
        message = f"{name} does nothing, since its namespace has not opted in."
        return Finding(Status.WARNING, message, "Opt it in:", opt_in_command(subject.namespace))
    is_harmless = verdict.reason == "Invalid" and (
        read_policy(policy).is_audit or subject.stored == NOT_ENABLED
    )
    where = f"-n {subject.namespace} " if subject.namespace else ""
    return Finding(
        Status.WARNING if is_harmless else Status.FAILED,
        f"{name} is {verdict.reason}{'' if is_harmless else ', and its pods fail'}: {verdict.message}",
        "Correct or delete it:",
        f"kubectl {where}edit {resource.kind.lower()} {subject.name}",
    )
