"""Upgrade, rollback and uninstall, by the real Helm."""

import shutil
from pathlib import Path

import pytest

from tests.support.api import ApiError
from tests.support.helm import CHART, NAMESPACE, RELEASE, render
from tests.support.installation import Installation
from tests.support.process import CommandError
from tests.support.traffic import (
    FLYTE_2_LABELS,
    MANAGED_LABELS,
    SteadyPods,
    is_repaired,
    task_pod,
)
from tests.support.waiting import wait_until

CRD = "tailorpolicies.podtailor.io"


def values_for(pool):
    return {
        "drainSeconds": 3,
        "policy": {"rules": [{"name": "pool", "enforce": {"nodeSelector": {"pool": pool}}}]},
    }


def pool_of(pod):
    return pod["spec"].get("nodeSelector", {}).get("pool")


def test_upgrade_and_rollback_change_the_policy_with_no_failed_or_unmutated_pod(
    control_plane, api, namespace
):
    def is_right(pod):
        return is_repaired(pod) and pool_of(pod) in ("old", "new")

    with Installation(control_plane, values_for("old")) as podtailor:
        bundles = podtailor.ca_bundles()
        with SteadyPods(api, namespace, is_right=is_right) as pods:
            podtailor.upgrade({**values_for("new"), "ports": {"webhook": 9443}})
            podtailor.roll()
            assert pool_of(api.create(task_pod(), namespace)) == "new"

            podtailor.helm("rollback", RELEASE)
            podtailor.roll()
            assert pool_of(api.create(task_pod(), namespace)) == "old"

        assert (pods.failed, pods.wrong) == ([], [])
        assert podtailor.ca_bundles() == bundles


def test_an_upgrade_that_adds_webhooks_fails_no_flyte_1_pod_and_stores_no_ca_in_a_revision(
    control_plane, api, namespace, tmp_path
):
    # previous/ has the registration of 0.1.0: two webhooks, with a match condition.
    previous = shutil.copytree(CHART, tmp_path / "podtailor")
    shutil.copytree(Path(__file__).with_name("previous"), previous / "templates", dirs_exist_ok=True)
    values = {"replicas": 1}

    with Installation(control_plane, values, chart=previous) as podtailor, SteadyPods(api, namespace) as pods:
        bundles = podtailor.ca_bundles()
        podtailor.upgrade(values)
        wait_until(lambda: podtailor.ca_bundles() == bundles, "the replica to fill in the new webhooks")
        for labels in (FLYTE_2_LABELS, MANAGED_LABELS):
            wait_until(
                lambda labels=labels: is_repaired(api.create(task_pod(labels), namespace)),
                "the new webhooks to work",
                ignoring=(ApiError,),
            )

        podtailor.upgrade(values | {"failurePolicy": "Ignore"})
        podtailor.helm("rollback", RELEASE, 1)

        assert podtailor.ca_bundles() == bundles
        assert len(api.get("MutatingWebhookConfiguration", "00-podtailor")["webhooks"]) == 2
        for revision in (2, 3):
            assert "caBundle" not in podtailor.helm("get", "manifest", RELEASE, f"--revision={revision}")
    assert (pods.failed, pods.wrong) == ([], [])


def test_a_bad_policy_in_the_values_stops_the_new_replica_and_the_old_one_serves_on(
    control_plane, api, namespace
):
    with Installation(control_plane, {"replicas": 1}) as podtailor:
        podtailor.upgrade({"policy": {"templates": {"large": {"nodeSelectr": {"size": "large"}}}}})

        with pytest.raises(CommandError, match="nodeSelectr"):
            podtailor.roll()

        assert podtailor.deployment()["spec"]["strategy"]["rollingUpdate"]["maxUnavailable"] == 0
        assert is_repaired(api.create(task_pod(), namespace))


def test_an_upgrade_updates_the_crds(control_plane, api, tmp_path):
    next_chart = shutil.copytree(CHART, tmp_path / "podtailor")
    for template in next_chart.glob("templates/crd-*.yaml"):
        template.write_text(template.read_text().replace("maxCount:", "maxCountRenamed:"))

    with Installation(control_plane, start=False) as podtailor:
        assert "maxCountRenamed" not in str(api.get("CustomResourceDefinition", CRD)["spec"])
        podtailor.upgrade({}, chart=next_chart)
        assert "maxCountRenamed" in str(api.get("CustomResourceDefinition", CRD)["spec"])
        podtailor.helm("rollback", RELEASE)
        assert "maxCountRenamed" not in str(api.get("CustomResourceDefinition", CRD)["spec"])


def test_uninstall_leaves_only_the_crds_and_users_policies_and_a_new_install_takes_them_up(
    control_plane, api, namespace
):
    policy = {
        "apiVersion": "podtailor.io/v1alpha1",
        "kind": "TailorPolicy",
        "metadata": {"name": "kept"},
        "spec": values_for("kept")["policy"],
    }
    with Installation(control_plane, {"replicas": 1}) as podtailor:
        api.create(policy, namespace)

        podtailor.helm("uninstall", RELEASE)
        podtailor.kill()

        left = [
            each["kind"] for each in render() if api.find(each["kind"], each["metadata"]["name"], NAMESPACE)
        ]
        assert left == ["CustomResourceDefinition"] * 3
        untailored = wait_until(lambda: api.create(task_pod(), namespace), "a pod", ignoring=(ApiError,))
        assert not is_repaired(untailored)

    with Installation(control_plane, {"replicas": 1}):
        assert pool_of(api.create(task_pod(), namespace)) == "kept"


def test_the_notes_say_how_to_opt_in_and_warn_until_the_platform_defaults_are_set(control_plane):
    with Installation(control_plane, start=False) as podtailor:
        notes = podtailor.helm("get", "notes", RELEASE)
        assert "podtailor.io/enabled=true" in notes
        assert "put in your own" in notes
        assert "max-workflow-retries" in notes

        defaults = {"cpu": 2, "memory": "200Mi"}
        podtailor.upgrade({"policy": {"platformDefaults": defaults}, "failurePolicy": "Ignore"})
        notes = podtailor.helm("get", "notes", RELEASE)
        assert "put in your own" not in notes
        assert "neither `enforce` nor any cap" in notes
