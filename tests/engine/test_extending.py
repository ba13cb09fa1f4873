"""Extending the engine: the manual's examples, and what happens if you forget a place."""

import re
from pathlib import Path

import pytest

from podtailor.engine import pipeline, stability
from podtailor.engine.admit import admit
from podtailor.engine.draft import Draft
from podtailor.engine.layers.conditions import CONDITIONS
from podtailor.engine.plan import Plan
from podtailor.engine.record import Record
from podtailor.engine.request import Request
from podtailor.policy.annotations.keys import SETTINGS, field_name
from podtailor.policy.annotations.reading import PodAnnotations
from podtailor.policy.fragments.layers import built_in
from podtailor.policy.problems import Reason
from podtailor.policy.spec.rule_models import When
from tests.engine.builders import decide, policy, settings_of, task_pod

MANUAL = (Path(__file__).parents[2] / "docs/internals/development.md").read_text()


def example(name):
    scope = {"Draft": Draft, "Plan": Plan, "Reason": Reason, "built_in": built_in}
    exec(re.search(rf"def {name}\(.*?(?=```)", MANUAL, re.DOTALL)[0], scope)
    return scope[name]


def test_the_manuals_step_reaches_the_patch_and_the_record(monkeypatch):
    monkeypatch.setattr(pipeline, "STEPS", (*pipeline.STEPS, example("drop_host_name")))
    decision = admit(task_pod(spec={"hostname": "a"}), settings_of())
    assert {"op": "remove", "path": "/spec/hostname"} in decision.patch
    record = Record.read(decision.pod["metadata"]["annotations"]["podtailor.io/applied"])
    assert record.changes == {"spec.hostname": ("built-in no host name", "a")}


def test_the_manuals_check_names_the_layer(monkeypatch):
    monkeypatch.setattr(pipeline, "CHECKS", (*pipeline.CHECKS, example("check_host_network")))
    settings = settings_of(policy({"templates": {"t": {"hostNetwork": True}}}))
    assert re.match(r"template t .*may not change", admit(task_pod({"template": "t"}), settings).message)


def test_reordering_is_no_way_round_the_ledger():
    draft = Draft(Request(task_pod(spec={"tolerations": [{"key": "a"}, {"key": "b"}]}), settings_of()))
    with pytest.raises(ValueError, match="may not change"):
        draft.reorder(("spec", "tolerations"), [{"key": "c"}, {"key": "a"}])
    assert not draft.is_changed


@pytest.mark.parametrize("key", SETTINGS)
def test_every_annotation_key_has_a_field(key):
    assert hasattr(PodAnnotations(), field_name(key)), "add it to PodAnnotations in annotations/reading.py"


@pytest.mark.parametrize("name", When.model_fields)
def test_every_field_of_when_is_judged(name):
    assert name in CONDITIONS, "add a row to CONDITIONS in engine/layers/conditions.py"


def test_every_stage_has_been_weighed_for_a_second_admission():
    stages = {stage.__name__ for stage in pipeline.LAYERS + pipeline.STEPS}
    assert stages == stability.KNOWN_STAGES, "every pod takes two passes until engine/stability.py lists it"


def test_a_step_that_stability_was_not_told_of_is_safe(monkeypatch):
    def name_host_after_team(draft, plan):
        if team := draft.metadata["labels"].get("team"):  # as the pod arrived, so without the override's
            draft.assign(built_in("host name"), ("spec", "hostname"), team)

    monkeypatch.setattr(pipeline, "STEPS", (*pipeline.STEPS, name_host_after_team))
    decision = decide(task_pod({"override": {"metadata": {"labels": {"team": "vision"}}}}))
    assert decision.pod["spec"]["hostname"] == "vision"


def test_a_condition_that_stability_was_not_told_of_is_safe(monkeypatch):
    """The rule would match only on a second admission, so the first one must notice."""
    monkeypatch.setattr(stability, "KNOWN_CONDITIONS", stability.KNOWN_CONDITIONS - {"roles"})
    monkeypatch.setitem(CONDITIONS, "roles", lambda pod, _: "nodeSelector" in pod.draft.original["spec"])
    rule = {"name": "placed", "when": {"roles": ["any"]}, "override": {"hostname": "placed"}}
    decision = decide(task_pod({"override": {"nodeSelector": {"a": "b"}}}), policy({"rules": [rule]}))
    assert "change whether it matches" in decision.message
