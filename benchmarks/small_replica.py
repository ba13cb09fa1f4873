"""On a replica with a quarter of a core, ordinary pods are never shed, however busy others keep it."""

import multiprocessing
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager

import orjson
import psutil

from benchmarks.contestants import NAMESPACE, wait_for_workers
from benchmarks.heavy_tenants import Tenant, asking
from benchmarks.load import Target
from benchmarks.tenants import flood
from benchmarks.workload import ray_job, review, tailor_policy
from tests.support.server import Server

# As the kernel enforces a container's limit of 250m.
PERIOD_SECONDS, SHARE = 0.1, 0.25
PODS = 32
FLOOD_SECONDS = 10

LADDER = orjson.dumps(
    [{"memory": f"{2**step}Gi", "override-template": "large"} for step in range(3)]
).decode()
LADDERS = [asking(seed, **{"on-retry": LADDER}) for seed in range(PODS)]
PLAIN = [asking(seed) for seed in range(PODS)]
MAP_TASK = Tenant("a map task", PLAIN, seconds=FLOOD_SECONDS)
RAY_JOBS = Tenant("large RayJobs", [ray_job(*map(asking, range(64)))], connections=12, seconds=FLOOD_SECONDS)

# The pods that are timed, what keeps the replica busy meanwhile, and in which namespaces.
ROWS = {
    "ladders, beside two namespaces' map tasks": (LADDERS, MAP_TASK, ["a", "b"]),
    "plain pods, beside three's large RayJobs": (PLAIN, RAY_JOBS, ["a", "b", "c"]),
    "plain pods, beside their own namespace's": (PLAIN, RAY_JOBS, [NAMESPACE]),  # as on Flyte 2
}

_ROW = "  {:<44}{:>8}{:>8}{:>8}  {}"


@contextmanager
def throttled(pid: int) -> Iterator[None]:
    """Keep a replica and its workers on one core, and let them run for only a share of each period."""
    replica, stop = psutil.Process(pid), threading.Event()
    processes = [replica, *replica.children()]
    for process in processes:
        process.cpu_affinity(process.cpu_affinity()[:1])

    def throttle() -> None:
        while not stop.is_set():
            for act, share in ((psutil.Process.suspend, 1 - SHARE), (psutil.Process.resume, SHARE)):
                for process in processes:
                    act(process)
                time.sleep(PERIOD_SECONDS * share)

    thread = threading.Thread(target=throttle)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()
    if not all(process.is_running() for process in processes):
        raise SystemExit("a worker was replaced, and so escaped the throttle")


def try_row(processes: ProcessPoolExecutor, row: str) -> None:
    """Send the pods all at once, again and again. `Target` ends the run if one is refused."""
    pods, others, namespaces = ROWS[row]
    with Server([tailor_policy(name) for name in {NAMESPACE, *namespaces}]) as server:
        wait_for_workers(server)
        target = Target(server.port, [("/mutate?timeout=10s", review(pod, NAMESPACE)) for pod in pods])
        replica = psutil.Process(server.process.pid)
        before = sum(replica.cpu_times()[:2])
        target.load(10 * PODS, PODS)
        work = (sum(replica.cpu_times()[:2]) - before) / 10 / SHARE
        with throttled(server.process.pid):
            alone = max(target.load(PODS, PODS).seconds for _ in range(5))
            flooding, beside = processes.submit(flood, server.port, others, namespaces), []
            while not flooding.done():
                beside.append(target.load(PODS, PODS).seconds)
    endings = ", ".join(f"{count} {ending}" for ending, count in flooding.result().items())
    print(
        _ROW.format(row, *(f"{seconds:.2f}" for seconds in (work, alone, max(beside))), endings), flush=True
    )


def main() -> None:
    print(f"Seconds for {PODS} pods sent together, on a quarter of a core. A 429 for one ends the run.")
    print("`work` is their CPU time at that share; `alone` and `beside` are the longest waits.")
    print(_ROW.format("", "work", "alone", "beside", "The other reviews"))
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as processes:
        for row in ROWS:
            try_row(processes, row)


if __name__ == "__main__":
    main()
