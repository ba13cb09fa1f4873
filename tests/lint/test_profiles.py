"""What lint says of TaskProfiles."""

import pytest

from tests.engine.builders import policy
from tests.policy.catalog.builders import profile

SIZING = policy("rules: [{name: r, sizeFromHistory: {cpu: {}}}]")


def test_a_sound_profile_gets_no_warning_with_its_rule_or_with_no_policy(lint):
    assert lint(profile(), SIZING) == lint(profile()) == [[], []]


def test_an_invalid_profile_is_an_error(lint):
    [[error], []] = lint(profile(requests={"memory": "2GB"}))
    assert "spec.requests.memory" in error


@pytest.mark.parametrize(
    ("objects", "says"),
    [
        ([profile(), policy({"gpu": {"tolerate": False}})], "no rule has `sizeFromHistory`"),
        (
            [profile("b"), profile("a", asked={"cpu": "8000m", "memory": "65536Mi"})],
            "same task and size as a",
        ),
        ([profile(task="flows/train")], "must equal a pod's label"),
        ([profile(requests={"memory": 18})], "18 means 18 bytes"),
        ([profile(requests=None)], "changes nothing"),
        ([profile(requests={"cpu": 16})], "only memory is ever raised"),
        ([profile(requests={"memory": "90Gi"})], "raise limits.memory too"),
        ([profile(limits={"memory": "32Gi"})], "never lowered"),
    ],
)
def test_a_profile_that_cannot_do_what_was_meant_gets_a_warning(lint, objects, says):
    [[], [warning]] = lint(*objects)
    assert says in warning
