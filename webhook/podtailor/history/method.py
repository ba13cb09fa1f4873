"""The method: from a task's history to its requests and its memory limit."""

from collections.abc import Sequence
from fractions import Fraction
from math import ceil
from typing import NamedTuple

from podtailor.history.runs import Run
from podtailor.policy.spec.profile import Asked

MIB = 2**20
MIN_RUNS = 3
MIN_MEMORY_REQUEST = 256 * MIB
# Scrapes miss short spikes, and inputs grow.
MEMORY_MARGIN = Fraction(11, 10)
# The fewer the runs, the likelier that the next is the largest yet. This, divided by their number, is added.
FEW_RUNS_MARGIN = 2
# On a busy node a task can use no more cpu than it requests. With no margin, each round would lower it again.
CPU_MARGIN = Fraction(21, 20)


class Recommendation(NamedTuple):
    """The sizes of a profile. Where one is None, the task keeps its own."""

    millicores: int | None = None
    memory_request: int | None = None
    memory_limit: int | None = None


def recommend_sizes(asked: Asked, history: Sequence[Run]) -> Recommendation:
    """Return the sizes for a task's next run. `history` is what `history_of` kept."""
    millicores = _cpu_request(asked, history)
    if not asked.memory_bytes:
        return Recommendation(millicores)
    limit = _memory_limit(asked, history)
    request = min(_memory_request(asked, history), limit) if len(history) >= MIN_RUNS else None
    return Recommendation(millicores, request, limit if limit > asked.memory_bytes else None)


def _memory_limit(asked: Asked, history: Sequence[Run]) -> int:
    """Double `asked` until it holds every peak, and is above every limit that killed a run.

    No margin is added. A peak includes page cache, which can fill any limit, so a limit with a margin over
    the peak would rise for ever.
    """
    needed = max((max(run.peak_bytes, (run.killed_at_bytes or 0) + 1) for run in history), default=0)
    limit = asked.memory_bytes
    while limit < needed:
        limit *= 2
    return limit


def _memory_request(asked: Asked, history: Sequence[Run]) -> int:
    largest = max(max(run.peak_bytes, asked.memory_bytes if run.was_killed else 0) for run in history)
    with_margin = largest * (MEMORY_MARGIN + Fraction(FEW_RUNS_MARGIN, len(history)))
    return max(ceil(with_margin / MIB) * MIB, MIN_MEMORY_REQUEST)


def _cpu_request(asked: Asked, history: Sequence[Run]) -> int | None:
    """Cover the mean use, not the largest: a run that wants more borrows what its neighbours leave idle."""
    uses = [run.millicores for run in history if run.millicores is not None]
    if len(uses) < MIN_RUNS or not asked.millicores:
        return None
    return min(max(ceil(sum(uses) * CPU_MARGIN / len(uses)), 1), asked.millicores)
