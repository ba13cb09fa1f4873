"""Describes a mistake in something that a user wrote, and suggests what was meant."""

import difflib
import heapq
from collections.abc import Iterable
from enum import StrEnum
from typing import NamedTuple

from podtailor.kube.tree import Location, show_path

# More problems would bury the first ones, and each costs a search for the nearest known name.
MAX_PROBLEMS = 50

# difflib takes up to a millisecond for one name. Of more names, it gets those that a cheap score ranks first.
_MAX_COMPARED = 64


class Reason(StrEnum):
    """The kind of a problem. The set is closed, because it is a metric label."""

    ACCELERATOR = "accelerator"
    ANNOTATION = "annotation"
    CONTAINER = "container"
    GUARDRAIL = "guardrail"
    INVALID = "invalid"
    PLACEMENT = "placement"
    PROTECTED = "protected"
    RESOURCES = "resources"
    RULES = "rules"
    TEMPLATE = "template"

    # These are not the author's fault.
    CRASH = "crash"
    OVERLOAD = "overload"
    POLICY = "policy"
    READ = "read"


class Problem(NamedTuple):
    path: Location
    message: str
    source: str = ""  # the annotation, layer or policy that it is in
    reason: Reason = Reason.INVALID

    def __str__(self) -> str:
        return ": ".join(filter(None, (self.source, show_path(self.path), self.message)))

    def under(self, *parents: str | int) -> "Problem":
        return self._replace(path=(*parents, *self.path))


class InputError(Exception):
    """Input that can't be used. The message is shown to the user as it is."""


class Invalid(InputError, ValueError):
    """Every problem found in one piece of input."""

    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = tuple(problems)
        super().__init__("; ".join(map(str, self.problems)))


def raise_if_any(errors: Iterable[object]) -> None:
    """Raise InputError with one line for each error, unless there is none."""
    if lines := "\n".join(map(str, errors)):
        raise InputError(lines)


def nearest(name: str, known: Iterable[str], cutoff: float = 0.6) -> str | None:
    """Return the known name that is most like `name`, if any is alike enough."""
    wanted, by_lower_case = name[:64].lower(), {candidate.lower(): candidate for candidate in known}
    candidates = list(by_lower_case)
    if len(candidates) > _MAX_COMPARED:
        pairs = {wanted[at : at + 2] for at in range(len(wanted) - 1)}

        def likeness(candidate: str) -> tuple[int, int]:
            return sum(map(candidate.__contains__, pairs)), -abs(len(candidate) - len(wanted))

        candidates = heapq.nlargest(_MAX_COMPARED, candidates, key=likeness)
    matches = difflib.get_close_matches(wanted, candidates, n=1, cutoff=cutoff)
    return by_lower_case[matches[0]] if matches else None


def listing(names: Iterable[str], limit: int = 30) -> str:
    names = sorted(names)
    more = f" and {len(names) - limit} more" if len(names) > limit else ""
    return (", ".join(names[:limit]) or "none") + more


def suggest(name: str, known: Iterable[str]) -> str:
    known = list(known)
    match = nearest(name, known)
    return f"did you mean {match}?" if match else f"use one of {listing(known)}"
