"""Flyte's cache goes by the task's name, so these tests are about names."""

import pytest

from tests.sdk.pods import pods_of, settings_of, task_name_of
from tests.sdk.sdks import Refused

TWO_SIZES = "register(calling(tailor(cached, cpu=1), tailor(cached, cpu=2)))"


def names(closure):
    return [task_name_of(pod) for pod in pods_of(closure)]


def test_new_flytekit_keeps_the_name_and_the_cache_version(new_flytekit):
    closure = new_flytekit(TWO_SIZES)
    assert names(closure) == ["flytekit_flows.cached"] * 2
    assert {task["metadata"]["discoveryVersion"] for task in closure["tasks"]} == {"1"}
    assert not new_flytekit.warnings


def test_new_flytekit_keeps_the_name_of_a_map(new_flytekit):
    plain, sized = names(
        new_flytekit("register(calling(map_task(cached), tailor(map_task(cached), cpu=1), x=[1]))")
    )
    assert sized == plain
    assert not new_flytekit.warnings


def test_old_flytekit_names_each_size_and_warns_of_the_cache(old_flytekit):
    small, large = names(old_flytekit(TWO_SIZES))
    assert small != large
    assert "flytekit_flows.cached is cached" in old_flytekit.warnings[0]
    assert "name=" in old_flytekit.warnings[0]


def test_the_same_settings_give_the_same_name_in_another_process(old_flytekit):
    one = old_flytekit("tailor(double, cpu=1, override={'nodeSelector': {'a': '1', 'b': '2'}}).name")
    other = old_flytekit("tailor(double, override={'nodeSelector': {'b': '2', 'a': '1'}}, cpu='1').name")
    assert one == other


def test_a_task_with_no_cache_gets_no_warning(flytekit):
    flytekit("register(three_sizes, mapped)")
    assert not flytekit.warnings


def test_a_map_around_a_tailored_cached_task_warns(flytekit):
    flytekit("register(calling(map_task(tailor(cached, cpu=1)), x=[1]))")
    assert "with its own cache" in flytekit.warnings[0]


def test_a_name_is_shared_by_the_sizes_of_different_runs(flytekit):
    for memory in "1Gi", "64Gi":
        [pod] = pods_of(flytekit(f"expand(embed_with, memory={memory!r})", "calls"))
        assert task_name_of(pod) == "calls.embed_sized"
        assert settings_of(pod) == {"memory": memory}
        assert not flytekit.warnings


@pytest.mark.parametrize("call", ["tailor({}, {})", "tailor(map_task({}), {})", "map_task(tailor({}, {}))"])
def test_under_one_name_sizes_share_a_cache_and_tasks_do_not(flytekit, call):
    def cache_key(task, cpu):
        tailored = call.format(task, f"name='shared', cpu={cpu}")
        [registered] = flytekit(f"register(calling({tailored}, x={[1] if 'map' in call else 1}))")["tasks"]
        return registered["id"]["name"], registered["metadata"]["discoveryVersion"]

    small, large, other = cache_key("cached", 1), cache_key("cached", 2), cache_key("cached_too", 1)
    assert small == large
    assert other[0] == small[0]
    assert other[1] != small[1]


def test_a_name_leaves_the_originals_cache_version(flytekit):
    assert flytekit("tailor(cached, name='shared', cpu=1) and cached.metadata.cache_version") == "1"


def test_one_name_for_two_sizes_in_one_dynamic_fails_that_dynamic(flytekit):
    assert "give this call a name of its own" in flytekit("expand(clashing, count=2)")["error"]["message"]


def test_one_name_for_equal_maps_is_fine(flytekit):
    assert names(flytekit("expand(named_maps, count=2)")) == ["shared", "shared"]


@pytest.mark.parametrize("name", ["cached", "double"])
def test_the_name_of_a_task_that_exists_is_refused(flytekit, name):
    with pytest.raises(Refused, match=f"flytekit_flows.{name} is already"):
        flytekit(f"tailor(cached, cpu=1, name={name!r})")
