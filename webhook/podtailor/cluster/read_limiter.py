"""Limits the live reads that pods cause, so that a wide map task with a typo can't flood the API server."""

import math
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field

from podtailor.cluster.client import ApiError

# A read's result is reused for this long, so pods that queued behind a time-out don't each wait for one of
# their own. An object that is created in the meantime arrives through its watch.
WINDOW_SECONDS = 1.0
# These count the reads that are running, or that ended within the window.
MAX_READS_PER_NAMESPACE = 10
MAX_READS = 50


@dataclass
class _Read:
    namespace: str
    names: frozenset[str]
    outcome: Future[None] = field(default_factory=Future)
    ended: float = math.inf


class ReadLimiter:
    def __init__(
        self,
        read: Callable[[str, Sequence[str]], None],
        is_known: Callable[[str], bool],
        *,
        timeout: float,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._read = read
        self._is_known = is_known
        self._timeout = timeout
        self._clock = clock
        self._recent: list[_Read] = []
        self._lock = threading.Lock()

    def read(self, namespace: str, template_names: Sequence[str]) -> None:
        """Start a read, or wait for an equal one. If it fails, every caller that shares it gets the error."""
        mine = _Read(namespace, frozenset(template_names))
        chosen = self._choose(mine)
        if chosen is mine:
            try:
                self._read(namespace, template_names)
                mine.outcome.set_result(None)
            except Exception as error:
                mine.outcome.set_exception(error)
            mine.ended = self._clock()
        try:
            chosen.outcome.result(self._timeout)
        except TimeoutError:
            raise ApiError(f"reading namespace {namespace} timed out") from None

    def _choose(self, wanted: _Read) -> _Read:
        with self._lock:
            since = self._clock() - WINDOW_SECONDS
            self._recent = [read for read in self._recent if read.ended > since]
            same_namespace = [read for read in self._recent if read.namespace == wanted.namespace]
            for read in reversed(same_namespace):
                if read.names == wanted.names and self._still_answers(read):
                    return read
            if len(same_namespace) >= MAX_READS_PER_NAMESPACE or len(self._recent) >= MAX_READS:
                raise ApiError(
                    "too many pods are waiting for namespaces or templates that podtailor hasn't seen"
                )
            self._recent.append(wanted)
            return wanted

    def _still_answers(self, read: _Read) -> bool:
        # A successful read can't be reused once its namespace has left the catalog again.
        return (
            not read.outcome.done() or read.outcome.exception() is not None or self._is_known(read.namespace)
        )
