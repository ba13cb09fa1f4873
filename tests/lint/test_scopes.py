"""What lint says of policies that apply together only in some namespaces, projects or domains."""

import pytest
import yaml

from podtailor.engine.admit import admit
from tests.engine.builders import cluster_policy, policy, settings_of, task_pod

MODEL = "cloud.google.com/gke-accelerator"
MODELS = {name: {"fragment": {"nodeSelector": {MODEL: f"nvidia-{name}"}}} for name in ("a100", "l4")}
FLEET = cluster_policy({"accelerators": MODELS}, "a-fleet")
ONLY_L4 = {"guardrails": {"allowedAccelerators": ["l4"]}}
BIG = {"accelerators": {"big": {"extends": "a100", "maxCount": 8}}}


def pool(name, **scope):
    return policy({"rules": [{"name": name, "enforce": {"nodeSelector": {"pool": name}}}], **scope}, name)


@pytest.mark.parametrize(
    ("one", "other", "always_meet"),
    [
        ({}, {"projects": ["vision"]}, True),
        ({"projects": ["vis*"]}, {"projects": ["vision-*"], "domains": ["production"]}, True),
        ({"projects": ["vision"]}, {"projects": ["speech"]}, False),
        ({"projects": ["vision"]}, {"domains": ["production"]}, False),
        ({"projects": ["v?"]}, {"projects": ["*v"]}, False),
    ],
)
def test_enforced_pools_contradict_only_where_one_scope_holds_the_other(lint, one, other, always_meet):
    errors, warnings = lint(pool("a", **one), pool("b", **other))
    assert (errors, bool(warnings)) == ([], always_meet)


@pytest.mark.parametrize("scope", [{"projects": ["a, b"]}, {"domains": [""]}, {"projects": ["x" * 64]}])
def test_a_glob_that_no_label_can_match_gets_a_warning(lint, scope):
    [[], [warning]] = lint(pool("a", **scope))
    assert "can match no" in warning


@pytest.mark.parametrize(
    ("base", "extending", "warns"),
    [
        ({"projects": ["vision"]}, {}, True),
        ({"domains": ["production"]}, {"projects": ["vision"]}, True),
        ({"namespaces": ["*-production"]}, {}, True),
        ({"projects": ["vision"]}, {"projects": ["vision", "speech"]}, True),
        ({"projects": ["vision*"]}, {"projects": ["vision"]}, False),
        ({}, {"projects": ["vision"]}, False),
        ({"namespaceSelector": {"matchLabels": {"gpus": "yes"}}}, {}, False),
    ],
)
def test_extending_a_narrower_policys_accelerator_gets_a_warning(lint, base, extending, warns):
    errors, warnings = lint(
        cluster_policy({"accelerators": MODELS} | base, "a"), cluster_policy(BIG | extending)
    )
    assert (errors, ["selects fewer" in warning for warning in warnings]) == ([], [True] * warns)


def test_two_narrow_policies_may_together_define_what_is_extended(lint):
    bases = [cluster_policy({"accelerators": MODELS, "domains": [name]}, name) for name in ("dev", "prod")]
    assert lint(*bases, policy(BIG | {"domains": ["dev", "prod"]})) == [[], []]


@pytest.mark.parametrize(
    "base",
    [
        cluster_policy({"accelerators": MODELS, "projects": ["vision"]}, "z-comes-later"),
        cluster_policy({"accelerators": MODELS, "mode": "Audit"}, "a"),
    ],
)
def test_extending_what_is_never_in_force_before_is_an_error(lint, base):
    [[error], _] = lint(base, cluster_policy(BIG))
    assert "spec.accelerators.big: extends" in error


def test_a_narrow_list_of_models_gets_a_warning_whose_rule_places_a_bare_count(lint):
    [[], [warning]] = lint(FLEET, policy(ONLY_L4))
    mended = policy(ONLY_L4 | {"rules": [yaml.safe_load(warning.partition("add the rule ")[2])]})
    assert lint(FLEET, mended) == [[], []]
    for ask, placed in (({"gpu": "2"}, {MODEL: "nvidia-l4"}), ({}, None)):
        assert admit(task_pod(ask), settings_of(FLEET, mended)).pod["spec"].get("nodeSelector") == placed


def placing(selector, scope=None, **when):
    rule = {"name": "r", "when": {"gpu": True} | when, "defaults": {"nodeSelector": selector}}
    return cluster_policy({"rules": [rule]} | (scope or {}), "placing")


@pytest.mark.parametrize(
    ("other", "warns"),
    [
        (placing({MODEL: "nvidia-l4"}), False),
        (placing({MODEL: "nvidia-l4"}, namespaces=["flows"]), False),
        (cluster_policy({"guardrails": {"maxResources": {"gpu": 0}}}), False),
        (placing({"capacity": "spot"}), True),
        (placing({MODEL: "nvidia-l4"}, tasks=["train"]), True),
        (placing({MODEL: "nvidia-l4"}, {"projects": ["vision"]}), True),
        (placing({MODEL: "nvidia-l4"}, {"mode": "Audit"}), True),
    ],
)
def test_only_a_rule_that_chooses_a_model_for_every_gpu_pod_answers_that_warning(lint, other, warns):
    assert any("any model" in warning for warning in lint(FLEET, other, policy(ONLY_L4))[1]) is warns
