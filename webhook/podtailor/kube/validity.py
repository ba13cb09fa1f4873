"""Finds what the API server would refuse in one value, beyond its type.

The tables cover all that the `override` annotation may set by default, and the common fields of templates.
"""

import re
from collections.abc import Callable, Iterator
from typing import Any

from podtailor.kube.names import dns_label_fault, label_key_fault, label_value_fault, quote, subdomain_fault
from podtailor.kube.quantity import parse_quantity
from podtailor.kube.selectors import as_integer
from podtailor.kube.tree import Json

Check = Callable[[Any], str | None]

MAX_INT32 = 2**31 - 1


def _one_of(*choices: str) -> Check:
    return lambda value: None if value in choices else f"{quote(value)} is not one of {', '.join(choices)}"


def _between(low: int, high: int = MAX_INT32) -> Check:
    return lambda value: None if low <= value <= high else f"{value} is not between {low} and {high}"


def _matching(pattern: str, fix: str) -> Check:
    matches = re.compile(pattern).fullmatch
    return lambda value: None if matches(value) else f"{quote(value)} is not valid; {fix}"


def _each(check: Check) -> Check:
    return lambda values: next(filter(None, map(check, values)), None)


def _labels(labels: Json) -> str | None:
    return _each(label_key_fault)(labels) or _each(label_value_fault)(labels.values())


def _relative_path(path: str) -> str | None:
    escapes = path.startswith("/") or ".." in path.split("/")
    return f"{quote(path)} must be a relative path without '..'" if escapes else None


def _env_name(name: str) -> str | None:
    # The name isn't quoted, since `name: KEY=secret` is the usual mistake.
    is_valid = name.isascii() and name.isprintable() and "=" not in name
    return None if is_valid else "must be printable ASCII without '='; put the value in `value`"


def _not_negative(text: str) -> str | None:
    return f"{text!r} is negative" if parse_quantity(text).milli < 0 else None


_ENV_FIELD_PATHS = (
    *("metadata.name", "metadata.namespace", "metadata.uid", "spec.nodeName", "spec.serviceAccountName"),
    *("status.hostIP", "status.hostIPs", "status.podIP", "status.podIPs"),
)


def _env_field(reference: Json) -> str | None:
    path = reference["fieldPath"]
    if match := re.fullmatch(r"metadata\.(labels|annotations)\['(.*)'\]", path):
        return label_key_fault(match[2] if match[1] == "labels" else match[2].lower())
    return _one_of(*_ENV_FIELD_PATHS, "metadata.labels['<key>']", "metadata.annotations['<key>']")(path)


_IDS = {"runAsUser": _between(0), "runAsGroup": _between(0)}
_PROFILE = {"type": _one_of("RuntimeDefault", "Localhost", "Unconfined")}

# Elsewhere "" means "not set". These are pointers in Go, so for them it is a value, and a wrong one.
NEVER_EMPTY = frozenset(
    {"mountPropagation", "recursiveReadOnly", "nodeAffinityPolicy", "nodeTaintsPolicy"}
    | {"runtimeClassName", "fsGroupChangePolicy", "restartPolicy"}
)

FIELD_CHECKS: dict[str, dict[str, Check]] = {
    "AppArmorProfile": _PROFILE,
    "Container": {
        "name": dns_label_fault,
        "imagePullPolicy": _one_of("Always", "IfNotPresent", "Never"),
        "restartPolicy": _one_of("Always", "OnFailure", "Never"),
        "terminationMessagePolicy": _one_of("File", "FallbackToLogsOnError"),
    },
    "ContainerPort": {
        "name": _matching(r"(?=.{1,15}$)(?=.*[a-z])[a-z0-9]+(-[a-z0-9]+)*", "use up to 15 of a-z, 0-9, '-'"),
        "containerPort": _between(1, 65535),
        "hostPort": _between(0, 65535),
        "protocol": _one_of("TCP", "UDP", "SCTP"),
    },
    "EmptyDirVolumeSource": {
        "medium": _matching(r"Memory|HugePages(-\w+)?", "write Memory, HugePages or nothing"),
        "sizeLimit": _not_negative,
    },
    "EnvVar": {"name": _env_name},
    "EnvVarSource": {"fieldRef": _env_field},
    "HTTPGetAction": {"scheme": _one_of("HTTP", "HTTPS")},
    "LabelSelector": {"matchLabels": _labels},
    "LabelSelectorRequirement": {
        "key": label_key_fault,
        "operator": _one_of("In", "NotIn", "Exists", "DoesNotExist"),
        "values": _each(label_value_fault),
    },
    "NodeSelectorRequirement": {
        "key": label_key_fault,
        "operator": _one_of("In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"),
    },
    "ObjectFieldSelector": {"apiVersion": _one_of("v1")},
    "ObjectMeta": {"labels": _labels, "annotations": _each(lambda key: label_key_fault(key.lower()))},
    "PodAffinityTerm": {
        "topologyKey": label_key_fault,
        "namespaces": _each(dns_label_fault),
        "matchLabelKeys": _each(label_key_fault),
        "mismatchLabelKeys": _each(label_key_fault),
    },
    "PodSchedulingGate": {"name": label_key_fault},
    "PodSecurityContext": {
        **_IDS,
        "fsGroup": _between(0),
        "fsGroupChangePolicy": _one_of("Always", "OnRootMismatch"),
        "supplementalGroups": _each(_between(0)),
    },
    "PodSpec": {
        "activeDeadlineSeconds": _between(1),
        "dnsPolicy": _one_of("ClusterFirst", "ClusterFirstWithHostNet", "Default", "None"),
        "hostname": dns_label_fault,
        "nodeName": subdomain_fault,
        "nodeSelector": _labels,
        "priorityClassName": subdomain_fault,
        "runtimeClassName": subdomain_fault,
        "serviceAccountName": subdomain_fault,
        "subdomain": dns_label_fault,
        "terminationGracePeriodSeconds": _between(0),
    },
    "PreferredSchedulingTerm": {"weight": _between(1, 100)},
    "SeccompProfile": _PROFILE,
    "SecurityContext": _IDS,
    "Toleration": {
        "key": label_key_fault,
        "operator": _one_of("Exists", "Equal", "Lt", "Gt"),
        "effect": _one_of("NoSchedule", "PreferNoSchedule", "NoExecute"),
    },
    "TopologySpreadConstraint": {
        "maxSkew": _between(1),
        "minDomains": _between(1),
        "matchLabelKeys": _each(label_key_fault),
        "whenUnsatisfiable": _one_of("DoNotSchedule", "ScheduleAnyway"),
        "nodeAffinityPolicy": _one_of("Honor", "Ignore"),
        "nodeTaintsPolicy": _one_of("Honor", "Ignore"),
    },
    "Volume": {"name": dns_label_fault},
    "VolumeMount": {
        "subPath": _relative_path,
        "subPathExpr": _relative_path,
        "mountPropagation": _one_of("None", "HostToContainer", "Bidirectional"),
        "recursiveReadOnly": _one_of("Disabled", "IfPossible", "Enabled"),
    },
    "WeightedPodAffinityTerm": {"weight": _between(1, 100)},
}


def _toleration(toleration: Json) -> Iterator[str]:
    operator, value = toleration.get("operator"), toleration.get("value") or ""
    exists = operator == "Exists"
    if operator not in ("Lt", "Gt"):
        yield from filter(None, [label_value_fault(value)])
    elif as_integer(value) is None or str(int(value)) != value:
        yield f"{operator} needs a whole number as its value, with no plus sign or leading zero"
    if not toleration.get("key") and not exists:
        yield "needs a key, or `operator: Exists`"
    if exists and toleration.get("value"):
        yield "can't have a value with `operator: Exists`; remove one"
    if "tolerationSeconds" in toleration and toleration.get("effect") != "NoExecute":
        yield "can have tolerationSeconds only with `effect: NoExecute`"


def _requirement(requirement: Json) -> Iterator[str]:
    operator, values = requirement["operator"], requirement.get("values", [])
    if operator in ("In", "NotIn") and not values:
        yield f"{operator} needs at least one value"
    if operator in ("Exists", "DoesNotExist") and values:
        yield f"{operator} takes no values"
    if operator in ("Gt", "Lt") and (len(values) != 1 or as_integer(values[0]) is None):
        yield f"{operator} needs exactly one whole number"


def _node_term(term: Json) -> Iterator[str]:
    for requirement in term.get("matchExpressions", ()):
        yield from filter(None, map(label_value_fault, requirement.get("values", ())))
    for requirement in term.get("matchFields", ()):
        names = requirement.get("values", ())
        if requirement["key"] != "metadata.name" or requirement["operator"][-2:] != "In" or len(names) != 1:
            yield "matchFields takes only metadata.name, with In or NotIn and one node's name"
        yield from filter(None, map(subdomain_fault, names))


def _label_keys(term: Json) -> Iterator[str]:
    matching, mismatching = term.get("matchLabelKeys", ()), term.get("mismatchLabelKeys", ())
    selector = term.get("labelSelector")
    if selector is None:
        if matching or mismatching:
            yield "needs a labelSelector beside its label keys"
        return
    selected = (*selector.get("matchLabels", ()), *(e["key"] for e in selector.get("matchExpressions", ())))
    if len(set(matching)) < len(matching) or not set(matching).isdisjoint((*selected, *mismatching)):
        yield "names a key of matchLabelKeys twice, or also in labelSelector or mismatchLabelKeys; keep one"


def _spread(constraint: Json) -> Iterator[str]:
    yield from _label_keys(constraint)
    if "minDomains" in constraint and constraint["whenUnsatisfiable"] != "DoNotSchedule":
        yield "can have minDomains only with `whenUnsatisfiable: DoNotSchedule`"


def _env(entry: Json) -> Iterator[str]:
    if entry.get("value") and "valueFrom" in entry:
        yield "has both value and valueFrom; keep one"


def _env_source(source: Json) -> Iterator[str]:
    if len(source) != 1:
        yield "needs exactly one source, such as fieldRef or secretKeyRef"


def _volume(volume: Json) -> Iterator[str]:
    if len(volume) > 2:
        yield f"has several sources ({', '.join(sorted(volume.keys() - {'name'}))}); keep one"


def _mount(mount: Json) -> Iterator[str]:
    if mount.get("subPath") and mount.get("subPathExpr"):
        yield "has both subPath and subPathExpr; keep one"
    is_private = mount.get("readOnly") and mount.get("mountPropagation", "None") == "None"
    if mount.get("recursiveReadOnly", "Disabled") != "Disabled" and not is_private:
        yield "can have recursiveReadOnly only with `readOnly: true` and no mountPropagation"


def _handler(handler: Json) -> Iterator[str]:
    if len(handler.keys() & {"exec", "httpGet", "tcpSocket", "grpc", "sleep"}) != 1:
        yield "needs exactly one action, such as exec or httpGet, since it replaces the lower layer's whole"


def _profile(profile: Json) -> Iterator[str]:
    if (profile["type"] == "Localhost") != ("localhostProfile" in profile):
        yield "must have localhostProfile with `type: Localhost`, and only then"


# These run on a struct only after each of its fields has passed its own check.
STRUCT_CHECKS: dict[str, Callable[[Json], Iterator[str]]] = {
    "AppArmorProfile": _profile,
    "EnvVar": _env,
    "EnvVarSource": _env_source,
    "LabelSelectorRequirement": _requirement,
    "LifecycleHandler": _handler,
    "NodeSelectorRequirement": _requirement,
    "NodeSelectorTerm": _node_term,
    "PodAffinityTerm": _label_keys,
    "Probe": _handler,
    "SeccompProfile": _profile,
    "Toleration": _toleration,
    "TopologySpreadConstraint": _spread,
    "Volume": _volume,
    "VolumeMount": _mount,
}
