"""Which pods take one pass, and pods whose second admission once differed from their first."""

import pytest

from podtailor.engine import pipeline
from podtailor.engine.admit import admit
from podtailor.engine.decision import Outcome
from tests.engine.builders import both, cluster_policy, on_primary, settings_of, tailored, task_pod

FLEET = cluster_policy(
    {
        "platformDefaults": {"cpu": "100m", "memory": "500Mi"},
        "templates": {"large": on_primary(resources=both(cpu="8", memory="32Gi"))},
        "accelerators": {"l4": {"fragment": {"nodeSelector": {"model": "l4"}}}},
        "rules": [
            {"name": "cpu", "when": {"gpu": False, "tasks": ["*"]}, "defaults": {"nodeSelector": {"a": "b"}}},
            {"name": "safe", "enforce": {"automountServiceAccountToken": False}},
            {"name": "grow", "growOnRetry": {"memory": {"factor": 2, "max": "64Gi"}}},
        ],
        "guardrails": {"maxResources": {"memory": "128Gi"}, "maxActiveDeadlineSeconds": 600},
    }
)


@pytest.mark.parametrize(
    "ask",
    [
        {},
        {"memory": "8Gi", "cpu": "2"},
        {"template": "large"},
        {"override-template": "large", "gpu": "2"},
        {"accelerator": "l4", "override": {"tolerations": [{"key": "spot"}]}},
        {"memory": "8Gi", "on-retry": [{"memory": "16Gi"}]},
    ],
    ids=str,
)
def test_a_common_pod_takes_one_pass(ask, monkeypatch):
    passes = []
    monkeypatch.setattr(pipeline, "CHECKS", (*pipeline.CHECKS, lambda draft, plan: passes.append(plan)))
    decision = admit(task_pod(ask, job={"resources": both(cpu="100m", memory="500Mi")}), settings_of(FLEET))
    assert (decision.outcome, len(passes)) == (Outcome.PATCHED, 1)


def test_shm_sizes_the_volume_that_enforce_mounts_in_its_place():
    enforce = {
        "volumes": [{"name": "theirs", "emptyDir": {"medium": "Memory"}}],
        **on_primary(volumeMounts=[{"name": "theirs", "mountPath": "/dev/shm"}]),
    }
    rules = cluster_policy({"rules": [{"name": "shm", "enforce": enforce}]})
    pod = tailored(task_pod({"shm": "1Gi"}), rules)  # `tailored` admits it a second time
    assert {"name": "theirs", "emptyDir": {"medium": "Memory"}} in pod["spec"]["volumes"]


def test_shm_is_stable_where_enforce_mounts_one_of_the_pods_own_volumes():
    volumes = [{"name": "own", "emptyDir": {"medium": "Memory"}}]
    enforce = on_primary(volumeMounts=[{"name": "own", "mountPath": "/dev/shm"}])
    rules = cluster_policy({"rules": [{"name": "shm", "enforce": enforce}]})
    pod = tailored(task_pod({"shm": "1Gi"}, spec={"volumes": volumes}), rules)
    assert pod["spec"]["volumes"][0] == {"name": "own", "emptyDir": {"medium": "Memory", "sizeLimit": "1Gi"}}
