"""Pods for what an SDK has serialized, built as a preview builds them. See test_preview_pods.py."""

import copy

from podtailor_flyte._cli.preview.calls import Execution, TaskCall
from podtailor_flyte._cli.preview.metadata import owner
from podtailor_flyte._cli.preview.pods import make_pod
from tests.support.objects import unique

PLATFORM_DEFAULTS = {"cpu": "100m", "memory": "500Mi"}


def pods_of(closure, annotations=None):
    """One pod for each task node of a registration or a dynamic's result. `annotations` are the launch's."""
    tasks = {}
    for task in closure["tasks"]:
        tasks.setdefault(task["id"]["name"], task)  # of two with one name, Flyte keeps the first
    return [
        _pod(tasks[node["referenceId"]["name"]], node.get("overrides", {}), annotations)
        for node in _task_nodes(closure["nodes"])
    ]


def flyte2_pod(task, annotations=None):
    return _pod(task, {}, annotations, is_flyte2=True)


def _pod(task, overrides, annotations, is_flyte2=False):
    call = TaskCall(
        "n0", task, overrides, 0, Execution("vision", "development", annotations or {}, is_flyte2)
    )
    pod, _ = make_pod(call, 1, PLATFORM_DEFAULTS)
    pod["metadata"]["name"] = unique("pod")
    return pod


def operator_pod(pod, container, api_version, kind):
    """The pod that an operator makes from what would have been `pod`."""
    pod = copy.deepcopy(pod)
    pod["metadata"] |= {"name": unique("pod"), "ownerReferences": [owner(api_version, kind)]}
    del pod["metadata"]["annotations"]["primary_container_name"]
    pod["spec"]["containers"][0] |= {"name": container, "args": []}
    return pod


def _task_nodes(nodes):
    for node in nodes:
        if "arrayNode" in node:
            yield from _task_nodes([node["arrayNode"]["node"]])
        elif "branchNode" in node:
            branches = node["branchNode"]["ifElse"]
            yield from _task_nodes([branches["case"]["thenNode"], branches["elseNode"]])
        else:
            yield node["taskNode"]


def container_of(pod, name=None):
    """The container of that name, or the only one."""
    [found] = [each for each in pod["spec"]["containers"] if name in (None, each["name"])]
    return found


def env_of(container):
    return {each["name"]: each.get("value", each.get("valueFrom")) for each in container["env"]}


def task_name_of(pod):
    return env_of(pod["spec"]["containers"][0])["FLYTE_INTERNAL_TASK_NAME"]


def settings_of(pod):
    annotations = pod["metadata"]["annotations"].items()
    return {key.split("/")[1]: value for key, value in annotations if key.startswith("podtailor.io/")}
