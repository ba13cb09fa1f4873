"""The memory of a replica together with its worker processes."""

import threading
from contextlib import suppress
from typing import Self

import psutil

SAMPLE_SECONDS = 0.01


def mebibytes(pid: int) -> float:
    """Return the resident memory. The libraries that the workers share with the replica count once."""
    replica = psutil.Process(pid)
    return _total(replica, replica.children())


def _total(replica: psutil.Process, workers: list[psutil.Process]) -> float:
    total = replica.memory_info().rss
    for worker in workers:
        with suppress(psutil.NoSuchProcess):
            memory = worker.memory_info()
            total += memory.rss - memory.shared
    return total / 2**20


class PeakMemory:
    """Samples a replica's memory throughout a `with` block. The kernel keeps no peak for a group."""

    def __init__(self, pid: int) -> None:
        self.mebibytes = 0.0
        self._replica, self._stop = psutil.Process(pid), threading.Event()
        self._thread = threading.Thread(target=self._sample)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        self._thread.join()

    def _sample(self) -> None:
        workers = self._replica.children()
        while not self._stop.wait(SAMPLE_SECONDS):
            if not workers or not all(worker.is_running() for worker in workers):
                workers = self._replica.children()  # which reads all of /proc
            self.mebibytes = max(self.mebibytes, _total(self._replica, workers))
