"""`make bench`: podtailor against a fixed patch, a CEL policy and no mutation at all."""

import argparse
import os
import platform
import statistics
from collections.abc import Mapping, Sequence

import orjson
import psutil

from benchmarks.contestants import NAMESPACE, Arena, arena, creating, crowded_plane, direct, live_replica
from benchmarks.load import Result, Target
from benchmarks.workload import GPU, flyte_pod, ray_job, review

NAMESPACES = 5_000
BURST = 5_000
ADMISSIONS = 100_000
CREATES = 1_000

Rounds = dict[str, list[Result]]


def in_turn(names: list[str], turn: int) -> list[str]:
    """Each round runs every contestant, starting one further on, so that drift falls on all alike."""
    return names[turn % len(names) :] + names[: turn % len(names)]


def alternate(targets: Mapping[str, Target], count: int, rounds: int) -> Rounds:
    names = list(targets)
    results: Rounds = {name: [] for name in names}
    for target in targets.values():
        target.load(count)  # warms up
    for turn in range(rounds):
        for name in in_turn(names, turn):
            results[name].append(targets[name].load(count))
    return results


def spread(values: Sequence[float], digits: int = 0) -> str:
    median, least, most = (f"{pick(values):,.{digits}f}" for pick in (statistics.median, min, max))
    return f"{median} ({least} to {most})" if len(values) > 1 else median


def show(label: str, figure: str) -> None:
    print(f"  {label:<42}{figure}", flush=True)


def show_rates(results: Rounds) -> None:
    for name, rounds in results.items():
        show(name, spread([result.rate for result in rounds]))


def ratios(ours: Sequence[float], theirs: Sequence[float]) -> list[float]:
    return [a / b for a, b in zip(ours, theirs, strict=True)]


def show_goal(label: str, values: Sequence[float], reach: float, aim: float) -> None:
    """More is better if the aim is above what must be reached."""
    sign, median = (1 if aim > reach else -1), statistics.median(values)
    verdict = (
        "aim met" if sign * median >= sign * aim else "reached" if sign * median >= sign * reach else "MISSED"
    )
    show(label, f"{spread(values, 2)}  {verdict} (reach {reach}, aim {aim})")


def rate_ratios(results: Rounds, ours: str, theirs: str) -> list[float]:
    return ratios(*([result.rate for result in results[name]] for name in (ours, theirs)))


def direct_rate(at: Arena, rounds: int) -> None:
    print("Reviews a second, direct")
    ports = {"podtailor": at.replica.server.port, "fixed": at.fixed_port}
    results = alternate({name: direct(port, [NAMESPACE]) for name, port in ports.items()}, 5_000, rounds)
    show_rates(results)
    show("podtailor / fixed", spread(rate_ratios(results, "podtailor", "fixed"), 2))


def create_rate(at: Arena, rounds: int) -> None:
    # With no mutation a bare `gpu` would be refused, so those pods have the proper name.
    mutated, unmutated = creating(at.plane), creating(at.plane, gpu_name=GPU)
    api_server, names = psutil.Process(at.plane.api_server.pid), list(at.registrations)
    loads, singles, cpu_ms = ({name: [] for name in names} for _ in range(3))
    for turn in range(rounds):
        for name in in_turn(names, turn):
            target = unmutated if name == "none" else mutated
            with at.registered(name):
                target.load(CREATES // 10)  # warms up
                before = sum(api_server.cpu_times()[:2])
                loads[name].append(target.load(CREATES))
                cpu_ms[name].append((sum(api_server.cpu_times()[:2]) - before) * 1000 / CREATES)
                singles[name].append(target.load(CREATES // 10, connections=1))

    print("Dry-run pod creates a second, through the API server")
    show_rates(loads)
    show_goal("podtailor / cel", rate_ratios(loads, "podtailor", "cel"), 1.15, 1.4)
    show("fixed / cel", spread(rate_ratios(loads, "fixed", "cel"), 2))
    print("Milliseconds of the API server's CPU for a create")
    for name, values in cpu_ms.items():
        show(name, spread(values, 2))
    show_goal("podtailor / plain selector", ratios(cpu_ms["podtailor"], cpu_ms["plain selector"]), 1.05, 1)
    print("Milliseconds added to the median create over no mutation, one at a time")
    for name in ("podtailor", "fixed", "cel"):
        pairs = zip(singles[name], singles["none"], strict=True)
        show(name, spread([a.percentile_ms(50) - b.percentile_ms(50) for a, b in pairs], 2))


def job_cost(at: Arena, rounds: int) -> None:
    print("Cost of a RayJob over that of its three templates as pods, direct")
    pods = [flyte_pod(seed) for seed in range(3_000)]
    jobs = [ray_job(*pods[first : first + 3]) for first in range(0, len(pods), 3)]
    targets = {
        name: Target(at.replica.server.port, [("/mutate", review(each, NAMESPACE)) for each in objects])
        for name, objects in (("jobs", jobs), ("pods", pods))
    }
    results = alternate(targets, 1_500, rounds)
    show_goal("job / pods", [ratio / 3 for ratio in rate_ratios(results, "pods", "jobs")], 1, 0.9)


def pod_size(at: Arena, rounds: int) -> None:
    print("Cost of a larger pod, direct")
    sizes = [len(orjson.dumps(review(flyte_pod(0, scale=scale), NAMESPACE))) for scale in (1, 10)]
    port = at.replica.server.port
    results = alternate({"1": direct(port, [NAMESPACE]), "10": direct(port, [NAMESPACE], 10)}, 1_000, rounds)
    costs = [small.rate / large.rate for small, large in zip(results["1"], results["10"], strict=True)]
    show(f"{sizes[1]:,} bytes over {sizes[0]:,}", f"{spread(costs, 1)} times the cost")


def memory(at: Arena, _: int) -> None:
    print("Memory of a --live replica and its workers, MiB resident")
    with live_replica(at.plane) as replica:
        show(f"when ready, after {replica.seconds_to_ready:.1f} s", f"{replica.mebibytes:.1f}")
        target = direct(replica.server.port, [NAMESPACE])
        for quarter in range(1, 5):
            target.load(ADMISSIONS // 4)
            show(f"after {quarter * ADMISSIONS // 4:,} admissions", f"{replica.mebibytes:.1f}")
        show_goal("at the end", [replica.mebibytes], 150, 128)


def many_namespaces(at: Arena, rounds: int) -> None:
    print(f"Reviews a second, direct, with {NAMESPACES:,} namespaces and policies")
    with crowded_plane(NAMESPACES) as (plane, names), live_replica(plane) as crowded:
        targets = {
            "many": direct(crowded.server.port, names),
            "one": direct(at.replica.server.port, [NAMESPACE]),
        }
        results = alternate(targets, NAMESPACES, rounds)
        show_rates(results)
        show_goal("many / one", rate_ratios(results, "many", "one"), 0.9, 1)
        show("seconds to ready", f"{crowded.seconds_to_ready:.1f}")
        show("MiB resident", f"{crowded.mebibytes:.1f}")


def burst(at: Arena, _: int) -> None:
    print(f"A burst of {BURST:,} stored pods on 100 connections; any failure ends the run")
    with at.registered("podtailor"):
        result = creating(at.plane, dry_run=False).load(BURST, connections=100)
    show("podtailor", f"{result.seconds:.1f} s, p99 {result.percentile_ms(99):.0f} ms")
    selected = at.plane.api.list("Pod", NAMESPACE)
    show(
        "pods that podtailor repaired",
        f"{sum(pod['spec']['nodeSelector']['size'] == 'large' for pod in selected):,}",
    )


PARTS = {
    part.__name__: part
    for part in (direct_rate, create_rate, job_cost, pod_size, memory, many_namespaces, burst)
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", choices=PARTS)
    parser.add_argument("--rounds", type=int, default=11)
    options = parser.parse_args()
    with arena() as at:
        version = at.plane.api.request("GET", "/version")["gitVersion"]
        print(f"{os.cpu_count()} cores, Python {platform.python_version()}, Kubernetes {version}")
        print(f"The contestants make the same pods. Medians of {options.rounds} rounds (least to most).\n")
        for name in options.only or PARTS:
            PARTS[name](at, options.rounds)


if __name__ == "__main__":
    main()
