"""Finds which layer decided each field, from a decision's ledger or from the record on a stored pod."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from podtailor.engine.ledger import Field
from podtailor.engine.wording import hidden_if_env
from podtailor.explain.record.reader import Applied
from podtailor.kube.placement import TERMS_PATH, Placement
from podtailor.kube.schema import CONTAINER_LISTS
from podtailor.kube.tree import Entry, Json, Path, put
from podtailor.policy.annotations.keys import GROWN_FROM, SIZED_FROM
from podtailor.policy.flyte import PREFIX
from podtailor.policy.fragments.layers import LayerId
from podtailor.policy.fragments.merge_rules import Assign, edits_of

# The `podtailor.io/` annotations that podtailor adds. An author's are never shown: they may hold env values.
_NOTES = (GROWN_FROM, SIZED_FROM)


@dataclass(frozen=True)
class Loser:
    layer: LayerId
    value: Any


@dataclass(frozen=True)
class Provenance:
    """One field's value and the layers behind it. An absent value is None, and env values are hidden."""

    path: Path
    value: Any
    previous: Any
    changed: bool
    layer: LayerId
    lost: list[Loser]  # highest layer first


def from_ledger(fields: Mapping[Path, Field]) -> list[Provenance]:
    return [
        Provenance(
            path,
            hidden_if_env(path, field.value),
            hidden_if_env(path, field.before),
            field.value != field.before,
            field.layer.id,
            [
                Loser(layer.id, hidden_if_env(path, value))
                for layer, value in reversed(field.claims)
                if layer is not field.layer
            ],
        )
        for path, field in fields.items()
    ]


def from_record(record: Applied, pod: Json) -> list[Provenance]:
    """Return the recorded fields. A record has only previous values, so new ones are read from the pod."""
    values = dict(fields_of(pod))
    return [
        Provenance(
            path,
            hidden_if_env(path, values.get(unnumbered(path))),
            hidden_if_env(path, previous),
            True,
            layer,
            [],
        )
        for path, layer, previous in record.changes
    ]


def affinity_label(path: Path) -> str | None:
    """Return the node label that this path constrains, or None if it isn't in the required node affinity."""
    return path[-1].key if path[:-1] == TERMS_PATH and isinstance(path[-1], Entry) else None


def unnumbered(path: Path) -> Path:
    """Return the path without the number that the ledger gives a second condition on one node label."""
    return path if (label := affinity_label(path)) is None else (*TERMS_PATH, Entry(label))


def fields_of(pod: Json) -> Iterator[tuple[Path, Any]]:
    """Yield each of the pod's fields and its value, under the path that the ledger would give it."""
    metadata, spec = pod.get("metadata") or {}, dict(put(pod, TERMS_PATH, None)["spec"])
    spec.pop("ephemeralContainers", None)
    for list_name in CONTAINER_LISTS:
        for container in spec.pop(list_name, None) or ():
            where = ("spec", list_name, Entry(container["name"]))
            yield where, {"image": container.get("image")}
            yield from _leaves(container, "Container", where)
    yield from _leaves(spec, "PodSpec", ("spec",))
    for key, condition in Placement.read(pod).conditions().items():
        yield (*TERMS_PATH, Entry(key)), condition
    for part in ("labels", "annotations"):
        for key, value in (metadata.get(part) or {}).items():
            if part == "labels" or key in _NOTES or not key.startswith(PREFIX):
                yield ("metadata", part, key), value


def _leaves(value: Json, kind: str, where: Path) -> Iterator[tuple[Path, Any]]:
    for edit in edits_of(_without_nulls(value), kind, where):
        if isinstance(edit, Assign):
            yield edit.path, edit.value
        else:
            yield from (((*edit.path, Entry(key)), entry) for key, entry in edit.entries.items())


def _without_nulls(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    return {name: _without_nulls(part) for name, part in value.items() if part is not None}
