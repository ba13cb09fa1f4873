"""Orders a container's environment, since `$(NAME)` expands only if NAME comes earlier."""

import re
from collections.abc import Iterable, Iterator
from itertools import pairwise

from podtailor.engine.draft import Draft
from podtailor.engine.plan import Plan
from podtailor.kube.tree import Json

_REFERENCE = re.compile(r"\$\$|\$\(([^()]+)\)")  # `$$` escapes


def order_env(draft: Draft, plan: Plan) -> None:
    for container in plan.containers:
        env, own = draft.current(container).get("env"), container.own.get("env")
        if env and env is not own:
            draft.budget.check()
            draft.reorder(("env",), _ordered(env, own or []), container)


def _ordered(entries: list[Json], own: list[Json]) -> list[Json]:
    """Return the entries with each `$(NAME)` after NAME. Only replaced and new entries move.

    `entries` is the container's `own` list, with some entries replaced in place and new ones appended.
    """
    referring = [place for place, entry in enumerate(entries) if "$(" in (entry.get("value") or "")]
    if not referring:
        return entries
    by_name: dict[str | None, list[int]] = {}
    for place, entry in enumerate(entries):
        by_name.setdefault(entry.get("name"), []).append(place)
    touched = {place for place, entry in enumerate(entries) if place >= len(own) or entry is not own[place]}
    needs = {place: _needs(place, entries[place]["value"], by_name, touched) for place in referring}
    for places in by_name.values():
        for earlier, later in pairwise(places):
            needs.setdefault(later, []).append(earlier)
    if all(needed < place for place in needs for needed in needs[place]):
        return entries
    # A replaced or new entry goes after the last existing one that it needs, directly or not.
    latest: dict[int, int] = {}
    for place in _needs_first(range(len(entries)), needs):
        reached = (latest.get(needed, -1) for needed in needs.get(place, ()))
        latest[place] = max([place if place < len(own) else -1, *reached])
    waiting = sorted(
        range(len(entries)),
        key=lambda place: (max(place, latest[place]), 1) if place in touched else (place, 0),
    )
    # Cutting a cycle must not swap two entries of one name, since the last is the effective one.
    turns = {name: iter(places) for name, places in by_name.items()}
    return [entries[next(turns[entries[place].get("name")])] for place in _needs_first(waiting, needs)]


def _needs(place: int, value: str, by_name: dict[str | None, list[int]], touched: set[int]) -> list[int]:
    """Return the positions of the entries that must come before the one at `place`."""
    defined = [by_name[name] for name in dict.fromkeys(_REFERENCE.findall(value)) if name in by_name]
    if place in touched:
        return [places[-1] for places in defined if places[-1] != place]
    # If the author referred forward from one untouched entry to another, leave it that way.
    return [places[0] for places in defined if places[0] < place or places[0] in touched]


def _needs_first(places: Iterable[int], needs: dict[int, list[int]]) -> Iterator[int]:
    """Yield the positions in order, each after those that it needs. A cycle is cut where it closes."""
    seen: set[int] = set()
    pending = [(-1, iter(places))]
    while pending:
        place, remaining = pending[-1]
        needed = next((other for other in remaining if other not in seen), None)
        if needed is None:
            pending.pop()
            if pending:
                yield place
        else:
            seen.add(needed)
            pending.append((needed, iter(needs.get(needed, ()))))
