"""Stores the configuration, and finds the settings for a pod. Only writes and cache misses take the lock."""

import threading
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from podtailor.kube.tree import Json
from podtailor.policy.catalog.budget import BUDGETS, Usage, essentials, namespace_over_budget
from podtailor.policy.catalog.limit_ranges import LIMIT_RANGE, read_limit_range
from podtailor.policy.catalog.namespace import NamespaceView, PolicySet
from podtailor.policy.catalog.native_templates import NativeTemplates, StoredTemplate
from podtailor.policy.catalog.objects import (
    CLUSTER_POLICY,
    NAMESPACE_POLICY,
    POD_TEMPLATE,
    POLICY_SPECS,
    Policy,
    read_policy,
)
from podtailor.policy.catalog.profiles import Profiles
from podtailor.policy.catalog.scopes import DOMAIN, PROJECT, label_of
from podtailor.policy.catalog.settings import Settings
from podtailor.policy.problems import Invalid, Problem
from podtailor.policy.spec.profile import TASK_PROFILE, Profile, read_profile

NAMESPACE = "Namespace"
NAMESPACED_KINDS = (NAMESPACE_POLICY, POD_TEMPLATE, LIMIT_RANGE, TASK_PROFILE)
KINDS = (CLUSTER_POLICY, *NAMESPACED_KINDS, NAMESPACE)

# Without --live a review can name any namespace, so the cache needs a bound. No real cluster nears it.
MAX_CACHED_SETTINGS = 20_000

# Compiled policies take tens of times the memory of their JSON. A namespace that has compiled up to this
# much JSON always keeps the result.
SMALL_BYTES = 16 * 1024
# Larger namespaces share this much. The oldest one is dropped to make room, and compiles again when needed.
SHARED_BYTES = 3 * 2**20

_SHADOWED = Problem((), "has no effect, because a --config file holds an object with the same name")


class Checked(NamedTuple):
    """An object that has been checked, in the form that the catalog keeps."""

    kind: str
    namespace: str
    name: str
    stored: Any
    problems: Sequence[Problem]


def check(obj: Json) -> Checked:
    """Validate an object of one of KINDS. This is the slow half of `Catalog.put`, and needs no lock."""
    kind, metadata = obj["kind"], obj["metadata"]
    namespace = (metadata.get("namespace") or "default") if kind in NAMESPACED_KINDS else ""
    return Checked(kind, namespace, metadata["name"], *_read(obj))


class Catalog:
    def __init__(self, shared_namespace: str | None = None) -> None:
        self.shared_namespace = shared_namespace
        self._lock = threading.Lock()
        self._objects: dict[tuple[str, str], dict[str, Any]] = {}  # (kind, namespace) → name → `_read`'s
        self._pinned: dict[tuple[str, str], set[str]] = {}
        self._over_budget: dict[str, str] = {}  # namespace → the kind of which it has too much
        self._profiles = Profiles()
        self._changed: set[str] = set()

        self._views: dict[str, NamespaceView] = {}
        self._large: dict[str, int] = {}  # the size of each view above SMALL_BYTES, oldest first
        self._cluster_sets: dict[tuple[Policy, ...], PolicySet] = {}  # shared by namespaces that are alike
        self._shared_templates: NativeTemplates | None = None
        self._settings_made = 0

    def copy(self) -> "Catalog":
        """Return an independent catalog that shares the checked objects."""
        copy = Catalog(self.shared_namespace)
        with self._lock:
            copy._objects = {key: dict(named) for key, named in self._objects.items()}
            copy._pinned = {key: set(names) for key, names in self._pinned.items()}
            copy._over_budget = dict(self._over_budget)
            copy._profiles.by_task = dict(self._profiles.by_task)
        return copy

    def put(self, obj: Json, *, pinned: bool = False) -> Sequence[Problem]:
        return self.store(check(obj), pinned=pinned)

    def put_listed(self, objects: Iterable[Json]) -> None:
        """Add objects that were listed from a cluster. As in a replica, they count toward budgets."""
        used: dict[tuple[str, str], Usage] = {}
        for obj in objects:
            self.put(obj)
            if obj["kind"] in BUDGETS:
                key = obj["metadata"].get("namespace") or "default", obj["kind"]
                used[key] = used.get(key, Usage()).plus(Usage.of(obj, essentials(obj)))
        for (namespace, kind), usage in used.items():
            if not usage.fits(BUDGETS[kind]):
                self.set_over_budget(namespace, kind)

    def store(self, checked: Checked, *, pinned: bool = False) -> Sequence[Problem]:
        """Add or replace an object, and return its problems. A pinned object is never replaced or removed."""
        kind, namespace, name, stored, problems = checked
        with self._lock:
            if name in self._pinned.get((kind, namespace), ()):
                return (_SHADOWED,)
            if pinned:
                self._pinned.setdefault((kind, namespace), set()).add(name)
            named = self._objects.setdefault((kind, namespace), {})
            old, named[name] = named.get(name), stored
            self._outdate(kind, namespace or name, old, stored)
        return problems

    def discard(self, kind: str, namespace: str, name: str) -> None:
        with self._lock:
            named = self._named(kind, namespace)
            if name in named and name not in self._pinned.get((kind, namespace), ()):
                self._outdate(kind, namespace or name, named.pop(name), None)
                if not named:
                    del self._objects[kind, namespace]

    def set_over_budget(self, namespace: str, kind: str | None) -> None:
        """Say that a namespace has too many objects of this kind, which fails all its pods, or no longer."""
        with self._lock:
            if kind:
                self._over_budget[namespace] = kind
            else:
                self._over_budget.pop(namespace, None)
            self._changed.add(namespace)
            self._forget(namespace)

    def settings(self, namespace: str, project: str | None = None, domain: str | None = None) -> Settings:
        """Return the settings for an object with these labels. None stands for a missing label."""
        view = self._views.get(namespace)
        if view and (settings := view.cached.get(view.select(project, domain))):
            return settings
        with self._lock:
            return self._combine(namespace, project, domain)

    def settings_for(self, namespace: str, manifest: Json) -> Settings:
        """Return the settings for a pod or a job, by its labels `project` and `domain`."""
        view = self._views.get(namespace)
        if view and not view.base.scopes:
            return self.settings(namespace)
        return self.settings(namespace, label_of(manifest, PROJECT), label_of(manifest, DOMAIN))

    def scopes(self, namespace: str) -> Iterator[tuple[str, str, Settings]]:
        """Yield a project, a domain and their settings, for each set of policies that pods can select here.

        The names are made from the policies' globs. The empty string stands for one that no policy names.
        """
        for project, domain, _ in self.view(namespace).examples():
            yield project, domain, self.settings(namespace, project, domain)

    def left_out(self, namespace: str, project: str | None, domain: str | None) -> list[Policy]:
        """Return the policies that select the namespace, but not this project and domain."""
        view = self.view(namespace)
        policies = (policy for kind in (view.cluster, view.own) for _, policy in sorted(kind.all.items()))
        return [policy for policy in policies if policy.scope and not policy.scope.selects(project, domain)]

    def view(self, namespace: str) -> NamespaceView:
        """Return a namespace's configuration as it is now, in a view that no review shares."""
        with self._lock:
            return self._new_view(namespace)

    def knows_namespace(self, name: str) -> bool:
        return name in self._named(NAMESPACE)

    def namespaces(self) -> set[str]:
        """Return the name of each Namespace, and of each namespace that has policies or PodTemplates."""
        with self._lock:
            used = {where for kind, where in self._objects if kind in (NAMESPACE_POLICY, POD_TEMPLATE)}
            return {*self._named(NAMESPACE), *used, *self._over_budget}

    def names(self, kind: str) -> set[tuple[str, str]]:
        """Return the namespace and the name of each object of a kind."""
        with self._lock:
            return {
                (key[1], name) for key, named in self._objects.items() if key[0] == kind for name in named
            }

    def policies(self, namespace: str | None = None) -> list[Policy]:
        """Return a namespace's own policies, or the cluster's for the empty string, or else all."""
        with self._lock:
            return [
                policy
                for (kind, where), named in self._objects.items()
                if kind in POLICY_SPECS and namespace in (None, where)
                for policy in named.values()
            ]

    def profiles(self, namespace: str) -> list[Profile]:
        with self._lock:
            return list(self._named(TASK_PROFILE, namespace).values())

    def take_changed(self) -> set[str]:
        """Return the namespaces whose policies, templates or labels have changed since the last call.

        The empty string stands for a cluster policy, whose change may reach any namespace.
        """
        with self._lock:
            changed, self._changed = self._changed, set()
        return changed

    def _named(self, kind: str, namespace: str = "") -> dict[str, Any]:
        return self._objects.get((kind, namespace), {})

    def _new_view(self, namespace: str) -> NamespaceView:
        labels = {**self._named(NAMESPACE).get(namespace, {}), "kubernetes.io/metadata.name": namespace}
        cluster = tuple(p for p in self._named(CLUSTER_POLICY).values() if p.selects(namespace, labels))
        if cluster not in self._cluster_sets:
            self._cluster_sets[cluster] = PolicySet(cluster)
        if self._shared_templates is None:
            shared = self.shared_namespace or ""
            self._shared_templates = NativeTemplates(self._named(POD_TEMPLATE, shared), shared)
        too_many = self._over_budget.get(namespace)
        limit_ranges = sorted(self._named(LIMIT_RANGE, namespace).items())
        base = Settings(
            native=NativeTemplates(self._named(POD_TEMPLATE, namespace), namespace),
            shared=self._shared_templates,
            over_budget=namespace_over_budget(namespace, too_many) if too_many else None,
            namespace=namespace,
            limit_ranges=tuple(item for _, items in limit_ranges for item in items),
            profiles=self._profiles,
        )
        own = PolicySet(each for each in self._named(NAMESPACE_POLICY, namespace).values() if each.scope)
        from_files = self._pinned.get((NAMESPACE_POLICY, namespace), ())
        return NamespaceView(base, self._cluster_sets[cluster], own, from_files)

    def _combine(self, namespace: str, project: str | None, domain: str | None) -> Settings:
        """Make and cache settings. It waits for the first pod, so that a change redoes no idle namespace."""
        self._settings_made += 1
        if self._settings_made > MAX_CACHED_SETTINGS:
            self._forget_all()
        view = self._views[namespace] = self._views.get(namespace) or self._new_view(namespace)
        selection = view.select(project, domain)
        settings = view.cached.get(selection) or view.combine(selection, keep=True)
        if view.size > SMALL_BYTES:
            self._large.pop(namespace, None)
            self._large[namespace] = view.size
            # One Settings may exceed the room by itself, and must not be made again for every pod.
            kept = 1 if len(view.cached) == 1 else 0
            while len(self._large) > kept and sum(self._large.values()) > SHARED_BYTES:
                self._forget(next(iter(self._large)))
        return settings

    def _outdate(self, kind: str, namespace: str, old: Any, new: Any) -> None:
        if kind == TASK_PROFILE:
            self._profiles.replace(namespace, old, new)
            return
        self._changed.add("" if kind == CLUSTER_POLICY else namespace)
        if kind == POD_TEMPLATE and namespace == self.shared_namespace:
            self._shared_templates = None
            self._forget_all()
        elif kind == CLUSTER_POLICY:
            self._forget_all()
        else:
            self._forget(namespace)

    def _forget(self, namespace: str) -> None:
        self._views.pop(namespace, None)
        self._large.pop(namespace, None)

    def _forget_all(self) -> None:
        self._views.clear()
        self._large.clear()
        self._cluster_sets.clear()
        self._settings_made = 0


def _read(obj: Json) -> tuple[Any, Sequence[Problem]]:
    """Return what the catalog keeps of an object, and the object's problems."""
    kind = obj["kind"]
    if kind == NAMESPACE:
        return obj["metadata"].get("labels") or {}, ()
    if kind == LIMIT_RANGE:
        try:
            return read_limit_range(obj), ()
        except Invalid as invalid:
            return (), invalid.problems
    if kind == POD_TEMPLATE:
        return (template := StoredTemplate.of(obj)), template.problems
    if kind == TASK_PROFILE:
        return (profile := read_profile(obj)), profile.problems
    policy = read_policy(obj)
    if kind == CLUSTER_POLICY:
        # Every pod needs these, so compile them now and not during a review.
        _ = policy.spec, policy.rules, dict(policy.accelerators)
    return policy, policy.problems
