"""No fragment changes what selects a pod's policies, or the notes that podtailor and its chart put on it."""

import pytest

from podtailor.policy.catalog.catalog import Catalog
from tests.engine.builders import cluster_policy, denial, pod_template, policy, tailored, task_pod

FRAGMENTS = {
    "project": {"metadata": {"labels": {"project": "speech"}}},
    "domain": {"metadata": {"labels": {"domain": "development"}}},
    "held label": {"metadata": {"labels": {"podtailor.io/held": "true"}}},
    "held gate": {"spec": {"schedulingGates": [{"name": "podtailor.io/held"}]}},
    "failures": {"metadata": {"annotations": {"podtailor.io/failures": "NodeLost"}}},
    "asked": {"metadata": {"labels": {"podtailor.io/asked": "8_64Gi"}}},
}
EACH = pytest.mark.parametrize("fragment", FRAGMENTS.values(), ids=FRAGMENTS)
LABELS = {"project": "vision"}


@EACH
def test_an_override_is_denied_whatever_is_allowed(fragment):
    allowing = cluster_policy({"guardrails": {"allowedFields": ["spec.schedulingGates"]}})

    assert "no fragment may change it" in denial(task_pod({"override": fragment}, labels=LABELS), allowing)


@EACH
def test_a_policy_is_invalid(fragment):
    [problem] = Catalog().put(policy({"rules": [{"name": "r", "enforce": fragment}]}))

    assert "no fragment may change it" in problem.message


@EACH
def test_a_native_pod_template_is_applied_without_it(fragment):
    pod = task_pod({"override-template": "t"}, labels=LABELS)

    assert tailored(pod, pod_template("t", fragment)) == pod


def test_another_scheduling_gate_can_be_set():
    gated = {"spec": {"schedulingGates": [{"name": "example.com/quota"}]}}
    result = tailored(task_pod({"template": "t"}), pod_template("t", gated))

    assert result["spec"]["schedulingGates"] == gated["spec"]["schedulingGates"]
