"""Measures whether retries learn the right cause with `watchFailures`, and what the watch costs a replica.

`python -m benchmarks.failures 0.1` runs it at a tenth of its size.
"""

import base64
import json
import random
import statistics
import sys
import time
import uuid
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection

import psutil

from tests.support.api import Api, Json
from tests.support.attempts import ENDINGS, EXCEPTION, flyte1_pod, flyte2_pod
from tests.support.controlplane import ControlPlane
from tests.support.installation import ENABLED, Installation, wait_until_tailoring
from tests.support.objects import make_namespace
from tests.support.replica import Replica
from tests.support.waiting import wait_until

RETRIES = 2000
RETRIES_PER_TASK = 4
CLIENTS = 4
FIRST_ATTEMPTS = 600
ROUNDS = 6
FINISHED_PODS = 50_000
BURST = 500  # pods that are stored before waiting for the watch to catch up
NOTE = "podtailor.io/failures"


def task_pod(number: int, attempt: int) -> Json:
    """Return a pod of the task with this number. Even numbers are Flyte 1's, and odd ones Flyte 2's."""
    return (flyte1_pod, flyte2_pod)[number % 2](attempt, f"n{number}")


def retry_a_task(api: Api, namespace: str, number: int) -> list[str]:
    """Fail one task again and again, deleting each pod and creating the next at once. Judge each note."""
    causes = random.Random(number).choices(list(ENDINGS), k=RETRIES_PER_TASK)
    attempt, verdicts = 1, []
    pod = api.create(task_pod(number, attempt), namespace)
    for count, cause in enumerate(causes, 1):
        name = pod["metadata"]["name"]
        api.patch("Pod", name, {"status": ENDINGS[cause]}, namespace, subresource="status")
        api.delete("Pod", name, namespace)
        if number % 2 == 0 or cause != "NodeLost":  # Flyte 2 repeats an attempt that lost its node.
            attempt += 1
        pod = api.create(task_pod(number, attempt), namespace)
        noted = pod["metadata"]["annotations"].get(NOTE, "").split(",")
        is_wrong = any(got not in (real, "Unknown", "") for got, real in zip(noted, causes, strict=False))
        verdicts.append("wrong" if is_wrong else "right" if noted[count - 1 :] == [cause] else "unknown")
    api.delete("Pod", pod["metadata"]["name"], namespace)
    return verdicts


def count_causes(api: Api, retries: int) -> Counter[str]:
    namespace = make_namespace(api, ENABLED)
    with ThreadPoolExecutor(CLIENTS) as clients:
        tasks = range(retries // RETRIES_PER_TASK)
        verdicts = clients.map(lambda number: retry_a_task(api, namespace, number), tasks)
        return Counter(verdict for task in verdicts for verdict in task)


def serve_from(podtailor: Installation, *chosen: Replica) -> None:
    """Take the other replicas out of the Service. They keep running."""
    for replica in podtailor.replicas:
        replica.terminating = replica not in chosen
    podtailor.service.drop_connections()
    wait_until_tailoring(podtailor.api)


def first_attempt_ms(podtailor: Installation, replicas: list[Replica], creates: int) -> list[float]:
    """Return the median time of a create through each replica. They take turns, so noise hits all alike."""
    times: dict[Replica, list[float]] = {replica: [] for replica in replicas}
    for replica in replicas * ROUNDS:
        serve_from(podtailor, replica)
        namespace = make_namespace(podtailor.api, ENABLED)
        for number in range(creates // ROUNDS):
            started = time.perf_counter()
            podtailor.api.create(task_pod(number, 1), namespace)
            times[replica].append(time.perf_counter() - started)
    return [statistics.median(each) * 1000 for each in times.values()]


def store_finished_pods(plane: ControlPlane, count: int) -> None:
    """Write pods straight into etcd, which is far cheaper than creating them, and wait for the watch."""
    namespace = make_namespace(plane.api, ENABLED)

    def put(number: int) -> None:
        pod = task_pod(number, 1) | {"status": EXCEPTION}
        pod["metadata"] |= {"namespace": namespace, "uid": str(uuid.uuid4())}
        entry = {"key": f"/registry/pods/{namespace}/{pod['metadata']['name']}", "value": json.dumps(pod)}
        encoded = {name: base64.b64encode(text.encode()).decode() for name, text in entry.items()}
        # One at a time: a transaction's pods would share a resourceVersion, which a watch can't resume from.
        etcd.request("POST", "/v3/kv/put", json.dumps(encoded).encode())
        response = etcd.getresponse()
        answer = response.read()
        assert response.status == 200, answer

    def wait_until_remembered(*numbers: int) -> None:
        retries = [task_pod(number, 2) for number in numbers]

        def have_notes() -> bool:
            admitted = (plane.api.create(pod, namespace, dry_run=True) for pod in retries)
            return all(NOTE in pod["metadata"]["annotations"] for pod in admitted)

        wait_until(have_notes, f"the replica to know how tasks {numbers} ended")

    with closing(HTTPConnection(plane.etcd_url.removeprefix("http://"))) as etcd:
        for number in range(count):
            put(number)
            if number % BURST == BURST - 1:
                wait_until_remembered(number - 1, number)
    wait_until_remembered(0, 1)


def mib(replica: Replica) -> float:
    """Return the resident size of the replica's main process, which is the one that watches."""
    return psutil.Process(replica.process.pid).memory_info().rss / 2**20


def start_replica(podtailor: Installation) -> tuple[Replica, float]:
    """Return a new replica, and the seconds that it took to be ready."""
    replica, started = podtailor.add_replica(), time.monotonic()
    replica.wait_until_ready()
    return replica, time.monotonic() - started


def main(scale: float) -> None:
    retries, finished = int(RETRIES * scale), int(FINISHED_PODS * scale)
    with ControlPlane() as plane, Installation(plane, {"replicas": 1}) as podtailor:
        [plain] = podtailor.replicas
        podtailor.upgrade({"watchFailures": True})
        watching, other = (start_replica(podtailor)[0] for _ in range(2))

        serve_from(podtailor, watching, other)
        counts = count_causes(plane.api, retries)
        other.process.kill()
        verdicts = ", ".join(f"{counts[word]:,} {word}" for word in ("right", "unknown", "wrong"))
        print(f"Causes of {retries:,} retries, on two replicas: {verdicts}", flush=True)

        ms_off, ms_on = first_attempt_ms(podtailor, [plain, watching], int(FIRST_ATTEMPTS * scale))
        serve_from(podtailor, watching)
        store_finished_pods(plane, finished)
        mib_off, mib_on = mib(plain), mib(watching)
        ready_on = start_replica(podtailor)[1]
        podtailor.kill()
        podtailor.upgrade({"watchFailures": False})
        ready_off = start_replica(podtailor)[1]

    rows = [
        ("A first attempt's create, median ms", ms_off, ms_on, ms_off * 1.1),
        (f"Seconds to ready, beside {finished:,} finished pods", ready_off, ready_on, ready_off + 5),
        ("MiB, after running while they all ended", mib_off, mib_on, mib_off + 40),
    ]
    print(f"{'':<48}{'watch off':>10}{'watch on':>10}{'limit':>10}")
    for title, *figures in rows:
        print(f"{title:<48}", *(f"{figure:>10.1f}" for figure in figures), sep="")
    if counts["right"] < 0.99 * retries or counts["wrong"] or any(on > limit for _, _, on, limit in rows):
        raise SystemExit("A limit was passed.")


if __name__ == "__main__":
    main(float(sys.argv[1]) if sys.argv[1:] else 1)
