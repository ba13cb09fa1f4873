"""Where the time of one review goes, under cProfile and without HTTP."""

import asyncio
import cProfile
import os
from collections.abc import Callable, Iterable

import orjson

from benchmarks.speed import show
from benchmarks.workload import flyte_pod, review, tailor_policy
from podtailor.engine import pipeline
from podtailor.engine.admit import admit
from podtailor.engine.patch import make_patch
from podtailor.policy.catalog.catalog import Catalog
from podtailor.server import logs
from podtailor.server.admission import Admission
from podtailor.server.answers import Refusals, Route
from podtailor.server.calls import Call
from podtailor.server.decision_log import decision_fields
from podtailor.server.fair_queue import FairQueue
from podtailor.server.review import read_review
from podtailor.server.worker_pool import WorkerPool

ENGINE_STAGES = {
    "the layers": pipeline.LAYERS,
    "the steps": pipeline.STEPS,
    "the checks": pipeline.CHECKS,
    "the patch": [make_patch],
}
SERVER_STAGES = {"reading the review": [read_review], "the log line": [decision_fields, logs.write]}


def main() -> None:
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)  # The log goes straight to the descriptor.
    logs.configure("info")
    catalog = Catalog()
    catalog.put(tailor_policy("profiled"))
    admission = Admission(catalog, FairQueue(WorkerPool()), Refusals())
    bodies = [orjson.dumps(review(flyte_pod(seed), "profiled")) for seed in range(5_000)]

    async def answer_all() -> None:
        for body in bodies:
            await admission.answer(Call(body), Route.MUTATE)
            await asyncio.sleep(0)  # or the namespace would use up its share of the loop's turn

    with cProfile.Profile() as profile:
        asyncio.run(answer_all())
    seconds = {entry.code: entry.totaltime for entry in profile.getstats()}

    def share(functions: Iterable[Callable[..., object]]) -> float:
        return (
            sum(seconds.get(each.__code__, 0) for each in set(functions)) / seconds[Admission.answer.__code__]
        )

    engine = {stage: share(functions) for stage, functions in ENGINE_STAGES.items()}
    engine["the rest: annotations, drafts, the record"] = share([admit]) - sum(engine.values())
    server = {stage: share(functions) for stage, functions in SERVER_STAGES.items()}
    server["the rest: the queue, metrics, the answer"] = 1 - share([admit]) - sum(server.values())
    for part, shares in (("The engine's", engine), ("The server's", server)):
        print(f"{part} share of a review's time, without HTTP: {sum(shares.values()):.0%}")
        for stage, fraction in shares.items():
            show(stage, f"{fraction:.0%}")


if __name__ == "__main__":
    main()
