"""The record of changes, kept in `podtailor.io/applied`. It can be forged, so no decision uses it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import orjson

from podtailor.engine.checks.validity import MAX_ANNOTATION_BYTES, annotation_bytes
from podtailor.engine.ledger import Field
from podtailor.engine.wording import hidden_if_env
from podtailor.kube.tree import Json, Path, dig, put, show_field
from podtailor.policy.annotations.keys import APPLIED, APPLIED_PATH

VERSION = 1
MAX_BYTES = 4096

TOO_LONG = "(too long)"
_MAX_VALUE_BYTES = 64  # of a previous value, once the record must shrink


@dataclass(slots=True)
class Record:
    policies: list[str] = field(default_factory=list)  # `TailorPolicy/sizes@3`, for each one in force
    changes: dict[str, tuple[str, Any]] = field(default_factory=dict)  # field → its layer and previous value
    warnings: list[str] = field(default_factory=list)
    audit: dict[str, list[str]] = field(default_factory=dict)  # what each audit would have done
    truncated: bool = False

    @classmethod
    def read(cls, text: str | None) -> "Record | None":
        """Parse the annotation. Return None unless it is a record of a known version."""
        if not text or len(text) > MAX_BYTES:
            return None
        try:
            stored = orjson.loads(text)
            record = cls(
                _texts(stored.get("policies", [])),
                {
                    name: (layer, was)
                    for layer, fields in stored.get("changes", {}).items()
                    for name, was in fields.items()
                },
                _texts(stored.get("warnings", [])),
                {origin: _texts(lines) for origin, lines in stored.get("audit", {}).items()},
                stored.get("truncated") is True,
            )
            record._dump()  # it may nest too deep to be written again
        except (ValueError, TypeError, AttributeError):
            return None
        return record if stored.get("version") == VERSION else None

    def add(self, changes: Mapping[Path, Field], warnings: Sequence[str]) -> None:
        """Add this admission's changes. A field that is already listed keeps its first previous value."""
        for path, change in changes.items():
            name = show_field(path)
            if name in self.changes:
                was = self.changes[name][1]
            else:
                was = change.before and hidden_if_env(path, change.before)
            self.changes[name] = (change.claims[-1][0].name, was)
        if warnings:
            self.warnings = list(dict.fromkeys([*self.warnings, *warnings]))

    def written_on(self, manifest: Json) -> Json:
        """Return the pod or job with this record, shortened to the room that its annotations leave."""
        annotations = dig(manifest, APPLIED_PATH[:-1]) or {}
        text = self.write(MAX_ANNOTATION_BYTES - annotation_bytes(annotations | {APPLIED: ""}))
        return manifest if text == annotations.get(APPLIED) else put(manifest, APPLIED_PATH, text)

    def write(self, room: int) -> str | None:
        """Return the record as text, shortened to fit in `room` bytes, or None if it can't fit at all."""
        room = min(room, MAX_BYTES)
        while len(text := self._dump()) > room:
            if not self._shrink():
                return None
        return text.decode()

    def _dump(self) -> bytes:
        by_layer: dict[str, dict[str, Any]] = {}
        for name, (layer, was) in self.changes.items():
            by_layer.setdefault(layer, {})[name] = was
        parts = {
            "version": VERSION,
            "policies": self.policies,
            "changes": by_layer,
            "warnings": self.warnings,
            "audit": self.audit,
            "truncated": self.truncated,
        }
        return orjson.dumps({name: part for name, part in parts.items() if part})

    def _shrink(self) -> bool:
        """Drop long previous values, or else the last quarter of the largest part. False means empty."""
        self.truncated = True
        if long := [n for n, (_, was) in self.changes.items() if len(orjson.dumps(was)) > _MAX_VALUE_BYTES]:
            self.changes |= {name: (self.changes[name][0], TOO_LONG) for name in long}
            return True
        self.audit = {origin: lines for origin, lines in self.audit.items() if lines}
        parts: list[Any] = [self.changes, self.warnings, self.policies, *self.audit.values()]
        largest = max(parts, key=lambda part: len(orjson.dumps(part)))
        count = len(largest)
        for _ in range((count + 3) // 4):
            largest.popitem() if isinstance(largest, dict) else largest.pop()
        return count > 0


def _texts(value: Any) -> list[str]:
    if not isinstance(value, list) or not all(isinstance(entry, str) for entry in value):
        raise TypeError
    return value
