"""Real worker processes: they do the work, and are replaced when they overrun or die."""

import asyncio
import json
import operator

import psutil

from podtailor.server.calls import Call
from podtailor.server.review import BadReview
from podtailor.server.worker_pool import WORKERS, WorkerDied, WorkerPool
from tests.server.reviews import review
from tests.support.waiting import PATIENCE_SECONDS

BODY = json.dumps(review({})).encode()


def worker_ids():
    children = psutil.Process().children()
    return {child.pid for child in children if child.cmdline()[-1:] == ["podtailor.server.worker"]}


async def uid_from(worker, body=BODY):
    return await worker.run(operator.attrgetter("uid"), body, (), PATIENCE_SECONDS)


def test_a_worker_outlives_bad_input_is_replaced_after_an_overrun_or_a_crash_and_ends_with_the_pool(capfd):
    async def use():
        async with WorkerPool() as pool, pool.borrow() as worker:
            assert await uid_from(worker) == Call(BODY).uid
            started = worker_ids()
            assert len(started) == WORKERS
            assert isinstance(await uid_from(worker, b"{"), BadReview)
            assert worker_ids() == started

            busy = (await worker.start()).pid
            psutil.Process(busy).suspend()
            assert isinstance(await worker.run(len, BODY, (), timeout=0.05), WorkerDied)
            assert not psutil.pid_exists(busy)

            crash = await worker.run(operator.attrgetter("hunter2"), BODY, (), PATIENCE_SECONDS)
            assert isinstance(crash, WorkerDied)
            assert await uid_from(worker) == "u-1"

    asyncio.run(use())

    assert not worker_ids()
    logged = capfd.readouterr().err
    assert json.loads(logged)["exception"] == "AttributeError"
    assert "hunter2" not in logged
