"""Whether retries learn the right cause with `watchFailures`, and what the watch costs a replica."""

import base64
import json
import random
import statistics
import sys
import time
import uuid
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import httpx
import psutil

from tests.support.api import Api, Json
from tests.support.attempts import ENDINGS, EXCEPTION, flyte1_pod, flyte2_pod
from tests.support.controlplane import ControlPlane
from tests.support.installation import ENABLED, Installation
from tests.support.objects import make_namespace
from tests.support.replica import Replica

RETRIES = 2000
RETRIES_PER_TASK = 4
CLIENTS = 4
FINISHED_PODS = 50_000
FIRST_ATTEMPTS = 300
ROUNDS = 3
ETCD_BATCH = 100


def retry_a_task(api: Api, namespace: str, number: int) -> list[str]:
    """Fail one task again and again, deleting each pod and creating the next at once. Judge each note."""
    task_pod = (flyte1_pod, flyte2_pod)[number % 2]
    causes = random.Random(number).choices(list(ENDINGS), k=RETRIES_PER_TASK)
    attempt, verdicts = 1, []
    pod = api.create(task_pod(attempt, f"n{number}"), namespace)
    for count, cause in enumerate(causes, 1):
        name = pod["metadata"]["name"]
        api.patch("Pod", name, {"status": ENDINGS[cause]}, namespace, subresource="status")
        api.delete("Pod", name, namespace)
        if task_pod is flyte1_pod or cause != "NodeLost":  # Flyte 2 repeats an attempt that lost its node.
            attempt += 1
        pod = api.create(task_pod(attempt, f"n{number}"), namespace)
        noted = pod["metadata"]["annotations"].get("podtailor.io/failures", "").split(",")
        is_wrong = any(got not in (real, "Unknown", "") for got, real in zip(noted, causes, strict=False))
        verdicts.append("wrong" if is_wrong else "right" if noted[count - 1 :] == [cause] else "unknown")
    api.delete("Pod", pod["metadata"]["name"], namespace)
    return verdicts


def count_causes(podtailor: Installation) -> bool:
    namespace = make_namespace(podtailor.api, ENABLED)
    with ThreadPoolExecutor(CLIENTS) as clients:
        tasks = range(RETRIES // RETRIES_PER_TASK)
        verdicts = clients.map(lambda number: retry_a_task(podtailor.api, namespace, number), tasks)
        counts = Counter(verdict for task in verdicts for verdict in task)
    print(
        f"{RETRIES:,} retries:",
        ", ".join(f"{counts[word]:,} {word}" for word in ("right", "unknown", "wrong")),
    )
    return counts["right"] >= 0.99 * RETRIES and not counts["wrong"]


def first_attempt_ms(podtailor: Installation) -> float:
    """Return the median time to create a first attempt, half of them Flyte 1's and half Flyte 2's."""
    namespace, times = make_namespace(podtailor.api, ENABLED), []
    for number in range(FIRST_ATTEMPTS):
        pod = (flyte1_pod, flyte2_pod)[number % 2](1, f"n{number}")
        started = time.perf_counter()
        podtailor.api.create(pod, namespace)
        times.append(time.perf_counter() - started)
    return statistics.median(times) * 1000


def store_finished_pods(plane: ControlPlane) -> None:
    """Write the pods straight into etcd. Through the API server they would take ten minutes."""
    namespace = make_namespace(plane.api)

    def put(number: int) -> Json:
        pod = (flyte1_pod, flyte2_pod)[number % 2](1, f"n{number}") | {"status": EXCEPTION}
        pod["metadata"] |= {"namespace": namespace, "uid": str(uuid.uuid4())}
        entry = {"key": f"/registry/pods/{namespace}/{pod['metadata']['name']}", "value": json.dumps(pod)}
        return {
            "requestPut": {name: base64.b64encode(text.encode()).decode() for name, text in entry.items()}
        }

    with httpx.Client(base_url=plane.etcd_url, trust_env=False, timeout=60) as etcd:
        for first in range(0, FINISHED_PODS, ETCD_BATCH):
            batch = [put(number) for number in range(first, first + ETCD_BATCH)]
            etcd.post("/v3/kv/txn", json={"success": batch}).raise_for_status()
            time.sleep(ETCD_BATCH / 1000)  # A thousand pods a second, so that no watch falls behind.


def mib(replica: Replica) -> float:
    """Return the replica's proportional set size, its workers included."""
    process = psutil.Process(replica.process.pid)
    return sum(each.memory_full_info().pss for each in (process, *process.children(recursive=True))) / 2**20


def restart(podtailor: Installation, *, watch: bool) -> float:
    """Replace the replicas with two that watch or don't, and return the seconds until the second is ready."""
    podtailor.kill()
    podtailor.upgrade({"watchFailures": watch})
    podtailor.add_replica().wait_until_ready()
    started = time.monotonic()
    podtailor.add_replica().wait_until_ready()
    seconds = time.monotonic() - started
    podtailor.start()
    return seconds


def main() -> None:
    with ControlPlane() as plane, Installation(plane, {"watchFailures": True}) as podtailor:
        is_right = count_causes(podtailor)

        creates: dict[bool, list[float]] = {False: [], True: []}
        for watch in [False, True] * ROUNDS:
            restart(podtailor, watch=watch)
            creates[watch].append(first_attempt_ms(podtailor))
        for watch, times in creates.items():
            print(f"A first attempt, watch {'on' if watch else 'off'}:", *(f"{ms:.1f}" for ms in times), "ms")

        store_finished_pods(plane)
        watched_all = mib(podtailor.replicas[0])
        ready, memory = {}, {}
        for watch in (False, True):
            ready[watch], memory[watch] = restart(podtailor, watch=watch), mib(podtailor.replicas[0])
            print(
                f"Beside {FINISHED_PODS:,} finished pods, watch {'on' if watch else 'off'}: "
                f"ready in {ready[watch]:.1f} s, {memory[watch]:.0f} MiB"
            )
        print(f"A replica that watched them all end: {watched_all:.0f} MiB")
    is_light = ready[True] - ready[False] <= 5 and max(watched_all, memory[True]) - memory[False] <= 40
    sys.exit(0 if is_right and is_light else "A limit was passed.")


if __name__ == "__main__":
    main()
