"""Finds a job's pod sets, each a template with its role, and the role of a pod that an operator made."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from podtailor.kube.jobs import EACH, JOB_KINDS, SPARK_ROLE_LABEL, SPARK_ROLES, Computes, JobKind, RoleSpec
from podtailor.kube.tree import Json, Location, Path, dig

ROLE_LABEL = "podtailor.io/role"
COMPUTES_LABEL = "podtailor.io/computes"  # on the roles that took the job's sizes
TASK = "task"  # the role of a plain pod


_TAILORED = [role for row in JOB_KINDS if not row.stand_in for role in row.roles]
_TAILORED_OWNERS = frozenset(role.owner for role in _TAILORED)
_RESERVED = frozenset({TASK, *(role.name for role in _TAILORED)})
_SPARK_OWNERS = {role.name: role.owner for role in SPARK_ROLES}
_BY_OWNER: dict[str, list[RoleSpec]] = {}
for _role in (role for row in JOB_KINDS for role in row.roles):
    _BY_OWNER.setdefault(_role.owner, []).append(_role)


class Role(NamedTuple):
    """The part that a pod or a template plays in its job."""

    names: tuple[str, ...] = (TASK,)  # the role's name, then its group's if it has one
    computes: bool = True  # whether it takes the sizes that are written outside `roles`
    is_tailored: bool = False  # whether podtailor tailored its job; only then does `roles` apply
    known: frozenset[str] | None = None  # every role of the job; None for a pod
    spec: RoleSpec | None = None  # None for a plain pod
    needs_gpu_count: bool = False  # `accelerator` skips it unless it has GPUs or is given a count


PLAIN = Role()


class PodSet(NamedTuple):
    """One pod template of a job."""

    spec: RoleSpec
    path: Location  # of `entry`, in the job
    entry: Json  # the template, or the object that holds it
    job: Json

    @property
    def role(self) -> str:
        return self.spec.name

    @property
    def group(self) -> str | None:
        """Return the name of the Ray group or of the JobSet's job, if this is one."""
        name = self.spec.group and self.entry.get(self.spec.group[0])
        return name if isinstance(name, str) else None

    @property
    def names(self) -> tuple[str, ...]:
        return _names(self.role, self.group)

    @property
    def title(self) -> str:
        """Return the name for messages: `head`, or `worker/gpus` for a named group."""
        return f"{self.role}/{self.group[:63]}" if self.group else self.role

    @property
    def template_path(self) -> Location:
        return (*self.path, *self.spec.template)

    @property
    def replicas(self) -> int:
        """Return how many pods the set starts with."""
        count = dig(self.entry, self.spec.replicas[0])
        return count if isinstance(count, int) else 1

    @property
    def has_pods(self) -> bool:
        return any(dig(self.entry, path) != 0 for path in self.spec.replicas)

    @property
    def later_containers(self) -> list[Json]:
        """Return the containers that the operator is known to add to the template's, with resources."""
        return self.spec.later_containers(self.job) if self.spec.later_containers else []

    @property
    def always_computes(self) -> bool:
        flag = self.spec.computes_if
        return self.spec.computes is Computes.ALWAYS or (flag is not None and dig(self.job, flag) is True)

    @property
    def operator_labels(self) -> dict[str, str]:
        named = {self.spec.group[1]: self.group} if self.spec.group and self.group else {}
        return {**self.spec.labels, **named}


def find_entries(job: Json, kind: JobKind) -> Iterator[tuple[RoleSpec, Location, Any]]:
    """Yield each role's entries in the job as they are written. An entry may be null, or not an object."""
    for role in kind.roles:
        for path, entry in _walk(job, role.path, ()):
            yield role, path, entry


def _walk(node: Any, steps: Path, at: Location) -> Iterator[tuple[Location, Any]]:
    if not steps:
        yield at, node
    elif steps[0] == EACH:
        for index, entry in enumerate(node if isinstance(node, list) else ()):
            yield from _walk(entry, steps[1:], (*at, index))
    elif isinstance(node, dict):
        # Kubeflow reads its replica types, the only steps with a capital first, in any case.
        is_loose = steps[0][0].isupper()
        for key in [key for key in node if key.lower() == steps[0].lower()] if is_loose else steps[:1]:
            if key in node:
                yield from _walk(node[key], steps[1:], (*at, key))


def computing(pod_sets: list[PodSet]) -> set[str]:
    """Return the names of the roles that do this job's work, and so take its sizes."""
    has_workers = any(pod_set.always_computes and pod_set.has_pods for pod_set in pod_sets)
    return {
        pod_set.role
        for pod_set in pod_sets
        if pod_set.always_computes or (pod_set.spec.computes is Computes.ALONE and not has_workers)
    }


def controller_of(metadata: Json) -> str | None:
    """Return the object's controller as `Kind.group`, or None."""
    for owner in metadata.get("ownerReferences") or ():
        if owner.get("controller"):
            group = str(owner.get("apiVersion")).rpartition("/")[0]
            return f"{owner.get('kind')}.{group}".rstrip(".")
    return None


def controller_of_pod(metadata: Json) -> str | None:
    """Return the pod's controller as `Kind.group`, or the one that it is about to get.

    Before version 2.4, Spark's operator gives a driver its owner in a webhook that runs after podtailor.
    """
    return controller_of(metadata) or _SPARK_OWNERS.get(dig(metadata, ("labels", SPARK_ROLE_LABEL)))


def role_of_pod(metadata: Json, *, is_audited: bool = False) -> Role:
    """Return a pod's role, from its controller and its labels.

    An author can write podtailor's role label but not the operator's labels, so the operator's win.
    `is_audited` says that the pod's job was only audited, and so has no role label.
    """
    if (owner := controller_of_pod(metadata)) not in _BY_OWNER:
        return PLAIN
    labels = metadata.get("labels") or {}
    stated = labels.get(ROLE_LABEL) if owner in _TAILORED_OWNERS else None
    possible = [
        role for role in _BY_OWNER[owner] if all(labels.get(k, v) == v for k, v in role.labels.items())
    ]
    role = max(
        possible,
        key=lambda r: (r.name == stated, _count_operator_labels(r, labels), r.name == "worker", not r.labels),
        default=None,
    )
    if role is None or (stated is None and role.labels and not _count_operator_labels(role, labels)):
        return PLAIN
    names = _names(role.name, role.group and labels.get(role.group[1]))
    if stated is not None:
        return Role(names, COMPUTES_LABEL in labels, is_tailored=True, spec=role)
    if is_audited and owner in _TAILORED_OWNERS:
        return Role(names, role.computes is Computes.ALWAYS, is_tailored=True, spec=role)
    return Role(names, spec=role)


def _count_operator_labels(role: RoleSpec, labels: Json) -> int:
    """Return how many of the operator's labels for this role the pod has."""
    return len(role.labels.keys() & labels.keys()) + bool(role.group and role.group[1] in labels)


def _names(role: str, group: str | None) -> tuple[str, ...]:
    """Return the role's name and its group's. A group with another role's name doesn't become that role."""
    return (role, group) if group and group not in _RESERVED else (role,)
