"""What the real Job and ReplicaSet controllers, and the real scheduler, do with what podtailor decided."""

import pytest

from tests.engine.builders import cluster_policy, container, task_pod
from tests.support.api import ApiError
from tests.support.controlplane import ControlPlane
from tests.support.installation import ENABLED, Installation
from tests.support.jobs import batch_job, create_job, template
from tests.support.objects import (
    make_namespace,
    make_node,
    plain_pod,
    wait_until_bound,
    wait_until_unschedulable,
)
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


@pytest.fixture
def api(plane):
    return plane.api


@pytest.fixture
def namespace(api):
    """A namespace that podtailor serves. It is emptied afterwards, so that the next test has all the GPUs."""
    name = make_namespace(api, ENABLED)
    yield name
    for kind in ("Job", "ReplicaSet"):
        api.request("DELETE", api.path(kind, namespace=name), params={"propagationPolicy": "Background"})
    api.delete("Pod", None, name)


def only_pod(api, namespace):
    [pod] = wait_until(lambda: api.list("Pod", namespace), "the controller to create a pod")
    return pod


@pytest.mark.parametrize("flavor", MODELS)
def test_a_jobs_pod_binds_to_the_flavor_that_a_queue_booked(api, namespace, flavor):
    job = batch_job({"accelerator": "h100,a100", "gpu": "2"})
    job["spec"]["suspend"] = True
    name = create_job(api, job, namespace)["metadata"]["name"]
    # This is how Kueue starts a job that it has admitted.
    booked = {"suspend": False, "template": {"spec": {"nodeSelector": {MODEL: flavor}}}}
    api.patch("Job", name, {"spec": booked}, namespace)

    assert wait_until_bound(api, only_pod(api, namespace)) == flavor


def finish_task(api, pod):
    """Report what a kubelet would once the task has exited. It then stops native sidecars, and no others."""
    still_running = [each for each in pod["spec"]["containers"] if each["name"] != "primary"]
    never_started = any("restartPolicy" not in each for each in pod["spec"].get("initContainers", ()))
    status = {"phase": "Pending" if never_started else "Running" if still_running else "Succeeded"}
    metadata = pod["metadata"]
    api.patch("Pod", metadata["name"], {"status": status}, metadata["namespace"], subresource="status")


def test_a_job_with_a_rules_sidecar_completes_and_frees_its_gpus(api, namespace):
    whole_node = {"accelerator": "h100", "gpu": "8"}
    name = create_job(api, batch_job(whole_node), namespace)["metadata"]["name"]
    pod = only_pod(api, namespace)
    assert wait_until_bound(api, pod) == "h100"
    waiting = api.create(task_pod(whole_node), namespace)
    assert "Insufficient nvidia.com/gpu" in wait_until_unschedulable(api, waiting)

    finish_task(api, pod)

    assert container(pod, "logs")["image"] == "logs:1"
    wait_until(lambda: api.get("Job", name, namespace)["status"].get("completionTime"), "the job to complete")
    assert wait_until_bound(api, waiting) == "h100"


def test_dasks_replica_set_keeps_the_pod_that_it_created(api, namespace):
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
