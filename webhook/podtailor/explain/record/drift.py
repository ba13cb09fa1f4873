"""Finds whether the policies and templates behind a stored pod have changed since its admission."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from enum import StrEnum

from podtailor.explain.record.reader import Applied
from podtailor.kube.tree import Json
from podtailor.policy.catalog.catalog import Catalog
from podtailor.policy.catalog.objects import POD_TEMPLATE, origin_of
from podtailor.policy.catalog.settings import Settings
from podtailor.policy.fragments.layers import LayerId, LayerKind, Origin

FILES = "files"  # In `Present.unread`, this stands for the server's own --config files.

_DIGEST_LENGTH = 8  # A version of this length is a digest, since no generation has so many digits.

Key = tuple[str, str]  # an object's kind and name


class State(StrEnum):
    UNCHANGED = "unchanged"
    CHANGED = "changed"
    REPLACED = "replaced"  # by a newer object of the same name, whose generations start again
    DELETED = "deleted"
    DESELECTED = "deselected"  # the same policy, but the labels of the namespace or the pod have changed
    ADDED = "added"
    UNKNOWN = "unknown"


@dataclass(frozen=True)
class Drift:
    name: str  # `TailorPolicy/sizes`
    state: State
    admitted: str | None  # the generation or digest in the record
    now: str | None


@dataclass
class Present:
    """What applies in one namespace today."""

    namespace: str
    catalog: Catalog
    objects: dict[Key, Json] = field(default_factory=dict)
    unread: set[str] = field(default_factory=set)  # the kinds that could not be read, and FILES

    def add(self, objects: Iterable[Json]) -> None:
        """Add objects. The first of a name counts, so give files first and the shared namespace last."""
        for obj in objects:
            self.catalog.put(obj, pinned=True)
            self.objects.setdefault((obj["kind"], obj["metadata"]["name"]), obj)


def drift_since(record: Applied | None, stored: Json, present: Present) -> list[Drift]:
    """Return the state of each policy and template that applied to a stored pod or job, or applies now."""
    settings = present.catalog.settings_for(present.namespace, stored)
    created = stored["metadata"]["creationTimestamp"]  # Such timestamps are in UTC, so they compare as text.
    layers = dict.fromkeys(change.layer for change in record.changes) if record else {}
    named = [*record.policies, *record.audited] if record else []
    admitted = _versions([*named, *(layer.origin for layer in layers if layer.origin)])
    selecting = _versions([*settings.origins, *(policy.origin for policy in settings.audited)])

    def is_newer(key: Key) -> bool:
        return bool((present.objects[key]["metadata"].get("creationTimestamp") or "") > created)

    def drift_of(key: Key, version: str) -> Drift:
        kind, name, is_digest = key[0], "/".join(key), len(version) == _DIGEST_LENGTH
        # A policy with a digest came from a file. A PodTemplate has one wherever it came from.
        places = {kind} if not is_digest else {FILES, kind} if kind == POD_TEMPLATE else {FILES}
        if (obj := present.objects.get(key)) is None:
            return Drift(name, State.UNKNOWN if places & present.unread else State.DELETED, version, None)
        now = origin_of(obj).version
        if is_newer(key) and not is_digest:
            state = State.REPLACED
        elif now != version:
            state = State.CHANGED
        elif kind != POD_TEMPLATE and key not in selecting and "Namespace" not in present.unread:
            state = State.DESELECTED
        else:
            state = State.UNCHANGED
        return Drift(name, state, version, now)

    drifts = [drift_of(key, version) for key, version in admitted.items()]
    is_complete = record is not None and not record.truncated
    for key, now in _versions([*settings.origins, *_templates_now(layers, settings)]).items():
        if key not in admitted:
            state = State.ADDED if is_complete or is_newer(key) else State.UNKNOWN
            drifts.append(Drift("/".join(key), state, None, now))
    return drifts


def _templates_now(layers: Iterable[LayerId], settings: Settings) -> Iterator[Origin]:
    """Yield the objects that would supply the pod's templates today. A new one may hide the one it used."""
    for layer in layers:
        is_template = layer.kind in (LayerKind.TEMPLATE, LayerKind.OVERRIDE_TEMPLATE)
        if is_template and (template := settings.template(layer.subject)):
            yield template.origin


def _versions(origins: Iterable[Origin]) -> dict[Key, str]:
    return {(origin.kind, origin.name): origin.version for origin in origins}
