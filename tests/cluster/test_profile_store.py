"""`recommend --apply`, on a real API server."""

import time

import pytest
from click.testing import CliRunner

from podtailor.cli.main import main
from podtailor.cluster.profile_store import ProfileChange, ProfileStore
from podtailor.history.profiles import profile_name, profile_object, stored_runs
from podtailor.history.runs import DAY_SECONDS, history_of
from tests.history.builders import TASK, run
from tests.support.prometheus import GI, Container, Pod, prometheus_with
from tests.support.prometheus_proxy import Answer, proxy_to
from tests.support.tools import require

TODAY = run(day=100).ended


@pytest.fixture
def task(namespace):
    return TASK._replace(namespace=namespace)


@pytest.fixture
def merge(client, task):
    def merge(*runs, to=task, track=iter, client=client):
        histories = {to: history_of(runs)} if runs else {}
        return ProfileStore(client, task.namespace).merge(histories, TODAY, track)

    return merge


def stored(api, task):
    return api.get("TaskProfile", profile_name(task), task.namespace)


def test_new_runs_join_the_stored_ones_and_none_counts_twice(api, task, merge):
    first, second, third = run(30, day=98), run(day=99), run(day=100)
    assert merge(first, second).changes == {ProfileChange.CREATED: 1}
    api.patch("TaskProfile", profile_name(task), {"metadata": {"labels": {"team": "a"}}}, task.namespace)
    assert merge(second, third).changes == {ProfileChange.UPDATED: 1}
    profile = stored(api, task)
    assert stored_runs(profile["spec"]) == [third, second, first]
    assert (profile["spec"]["requests"]["memory"], profile["metadata"]["labels"]["team"]) == ("53Gi", "a")

    assert merge(third).changes == {ProfileChange.UNCHANGED: 1}
    assert stored(api, task) == profile


def test_a_limit_that_is_no_longer_needed_goes(api, task, merge):
    merge(run(day=40, killed_at_gi=64))
    assert stored(api, task)["spec"]["limits"] == {"memory": "128Gi"}
    merge(*(run(day=day) for day in range(50, 100)))
    assert "limits" not in stored(api, task)["spec"]


@pytest.mark.parametrize("exists", [False, True])
def test_runs_that_another_command_stores_meanwhile_are_kept(api, client, task, merge, exists):
    earlier, ours, theirs = [run(day=98)] * exists, run(day=99), run(day=100)
    merge(*earlier)

    class Overtaken:
        def __getattr__(self, name):
            return getattr(client, name)

        def list(self, *arguments):
            listing = client.list(*arguments)
            merge(theirs)
            return listing

    assert merge(ours, client=Overtaken()).changes == {ProfileChange.UPDATED: 1}
    assert stored_runs(stored(api, task)["spec"]) == [theirs, ours, *earlier]


def test_only_our_own_profiles_go_after_ninety_days_without_a_run(api, task, merge):
    for name, day, is_ours in (
        ("old", 9, True),
        ("recent", 10, True),
        ("theirs", 9, False),
        ("back", 9, True),
    ):
        profile = profile_object(task._replace(name=name), [run(day=day)])
        api.create(profile if is_ours else profile | {"metadata": {"name": name}}, task.namespace)
    assert merge(run(day=100), to=task._replace(name="back")).changes == {
        ProfileChange.REMOVED: 1,
        ProfileChange.UPDATED: 1,
    }
    left = {each["spec"]["task"] for each in api.list("TaskProfile", task.namespace)}
    assert left == {"recent", "theirs", "back"}
    assert merge(run(day=9)).changes == {}


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"metadata": {"labels": None}}, "lacks the label"),
        ({"spec": {"evidence": {"history": ["edited"]}}}, "'edited' is not a run"),
        ({"spec": {"requests": {"memory": "2GB"}}}, "is not a quantity"),
        ({"spec": {"task": "another"}}, "is for another task"),
    ],
)
def test_a_profile_that_someone_has_edited_is_left_alone(api, task, merge, change, words):
    merge(run(day=99))
    edited = api.patch("TaskProfile", profile_name(task), change, task.namespace)
    result = merge(run(day=100))
    assert (result.changes, result.failures) == ({ProfileChange.LEFT_ALONE: 1}, [])
    assert words in result.warnings[0]
    assert stored(api, task) == edited


def test_a_namespace_that_is_gone_is_no_failure(task, merge):
    result = merge(run(day=100), to=task._replace(namespace="gone"))
    assert (result.changes, result.failures) == ({ProfileChange.NO_NAMESPACE: 1}, [])


def test_kubectl_get_shows_the_sizes_beside_the_evidence(api, task, merge):
    merge(run(day=100, killed_at_gi=64), *(run(day=100, cores=2) for _ in range(4)))
    as_table = {"accept": "application/json;as=Table;v=v1;g=meta.k8s.io"}
    table = api.http.get(api.path("TaskProfile", namespace=task.namespace), headers=as_table).json()
    cells = zip(table["columnDefinitions"], table["rows"][0]["cells"], strict=True)
    shown = [cell for column, cell in cells if not column["priority"]]
    assert shown == [profile_name(task), 5, "64Gi", "10Gi", "96Gi", "128Gi", "8", "1890m", "2025-01-12"]


def test_the_command_merges_once_and_stores_nothing_from_a_partial_read(plane, api, task, tmp_path):
    require("prometheus", "promtool")
    now = time.time()
    pods = [
        Pod(f"run-{hours}", now - hours * 3600, 600, [Container(peak=hours * GI)], task.namespace)
        for hours in (30, 20, 3, 2)
    ]
    expired = profile_object(
        task._replace(name="expired"), [run()._replace(ended=int(now) - 99 * DAY_SECONDS)]
    )

    def apply(url, since):
        flags = [f"--prometheus={url}", f"--since={since}", f"--kubeconfig={plane.kubeconfig}"]
        command = ["recommend", "--apply", "-n", task.namespace, *flags]
        return CliRunner().invoke(main, command, catch_exceptions=False)

    def fails_last(request):
        return Answer(500, b"") if b"kube_pod_status_phase" in request.body else request.forward()

    with prometheus_with(tmp_path, [*pods, Pod("latest", now - 900, 30, namespace=task.namespace)]) as url:
        assert "TaskProfiles: 1 created" in apply(url, "25h").stdout
        api.create(expired)
        before = api.list("TaskProfile", task.namespace)
        with proxy_to(url, fails_last) as broken:
            assert apply(broken, "2d").exit_code == 2
        assert api.list("TaskProfile", task.namespace) == before

        assert "TaskProfiles: 1 removed, 1 updated" in apply(url, "2d").stdout
        again = apply(url, "4h")
    assert "TaskProfiles: 1 unchanged" in again.stdout
    assert "no pod has the label podtailor.io/asked" in again.stderr
    spec = stored(api, task)["spec"]
    assert (spec["evidence"]["runs"], spec["requests"]["memory"]) == (4, "48Gi")
