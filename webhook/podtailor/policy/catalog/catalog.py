"""Answers "what applies in this namespace?". Writers take a lock; admission reads without one."""

import threading
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import orjson

from podtailor.kube.tree import Json
from podtailor.policy.catalog.objects import (
    CLUSTER_POLICY,
    NAMESPACE_POLICY,
    Policy,
    Template,
    read_native_template,
    read_policy,
)
from podtailor.policy.catalog.settings import Settings, combine
from podtailor.policy.lazy import LazyMapping, pack
from podtailor.policy.problems import Problem

KINDS = (CLUSTER_POLICY, NAMESPACE_POLICY, "PodTemplate", "Namespace")

# Without --live a review can name any namespace, so the cache needs a bound. No real cluster nears it.
_MAX_CACHED_NAMESPACES = 20_000

# Compiled forms take tens of times their JSON. A namespace with up to this much JSON keeps its own.
SMALL_BYTES = 16 * 1024
# Larger ones share this much: all that one namespace may have. The oldest makes way, and compiles again.
SHARED_BYTES = 2 * 2**20
_BYTES_PER_POLICY = 128  # about its kind and metadata, which an empty one has too

_SHADOWED = Problem((), "has no effect, because a --config file holds an object with the same name")


class Checked(NamedTuple):
    """An object that has been checked, in the form that the catalog keeps."""

    kind: str
    namespace: str
    name: str
    stored: Any
    problems: Sequence[Problem]


def check(obj: Json) -> Checked:
    """Does the slow part of `Catalog.put`, and needs no lock. `obj` is of one of KINDS."""
    kind, metadata = obj["kind"], obj["metadata"]
    is_namespaced = kind in (NAMESPACE_POLICY, "PodTemplate")
    namespace = (metadata.get("namespace") or "default") if is_namespaced else ""
    return Checked(kind, namespace, metadata["name"], *_read(obj))


class Catalog:
    def __init__(self, shared_namespace: str | None = None) -> None:
        self.shared_namespace = shared_namespace
        self._lock = threading.Lock()
        # (kind, namespace) → name → a Policy, a PodTemplate as JSON, or a Namespace's labels
        self._objects: dict[tuple[str, str], dict[str, Any]] = {}
        self._pinned: set[tuple[str, str, str]] = set()
        self._faults: dict[str, str] = {}
        self._settings: dict[str, Settings] = {}
        self._large: dict[str, int] = {}  # the size of each large namespace in _settings, oldest first
        self._shared_templates: Mapping[str, Template] = {}

    def put(self, obj: Json, *, pinned: bool = False) -> Sequence[Problem]:
        return self.store(check(obj), pinned=pinned)

    def store(self, checked: Checked, *, pinned: bool = False) -> Sequence[Problem]:
        """Adds or replaces an object, and returns its problems. A pinned one never changes or goes."""
        kind, namespace, name, stored, problems = checked
        with self._lock:
            if (kind, namespace, name) in self._pinned:
                return (_SHADOWED,)
            if pinned:
                self._pinned.add((kind, namespace, name))
            self._objects.setdefault((kind, namespace), {})[name] = stored
            self._outdate(kind, namespace or name)
        return problems

    def discard(self, kind: str, namespace: str, name: str) -> None:
        with self._lock:
            named = self._objects.get((kind, namespace), {})
            if name in named and (kind, namespace, name) not in self._pinned:
                del named[name]
                if not named:
                    del self._objects[kind, namespace]
                self._outdate(kind, namespace or name)

    def set_fault(self, namespace: str, message: str | None) -> None:
        """While it has a fault, a namespace's pods can't be decided."""
        with self._lock:
            if message:
                self._faults[namespace] = message
            else:
                self._faults.pop(namespace, None)
            self._forget(namespace)

    def knows_namespace(self, name: str) -> bool:
        return name in self._objects.get(("Namespace", ""), ())

    def policies(self) -> Iterator[Policy]:
        with self._lock:
            return iter(self._all_of((CLUSTER_POLICY, NAMESPACE_POLICY)))

    def settings(self, namespace: str) -> Settings:
        """Combined for the first pod after a change, so that one cluster policy doesn't redo them all."""
        if settings := self._settings.get(namespace):
            return settings
        # Only a call: if a review is interrupted at a loop's jump in this block, Python 3.13 keeps the lock.
        with self._lock:
            return self._keep(namespace, self._combine(namespace))

    def _keep(self, namespace: str, settings: Settings) -> Settings:
        if len(self._settings) >= _MAX_CACHED_NAMESPACES:
            self._forget_all()
        self._forget(namespace)
        if settings.own_size > SMALL_BYTES:
            while self._large and sum(self._large.values()) + settings.own_size > SHARED_BYTES:
                self._forget(next(iter(self._large)))
            self._large[namespace] = settings.own_size
        self._settings[namespace] = settings
        return settings

    def _named(self, kind: str, namespace: str = "") -> dict[str, Any]:
        return self._objects.get((kind, namespace), {})

    def _all_of(self, kinds: Sequence[str]) -> list[Any]:
        return [obj for (kind, _), named in self._objects.items() if kind in kinds for obj in named.values()]

    def _combine(self, namespace: str) -> Settings:
        labels = {**self._named("Namespace").get(namespace, {}), "kubernetes.io/metadata.name": namespace}
        cluster = [p for p in self._named(CLUSTER_POLICY).values() if p.selects(namespace, labels)]
        own = [policy.uncompiled() for policy in self._named(NAMESPACE_POLICY, namespace).values()]
        native = self._named("PodTemplate", namespace)
        return combine(
            [*cluster, *own],
            _templates(native),
            self._shared_templates,
            self._faults.get(namespace),
            namespace,
            own_size=sum(policy.size + _BYTES_PER_POLICY for policy in own) + sum(map(len, native.values())),
        )

    def _outdate(self, kind: str, namespace: str) -> None:
        is_shared = kind == "PodTemplate" and namespace == self.shared_namespace
        if is_shared:
            self._shared_templates = _templates(self._named(kind, namespace))
        if is_shared or kind == CLUSTER_POLICY:
            self._forget_all()
        else:
            self._forget(namespace)

    def _forget(self, namespace: str) -> None:
        self._settings.pop(namespace, None)
        self._large.pop(namespace, None)

    def _forget_all(self) -> None:
        self._settings.clear()
        self._large.clear()


def _read(obj: Json) -> tuple[Any, Sequence[Problem]]:
    """What the catalog keeps of an object, and the object's problems."""
    kind, metadata = obj["kind"], obj["metadata"]
    if kind == "Namespace":
        return metadata.get("labels") or {}, ()
    if kind == "PodTemplate":
        slim = {"kind": kind, "metadata": {"name": metadata["name"]}, "template": obj.get("template")}
        return pack(slim), read_native_template(slim).problems
    policy = read_policy(obj)
    if kind == CLUSTER_POLICY:
        _ = policy.spec, policy.rules  # Every pod needs them, so no pod should wait for them.
    return policy, policy.problems


def _templates(stored: Mapping[str, bytes]) -> Mapping[str, Template]:
    return LazyMapping(dict(stored), lambda _, json: read_native_template(orjson.loads(json)))
