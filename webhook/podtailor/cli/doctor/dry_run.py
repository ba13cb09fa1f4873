"""The `dry-run` check: sends a pod with a misspelt resource through admission, to see it repaired."""

from collections.abc import Iterator

from podtailor.cli.doctor.cluster import Cluster
from podtailor.cli.doctor.findings import RESTORE, Finding, Status, failed, ok, opt_in_command, unknown
from podtailor.cluster.client import ApiError
from podtailor.cluster.installed import refusal_of
from podtailor.cluster.resources import PODS
from podtailor.engine.record import Record
from podtailor.kube.tree import Json, dig
from podtailor.policy.annotations.keys import APPLIED_PATH
from podtailor.policy.flyte import OPT_IN_VALUES, PREFIX

# The API server refuses this spelling, so only podtailor can get the pod through. A GPU would need quota.
_MISSPELT = "CPU"
_MAX_NAMESPACES = 3  # Several are tried, since a full quota in one says nothing about podtailor.

TASK_LABELS = {"execution-id": "podtailor-doctor", "node-id": "n0"}

_FIREWALL = (
    "The API server can't reach the replicas. See the endpoints check; then open the firewall or "
    "networkPolicy.webhookFrom to ports.webhook (docs/reference/install.md, Platforms)."
)
_CERTIFICATE = (
    "The API server doesn't trust what the replicas serve. See the caBundle and certificate checks; "
    "if those pass, the replicas' log says why they don't serve what is in the Secret."
)
_NOT_SENT = (
    "See the checks above. Under failurePolicy Ignore or Hold, this is how an outage shows. "
    f"Otherwise its selectors have been changed. {RESTORE}"
)


def dry_run(cluster: Cluster) -> Iterator[Finding]:
    labels = cluster.opt_in_labels
    opted_in = [name for wanted in OPT_IN_VALUES for name, label in labels.items() if label == wanted]
    if cluster.scope in cluster.exempt:
        yield unknown(f"podtailor never acts in {cluster.scope}.", "Name another with -n.")
    elif not opted_in:
        why = f"{cluster.scope} has not" if cluster.scope else "no namespace has"
        command = opt_in_command(cluster.scope or "NAME")
        yield unknown(f"Not tried, since {why} opted in.", "Opt in, and run it again:", command)
    else:
        for namespace in opted_in[:_MAX_NAMESPACES]:
            finding = _try_in(cluster, namespace, is_audit=labels[namespace] == "audit")
            if finding.status is not Status.UNKNOWN:
                break
        yield finding


def _try_in(cluster: Cluster, namespace: str, *, is_audit: bool) -> Finding:
    try:
        pod = cluster.client.create(PODS, _task_pod(is_audit), namespace, dry_run=True)
    except ApiError as error:
        return _refused(namespace, error)
    record = Record.read(dig(pod, APPLIED_PATH))
    if record and (record.audit if is_audit else record.changes):
        done = "with an audit of what would change" if is_audit else f"repaired: {_MISSPELT} became cpu"
        return ok(f"A pod in {namespace} came back {done}.")
    return failed(f"A pod in {namespace} came back untouched by podtailor.", _NOT_SENT)


def probe_pod(cpu_name: str = "cpu") -> Json:
    """Return a pod for dry runs, which passes `restricted` Pod Security and a quota. It is no task's."""
    amounts = {cpu_name: "100m", "memory": "128Mi"}
    container = {
        "name": "primary",
        "image": "podtailor-doctor:never-pulled",
        "resources": {"requests": amounts, "limits": amounts},
        "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
    }
    return {
        "metadata": {"generateName": "podtailor-doctor-"},
        "spec": {
            "containers": [container],
            "restartPolicy": "Never",
            "securityContext": {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}},
        },
    }


def _task_pod(is_audit: bool) -> Json:
    """Return a task pod that podtailor would change. An audit repairs nothing, so it needs a valid one."""
    pod = probe_pod() if is_audit else probe_pod(_MISSPELT)
    pod["metadata"]["labels"] = dict(TASK_LABELS)
    pod["metadata"]["annotations"] = {f"{PREFIX}shm": "1Mi"} if is_audit else {}
    return pod


def _refused(namespace: str, error: ApiError) -> Finding:
    words = refusal_of(error)
    message = f"A pod in {namespace} was refused: {words}"
    is_ours = '.podtailor.io"' in words.partition("denied the request")[0]
    if error.status is None:  # We gave up just as the API server gave up on the webhook.
        return failed(f"A pod in {namespace} got no answer: {words}", _FIREWALL)
    if is_ours and "failed calling webhook" in words:
        return failed(message, _CERTIFICATE if "x509:" in words or "tls:" in words else _FIREWALL)
    if is_ours and (error.status == 429 or error.status >= 500):
        return failed(message, "Fix what it names. See the policies check, and the replicas' log.")
    if is_ours:
        fix = "podtailor answers, but this namespace's policies deny even a plain pod. Name another with -n."
        return unknown(message, fix)
    if error.status == 422 and f"[{_MISSPELT}]" in words:
        return failed(f"A pod in {namespace} was not repaired: {_MISSPELT} stayed.", _NOT_SENT)
    if "cannot create resource" in words:
        return unknown(words, "Name a namespace in which you may create pods, with -n.")
    return unknown(message, "That is not podtailor's doing. Fix it, or name another namespace with -n.")
