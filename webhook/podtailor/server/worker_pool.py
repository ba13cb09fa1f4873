"""Starts, lends out and replaces the worker processes, which take the reviews that are costly."""

import asyncio
import logging
import pickle
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any, Self, TypeVar

from podtailor.server import worker
from podtailor.server.worker import LENGTH

log = logging.getLogger(__name__)

T = TypeVar("T")

# A namespace gets one at a time, so with two the others always have one. Each costs some 25 MiB.
WORKERS = 2


class WorkerDied(Exception):
    """The worker ended, or was killed for taking too long, before it replied."""


class Worker:
    """One child process, which is replaced whenever it ends. It does one piece of work at a time."""

    def __init__(self) -> None:
        self._process: asyncio.subprocess.Process | None = None

    async def start(self) -> asyncio.subprocess.Process:
        """Return the process, after starting one if there is none alive."""
        if self._process is None or self._process.returncode is not None:
            self._process = await asyncio.create_subprocess_exec(
                *(sys.executable, "-P", "-m", worker.__name__),
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.PIPE,
            )
        return self._process

    async def stop(self) -> None:
        if process := self._process:
            with suppress(ProcessLookupError):
                process.kill()
            await process.wait()

    async def run(
        self, function: Callable[..., T], body: bytes | bytearray, arguments: tuple[Any, ...], timeout: float
    ) -> T | Exception:
        """Return `function(review, *arguments)`, or else BadReview or WorkerDied as a value.

        Nothing is raised, since nobody may be left to catch it.
        """
        request = pickle.dumps((function, body, arguments))
        try:
            async with asyncio.timeout(timeout):
                result: T | Exception = pickle.loads(await self._exchange(request))
                return result
        except (OSError, EOFError, RuntimeError) as error:  # uvloop's word for a closed pipe is RuntimeError.
            cause = f"it spent {timeout:g} s on one review" if isinstance(error, TimeoutError) else str(error)
            log.warning("replacing a worker process", extra={"cause": cause})
        await self.stop()
        with suppress(OSError):  # The next piece of work tries again, and logs the cause.
            await self.start()
        return WorkerDied()

    async def _exchange(self, request: bytes) -> bytes:
        process = await self.start()
        assert process.stdin
        assert process.stdout
        process.stdin.writelines((LENGTH.pack(len(request)), request))
        (length,) = LENGTH.unpack(await process.stdout.readexactly(LENGTH.size))
        return await process.stdout.readexactly(length)


class WorkerPool:
    """The processes run from the start of an `async with` block to its end."""

    def __init__(self) -> None:
        self._workers = [Worker() for _ in range(WORKERS)]
        self._idle = asyncio.Queue[Worker]()
        for each in self._workers:
            self._idle.put_nowait(each)

    async def __aenter__(self) -> Self:
        for each in self._workers:
            await each.start()
        return self

    async def __aexit__(self, *_: object) -> None:
        for each in self._workers:
            await each.stop()

    @asynccontextmanager
    async def borrow(self) -> AsyncIterator[Worker]:
        """Wait for an idle worker, first come, first served."""
        borrowed = await self._idle.get()
        try:
            yield borrowed
        finally:
            self._idle.put_nowait(borrowed)
