"""Steady pod creation in the background, counting what a Flyte user would have noticed.

with SteadyPods(api, namespace) as pods:
    podtailor.roll()
assert (pods.failed, pods.wrong) == ([], [])
"""

import threading
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from typing import Self

import httpx

from tests.support.api import Api, ApiError, Json
from tests.support.jobs import controller
from tests.support.objects import plain_pod
from tests.support.waiting import wait_until

FLYTE_LABELS = {"execution-id": "f3a9c1", "node-id": "n0"}
FLYTE_2_LABELS = {"flyte.org/run": "r7c2", "flyte.org/action": "a0"}
MANAGED_LABELS = {"podtailor.io/managed": "true"}
HELD = "podtailor.io/held"


def task_pod(labels: Mapping[str, str] = FLYTE_LABELS) -> Json:
    """A Flyte pod that is valid as it stands, so that one that bypassed podtailor is stored, and wrong."""
    return plain_pod(labels=labels, annotations={"podtailor.io/gpu": "1"})


def flyte_1_pod() -> Json:
    return _owned(task_pod(FLYTE_LABELS), "flyte.lyft.com/v1alpha1", "flyteworkflow")


def flyte_2_pod() -> Json:
    return _owned(task_pod(FLYTE_2_LABELS), "flyte.org/v1", "TaskAction")


def operator_pod() -> Json:
    return _owned(plain_pod(labels=FLYTE_LABELS), "kubeflow.org/v1", "PyTorchJob")


def _owned(pod: Json, api_version: str, kind: str) -> Json:
    pod["metadata"]["ownerReferences"] = controller(api_version, kind)
    return pod


def is_held(obj: Json) -> bool:
    """Return whether the object has Hold's label and, if it is a pod, its scheduling gate."""
    is_gated = obj["kind"] != "Pod" or {"name": HELD} in obj["spec"].get("schedulingGates", [])
    return is_gated and obj["metadata"]["labels"].get(HELD) == "true"


def is_repaired(pod: Json) -> bool:
    """Whether a `task_pod` got its GPU."""
    return pod["spec"]["containers"][0]["resources"].get("limits", {}).get("nvidia.com/gpu") == "1"


class SteadyPods:
    """Some pods are always created before the block starts, and some after it ends."""

    def __init__(
        self,
        api: Api,
        namespace: str,
        *,
        make_pod: Callable[[], Json] = task_pod,
        is_right: Callable[[Json], bool] = is_repaired,
        clients: int = 3,
        pause_seconds: float = 0.05,
    ) -> None:
        self.right: list[Json] = []
        self.wrong: list[Json] = []
        self.failed: list[str] = []
        self.last_failed_at = 0.0  # by time.monotonic()
        self._api, self._namespace = api, namespace
        self._make_pod, self._is_right = make_pod, is_right
        self._pause_seconds = pause_seconds
        self._stopping = threading.Event()
        self._busy = [threading.Lock() for _ in range(clients)]

    def __enter__(self) -> Self:
        self._pool = ThreadPoolExecutor(len(self._busy))
        self._workers = [self._pool.submit(self._create_until_stopped, busy) for busy in self._busy]
        try:
            self.wait_for_more()
        except BaseException:
            self._stop()
            raise
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        try:
            if error_type is None:
                self.wait_for_more()
        finally:
            self._stop()

    @property
    def attempts(self) -> int:
        return len(self.right) + len(self.wrong) + len(self.failed)

    def wait_for_more(self, count: int = 10) -> None:
        target = self.attempts + count
        wait_until(
            lambda: self.attempts >= target or any(worker.done() for worker in self._workers),
            f"{count} more pods",
        )

    @contextmanager
    def paused(self) -> Iterator[None]:
        """No request is in flight within the block."""
        with ExitStack() as stack:
            for busy in self._busy:
                stack.enter_context(busy)
            yield

    def _stop(self) -> None:
        self._stopping.set()
        self._pool.shutdown()
        for worker in self._workers:
            worker.result()  # raises what `make_pod` or `is_right` raised

    def _create_until_stopped(self, busy: threading.Lock) -> None:
        while not self._stopping.wait(self._pause_seconds):
            try:
                with busy:
                    pod = self._api.create(self._make_pod(), self._namespace)
            except (ApiError, httpx.TransportError) as error:
                self.last_failed_at = time.monotonic()
                self.failed.append(f"{type(error).__name__}: {error}")
            else:
                (self.right if self._is_right(pod) else self.wrong).append(pod)
