"""TaskProfiles and LimitRanges, in the catalog and from files."""

import json
import pickle

import pytest

from podtailor.policy.files.config import load_config
from podtailor.policy.problems import InputError
from tests.engine.builders import NAMESPACE, task_pod
from tests.policy.catalog.builders import catalog_of, limit_range, profile

TASK = "vision", "production", "flows-train"


def load(folder, *objects):
    (folder / "objects.json").write_text(json.dumps(objects))
    return load_config([folder])


def test_a_profile_is_found_only_for_its_own_namespace_task_and_size():
    catalog = catalog_of(profile(), profile("small", asked={"cpu": 1}))
    assert catalog.settings(NAMESPACE).profile(*TASK, "8_64Gi").memory_request.text == "18Gi"
    assert catalog.settings(NAMESPACE).profile(*TASK, "1_0").name == "small"
    assert catalog.settings(NAMESPACE).profile(*TASK, "8_32Gi") is None
    assert catalog.settings(NAMESPACE).profile("speech", *TASK[1:], "8_64Gi") is None
    assert catalog.settings("other").profile(*TASK, "8_64Gi") is None


def test_profiles_come_and_go_without_outdating_or_enlarging_the_settings():
    catalog = catalog_of()
    settings, found = catalog.settings(NAMESPACE), []
    for change in (
        lambda: catalog.put(profile("b")),
        lambda: catalog.put(profile("a")),
        lambda: catalog.put(profile("a", task="another")),
        lambda: catalog.discard("TaskProfile", NAMESPACE, "b"),
    ):
        change()
        found.append(getattr(settings.profile(*TASK, "8_64Gi"), "name", None))
    assert found == ["b", "a", "b", None]
    assert (catalog.settings(NAMESPACE), settings.own_size) == (settings, 0)


def test_a_worker_is_sent_only_the_profiles_of_its_own_task():
    settings = catalog_of(profile(), profile("other", task="other-task")).settings(NAMESPACE)
    pod = task_pod(labels=dict(zip(("project", "domain", "task-name"), TASK, strict=True)))
    sent = pickle.dumps((settings, settings.profiles_of(pod)))
    assert b"other-task" not in sent
    copy, profiles = pickle.loads(sent)
    copy.use_profiles(profiles)
    assert copy.profile(*TASK, "8_64Gi") == settings.profile(*TASK, "8_64Gi")


def test_an_invalid_profile_in_a_file_is_a_warning_and_has_no_sizes(tmp_path):
    config = load(tmp_path, profile(requests={"memory": "2GB", "cpu": 1}))
    [warning] = map(str, config.warnings)
    assert "objects.json:1: spec.requests.memory" in warning
    assert config.catalog.settings(NAMESPACE).profile(*TASK, "8_64Gi").cpu_request is None


def test_a_limit_range_reaches_its_own_namespaces_settings(tmp_path):
    bounds = {"min": {"cpu": 0.5}, "max": {"memory": "32Gi"}, "maxLimitRequestRatio": {"memory": 2}}
    storage = {"type": "PersistentVolumeClaim", "max": {"storage": "1Ti"}}
    catalog = load(tmp_path, limit_range({"type": "Container", **bounds}, storage)).catalog
    [item] = catalog.settings(NAMESPACE).limit_ranges
    assert (item.min["cpu"].milli, item.max["memory"].text, item.max_ratio["memory"].milli) == (
        500,
        "32Gi",
        2000,
    )
    assert catalog.settings("other").limit_ranges == ()


@pytest.mark.parametrize(
    ("item", "says"),
    [
        ({"type": "container"}, "did you mean Container?"),
        ({"type": "Pod", "maximum": {}}, "is not a field"),
        ({"type": "Pod", "max": {"memory": "32GB"}}, "write 32Gi"),
        ("Pod", "must be a mapping"),
    ],
)
def test_a_mistake_in_a_limit_range_file_is_an_error(tmp_path, item, says):
    with pytest.raises(InputError, match=says):
        load(tmp_path, limit_range(item))
