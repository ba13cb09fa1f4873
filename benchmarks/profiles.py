"""What 20,000 TaskProfiles in one namespace cost a replica that watches them: memory, and review rate.

python -m benchmarks.profiles [PROFILES]
"""

import base64
import statistics
import sys
import time
import uuid
from contextlib import ExitStack
from itertools import islice

import httpx
import orjson

from benchmarks.contestants import wait_for_workers
from benchmarks.load import Target
from benchmarks.memory import mebibytes
from benchmarks.workload import POLICY, flyte_pod, review, tailor_policy
from podtailor.history.profiles import profile_object
from podtailor.history.runs import DAY_SECONDS, MAX_RUNS, Run, SizedTask
from podtailor.kube.quantity import parse_quantity
from podtailor.policy.spec.profile import Asked
from tests.support.api import Json
from tests.support.controlplane import ControlPlane
from tests.support.objects import make_namespace
from tests.support.server import Server
from tests.support.waiting import wait_until
from tools import crds

PROFILES = 20_000
TASKS_THAT_RUN = 64
ROUNDS, REVIEWS = 15, 500
ETCD_BATCH = 100
RULE = {"name": "history", "sizeFromHistory": {"memory": {"max": "1Ti"}, "cpu": {}}}


def cpu_pod(seed: int) -> Json:
    """Return a task's pod without its GPU, since requests are never lowered beside one."""
    pod = flyte_pod(seed)
    for amounts in pod["spec"]["containers"][0]["resources"].values():
        del amounts["gpu"]
    return pod


def profile_of(pod: Json, namespace: str) -> Json:
    """Return the pod's profile as `recommend` writes it, with a full history in which it used half."""
    limits = pod["spec"]["containers"][0]["resources"]["limits"]
    asked = Asked.of(parse_quantity(limits["cpu"]), parse_quantity(limits["memory"]))
    task = SizedTask(namespace, "vision", "production", pod["metadata"]["labels"]["task-name"], asked)
    peak, now = asked.memory_bytes // 2, int(time.time())
    runs = [
        Run(f"f{day:019}-n0-0", now - day * DAY_SECONDS, 600, peak - 4096 * day, asked.millicores // 2)
        for day in range(MAX_RUNS)
    ]
    return profile_object(task, runs)


def store_profiles(plane: ControlPlane, namespace: str, seeds: range) -> None:
    """Write the profiles straight into etcd. Through the API server they would take minutes."""

    def put(seed: int) -> Json:
        profile = profile_of(cpu_pod(seed), namespace)
        profile["metadata"]["uid"] = str(uuid.uuid4())
        key = f"/registry/podtailor.io/taskprofiles/{namespace}/{profile['metadata']['name']}"
        entry = {"key": key.encode(), "value": orjson.dumps(profile)}
        return {"requestPut": {name: base64.b64encode(data).decode() for name, data in entry.items()}}

    puts = map(put, seeds)
    with httpx.Client(base_url=plane.etcd_url, trust_env=False, timeout=60) as etcd:
        while batch := list(islice(puts, ETCD_BATCH)):
            etcd.post("/v3/kv/txn", json={"success": batch}).raise_for_status()


def is_sized(server: Server, seed: int, namespace: str) -> bool:
    response = server.http.post("/mutate", json=review(cpu_pod(seed), namespace)).json()["response"]
    return b"sized-from" in base64.b64decode(response["patch"])


def reviews(server: Server, namespace: str, seeds: range) -> Target:
    return Target(server.port, [("/mutate", review(cpu_pod(seed), namespace)) for seed in seeds])


def memory_at_work(server: Server, namespace: str, seeds: range) -> float:
    """Return the replica's MiB, once it has the profiles of these tasks and has sized their pods."""
    wait_for_workers(server)
    wait_until(lambda: all(is_sized(server, seed, namespace) for seed in seeds), "the profiles", timeout=180)
    reviews(server, namespace, seeds).load(REVIEWS)
    return mebibytes(server.process.pid)


def median_rates(targets: dict[tuple[str, Server], Target]) -> dict[tuple[str, Server], float]:
    """Load the targets in turn, round after round, so that a busy moment slows them all alike."""
    rounds = [[target.load(REVIEWS).rate for target in targets.values()] for _ in range(ROUNDS)]
    return dict(zip(targets, map(statistics.median, zip(*rounds, strict=True)), strict=True))


def main() -> None:
    count = int(sys.argv[1]) if len(sys.argv) > 1 else PROFILES
    first, last = range(TASKS_THAT_RUN), range(count - TASKS_THAT_RUN, count)
    with ControlPlane() as plane, ExitStack() as stack:
        crds.install(plane.api)
        namespace, without_rule = make_namespace(plane.api), make_namespace(plane.api)
        sizing = tailor_policy(namespace) | {"spec": POLICY | {"rules": [*POLICY["rules"], RULE]}}
        policies, live = [sizing, tailor_policy(without_rule)], ["--live", f"--kubeconfig={plane.kubeconfig}"]

        store_profiles(plane, namespace, first)
        with Server(policies, live) as watching:
            before = memory_at_work(watching, namespace, first)
            store_profiles(plane, namespace, range(TASKS_THAT_RUN, count))
            watched = memory_at_work(watching, namespace, last)
        many = stack.enter_context(Server(policies, live))
        listed = memory_at_work(many, namespace, last)
        print(f"A replica with {TASKS_THAT_RUN} profiles has {before:.0f} MiB. With {count:,}, it has")
        print(f"  {watched - before:4.0f} MiB more, if it watched them arrive")
        print(f"  {listed - before:4.0f} MiB more, if it listed them at its start")

        few = stack.enter_context(Server([*policies, *(profile_of(cpu_pod(n), namespace) for n in last)]))
        memory_at_work(few, namespace, last)
        pods = {
            "sized from a profile": (namespace, last),
            "with no profile yet": (namespace, range(count, count + TASKS_THAT_RUN)),
            "under no rule for history": (without_rule, last),
        }
        rates = median_rates(
            {(name, server): reviews(server, *each) for name, each in pods.items() for server in (few, many)}
        )
    print(f"{'Reviews a second, of pods':<30}{f'{TASKS_THAT_RUN} profiles':>14}{count:>10,}{'ratio':>8}")
    for name in pods:
        with_few, with_many = rates[name, few], rates[name, many]
        print(f"  {name:<28}{with_few:>14,.0f}{with_many:>10,.0f}{with_many / with_few:>8.2f}")


if __name__ == "__main__":
    main()
