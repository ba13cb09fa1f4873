"""The pod while it is being changed. Every write goes through the draft, which records it in the ledger."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import orjson

from podtailor.engine.containers import Container
from podtailor.engine.ledger import Field, Ledger, Repair, changes
from podtailor.engine.request import Request
from podtailor.kube.schema import CONTAINER_LISTS, DEFAULT_TOLERATIONS, is_defaulted, stored_alike
from podtailor.kube.tree import CopyOnWrite, Entry, Json, Location, Path, dig
from podtailor.policy.fragments.layers import POD, UNCHOSEN, Layer
from podtailor.policy.fragments.merge_rules import IDENTITIES, Assign, Edit, Upsert
from podtailor.policy.problems import Problem, Reason


class Draft:
    """A copy-on-write pod. It shares every unchanged part with `original`, so a patch is cheap to compute.

    Where a method is given a `container`, its paths start at that container instead of at the pod.
    """

    def __init__(self, request: Request) -> None:
        self.request, self.settings, self.budget = request, request.settings, request.budget
        self.original = self.pod = request.pod
        self.metadata: Json = request.pod.get("metadata") or {}  # as it arrived
        self.annotations: dict[str, str] = self.metadata.get("annotations") or {}
        self.problems: list[Problem] = []
        self.warnings: list[Problem] = []
        self.repairs: set[Repair] = set()
        self.missing_templates: list[str] = []
        self._fields: Ledger = {}
        self.fields: Mapping[Path, Field] = self._fields  # the ledger, for reading
        self._copies = CopyOnWrite()
        self._changed: dict[Container, Json] = {}
        self._indexes: dict[Container, int] = {}  # positions, in lists that have gained a container

    @property
    def is_changed(self) -> bool:
        return self.pod is not self.original and self.pod != self.original

    def current(self, container: Container | None) -> Json:
        """Return the container as it now stands, or with None the whole pod."""
        return self._changed.get(container, container.own) if container else self.pod

    def changes(self) -> Ledger:
        return changes(self._fields)

    def refuse(self, reason: Reason, source: str, path: Location, message: str) -> None:
        self.problems.append(Problem(path, message, source, reason))

    def warn(self, source: str, path: Location, message: str) -> None:
        self.warnings.append(Problem(path, message, source))

    def merge(self, layer: Layer, edits: Iterable[Edit], container: Container | None = None) -> None:
        """Merge a fragment's edits. Call this for the layers in order, lowest first."""
        own, where = self._own(container)
        for edit in edits:
            self.budget.check()
            path = edit.path
            mine = dig(own, path)
            if isinstance(edit, Assign):
                # Keep the pod's value if it differs only by the API server's defaults, to avoid a patch.
                value = mine if stored_alike(edit.value, mine, edit.kind, path[-1]) else edit.value
                if self._claim(where + path, layer, value, mine, is_defaulted(path, mine, own)):
                    self._update(container, path, value)
            else:
                self._upsert(layer, edit, mine or [], container, where + path)

    def assign(self, layer: Layer, path: Path, value: Any, container: Container | None = None) -> None:
        """Set one field, unless the pod's own value outranks the layer. None removes it."""
        own, where = self._own(container)
        if self._claim(where + path, layer, value, dig(own, path)):
            self._update(container, path, value)

    def remove_entries(
        self,
        layer: Layer,
        path: Path,
        kind: str,
        is_unwanted: Callable[[Json], bool],
        container: Container | None = None,
    ) -> None:
        """Remove unwanted entries of a list of `kind`. A layer under the pod can't remove the pod's own."""
        (own, where), identify = self._own(container), IDENTITIES[kind]
        arrived = dig(own, path) or []

        def is_removed(entry: Json) -> bool:
            place = self._copies.index(arrived, identify).get(key := identify(entry))
            mine = None if place is None else arrived[place]
            return self._claim((*where, *path, Entry(key)), layer, None, mine, mine in DEFAULT_TOLERATIONS)

        present = dig(self.current(container), path) or []
        kept = [entry for entry in present if not (is_unwanted(entry) and is_removed(entry))]
        if len(kept) < len(present):
            self._put(container, path, kept or None)

    def remove_duplicates(
        self, layer: Layer, path: Path, kind: str, container: Container | None = None
    ) -> bool:
        """Remove each list entry that equals an earlier one. Return whether there was any."""
        entries, identify = dig(self.current(container), path), IDENTITIES[kind]
        if not entries or len(entries) == 1 or len(self._copies.index(entries, identify)) == len(entries):
            return False
        kept: dict[bytes, Json] = {}
        for entry in entries:
            if (content := orjson.dumps(entry, option=orjson.OPT_SORT_KEYS)) in kept:
                repeat = (*self._own(container)[1], *path, Entry(identify(entry), "repeated"))
                self._fields[repeat] = Field(entry, [(POD, entry), (layer, None)])
            kept.setdefault(content, entry)
        if len(kept) < len(entries):
            self._put(container, path, list(kept.values()))
        return len(kept) < len(entries)

    def settle(self, fields: Mapping[Path, Field], container: Container | None = None) -> None:
        """Record fields that a step has already resolved, and write each winning value."""
        where, removed = self._own(container)[1], []
        for path, field in fields.items():
            self._fields[where + path] = field
            if (value := field.claims[-1][1]) is field.before:
                continue
            if value is None:
                removed.append(path)
            else:
                self._put(container, path, value)
        for path in removed:  # last, or a map would be emptied, dropped, and added again at the end
            self._put(container, path, None)

    def place(self, fields: Mapping[Path, Field], constraints: Mapping[Path, Any]) -> None:
        """Write the node selector and the affinity terms. `fields` records them, one node label each."""
        self._fields.update(fields)
        for path, value in constraints.items():
            self.pod = self._copies.put(self.pod, path, value)

    def add_containers(self, containers: list[Container]) -> None:
        """Insert the containers that layers add, with only a name so far. `containers` is the full list."""
        for each in containers:
            if each.added_by:
                image = each.parts(each.added_by)[-1].image
                self._fields[each.path] = Field(None, [(each.added_by, {"image": image})])
        for list_name in CONTAINER_LISTS:
            listed = [each for each in containers if each.list_name == list_name]
            if any(each.added_by for each in listed):
                self._indexes |= {each: index for index, each in enumerate(listed)}
                self._put(None, ("spec", list_name), list(map(self.current, listed)))

    def reorder(self, path: Path, entries: list[Json], container: Container | None = None) -> None:
        """Put a list's entries in another order. The ledger doesn't record order."""
        present = dig(self.current(container), path)
        if entries is not present and entries != present:
            if sorted(map(id, entries)) != sorted(map(id, present)):
                raise ValueError("reordering may not change a list's entries")
            self._put(container, path, entries)

    def mirror(self, path: Path, twin: Path) -> None:
        """Copy a field to its deprecated alias, such as `serviceAccount`, without a ledger entry."""
        self._update(None, twin, dig(self.pod, path))

    def absorb(self, later: "Draft") -> None:
        """Take over the result of a later pass over this draft's pod. Don't write to the draft afterwards."""
        self.problems += later.problems
        if not later.is_changed:
            return
        self.pod = later.pod
        self.warnings += later.warnings
        for path, field in later.changes().items():
            if path not in self._fields:
                self._fields[path] = field
            elif field.layer not in (POD, UNCHOSEN):
                self._fields[path].claims.append(field.claims[-1])

    def _own(self, container: Container | None) -> tuple[Json, Path]:
        """Return the container, or the pod, as it arrived, and its path."""
        return (container.own, container.path) if container else (self.original, ())

    def _claim(self, path: Path, layer: Layer, value: Any, own: Any, is_default: bool = False) -> bool:
        """Record the layer's value for a field that arrived as `own`. Return whether it wins so far."""
        field = self._fields.get(path)
        if field is None:
            claims = [] if own is None else [(UNCHOSEN if is_default else POD, own)]
            field = self._fields[path] = Field(own, claims)
        claims = field.claims
        if layer.is_under_pod and claims and claims[-1][0] is POD:
            claims.insert(-1, (layer, value))
            return False
        claims.append((layer, value))
        return True

    def _upsert(
        self, layer: Layer, edit: Upsert, own: list[Any], container: Container | None, path: Path
    ) -> None:
        places, won = self._copies.index(own, edit.identify), {}
        for key, entry in edit.entries.items():
            mine = own[places[key]] if key in places else None
            if mine is not None and self._is_stored_as(entry, mine, edit.kind):
                entry = mine
            if self._claim((*path, Entry(key)), layer, entry, mine, mine in DEFAULT_TOLERATIONS):
                won[key] = entry
        present = dig(self.current(container), edit.path) or []
        entries = self._copies.upsert(present, won, edit.identify)
        if layer.is_under_pod and own and edit.kind == "EnvFromSource" and entries is not own:
            # In `envFrom` the last source wins, so the pod's own must stay last.
            entries = sorted(entries, key=lambda entry: edit.identify(entry) in places)
        if entries is not present:
            self._put(container, edit.path, entries)

    def _is_stored_as(self, entry: Any, mine: Any, kind: str) -> bool:
        """Return whether the API server's defaults would turn a layer's entry into the pod's own."""
        if stored_alike(entry, mine, kind):
            return True
        has_host_port = kind == "ContainerPort" and self.original["spec"].get("hostNetwork")
        return bool(has_host_port) and stored_alike({"hostPort": entry["containerPort"]} | entry, mine, kind)

    def _update(self, container: Container | None, path: Path, value: Any) -> None:
        if dig(self.current(container), path) is not value:
            self._put(container, path, value)

    def _put(self, container: Container | None, path: Path, value: Any) -> None:
        if container is None:
            self.pod = self._copies.put(self.pod, path, value)
            return
        before = self._changed.get(container, container.own)
        if (after := self._copies.put(before, path, value)) is not before:
            self._changed[container] = after
            listed = self._copies.writable(self.pod["spec"][container.list_name])
            listed[self._indexes.get(container, container.index)] = after
            self.pod = self._copies.put(self.pod, ("spec", container.list_name), listed)
