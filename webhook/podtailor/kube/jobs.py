"""The table of job kinds: where each keeps its pod templates, and what its operator adds to them.

To add a kind, add a row to JOB_KINDS. `tests/kube/test_job_kinds.py` then names the other places.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import NamedTuple

from podtailor.kube.job_pods import dask_template, ray_head_containers, spark_template
from podtailor.kube.tree import Json, Path

EACH = "*"  # the step of a path that visits every entry of a list


class Computes(Enum):
    """Whether a role does the job's work, and so takes its sizes."""

    ALWAYS = auto()
    ALONE = auto()  # only if no other role of the job does
    NEVER = auto()


class FixedMemory(NamedTuple):
    """A memory size that an operator writes into its pod, and that stays when the container's changes."""

    name: str  # for messages
    flag: str | None = None  # the pod has the size only if its command line has this flag


@dataclass(frozen=True, slots=True, eq=False)
class RoleSpec:
    """One role of a job kind, such as Ray's head.

    `path`, `computes_if` and `process_counts` start at the job. The other paths start where `path` ends.
    """

    name: str
    path: Path
    computes: Computes
    owner: str  # its pods' controller, as `Kind.group`
    labels: Mapping[str, str]  # that the operator sets on its pods, whatever the template says
    template: Path = ("template",)
    replicas: tuple[Path, ...] = (("replicas",),)  # the role has no pods if all of these are 0
    group: tuple[str, str] | None = None  # the field that names an entry, and the pods' label for that name
    computes_if: Path | None = None  # a flag that makes the role compute, whatever `computes` says
    is_ray_node: bool = False  # it runs until it is deleted, and its entry may restate the container's sizes
    process_counts: tuple[Path, ...] = ()  # fields that say how many processes each pod starts
    fixed_memory: FixedMemory | None = None
    is_selected_by_labels: bool = False  # its controller disowns a pod if any of its labels changes
    inherits_roles: bool = False  # Flyte may leave the task's annotations off its template
    containers: tuple[str, ...] = ()  # the names of the containers that the operator may add
    later_containers: Callable[[Json], list[Json]] | None = None  # job → those that the operator will add


class JobKind(NamedTuple):
    kind: str
    group: str
    versions: tuple[str, ...]
    plural: str
    roles: tuple[RoleSpec, ...]
    main_containers: tuple[str, ...] = ()  # the operator's names for the container that runs the task
    label_prefixes: tuple[str, ...] = ()  # of the labels that only the operator sets, such as a pod's index
    # For a kind that has no pod templates to change, and is only checked: (job, role, entry) → a stand-in.
    stand_in: Callable[[Json, str, Json], Json] | None = None


_RAY_CLUSTER = ("spec", "rayClusterSpec")
_RAY_LABELS = {"ray.io/is-ray-node": "yes"}
_RAY = (
    RoleSpec(
        "head",
        (*_RAY_CLUSTER, "headGroupSpec"),
        Computes.ALONE,
        "RayCluster.ray.io",
        _RAY_LABELS | {"ray.io/node-type": "head", "ray.io/group": "headgroup"},
        is_ray_node=True,
        containers=("autoscaler", "ray-job-submitter"),
        later_containers=ray_head_containers,
    ),
    RoleSpec(
        "worker",
        (*_RAY_CLUSTER, "workerGroupSpecs", EACH),
        Computes.ALWAYS,
        "RayCluster.ray.io",
        _RAY_LABELS | {"ray.io/node-type": "worker"},
        replicas=(("replicas",), ("maxReplicas",)),
        group=("groupName", "ray.io/group"),
        is_ray_node=True,
        containers=("wait-gcs-ready",),
    ),
    RoleSpec(
        "submitter",
        ("spec", "submitterPodTemplate"),
        Computes.NEVER,
        "Job.batch",
        {},
        template=(),
        inherits_roles=True,
    ),
)

_KUBEFLOW_CONTAINERS = {
    ("PyTorchJob", "Worker"): ("init-pytorch",),
    ("MPIJob", "Launcher"): ("kubectl-delivery",),
}
_KUBEFLOW_PREFIXES = ("training.kubeflow.org/",)
_PROCESS_COUNTS = {
    "PyTorchJob": (("spec", "nprocPerNode"), ("spec", "elasticPolicy", "nProcPerNode")),
    "MPIJob": (("spec", "slotsPerWorker"),),
}


def _kubeflow(kind: str, field: str, main: str, computing: Path, others: Path = ()) -> JobKind:
    """Return the row for a kind of Kubeflow's training operator.

    `field` holds its replica types, of which those in `computing` do the work. `main` names its container.
    """

    def role(key: str) -> RoleSpec:
        labels = {
            "training.kubeflow.org/operator-name": f"{kind.lower()}-controller",
            "training.kubeflow.org/replica-type": key.lower(),
        }
        if key in ("Master", "Chief", "Launcher"):
            labels["training.kubeflow.org/job-role"] = "master"
        return RoleSpec(
            key.lower(),
            ("spec", field, key),
            Computes.ALWAYS if key in computing else Computes.NEVER,
            f"{kind}.kubeflow.org",
            labels,
            process_counts=_PROCESS_COUNTS.get(kind, ()),
            containers=_KUBEFLOW_CONTAINERS.get((kind, key), ()),
        )

    roles = tuple(map(role, (*computing, *others)))
    return JobKind(kind, "kubeflow.org", ("v1",), f"{kind.lower()}s", roles, (main,), _KUBEFLOW_PREFIXES)


def _mpi_operator(key: str, computes: Computes, owner: str) -> RoleSpec:
    labels = {
        "training.kubeflow.org/operator-name": "mpi-operator",
        "training.kubeflow.org/job-role": key.lower(),
    }
    path = ("spec", "mpiReplicaSpecs", key)
    return RoleSpec(key.lower(), path, computes, owner, labels, process_counts=_PROCESS_COUNTS["MPIJob"])


_MPI = (
    _mpi_operator("Worker", Computes.ALWAYS, "MPIJob.kubeflow.org"),
    replace(
        _mpi_operator("Launcher", Computes.NEVER, "Job.batch"), computes_if=("spec", "runLauncherAsWorker")
    ),
)
_JOB = RoleSpec("worker", ("spec",), Computes.ALWAYS, "Job.batch", {}, replicas=(("parallelism",),))
_JOBSET = replace(
    _JOB,
    path=("spec", "replicatedJobs", EACH),
    template=("template", "spec", "template"),
    replicas=(("replicas",),),
    group=("name", "jobset.sigs.k8s.io/replicatedjob-name"),
)
SPARK_ROLE_LABEL = "spark-role"
SPARK_ROLES = tuple(
    RoleSpec(
        name,
        ("spec", name),
        Computes.NEVER,
        owner,
        {SPARK_ROLE_LABEL: name},
        template=(),
        replicas=(("instances",),),
        fixed_memory=FixedMemory(f"the heap, spark.{name}.memory,"),
    )
    for name, owner in (("driver", "SparkApplication.sparkoperator.k8s.io"), ("executor", "Pod"))
)
_DASK = tuple(
    RoleSpec(
        name,
        ("spec", *path),
        Computes.NEVER,
        owner,
        {"dask.org/component": name},
        template=(),
        fixed_memory=FixedMemory("Dask's --memory-limit", "--memory-limit"),
        is_selected_by_labels=owner == "ReplicaSet.apps",
    )
    for name, path, owner in (
        ("job-runner", ("job",), "DaskJob.kubernetes.dask.org"),
        ("scheduler", ("cluster", "spec", "scheduler"), "ReplicaSet.apps"),
        ("worker", ("cluster", "spec", "worker"), "ReplicaSet.apps"),
    )
)

JOB_KINDS = (
    JobKind(
        "RayJob",
        "ray.io",
        ("v1", "v1alpha1"),
        "rayjobs",
        _RAY,
        main_containers=("ray-head", "ray-worker"),
        label_prefixes=("ray.io/", "app.kubernetes.io/"),
    ),
    _kubeflow("PyTorchJob", "pytorchReplicaSpecs", "pytorch", ("Master", "Worker")),
    _kubeflow("TFJob", "tfReplicaSpecs", "tensorflow", ("Chief", "Master", "Worker"), ("PS", "Evaluator")),
    _kubeflow("MPIJob", "mpiReplicaSpecs", "mpi", ("Worker",), ("Launcher",)),
    JobKind("MPIJob", "kubeflow.org", ("v2beta1",), "mpijobs", _MPI, ("mpi",), _KUBEFLOW_PREFIXES),
    JobKind("JobSet", "jobset.x-k8s.io", ("v1alpha2",), "jobsets", (_JOBSET,), (), ("jobset.sigs.k8s.io/",)),
    JobKind("Job", "batch", ("v1",), "jobs", (_JOB,), label_prefixes=("batch.kubernetes.io/", "job-name")),
    JobKind(
        "SparkApplication",
        "sparkoperator.k8s.io",
        ("v1beta2",),
        "sparkapplications",
        SPARK_ROLES,
        main_containers=("spark-kubernetes-driver", "spark-kubernetes-executor"),
        label_prefixes=("spark-", "sparkoperator.k8s.io/"),
        stand_in=spark_template,
    ),
    JobKind(
        "DaskJob",
        "kubernetes.dask.org",
        ("v1",),
        "daskjobs",
        _DASK,
        main_containers=("job-runner", "scheduler", "dask-worker"),
        label_prefixes=("dask.org/",),
        stand_in=dask_template,
    ),
)

MAIN_CONTAINERS = frozenset(name for row in JOB_KINDS for name in row.main_containers)
OPERATOR_LABEL_PREFIXES = tuple(prefix for row in JOB_KINDS for prefix in row.label_prefixes)

_NAMES = frozenset((row.group, row.kind) for row in JOB_KINDS)
_BY_VERSION = {(f"{row.group}/{version}", row.kind): row for row in JOB_KINDS for version in row.versions}


def is_job_kind(group: object, kind: object) -> bool:
    """Return whether the table has this kind, in any version."""
    return isinstance(group, str) and isinstance(kind, str) and (group, kind) in _NAMES


def is_job(manifest: Json) -> bool:
    """Return whether the object is of a kind in the table, in any version."""
    return is_job_kind(str(manifest.get("apiVersion")).partition("/")[0], manifest.get("kind"))


def kind_of(job: Json) -> JobKind | None:
    """Return the job's row in the table, or None if its version has none."""
    return _BY_VERSION.get((job["apiVersion"], job["kind"]))
