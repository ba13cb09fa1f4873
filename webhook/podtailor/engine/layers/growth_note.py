"""The annotation `podtailor.io/grown-from`: the primary's amounts before growth. Anyone can forge it."""

from collections.abc import Collection

import orjson

from podtailor.engine.containers import Container
from podtailor.engine.draft import Draft
from podtailor.kube.quantity import Quantity, QuantityError, parse_quantity
from podtailor.kube.resources import SIDES, amounts
from podtailor.policy.annotations.keys import GROWN_FROM, GROWN_FROM_PATH
from podtailor.policy.fragments.merge_rules import Assign

Amounts = dict[str, dict[str, Quantity]]  # side → resource → amount

_MAX_LENGTH = 1024  # six quantities of 64 characters, and their keys


def note_edit(before: Amounts) -> Assign:
    """Return the edit that writes the note, such as `{"memory":{"limits":"60Gi","requests":"50Gi"}}`."""
    note: dict[str, dict[str, str]] = {}
    for side, listed in before.items():
        for name, amount in listed.items():
            note.setdefault(name, {})[side] = amount.text
    text = orjson.dumps(note, option=orjson.OPT_SORT_KEYS).decode()
    return Assign(GROWN_FROM_PATH, "any", text)


def read_note(draft: Draft, primary: Container, names: Collection[str]) -> Amounts:
    """Return the noted amounts of these resources. One above the primary's own is forged, and left out."""
    text = draft.annotations.get(GROWN_FROM, "")
    try:
        note = orjson.loads(text) if 0 < len(text) <= _MAX_LENGTH else {}
        written = [
            (side, name, parse_quantity(note[name][side]))
            for name in names
            for side in SIDES
            if side in note.get(name, ())
        ]
    except (orjson.JSONDecodeError, QuantityError, TypeError, AttributeError):
        return {}
    noted: Amounts = {}
    for side, name, amount in written:
        if 0 < amount.milli <= amounts(primary.own, side)[name]:
            noted.setdefault(side, {})[name] = amount
    return noted


def copied_requests(noted: Amounts, primary: Container) -> dict[str, Quantity]:
    """Return the requests that are only the API server's copies of grown limits, as they would have been."""
    requests = amounts(primary.own, "requests")
    return {
        name: limit
        for name, limit in noted.get("limits", {}).items()
        if name not in noted.get("requests", ()) and requests[name] > limit.milli
    }
