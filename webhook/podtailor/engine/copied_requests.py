"""Lets `--rewind` tell a pod's own requests from those that the API server filled in after admission.

Where a layer adds a limit and the pod has no request, the API server copies the limit to the request, and
no record lists that. So rewinding takes such a request for a copy, unless the record lists it as the pod's.
"""

from collections.abc import Iterator

from podtailor.engine.draft import Draft
from podtailor.engine.ledger import Field, Ledger
from podtailor.engine.record import Record
from podtailor.kube.quantity import is_same_amount
from podtailor.kube.tree import Path, dig, show_field
from podtailor.policy.fragments.layers import POD

POD_LIMITS = ("spec", "resources", "limits")
POD_REQUESTS = ("spec", "resources", "requests")


def on_side(path: Path, side: str) -> Path:
    """Return the path of the same resource's request or limit."""
    return (*path[:-2], side, path[-1])


def is_container_amount(path: Path, side: str) -> bool:
    """Return whether the path leads to one of a container's `requests` or `limits`, as `side` says."""
    return len(path) == 6 and path[4] == side and path[3] == "resources"


def changes_to_record(draft: Draft, earlier: Record) -> Ledger:
    """Return the draft's changes, plus the pod's own requests that would be mistaken for copies."""
    changes = draft.changes()
    for path, field in list(changes.items()):
        if path[-2] == "requests":
            if earlier.changes and is_container_amount(path, "requests") and _is_copy(draft, earlier, path):
                changes[path] = Field(None, field.claims)
        elif path[-2] == "limits" and _first_value(earlier, path, field) is None:
            for request, text in _looking_like_copies(draft, path, field):
                changes.setdefault(request, Field(text, [(POD, text)]))
    return changes


def _first_value(earlier: Record, path: Path, field: Field) -> object:
    """Return the value that the field had before any admission."""
    return earlier.changes.get(show_field(path), ("", field.before))[1] if earlier.changes else field.before


def _looking_like_copies(draft: Draft, path: Path, limit: Field) -> Iterator[tuple[Path, str]]:
    """Yield the pod's own requests that the API server could have filled in from this added limit."""
    if path[:-1] == POD_LIMITS:
        # With any pod-level limit, the API server fills in all of the pod-level requests.
        if not dig(draft.original, POD_LIMITS):
            own = dig(draft.original, POD_REQUESTS) or {}
            yield from (((*POD_REQUESTS, name), text) for name, text in own.items())
    elif is_container_amount(path, "limits"):
        request = draft.fields.get(request_path := on_side(path, "requests"))
        if request and request.value == request.before and is_same_amount(request.before, limit.value):
            yield request_path, request.before


def _is_copy(draft: Draft, earlier: Record, path: Path) -> bool:
    """Return whether the request arrived as the copy of a limit that an earlier admission added."""
    limit = draft.fields.get(limit_path := on_side(path, "limits"))
    if limit is None or _first_value(earlier, limit_path, limit) is not None:
        return False
    return is_same_amount(draft.fields[path].before, limit.before)
