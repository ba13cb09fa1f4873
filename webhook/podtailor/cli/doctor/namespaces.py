"""The `namespaces` check: which namespaces have opted in, and where Flyte's pods run without podtailor."""

from collections import Counter
from collections.abc import Iterator

from podtailor.cli.console import counted
from podtailor.cli.doctor.cluster import Cluster
from podtailor.cli.doctor.findings import Finding, failed, ok, opt_in_command, warning
from podtailor.kube.tree import dig
from podtailor.policy.annotations.keys import APPLIED
from podtailor.policy.flyte import OPT_IN_LABEL, OPT_IN_VALUES, PREFIX
from podtailor.policy.problems import listing


def namespaces(cluster: Cluster) -> Iterator[Finding]:
    labels = cluster.opt_in_labels
    modes = Counter(labels.values())
    if modes["true"] or modes["audit"]:
        yield ok(f"{counted(modes['true'], 'namespace')} enabled, {modes['audit']} in audit.")
    else:
        who = f"{cluster.scope} has not" if cluster.scope else "No namespace has"
        yield warning(f"{who} opted in.", "Opt in:", opt_in_command(cluster.scope or "NAME"))
    for name, label in labels.items():
        if label not in (None, "false", *OPT_IN_VALUES):
            message = f"{name} is labelled {OPT_IN_LABEL}={label}, and only true and audit count."
            yield warning(message, "Correct the label:", opt_in_command(name))

    outside = {name for name, label in labels.items() if label not in OPT_IN_VALUES}
    annotated, plain = _count_pods(cluster, outside) if outside else (Counter(), Counter())
    for name, count in sorted(annotated.items()):
        message = (
            f"{name} has not opted in, so the {PREFIX} annotations on {counted(count, 'pod')} do nothing."
        )
        yield failed(message, "Opt it in:", opt_in_command(name))
    if names := [name for name in plain if name not in annotated and labels[name] != "false"]:
        yield warning(
            f"Flyte pods run untailored in {counted(len(names), 'namespace')}: {listing(names)}.",
            f"Opt each in, or label it {OPT_IN_LABEL}=false if that is meant:",
            opt_in_command(min(names)),
        )


def _count_pods(cluster: Cluster, within: set[str]) -> tuple[Counter[str], Counter[str]]:
    """Count Flyte's pods by namespace: those whose podtailor annotations were ignored, and the others."""
    annotated: Counter[str] = Counter()
    plain: Counter[str] = Counter()
    for pod in cluster.flyte_pods():
        if (namespace := pod["metadata"]["namespace"]) in within:
            keys = dig(pod, ("metadata", "annotations")) or {}
            is_ignored = APPLIED not in keys and any(key.startswith(PREFIX) for key in keys)
            (annotated if is_ignored else plain)[namespace] += 1
    return annotated, plain
