"""A rule's `growOnRetry`. The builders also check that a second admission changes nothing."""

import json
import random

import pytest

from podtailor.kube.quantity import parse_quantity
from podtailor.policy.attempts import with_attempt
from tests.engine.builders import (
    both,
    cluster_policy,
    container,
    decide,
    denial,
    limit_range,
    on_primary,
    policy,
    record,
    tailored,
    task_pod,
    with_sidecar,
)
from tests.support.jobs import batch_job, operator_pods, ray_job, templates

NOTE = "podtailor.io/grown-from"
DOUBLE = {"memory": {"factor": 2, "max": "256Gi"}}


def growing(growth=DOUBLE, rules=(), **spec):
    return cluster_policy({"rules": [{"name": "grow", "growOnRetry": growth}, *rules], **spec})


def pod_at(attempt, resources=None, ask=None, **settings):
    job = {"resources": both(memory="8Gi") if resources is None else resources}
    return with_attempt(task_pod(ask, job=job, **settings), attempt)


def resources(pod, *objects):
    return container(tailored(pod, *objects))["resources"]


def capped(cap):
    return {"maxResources": {"memory": cap}}


@pytest.mark.parametrize(
    ("attempt", "memory"), [(1, "8Gi"), (2, "16Gi"), (4, "64Gi"), (7, "256Gi"), (2**31 - 1, "256Gi")]
)
def test_each_retry_multiplies_up_to_max(attempt, memory):
    assert resources(pod_at(attempt), growing()) == both(memory=memory)


def test_the_first_attempt_is_left_alone():
    assert not decide(pod_at(1), growing()).patch


@pytest.mark.parametrize(
    ("name", "before", "factor", "after"),
    [
        ("cpu", "333m", 1.5, "500m"),
        ("cpu", "10", 1.1, "11"),
        ("ephemeralStorage", "1Gi", 1.5, "1536Mi"),
        ("mem", "1k", 1.0005, "1001"),
    ],
)
def test_a_fraction_is_exact_and_rounds_up(name, before, factor, after):
    grown = resources(pod_at(2, both(**{name: before})), growing({name: {"factor": factor, "max": "1Ti"}}))
    assert [*grown["requests"].values(), *grown["limits"].values()] == [after, after]


def test_it_never_ends_below_the_amount_before():
    assert not decide(pod_at(3, both(memory="300Gi")), growing()).patch


def test_it_grows_what_the_layers_leave_and_the_record_names_the_rule():
    pod = tailored(pod_at(3, ask={"memory": "1Gi"}), growing())
    assert container(pod)["resources"] == both(memory="4Gi")
    assert json.loads(pod["metadata"]["annotations"][NOTE]) == {
        "memory": {"requests": "1Gi", "limits": "1Gi"}
    }
    assert "rule grow growOnRetry (ClusterTailorPolicy/fleet@1)" in record(pod)["changes"]


def test_a_grown_amount_that_equals_the_platforms_default_is_still_chosen():
    fleet = growing(
        platformDefaults={"memory": "16Gi"}, templates={"t": on_primary(resources=both(memory="1Gi"))}
    )
    assert resources(pod_at(2, ask={"template": "t"}), fleet) == both(memory="16Gi")


def test_a_grown_template_has_not_lost_to_the_pod_on_a_second_admission():
    fleet = growing(templates={"t": on_primary(resources=both(memory="1Gi"))})
    pod = tailored(pod_at(2, {}, {"template": "t"}), fleet)
    assert (container(pod)["resources"], decide(pod, fleet).warnings) == (both(memory="2Gi"), [])


def test_a_request_that_the_api_server_copied_from_a_grown_limit_does_not_grow_again():
    pod = tailored(pod_at(2, {"limits": {"memory": "8Gi"}}), growing())
    assert container(pod)["resources"] == {"limits": {"memory": "16Gi"}}
    container(pod)["resources"]["requests"] = {"memory": "16Gi"}
    assert resources(pod, growing()) == both(memory="16Gi")


def test_the_last_rule_for_a_resource_applies_once():
    triple = {"name": "more", "growOnRetry": {"memory": {"factor": 3, "max": "1Ti"}}}
    fleet = growing(DOUBLE | {"cpu": {"factor": 2, "max": 8}}, [triple])
    assert resources(pod_at(2, both(memory="8Gi", cpu="1")), fleet) == both(memory="24Gi", cpu="2")


SIDECAR = {"name": "side", "resources": both(memory="4Gi")}


@pytest.mark.parametrize(
    ("settings", "guardrails", "memory"),
    [
        ({}, capped("20Gi"), "20Gi"),
        ({"others": [SIDECAR]}, capped("20Gi"), "16Gi"),
        ({"others": [SIDECAR | {"resources": {"requests": {"memory": "4Gi"}}}]}, capped("20Gi"), "16Gi"),
        ({"spec": {"initContainers": [SIDECAR]}}, capped("20Gi"), "20Gi"),
        ({"spec": {"initContainers": [SIDECAR | {"restartPolicy": "Always"}]}}, capped("20Gi"), "16Gi"),
        ({"spec": {"overhead": {"memory": "1Gi"}}}, capped("20Gi"), "19Gi"),
        ({"spec": {"resources": {"limits": {"memory": "30Gi"}}}, "others": [SIDECAR]}, {}, "26Gi"),
    ],
)
def test_it_stops_at_what_a_cap_leaves(settings, guardrails, memory):
    assert resources(pod_at(5, **settings), growing(guardrails=guardrails)) == both(memory=memory)


def test_two_resources_share_the_room_under_one_cap():
    growth = DOUBLE | {"ephemeral-storage": {"factor": 2, "max": "256Gi"}}
    pod = pod_at(2, both(memory="8Gi", **{"ephemeral-storage": "8Gi"}))
    grown = resources(pod, growing(growth, guardrails={"maxResources": {"*em*": "28Gi"}}))
    assert grown == both(memory="12Gi", **{"ephemeral-storage": "16Gi"})


def test_it_gives_way_to_a_sidecar_that_a_later_webhook_adds():
    fleet = growing(guardrails=capped("20Gi"))
    pod = tailored(pod_at(5), fleet)
    pod["spec"]["containers"].append(SIDECAR)
    assert resources(pod, fleet) == both(memory="16Gi")


def test_a_pod_that_was_above_the_cap_before_growth_is_still_denied():
    assert "total 8Gi, above 4Gi" in denial(pod_at(2), growing(guardrails=capped("4Gi")))


@pytest.mark.parametrize(
    ("enforced", "expected"),
    [
        (both(memory="10Gi"), both(memory="10Gi")),
        ({"limits": {"memory": "20Gi"}}, both(memory="20Gi")),
        ({"requests": {"memory": "1Gi"}}, {"requests": {"memory": "1Gi"}, "limits": {"memory": "32Gi"}}),
    ],
)
def test_enforce_has_the_last_word(enforced, expected):
    fleet = growing(rules=[{"name": "fixed", "enforce": on_primary(resources=enforced)}])
    assert resources(pod_at(3), fleet) == expected


@pytest.mark.parametrize(
    "step",
    [
        {"memory": "12Gi"},
        {"override-template": "+big"},
        {"override": on_primary(resources=both(memory="12Gi"))},
        {"accelerator": "a"},
    ],
)
def test_it_skips_a_resource_that_the_ladder_sets(step):
    big = on_primary(resources=both(memory="12Gi"))
    named = policy({"templates": {"big": big}, "accelerators": {"a": {"perGpu": {"memory": "12Gi"}}}})
    fleet = growing(DOUBLE | {"cpu": {"factor": 2, "max": 8}})
    limits = resources(pod_at(3, both(cpu="1"), {"on-retry": [step]}), fleet, named)["limits"]
    assert (limits["memory"], limits["cpu"]) == ("12Gi", "4")


def note(amount):
    return json.dumps({"memory": {"requests": amount, "limits": amount}})


@pytest.mark.parametrize(
    "forged",
    [
        note("200Gi"),
        note("-1"),
        note("x"),
        note([]),
        "[]",
        '"memory"',
        "{",
        '{"memory": 1}',
        '{"memory": "limits"}',
        "[" * 5000,
    ],
    ids=lambda text: text[:40],
)
def test_a_forged_note_gains_nothing(forged):
    assert resources(pod_at(2, annotations={NOTE: forged}), growing()) == both(memory="16Gi")


def test_a_note_that_is_too_low_neither_shrinks_the_pod_nor_beats_a_rule():
    assert resources(pod_at(2, annotations={NOTE: note("1Gi")}), growing()) == both(memory="8Gi")
    small = {"name": "small", "override": on_primary(resources=both(memory="1Gi"))}
    assert resources(pod_at(2, annotations={NOTE: note("1Gi")}), growing(rules=[small])) == both(memory="2Gi")


def test_growth_does_not_hide_an_override_from_its_guardrail():
    fleet = growing(guardrails={"deniedFields": ["spec.containers.resources"]})
    override = on_primary(resources=both(memory="64Gi"))
    assert "deniedFields" in denial(pod_at(2, ask={"override": override}), fleet)
    assert resources(pod_at(2, ask={"override": {"nodeSelector": {"a": "b"}}}), fleet) == both(memory="16Gi")


def test_a_job_grows_in_its_templates_and_its_pods_keep_that():
    job = ray_job({"memory": "8Gi"})
    for template in templates(job).values():
        template["spec"] = with_attempt(template, 2)["spec"]
    fleet = cluster_policy(
        {"rules": [{"name": "grow", "when": {"roles": ["worker"]}, "growOnRetry": DOUBLE}]}
    )
    job = tailored(job, fleet)
    memory = {
        role: tailored(pod, fleet)["spec"]["containers"][0]
        .get("resources", {})
        .get("limits", {})
        .get("memory")
        for role, pod in operator_pods(job).items()
    }
    assert [role for role, amount in memory.items() if amount == "16Gi"] == ["worker/gpus"]


def test_a_later_attempt_never_gets_less_and_is_never_denied_for_growing():
    chance, grown = random.Random(1), 0

    def some():
        sizes = sorted(chance.choices([1, 2, 3, 8, 20], k=2))
        sides = zip(("requests", "limits"), sizes, strict=True)
        return {side: {"memory": f"{size}Gi"} for side, size in sides if chance.random() < 0.7}

    for _ in range(250):
        rules = [
            {"name": part, part: on_primary(resources=some())} for part in ("defaults", "override", "enforce")
        ]
        fleet = growing(
            {"memory": {"factor": chance.choice([1, 1.3, 2]), "max": chance.choice(["6Gi", "40G"])}},
            [rule for rule in rules if chance.random() < 0.3],
            guardrails=chance.choice([{}, capped("25Gi")]),
            platformDefaults=chance.choice([{}, {"memory": "2Gi"}]),
        )
        own, others = some(), [{"name": "side", "resources": some()}][: chance.randrange(2)]
        if decide(pod_at(1, own, others=others), fleet).problems:
            continue
        sizes = [resources(pod_at(attempt, own, others=others), fleet) for attempt in range(1, 5)]
        for side in sizes[0]:
            amounts = [parse_quantity(size[side]["memory"]).milli for size in sizes]
            assert amounts == sorted(amounts), (fleet, own, others)
        grown += sizes[0] != sizes[-1]
    assert grown > 60


def test_growth_leaves_room_for_an_init_container_that_a_layer_makes_a_sidecar():
    rules = [
        {"name": "grow", "growOnRetry": {"memory": {"factor": 4, "max": "1Ti"}}},
        {"name": "stay", "override": {"initContainers": [{"name": "proxy", "restartPolicy": "Always"}]}},
    ]
    fleet = cluster_policy({"guardrails": {"maxResources": {"memory": "10Gi"}}, "rules": rules})
    proxy = {"name": "proxy", "image": "proxy:1", "resources": both(memory="2Gi")}
    pod = task_pod(job={"resources": both(memory="4Gi")}, spec={"initContainers": [proxy]})
    assert container(tailored(with_attempt(pod, 2), fleet))["resources"] == both(memory="8Gi")


@pytest.mark.parametrize(
    ("bounds", "memory"),
    [(limit_range(max={"memory": "20Gi"}), "20Gi"), (limit_range("Pod", max={"memory": "20Gi"}), "19Gi")],
)
def test_it_stops_at_a_limit_ranges_max(bounds, memory):
    assert resources(with_sidecar(pod_at(4), memory="1Gi"), growing(), bounds) == both(memory=memory)


def test_a_limit_stays_within_a_limit_ranges_ratio_of_an_enforced_request():
    enforce = {"name": "e", "enforce": on_primary(resources={"requests": {"memory": "8Gi"}})}
    grown = resources(pod_at(4), growing(rules=[enforce]), limit_range(maxLimitRequestRatio={"memory": 3}))
    assert grown == {"requests": {"memory": "8Gi"}, "limits": {"memory": "24Gi"}}


def second_attempt(job):
    for template in templates(job).values():
        template.update(with_attempt(template, 2))
    return job


@pytest.mark.parametrize(("sidecar", "memory"), [("1Gi", "16Gi"), ("6Gi", "14Gi"), ("12Gi", "8Gi")])
def test_an_operators_pod_shrinks_back_as_far_as_the_cap_needs(sidecar, memory):
    fleet = growing(guardrails=capped("20Gi"))
    [pod] = operator_pods(tailored(second_attempt(batch_job({"memory": "8Gi"})), fleet)).values()
    shrunk = tailored(with_sidecar(pod, memory=sidecar), fleet)
    assert shrunk["spec"]["containers"][1]["resources"] == both(cpu="2", memory=memory)
    assert "above 20Gi" in denial(with_sidecar(pod, memory="13Gi"), fleet)


def test_a_ray_head_leaves_room_for_its_autoscaler():
    job = second_attempt(ray_job(resources=both(memory="8Gi")))
    job["spec"]["rayClusterSpec"]["enableInTreeAutoscaling"] = True
    grown = templates(tailored(job, growing(guardrails=capped("16Gi"))))
    memory = {
        role: each["spec"]["containers"][0]["resources"]["limits"]["memory"] for role, each in grown.items()
    }
    assert (memory["head"], memory["worker/gpus"]) == ("15872Mi", "16Gi")
    assert "8704Mi with the operator's container autoscaler" in denial(job, growing(guardrails=capped("8Gi")))


def test_a_second_admission_keeps_the_note_where_a_rule_sets_only_a_limit():
    fleet = growing(rules=[{"name": "l", "defaults": on_primary(resources={"limits": {"memory": "8Gi"}})}])
    [template] = templates(tailored(second_attempt(batch_job(resources={})), fleet)).values()
    assert json.loads(template["metadata"]["annotations"][NOTE]) == {"memory": {"limits": "8Gi"}}

    stored = json.loads(json.dumps(tailored(pod_at(2, {}), fleet)))
    container(stored)["resources"]["requests"] = {"memory": "16Gi"}  # as the API server would
    assert not decide(stored, fleet).patch
