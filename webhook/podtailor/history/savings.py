"""Adds up what each task reserved and used, and estimates what it would reserve with its profile."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from podtailor.history.method import Recommendation, recommend_sizes
from podtailor.history.runs import MAX_RUNS, Run, SizedTask, history_of
from podtailor.policy.spec.profile import MAX_REDUCTION, Asked

_GIB_HOUR = 2**30 * 3600
_CORE_HOUR = 1000 * 3600
# A general-purpose node has this much memory for each core.
_GIB_PER_CORE = 4


class Reservation(NamedTuple):
    """What a run's primary container was given."""

    millicores: int
    memory_bytes: int
    has_memory_limit: bool = True
    has_gpu: bool = False
    may_be_sized: bool = False  # a rule with `sizeFromHistory` matched its pod


class EndedRun(NamedTuple):
    task: SizedTask
    run: Run
    reservation: Reservation


class Hours(NamedTuple):
    """One resource over time, in GiB-hours or core-hours."""

    reserved: float = 0
    used: float = 0  # for memory, as if each run had held its peak throughout
    with_profile: float = 0

    @property
    def saved(self) -> float:
        """What the profile would save. It is negative where the profile would add."""
        return self.reserved - self.with_profile


def total(hours: Iterable[Hours]) -> Hours:
    return Hours(*map(sum, zip(*hours, strict=True)))


@dataclass(slots=True)
class TaskTally:
    """The sums of one task's runs. Its memory doesn't grow with their number."""

    runs: int = 0
    kills: int = 0
    byte_seconds: int = 0
    millicore_seconds: int = 0
    seconds: Counter[Reservation] = field(default_factory=Counter)
    recent: list[Run] = field(default_factory=list)  # `history_of` picks from these

    def add(self, run: Run, reservation: Reservation) -> None:
        self.runs += 1
        self.kills += run.was_killed
        self.byte_seconds += run.peak_bytes * run.seconds
        self.millicore_seconds += (run.millicores or 0) * run.seconds
        self.seconds[reservation] += run.seconds
        self.recent.append(run)
        if len(self.recent) >= 2 * MAX_RUNS:
            self.recent = history_of(self.recent)


def tally_runs(ended: Iterable[EndedRun]) -> dict[SizedTask, TaskTally]:
    tallies: dict[SizedTask, TaskTally] = {}
    for task, run, reservation in ended:
        if task not in tallies:
            tallies[task] = TaskTally()
        tallies[task].add(run, reservation)
    return tallies


class Estimate(NamedTuple):
    """What a task's profile would have changed, had the runs that were read been sized by it."""

    task: SizedTask
    runs: int  # all that were read, short ones too
    kills: int
    history: list[Run]
    sizes: Recommendation
    usual: Reservation  # what the task was given for most of its time
    granted: Reservation  # what the webhook would make of `usual`
    memory: Hours
    cpu: Hours
    mean_millicores: float

    @property
    def gain(self) -> float:
        """What would be saved, as one figure to rank by."""
        return self.memory.saved + _GIB_PER_CORE * self.cpu.saved

    @property
    def needs_more(self) -> bool:
        return bool(
            self.kills or self.sizes.memory_limit or self.granted.memory_bytes > self.usual.memory_bytes
        )


def by_gain(estimates: Iterable[Estimate]) -> list[Estimate]:
    return sorted(estimates, key=lambda each: (-each.gain, each.task))


def estimate(task: SizedTask, tally: TaskTally, history: list[Run]) -> Estimate:
    sizes = recommend_sizes(task.asked, history)
    before = tally.seconds.items()
    after = [(_granted(task.asked, sizes, reservation), seconds) for reservation, seconds in before]
    memory = Hours(
        reserved=sum(each.memory_bytes * seconds for each, seconds in before) / _GIB_HOUR,
        used=tally.byte_seconds / _GIB_HOUR,
        with_profile=sum(each.memory_bytes * seconds for each, seconds in after) / _GIB_HOUR,
    )
    cpu = Hours(
        reserved=sum(each.millicores * seconds for each, seconds in before) / _CORE_HOUR,
        used=tally.millicore_seconds / _CORE_HOUR,
        with_profile=sum(each.millicores * seconds for each, seconds in after) / _CORE_HOUR,
    )
    [(usual, _)] = tally.seconds.most_common(1)
    granted = _granted(task.asked, sizes, usual)
    mean = tally.millicore_seconds / (tally.seconds.total() or 1)
    return Estimate(task, tally.runs, tally.kills, history, sizes, usual, granted, memory, cpu, mean)


def _granted(asked: Asked, sizes: Recommendation, own: Reservation) -> Reservation:
    """Predict the requests that the webhook would give a first attempt, under a rule with no caps."""
    ceiling = (own.has_memory_limit and sizes.memory_limit) or asked.memory_bytes
    # Neither a pod with a GPU is lowered, nor a retry, which shows by having grown past the ceiling.
    may_lower = not own.has_gpu and own.memory_bytes <= ceiling

    def least(request: int, asked_for: int) -> int:
        # A request that history has lowered already is not divided again.
        unsized = asked_for if own.may_be_sized else request
        return min(request, unsized // MAX_REDUCTION) if may_lower else request

    millicores = min(sizes.millicores or own.millicores, own.millicores)
    memory = min(sizes.memory_request or own.memory_bytes, ceiling)
    return own._replace(
        millicores=max(millicores, least(own.millicores, asked.millicores)),
        memory_bytes=max(memory, least(own.memory_bytes, asked.memory_bytes)),
    )
