"""`podtailor explain pod/NAME`, on a real API server and scheduler with the chart installed."""

import json
import re
from pathlib import Path

import pytest

from tests.cli.builders import held_pod
from tests.cli.explaining import flyte_pod, kubeconfig_with, podtailor, policy, prose, written
from tests.support.api import ApiError
from tests.support.controlplane import ControlPlane
from tests.support.helm import NAMESPACE, render
from tests.support.installation import ENABLED, Installation
from tests.support.jobs import batch_job
from tests.support.objects import (
    make_namespace,
    make_service_account,
    node,
    plain_pod,
    unique,
    wait_until_bound,
    wait_until_unschedulable,
)
from tests.support.replica import service_account_token
from tests.support.tools import require
from tests.support.waiting import wait_until

APPLIED = "podtailor.io/applied"
CHART_POLICY = "ClusterTailorPolicy/10-helm-values"
LARGE = {
    "nodeSelector": {"size": "large"},
    "containers": [{"name": "primary", "resources": {"requests": {"cpu": 16}}}],
}


@pytest.fixture(scope="module")
def plane():
    require("etcd", "kube-apiserver", "kube-scheduler", "helm")
    with ControlPlane(scheduler=True) as plane:
        make_namespace(plane.api, name="shared")
        with Installation(plane, {"replicas": 1, "sharedNamespace": "shared"}):
            yield plane


@pytest.fixture
def api(plane):
    return plane.api


@pytest.fixture
def namespace(api):
    name = make_namespace(api, ENABLED)
    yield name
    api.delete("Pod", None, name)


@pytest.fixture
def explain(plane):
    def explain(pod, *flags, output="json", kubeconfig=plane.kubeconfig):
        name, namespace = pod["metadata"]["name"], pod["metadata"]["namespace"]
        result = podtailor(
            "explain", f"pod/{name}", "-n", namespace, "--kubeconfig", kubeconfig, "-o", output, *flags
        )
        assert result.exit_code == 0, result.output
        return json.loads(result.stdout) if output == "json" else result

    return explain


def admitted(api, namespace, pod, *naming):
    """Created once the replica has caught up with each of these policies and templates."""

    def is_current():
        record = api.create(pod, namespace, dry_run=True)["metadata"]["annotations"].get(APPLIED, "")
        return all(name in record for name in naming)

    wait_until(is_current, "podtailor to catch up", ignoring=(ApiError,))
    return api.create(pod, namespace)


def template(name, pool):
    spec = {"nodeSelector": {"pool": pool}, "containers": [{"name": "primary", "image": "noop"}]}
    return {"apiVersion": "v1", "kind": "PodTemplate", "metadata": {"name": name}, "template": {"spec": spec}}


def drift(explanation):
    return {each["name"]: each["state"] for each in explanation["record"]["drift"]}


def test_each_recorded_field_is_found_again_in_the_stored_pod(api, namespace, explain):
    terms = [{"matchExpressions": [{"key": "a.io/zone", "operator": "In", "values": ["x"]}]}]
    fragment = {
        "affinity": {
            "nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}
        },
        "containers": [
            {"name": "side", "image": "side:1"},
            {"name": "primary", "env": [{"name": "A", "value": "b"}]},
        ],
    }
    api.create(policy("all", "TailorPolicy", templates={"all": fragment}), namespace)
    pod = flyte_pod({"override-template": "all", "shm": "1Gi"}, resources={"limits": {"gpu": "2"}})
    fields = explain(admitted(api, namespace, pod))["record"]["fields"]
    values = {
        field["path"].rpartition("]." if "main" in field["path"] else "spec.")[2]: field["value"]
        for field in fields
    }
    assert {path for path, value in values.items() if value is None} == {
        "resources.limits.gpu",
        "resources.requests.gpu",
    }
    assert values["resources.limits.nvidia.com/gpu"] == "2"
    assert values["env[A]"] == "(hidden)"
    assert values["containers[side]"] == {"image": "side:1"}
    assert "In [x]" in values.values()


def test_every_way_in_which_policies_and_templates_change_after_admission_is_told(api, namespace, explain):
    selected = unique("selected")
    api.patch("Namespace", namespace, {"metadata": {"labels": {"team": selected}}})
    api.create(policy(selected, namespaceSelector={"matchLabels": {"team": selected}}))
    for name in ("kept", "edited", "deleted", "replaced"):
        api.create(policy(name, "TailorPolicy"), namespace)
    api.create(template("pool", "a"), "shared")
    pod = admitted(api, namespace, flyte_pod({"template": "pool"}), selected, "replaced", "PodTemplate/pool")
    assert set(drift(explain(pod)).values()) == {"unchanged"}

    def recreated_in_a_later_second():
        api.delete("TailorPolicy", "replaced", namespace)
        created = api.create(policy("replaced", "TailorPolicy"), namespace)["metadata"]["creationTimestamp"]
        return created > pod["metadata"]["creationTimestamp"]

    wait_until(recreated_in_a_later_second, "the clock to move on")
    api.patch("TailorPolicy", "edited", {"spec": {"gpu": {"tolerate": False}}}, namespace)
    api.delete("TailorPolicy", "deleted", namespace)
    api.create(policy("new", "TailorPolicy"), namespace)
    api.create(policy("trial", "TailorPolicy", mode="Audit"), namespace)
    api.patch("Namespace", namespace, {"metadata": {"labels": {"team": None}}})
    api.apply(template("pool", "b"), "shared")
    files = api.get("ConfigMap", "podtailor", NAMESPACE)["data"]
    edited = {"values.yaml": files["values.yaml"].replace("100m", "2")}
    api.patch("ConfigMap", "podtailor", {"data": edited}, NAMESPACE)
    try:
        assert drift(explain(pod)) == {
            CHART_POLICY: "changed",
            f"ClusterTailorPolicy/{selected}": "deselected",
            "TailorPolicy/kept": "unchanged",
            "TailorPolicy/edited": "changed",
            "TailorPolicy/deleted": "deleted",
            "TailorPolicy/replaced": "replaced",
            "TailorPolicy/new": "added",
            "PodTemplate/pool": "changed",
        }
    finally:
        api.patch("ConfigMap", "podtailor", {"data": files}, NAMESPACE)


def test_a_new_pod_template_that_hides_a_policy_s_template_counts_as_added(api, namespace, explain):
    name = unique("sizes")
    api.create(policy(name, namespaces=[namespace], templates={"large": LARGE}))
    pod = admitted(api, namespace, flyte_pod({"template": "large"}))
    api.create(template("large", "b"), namespace)
    assert drift(explain(pod))["PodTemplate/large"] == "added"


def test_a_pending_pod_tells_full_from_never_beside_the_scheduler_s_event(api, explain, plane, tmp_path):
    namespace = make_namespace(api, ENABLED, name="vision")
    api.create(policy("sizes", "TailorPolicy", templates={"large": LARGE}), namespace)
    large = {"labels": {"size": "large"}, "allocatable": {"cpu": "32"}}
    with (
        node(api, "large-1", **large),
        node(api, "large-2", **large),
        node(api, "small-1", labels={"size": "small"}),
    ):
        api.patch("Node", "large-2", {"spec": {"unschedulable": True}})
        hog = plain_pod(
            resources={"requests": {"cpu": "20"}}, nodeSelector={"kubernetes.io/hostname": "large-1"}
        )
        wait_until_bound(api, api.create(hog, namespace))
        pod = flyte_pod({"override-template": "large"}, resources={"requests": {"cpu": "1"}})
        pod["metadata"]["name"] = "train"
        stored = admitted(api, namespace, pod)
        wait_until_unschedulable(api, stored)
        wait_until(lambda: api.list("Event", namespace, fields="involvedObject.name=train"), "the event")
        api.patch("TailorPolicy", "sizes", {"spec": {"gpu": {"tolerate": True}}}, namespace)

        shown = explain(stored, output="text")
        offline = podtailor(
            "explain", written(tmp_path, pod), "-n", namespace, "--live", "--kubeconfig", plane.kubeconfig
        )
    api.delete("Pod", None, namespace)

    manual = (Path(__file__).parents[3] / "docs/reference/explain.md").read_text()
    [expected] = re.findall(r"\$ podtailor explain pod/train -n vision\n(.*?)```", manual, re.DOTALL)
    assert shown.stdout.startswith(expected.removesuffix("...\n"))
    assert "~ requests.cpu 16 override-template large was 1" in prose(shown)
    assert "TailorPolicy/sizes changed: was 1, is 2" in prose(shown)
    assert re.search(r"FailedScheduling \(default-scheduler, .*1 Insufficient cpu", prose(shown))
    assert "needs cpu 16 (from override-template large); free 12" in prose(offline)


def test_an_amount_beyond_podtailor_s_limits_is_a_note(api, explain):
    pod = api.create(plain_pod(resources={"requests": {"cpu": "1e60"}}), make_namespace(api))
    assert "Nodes can't be judged" in explain(pod)["scheduling"]["notes"][0]


def test_scheduling_gates_are_named(api, namespace, explain):
    pod = api.create(flyte_pod(schedulingGates=[{"name": "kueue.x-k8s.io/admission"}]), namespace)
    shown = prose(explain(pod, output="text"))
    assert "until these gates are lifted: kueue.x-k8s.io/admission" in shown
    assert "SchedulingGated" in shown


def test_a_bound_pod_is_judged_only_against_nodes_that_are_given(api, namespace, explain, tmp_path):
    pod = api.create(flyte_pod({"cpu": "4"}, nodeName="somewhere"), namespace)
    assert "It is bound to somewhere" in prose(explain(pod, output="text"))
    api.patch(
        "Pod", pod["metadata"]["name"], {"status": {"phase": "Running"}}, namespace, subresource="status"
    )
    assert explain(pod)["scheduling"] is None

    small = {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": "a"},
        "status": {"allocatable": {"cpu": 2}},
    }
    [group] = explain(pod, "--config", written(tmp_path, small))["scheduling"]["groups"]
    assert (group["verdict"], group["causes"][0]["layers"]) == ("never", ["podtailor.io/cpu"])


def test_a_missing_record_is_explained(api, namespace, explain):
    def note(pod, where):
        return explain(api.create(pod, where))["record"]["notes"][0]

    assert "sees only pods with Flyte's labels" in note(plain_pod(), namespace)
    assert "has not opted in" in note(flyte_pod(), make_namespace(api))
    assert "needed no change" in note(flyte_pod(), namespace)


@pytest.mark.parametrize(
    ("text", "state"),
    [
        ("[1", "unreadable"),
        ('{"version": 2}', "unreadable"),
        ('{"version": 1, "truncated": true}', "truncated"),
    ],
)
def test_a_damaged_or_truncated_record_leaves_changes_unknown(api, namespace, explain, text, state):
    pod = api.create(flyte_pod({"cpu": "1"}), namespace)
    api.patch("Pod", pod["metadata"]["name"], {"metadata": {"annotations": {APPLIED: text}}}, namespace)
    explanation = explain(pod)
    assert (explanation["record"]["state"], drift(explanation)) == (state, {CHART_POLICY: "unknown"})


def test_an_author_who_may_read_only_pods_gets_the_record_and_is_told_the_rest_is_unknown(
    api, namespace, explain, plane, tmp_path
):
    api.create(policy("sizes", "TailorPolicy", templates={"large": LARGE}), namespace)
    pod = admitted(api, namespace, flyte_pod({"template": "large"}))
    wait_until_unschedulable(api, pod)
    explanation = explain(pod, kubeconfig=kubeconfig_with(plane, tmp_path, ("", ["pods"], ["get"])))
    assert explanation["record"]["fields"]
    assert drift(explanation) == {CHART_POLICY: "unknown", "TailorPolicy/sizes": "unknown"}
    assert [event["reason"] for event in explanation["scheduling"]["events"]] == ["Unschedulable"]
    assert "nodes: forbidden" in explanation["unread"]


def test_the_chart_s_rights_for_authors_are_enough_in_their_namespaces_only(api, explain, plane, tmp_path):
    namespace, other = make_namespace(api, ENABLED), make_namespace(api, ENABLED)
    make_service_account(api, "default", "author")
    subject = {"kind": "ServiceAccount", "name": "author", "namespace": "default"}
    rights = render(
        {"sharedNamespace": "shared", "authors": {"subjects": [subject], "namespaces": [namespace]}}
    )
    for granted in (each for each in rights if each["metadata"]["name"].startswith("podtailor-author")):
        api.create(granted)
    author = plane.write_kubeconfig(tmp_path / "author", service_account_token(api, "default", "author"))
    pod = admitted(api, namespace, flyte_pod({"cpu": "1"}), CHART_POLICY)

    def run(*arguments):
        return podtailor(*arguments, "--kubeconfig", author)

    wait_until(lambda: run("catalog", "--live", "-n", namespace).exit_code == 0, "the rights to take effect")
    explanation = explain(pod, kubeconfig=author)
    assert (explanation["unread"], drift(explanation)) == ([], {CHART_POLICY: "unchanged"})
    for refused in (run("catalog", "--live", "-n", other), run("explain", "pod/x", "-n", other)):
        assert refused.exit_code == 2
        assert "authors.namespaces" in refused.stderr


def test_drift_goes_by_the_pod_s_project(api, namespace, explain):
    for project in ("vision", "speech"):
        api.create(policy(project, "TailorPolicy", projects=[project]), namespace)
    pod = flyte_pod({"cpu": "1"})
    pod["metadata"]["labels"] = pod["metadata"]["labels"] | {"project": "vision"}
    stored = admitted(api, namespace, pod, "TailorPolicy/vision")
    assert drift(explain(stored)) == {CHART_POLICY: "unchanged", "TailorPolicy/vision": "unchanged"}
    assert explain(stored)["scope"] == {
        "project": "vision",
        "domain": None,
        "excluded": ["TailorPolicy/speech"],
    }


def test_a_held_pod_says_why_and_what_stands_in_the_way_of_freeing_it(api, explain):
    namespace = make_namespace(api)  # Not opted in yet, so that no replica takes the marks off.
    pod = api.create(held_pod(cause="TailorPolicy/team@1 is invalid"), namespace)
    assert "no longer opted in" in explain(pod)["held"]["remedies"][0]

    api.patch("Namespace", namespace, {"metadata": {"labels": ENABLED}})
    shown = prose(explain(pod, output="text"))
    assert shown.startswith(f"Pod {namespace}/p is held")
    assert "could not decide on it: TailorPolicy/team@1 is invalid" in shown
    assert "podtailor deletes it and Flyte creates it again" in shown
    assert f"kubectl delete pod p -n {namespace}" in shown
    assert "needed no change" not in shown


def test_without_n_the_context_s_namespace_is_used(api, namespace, plane, tmp_path):
    name = api.create(flyte_pod(), namespace)["metadata"]["name"]
    config = json.loads(plane.kubeconfig.read_text())
    config["contexts"].append(
        {"name": "team", "context": config["contexts"][0]["context"] | {"namespace": namespace}}
    )
    (tmp_path / "config").write_text(json.dumps(config))
    command = ["explain", f"pods/{name}", "--kubeconfig", tmp_path / "config"]

    assert f"Pod {namespace}/{name}" in podtailor(*command, "--context", "team").stdout
    missing = podtailor(*command)
    assert missing.exit_code == 2
    assert f'in namespace default: pods "{name}" not found' in missing.stderr
    assert all(label in missing.stderr for label in ("-l execution-id=", "-l flyte.org/run="))


def test_a_stored_pod_is_explained_as_another_attempt(api, namespace, explain):
    grow = {"name": "oom", "growOnRetry": {"memory": {"factor": 2, "max": "1Ti"}}}
    api.create(policy("grow", "TailorPolicy", rules=[grow]), namespace)
    pod = admitted(api, namespace, flyte_pod({"memory": "1Gi"}), "grow")
    retry = explain(pod, "--attempt", 4)["retry"]
    assert {(field["previous"], field["value"]) for field in retry["fields"]} == {("1Gi", "8Gi")}


def test_what_the_api_server_adds_does_not_make_a_rewound_pod_differ(api, namespace, plane):
    name = unique("high")
    api.create(
        {
            "apiVersion": "scheduling.k8s.io/v1",
            "kind": "PriorityClass",
            "metadata": {"name": name},
            "value": 9,
        }
    )
    fragment = {"priorityClassName": name, "containers": [{"name": "side", "image": "side:1"}]}
    api.create(policy("all", "TailorPolicy", templates={"all": fragment}), namespace)
    asks = {"template": "all", "shm": "0.5Gi", "cpu": "0.5"}
    pod = admitted(api, namespace, flyte_pod(asks, resources={"limits": {"gpu": "2"}}))
    flags = ["--rewind", "--live", "--kubeconfig", plane.kubeconfig, "-o", "summary"]
    shown = prose(podtailor("mutate", "-", *flags, stdin=json.dumps(pod)))
    assert "1 altered 0 denied 0 of those allowed would differ from the stored pod" in shown
    assert "Not rewound" not in shown


def test_kueue_s_reason_is_given_for_a_pod_or_a_job_that_it_holds(api, namespace, explain, plane, tmp_path):
    def workload(owner, **status):
        labels = {"kueue.x-k8s.io/job-uid": owner["metadata"]["uid"]}
        body = {"apiVersion": "kueue.x-k8s.io/v1beta1", "kind": "Workload", "spec": {"queueName": "q"}}
        body |= {"metadata": {"name": unique("workload"), "labels": labels}, "status": status}
        path = f"/apis/kueue.x-k8s.io/v1beta1/namespaces/{namespace}/workloads"
        return wait_until(lambda: api.request("POST", path, body), "the CRD", ignoring=(ApiError,))

    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    spec = {
        "group": "kueue.x-k8s.io",
        "scope": "Namespaced",
        "names": {"kind": "Workload", "plural": "workloads"},
    }
    spec["versions"] = [{"name": "v1beta1", "served": True, "storage": True, "schema": schema}]
    crd = {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "spec": spec}
    api.create(crd | {"metadata": {"name": "workloads.kueue.x-k8s.io"}})

    job = batch_job({"cpu": "4"})
    job["metadata"]["labels"]["kueue.x-k8s.io/queue-name"] = "q"
    job["spec"]["suspend"] = True
    job = api.create(job, namespace)
    reserved = {"type": "QuotaReserved", "status": "True", "reason": "QuotaReserved", "message": "fine"}
    workload(job, conditions=[reserved], admissionChecks=[{"name": "nodes", "state": "Pending"}])
    target = f"job.batch/{job['metadata']['name']}"
    shown = prose(podtailor("explain", target, "-n", namespace, "--kubeconfig", plane.kubeconfig))
    assert re.match(r"Job \S+ waits for Kueue to admit it", shown)
    assert re.search(
        r"in the queue q, as Workload \S+ \* Admission check nodes is Pending Role worker was", shown
    )
    assert "~ cpu 4 podtailor.io/cpu" in shown

    pod = api.create(flyte_pod(schedulingGates=[{"name": "kueue.x-k8s.io/admission"}]), namespace)
    assert "no Workload yet" in explain(pod)["kueue"]["reasons"][0]
    missing = {"status": "False", "reason": "Inadmissible", "message": "LocalQueue q doesn't exist"}
    workload(pod, conditions=[reserved | missing])
    assert explain(pod)["kueue"]["reasons"] == ["Inadmissible: LocalQueue q doesn't exist"]
    author = kubeconfig_with(plane, tmp_path, ("", ["pods"], ["get"]))
    assert "Kueue's workloads: forbidden" in explain(pod, kubeconfig=author)["unread"]
