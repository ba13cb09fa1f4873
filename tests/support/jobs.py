"""Jobs as Flyte makes them, the pods that their operators make of them, and CRDs to store them.

It restates what the operators do instead of reading podtailor's table, so that it can find a wrong row.
"""

import copy
import json

from tests.support.objects import unique

FLYTE_LABELS = {"execution-id": "run1", "node-id": "n0"}
SMALL = {"cpu": "2", "memory": "4Gi"}


def controller(api_version, kind):
    uid = "287026b8-4d43-4883-b011-87de09954cbd"
    return [{"apiVersion": api_version, "kind": kind, "name": "owner", "uid": uid, "controller": True}]


def metadata(ask=None, labels=None):
    """`ask` holds podtailor's annotations, unprefixed."""
    asked = {f"podtailor.io/{k}": v if isinstance(v, str) else json.dumps(v) for k, v in (ask or {}).items()}
    return {"labels": FLYTE_LABELS | (labels or {}), "annotations": asked}


def template(name, ask=None, *, labels=None, resources=None):
    resources = {"requests": SMALL, "limits": SMALL} if resources is None else resources
    main = {"name": name, "image": "train:1", "resources": resources}
    spec = {"restartPolicy": "Never", "containers": [main]}
    return json.loads(json.dumps({"metadata": metadata(ask, labels), "spec": spec}))


def _job(api_version, kind, spec):
    owners = controller("flyte.lyft.com/v1alpha1", "flyteworkflow")
    own = {"name": unique("job"), "labels": dict(FLYTE_LABELS), "ownerReferences": owners}
    return {"apiVersion": api_version, "kind": kind, "metadata": own, "spec": spec}


def ray_job(ask=None, *, groups=("gpus",), **settings):
    counts = {"replicas": 2, "minReplicas": 2, "maxReplicas": 2}
    workers = [
        {
            "groupName": name,
            **counts,
            "rayStartParams": {},
            "template": template("ray-worker", ask, **settings),
        }
        for name in groups
    ]
    head = {"rayStartParams": {}, "template": template("ray-head", ask, **settings)}
    spec = {
        "entrypoint": "pyflyte-execute",
        "rayClusterSpec": {"headGroupSpec": head, "workerGroupSpecs": workers},
        "submitterPodTemplate": template("primary", ask, **settings),
    }
    return _job("ray.io/v1", "RayJob", spec)


def _kubeflow(version, kind, field, container, keys):
    def build(ask=None, **settings):
        replicas = {key: {"replicas": 1, "template": template(container, ask, **settings)} for key in keys}
        return _job(f"kubeflow.org/{version}", kind, {field: replicas})

    return build


pytorch_job = _kubeflow("v1", "PyTorchJob", "pytorchReplicaSpecs", "pytorch", ("Master", "Worker"))
tf_job = _kubeflow("v1", "TFJob", "tfReplicaSpecs", "tensorflow", ("Chief", "Worker", "PS", "Evaluator"))
mpi_job = _kubeflow("v1", "MPIJob", "mpiReplicaSpecs", "mpi", ("Launcher", "Worker"))
mpi_operator_job = _kubeflow("v2beta1", "MPIJob", "mpiReplicaSpecs", "mpi", ("Launcher", "Worker"))


def batch_job(ask=None, **settings):
    return _job("batch/v1", "Job", {"template": template("primary", ask, **settings)})


def job_set(ask=None, **settings):
    workers = {"name": "workers", "replicas": 1, "template": {"spec": batch_job(ask, **settings)["spec"]}}
    return _job("jobset.x-k8s.io/v1alpha2", "JobSet", {"replicatedJobs": [workers]})


def spark_application(ask=None):
    spec = {
        "image": "train:1",
        "driver": {**metadata(ask), "cores": 1, "memory": "1000M"},
        "executor": {**metadata(ask), "cores": 4, "memory": "8g", "instances": 2},
    }
    return _job("sparkoperator.k8s.io/v1beta2", "SparkApplication", spec)


def dask_job(ask=None):
    roles = {
        "scheduler": {"spec": template("scheduler")["spec"]},
        "worker": {"replicas": 2, "spec": template("dask-worker")["spec"]},
    }
    spec = {"job": {"spec": template("job-runner")["spec"]}, "cluster": {"spec": roles}}
    job = _job("kubernetes.dask.org/v1", "DaskJob", spec)
    job["metadata"] |= metadata(ask)
    return job


# Each builder, its roles that compute, and its other roles.
TAILORED = {
    "RayJob": (ray_job, {"worker/gpus"}, {"head", "submitter"}),
    "PyTorchJob": (pytorch_job, {"master", "worker"}, set()),
    "TFJob": (tf_job, {"chief", "worker"}, {"ps", "evaluator"}),
    "MPIJob": (mpi_job, {"worker"}, {"launcher"}),
    "MPIJob v2beta1": (mpi_operator_job, {"worker"}, {"launcher"}),
    "JobSet": (job_set, {"worker/workers"}, set()),
    "Job": (batch_job, {"worker"}, set()),
}
CHECKED_ONLY = {"SparkApplication": spark_application, "DaskJob": dask_job}


def templates(job):
    """Each role's pod template, in place."""
    return {role: found for role, found, _, _ in _pod_sets(job)}


def operator_pods(job):
    """One pod of each role, as its operator would create it."""
    pods = {}
    for role, found, owner, labels in _pod_sets(job):
        pod = pods[role] = {"apiVersion": "v1", "kind": "Pod", **copy.deepcopy(found)}
        pod["metadata"] |= {"name": unique("pod"), "ownerReferences": controller(*owner)}
        pod["metadata"]["labels"] |= labels
        if owner[1] == "RayCluster":
            _add_what_kuberay_adds(pod["spec"], role)
    return pods


def _pod_sets(job):
    spec, batch = job["spec"], ("batch/v1", "Job")
    if job["kind"] == "RayJob":
        cluster, owner = spec["rayClusterSpec"], ("ray.io/v1", "RayCluster")
        for group in [cluster["headGroupSpec"], *cluster["workerGroupSpecs"]]:
            name = group.get("groupName")
            labels = {
                "ray.io/is-ray-node": "yes",
                "ray.io/node-type": "worker" if name else "head",
                "ray.io/group": name or "headgroup",
            }
            yield f"worker/{name}" if name else "head", group["template"], owner, labels
        yield "submitter", spec["submitterPodTemplate"], batch, {}
    elif job["kind"] == "JobSet":
        for each in spec["replicatedJobs"]:
            labels = {"jobset.sigs.k8s.io/replicatedjob-name": each["name"]}
            yield f"worker/{each['name']}", each["template"]["spec"]["template"], batch, labels
    elif job["kind"] == "Job":
        yield "worker", spec["template"], batch, {}
    else:
        [replicas] = [value for key, value in spec.items() if key.endswith("ReplicaSpecs")]
        for key, replica in replicas.items():
            role, owner = key.lower(), (job["apiVersion"], job["kind"])
            labels = {"operator-name": f"{job['kind'].lower()}-controller", "replica-type": role}
            if job["apiVersion"].endswith("v2beta1"):
                labels = {"operator-name": "mpi-operator", "job-role": role}
                owner = batch if role == "launcher" else owner
            elif role in ("master", "chief", "launcher"):
                labels["job-role"] = "master"
            labels = {f"training.kubeflow.org/{name}": value for name, value in labels.items()}
            yield role, replica["template"], owner, labels


def _add_what_kuberay_adds(spec, role):
    mounts = spec["containers"][0].setdefault("volumeMounts", [])
    if all(mount["mountPath"] != "/dev/shm" for mount in mounts):
        mounts.append({"name": "shared-mem", "mountPath": "/dev/shm"})
        spec.setdefault("volumes", []).append({"name": "shared-mem", "emptyDir": {"medium": "Memory"}})
    if role != "head":
        tiny = {"cpu": "200m", "memory": "256Mi"}
        wait = {"name": "wait-gcs-ready", "image": "train:1", "resources": {"requests": tiny, "limits": tiny}}
        spec.setdefault("initContainers", []).append(wait)


def install_crds(api):
    """CRDs that keep any field. The two operators' MPIJob CRDs share a name, so one serves both versions."""
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    unapproved = {"api-approved.kubernetes.io": "unapproved, for tests"}  # Spark's group ends in k8s.io
    kinds = {}
    for build in (*(row[0] for row in TAILORED.values()), *CHECKED_ONLY.values()):
        job = build()
        group, version = job["apiVersion"].split("/")
        if group != "batch":
            kinds.setdefault((group, job["kind"]), []).append(version)
    for (group, kind), versions in kinds.items():
        plural = f"{kind.lower()}s"
        served = [
            {"name": v, "served": True, "storage": v == versions[0], "schema": schema} for v in versions
        ]
        names = {"kind": kind, "plural": plural}
        api.create(
            {
                "apiVersion": "apiextensions.k8s.io/v1",
                "kind": "CustomResourceDefinition",
                "metadata": {"name": f"{plural}.{group}", "annotations": unapproved},
                "spec": {"group": group, "scope": "Namespaced", "names": names, "versions": served},
            }
        )


def create_job(api, job, namespace):
    """Creates the job in its own version, which may not be its group's preferred one."""
    plural = api.path(job["kind"]).rpartition("/")[2]
    return api.request("POST", f"/apis/{job['apiVersion']}/namespaces/{namespace}/{plural}", job)
