"""The ways in which VPA and KRR size a container, written from their documentation, with their defaults.

Both are given each run's true peak and mean cpu, however short the run. They read samples, so a run's cpu
counts for as long as the run lasted.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from math import floor, log
from typing import NamedTuple

from tests.support.prometheus_runs import Work

DAY = 86_400
MARGIN = 1.15


class Size(NamedTuple):
    cores: float
    memory_request: float
    memory_limit: float


Runs = Sequence[tuple[float, Work]]  # each with the time at which it started


def vpa(runs: Runs) -> Size:
    """Take the 90th percentile of decaying histograms, plus 15 %. The limit keeps its ratio to the request.

    Each run adds its peak to one histogram, and its cpu to another. A sample's weight halves in a day.
    """
    latest = max(start for start, _ in runs)
    weights = [(work, 2 ** ((start - latest) / DAY)) for start, work in runs]
    memory = _percentile(0.9, ((_bucket_end(work.peak, 1e7), weight) for work, weight in weights))
    cores = _percentile(
        0.9, ((_bucket_end(work.cores, 0.01), weight * work.seconds) for work, weight in weights)
    )
    memory = max(memory * MARGIN, 250 * 2**20)
    return Size(max(cores * MARGIN, 0.025), memory, memory)


def krr(runs: Runs) -> Size:
    """Take the largest peak plus 15 % as request and limit, and the 95th percentile of cpu."""
    memory = max(max(work.peak for _, work in runs) * MARGIN, 100 * 2**20)
    return Size(
        max(_percentile(0.95, ((work.cores, work.seconds) for _, work in runs)), 0.01), memory, memory
    )


def _bucket_end(value: float, first_width: float) -> float:
    """Round up to the end of one of VPA's buckets, each of which is 5 % wider than the one before."""
    index = floor(log(value * 0.05 / first_width + 1, 1.05))
    return first_width * (1.05 ** (index + 1) - 1) / 0.05


def _percentile(share: float, weighted: Iterable[tuple[float, float]]) -> float:
    weights: defaultdict[float, float] = defaultdict(float)
    for value, weight in weighted:
        weights[value] += weight
    remaining = share * sum(weights.values())
    for value in sorted(weights):
        remaining -= weights[value]
        if remaining <= 0:
            return value
    return max(weights)
