import pytest

from podtailor.explain.history import decided_history, recorded_history
from podtailor.policy.attempts import with_attempt
from tests.engine.builders import both, cluster_policy, decide, task_pod, task_profile

SIZE = {"cpu": "8", "memory": "64Gi"}
RULES = [{"name": "history", "sizeFromHistory": {"memory": {"max": "100Gi"}, "cpu": {}}}]
POD = task_pod(job={"resources": both(**SIZE)}, labels={"task-name": "flows-train"})
SMALL = task_profile(
    SIZE, requests={"cpu": "3", "memory": "18Gi"}, evidence={"runs": 37, "largestPeak": "15975Mi"}
)
LARGE = task_profile(SIZE, requests={"memory": "120Gi"}, limits={"memory": "128Gi"})


def test_a_size_comes_with_its_evidence_and_a_stored_pod_says_the_same():
    decision = decide(POD, cluster_policy({"rules": RULES}), SMALL)
    assert decided_history(decision) == [
        "The memory request is 18Gi, from 37 runs; the largest used 15.6Gi.",
        "The cpu request is 3.",
        "The profile is TaskProfile/train.",
    ]
    assert recorded_history(decision.pod) == decided_history(decision)


def test_an_audit_says_what_the_size_would_be():
    decision = decide(POD, cluster_policy({"rules": RULES, "mode": "Audit"}), SMALL)
    assert decided_history(decision)[0].startswith("The memory request would be 18Gi, from 37 runs")


@pytest.mark.parametrize(
    ("pod", "profile", "words"),
    [
        (POD, task_profile(SIZE | {"cpu": "4"}), "no valid TaskProfile for the size 8_64Gi"),
        (POD, task_profile(SIZE, evidence={"runs": 2}), "has no requests yet"),
        (POD, task_profile(SIZE, requests={"memory": "1Gi"}), "is 1Gi, but a request keeps a quarter"),
        (POD, task_profile(SIZE, requests={"cpu": "9"}), "is 9, but only memory is raised"),
        (POD, LARGE, "limit is 100Gi, because 64Gi has proved too small"),
        (POD, LARGE, "is 120Gi, but the limit, the rule's `max`"),
        (with_attempt(POD, 2), SMALL, "is 18Gi, but an earlier attempt failed"),
    ],
)
def test_it_says_why_a_pod_gets_less_than_its_profile(pod, profile, words):
    assert words in " ".join(decided_history(decide(pod, cluster_policy({"rules": RULES}), profile)))


def test_a_pod_that_no_rule_sizes_has_nothing_to_say():
    assert decided_history(decide(POD, SMALL)) == []
