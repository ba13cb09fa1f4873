"""Times `podtailor recommend` over two weeks of pods, on a Prometheus with its default limits.

python -m benchmarks.history_scale [PODS]
"""

import json
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from tests.support.prometheus import GI, Container, Pod, fill, series_of, serving
from tests.support.prometheus_runs import PODTAILOR

PODS = 150_000
TASKS = 2_000
NAMESPACES = 20
SECONDS = 14 * 86_400
# A child's peak includes its parent's at the fork, so a small process starts the command and reports it.
MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, file=sys.stderr)
"""


def pods(count: int) -> Iterator[Pod]:
    """Yield pods that start at an even rate, and last from two to eight minutes. One in 200 is killed."""
    chance, first = random.Random(0), time.time() - SECONDS
    for index in range(count):
        task = chance.randrange(TASKS)
        reason = "OOMKilled" if index % 200 == 0 else "Completed"
        container = Container(peak=chance.uniform(1, 30) * GI, cores=chance.uniform(0.5, 4), reason=reason)
        yield Pod(
            name=f"a{chance.getrandbits(76):019x}-n0-0",
            start=first + (SECONDS - 900) * index / count,
            seconds=chance.uniform(120, 480),
            containers=[container],
            namespace=f"team-{task % NAMESPACES}",
            labels={"task-name": f"flows-task-{task}"},
        )


def measure(url: str, days: int) -> None:
    command = [PODTAILOR, "recommend", f"--prometheus={url}", f"--since={days}d", "--output=json"]
    started = time.perf_counter()
    done = subprocess.run([sys.executable, "-c", MEASURE, *command], capture_output=True, text=True)
    seconds = time.perf_counter() - started
    if done.returncode:
        sys.exit(done.stderr)
    found, mebibytes = json.loads(done.stdout), int(done.stderr.split()[-1]) / 1024
    runs, tasks = found["totals"]["runs"], len(found["tasks"])
    print(
        f"  --since {days:2}d: {runs:7,} runs of {tasks:,} tasks in {seconds:5.1f} s and {mebibytes:.0f} MiB"
    )


def main() -> None:
    count = int(sys.argv[1]) if len(sys.argv) > 1 else PODS
    print(f"recommend over {count:,} pods, scraped every 30 s. Filling Prometheus takes some minutes")
    with tempfile.TemporaryDirectory() as folder:
        fill(Path(folder), (series for pod in pods(count) for series in series_of(pod)))
        with serving(Path(folder)) as url:
            for days in (3, 7, 15):
                measure(url, days)


if __name__ == "__main__":
    main()
