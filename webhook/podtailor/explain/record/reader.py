"""Reads a pod's `podtailor.io/applied` record back into paths, layers and origins.

Nothing else parses a record's text. Anyone can forge a record, so text that can't be parsed is no error: it
is kept whole, and shown as it is.
"""

import re
from dataclasses import dataclass
from typing import Any, NamedTuple

from podtailor.engine.record import Record
from podtailor.kube.schema import STRUCTS
from podtailor.kube.tree import Entry, Json, Path, dig
from podtailor.policy.annotations.keys import APPLIED_PATH
from podtailor.policy.fragments.layers import LayerId, LayerKind, Origin

_ORIGIN = r"(\w+)/([^\s()@]+)@(\w+)"
_WITH_ORIGIN = re.compile(rf"(.+) \({_ORIGIN}\)", re.DOTALL)
_FIELD = re.compile(r"\.(\w+)")
_CONTAINER = re.compile(r"\[([^\]]*)\]")
_ENTRY = re.compile(r"\[(.*?)(?:, (\d+|repeated))?\]", re.DOTALL)
_CONDITION = re.compile(r"(Exists|DoesNotExist)|(In|NotIn|Gt|Lt) \[([-\w., ]*)\]")


class Change(NamedTuple):
    path: Path
    layer: LayerId
    previous: Any


@dataclass(frozen=True)
class Applied:
    """The contents of a record."""

    policies: list[Origin]  # in force
    audited: list[Origin]
    changes: list[Change]
    warnings: list[str]
    audits: dict[str, list[str]]
    truncated: bool


def has_record(pod: Json) -> bool:
    return dig(pod, APPLIED_PATH) is not None


def read_record(pod: Json) -> Applied | None:
    """Return the pod's record, or None if it has none that can be read."""
    if (record := Record.read(dig(pod, APPLIED_PATH))) is None:
        return None
    return Applied(
        list(filter(None, map(read_origin, record.policies))),
        list(filter(None, map(read_origin, record.audit))),
        [Change(read_path(name), read_layer(layer), was) for name, (layer, was) in record.changes.items()],
        record.warnings,
        record.audit,
        record.truncated,
    )


def read_origin(text: str) -> Origin | None:
    found = re.fullmatch(_ORIGIN, text)
    return Origin(*found.groups()) if found else None


def read_layer(text: str) -> LayerId:
    """Parse a layer's name. This is the inverse of `str(LayerId)`."""
    found = _WITH_ORIGIN.fullmatch(text)
    title, origin = (found[1], Origin(*found.groups()[1:])) if found else (text, None)
    for kind in filter(None, LayerKind):
        if (layer := LayerId(kind, title[len(kind) + 1 :], origin)).title == title:
            return layer
    return LayerId(LayerKind.ANNOTATION, title, origin)


def read_condition(key: str, text: str) -> list[Json] | None:
    """Parse the requirements on a node label back from the text that `Placement.conditions` gave.

    Return None if the terms differed on the label, since the text doesn't say which term had which.
    """
    requirements: list[Json] = []
    for words in text.split(" and "):
        if not (found := _CONDITION.fullmatch(words)):
            return None
        values = {"values": found[3].split(", ")} if found[2] else {}
        requirements.append({"key": key, "operator": found[1] or found[2], **values})
    return requirements


def read_path(text: str) -> Path:
    """Parse a path, as the inverse of `show_path`. Text that is no path in a pod becomes a single step.

    Map keys and entries may hold dots and brackets, so the pod's schema says where each step ends.
    """
    steps: list[str] = []
    kind, rest = "PodTemplateSpec", f".{text}"
    while rest:
        if kind.startswith("{}") and rest.startswith("."):
            return (*steps, rest[1:])
        if kind == "[]Container" and (found := _CONTAINER.match(rest)):
            kind = "Container"
            steps.append(Entry(found[1]))
        elif kind.startswith("[]") and (found := _ENTRY.fullmatch(rest)):
            steps.append(Entry(found[1], found[2]))
        elif found := _FIELD.match(rest):
            kind = STRUCTS[kind]["fields"].get(found[1], "any") if kind in STRUCTS else "any"
            steps.append(found[1])
        else:
            return (text,)
        rest = rest[found.end() :]
    return tuple(steps)
