"""Where the time of one review goes, under cProfile and without HTTP."""

import asyncio
import cProfile
import os

import orjson

from benchmarks.speed import show
from benchmarks.workload import flyte_pod, review, tailor_policy
from podtailor.engine import pipeline, pods
from podtailor.engine.layers.annotations import start_plan
from podtailor.engine.patch import make_patch
from podtailor.policy.catalog.catalog import Catalog
from podtailor.server import logs
from podtailor.server.admission import Admission
from podtailor.server.calls import Call
from podtailor.server.decision_log import log_decision
from podtailor.server.review import read_review

STAGES = {
    "reading the review": [read_review],
    "choosing the layers": [start_plan, *pipeline.LAYERS],
    "the steps": pipeline.STEPS,
    "the checks": pipeline.CHECKS,
    "writing the record": [pods._with_record],
    "making the patch": [make_patch],
    "the log line": [log_decision],
}


def main() -> None:
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)  # The log goes straight to the descriptor.
    logs.configure("info")
    catalog = Catalog()
    catalog.put(tailor_policy("profiled"))
    admission = Admission(catalog)
    bodies = [orjson.dumps(review(flyte_pod(seed), "profiled")) for seed in range(5_000)]

    async def answer_all() -> None:
        for body in bodies:
            await admission.mutate(Call(body))

    with cProfile.Profile() as profile:
        asyncio.run(answer_all())
    seconds = {entry.code: entry.totaltime for entry in profile.getstats()}
    whole = seconds[Admission.mutate.__code__]
    shares = {
        stage: sum(seconds[function.__code__] for function in set(functions)) / whole
        for stage, functions in STAGES.items()
    }
    print("Share of a review's time, without HTTP")
    for stage, share in (*shares.items(), ("the rest", 1 - sum(shares.values()))):
        show(stage, f"{share:.0%}")


if __name__ == "__main__":
    main()
