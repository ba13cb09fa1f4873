"""Matches globs as `fnmatch.fnmatchcase` does, in one pass over the glob.

fnmatch compiles each glob to a regular expression, which can take a second and can't be interrupted. A
worker process is no way out: a tenant's `projects` and `domains` are matched on the event loop, to find out
which policies a review needs.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import accumulate
from operator import or_
from string import ascii_letters, digits
from typing import Generic, TypeVar

T = TypeVar("T")

_MAX_CACHED_LENGTH = 1024  # the longest task name
_ranges_of = re.compile(r"(.)(?:-(.))?", re.DOTALL).findall
_WILDCARD = re.compile(r"[*?\[\]]")
_ONE_CHARACTER = re.compile(r"\?|\[!?.[^\]]{0,255}\]")
_LABEL_CHARACTERS = f"{ascii_letters}{digits}-_."


def matches(name: str, glob: str) -> bool:
    return matches_any(name, (glob,))


def matches_any(name: str, globs: Iterable[str]) -> bool:
    index = None
    for glob in globs:
        if "[" in glob or "?" in glob:
            index = index or (_cached_index if len(name) <= _MAX_CACHED_LENGTH else _Index)(name)
            if _matches_by_index(index, glob):
                return True
        elif _matches_stars(name, glob) if "*" in glob else name == glob:
            return True
    return False


def _matches_stars(name: str, glob: str) -> bool:
    first, *middle, last = glob.split("*")
    start, end = len(first), len(name) - len(last)
    if start > end or not name.startswith(first) or not name.endswith(last):
        return False
    for part in middle:
        if (found := name.find(part, start, end)) < 0:
            return False
        start = found + len(part)
    return True


class _Index:
    """The positions of each character in a name. A set of positions is held as the bits of an integer."""

    def __init__(self, name: str) -> None:
        positions: dict[str, int] = {}
        for position, character in enumerate(name):
            positions[character] = positions.get(character, 0) | 1 << position
        self.length = len(name)
        self._characters = sorted(positions)
        self._before = list(accumulate(map(positions.pop, self._characters), or_, initial=0))

    def between(self, low: str, high: str) -> int:
        """Return the positions of the characters from `low` to `high`."""
        up_to = self._before[bisect_right(self._characters, high)]
        return up_to & ~self._before[bisect_left(self._characters, low)]

    def in_class(self, members: str) -> int:
        """Return the positions that `[members]` matches."""
        found = 0
        for low, high in _ranges_of(members.removeprefix("!")):
            found |= self.between(low, high or low)
        return ~found if members[0] == "!" else found


_cached_index = lru_cache(maxsize=16)(_Index)


def _matches_by_index(name: _Index, glob: str) -> bool:
    """Match with the shift-and algorithm, which follows every possible match at once and never backtracks."""
    everywhere, last_bracket = (2 << name.length) - 1, glob.rfind("]")
    reached, at = 1, 0  # bit n: the glob so far matches the name's first n characters
    while reached and at < len(glob):
        character, at = glob[at], at + 1
        # A class holds at least one member, which may be `]`.
        if character == "[" and (earliest_end := at + 1 + glob.startswith("!", at)) <= last_bracket:
            end = glob.index("]", earliest_end)
            reached, at = (reached & name.in_class(glob[at:end])) << 1, end + 1
        elif character == "*":
            reached |= -reached  # every position from the lowest on
        elif character == "?":
            reached <<= 1
        else:
            reached = (reached & name.between(character, character)) << 1
        reached &= everywhere
    return bool(reached >> name.length)


def example_of(glob: str) -> str:
    """Return a short name that the glob matches, unless it has a class that no label value can match."""

    def one_character(wildcard: re.Match[str]) -> str:
        return next((c for c in _LABEL_CHARACTERS if matches(c, wildcard[0])), "")

    return _ONE_CHARACTER.sub(one_character, glob).replace("*", "")


def lookup_cost(glob: str) -> int:
    """Return 1, plus the number of characters from the glob's first wildcard to its last."""
    start, end = _literal_ends(glob)
    return 1 + max(len(glob) - len(start) - len(end), 0)


def _literal_ends(glob: str) -> tuple[str, str]:
    """Return the text before the first wildcard, and the text after the last."""
    parts = _WILDCARD.split(glob)
    return parts[0], parts[-1]


class GlobIndex(Generic[T]):
    """Finds the values whose globs match a name, without trying every glob.

    Each glob is filed under its literal start or its literal end, whichever is longer.
    """

    def __init__(self, entries: Iterable[tuple[str, T]]) -> None:
        self._names: dict[str, list[T]] = {}
        # A cut of the name, as a slice's bounds → the text there → glob → values
        self._globs: dict[tuple[int, int | None], dict[str, dict[str, list[T]]]] = {}
        for glob, value in entries:
            start, end = _literal_ends(glob)
            if start == glob:
                self._names.setdefault(glob, []).append(value)
            else:
                cut, text = ((-len(end), None), end) if len(end) > len(start) else ((0, len(start)), start)
                self._globs.setdefault(cut, {}).setdefault(text, {}).setdefault(glob, []).append(value)

    def find(self, name: str) -> Iterator[T]:
        yield from self._names.get(name, ())
        for (low, high), by_text in self._globs.items():
            for glob, values in by_text.get(name[low:high], {}).items():
                if matches(name, glob):
                    yield from values
