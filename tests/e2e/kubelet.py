"""The scenarios that need kubelets and controllers.

Named so that a plain pytest run leaves it out. `make kind-test` runs it, with the values in kind.py.
"""

from contextlib import contextmanager

import pytest

from tests.e2e.nodes import POOL_LABEL
from tests.e2e.team import flyte_pod, primary_of
from tests.support.api import ApiError
from tests.support.helm import NAMESPACE
from tests.support.installation import wait_until_tailoring
from tests.support.objects import unique
from tests.support.traffic import SteadyPods, flyte_1_pod, flyte_2_pod, is_held, task_pod
from tests.support.waiting import PATIENCE_SECONDS, wait_until

# What the task itself sees. The kubelet copies this file into the pod's status.
REPORT = """{
echo "node=$NODE"
echo "team=$TEAM"
echo "shm=$(( $(stat --file-system --format='%b * %S' /dev/shm) ))"
echo "memory=$(cat /sys/fs/cgroup/memory.max)"
} > /dev/termination-log"""
MIB = 2**20
FAILURES = "podtailor.io/failures"


def deployment(api):
    return api.get("Deployment", "podtailor", NAMESPACE)


def replicas(api):
    selector = deployment(api)["spec"]["selector"]["matchLabels"]
    labels = ",".join(f"{key}={value}" for key, value in selector.items())
    return {pod["metadata"]["name"]: pod for pod in api.list("Pod", NAMESPACE, labels=labels)}


def reporting_container(api, *, first="true", **env):
    """Return a container that runs the shell command `first`, and then writes REPORT."""
    node = {"name": "NODE", "valueFrom": {"fieldRef": {"fieldPath": "spec.nodeName"}}}
    return {
        # The only image that the nodes are sure to hold.
        "image": deployment(api)["spec"]["template"]["spec"]["containers"][0]["image"],
        "command": ["sh", "-c"],
        "args": [f"{first} && {REPORT}"],
        "env": [node, *({"name": name, "value": value} for name, value in env.items())],
    }


def made_by(flyte, pod, name):
    """Give a pod this name, and the labels and owner of the pod `flyte`.

    The cluster serves no kind of Flyte's, so the garbage collector leaves the pod alone.
    """
    metadata = flyte["metadata"] | {"name": name, "annotations": pod["metadata"]["annotations"]}
    return pod | {"metadata": metadata}


def stored(api, pod):
    return api.find("Pod", pod["metadata"]["name"], pod["metadata"]["namespace"])


def final_status(api, pod):
    wait_until(lambda: stored(api, pod)["status"]["phase"] in ("Succeeded", "Failed"), "the pod to end")
    return stored(api, pod)["status"]


def report_of(api, pod):
    """Return what a created pod wrote, once it has run to completion."""
    status = final_status(api, pod)
    assert status["phase"] == "Succeeded", status
    [container] = status["containerStatuses"]
    return dict(line.split("=") for line in container["state"]["terminated"]["message"].splitlines())


def test_a_tailored_pod_runs_to_completion_on_its_worker_with_its_shm_and_environment(api, team, outsider):
    [general] = api.list("Node", labels=f"{POOL_LABEL}=general")
    [pipelines] = api.list("Node", labels=f"{POOL_LABEL}=pipelines")
    template = {
        "nodeSelector": {POOL_LABEL: "pipelines"},
        "tolerations": [{"key": "dedicated", "operator": "Exists", "effect": "NoSchedule"}],
        "containers": [{"name": "primary", "env": [{"name": "TEAM", "value": "vision"}]}],
    }
    team.set_policy(templates={"pipelines": template})
    task = reporting_container(api)
    pod = flyte_pod({"template": "pipelines", "memory": "300Mi", "shm": "200Mi"}, container=task)

    untailored, tailored = outsider.create(pod), team.create(pod)

    assert report_of(api, untailored) == {
        "node": general["metadata"]["name"],
        "team": "",
        "shm": str(64 * MIB),
        "memory": str(500 * MIB),
    }
    assert report_of(api, tailored) == {
        "node": pipelines["metadata"]["name"],
        "team": "vision",
        "shm": str(200 * MIB),
        "memory": str(300 * MIB),
    }


def test_a_task_that_is_killed_for_its_memory_gets_more_and_only_for_that(api, team):
    growth = {"memory": {"factor": 3, "max": "1Gi", "after": ["OutOfMemory"]}}
    team.set_policy(rules=[{"name": "grow", "growOnRetry": growth}])
    flyte = flyte_1_pod()

    def attempt(index):
        use_100_mib = f"""python -S -c 'b"x" * {100 * MIB}'"""
        task = reporting_container(api, first=use_100_mib, FLYTE_ATTEMPT_NUMBER=str(index))
        return made_by(flyte, flyte_pod({"memory": "64Mi"}, container=task), f"f3a9c1-n0-{index}")

    def wait_for_note(pod, note):
        # On a slow machine the watch may lag for longer than a review waits for it.
        def has_note():
            tried = api.create(pod, team.namespace, dry_run=True)
            return tried if tried["metadata"]["annotations"].get(FAILURES) == note else None

        return wait_until(has_note, f"the next attempt to get the note {note}")

    first = team.create(attempt(0))
    [killed] = final_status(api, first)["containerStatuses"]
    print(killed["state"])
    assert killed["state"]["terminated"]["exitCode"] == 137
    api.delete("Pod", first["metadata"]["name"], team.namespace)  # as Flyte does

    wait_for_note(attempt(1), "OutOfMemory")
    second = team.create(attempt(1))
    assert second["metadata"]["annotations"][FAILURES] == "OutOfMemory"
    assert report_of(api, second)["memory"] == str(192 * MIB)

    # A task that raises an exception also exits with 0.
    third = wait_for_note(attempt(2), "OutOfMemory,Error")
    assert primary_of(third)["resources"]["limits"]["memory"] == "192Mi"


def unscheduled_task_pod():
    pod = task_pod()
    pod["spec"]["schedulerName"] = "none"  # hundreds are made, and only their admission matters
    return pod


def test_a_rollout_fails_no_create_and_leaves_no_pod_untailored(api, team):
    old = replicas(api)
    restart = {"spec": {"template": {"metadata": {"annotations": {"e2e.podtailor.io/run": unique("run")}}}}}

    def is_replaced():
        return not replicas(api).keys() & old and deployment(api)["status"].get("readyReplicas") == len(old)

    with SteadyPods(api, team.namespace, make_pod=unscheduled_task_pod, clients=1, pause_seconds=0.2) as pods:
        api.patch("Deployment", "podtailor", restart, NAMESPACE)
        wait_until(is_replaced, "every replica to be replaced", timeout=2 * PATIENCE_SECONDS)

    print(f"{pods.attempts} creates")
    assert (pods.failed, pods.wrong) == ([], [])
    restarts = [pod["status"]["containerStatuses"][0]["restartCount"] for pod in replicas(api).values()]
    assert restarts == [0] * len(old)


@contextmanager
def outage(api):
    count = deployment(api)["spec"]["replicas"]
    api.patch("Deployment", "podtailor", {"spec": {"replicas": 0}}, NAMESPACE)
    try:
        wait_until(lambda: not replicas(api), "every replica to stop", timeout=2 * PATIENCE_SECONDS)
        yield
    finally:
        api.patch("Deployment", "podtailor", {"spec": {"replicas": count}}, NAMESPACE)
    wait_until(
        lambda: deployment(api)["status"].get("readyReplicas") == count,
        "every replica to be back",
        timeout=2 * PATIENCE_SECONDS,
    )
    wait_until_tailoring(api)


def test_a_task_waits_through_an_outage_and_then_runs_tailored(api, team, outsider):
    task = reporting_container(api)
    pod = made_by(flyte_2_pod(), flyte_pod({"memory": "300Mi"}, container=task), "r7c2-a0-0")

    with outage(api):
        held = team.create(pod)
        assert is_held(held)
        with pytest.raises(ApiError, match=r"podtailor is not answering.*exceeded quota"):
            api.create(flyte_1_pod(), team.namespace, dry_run=True)
        # A later pod runs to its end, so the held one has had the time to.
        assert report_of(api, outsider.create(pod))["memory"] == str(500 * MIB)
        assert "nodeName" not in stored(api, held)["spec"]

    wait_until(lambda: stored(api, held) is None, "podtailor to delete the held pod")
    again = team.create(pod)  # as Flyte does
    assert FAILURES not in again["metadata"]["annotations"]
    assert report_of(api, again)["memory"] == str(300 * MIB)
