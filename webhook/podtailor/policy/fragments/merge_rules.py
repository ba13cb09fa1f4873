"""Says how each field of a pod merges, and turns a fragment into a flat list of edits."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import orjson

from podtailor.kube.schema import STRUCTS, stored_form
from podtailor.kube.tree import Identity, Json, Path

# Scalars are replaced, and structs and maps merge key by key. These are replaced whole instead.
WHOLE_FIELDS = frozenset({"command", "args"})
WHOLE_STRUCTS = frozenset({"Probe", "LifecycleHandler", "SeccompProfile", "AppArmorProfile"})

_SIGNS = {"Lt": "<", "Gt": ">"}


def _by(field: str) -> Identity:
    return lambda entry: entry.get(field) or ""


def _by_mount_path(mount: Json) -> str:
    return (mount.get("mountPath") or "").rstrip("/") or "/"


def _by_port(port: Json) -> str:
    return f"{port.get('containerPort')}/{port.get('protocol') or 'TCP'}"


def _by_claim_and_request(use: Json) -> str:
    name = use.get("name") or ""
    return f"{name}/{use['request']}" if use.get("request") else name


def _by_taint(toleration: Json) -> str:
    """Return the toleration as `kubectl taint` spells it, with a value only if the operator compares one."""
    operator = toleration.get("operator") or ""
    value = "" if operator == "Exists" else f"{_SIGNS.get(operator, '=')}{toleration.get('value') or ''}"
    effect = f":{toleration['effect']}" if toleration.get("effect") else ""
    return f"{toleration.get('key') or '*'}{value}{effect}"


# What makes two list entries the same one; the higher layer's then replaces the lower's whole.
# Any other list is a union by content.
IDENTITIES: dict[str, Identity] = {
    "ContainerPort": _by_port,
    "ContainerResizePolicy": _by("resourceName"),
    "EnvVar": _by("name"),
    "HostAlias": _by("ip"),
    "LocalObjectReference": _by("name"),
    "PodDNSConfigOption": _by("name"),
    "PodResourceClaim": _by("name"),
    "PodSchedulingGate": _by("name"),
    "ResourceClaim": _by_claim_and_request,
    "Sysctl": _by("name"),
    "Toleration": _by_taint,
    "TopologySpreadConstraint": lambda entry: f"{entry.get('topologyKey')}/{entry.get('whenUnsatisfiable')}",
    "Volume": _by("name"),
    "VolumeDevice": _by("devicePath"),
    "VolumeMount": _by_mount_path,
}


def identity_of(kind: str) -> Identity:
    def by_content(entry: Any) -> str:
        return orjson.dumps(stored_form(entry, kind), option=orjson.OPT_SORT_KEYS).decode()

    return IDENTITIES.get(kind, by_content)


class Assign(NamedTuple):
    """Sets one field."""

    path: Path
    kind: str
    value: Any


class Upsert(NamedTuple):
    """Adds entries to one list. Each replaces the existing entry with the same identity, if there is one."""

    path: Path
    kind: str
    entries: dict[str, Any]
    identify: Identity


Edit = Assign | Upsert


def edits_of(value: Any, kind: str, path: Path = ()) -> Iterator[Edit]:
    """Yield the edits that merge `value`, which must be a valid value of this schema type."""
    if kind in STRUCTS and kind not in WHOLE_STRUCTS:
        for name, field in value.items():
            yield from edits_of(field, STRUCTS[kind]["fields"].get(name, "any"), (*path, name))
    elif kind.startswith("{}"):
        # In a map, "" is a value. In a struct it means "not set".
        yield from (Assign((*path, key), "any", entry) for key, entry in value.items())
    elif not kind.startswith("[]") or path[-1] in WHOLE_FIELDS:
        yield Assign(path, kind, value)
    elif value:
        identify = identity_of(kind[2:])
        yield Upsert(path, kind[2:], {identify(entry): entry for entry in value}, identify)
