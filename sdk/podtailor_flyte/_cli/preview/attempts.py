"""Ask podtailor about each attempt of each call, and about each way in which the earlier ones could end."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from podtailor_flyte._cli.preview.calls import Json, TaskCall
from podtailor_flyte._cli.preview.jobs import is_job, make_object
from podtailor_flyte._cli.preview.podtailor import Podtailor
from podtailor_flyte._settings import PREFIX

MAX_RETRIES = 10  # enough for the longest `on-retry`, and for growth to show its trend
CAUSES = ("OutOfMemory", "OutOfDisk", "NodeLost", "Error")


class Attempt(NamedTuple):
    """One pod of a call. With a `cause`, it comes after `failures` earlier pods that all ended that way."""

    number: int
    cause: str | None = None
    failures: int = 0


Decided = tuple[TaskCall, dict[Attempt, Json]]
FIRST = Attempt(1)


def decide(calls: Sequence[TaskCall], podtailor: Podtailor, defaults: Mapping[str, str]) -> list[Decided]:
    """Return each call with podtailor's decision on each of its attempts."""
    decided: list[Decided] = [(call, {}) for call in calls]

    def ask(questions: Sequence[tuple[Decided, Attempt]]) -> None:
        answers = podtailor.decisions([_object(call, attempt, defaults) for (call, _), attempt in questions])
        for ((_, decisions), attempt), answer in zip(questions, answers, strict=True):
            decisions[attempt] = answer

    ask([(each, Attempt(1 + retry)) for each in decided for retry in range(1 + _retries(each[0]))])
    ask([(each, attempt) for each in decided for attempt in _after_each_cause(*each)])
    return decided


def _retries(call: TaskCall) -> int:
    return min(call.retries, MAX_RETRIES)


def _after_each_cause(call: TaskCall, decisions: Mapping[Attempt, Json]) -> Iterator[Attempt]:
    if is_job(call) or not decisions[FIRST]["readsFailures"]:
        return
    for cause in CAUSES:
        if cause == "NodeLost" and call.execution.is_flyte2:  # it repeats the attempt, and uses no retry
            yield from (Attempt(1, cause, count) for count in range(1, MAX_RETRIES + 1))
        else:
            yield from (Attempt(1 + count, cause, count) for count in range(1, _retries(call) + 1))


def _object(call: TaskCall, attempt: Attempt, defaults: Mapping[str, str]) -> Json:
    made = make_object(call, attempt.number, defaults)
    if attempt.cause:
        made["metadata"]["annotations"][f"{PREFIX}failures"] = ",".join([attempt.cause] * attempt.failures)
    return made
