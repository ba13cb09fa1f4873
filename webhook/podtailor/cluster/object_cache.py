"""The objects of one kind in one namespace, as put into the catalog, and their budget."""

import logging
import threading
import time
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import orjson

from podtailor.cluster.client import Json
from podtailor.cluster.resources import POD_TEMPLATES, Resource
from podtailor.cluster.status import NOT_ENABLED, VALID, StatusWriter, Subject, Verdict
from podtailor.policy.catalog.catalog import Catalog, Checked, check
from podtailor.policy.lazy import pack

log = logging.getLogger(__name__)

# For each kind in each namespace. Cluster policies have no budget: their authors own the cluster.
MAX_OBJECTS = 200
MAX_BYTES = 2**20
BUDGET = f"{MAX_OBJECTS} objects and {MAX_BYTES // 2**20} MiB of each kind"

# Checking one kind in one namespace may take this share of a core, after a burst of this much CPU time.
CPU_SHARE = 0.25
BURST_SECONDS = 0.2

OVER_BUDGET = Verdict("OverBudget", f"this namespace is over podtailor's budget of {BUDGET}")

# Stands in for a policy that can't be handled at all: being invalid, it holds back the pods it might select.
_UNREADABLE = {"unreadable": "nested too deeply, or it crashed podtailor"}


class Item(NamedTuple):
    """What the catalog needs of an object. As bytes, a whole list of them is small and easy to measure."""

    name: str
    body: bytes
    subject: Subject | None  # Policies have a status to write; templates don't.
    checked: Checked | None = None

    @classmethod
    def of(cls, resource: Resource, obj: Json) -> Self:
        metadata = {key: obj["metadata"][key] for key in ("name", "namespace") if key in obj["metadata"]}
        slim = {"apiVersion": resource.api_version, "kind": resource.kind, "metadata": metadata}
        if resource == POD_TEMPLATES:
            return cls(metadata["name"], pack({**slim, "template": obj["template"]}), None)
        metadata["generation"] = obj["metadata"]["generation"]
        try:
            body = pack({**slim, "spec": obj.get("spec", {})})
        except orjson.JSONEncodeError:
            body = pack({**slim, "spec": _UNREADABLE})
        return cls(metadata["name"], body, Subject.of(resource, obj))


@dataclass(slots=True)
class Snapshot:
    """As much of a list as fits the budget."""

    namespace: str
    items: list[Item] = field(default_factory=list)
    size: int = 0
    excess: Item | None = None  # The first that didn't fit

    def add(self, item: Item) -> None:
        if self.excess is None and _fits(self.namespace, len(self.items) + 1, self.size + len(item.body)):
            self.items.append(item)
            self.size += len(item.body)
        elif self.excess is None:
            self.excess = item


class _Entry(NamedTuple):
    digest: int
    size: int
    verdict: Verdict


@dataclass(slots=True, eq=False)
class ObjectCache:
    """The objects of one kind in one namespace.

    Lists and events arrive in any order, from different threads, and `version` lets only the newer win.
    One watch serves every namespace, so it skips the events of one that is heavy, and a list catches up.
    """

    resource: Resource
    namespace: str
    catalog: Catalog
    status: StatusWriter
    enabled: bool = False
    version: int = 0
    current: bool = False  # It was listed, and has taken every event since.
    over_budget: bool = False
    skipped_to: int = 0  # the version of the last event that was skipped
    listing: threading.Lock = field(default_factory=threading.Lock)
    _entries: dict[str, _Entry] = field(default_factory=dict)
    _repaid_at: float = 0  # when its share of the CPU will have covered its checks

    @property
    def is_heavy(self) -> bool:
        return bool(self.namespace) and (self._repaid_at - time.monotonic()) * CPU_SHARE > BURST_SECONDS

    @property
    def skips_events(self) -> bool:
        return self.skipped_to > self.version or self.is_heavy

    def checked(self, item: Item) -> Item:
        """The item with its slow work done, unless it is here already. Needs no lock."""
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

    def replace(self, snapshot: Snapshot, version: int) -> None:
        # New objects go in before old ones go out, so a pod never meets a gap.
        for item in snapshot.items:
            self._put(item, insist=True)
        for name in self._entries.keys() - {item.name for item in snapshot.items}:
            self._discard(name)
        if snapshot.excess:
            self._report(snapshot.excess, OVER_BUDGET, insist=True)
        self.version, self.over_budget = version, snapshot.excess is not None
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
            self._report(item, OVER_BUDGET, insist=False)
        if self.over_budget:
            self.current = False  # We keep nothing of the excess, so only a list can tell if it fits now.

    def clear(self) -> None:
        for name in list(self._entries):
            self._discard(name)

    def _has_room(self, item: Item) -> bool:
        if not self.namespace:
            return True
        others = [entry.size for name, entry in self._entries.copy().items() if name != item.name]
        return _fits(self.namespace, len(others) + 1, sum(others) + len(item.body))

    def _has(self, item: Item) -> bool:
        entry = self._entries.get(item.name)
        return entry is not None and entry.digest == hash(item.body)

    def _put(self, item: Item, *, insist: bool) -> None:
        if not self._has(item):
            self._entries[item.name] = _Entry(hash(item.body), len(item.body), self._store(item))
            insist = True
        self._report(item, self._entries[item.name].verdict, insist=insist)

    def _check(self, item: Item) -> Checked | None:
        """None for a PodTemplate that crashes podtailor."""
        obj = orjson.loads(item.body)
        try:
            return check(obj)
        except Exception:
            # The watch serves every namespace, so one object must not bring it down.
            log.exception("reading an object crashed", extra=self._where(item))
            return check({**obj, "spec": _UNREADABLE}) if item.subject else None

    def _store(self, item: Item) -> Verdict:
        if (checked := item.checked or self._check(item)) is None:
            self.catalog.discard(self.resource.kind, self.namespace, item.name)
            return Verdict.invalid([])
        if not (problems := self.catalog.store(checked)):
            return VALID
        log.warning("an object is invalid", extra={**self._where(item), "problems": len(problems)})
        return Verdict.invalid(problems)

    def _where(self, item: Item) -> dict[str, str]:
        return {"kind": self.resource.kind, "namespace": self.namespace, "object": item.name}

    def _discard(self, name: str) -> None:
        if self._entries.pop(name, None):
            self.catalog.discard(self.resource.kind, self.namespace, name)

    def _report(self, item: Item, verdict: Verdict, *, insist: bool) -> None:
        if item.subject:
            self.status.report(item.subject, verdict if self.enabled else NOT_ENABLED, insist=insist)


def _fits(namespace: str, count: int, size: int) -> bool:
    return not namespace or (count <= MAX_OBJECTS and size <= MAX_BYTES)
