"""The `podtailor.io/failures` note, and the rules that read it."""

import pytest

from podtailor.policy.attempts import causes_of, with_attempt
from podtailor.policy.catalog.objects import read_policy
from tests.engine.builders import both, container, decide, denial, on_primary, policy, tailored, task_pod

NOTE = "podtailor.io/failures"


def failed(note, attempt, ask=None):
    pod = with_attempt(task_pod(ask, job={"resources": both(cpu="1", memory="1Gi")}), attempt)
    if note is not None:
        pod["metadata"]["annotations"][NOTE] = note
    return pod


def growing(**after):
    growth = {name: {"factor": 2, "max": "1Pi", "after": causes} for name, causes in after.items()}
    return policy({"rules": [{"name": "grow", "growOnRetry": growth}]})


@pytest.mark.parametrize(
    ("note", "attempt", "memory"),
    [
        ("Error,NodeLost,OutOfDisk", 4, "1Gi"),
        ("OutOfMemory,Error,OutOfMemory", 4, "4Gi"),
        (" OutOfMemory , Error,", 3, "2Gi"),
        ("Unknown", 2, "2Gi"),
        (None, 3, "4Gi"),
        ("", 2, "2Gi"),
        ("NodeLost,NodeLost,OutOfMemory", 2, "2Gi"),  # Flyte 2 repeats an attempt that lost its node
        (",".join(["Error"] * 16), 19, "4Gi"),
    ],
)
def test_growth_counts_the_listed_failures_and_those_that_nobody_saw(note, attempt, memory):
    pod = tailored(failed(note, attempt), growing(memory=["OutOfMemory"]))
    assert container(pod)["resources"] == both(cpu="1", memory=memory)
    assert pod["metadata"]["annotations"].get(NOTE) == note


def test_each_resource_has_its_own_causes_and_without_any_counts_attempts():
    pod = failed("NodeLost,NodeLost,Error", 2)
    grown = tailored(pod, growing(memory=["NodeLost", "NodeLost", "Error"], cpu=None))
    assert container(grown)["resources"] == both(cpu="2", memory="8Gi")


def test_a_failure_that_grows_nothing_patches_nothing():
    assert not decide(failed("Error", 2), growing(memory=["OutOfMemory"])).patch


def test_a_ladder_still_steps_by_attempt():
    pod = failed("NodeLost,NodeLost,Error", 2, {"on-retry": [{"cpu": 2}, {"cpu": 3}]})
    assert container(tailored(pod))["resources"]["limits"]["cpu"] == "2"


@pytest.mark.parametrize(
    ("failures", "note", "attempt", "matches"),
    [
        ({"NodeLost": {"min": 2}}, "NodeLost,Error,NodeLost", 2, True),
        ({"NodeLost": {"min": 2}}, "NodeLost,Unknown", 5, False),
        ({"NodeLost": {"max": 0}}, None, 1, True),
        ({"NodeLost": {"max": 0}}, "NodeLost", 1, False),
        ({"Unknown": {"min": 2, "max": 2}}, "Unknown,Error", 4, True),
        ({"NodeLost": {"min": 1}, "Error": {"min": 1}}, "NodeLost", 2, False),
    ],
)
def test_when_failures_counts_each_cause_as_itself(failures, note, attempt, matches):
    rule = policy({"rules": [{"name": "r", "when": {"failures": failures}, "override": {"hostname": "h"}}]})
    assert ("hostname" in tailored(failed(note, attempt), rule)["spec"]) is matches


@pytest.mark.parametrize(
    ("note", "says"),
    [
        ("Error,OutOfMemroy", "'OutOfMemroy' is not a cause of failure; did you mean OutOfMemory?"),
        ("137", "use one of Error, NodeLost, OutOfDisk, OutOfMemory, Unknown"),
        (",".join(["Error"] * 17), "lists 17 causes, and the limit is 16"),
    ],
)
def test_an_invalid_note_is_denied(note, says):
    message = denial(failed(note, 2))
    assert message.startswith(NOTE)
    assert says in message


def test_nothing_that_an_author_writes_changes_the_note_or_the_attempt():
    assert "no fragment may change it" in denial(
        failed("Error", 2, {"override": {"metadata": {"annotations": {NOTE: "NodeLost"}}}})
    )
    assert "not a known key" in denial(failed("Error", 2, {"tasks": {"*": {"failures": "NodeLost"}}}))
    rule = policy({"rules": [{"name": "r", "when": {"failures": {"Unknown": {"min": 5}}}}]})
    override = on_primary(env=[{"name": "FLYTE_ATTEMPT_NUMBER", "value": "9"}])
    assert "which attempt this is" in denial(failed(None, 1, {"override": override}), rule)


@pytest.mark.parametrize(
    ("attempt", "note", "causes"),
    [
        (1, None, ""),
        (2, "OutOfMemory", "OutOfMemory"),
        (3, "OutOfMemory,Error", "OutOfMemory Error"),
        (4, "OutOfMemory,Error", "OutOfMemory Error Unknown"),
        (2**31 - 1, "OutOfMemory,Error", "OutOfMemory Error" + " Unknown" * 14),
    ],
)
def test_another_attempt_keeps_the_causes_before_it(attempt, note, causes):
    pod = with_attempt(failed("OutOfMemory,Error", 3), attempt)
    assert (pod["metadata"]["annotations"].get(NOTE), list(causes_of(pod))) == (note, causes.split())


@pytest.mark.parametrize(
    ("rule", "says"),
    [
        ({"growOnRetry": {"memory": {"factor": 2, "max": 1, "after": ["OOM"]}}}, "'OOM' is not a cause"),
        ({"growOnRetry": {"memory": {"factor": 2, "max": 1, "after": []}}}, "is empty; list causes"),
        ({"growOnRetry": {"memory": {"factor": 2, "max": 1, "after": "Error"}}}, "must be a list"),
        ({"when": {"failures": {"nodelost": {"min": 1}}}}, "did you mean NodeLost?"),
        ({"when": {"failures": {"NodeLost": {}}}}, "needs a min, a max or both"),
        ({"when": {"failures": {"NodeLost": {"min": 3, "max": 2}}}}, "its min is above its max"),
    ],
)
def test_a_mistake_in_a_rule_is_named(rule, says):
    assert says in str(read_policy(policy({"rules": [{"name": "r"} | rule]})).problems[0])
