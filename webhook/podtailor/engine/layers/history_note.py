"""The annotation `podtailor.io/sized-from`: what `sizeFromHistory` changed, and on what evidence.

A second admission starts again from the amounts before sizing, and `explain` quotes the evidence. Anyone
can forge the note, but it only stands in for the pod's own amounts, so `enforce` and the caps still apply.
"""

from collections.abc import Mapping
from typing import NamedTuple

import orjson

from podtailor.kube.quantity import Quantity, parse_quantity
from podtailor.kube.resources import SIDES
from podtailor.kube.tree import Json
from podtailor.policy.spec.profile import rounded_memory

RESOURCES = ("cpu", "memory")

_MAX_LENGTH = 2048  # nine quantities of 64 characters, a profile's name, and their keys


class SizingNote(NamedTuple):
    amounts: Mapping[tuple[str, str], tuple[Quantity, Quantity]]  # (resource, side) → before and after
    profile: str
    runs: int  # 0 for a profile that was written by hand
    largest_peak: Quantity | None

    @property
    def evidence(self) -> str:
        """Words such as `from 37 runs; the largest used 15.6Gi`."""
        if not self.runs:
            return "from a profile that lists no runs"
        peak = self.largest_peak and f"; the largest used {rounded_memory(self.largest_peak.milli / 1000)}"
        return f"from {self.runs:,} run{'s' * (self.runs != 1)}{peak or ''}"

    def write(self) -> str:
        """Return text such as `{"memory":{"requests":["64Gi","18Gi"]},"profile":"train","runs":37}`."""
        note: Json = {"profile": self.profile, "runs": self.runs}
        if self.largest_peak:
            note["largestPeak"] = self.largest_peak.text
        for (name, side), (before, after) in self.amounts.items():
            note.setdefault(name, {})[side] = [before.text, after.text]
        return orjson.dumps(note, option=orjson.OPT_SORT_KEYS).decode()


def read_note(text: str | None) -> SizingNote | None:
    """Read the annotation's value. Return None if there is none, or it is malformed."""
    if not text or len(text) > _MAX_LENGTH:
        return None
    try:
        note = orjson.loads(text)
        amounts = {
            (name, side): _pair(note[name][side])
            for name in RESOURCES
            for side in SIDES
            if side in note.get(name, ())
        }
        peak = parse_quantity(note["largestPeak"]) if "largestPeak" in note else None
        return SizingNote(amounts, str(note["profile"]), int(note["runs"]), peak)
    except (ValueError, TypeError, AttributeError, KeyError):
        return None


def _pair(written: list[str]) -> tuple[Quantity, Quantity]:
    before, after = map(parse_quantity, written)
    if before.milli < 0:
        raise ValueError("a negative amount")
    return before, after
