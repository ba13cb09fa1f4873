import random

import pytest

from podtailor.history.profiles import profile_name, profile_object, stored_runs
from podtailor.history.runs import history_of
from podtailor.history.savings import EndedRun, Hours, Reservation, estimate, tally_runs
from podtailor.kube.names import subdomain_fault
from podtailor.policy.spec.profile import Asked, read_profile
from tests.history.builders import GI, TASK, run


def varied_runs(chance, count):
    return [
        run(
            chance.uniform(0, 100),
            day=chance.randrange(chance.choice([2, 30])),
            cores=chance.choice([None, 0, 0.25, 3]),
            killed_at_gi=chance.choice([None] * 20 + [0, 64]),
        )
        for _ in range(count)
    ]


def test_a_run_counts_if_it_lasted_a_minute_or_was_killed():
    counted = {run(seconds=60), run(seconds=1, killed_at_gi=64)}
    assert set(history_of([*counted, run(seconds=59)])) == counted


def test_one_wide_map_of_small_subtasks_does_not_push_out_the_large_runs():
    large = [run(50, day=day) for day in range(5)]
    small = [run(index / 1000, day=5) for index in range(1000)]
    assert history_of(large + small) == small[:-21:-1] + large[::-1]


def test_a_days_kill_is_among_its_largest_whatever_its_peak():
    killed = run(1, killed_at_gi=64)
    assert killed in history_of([killed, *(run(64) for _ in range(30))])


def test_two_readings_of_one_run_count_once_with_the_most_of_each():
    whole, part = run(9, pod="a", cores=2), run(30, pod="a", cores=7, seconds=100, killed_at_gi=64)
    assert history_of([part, whole]) == [whole._replace(peak_bytes=30 * GI, killed_at_bytes=64 * GI)]


def test_a_pods_name_on_another_day_is_another_run():
    assert len(history_of([run(pod="a"), run(pod="a", day=1)])) == 2


@pytest.mark.parametrize("seed", range(20))
def test_merging_overlapping_reads_through_a_stored_profile_gives_the_history_of_one_read(seed):
    chance = random.Random(seed)
    runs = varied_runs(chance, chance.choice([10, 300]))
    stored = []
    for part in (chance.sample(runs, len(runs) // 2), runs[::2], runs[1::2], runs[:5]):
        obj = profile_object(TASK, history_of(stored + part))
        assert read_profile(obj).problems == ()
        stored = stored_runs(obj["spec"])
    assert stored == history_of(runs)


def test_a_tally_keeps_a_bounded_number_of_runs_and_the_same_history():
    runs = varied_runs(random.Random(0), 2000)
    [tally] = tally_runs(EndedRun(TASK, each, Reservation(*TASK.asked)) for each in runs).values()
    assert (tally.runs, history_of(tally.recent)) == (2000, history_of(runs))
    assert len(tally.recent) < 100


def test_each_task_and_size_has_a_valid_name_of_its_own():
    names = ["flows.Train_2", "flows-train-2", "_", "x" * 63, "a\x1b[2J"]
    tasks = [TASK._replace(name=name) for name in names]
    tasks += [TASK, TASK._replace(domain="staging"), TASK._replace(asked=Asked(8000, GI))]
    assert len({profile_name(task) for task in tasks}) == len(tasks)
    assert not any(subdomain_fault(profile_name(task)) for task in tasks)


@pytest.mark.parametrize(
    ("reservation", "peak_gi", "memory_gi", "cores"),
    [
        pytest.param(Reservation(8000, 64 * GI), 20, 24, 3.15, id="lowered"),
        pytest.param(Reservation(8000, 64 * GI), 1, 16, 3.15, id="to no less than a quarter"),
        pytest.param(Reservation(3150, 16 * GI, may_be_sized=True), 1, 16, 3.15, id="and only once"),
        pytest.param(Reservation(1000, 8 * GI), 20, 24, 1, id="only memory is raised"),
        pytest.param(Reservation(8000, 64 * GI, has_gpu=True), 20, 64, 8, id="a GPU"),
        pytest.param(Reservation(8000, 64 * GI, has_memory_limit=False), 100, 64, 3.15, id="no limit"),
    ],
)
def test_the_estimate_is_what_the_webhook_would_give(reservation, peak_gi, memory_gi, cores):
    runs = [run(peak_gi, cores=3, seconds=180) for _ in range(20)]
    [tally] = tally_runs(EndedRun(TASK, each, reservation) for each in runs).values()
    found = estimate(TASK, tally, history_of(runs))
    assert found.memory == Hours(reservation.memory_bytes / GI, peak_gi, memory_gi)
    assert found.cpu == Hours(reservation.millicores / 1000, 3, cores)
