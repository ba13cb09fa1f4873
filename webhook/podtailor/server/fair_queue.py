"""Shares a replica's event loop, workers and memory between namespaces."""

import asyncio
import time
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any, TypeVar
from weakref import WeakValueDictionary

from podtailor.server.calls import Call, Shed, ShedCause
from podtailor.server.worker_pool import WorkerDied, WorkerPool

T = TypeVar("T")

# A namespace's share of one turn of the event loop. A review on a new connection takes about eight turns.
TURN_SECONDS = 0.005
# The total of the bodies that are arriving or waiting: four of the largest.
MAX_QUEUED_BYTES = 32 * 2**20
# Parsing can multiply a body's size by thirty, so the workers take only one body above this at a time.
# No such pod can be stored: etcd takes 1.5 MiB.
HUGE_BYTES = 2 * 2**20


class FairQueue:
    """Runs a call's work in its namespace's turn. Whoever makes a Call must `release` it."""

    def __init__(self, workers: WorkerPool) -> None:
        self.queued_bytes = 0
        self._sizes: dict[Call, int] = {}  # the oldest call first
        self._spent: dict[str, float] = {}  # each namespace's seconds in this turn of the event loop
        self._workers = workers
        self._namespace_locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._huge_lock = asyncio.Lock()

    async def run_on_loop(self, call: Call, function: Callable[..., T], *arguments: Any) -> T:
        """Return `function(*arguments)` and charge its time to the call's namespace. Raises Shed."""
        namespace = call.namespace
        if self._spent.get(namespace, 0) > TURN_SECONDS:
            await asyncio.sleep(0)  # Most calls get the very next turn, and so needn't pay for `waiting`.
        if self._spent.get(namespace, 0) > TURN_SECONDS:
            async with self.waiting(call):
                while self._spent.get(namespace, 0) > TURN_SECONDS:
                    await asyncio.sleep(0)
        started = time.monotonic()
        try:
            return function(*arguments)
        finally:
            if not self._spent:
                asyncio.get_running_loop().call_soon(self._spent.clear)
            self._spent[namespace] = self._spent.get(namespace, 0) + time.monotonic() - started

    async def run_in_worker(self, call: Call, function: Callable[..., T], *arguments: Any) -> T:
        """Return `function(review, *arguments)` from a worker process. Raises Shed and BadReview."""
        async with self.waiting(call), AsyncExitStack() as turn:
            # Only the call that holds its namespace's lock queues for a worker, first come, first served.
            # So namespaces take the workers in turn, and none has more than one.
            await turn.enter_async_context(self._namespace_locks.setdefault(call.namespace, asyncio.Lock()))
            if len(call.body) > HUGE_BYTES:
                await turn.enter_async_context(self._huge_lock)
            worker = await turn.enter_async_context(self._workers.borrow())
            # If the call is shed from here on, it is answered at once, but the worker stays busy.
            work = worker.run(function, call.body, arguments, timeout=call.patience)
            result = await asyncio.shield(_finish_turn(turn.pop_all(), work))
        if isinstance(result, WorkerDied):
            call.give_up(ShedCause.WORKER_DIED)
            raise Shed
        if isinstance(result, Exception):
            raise result
        return result

    @asynccontextmanager
    async def waiting(self, call: Call) -> AsyncIterator[None]:
        """Interrupt the block with Shed at the call's deadline, if its caller hangs up, or to make room."""
        call.forget_review()  # Only the body is counted, and its parsed form can be thirty times as large.
        self.count(call)
        hangup = asyncio.create_task(self._shed_on_hangup(call))
        try:
            async with asyncio.timeout(call.arrived + call.patience - time.monotonic()) as call.timeout:
                yield
        except TimeoutError:
            self._shed(call, ShedCause.DEADLINE)
        finally:
            call.timeout = None
            hangup.cancel()
        if call.shed:
            raise Shed

    def count(self, call: Call) -> None:
        """Count the body so far toward the queue's limit, and make room. Raises Shed if this call must go."""
        if not call.shed:
            self.queued_bytes += len(call.body) - self._sizes.get(call, 0)
            self._sizes[call] = len(call.body)
        while self.queued_bytes > MAX_QUEUED_BYTES:
            self._shed(self._costliest_call(), ShedCause.QUEUE_FULL)
        if call.shed:
            raise Shed

    def release(self, call: Call) -> None:
        self.queued_bytes -= self._sizes.pop(call, 0)

    def _costliest_call(self) -> Call:
        """Return the largest call, and of equals the newest, in the namespace that has queued most."""
        totals = Counter[str]()
        for call, size in self._sizes.items():
            totals[call.namespace] += size
        return max(reversed(self._sizes), key=lambda call: (totals[call.namespace], self._sizes[call]))

    async def _shed_on_hangup(self, call: Call) -> None:
        await call.hangup()
        self._shed(call, ShedCause.CALLER_GONE)

    def _shed(self, call: Call, cause: ShedCause) -> None:
        self.release(call)
        call.give_up(cause)


async def _finish_turn(turn: AsyncExitStack, work: Awaitable[T]) -> T:
    """Wait for the work, and then give back the worker and the locks."""
    async with turn:
        return await work
