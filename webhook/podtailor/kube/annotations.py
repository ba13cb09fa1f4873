"""Checks the few pod annotations that the API server itself validates."""

import re
from collections.abc import Callable, Iterator
from typing import Any

import orjson

from podtailor.kube.names import quote
from podtailor.kube.schema import all_containers
from podtailor.kube.tree import Json, dig
from podtailor.kube.validity import FIELD_CHECKS, MAX_INT32, STRUCT_CHECKS

# Takes the value, the part of the key after its prefix, and the pod's spec.
Check = Callable[[str, str, Json], str | None]

_PROFILE_TYPES = {"runtime/default": "RuntimeDefault", "unconfined": "Unconfined"}
_LOCALHOST = "localhost/"


def _deletion_cost(value: str, name: str, spec: Json) -> str | None:
    is_valid = (
        re.fullmatch(r"0|-[0-9]{1,40}|[1-9][0-9]{0,9}", value) and -MAX_INT32 - 1 <= int(value) <= MAX_INT32
    )
    return None if is_valid else f"{quote(value)} is not a 32-bit integer, written plainly"


def _mirror(value: str, name: str, spec: Json) -> str | None:
    return None if spec.get("nodeName") else "marks a kubelet's mirror pod; remove it"


def _tolerations(value: str, name: str, spec: Json) -> str | None:
    try:
        listed = orjson.loads(value or "null")
        is_valid = isinstance(listed, list | None) and not any(
            any(_toleration_faults(t)) for t in listed or ()
        )
    except (orjson.JSONDecodeError, TypeError, AttributeError):
        is_valid = False
    return None if is_valid else "is not a JSON list of valid tolerations; use spec.tolerations"


def _toleration_faults(toleration: Json) -> Iterator[str]:
    checks = FIELD_CHECKS["Toleration"].items()
    yield from filter(None, (check(toleration[field]) for field, check in checks if toleration.get(field)))
    yield from STRUCT_CHECKS["Toleration"](toleration)


def _container(spec: Json, name: str) -> Json | None:
    return next((each for each in all_containers(spec) if each["name"] == name), None)


def _profile(value: str, field: Any, field_name: str) -> str | None:
    """Return what is wrong with a seccomp or AppArmor annotation, which must agree with the newer field."""
    if value.startswith(_LOCALHOST):
        meant = {"type": "Localhost", "localhostProfile": value.removeprefix(_LOCALHOST)}
    elif value in _PROFILE_TYPES:
        meant = {"type": _PROFILE_TYPES[value]}
    else:
        return f"{quote(value)} is not runtime/default, unconfined or localhost/<profile>"
    return f"disagrees with securityContext.{field_name}; remove one" if field and field != meant else None


def _seccomp(value: str, holder: Json | None) -> str | None:
    path = value.removeprefix(_LOCALHOST)
    if value.startswith(_LOCALHOST) and (path.startswith("/") or ".." in path.split("/")):
        return f"{quote(path)} must be a relative path without '..'"
    value = "runtime/default" if value == "docker/default" else value
    return _profile(value, dig(holder, ("securityContext", "seccompProfile")), "seccompProfile")


def _app_armor(value: str, name: str, spec: Json) -> str | None:
    if (container := _container(spec, name)) is None:
        return f"the pod has no container {quote(name)}"
    field = dig(container, ("securityContext", "appArmorProfile"))
    return _profile(value, field, "appArmorProfile") if value or field else None


# By key, or by its prefix where that ends in a slash.
_CHECKS: dict[str, Check] = {
    "controller.kubernetes.io/pod-deletion-cost": _deletion_cost,
    "kubernetes.io/config.mirror": _mirror,
    "scheduler.alpha.kubernetes.io/tolerations": _tolerations,
    "seccomp.security.alpha.kubernetes.io/pod": lambda value, _, spec: _seccomp(value, spec),
    "container.seccomp.security.alpha.kubernetes.io/": lambda v, name, spec: _seccomp(
        v, _container(spec, name)
    ),
    "container.apparmor.security.beta.kubernetes.io/": _app_armor,
}


def annotation_fault(key: str, value: str, spec: Json) -> str | None:
    prefix, slash, name = key.partition("/")
    check = _CHECKS.get(key) or _CHECKS.get(prefix + slash)
    return check(value, name, spec) if check else None
