"""The draft's guarantees, and the examples in docs/internals/development.md."""

import re
from pathlib import Path

import pytest

from podtailor.engine import pipeline
from podtailor.engine.admit import admit
from podtailor.engine.draft import Draft
from podtailor.engine.plan import Plan
from podtailor.engine.record import Record
from podtailor.engine.request import Request
from podtailor.policy.fragments.layers import built_in
from podtailor.policy.problems import Reason
from tests.engine.builders import policy, settings_of, task_pod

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
