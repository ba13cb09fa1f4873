"""Measures `failurePolicy: Hold`: an outage, the backlog that it leaves, and its cost to the API server.

python -m benchmarks.hold [--outage SECONDS] [--backlog PODS] [--creates PODS]
"""

import json
import statistics
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack

import click
import psutil

from benchmarks.memory import PeakMemory
from tests.support.api import Api, ApiError, Json
from tests.support.controlplane import MUTATING_POLICIES, ControlPlane
from tests.support.installation import ENABLED, Installation
from tests.support.jobs import batch_job
from tests.support.objects import make_namespace, make_node, plain_pod
from tests.support.traffic import HELD, flyte_1_pod, flyte_2_pod, is_held, is_repaired, operator_pod, task_pod

RECOVERY_SECONDS = 300
CPU_ROUNDS = 5
# The backlog is Flyte 2's pods. One of each other kind is created beside every so many of them.
OTHER_KINDS_EVERY = 50
# These bring a stored pod to about 9 KB, the size of a real task's.
ENV = [{"name": f"SETTING_{number}", "value": "x" * 60} for number in range(45)]


def flyte_2_job() -> Json:
    job = batch_job()
    job["metadata"] = flyte_2_pod()["metadata"] | {"annotations": {}}
    return job


BACKLOG = "a pod of Flyte 2"
# What is created, and the answer that it should get while no replica runs.
KINDS: dict[str, tuple[Callable[[], Json], str]] = {
    BACKLOG: (flyte_2_pod, "held"),
    "a pod of Flyte 1": (flyte_1_pod, "told to wait"),
    "a job of Flyte 2": (flyte_2_job, "held"),
    "a job of Flyte 1": (batch_job, "held"),
    "an operator's pod": (operator_pod, "refused"),
    "a pod with no owner": (task_pod, "refused"),
}


def life_sized(obj: Json, name: str) -> Json:
    obj["metadata"]["name"] = name
    if obj["kind"] == "Pod":
        obj["spec"]["containers"][0]["env"] = ENV
    return obj


def answer_to(api: Api, obj: Json, namespace: str) -> str:
    try:
        return "held" if is_held(api.create(obj, namespace)) else "admitted"
    except ApiError as error:
        if error.code != 403 or "podtailor is not answering" not in error.message:
            return str(error)
        return "told to wait" if "exceeded quota" in error.message else "refused"


def run_outage(api: Api, namespace: str, seconds: float, backlog: int) -> bool:
    """Create the backlog evenly over the time, and return whether every answer was the right one."""
    answers: dict[str, Counter[str]] = defaultdict(Counter)
    started = time.monotonic()
    for number in range(backlog):
        time.sleep(max(0, started + seconds * (number + 1) / backlog - time.monotonic()))
        for index, kind in enumerate([BACKLOG] if number % OTHER_KINDS_EVERY else KINDS):
            obj = life_sized(KINDS[kind][0](), f"task-{number}-{index}")
            answers[kind][answer_to(api, obj, namespace)] += 1

    print(f"Created in {time.monotonic() - started:.0f} s with no replica")
    for kind, counts in answers.items():
        print(f"  {kind:<44}", ", ".join(f"{count:,} {answer}" for answer, count in counts.items()))
    return all(list(answers[kind]) == [right] for kind, (_, right) in KINDS.items())


def pod_events(api: Api, namespace: str, version: str, deadline: float) -> Iterator[tuple[str, Json]]:
    """Yield the type and the pod of every change after this resourceVersion."""
    while time.monotonic() < deadline:
        query = {"watch": "true", "resourceVersion": version, "timeoutSeconds": "10"}
        with api.http.stream("GET", api.path("Pod", namespace=namespace), params=query) as response:
            for event in map(json.loads, response.raise_for_status().iter_lines()):
                if event["type"] == "ERROR":
                    raise click.ClickException(f"the watch failed: {event['object']['message']}")
                version = event["object"]["metadata"]["resourceVersion"]
                yield event["type"], event["object"]


def run_recovery(podtailor: Installation, namespace: str) -> bool:
    """Start the replicas, and make each deleted pod again as Flyte 2 does, until all are bound."""
    api = podtailor.api
    listing = api.request("GET", api.path("Pod", namespace=namespace))
    backlog = len(listing["items"])
    untailored = {pod["metadata"]["name"] for pod in listing["items"] if "nodeName" in pod["spec"]}
    deletions: Counter[str] = Counter()
    bound = set()
    spec = podtailor.deployment()["spec"]
    limit = int(spec["template"]["spec"]["containers"][0]["resources"]["limits"]["memory"].removesuffix("Mi"))

    started = time.monotonic()
    replicas = [podtailor.add_replica() for _ in range(spec["replicas"])]
    with ExitStack() as stack:
        peaks = [stack.enter_context(PeakMemory(replica.process.pid)) for replica in replicas]
        version, deadline = listing["metadata"]["resourceVersion"], started + 2 * RECOVERY_SECONDS
        for change, pod in pod_events(api, namespace, version, deadline):
            name = pod["metadata"]["name"]
            if change == "DELETED":
                deletions[name] += 1
                api.create(life_sized(flyte_2_pod(), name), namespace)
            elif "nodeName" in pod["spec"]:
                (bound if is_repaired(pod) else untailored).add(name)
            if len(bound) == backlog:
                break
    seconds, peak = time.monotonic() - started, max(each.mebibytes for each in peaks)

    repeated = sum(count > 1 for count in deletions.values())
    jobs = len(api.list("Job", namespace, labels=HELD))
    rows = [
        ("pods replaced, tailored and bound", f"{len(bound):,} of {backlog:,}", len(bound) == backlog),
        ("from the replicas' start to the last", f"{seconds:.0f} s", seconds <= RECOVERY_SECONDS),
        ("pods replaced more than once", repeated, not repeated),
        ("pods ever bound untailored", len(untailored), not untailored),
        ("jobs still held", jobs, not jobs),
        ("a replica's peak memory, with its workers", f"{peak:.0f} of {limit} MiB", peak <= limit),
    ]
    print(f"Once {len(replicas)} replicas are back")
    for what, figure, is_met in rows:
        print(f"  {what:<44}", f"{figure}{'' if is_met else '  MISSED'}")
    return all(is_met for _, _, is_met in rows)


def api_server_ms(podtailor: Installation, build: Callable[[], Json], creates: int) -> float:
    """Return the API server's CPU time for one create."""
    namespace, process = (
        make_namespace(podtailor.api, ENABLED),
        psutil.Process(podtailor.plane.api_server.pid),
    )
    before = sum(process.cpu_times()[:2])
    for number in range(creates):
        podtailor.api.create(life_sized(build(), f"task-{number}"), namespace)
    return (sum(process.cpu_times()[:2]) - before) * 1000 / creates


def compare_cpu(creates: int) -> None:
    """Give each failurePolicy a control plane of its own, and alternate between them."""
    with ExitStack() as stack:
        installations = []
        for policy in ("Fail", "Hold"):
            plane = stack.enter_context(ControlPlane(api_server_flags=MUTATING_POLICIES))
            values = {"failurePolicy": policy, "replicas": 1}
            installations.append(stack.enter_context(Installation(plane, values)))
        print(f"{'API server CPU for a create, in ms':<42}{'Fail':>8}{'Hold':>8}{'Extra':>8}")
        for what, build in {"a task's pod": flyte_2_pod, "any other pod": plain_pod}.items():
            rounds = [
                [api_server_ms(each, build, creates) for each in installations] for _ in range(CPU_ROUNDS)
            ]
            fail, hold = map(statistics.median, zip(*rounds, strict=True))
            print(f"  {what:<40}{fail:>8.1f}{hold:>8.1f}{hold - fail:>8.1f}")


@click.command(context_settings={"show_default": True})
@click.option("--outage", type=click.IntRange(0), default=300, help="Seconds with no replica.")
@click.option("--backlog", type=click.IntRange(1), default=5000, help="Pods that are held meanwhile.")
@click.option("--creates", type=click.IntRange(1), default=200, help="In each round of measuring CPU.")
def main(outage: int, backlog: int, creates: int) -> None:
    """The exit status is 1 if a promise is broken."""
    with (
        ControlPlane(scheduler=True, api_server_flags=MUTATING_POLICIES) as plane,
        Installation(plane, {"failurePolicy": "Hold"}, start=False) as podtailor,
    ):
        make_node(plane.api, "worker", allocatable=dict.fromkeys(["pods", "nvidia.com/gpu"], str(backlog)))
        namespace = make_namespace(plane.api, ENABLED)
        kept = [run_outage(plane.api, namespace, outage, backlog), run_recovery(podtailor, namespace)]
    compare_cpu(creates)
    sys.exit(0 if all(kept) else "A promise was broken.")


if __name__ == "__main__":
    main()
