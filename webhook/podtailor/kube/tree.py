"""Reads raw JSON objects, and changes them without touching the original."""

import threading
from collections.abc import Callable, Mapping, Sequence
from itertools import count
from typing import Any

import orjson

Json = dict[str, Any]

# A step is a field, a map key or an Entry.
Path = tuple[str, ...]
# A place in an object as it was written, where a list's entries go by their index.
Location = tuple[str | int, ...]
# What makes two entries of a list the same one.
Identity = Callable[[Any], str]

MAX_NESTING = 64
_ORJSON_MAX_NESTING = 254


class Entry(str):
    """The step of a path that picks a list entry by its identity, shown as `[name]`."""

    __slots__ = ("key",)
    key: str

    def __new__(cls, key: str, note: object = None) -> "Entry":
        """Make the step for this identity. `note` tells apart two entries that share one."""
        entry = str.__new__(cls, f"[{key}]" if note is None else f"[{key}, {note}]")
        entry.key = key
        return entry


def dig(root: Any, path: Path) -> Any:
    """Return the value at `path`, or None."""
    for step in path:
        if root is None:
            return None
        root = root.get(step)
    return root


def find(root: Any, path: Path) -> Any:
    """Return the value at `path`, or None. Unlike `dig`, this accepts a list or a scalar on the way."""
    for step in path:
        root = root.get(step) if isinstance(root, dict) else None
    return root


def mapping_at(root: Any, path: Path) -> Json:
    """Return the mapping at `path`, or an empty one if anything else is there."""
    return found if isinstance(found := find(root, path), dict) else {}


def key_of(step: str) -> str:
    """Return the map key, or the list entry's identity, that a step of a path stands for."""
    return step.key if isinstance(step, Entry) else step


def put(root: Json | None, path: Path, value: Any) -> Json:
    """Return a copy of `root` with `value` at `path`, sharing everything off that path.

    A value of None removes the field, and any parents that this leaves empty.
    """
    return CopyOnWrite().put(root, path, value)


class CopyOnWrite:
    """Changes copies of dicts and lists. It copies each only once, so many edits take linear time."""

    __slots__ = ("_copies", "_indexes")

    def __init__(self) -> None:
        # Both hold on to the objects, whose ids could otherwise be reused.
        self._copies: dict[int, Any] = {}
        self._indexes: dict[int, tuple[list[Any], dict[str, int]]] = {}

    def writable(self, value: Any) -> Any:
        if id(value) not in self._copies:
            value = value.copy()
            self._copies[id(value)] = value
        return value

    def put(self, root: Json | None, path: Path, value: Any) -> Json:
        """Do what the function `put` does, but change in place whatever this object has already copied."""
        copies = self._copies
        top: Json = root if root is not None and id(root) in copies else self.writable(root or {})
        holder = top
        for step in path[:-1]:
            inner: Any = holder.get(step)
            if id(inner) not in copies:
                inner = holder[step] = inner.copy() if inner else {}
                copies[id(inner)] = inner
            holder = inner
        if value is not None:
            holder[path[-1]] = value
            return top
        holder.pop(path[-1], None)
        return top if holder or len(path) == 1 else self.put(top, path[:-1], None)

    def index(self, entries: list[Any], identify: Identity) -> dict[str, int]:
        """Return each identity's position. Where entries share one, as env names may, the last counts."""
        if (known := self._indexes.get(id(entries))) is None:
            known = self._indexes[id(entries)] = entries, dict(zip(map(identify, entries), count()))
        return known[1]

    def upsert(self, entries: list[Any], new: Mapping[str, Any], identify: Identity) -> list[Any]:
        """Return `entries` with each new entry replacing the one with its identity, or else appended."""
        places = self.index(entries, identify)
        for key, entry in new.items():
            if key in places and entries[places[key]] is entry:
                continue
            if id(entries) not in self._copies:
                entries, places = self.writable(entries), places.copy()
                self._indexes[id(entries)] = entries, places
            if places.setdefault(key, len(entries)) == len(entries):
                entries.append(entry)
            else:
                entries[places[key]] = entry
        return entries


def show_path(path: Sequence[str | int]) -> str:
    """Return a path as text, such as `spec.containers[main].env[0]`."""
    return show_field([step if isinstance(step, str) else f"[{step}]" for step in path])


def show_field(path: Sequence[str]) -> str:
    return ".".join(path).replace(".[", "[")


class _Nest(threading.local):
    """Nested tuples that use up orjson's depth limit, except for MAX_NESTING levels inside `slot`."""

    def __init__(self) -> None:
        self.slot: list[Any] = [None]
        self.outermost: Sequence[Any] = self.slot
        for _ in range(_ORJSON_MAX_NESTING - MAX_NESTING - 1):
            self.outermost = (self.outermost,)


_nest = _Nest()


def nests_too_deep(value: Any) -> bool:
    """Return whether JSON that orjson has read nests deeper than MAX_NESTING.

    A loop in Python takes 14 µs for an ordinary pod, which is over 4 % of its review. This takes 4 µs.
    """
    try:
        _nest.slot[0] = value
        orjson.dumps(_nest.outermost)
    except orjson.JSONEncodeError:
        return True
    finally:
        _nest.slot[0] = None
    return False
