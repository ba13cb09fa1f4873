"""Rounds of run, recommend and run again, through the real engine, Prometheus and command."""

import time
from collections import defaultdict
from typing import NamedTuple

import pytest

from podtailor.history.runs import DAY_SECONDS
from podtailor.policy.spec.profile import read_profile
from tests.support.prometheus import GI, prometheus_with
from tests.support.prometheus_runs import Work, catalog_with, recommended_profiles, run_attempt
from tests.support.tools import require

pytestmark = pytest.mark.slow

RULE = {
    "sizeFromHistory": {"memory": {"max": "256Gi"}, "cpu": {}},
    "growOnRetry": {"memory": {"factor": 2, "max": "256Gi"}},
}
ROUNDS = 5
# Each round has over 50 runs, so it leaves nothing of the round before in a history.
DAYS, RUNS_A_DAY = 3, 17
ATTEMPTS = 2
TYPED = {"cpu": "8", "memory": "64Gi"}


def work_of(task, round_number, is_last_run):
    resources = {"requests": TYPED, "limits": TYPED}
    if task == "no-limit":
        resources = {"requests": TYPED}
    elif task == "retyped" and round_number >= 2:
        resources = dict.fromkeys(resources, TYPED | {"memory": "32Gi"})
    peak_gi = {"hungry": 100, "kills-unseen": 100, "insatiable": 900}.get(task, 20)
    if task in ("one-kill", "page-cache") and round_number == 0 and is_last_run:
        peak_gi = 70
    return Work("vision", task, resources, peak_gi * GI, cores=3, seconds=90)


def attempts_of(catalog, work, name, start):
    for attempt in range(ATTEMPTS):
        pod = run_attempt(catalog, work, name, start + 120 * attempt, attempt)
        [container] = pod.containers
        was_killed = container.reason == "OOMKilled"
        if work.task == "page-cache":
            container.peak = container.limits["memory"]
        if work.task == "kills-unseen":  # as on Flyte 2, which deletes the pod before any scrape
            container.reason, container.peak, pod.phase = (
                None,
                30 * GI if was_killed else container.peak,
                None,
            )
        yield pod
        if not was_killed:
            return


class Size(NamedTuple):
    cores: float
    request_gi: float
    limit_gi: float | None


class Played(NamedTuple):
    sizes: dict[str, list[Size]]  # of each task's first attempt, round by round
    profiles: list


@pytest.fixture(scope="module")
def played(tmp_path_factory):
    require("prometheus", "promtool")
    tasks = "steady", "no-limit", "retyped", "hungry", "kills-unseen", "one-kill", "page-cache", "insatiable"
    first_day = time.time() // DAY_SECONDS - ROUNDS * DAYS
    pods, profiles, sizes = [], [], defaultdict(list)
    for number in range(ROUNDS):
        catalog = catalog_with(RULE, profiles)
        for task in tasks:
            for index in range(DAYS * RUNS_A_DAY):
                start = (first_day + number * DAYS + index // RUNS_A_DAY) * DAY_SECONDS + 3600
                work = work_of(task, number, index == DAYS * RUNS_A_DAY - 1)
                attempts = list(attempts_of(catalog, work, f"{task}-{number}-{index}", start))
                pods += attempts
            [first] = attempts[0].containers
            limit = first.limits.get("memory")
            sizes[task].append(
                Size(first.requests["cpu"], round(first.requests["memory"] / GI, 1), limit and limit / GI)
            )
        if number < ROUNDS - 1:
            with prometheus_with(tmp_path_factory.mktemp("round"), pods) as url:
                profiles = recommended_profiles(url, f"{ROUNDS * DAYS + 1}d")
    return Played(sizes, list(map(read_profile, profiles)))


AS_TYPED, LOWERED = Size(8, 64, 64), Size(3.15, 22.8, 64)


def test_history_stays_under_the_size_that_was_typed(played):
    keys = sorted((profile.key.task, profile.key.asked) for profile in played.profiles)
    assert keys == sorted([("retyped", "8_32Gi"), *((task, "8_64Gi") for task in played.sizes)])


def test_a_steady_task_is_lowered_once_and_stays(played):
    assert played.sizes["steady"] == [AS_TYPED, *[LOWERED] * 4]


def test_a_task_with_no_limit_gets_none_and_does_not_shrink_round_by_round(played):
    assert played.sizes["no-limit"] == [size._replace(limit_gi=None) for size in played.sizes["steady"]]


def test_a_newly_typed_size_starts_a_new_history(played):
    assert played.sizes["retyped"] == [AS_TYPED, LOWERED, Size(8, 32, 32), *[Size(3.15, 22.8, 32)] * 2]


@pytest.mark.parametrize("task", ["hungry", "kills-unseen"])
def test_a_task_climbs_once_and_stays_up_when_its_kills_are_forgotten(played, task):
    assert played.sizes[task] == [AS_TYPED, *[Size(3.15, 114, 128)] * 4]


def test_one_kill_is_forgotten(played):
    assert played.sizes["one-kill"] == [AS_TYPED, Size(3.15, 79.8, 128), *[LOWERED] * 3]


def test_page_cache_that_fills_every_limit_does_not_ratchet_it_up(played):
    assert played.sizes["page-cache"] == [AS_TYPED, *[Size(3.15, 128, 128)] * 4]


def test_no_task_is_raised_past_the_rules_max(played):
    assert [size.limit_gi for size in played.sizes["insatiable"]] == [64, 256, 256, 256, 256]
