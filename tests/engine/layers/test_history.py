"""A rule's `sizeFromHistory`. The builders also check that a second admission changes nothing."""

import json

import pytest

from podtailor.engine.admit import admit
from podtailor.engine.layers.history_note import read_note
from podtailor.policy.attempts import with_attempt
from podtailor.policy.catalog.objects import read_policy
from tests.engine.builders import (
    both,
    checked,
    cluster_policy,
    container,
    data,
    decide,
    denial,
    limit_range,
    on_primary,
    policy,
    record,
    settings_of,
    tailored,
    task_pod,
    task_profile,
    with_sidecar,
)
from tests.support.jobs import batch_job, controller

ASKED, NOTE = "podtailor.io/asked", "podtailor.io/sized-from"
SIZE = {"cpu": "8", "memory": "64Gi"}
RULE = {"name": "history", "sizeFromHistory": {"memory": {"max": "256Gi"}, "cpu": {}}}
GROW = {"name": "grow", "growOnRetry": {"memory": {"factor": 2, "max": "1Ti"}}}
EVIDENCE = {"runs": 37, "largestPeak": "15975Mi"}
SMALL = task_profile(SIZE, requests={"cpu": "3", "memory": "18Gi"}, evidence=EVIDENCE)
LARGE = task_profile(SIZE, requests={"memory": "90Gi"}, limits={"memory": "128Gi"})


def fleet(*rules, **spec):
    return cluster_policy({"rules": [RULE, *rules], **spec})


def pod(ask=None, resources=None, **settings):
    job = {"resources": both(**SIZE) if resources is None else resources}
    return task_pod(ask, job=job, labels={"task-name": "flows-train"}, **settings)


def sized(given, *objects, name="memory"):
    """The primary's request and limit of one resource."""
    resources = container(tailored(given, *objects))["resources"]
    return resources["requests"].get(name), resources.get("limits", {}).get(name)


def test_the_label_the_note_and_the_record_say_what_happened():
    decision = decide(pod(), fleet(), SMALL)
    assert container(decision.pod)["resources"] == {
        "requests": {"cpu": "3", "memory": "18Gi"},
        "limits": SIZE,
    }
    assert decision.pod["metadata"]["labels"][ASKED] == "8_64Gi"
    assert json.loads(decision.pod["metadata"]["annotations"][NOTE]) == {
        "cpu": {"requests": ["8", "3"]},
        "memory": {"requests": ["64Gi", "18Gi"]},
        "profile": "train",
        **EVIDENCE,
    }
    assert read_note(decision.pod["metadata"]["annotations"][NOTE]).evidence.startswith("from 37 runs")
    changes = record(decision.pod)["changes"]["rule history sizeFromHistory (ClusterTailorPolicy/fleet@1)"]
    assert changes["spec.containers[job].resources.requests.memory"] == "64Gi"
    assert decision.sized == {"cpu": (8, 3), "memory": (64 * 2**30, 18 * 2**30)}


@pytest.mark.parametrize(
    ("resources", "label"),
    [
        ({}, "0_0"),
        ({"requests": {"cpu": "500m"}}, "500m_0"),
        ({"requests": {"memory": "1Gi", "cpu": "1"}, "limits": {"memory": "2048Mi"}}, "1_2Gi"),
    ],
)
def test_a_pod_without_a_profile_gets_only_the_label(resources, label):
    result = tailored(pod(resources=resources), fleet(), SMALL)
    assert (result["metadata"]["labels"][ASKED], container(result)["resources"]) == (label, resources)
    assert NOTE not in result["metadata"]["annotations"]


def test_a_profile_needs_a_rule_and_sizes_only_what_the_rule_names():
    assert not decide(pod(), SMALL).patch
    only_cpu = cluster_policy({"rules": [{"name": "history", "sizeFromHistory": {"cpu": {}}}]})
    assert container(tailored(pod(), only_cpu, SMALL))["resources"]["requests"] == SIZE | {"cpu": "3"}


def test_of_two_rules_for_a_resource_the_last_applies():
    local = policy({"rules": [{"name": "modest", "sizeFromHistory": {"memory": {"max": "80Gi"}}}]})
    assert sized(pod(), fleet(), local, LARGE) == ("80Gi", "80Gi")


@pytest.mark.parametrize("elsewhere", [{"project": "other"}, {"domain": "other"}, {"task": "other"}])
def test_another_tasks_profile_does_not_apply(elsewhere):
    assert sized(pod(), fleet(), SMALL | {"spec": SMALL["spec"] | elsewhere}) == ("64Gi", "64Gi")


def test_asked_is_what_the_other_layers_give():
    given = pod({"memory": "8Gi", "on-retry": [{"memory": "64Gi"}]}, both(cpu="8", memory="500Mi"))
    assert sized(given, fleet(), LARGE) == ("8Gi", "8Gi")
    assert sized(with_attempt(given, 2), fleet(), LARGE) == ("90Gi", "128Gi")


@pytest.mark.parametrize(
    "given",
    [
        with_attempt(pod(), 2),
        pod({"failures": "NodeLost"}),
        pod({"gpu": "1"}),
        with_sidecar(pod(), **{"nvidia.com/gpu": "1"}),
    ],
    ids=["a retry", "a lost node", "a GPU", "a sidecar's GPU"],
)
def test_some_pods_are_raised_but_never_lowered(given):
    assert sized(given, fleet(), SMALL) == ("64Gi", "64Gi")
    assert sized(given, fleet(), SMALL, name="cpu") == ("8", "8")
    assert sized(given, fleet(), LARGE) == ("90Gi", "128Gi")


@pytest.mark.parametrize("profile", [SMALL, LARGE])
def test_keep_size_leaves_the_size_and_still_labels_the_pod(profile):
    result = tailored(pod({"keep-size": "true"}), fleet(), profile)
    assert (container(result)["resources"], result["metadata"]["labels"][ASKED]) == (both(**SIZE), "8_64Gi")


def test_a_launch_can_turn_keep_size_off():
    assert sized(pod({"keep-size": "true", "tasks": "'*': {keep-size: false}"}), fleet(), SMALL)[0] == "18Gi"
    assert "'yes please' must be true or false" in denial(pod({"keep-size": "yes please"}))


def test_no_limit_is_invented_and_without_one_nothing_is_raised():
    assert sized(pod(resources={"requests": SIZE}), fleet(), LARGE) == ("64Gi", None)
    assert sized(pod(resources={"requests": SIZE}), fleet(), SMALL) == ("18Gi", None)


def test_a_limit_is_never_lowered_and_holds_the_request():
    profile = task_profile(SIZE, requests={"memory": "90Gi"}, limits={"memory": "1Gi"})
    assert (
        sized(pod(resources={"requests": {"memory": "8Gi"}, "limits": SIZE}), fleet(), profile)
        == ("64Gi",) * 2
    )


def test_a_limit_that_rose_to_meet_a_request_stays_when_the_request_is_lowered():
    given = pod(
        {"override": on_primary(resources={"requests": {"memory": "64Gi"}})}, both(cpu="8", memory="32Gi")
    )
    assert sized(given, fleet(), SMALL) == ("18Gi", "64Gi")


def test_a_missing_request_does_not_follow_a_raised_limit():
    limits = {"name": "limits", "defaults": on_primary(resources={"limits": SIZE})}
    profile = task_profile(SIZE, limits={"memory": "128Gi"})
    assert sized(pod(resources={}), fleet(limits), profile) == ("64Gi", "128Gi")


def test_a_max_below_the_pods_own_size_lowers_nothing():
    rule = cluster_policy({"rules": [{"name": "history", "sizeFromHistory": {"memory": {"max": "1Gi"}}}]})
    assert sized(pod(), rule, LARGE) == ("64Gi", "64Gi")


def test_a_raise_stops_at_a_cap_and_gives_way_to_a_later_sidecar():
    objects = fleet(guardrails={"maxResources": {"memory": "100Gi"}}), LARGE
    assert sized(pod(), *objects) == ("90Gi", "100Gi")
    assert sized(with_sidecar(tailored(pod(), *objects), memory="20Gi"), *objects) == ("80Gi", "80Gi")


@pytest.mark.parametrize(
    ("enforced", "profile", "expected"),
    [
        ({"requests": {"memory": "60Gi"}}, SMALL, ("60Gi", "64Gi")),
        ({"requests": {"memory": "60Gi"}}, LARGE, ("60Gi", "128Gi")),
        ({"limits": {"memory": "64Gi"}}, SMALL, ("18Gi", "64Gi")),
        ({"limits": {"memory": "64Gi"}}, LARGE, ("64Gi", "64Gi")),
    ],
)
def test_enforce_holds(enforced, profile, expected):
    assert sized(pod(), fleet({"name": "e", "enforce": on_primary(resources=enforced)}), profile) == expected


@pytest.mark.parametrize(
    ("bounds", "profile", "expected"),
    [
        (limit_range(min={"memory": "20Gi"}), SMALL, ("20Gi", "64Gi")),
        (limit_range(max={"memory": "100Gi"}), LARGE, ("90Gi", "100Gi")),
        (limit_range(maxLimitRequestRatio={"memory": 2}), SMALL, ("32Gi", "64Gi")),
        (limit_range(maxLimitRequestRatio={"memory": 1}), LARGE, ("128Gi", "128Gi")),
        (limit_range(maxLimitRequestRatio={"memory": "1.6"}), SMALL, ("40961Mi", "64Gi")),
        (limit_range("Pod", min={"memory": "30Gi"}), SMALL, ("26Gi", "64Gi")),
        (limit_range("Pod", max={"memory": "100Gi"}), LARGE, ("90Gi", "96Gi")),
        (limit_range("Pod", maxLimitRequestRatio={"memory": 2}), SMALL, ("30Gi", "64Gi")),
    ],
)
def test_a_limit_range_holds(bounds, profile, expected):
    assert sized(with_sidecar(pod(), memory="4Gi"), fleet(), bounds, profile) == expected


def test_a_ratio_holds_the_limit_where_the_request_is_enforced():
    enforce = {"name": "e", "enforce": on_primary(resources={"requests": {"memory": "50Gi"}})}
    ratio = limit_range(maxLimitRequestRatio={"memory": 2})
    assert sized(pod(), fleet(enforce), ratio, LARGE) == ("50Gi", "100Gi")


def test_growth_starts_from_the_raised_size_once():
    grown = tailored(with_attempt(pod(), 2), fleet(GROW), LARGE)
    assert grown["metadata"]["labels"][ASKED] == "8_64Gi"
    assert sized(with_sidecar(grown, memory="1Gi"), fleet(GROW), LARGE) == ("180Gi", "256Gi")


def test_a_rule_on_requests_sees_the_result():
    small = {
        "name": "s",
        "when": {"requests": {"memory": {"max": "32Gi"}}},
        "override": {"hostname": "small"},
    }
    assert tailored(pod(), fleet(small), SMALL)["spec"]["hostname"] == "small"
    assert sized(pod(), fleet(small), SMALL)[0] == "18Gi"


def test_no_rule_can_select_on_the_label():
    selector = {"matchExpressions": [{"key": ASKED, "operator": "Exists"}]}
    rule = {"name": "r", "when": {"podSelector": selector}, "override": {"hostname": "h"}}
    assert "hostname" not in tailored(pod(), fleet(rule), SMALL)["spec"]


def test_history_hides_no_override_from_its_guardrail_and_no_mistake():
    guarded = fleet(GROW, guardrails={"deniedFields": ["spec.containers.resources"]})
    given = pod({"override": on_primary(resources=both(memory="64Gi"))}, both(cpu="8", memory="1Gi"))
    for attempt in (1, 2):
        assert "deniedFields" in denial(with_attempt(given, attempt), guarded, LARGE)
    upside_down = on_primary(resources={"requests": {"memory": "70Gi"}, "limits": {"memory": "64Gi"}})
    assert "exceeds the limit" in denial(pod({"override": upside_down}), fleet(), SMALL)


def test_an_invalid_profile_is_skipped_with_a_warning():
    broken = task_profile(SIZE, requests={"memory": "18GB"})
    decision = checked(pod(), settings_of(fleet(), broken, may_be_invalid=True))
    assert container(decision.pod)["resources"] == both(**SIZE)
    [warning] = decision.warnings
    assert warning.startswith("TaskProfile/train is invalid, and was skipped: spec.requests.memory: '18GB'")


def test_a_second_admission_follows_a_profile_that_has_changed_or_gone():
    first = tailored(pod(), fleet(), SMALL)
    assert sized(first, fleet(), LARGE) == ("90Gi", "128Gi")
    unsized = tailored(tailored(pod(), fleet(), LARGE), fleet())
    assert container(unsized)["resources"] == both(**SIZE)
    assert NOTE not in unsized["metadata"]["annotations"]
    assert not decide(with_sidecar(first, memory="1Gi"), fleet(), LARGE).sized


def test_a_size_that_was_edited_since_is_the_pods_own():
    edited = data(tailored(pod(), fleet(), SMALL))
    container(edited)["resources"] = both(cpu="8", memory="32Gi")
    assert sized(edited, fleet(), SMALL) == ("32Gi", "32Gi")


@pytest.mark.parametrize(
    "note",
    [
        "",
        "[1",
        "7",
        '{"memory":7}',
        '{"memory":{"requests":"64Gi"}}',
        '{"memory":{"requests":["-1","64Gi"]}}',
        "x" * 9999,
    ],
    ids=lambda note: note[:40],
)
def test_a_malformed_note_is_replaced(note):
    assert sized(pod(annotations={NOTE: note}), fleet(), SMALL) == ("18Gi", "64Gi")


def test_a_forged_note_passes_no_cap():
    note = json.dumps({"memory": {"limits": ["1Ti", "64Gi"]}, "profile": "train", "runs": 1})
    capped = fleet(guardrails={"maxResources": {"memory": "100Gi"}})
    assert "above 100Gi" in denial(pod(annotations={NOTE: note}), capped, SMALL)


def test_jobs_and_operators_pods_are_left_alone():
    job = batch_job(labels={"task-name": "flows-train"}, resources=both(**SIZE))
    assert ASKED not in json.dumps(admit(job, settings_of(fleet(), SMALL)).pod)
    owned = pod()
    owned["metadata"]["ownerReferences"] = controller("example.com/v1", "Trainer")
    assert not decide(owned, fleet(), SMALL).patch


@pytest.mark.parametrize("whole_namespace", [True, False])
def test_an_audit_says_what_it_would_do(whole_namespace):
    settings = settings_of(fleet(mode="Apply" if whole_namespace else "Audit"), SMALL)
    decision = checked(pod(), settings, audit=whole_namespace)
    assert (container(decision.pod)["resources"], decision.sized) == (both(**SIZE), {})
    assert any(line.endswith("resources.requests.memory to 18Gi") for line in decision.warnings)


@pytest.mark.parametrize(
    ("rule", "says"),
    [
        ({"sizeFromHistory": {}}, "names no resource"),
        ({"sizeFromHistory": {"memory": {}}}, "memory.max: is required"),
        ({"sizeFromHistory": {"memroy": {"max": 1}}}, "did you mean memory?"),
        ({"sizeFromHistory": {"cpu": {"max": 4}}}, "cpu.max: is not a field"),
        (RULE | {"when": {"requests": {"cpu": {"min": 1}}}}, "matches on requests may not size them"),
    ],
)
def test_a_mistake_in_the_rule_is_named(rule, says):
    assert says in str(read_policy(policy({"rules": [{"name": "r"} | rule]})).problems[0])
