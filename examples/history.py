"""Shows what `podtailor recommend` prints, on two weeks of runs that are made up here."""

import random
from collections.abc import Iterator
from typing import NamedTuple

from podtailor.cli.console import say
from podtailor.cli.recommend.text import print_estimates
from podtailor.history.runs import DAY_SECONDS, Run, SizedTask, history_of
from podtailor.history.savings import EndedRun, Reservation, estimate, tally_runs
from podtailor.policy.spec.profile import Asked

GI = 2**30
DAYS = 14


class MadeUpTask(NamedTuple):
    name: str
    cores: int
    memory_gi: int
    used_cores: float
    used_gi: float
    hours: float
    runs_a_day: int


TASKS = (
    MadeUpTask("flows-train", 8, 64, used_cores=2.6, used_gi=14, hours=3, runs_a_day=3),
    MadeUpTask("flows-resize-images", 4, 16, used_cores=3.4, used_gi=6, hours=0.3, runs_a_day=40),
    MadeUpTask("flows-evaluate", 4, 32, used_cores=0.9, used_gi=20, hours=1, runs_a_day=3),
    MadeUpTask("flows-join-labels", 2, 8, used_cores=1.8, used_gi=7.6, hours=0.5, runs_a_day=2),
)


def made_up_runs() -> Iterator[EndedRun]:
    chance = random.Random(0)
    for made_up in TASKS:
        asked = Asked(made_up.cores * 1000, made_up.memory_gi * GI)
        task = SizedTask("vision-production", "vision", "production", made_up.name, asked)
        for index in range(DAYS * made_up.runs_a_day):
            need = int(made_up.used_gi * GI * chance.uniform(0.8, 1.12))
            run = Run(
                pod=f"{made_up.name}-{index}",
                ended=index * DAY_SECONDS // made_up.runs_a_day,
                seconds=int(made_up.hours * 3600),
                peak_bytes=min(need, asked.memory_bytes),
                millicores=int(made_up.used_cores * 1000 * chance.uniform(0.9, 1.1)),
                killed_at_bytes=asked.memory_bytes if need > asked.memory_bytes else None,
            )
            yield EndedRun(task, run, Reservation(*asked))


def show_history() -> None:
    say(("podtailor recommend", "bold"))
    say(("# It sizes each task from its runs in Prometheus. These runs are made up.", "cyan"))
    tallies = tally_runs(made_up_runs())
    estimates = [estimate(task, tally, history_of(tally.recent)) for task, tally in tallies.items()]
    print_estimates(estimates, DAYS * DAY_SECONDS)


if __name__ == "__main__":
    show_history()
