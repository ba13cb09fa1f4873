"""Finds how the decision on a rewound pod differs from what the stored pod got."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from podtailor.engine.decision import Decision
from podtailor.engine.ledger import changes
from podtailor.explain.record.provenance import fields_of, unnumbered
from podtailor.explain.record.reader import read_record
from podtailor.kube.quantity import is_same_amount
from podtailor.kube.tree import Json, Path
from podtailor.policy.fragments.layers import LayerId, LayerKind


class Difference(NamedTuple):
    layer: LayerId
    verb: str
    path: Path


def differences(stored: Json, decision: Decision) -> Iterator[Difference]:
    """Yield the differences. Only fields that podtailor changed, then or now, are compared."""
    record, now = read_record(stored), changes(decision.fields)
    then = {change.path: change.layer for change in record.changes} if record else {}
    old, new = dict(fields_of(stored)), dict(fields_of(decision.pod))
    for path in {**now, **then}:
        value, layer = new.get(unnumbered(path)), now[path].layer.id if path in now else then[path]
        # The API server fills in again a field that podtailor removed for that purpose, such as `priority`.
        is_recomputed = value is None and path in then and path in now and layer.kind is LayerKind.BUILT_IN
        if is_recomputed or _holds(old.get(unnumbered(path)), value, path):
            continue
        if path not in now:
            yield Difference(layer, "no longer changes", path)
        else:
            yield Difference(
                layer, "now removes" if value is None else "changes" if path in then else "now sets", path
            )


def _holds(stored: Any, wanted: Any, path: Path) -> bool:
    """Return whether a stored value equals the wanted one, apart from defaults and spelling."""
    if isinstance(wanted, dict) and isinstance(stored, dict):
        return all(_holds(stored.get(key), part, (*path, key)) for key, part in wanted.items())
    if isinstance(wanted, list) and isinstance(stored, list) and len(wanted) == len(stored):
        return all(_holds(each, part, path) for each, part in zip(stored, wanted, strict=True))
    is_amount = "resources" in path or path[-1] == "sizeLimit"
    return (stored or None) == (wanted or None) or (is_amount and is_same_amount(stored, wanted))
