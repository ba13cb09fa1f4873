"""The operators' guide, followed on a real API server: its values are installed, and its policies applied."""

import re
from pathlib import Path

import pytest
import yaml
from click.testing import CliRunner

from podtailor.cli.main import main
from podtailor.kube.placement import Placement
from tests.support.api import ApiError
from tests.support.attempts import EXCEPTION, NODE_SHUT_DOWN, OUT_OF_MEMORY, flyte2_pod
from tests.support.controlplane import MUTATING_POLICIES, ControlPlane
from tests.support.installation import ENABLED, Installation
from tests.support.objects import make_namespace, unique
from tests.support.process import run
from tests.support.tools import program, require
from tests.support.waiting import wait_until

GUIDE = (Path(__file__).parents[1] / "docs/guides/operators.md").read_text()
VALUES, *POLICIES = re.findall(r"```yaml\n(.*?)```", GUIDE, re.DOTALL)
MODEL, SPOT = "cloud.google.com/gke-accelerator", "cloud.google.com/gke-spot"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("policies")
    for number, text in enumerate(POLICIES):
        (folder / f"{number}.yaml").write_text(text)
    return folder


@pytest.fixture(scope="module")
def plane(folder):
    require("etcd", "kube-apiserver", "helm", "kubectl")
    values = yaml.safe_load(VALUES) | {"replicas": 1}
    with (
        ControlPlane(api_server_flags=MUTATING_POLICIES) as plane,
        Installation(plane, values, start=False) as podtailor,
    ):
        make_namespace(plane.api, ENABLED, name="flyte")
        plane.api.list("ClusterTailorPolicy")
        run(program("kubectl"), "--kubeconfig", plane.kubeconfig, "apply", "-f", folder)
        podtailor.start()
        yield plane


def task(attempt=1, action=None, project="vision", domain="production", **asks):
    """A Flyte 2 pod of the default size."""
    pod = flyte2_pod(attempt, action or unique("a"))
    pod["metadata"]["labels"] |= {"project": project, "domain": domain, "task-name": "flows.train"}
    pod["metadata"]["annotations"] |= {f"podtailor.io/{key}": value for key, value in asks.items()}
    pod["spec"]["containers"][1]["resources"]["requests"]["cpu"] = "500m"
    return pod


def requests(pod):
    return pod["spec"]["containers"][1]["resources"]["requests"]


def after(api, endings, **details):
    """The pod that a task gets after its earlier pods ended in these ways."""
    attempt, action = 1, unique("a")
    pod = api.create(task(attempt, action, **details), "flyte")
    for status in endings:
        name = pod["metadata"]["name"]
        api.patch("Pod", name, {"status": status}, "flyte", subresource="status")
        api.delete("Pod", name, "flyte")
        attempt += status is not NODE_SHUT_DOWN
        next_pod, count = task(attempt, action, **details), len(failures(pod)) + 1

        def is_noted(next_pod=next_pod, count=count):
            causes = failures(api.create(next_pod, "flyte", dry_run=True))
            return len(causes) == count and "Unknown" not in causes

        wait_until(is_noted, "the watch to see the pod end")
        pod = api.create(next_pod, "flyte")
    return pod


def failures(pod):
    return re.findall(r"\w+", pod["metadata"]["annotations"].get("podtailor.io/failures", ""))


def test_the_guides_checks_pass_on_its_policies(plane, folder):
    cluster = ["--kubeconfig", str(plane.kubeconfig)]
    lint = CliRunner().invoke(main, ["lint", str(folder), "--live", "--strict", *cluster])
    assert lint.exit_code == 0, lint.output
    doctor = CliRunner().invoke(main, ["doctor", "--config", str(folder), *cluster]).stdout
    assert re.findall(r"^([a-zA-Z-]+) +failed", doctor, re.MULTILINE) == [
        "endpoints"
    ]  # No controller writes those.


def test_a_size_replaces_flytes_default(plane):
    pod = plane.api.create(task(template="large"), "flyte")
    assert (requests(pod), pod["spec"]["nodeSelector"]) == (
        {"cpu": "16", "memory": "64Gi"},
        {"pool": "large"},
    )


def test_a_gpu_has_the_named_model_or_else_the_default_one(plane):
    named = plane.api.create(task(accelerator="a100", gpu="2"), "flyte")
    assert named["spec"]["nodeSelector"] == {MODEL: "nvidia-tesla-a100"}
    assert requests(named) == {"cpu": "22", "memory": "150Gi", "nvidia.com/gpu": "2"}
    assert plane.api.create(task(gpu="1"), "flyte")["spec"]["nodeSelector"] == {MODEL: "nvidia-l4"}
    with pytest.raises(ApiError, match="h100"):
        plane.api.create(task(accelerator="h100"), "flyte")


@pytest.mark.parametrize(
    ("scope", "cap"), [({"domain": "development"}, "128Gi"), ({"project": "reporting"}, "32Gi")]
)
def test_a_cap_binds_only_its_project_or_domain(plane, scope, cap):
    assert requests(plane.api.create(task(memory="200Gi"), "flyte"))["memory"] == "200Gi"
    with pytest.raises(ApiError, match=cap):
        plane.api.create(task(memory="200Gi", **scope), "flyte")


@pytest.mark.parametrize(("lost_nodes", "is_on_spot"), [(1, True), (2, False)])
def test_a_task_leaves_spot_after_two_lost_nodes(plane, lost_nodes, is_on_spot):
    placement = Placement.read(after(plane.api, [NODE_SHUT_DOWN] * lost_nodes, domain="development"))
    assert (placement.selects({SPOT: "true"}), placement.selects({})) == (is_on_spot, not is_on_spot)


@pytest.mark.parametrize(("ending", "memory"), [(EXCEPTION, "1Gi"), (OUT_OF_MEMORY, "2Gi")])
def test_only_a_kill_doubles_memory(plane, ending, memory):
    assert requests(after(plane.api, [ending]))["memory"] == memory


def test_history_is_audited_and_then_enforced(plane):
    api, pod = plane.api, task(memory="8Gi")
    spec = {"project": "vision", "domain": "production", "task": "flows.train"}
    spec |= {"asked": {"cpu": "500m", "memory": "8Gi"}, "requests": {"memory": "3Gi"}}
    profile = {"apiVersion": "podtailor.io/v1alpha1", "kind": "TaskProfile", "metadata": {"name": "train"}}
    api.create(profile | {"spec": spec}, "flyte")

    def admitted():
        return api.create(pod, "flyte", dry_run=True)

    wait_until(lambda: any("3Gi" in warning for warning in admitted().warnings), "the audit")
    assert requests(admitted())["memory"] == "8Gi"
    api.patch("ClusterTailorPolicy", "history", {"spec": {"mode": None}})
    wait_until(lambda: requests(admitted())["memory"] == "3Gi", "the profile to apply")
