"""The runs of a task, and which of them its history keeps."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from podtailor.policy.spec.profile import Asked

DAY_SECONDS = 86_400
# A shorter run is scraped once or twice, so its peak is probably missed.
MIN_SECONDS = 60
MAX_RUNS = 50
# Without this, one wide map of small subtasks would push out every large run.
MAX_RUNS_A_DAY = 20
# After a gap in the metrics, a pod's name is taken for the same run if the gap is at most this long.
MAX_GAP_SECONDS = 6 * 3600


class SizedTask(NamedTuple):
    """A task at one size. Each has its own history, and its own TaskProfile."""

    namespace: str
    project: str
    domain: str
    name: str
    asked: Asked


class Run(NamedTuple):
    """What the primary container of one ended pod used."""

    pod: str
    ended: int  # Unix time
    seconds: int
    peak_bytes: int
    millicores: int | None  # its mean use, if it was scraped twice
    killed_at_bytes: int | None = None  # if it ran out of memory: its limit, or 0 where it had none

    @property
    def was_killed(self) -> bool:
        return self.killed_at_bytes is not None

    @property
    def day(self) -> int:
        return self.ended // DAY_SECONDS


def history_of(runs: Iterable[Run]) -> list[Run]:
    """Return the runs that a task is sized from: the latest day's first, and each day's largest first.

    A run that is given twice counts once, and the order doesn't matter. So a stored history can be merged
    with runs that overlap it.
    """
    counted = _without_repeats(run for run in runs if run.seconds >= MIN_SECONDS or run.was_killed)
    counted.sort(key=lambda run: (run.day, _size(run), run.ended, run.pod), reverse=True)
    history, taken = [], Counter[int]()
    for run in counted:
        taken[run.day] += 1
        if taken[run.day] <= MAX_RUNS_A_DAY:
            history.append(run)
    return history[:MAX_RUNS]


def _size(run: Run) -> tuple[int, bool]:
    """Rank a run by its need for memory. A killed run needed more than it was seen to use."""
    return max(run.peak_bytes, run.killed_at_bytes or 0), run.was_killed


def _without_repeats(runs: Iterable[Run]) -> list[Run]:
    unique: list[Run] = []
    for run in sorted(runs, key=lambda run: (run.pod, run.ended)):
        if (
            unique
            and unique[-1].pod == run.pod
            and run.ended - run.seconds - unique[-1].ended <= MAX_GAP_SECONDS
        ):
            unique[-1] = _combined(unique[-1], run)
        else:
            unique.append(run)
    return unique


def _combined(earlier: Run, later: Run) -> Run:
    """Merge two readings of one run. Either may have missed a part, so the result has the most of each."""
    kills = [run.killed_at_bytes for run in (earlier, later) if run.killed_at_bytes is not None]
    return max(earlier, later, key=lambda run: (run.seconds, run.millicores or 0))._replace(
        ended=later.ended,
        peak_bytes=max(earlier.peak_bytes, later.peak_bytes),
        killed_at_bytes=max(kills, default=None),
    )
