"""Replays traces of real workflows through Prometheus, `podtailor recommend` and the engine.

    python -m benchmarks.history FOLDER

FOLDER holds a CSV file for each workflow, with a row for each task that ran, and the columns in COLUMNS.
`cpu_used` is the mean in cores, and `sample` is a number for the task's input. The rows with an even `sample`
are a first run, whose profiles size the rest, and then the two halves swap.
"""

import csv
import re
import sys
import tempfile
import time
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator
from math import ceil
from pathlib import Path
from statistics import mean
from typing import NamedTuple

from benchmarks.history_methods import DAY, Runs, Size, krr, vpa
from podtailor.policy.catalog.catalog import Catalog
from tests.support.prometheus import GI, prometheus_with
from tests.support.prometheus_runs import Work, catalog_with, recommended_profiles, run_attempt

COLUMNS = (
    "submit_s",
    "wait_s",
    "runtime_s",
    "peak_bytes",
    "requested_bytes",
    "cpu_used",
    "requested_cpu",
    "sample",
)
RULE = {"sizeFromHistory": {"memory": {"max": "1Ti"}, "cpu": {}}}
NODE_CORES, NODE_MEMORY = 32, 120 * GI


class Replay(NamedTuple):
    """A first run, and the second run that is sized from it. Each replay has a namespace of its own."""

    trace: str
    first: Runs
    second: list[Work]


class Outcome(NamedTuple):
    memory: float  # reserved, in byte-seconds
    nodes: float  # in node-seconds
    busy_nodes: float  # the same, if no task ever got more cpu than its request, and so ran for longer
    killed: int
    above_request: int
    tasks: int


def read_replays(file: Path, number: int) -> Iterator[Replay]:
    with file.open(encoding="utf-8-sig", newline="") as text:
        rows = list(csv.DictReader(text))
    try:
        figures = [(row["task"], {column: float(row[column]) for column in COLUMNS}) for row in rows]
    except (KeyError, TypeError, ValueError) as error:
        sys.exit(f"{file} needs the column task, and a number in each of {', '.join(COLUMNS)}: {error!r}")
    for parity in (0, 1):
        replay = Replay(file.stem, first := [], [])
        for task, row in figures:
            typed = {
                "cpu": f"{round(row['requested_cpu'] * 1000)}m",
                "memory": str(int(row["requested_bytes"])),
            }
            label = f"{re.sub('[^a-z0-9]', '', task.lower())[-50:]}{zlib.crc32(task.encode()):08x}"
            resources = {"requests": typed, "limits": typed}
            work = Work(
                f"trace-{number}-{parity}",
                label,
                resources,
                row["peak_bytes"],
                row["cpu_used"],
                row["runtime_s"],
            )
            if row["sample"] % 2 == parity:
                first.append((row["submit_s"] + row["wait_s"], work))
            else:
                replay.second.append(work)
        yield replay


def learn(replays: list[Replay]) -> Catalog:
    """Run every first run into Prometheus, and return a catalog with the profiles that come of it."""
    runs = [run for replay in replays for run in replay.first]
    days = ceil(max(start + work.seconds for start, work in runs) / DAY) + 1
    midnight = (time.time() // DAY - days) * DAY
    before = catalog_with(RULE)
    pods = (
        run_attempt(before, work, f"run{index}", midnight + start) for index, (start, work) in enumerate(runs)
    )
    with tempfile.TemporaryDirectory() as folder, prometheus_with(Path(folder), pods) as url:
        return catalog_with(RULE, recommended_profiles(url, f"{days + 2}d"))


def sized_by(catalog: Catalog) -> Callable[[Replay], list[Size]]:
    def size(work: Work) -> Size:
        [container] = run_attempt(catalog, work, "second", 0).containers
        return Size(container.requests["cpu"], container.requests["memory"], container.limits["memory"])

    return lambda replay: list(map(size, replay.second))


def sized_with(method: Callable[[Runs], Size]) -> Callable[[Replay], list[Size]]:
    def sizes(replay: Replay) -> list[Size]:
        by_task = defaultdict(list)
        for start, work in replay.first:
            by_task[work.task].append((start, work))
        learnt = {task: method(runs) for task, runs in by_task.items()}
        return [learnt.get(work.task) or as_typed(work) for work in replay.second]

    return sizes


def as_typed(work: Work) -> Size:
    typed = work.resources["limits"]
    return Size(int(typed["cpu"].removesuffix("m")) / 1000, int(typed["memory"]), int(typed["memory"]))


def share_of_node(size: Size) -> float:
    return max(size.cores / NODE_CORES, size.memory_request / NODE_MEMORY)


def slowdown(work: Work, size: Size) -> float:
    """Return how much longer the task runs on only its request. The typed limit always held it back."""
    return max(min(work.cores, as_typed(work).cores) / size.cores, 1)


def outcome(replays: list[Replay], sizes_of: Callable[[Replay], list[Size]]) -> Outcome:
    """Add up the second runs."""
    sized = [pair for replay in replays for pair in zip(replay.second, sizes_of(replay), strict=True)]
    return Outcome(
        memory=sum(size.memory_request * work.seconds for work, size in sized),
        nodes=sum(share_of_node(size) * work.seconds for work, size in sized),
        busy_nodes=sum(share_of_node(size) * work.seconds * slowdown(work, size) for work, size in sized),
        killed=sum(work.peak > size.memory_limit for work, size in sized),
        above_request=sum(work.peak > size.memory_request for work, size in sized),
        tasks=len(sized),
    )


def main() -> None:
    files = sorted(Path(sys.argv[1]).glob("*.csv")) if len(sys.argv) == 2 else []
    if not files:
        sys.exit(__doc__)
    traces = {file.stem: list(read_replays(file, number)) for number, file in enumerate(files)}
    methods = {
        "as typed": lambda replay: list(map(as_typed, replay.second)),
        "VPA": sized_with(vpa),
        "KRR": sized_with(krr),
        "podtailor": sized_by(learn([replay for replays in traces.values() for replay in replays])),
    }
    outcomes = {
        name: [outcome(replays, method) for replays in traces.values()] for name, method in methods.items()
    }
    typed = outcomes["as typed"]
    print(f"The second run of {sum(each.tasks for each in typed):,} tasks, against the sizes that were typed")
    print(f"  {'':24}{'memory':>8}{'node-hours':>12}{'if busy':>9}{'killed':>8}{'above request':>15}")
    for name, found in outcomes.items():
        show(name, found, typed)
        if name == "podtailor":
            for trace, each, base in zip(traces, found, typed, strict=True):
                show(f"  {trace}", [each], [base])


def show(name: str, found: list[Outcome], typed: list[Outcome]) -> None:
    """Print one row. Its ratios are means over the traces, so that the largest trace doesn't decide them."""
    memory = mean(each.memory / base.memory for each, base in zip(found, typed, strict=True))
    nodes = mean(each.nodes / base.nodes for each, base in zip(found, typed, strict=True))
    busy = mean(each.busy_nodes / base.busy_nodes for each, base in zip(found, typed, strict=True))
    killed = sum(each.killed for each in found)
    above = sum(each.above_request for each in found) / sum(each.tasks for each in found)
    print(f"  {name:24}{memory:8.3f}{nodes:12.3f}{busy:9.3f}{killed:8}{above:15.2%}")


if __name__ == "__main__":
    main()
