"""Reads a namespace or templates that the catalog lacks, in threads so that the event loop goes on."""

import asyncio
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

# Blocks while it reads a namespace, and templates by name, into the catalog. Raises if it can't.
ReadMissing = Callable[[str, Sequence[str]], None]

# Each read may block for its whole time-out. The read limiter lets one namespace take ten of these.
THREADS = 32


class CacheMiss(NamedTuple):
    namespace: str
    templates: tuple[str, ...] = ()


class LiveReads:
    """Runs the reads. Pods with the same miss share one, so that a wide map task can't take every thread."""

    def __init__(self, read: ReadMissing) -> None:
        self._read = read
        self._threads = ThreadPoolExecutor(THREADS)
        self._running: dict[CacheMiss, asyncio.Future[str | None]] = {}

    async def read(self, miss: CacheMiss) -> str | None:
        """Wait for the read, and return why it failed, or None if it succeeded."""
        if miss not in self._running:
            self._running[miss] = asyncio.wrap_future(self._threads.submit(self._try, miss))
            self._running[miss].add_done_callback(lambda _: self._running.pop(miss))
        return await asyncio.shield(self._running[miss])

    def _try(self, miss: CacheMiss) -> str | None:
        try:
            self._read(*miss)
        except Exception as error:
            return f"podtailor could not read the namespace's configuration: {error}"
        return None
