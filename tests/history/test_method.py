import pytest

from podtailor.history.method import Recommendation, recommend_sizes
from podtailor.history.runs import history_of
from podtailor.policy.spec.profile import Asked
from tests.history.builders import ASKED, GI, MI, run


def sizes(*runs, asked=ASKED):
    return recommend_sizes(asked, history_of(runs))


def test_requests_wait_for_three_runs():
    assert sizes() == sizes(run(), run()) == Recommendation()


@pytest.mark.parametrize(("runs", "request_gi"), [(4, 16), (5, 15), (10, 13), (20, 12)])
def test_the_memory_request_is_the_largest_peak_with_a_margin_that_shrinks_with_more_runs(runs, request_gi):
    assert sizes(run(10), *(run(1) for _ in range(runs - 1))) == Recommendation(1050, request_gi * GI)


def test_the_memory_request_is_at_least_256mi_and_at_most_the_limit():
    assert sizes(*(run(0.01) for _ in range(3))).memory_request == 256 * MI
    assert sizes(*(run(60) for _ in range(3))) == Recommendation(1050, 64 * GI)
    assert sizes(*(run(0.01) for _ in range(3)), asked=Asked(0, 100 * MI)) == Recommendation(None, 100 * MI)


def test_cpu_is_the_mean_use_with_a_margin_and_never_above_what_was_asked():
    assert sizes(*(run(cores=tenths / 10) for tenths in range(1, 21))).millicores == 1103
    assert sizes(*(run(cores=12) for _ in range(3))).millicores == 8000
    assert sizes(*(run(cores=0) for _ in range(3))).millicores == 1


def test_cpu_does_not_sink_round_by_round_where_a_busy_node_holds_tasks_to_their_request():
    request = 2
    for _ in range(10):
        request = sizes(*(run(cores=min(need, request)) for need in (2.9, 3, 3.1))).millicores / 1000
    assert request == pytest.approx(3.15, abs=0.01)


def test_a_run_whose_cpu_is_unknown_is_not_taken_for_idle():
    assert sizes(run(cores=2), run(cores=None), run(cores=None)).millicores is None


@pytest.mark.parametrize(
    ("runs", "limit_gi"),
    [
        pytest.param([run(64)], None, id="page cache that fills the limit is no need for more"),
        pytest.param([run(20, killed_at_gi=64)], 128, id="one kill, whose peak was missed"),
        pytest.param([run(20, killed_at_gi=64, seconds=5)], 128, id="a kill counts however short the run"),
        pytest.param([run(killed_at_gi=64), run(killed_at_gi=128)], 256, id="a ladder"),
        pytest.param([run(killed_at_gi=96)], 128, id="a kill at a limit between two steps"),
        pytest.param([run(200)], 256, id="only the retry's peak tells of the kills"),
        pytest.param([run(128), run(killed_at_gi=64)], 128, id="page cache that fills the raised limit"),
        pytest.param([run(killed_at_gi=0)], None, id="killed by the node, with no limit"),
    ],
)
def test_the_limit_doubles_until_it_holds_every_peak_and_is_above_every_kill(runs, limit_gi):
    assert sizes(*runs).memory_limit == (limit_gi and limit_gi * GI)


def test_a_kill_is_a_peak_at_the_asked_size():
    assert sizes(run(5, killed_at_gi=64), *(run(5) for _ in range(4)))[1:] == (96 * GI, 128 * GI)


def test_one_kill_is_forgotten_after_fifty_more_runs():
    runs = [run(killed_at_gi=64), *(run(day=day) for day in range(1, 51))]
    assert sizes(*runs[:-1]).memory_limit == 128 * GI
    assert sizes(*runs).memory_limit is None


def test_a_resource_that_the_task_does_not_ask_for_gets_no_size():
    assert sizes(*(run() for _ in range(3)), asked=Asked(2000, 0)) == Recommendation(1050)
