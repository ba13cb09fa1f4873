"""Compiles values on first use, so that a policy that no pod uses costs only the memory of its JSON."""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Generic, TypeVar

import orjson

T = TypeVar("T")

_LINE = re.compile(rb"\n(?P<name>[^\t]*)\t(?P<value>.*)")


class lazy(Generic[T]):
    """`functools.cached_property` without its lock, which Python 3.11 shares among all instances."""

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self._compute, self.__doc__ = compute, compute.__doc__

    def __get__(self, instance: Any, owner: type | None = None) -> T:
        # If two threads race, both get the value that was stored first.
        value: T = vars(instance).setdefault(self._compute.__name__, self._compute(instance))
        return value


def pack(value: Any) -> bytes:
    """Return `value` as JSON. The result is copied, because orjson's own holds spare memory."""
    return bytes(memoryview(orjson.dumps(value)))


def pack_entries(entries: Mapping[str, Any]) -> bytes:
    """Return one line for each entry: its name and its value as JSON, with a tab between them."""
    return b"".join(_line_start(name) + orjson.dumps(value) for name, value in entries.items())


def _line_start(name: str) -> bytes:
    return b"\n%b\t" % orjson.dumps(name)


class PackedEntries(Mapping[str, Any]):
    """Reads the result of `pack_entries` one entry at a time, since parsing a megabyte takes 60 ms."""

    def __init__(self, packed: bytes) -> None:
        self._packed, self._count = packed, packed.count(b"\n")
        # An index, built when the names are first listed, since the caller may then look up every one.
        self._starts: dict[str, int] | None = None

    def __getitem__(self, name: str) -> Any:
        if not (line := self._line(name)):
            raise KeyError(name)
        return orjson.loads(line["value"])

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and self._line(name) is not None

    def __iter__(self) -> Iterator[str]:
        if self._starts is None:
            self._starts = {orjson.loads(line["name"]): line.start() for line in _LINE.finditer(self._packed)}
        return iter(self._starts)

    def __len__(self) -> int:
        return self._count

    def _line(self, name: str) -> re.Match[bytes] | None:
        start = self._packed.find(_line_start(name)) if self._starts is None else self._starts.get(name, -1)
        return None if start < 0 else _LINE.match(self._packed, start)


class LazyMapping(Mapping[str, T]):
    """Named entries, each compiled when it is first looked up."""

    def __init__(self, written: Mapping[str, Any], compile_entry: Callable[[str, Any], T]) -> None:
        self.written, self._compile = written, compile_entry
        self._compiled: dict[str, T] = {}

    def __getitem__(self, name: str) -> T:
        if name not in self._compiled:
            self._compiled.setdefault(name, self._compile(name, self.written[name]))
        return self._compiled[name]

    def __contains__(self, name: object) -> bool:
        return name in self._compiled or name in self.written

    def __iter__(self) -> Iterator[str]:
        return iter(self.written)

    def __len__(self) -> int:
        return len(self.written)
