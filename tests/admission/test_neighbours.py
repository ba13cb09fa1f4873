"""What the real Job and ReplicaSet controllers, and the real scheduler, do with what podtailor decided."""

import pytest

from tests.engine.builders import cluster_policy
from tests.support.api import ApiError
from tests.support.controlplane import ControlPlane
from tests.support.installation import ENABLED, Installation
from tests.support.jobs import batch_job, create_job, template
from tests.support.objects import make_namespace, make_node, plain_pod, wait_until_bound
from tests.support.process import Process
from tests.support.tools import program, require
from tests.support.waiting import wait_until

MODEL, MODELS = "cloud.google.com/gke-accelerator", ("h100", "a100")
POLICY = {
    "accelerators": {model: {"fragment": {"nodeSelector": {MODEL: model}}} for model in MODELS},
    "rules": [
        {"name": "logs", "defaults": {"containers": [{"name": "logs", "image": "logs:1"}]}},
        {"name": "team", "override": {"metadata": {"labels": {"team": "ml", "tier": "batch"}}}},
    ],
}


@pytest.fixture(scope="module")
def plane():
    """A control plane of its own, since its controllers would act on the jobs that other tests leave."""
    require("etcd", "kube-apiserver", "kube-scheduler", "kube-controller-manager", "helm")
    with ControlPlane(scheduler=True) as plane, Installation(plane, {"replicas": 1}):
        api, probe = plane.api, plain_pod(labels={"podtailor.io/managed": "true"})
        api.create(cluster_policy(POLICY))
        for model in MODELS:
            make_node(api, model, labels={MODEL: model}, allocatable={"nvidia.com/gpu": "8"})
        namespace = make_namespace(api, ENABLED)
        wait_until(
            lambda: "team" in api.create(probe, namespace, dry_run=True)["metadata"]["labels"],
            "the policy to take effect",
            ignoring=(ApiError,),
        )
        flags = [
            "--controllers=job-controller,replicaset-controller",
            "--leader-elect=false",
            "--secure-port=0",
        ]
        command = [program("kube-controller-manager"), f"--kubeconfig={plane.kubeconfig}", *flags]
        controllers = Process(command, plane.folder / "controllers.log")
        yield plane
        controllers.kill()


def only_pod(api, namespace):
    [pod] = wait_until(lambda: api.list("Pod", namespace), "the controller to create a pod")
    return pod


@pytest.mark.parametrize("flavor", MODELS)
def test_a_jobs_pod_binds_to_the_flavor_that_a_queue_booked(plane, flavor):
    api, namespace = plane.api, make_namespace(plane.api, ENABLED)
    job = batch_job({"accelerator": "h100,a100", "gpu": "2"})
    job["spec"]["suspend"] = True
    name = create_job(api, job, namespace)["metadata"]["name"]
    # This is how Kueue starts a job that it has admitted.
    booked = {"suspend": False, "template": {"spec": {"nodeSelector": {MODEL: flavor}}}}
    api.patch("Job", name, {"spec": booked}, namespace)

    assert wait_until_bound(api, only_pod(api, namespace)) == flavor


def test_a_job_completes_though_a_rule_gave_it_a_sidecar(plane):
    api, namespace = plane.api, make_namespace(plane.api, ENABLED)
    name = create_job(api, batch_job(), namespace)["metadata"]["name"]
    pod = only_pod(api, namespace)
    wait_until_bound(api, pod)

    # A kubelet ends a pod once its ordinary containers have exited, and stops its native sidecars then.
    assert [each["name"] for each in pod["spec"]["containers"]] == ["primary"]
    assert [(each["name"], each["restartPolicy"]) for each in pod["spec"]["initContainers"]] == [
        ("logs", "Always")
    ]
    api.patch(
        "Pod", pod["metadata"]["name"], {"status": {"phase": "Succeeded"}}, namespace, subresource="status"
    )
    wait_until(lambda: api.get("Job", name, namespace)["status"].get("completionTime"), "the job to complete")


def test_dasks_replica_set_keeps_the_pod_that_it_created(plane):
    api, namespace = plane.api, make_namespace(plane.api, ENABLED)
    worker = template("dask-worker", labels={"dask.org/component": "worker", "team": "vision"})
    worker["spec"]["restartPolicy"] = "Always"
    spec = {"selector": {"matchLabels": worker["metadata"]["labels"]}, "template": worker}
    api.create(
        {"apiVersion": "apps/v1", "kind": "ReplicaSet", "metadata": {"name": "w"}, "spec": spec}, namespace
    )

    # It counts a pod only if it selects it, and then creates no more.
    wait_until(lambda: api.get("ReplicaSet", "w", namespace)["status"]["replicas"], "the pod to be counted")
    labels = only_pod(api, namespace)["metadata"]["labels"]
    assert (labels["team"], labels["tier"]) == ("vision", "batch")
