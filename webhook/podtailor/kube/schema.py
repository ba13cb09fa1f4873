"""The fields of a pod, and what the API server does to a value as it stores it.

A type is `string`, `integer`, `boolean`, `quantity`, `int-or-string`, `any`, a struct's name,
`[]T` for a list or `{}T` for a map. `make generate` writes `pod_schema.json`.
"""

from importlib import resources
from typing import Any, TypedDict

import orjson

from podtailor.kube.quantity import parse_quantity
from podtailor.kube.tree import Json, Path


class Struct(TypedDict):
    fields: dict[str, str]
    required: list[str]


STRUCTS: dict[str, Struct] = orjson.loads((resources.files(__package__) / "pod_schema.json").read_bytes())

# etcd stores no larger object, so podtailor refuses work that would make one.
MAX_POD_BYTES = 3 * 2**19

CONTAINER_LISTS = ("containers", "initContainers")
GATES_PATH = ("spec", "schedulingGates")
TOKEN_VOLUME = "kube-api-access-"  # The API server adds it, with a random suffix, before any webhook runs.
POD_CLAIMS_PATH = ("spec", "resourceClaims")
CLAIMS_PATH = ("resources", "claims")  # in a container: which of the pod's it uses

# The API server fills these in, so finding one in a pod doesn't mean that its author chose it.
POD_DEFAULTS: Json = {
    "dnsPolicy": "ClusterFirst",
    "enableServiceLinks": True,
    "schedulerName": "default-scheduler",
    "serviceAccountName": "default",
    "terminationGracePeriodSeconds": 30,
}
CONTAINER_DEFAULTS: Json = {
    "terminationMessagePath": "/dev/termination-log",
    "terminationMessagePolicy": "File",
}
_DEFAULTS: dict[Path, Any] = {
    **{("spec", name): value for name, value in POD_DEFAULTS.items()},
    **{(name,): value for name, value in CONTAINER_DEFAULTS.items()},
}
DEFAULT_TOLERATIONS = [
    {
        "key": f"node.kubernetes.io/{key}",
        "operator": "Exists",
        "effect": "NoExecute",
        "tolerationSeconds": 300,
    }
    for key in ("not-ready", "unreachable")
]

# Defaults inside the values that are replaced whole.
_FILE_MODE = {"defaultMode": 0o644}
_NESTED_DEFAULTS: dict[str, Json] = {
    "AzureDiskVolumeSource": {"cachingMode": "ReadWrite", "fsType": "ext4", "kind": "Shared"},
    "ConfigMapVolumeSource": _FILE_MODE,
    "ContainerPort": {"protocol": "TCP"},
    "DownwardAPIVolumeSource": _FILE_MODE,
    "FileKeySelector": {"optional": False},
    "HTTPGetAction": {"path": "/", "scheme": "HTTP"},
    "ISCSIVolumeSource": {"iscsiInterface": "default"},
    "ObjectFieldSelector": {"apiVersion": "v1"},
    "PersistentVolumeClaimSpec": {"volumeMode": "Filesystem", "resources": {}},
    "PersistentVolumeClaimTemplate": {"metadata": {}},
    "Probe": {"timeoutSeconds": 1, "periodSeconds": 10, "successThreshold": 1, "failureThreshold": 3},
    "ProjectedVolumeSource": _FILE_MODE,
    "RBDVolumeSource": {"pool": "rbd", "user": "admin", "keyring": "/etc/ceph/keyring"},
    "ResourceFieldSelector": {"divisor": 0},
    "ScaleIOVolumeSource": {"storageMode": "ThinProvisioned", "fsType": "xfs"},
    "SecretVolumeSource": _FILE_MODE,
    "ServiceAccountTokenProjection": {"expirationSeconds": 3600},
    "Toleration": {"operator": "Equal"},
    "Volume": {"emptyDir": {}},
}

# Fields that aren't pointers in Go, so that `false` or `0` is stored as nothing.
_ZERO_IS_UNSET = frozenset(
    {"hostNetwork", "hostPID", "hostIPC", "stdin", "stdinOnce", "tty", "readOnly", "hostPort", "partition"}
    | {"initialDelaySeconds", "timeoutSeconds", "periodSeconds", "successThreshold", "failureThreshold"}
)


def all_containers(spec: Json) -> list[Json]:
    """Return a pod's containers, and then its init containers."""
    return [*(spec.get("containers") or ()), *(spec.get("initContainers") or ())]


def default_pull_policy(image: str) -> str:
    name, _, digest = image.partition("@")
    _, _, tag = name.rpartition("/")[2].partition(":")
    return "Always" if tag == "latest" or not (tag or digest) else "IfNotPresent"


def is_defaulted(path: Path, value: Any, holder: Json) -> bool:
    """Return whether the value, at `path` in a pod or in a container, is what the API server fills in."""
    if path == ("imagePullPolicy",):
        return bool(value == default_pull_policy(holder.get("image") or ""))
    return bool(value == _DEFAULTS.get(path))


def stored_alike(value: Any, other: Any, kind: str, field: str = "") -> bool:
    if other is None and value:
        return False
    return bool(value == other or stored_form(value, kind, field) == stored_form(other, kind, field))


def stored_form(value: Any, kind: str, field: str = "") -> Any:
    """Return a form in which values are equal if the API server would store them alike. None means unset."""
    if value is None or (not value and (field in _ZERO_IS_UNSET or kind[:2] in ("[]", "{}"))):
        return None
    if kind == "string":
        return value or None
    if kind == "quantity":
        return parse_quantity(value).milli
    if kind.startswith("[]"):
        return [stored_form(entry, kind[2:]) for entry in value]
    if kind.startswith("{}"):
        return {key: stored_form(entry, kind[2:]) for key, entry in value.items()}
    if kind not in STRUCTS:
        return value
    fields, defaults = STRUCTS[kind]["fields"], _NESTED_DEFAULTS.get(kind, {})
    if kind == "ImageVolumeSource":
        defaults = {"pullPolicy": default_pull_policy(value.get("reference") or "")}
    stored = {name: stored_form(entry, fields.get(name, "any"), name) for name, entry in value.items()}
    return {
        name: entry for name, entry in stored.items() if entry is not None and entry != defaults.get(name)
    }
