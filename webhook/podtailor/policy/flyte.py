"""How Flyte and podtailor mark pods and namespaces, and which parts of a pod no fragment may change."""

import re
from collections.abc import Iterator

from podtailor.kube.jobs import MAIN_CONTAINERS
from podtailor.kube.pod_sets import ROLE_LABEL, controller_of, controller_of_pod
from podtailor.kube.resources import LIMIT_RANGER
from podtailor.kube.tree import Json, Path, key_of

PREFIX = "podtailor.io/"
OPT_IN_LABEL, OPT_IN_VALUES = f"{PREFIX}enabled", ("true", "audit")  # on a namespace
# The name of Hold's label, of its scheduling gate, and of the annotation in which a replica gives its cause.
HELD = f"{PREFIX}held"
PRIMARY_CONTAINER = "primary_container_name"
PRIMARY_CHOICE = f"{PREFIX}primary-container"
COPILOT_PREFIX = "flyte-copilot-"
DOWNLOADER = f"{COPILOT_PREFIX}downloader"

_MARKS = ({"execution-id", "node-id"}, {"flyte.org/run", "flyte.org/action"})
FLYTE_1_GROUP, FLYTE_2_GROUP = OWNER_GROUPS = ("flyte.lyft.com", "flyte.org")  # of its pods' controllers
_OWN_LABELS = frozenset(
    {"execution-id", "node-id", "project", "domain", "workflow-name", "task-name", "shard-key"}
    | {"interruptible", "inject-flyte-secrets", "execution-identity"}
    | {"organization", "run", "action", "attempt"}
)
# The LimitRanger's note says which values nobody chose, so it must stay the API server's.
_OWN_ANNOTATIONS = frozenset({PRIMARY_CONTAINER, LIMIT_RANGER})
_OWN_PREFIXES = (PREFIX, "flyte.org/", "flyte.secrets/")

_PRIMARY_ANNOTATIONS = (PRIMARY_CONTAINER, "flyte.org/primary-container")
_ENTRYPOINT = re.compile(r"(?:^|[\s/])pyflyte-(?:fast-|map-)?execute(?:$|\s)")
_FLYTE2_ENTRYPOINT = "a0"
_RAY_START_VARIABLE = "KUBERAY_GEN_RAY_START_CMD"
_KUBECTL_DEFAULT = "kubectl.kubernetes.io/default-container"

_SDK_SUFFIX = re.compile(r"-pt[0-9a-f]{8}$")
_MAP_WRAPPER = re.compile(r"((?:.*\.)?)map_([^.]*)_[0-9a-f]+(?:-arraynode)?")


def has_flyte_labels(labels: Json) -> bool:
    return any(mark <= labels.keys() for mark in _MARKS)


def operator_of(metadata: Json) -> str | None:
    """Return the kind of the operator that made a pod for a Flyte task, or None if no operator did."""
    kind = _kind_unless_flyte(controller_of_pod(metadata))
    return kind if kind and has_flyte_labels(metadata.get("labels") or {}) else None


def other_controller(metadata: Json) -> str | None:
    """Return the kind of the object's controller, or None if it has none or that is Flyte."""
    return _kind_unless_flyte(controller_of(metadata))


def _kind_unless_flyte(controller: str | None) -> str | None:
    kind, _, group = (controller or "").partition(".")
    return kind if kind and group not in OWNER_GROUPS else None


def is_protected(path: Path) -> bool:
    """Return whether this field of a pod, or of a container, is one that no fragment may change."""
    match path:
        case ("spec", "restartPolicy"):
            return True
        case ("metadata", "labels", key):
            return key in _OWN_LABELS or key.startswith(_OWN_PREFIXES)
        case ("metadata", "annotations", key):
            return key in _OWN_ANNOTATIONS or key.startswith(_OWN_PREFIXES)
        case ("spec", "schedulingGates", gate):
            return key_of(gate) == HELD
        case (*_, "env", entry):
            return key_of(entry).startswith("FLYTE_INTERNAL_")
    return False


def is_placeholder_image(image: str) -> bool:
    """Return whether this is the dummy image that Flyte's guides put in templates, which must have one."""
    return re.split("[:@]", image.rpartition("/")[2])[0] in ("noop", "docker-noop")


def find_primary(pod: Json) -> Json | None:
    """Return the container that runs the task, or None. It may not be first: webhooks put theirs in front."""
    containers: dict[str, Json] = {container["name"]: container for container in pod["spec"]["containers"]}
    if len(containers) == 1 and "" not in containers:  # A container without a name is never the primary.
        return next(iter(containers.values()))
    for name in _primary_candidates(pod.get("metadata") or {}, containers):
        if name and name in containers:
            return containers[name]
    return None


def _primary_candidates(metadata: Json, containers: dict[str, Json]) -> Iterator[str | None]:
    yield from map((metadata.get("annotations") or {}).get, _PRIMARY_ANNOTATIONS)
    yield metadata.get("name")
    running_task = [name for name, container in containers.items() if _runs_task(container)]
    if len(running_task) == 1:
        yield running_task[0]
    yield "primary"
    yield from (name for name in containers if name in MAIN_CONTAINERS)
    labels = metadata.get("labels") or {}
    if "ray.io/node-type" in labels or labels.get(ROLE_LABEL) == "submitter":
        # KubeRay runs Ray in the first container, and marks it. A webhook may have put another in front.
        yield from (name for name, container in containers.items() if _starts_ray(container))
        yield from containers
    yield (metadata.get("annotations") or {}).get(_KUBECTL_DEFAULT)


def _starts_ray(container: Json) -> bool:
    return any(entry.get("name") == _RAY_START_VARIABLE for entry in container.get("env") or ())


def _runs_task(container: Json) -> bool:
    command, args = container.get("command") or (), container.get("args") or ()
    programs = (word.rpartition("/")[2] for word in (*command[:1], *args[:1]))
    return _FLYTE2_ENTRYPOINT in programs or any(map(_ENTRYPOINT.search, (*command, *args)))


def task_names(pod: Json, primary: Json | None) -> set[str]:
    """Return the task's name, and its forms without a map task's wrapper and without the SDK's suffix."""
    env = {entry.get("name"): entry.get("value") for entry in (primary or {}).get("env") or ()}
    name = env.get("FLYTE_INTERNAL_TASK_NAME") or (pod["metadata"].get("labels") or {}).get("task-name")
    name = (name or "")[:1024]
    bare = _SDK_SUFFIX.sub("", name)
    wrapper = _MAP_WRAPPER.fullmatch(bare)
    unwrapped = wrapper[1] + wrapper[2] if wrapper else bare
    return {name, bare, unwrapped, _SDK_SUFFIX.sub("", unwrapped)}
