"""doctor's checks of what policies refer to and need, and of a project's defaults."""

from contextlib import ExitStack

import yaml

from tests.cli.doctor.doctoring import Doctor, findings, named, stored
from tests.cli.explaining import flyte_pod, kubeconfig_with, podtailor, policy
from tests.support.api import ApiError
from tests.support.controlplane import ControlPlane
from tests.support.installation import ENABLED, Installation
from tests.support.objects import make_namespace, make_service_account, node, plain_pod
from tests.support.tools import require
from tests.support.waiting import wait_until

CLAIMS = {"resourceClaims": [{"name": "gpu", "resourceClaimTemplateName": "one-gpu"}]}
QUEUED = {"metadata": {"labels": {"kueue.x-k8s.io/queue-name": "team"}}}


def install_local_queues(api):
    schema = {"openAPIV3Schema": {"type": "object"}}
    queues = {
        "group": "kueue.x-k8s.io",
        "scope": "Namespaced",
        "names": {"kind": "LocalQueue", "plural": "localqueues"},
        "versions": [{"name": "v1beta1", "served": True, "storage": True, "schema": schema}],
    }
    api.apply(
        named(
            "apiextensions.k8s.io/v1", "CustomResourceDefinition", "localqueues.kueue.x-k8s.io", spec=queues
        )
    )
    api.list("LocalQueue")


def test_each_kind_that_a_rule_names_fails_until_it_exists(api, doctor, namespace):
    spec = {
        "priorityClassName": "urgent",
        "runtimeClassName": "nvidia",
        "serviceAccountName": "trainer",
        "volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "datasets"}}],
        **CLAIMS,
    }
    rule = {"name": "all", "enforce": {**QUEUED, "spec": spec}}
    api.create(policy("site", "TailorPolicy", rules=[rule]), namespace)
    doctor.finds("references", "warning", "no LocalQueue API", "-n", namespace)

    install_local_queues(api)
    storage = {"accessModes": ["ReadOnlyMany"], "resources": {"requests": {"storage": "1Gi"}}}
    needed = [
        named("kueue.x-k8s.io/v1beta1", "LocalQueue", "team"),
        named("scheduling.k8s.io/v1", "PriorityClass", "urgent", value=1),
        named("node.k8s.io/v1", "RuntimeClass", "nvidia", handler="nvidia"),
        named("v1", "ServiceAccount", "trainer"),
        named("v1", "PersistentVolumeClaim", "datasets", spec=storage),
        named("resource.k8s.io/v1", "ResourceClaimTemplate", "one-gpu", spec={"spec": {}}),
    ]
    for each in needed:
        finding = doctor.finds("references", "failed", f"no {each['kind']} {each['metadata']['name']}")
        assert "rule all (TailorPolicy/site@1) names it" in finding["message"]
        api.create(each, namespace)
    assert findings(doctor, "references") == {"Policies and templates name 6 objects, none missing.": "ok"}


def test_what_only_some_pods_get_is_a_warning(api, doctor, namespace):
    other = make_namespace(api, ENABLED)
    make_service_account(api, other, "reader")
    some = {"name": "some", "when": {"gpu": True}, "override": {"serviceAccountName": "reader"}}
    shared = {"spec": {**plain_pod()["spec"], "runtimeClassName": "gone-4"}}
    own = policy(
        "own",
        "TailorPolicy",
        templates={"fast": {"priorityClassName": "gone-1"}},
        accelerators={"dra": {"claimTemplate": "gone-2"}},
    )
    audited = policy(
        "trial",
        "TailorPolicy",
        mode="Audit",
        rules=[{"name": "r", "enforce": {"priorityClassName": "gone-3"}}],
    )

    with ExitStack() as stack:
        stack.enter_context(stored(api, policy("readers", rules=[some])))
        stack.enter_context(stored(api, named("v1", "PodTemplate", "base", template=shared), "shared"))
        for each in (own, audited):
            api.create(each, namespace)
        for flags in ([], ["-n", namespace]):
            found = findings(doctor, "references", *flags)
            assert set(found.values()) == {"warning"}
            for words in ("gone-1", "gone-2", "gone-3", "gone-4", "ServiceAccount reader in"):
                assert sum(words in message for message in found) == 1, words

        api.delete("ServiceAccount", "reader", other)
        doctor.finds("references", "failed", "no ServiceAccount reader")
    api.delete("Namespace", other)


def test_a_rule_counts_only_in_its_namespaces_and_with_the_namespace_filled_in(api, doctor, namespace):
    def queued(name):
        return {"metadata": {"labels": {"kueue.x-k8s.io/queue-name": name}}}

    rules = [
        {"name": "here", "when": {"namespaces": [namespace]}, "enforce": queued("q-${pod.namespace}")},
        {"name": "elsewhere", "when": {"namespaces": ["other-*"]}, "enforce": queued("absent")},
        {"name": "by-label", "defaults": queued("${pod.labels.project}")},
    ]
    install_local_queues(api)

    with stored(api, policy("queues", substitute=True, rules=rules)):
        [(message, status)] = findings(doctor, "references", "-n", namespace).items()

    assert status == "failed"
    assert message.startswith(f"There is no LocalQueue q-{namespace} in {namespace}, and rule here")


def test_a_kind_that_may_not_be_listed_is_unknown_and_the_others_are_checked(plane, api, namespace, tmp_path):
    rule = {"name": "r", "enforce": {"priorityClassName": "absent", "runtimeClassName": "absent"}}
    api.create(policy("site", "TailorPolicy", rules=[rule]), namespace)
    groups = ("", "apps", "podtailor.io", "admissionregistration.k8s.io", "node.k8s.io")
    doctor = Doctor(kubeconfig_with(plane, tmp_path, *((group, ["*"], ["get", "list"]) for group in groups)))

    doctor.finds("references", "unknown", 'cannot list resource "priorityclasses"')
    doctor.finds("references", "failed", "no RuntimeClass absent")


def test_a_cluster_without_claims_drops_them_and_fails():
    require("etcd", "kube-apiserver", "helm")
    with (
        ControlPlane(api_server_flags=["--feature-gates=DynamicResourceAllocation=false"]) as plane,
        Installation(plane, {"policy": {"accelerators": {"dra": {"claimTemplate": "one-gpu"}}}}, start=False),
    ):
        namespace = make_namespace(plane.api, ENABLED)
        assert "resourceClaims" not in plane.api.create(plain_pod(**CLAIMS), namespace)["spec"]

        finding = Doctor(plane.kubeconfig).finds("references", "failed", "doesn't support resource claims")
        assert "accelerator dra (ClusterTailorPolicy/10-helm-values" in finding["message"]


def test_an_accelerator_that_no_node_matches_is_only_noted(api, doctor, namespace):
    def model(name, **fields):
        return {"fragment": {"nodeSelector": {"model": name}}, **fields}

    accelerators = {
        "t4": model("t4"),
        "h100": model("h100"),
        "slice": model("t4", resource="nvidia.com/mig-1g.10gb"),
        "share": model("t4", resource="none"),
    }
    api.create(policy("gpus", "TailorPolicy", accelerators=accelerators), namespace)
    allocatable = {"nvidia.com/gpu": "1", "nvidia.com/mig-1g.10gb": "0"}

    with node(api, "t4", labels={"model": "t4"}, allocatable=allocatable):
        doctor.finds("accelerators", "ok", "resource of h100, slice (TailorPolicy/gpus@1)")
        with node(api, "big", labels={"model": "h100"}, allocatable=allocatable):
            api.patch("TailorPolicy", "gpus", {"spec": {"accelerators": {"slice": None}}}, namespace)
            doctor.finds("accelerators", "ok", "3 accelerators, each with a node")


def sized(cpu, memory, asks=None):
    amounts = {"cpu": cpu, "memory": memory}
    return flyte_pod(asks, resources={"requests": amounts, "limits": amounts})


def test_a_projects_own_defaults_are_noticed_and_the_printed_policy_lets_a_template_win(
    api, doctor, namespace
):
    large = {
        "containers": [{"name": "primary", "resources": {"requests": {"cpu": "16"}, "limits": {"cpu": "16"}}}]
    }
    api.create(policy("sizes", "TailorPolicy", templates={"large": large}), namespace)

    def cpu_under_template():
        pod = api.create(sized("2", "4Gi", {"template": "large"}), namespace, dry_run=True)
        return pod["spec"]["containers"][0]["resources"]["requests"]["cpu"]

    assert wait_until(cpu_under_template, "the template", ignoring=(ApiError,)) == "2"
    for pod in (sized("2", "4Gi"), sized("2", "4Gi"), sized("8", "1Gi"), sized("1", "1Gi")):
        api.create(pod, namespace)
    doctor.finds("defaults", "ok", "4 task pods read", "-n", namespace)

    api.create(sized("2", "4Gi", {"cpu": "6", "memory": "9Gi"}), namespace)  # its record has the first size
    doctor.finds("defaults", "warning", "3 of 5 task pods arrived with cpu 2, memory 4Gi")
    shown = podtailor("doctor", "-n", namespace, "--kubeconfig", doctor.kubeconfig).stdout
    api.create(yaml.safe_load(shown.split("\nkubectl apply -f - <<'EOF'\n")[1].split("\nEOF\n")[0]))

    doctor.finds("defaults", "ok", "5 task pods read", "-n", namespace)
    wait_until(lambda: cpu_under_template() == "16", "the template to win")


def test_in_a_shared_namespace_the_printed_defaults_are_for_one_project(api, doctor, namespace):
    for project, size in [("vision", ("2", "4Gi"))] * 3 + [("speech", ("100m", "500Mi"))] * 4:
        pod = sized(*size)
        pod["metadata"]["labels"]["project"] = project
        api.create(pod, namespace)

    finding = doctor.finds("defaults", "warning", "project vision, 3 of 3 task pods", "-n", namespace)
    printed = yaml.safe_load("\n".join(finding["command"].splitlines()[1:-1]))
    assert printed["spec"] == {"projects": ["vision"], "platformDefaults": {"cpu": "2", "memory": "4Gi"}}
    api.create(printed)
    doctor.finds("defaults", "ok", "7 task pods read", "-n", namespace)


def test_the_platforms_defaults_and_a_limit_ranges_are_not_reported(api, doctor, namespace):
    for _ in range(3):
        api.create(sized("0.1", "500Mi"), namespace)
    doctor.finds("defaults", "ok", "3 task pods read", "-n", namespace)

    limits = {"limits": [{"type": "Container", "default": {"cpu": "1", "memory": "1Gi"}}]}
    api.create(named("v1", "LimitRange", "l", spec=limits), namespace)
    wait_until(
        lambda: api.create(flyte_pod(), namespace, dry_run=True)["spec"]["containers"][0]["resources"], "it"
    )
    for _ in range(5):
        api.create(flyte_pod(), namespace)
    doctor.finds("defaults", "ok", "8 task pods read", "-n", namespace)


def test_a_proposed_policy_is_judged_before_it_is_applied(api, doctor, namespace, tmp_path):
    def proposal(priority_class):
        rule = {"name": "urgent", "enforce": {"priorityClassName": priority_class}}
        return {"domains": ["production"], "rules": [rule]}

    file, values = tmp_path / "policy.yaml", tmp_path / "values.yaml"
    file.write_text(yaml.safe_dump(policy("proposed", **proposal("missing"))))
    values.write_text(yaml.safe_dump({"policy": proposal("absent")}))
    doctor.finds("references", "failed", "no PriorityClass missing", "--config", file)
    doctor.finds("references", "failed", "no PriorityClass absent", "--values", values)
    assert doctor.statuses()["references"] == "ok"

    with stored(api, policy("proposed", **proposal("missing"))):
        file.write_text(yaml.safe_dump(policy("proposed", **proposal("system-cluster-critical"))))
        assert doctor.statuses()["references"] == "failed"
        assert doctor.statuses("--config", file)["references"] == "ok"


def test_a_proposal_that_takes_away_what_a_stored_policy_extends_fails(api, doctor, namespace, tmp_path):
    api.create(policy("gpus", "TailorPolicy", accelerators={"big": {"extends": "a100"}}), namespace)
    (values := tmp_path / "values.yaml").write_text("presets: [gke]")
    assert doctor.statuses("-n", namespace, "--values", values)["policies"] == "ok"
    values.write_text("presets: []")
    doctor.finds("policies", "failed", "a100", "-n", namespace, "--values", values)


def test_an_invalid_proposal_is_one_error_with_its_line(doctor, tmp_path):
    (file := tmp_path / "policy.yaml").write_text(yaml.safe_dump(policy("proposed", rulez=[])))
    result = podtailor("doctor", "--config", file, "--kubeconfig", doctor.kubeconfig)
    assert (result.exit_code, result.stdout) == (2, "")
    assert "policy.yaml:6: spec.rulez" in result.stderr
