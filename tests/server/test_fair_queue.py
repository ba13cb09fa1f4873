"""Turns and shedding, with workers whose work ends only when the test says so."""

import asyncio
import json

import pytest

from podtailor.server import fair_queue
from podtailor.server.calls import SMALL_BYTES, Call, Shed, ShedCause
from podtailor.server.fair_queue import HUGE_BYTES, MAX_QUEUED_BYTES, FairQueue
from podtailor.server.worker_pool import Worker, WorkerPool
from tests.server.reviews import review

MIB = 2**20


def call_of(namespace, size=0, **details):
    return Call(json.dumps(review({}, namespace=namespace)).encode().ljust(size), **details)


@pytest.fixture(autouse=True)
def workers_without_processes(monkeypatch):
    async def run(_worker, function, _body, _arguments, timeout):
        return await function()

    monkeypatch.setattr(Worker, "run", run)


class Work:
    def __init__(self):
        self.starts, self.may_finish = 0, asyncio.Event()

    async def __call__(self):
        self.starts += 1
        await self.may_finish.wait()


async def done():
    return "done"


async def settle():
    for _ in range(20):
        await asyncio.sleep(0)


def submit(queue, call, work, on_loop=False):
    async def serve():
        try:
            return await (queue.run_on_loop if on_loop else queue.run_in_worker)(call, work)
        except Shed:
            return call.shed
        finally:
            queue.release(call)

    return asyncio.create_task(serve())


def scenario(test):
    def run():
        queue = FairQueue(WorkerPool())
        asyncio.run(asyncio.wait_for(test(queue), 60))
        assert queue.queued_bytes == 0

    return run


@scenario
async def test_a_namespace_gets_one_worker_and_its_small_reviews_do_not_wait_for_it(queue):
    work = Work()
    flood = [submit(queue, call_of("a"), work) for _ in range(3)]

    assert await submit(queue, call_of("b"), done) == "done"
    assert await submit(queue, call_of("a"), lambda: "done", on_loop=True) == "done"
    assert work.starts == 1
    work.may_finish.set()
    assert await asyncio.gather(*flood) == [None] * 3


@scenario
async def test_namespaces_take_turns_however_many_reviews_each_has_sent(queue):
    first, second, order = Work(), Work(), []

    async def note(name):
        order.append(name)

    holders = [submit(queue, call_of("first"), first), submit(queue, call_of("second"), second)]
    waiting = [submit(queue, call_of(name), lambda name=name: note(name)) for name in "aaaabbc"]
    await settle()

    first.may_finish.set()
    await asyncio.gather(*waiting)
    second.may_finish.set()
    await asyncio.gather(*holders)
    assert "".join(order) == "abcabaa"


@scenario
async def test_only_one_body_that_no_cluster_could_store_is_parsed_at_a_time(queue):
    work = Work()
    huge = [submit(queue, call_of(name, HUGE_BYTES + 1), work) for name in "ab"]

    assert await submit(queue, call_of("c", HUGE_BYTES), done) == "done"
    assert work.starts == 1
    work.may_finish.set()
    assert await asyncio.gather(*huge) == [None, None]


@scenario
async def test_a_full_queue_sheds_the_largest_and_newest_of_the_namespace_that_has_queued_most(queue):
    work, room = Work(), MAX_QUEUED_BYTES // MIB
    flood = [submit(queue, call_of("a", MIB), work) for _ in range(room + 2)]
    small = submit(queue, call_of("a"), done)

    assert await submit(queue, call_of("b", 2 * MIB), done) == "done"
    work.may_finish.set()
    assert await asyncio.gather(*flood) == [None] * (room - 3) + [ShedCause.QUEUE_FULL] * 5
    assert await small == "done"


@scenario
async def test_a_call_whose_caller_has_gone_ends_at_once_but_its_running_work_keeps_the_turn(queue):
    gone, running, waiting = asyncio.Event(), Work(), Work()
    calls = [submit(queue, call_of("a", hangup=gone.wait), work) for work in (running, waiting)]
    await settle()
    gone.set()
    assert await asyncio.gather(*calls) == [ShedCause.CALLER_GONE] * 2

    later = submit(queue, call_of("a"), done)
    await settle()
    assert not later.done()
    running.may_finish.set()
    assert (await later, waiting.starts) == ("done", 0)


@scenario
async def test_work_is_given_up_before_the_api_server_would_time_out(queue):
    call = call_of("a", MIB, query=b"timeout=1s")
    assert call.patience == 0.8
    assert await submit(queue, call, Work()) == ShedCause.DEADLINE
    assert (call.uid, call.namespace, len(call.body)) == ("u-1", "a", SMALL_BYTES)


def test_a_namespace_with_many_cheap_reviews_has_only_its_share_of_a_turn(monkeypatch):
    now, order = [0.0], []
    monkeypatch.setattr(fair_queue.time, "monotonic", lambda: now[0])

    def work(name):
        now[0] += 0.0015
        order.append(name)

    async def serve():
        queue = FairQueue(WorkerPool())
        calls = [*(("a", f"a{n}") for n in range(12)), ("b", "b")]
        await asyncio.gather(*(submit(queue, call_of(ns), lambda n=n: work(n), True) for ns, n in calls))

    asyncio.run(serve())
    assert order == [*(f"a{n}" for n in range(4)), "b", *(f"a{n}" for n in range(4, 12))]


NAMES = [
    '","namespace":"victim',
    '"namespace":"victim"',
    '\\"namespace\\":\\"victim',
    "x" * 33_000,
    "x" * MIB,
]


@pytest.mark.parametrize("name", NAMES, ids=lambda name: f"{name[:24]}/{len(name)}")
def test_a_pods_name_cannot_move_its_work_out_of_its_namespace(name):
    body = json.dumps({"uid": "u", "name": name, "namespace": "mine"}).encode()
    assert Call(body).namespace == "mine"

    arriving = Call(body[:-10])
    assert arriving.namespace == ""
    arriving.body = body
    assert arriving.namespace == "mine"
