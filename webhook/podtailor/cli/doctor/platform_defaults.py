"""The `defaults` check: whether a project's pods arrive with a default size that no policy knows of."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from podtailor.cli.console import counted
from podtailor.cli.doctor.cluster import Cluster
from podtailor.cli.doctor.findings import Finding, ok, unknown, warning
from podtailor.cli.yaml_writer import to_yaml
from podtailor.explain.record.reader import read_record
from podtailor.kube.quantity import Quantity, QuantityError, parse_quantity
from podtailor.kube.resources import LIMIT_RANGER, SIDES, read_limit_ranger
from podtailor.kube.tree import Entry, Json, dig
from podtailor.policy.catalog.objects import API_VERSION, NAMESPACE_POLICY
from podtailor.policy.catalog.scopes import PROJECT, label_of
from podtailor.policy.flyte import OPT_IN_VALUES, find_primary

Size = tuple[tuple[str, str], ...]  # each resource, with its amount as the API server spells it

_RESOURCES = ("cpu", "memory", "ephemeral-storage")
_MIN_PODS = 3  # Fewer pods of one size show no pattern.


class _Project(NamedTuple):
    namespace: str
    name: str  # empty for pods without the label


def platform_defaults(cluster: Cluster) -> Iterator[Finding]:
    sizes: dict[_Project, Counter[Size]] = defaultdict(Counter)
    unknown_sizes: set[tuple[_Project, Size]] = set()
    labels = cluster.opt_in_labels
    for pod in cluster.flyte_pods():
        if labels.get(namespace := pod["metadata"]["namespace"]) in OPT_IN_VALUES:
            project = _Project(namespace, label_of(pod, PROJECT) or "")
            sizes[project][size := _size_on_arrival(pod)] += 1
            if not _is_known(size, cluster.catalog.settings_for(namespace, pod).platform_defaults):
                unknown_sizes.add((project, size))

    findings = []
    for project, counts in sorted(sizes.items()):
        [(size, count)] = counts.most_common(1)
        is_usual = count >= _MIN_PODS and count > counts.total() / 2
        if is_usual and (project, size) in unknown_sizes:
            findings.append(_unknown_default(project, size, f"{count:,} of {counts.total():,}"))
    pods = counted(sum(counts.total() for counts in sizes.values()), "task pod")
    if any(counts.total() >= _MIN_PODS for counts in sizes.values()):
        yield from findings or [ok(f"{pods} read, with no sign of other platformDefaults.")]
    else:
        yield unknown(f"{pods} read, which is too few to show a project's default size.")


def _size_on_arrival(pod: Json) -> Size:
    """Return the primary's amounts that could be Flyte's defaults, as they were before podtailor."""
    record = read_record(pod)
    if not (primary := find_primary(pod)) or (record and record.truncated):
        return ()
    previous = {change.path: change.previous for change in record.changes} if record else {}
    limit_ranged = read_limit_ranger(dig(pod, ("metadata", "annotations", LIMIT_RANGER)) or "")
    container = ("spec", "containers", Entry(primary["name"]))

    def amount(side: str, name: str) -> object:
        if (primary["name"], side, name) in limit_ranged:
            return None
        return previous.get((*container, "resources", side, name), dig(primary, ("resources", side, name)))

    size = []
    for name in _RESOURCES:
        request, limit = (amount(side, name) for side in SIDES)
        if isinstance(request, str) and request != "0" and limit in (None, request):
            size.append((name, request))
    return tuple(size)


def _is_known(size: Size, defaults: Mapping[str, Quantity]) -> bool:
    try:
        return all(
            name in defaults and defaults[name].milli == parse_quantity(text).milli for name, text in size
        )
    except QuantityError:  # from a forged record
        return True


def _unknown_default(project: _Project, size: Size, share: str) -> Finding:
    name, where, selection = "platform-defaults", project.namespace, {}
    if project.name:  # The namespace may hold other projects, with other defaults.
        name += "-" + project.name.lower().replace("_", "-")
        where, selection = f"{where}, project {project.name}", {"projects": [project.name]}
    policy = {
        "apiVersion": API_VERSION,
        "kind": NAMESPACE_POLICY,
        "metadata": {"name": name, "namespace": project.namespace},
        "spec": {**selection, "platformDefaults": dict(size)},
    }
    amounts = ", ".join(f"{name} {amount}" for name, amount in size)
    return warning(
        f"In {where}, {share} task pods arrived with {amounts}, which is not platformDefaults. "
        "It counts as their authors' choice, so templates lose to it.",
        "If it is the Flyte project's own default (flytectl get task-resource-attribute), say so:",
        f"kubectl apply -f - <<'EOF'\n{to_yaml(policy)}EOF",
    )
