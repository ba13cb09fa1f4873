"""Keeps the catalog's objects of one kind in one namespace current, and within the namespace's budget."""

import logging
import threading
import time
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import orjson

from podtailor.cluster.conditions import ReadyConditions
from podtailor.cluster.resources import POD_TEMPLATES, Resource
from podtailor.cluster.status import NOT_ENABLED, VALID, PolicyVersion, Readiness
from podtailor.kube.tree import Json
from podtailor.policy.catalog.budget import BUDGETS, OVER_BUDGET, UNREADABLE, Usage, essentials
from podtailor.policy.catalog.catalog import Catalog, Checked, check

log = logging.getLogger(__name__)

# Checking one kind in one namespace may take this share of a core, after a burst of this much CPU time.
CPU_SHARE = 0.25
BURST_SECONDS = 0.2


class Item(NamedTuple):
    """One object from a list or an event. It is held as bytes, so that a whole list takes little memory."""

    name: str
    body: bytes
    usage: Usage
    policy: PolicyVersion | None  # None for a PodTemplate, which has no status to write
    checked: Checked | None = None

    @classmethod
    def of(cls, resource: Resource, obj: Json) -> Self:
        body = essentials({**obj, "apiVersion": resource.api_version, "kind": resource.kind})
        policy = None if resource == POD_TEMPLATES else PolicyVersion.of(resource, obj)
        return cls(obj["metadata"]["name"], body, Usage.of(obj, body), policy)


@dataclass(slots=True)
class BoundedList:
    """As much of a list as fits the namespace's budget."""

    kind: str
    items: list[Item] = field(default_factory=list)
    usage: Usage = field(default_factory=Usage)
    excess: Item | None = None  # the first item that didn't fit

    def add(self, item: Item) -> None:
        if self.excess is None and _fits(self.kind, usage := self.usage.plus(item.usage)):
            self.items.append(item)
            self.usage = usage
        elif self.excess is None:
            self.excess = item


class _CachedObject(NamedTuple):
    digest: int
    usage: Usage
    readiness: Readiness


@dataclass(slots=True, eq=False)
class ObjectCache:
    """The objects of one kind in one namespace.

    Lists and events arrive in any order, from different threads, so `version` lets only the newer one win.
    One watch serves all namespaces. If a namespace's objects take too long to check, the watch skips its
    events, and a list of that namespace catches up later.
    """

    resource: Resource
    namespace: str
    catalog: Catalog
    status: ReadyConditions
    enabled: bool = False
    version: int = 0
    current: bool = False  # It was listed, and has taken every event since.
    over_budget: bool = False
    skipped_to: int = 0  # the version of the last event that was skipped
    listing: threading.Lock = field(default_factory=threading.Lock)
    _entries: dict[str, _CachedObject] = field(default_factory=dict)
    _usage: Usage = field(default_factory=Usage)
    _repaid_at: float = 0  # the time at which CPU_SHARE will have paid for the checks so far

    @property
    def is_heavy(self) -> bool:
        return bool(self.namespace) and (self._repaid_at - time.monotonic()) * CPU_SHARE > BURST_SECONDS

    @property
    def skips_events(self) -> bool:
        return self.skipped_to > self.version or self.is_heavy

    @property
    def _excess(self) -> Readiness:
        budget = BUDGETS[self.resource.kind]
        return Readiness(OVER_BUDGET, f"this namespace is over podtailor's budget of {budget}")

    def checked(self, item: Item) -> Item:
        """Validate the item, unless the cache already has the same content. This needs no lock."""
        if self._has(item):
            return item
        started = time.thread_time()
        item = item._replace(checked=self._check(item))
        self._repaid_at = max(self._repaid_at, time.monotonic()) + (time.thread_time() - started) / CPU_SHARE
        return item

    def would_take(self, item: Item, version: int) -> bool:
        return version > self.version and self._has_room(item)

    def skip(self, version: int) -> None:
        if version > self.version:
            self.skipped_to, self.current = version, False

    def replace(self, listed: BoundedList, version: int) -> None:
        # New objects go in before old ones go out, so a pod never meets a gap.
        for item in listed.items:
            self._put(item, insist=True)
        for name in self._entries.keys() - {item.name for item in listed.items}:
            self._discard(name)
        if listed.excess:
            self._report(listed.excess, self._excess, insist=True)
        self.version, self.over_budget = version, listed.excess is not None
        self.current = version >= self.skipped_to

    def update(self, item: Item, version: int, *, deleted: bool) -> None:
        if version <= self.version:
            return
        self.version = version
        if deleted:
            self._discard(item.name)
        elif self._has_room(item):
            self._put(item, insist=False)
        else:
            self.over_budget = True
            self._report(item, self._excess, insist=False)
        if self.over_budget:
            self.current = False  # We keep nothing of the excess, so only a list can tell if it fits now.

    def clear(self) -> None:
        for name in list(self._entries):
            self._discard(name)

    def _has_room(self, item: Item) -> bool:
        return _fits(self.resource.kind, self._usage_with(item))

    def _usage_with(self, item: Item) -> Usage:
        replaced = self._entries.get(item.name)
        return self._usage.plus(item.usage).minus(replaced.usage if replaced else Usage())

    def _has(self, item: Item) -> bool:
        entry = self._entries.get(item.name)
        return entry is not None and entry.digest == hash(item.body)

    def _put(self, item: Item, *, insist: bool) -> None:
        if not self._has(item):
            self._usage = self._usage_with(item)
            self._entries[item.name] = _CachedObject(hash(item.body), item.usage, self._store(item))
            insist = True
        self._report(item, self._entries[item.name].readiness, insist=insist)

    def _check(self, item: Item) -> Checked | None:
        """Validate the item. Return None for a PodTemplate whose check crashes."""
        obj = orjson.loads(item.body)
        try:
            return check(obj)
        except Exception:
            # The watch serves every namespace, so one object must not bring it down.
            log.exception("reading an object crashed", extra=self._where(item))
            return check({**obj, "spec": UNREADABLE}) if item.policy else None

    def _store(self, item: Item) -> Readiness:
        if (checked := item.checked or self._check(item)) is None:
            self.catalog.discard(self.resource.kind, self.namespace, item.name)
            return Readiness.invalid([])
        if not (problems := self.catalog.store(checked)):
            return VALID
        log.warning("an object is invalid", extra={**self._where(item), "problems": len(problems)})
        return Readiness.invalid(problems)

    def _where(self, item: Item) -> dict[str, str]:
        return {"kind": self.resource.kind, "namespace": self.namespace, "object": item.name}

    def _discard(self, name: str) -> None:
        if entry := self._entries.pop(name, None):
            self._usage = self._usage.minus(entry.usage)
            self.status.forget(self.resource.kind, self.namespace, name)
            self.catalog.discard(self.resource.kind, self.namespace, name)

    def _report(self, item: Item, readiness: Readiness, *, insist: bool) -> None:
        if item.policy:
            self.status.report(item.policy, readiness if self.enabled else NOT_ENABLED, insist=insist)


def _fits(kind: str, usage: Usage) -> bool:
    return kind not in BUDGETS or usage.fits(BUDGETS[kind])
