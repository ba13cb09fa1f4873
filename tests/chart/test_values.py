"""What the chart renders for each value, and which values it refuses."""

import base64
import json
import re
import tomllib
from itertools import product

import pytest
import yaml

from podtailor.kube.jobs import JOB_KINDS
from tests.support.helm import CHART, NAMESPACE, helm, render
from tests.support.installation import RESTRICTED
from tests.support.objects import make_namespace, make_service_account, plain_pod
from tests.support.pki import Authority
from tests.support.process import CommandError

ROOT = CHART.parents[1]
SCHEMA = json.loads((CHART / "values.schema.json").read_text())
CA = Authority().cert.decode()
REGISTRATIONS = ("MutatingWebhookConfiguration", "ValidatingWebhookConfiguration")
PROMETHEUS = {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "monitoring"}}}
SYSTEM_NODES = {"nodeSelectorTerms": [{"matchExpressions": [{"key": "system", "operator": "Exists"}]}]}
APART = {"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": {"team": "platform"}}}
EVERY_OPTION = {
    "image": {"repository": "team/podtailor", "tag": "7", "pullPolicy": "Always", "pullSecrets": ["pull"]},
    "presets": ["gke"],
    "sharedNamespace": "flyte",
    "authors": {"subjects": [{"kind": "Group", "name": "authors"}], "namespaces": ["*", "default"]},
    "denialCode": 422,
    "failureCode": 500,
    "failurePolicy": "Ignore",
    "certificates": {"mode": "existing-secret", "secretName": "mine", "caBundle": CA},
    "replicas": 3,
    "drainSeconds": 45,
    "nodeSelector": {"pool": "system"},
    "tolerations": [{"key": "system", "operator": "Exists"}],
    "priorityClassName": "system-cluster-critical",
    "podAnnotations": {"team": "platform"},
    "podLabels": {"team": "platform", "app.kubernetes.io/name": "would-break-the-selectors"},
    "podSecurityContext": {"fsGroup": 2000, "runAsNonRoot": False},
    "affinity": {
        "nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": SYSTEM_NODES},
        "podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [APART]},
    },
    "timeoutSeconds": 20,
    "watchFailures": True,
    "history": {"prometheusUrl": "https://prometheus.example", "tokenSecret": "token", "caSecret": "ca"},
    "extraArgs": ["--log-level=debug"],
    "ports": {"webhook": 9443, "metrics": 9090},
    "hostNetwork": True,
    "aks": True,
    "networkPolicy": {"enabled": True, "metricsFrom": [PROMETHEUS]},
}


def the(kind, objects):
    [found] = [each for each in objects if each["kind"] == kind]
    return found


def pod_template(objects):
    return the("Deployment", objects)["spec"]["template"]


def test_the_chart_passes_strict_lint():
    assert "0 chart(s) failed" in helm("lint", "--strict", CHART)


def test_every_render_is_the_same_and_holds_no_key_or_ca():
    objects = render()

    assert objects == render()
    assert "data" not in the("Secret", objects)
    assert "caBundle" not in json.dumps([the(kind, objects) for kind in REGISTRATIONS])


def test_the_default_image_tag_is_the_packages_version():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]

    assert pod_template(render())["spec"]["containers"][0]["image"] == f"podtailor:{version}"


@pytest.mark.parametrize("values", [{}, EVERY_OPTION], ids=["defaults", "every option"])
def test_the_api_server_takes_every_object_with_no_unknown_field_or_warning(api, values):
    for name in (NAMESPACE, "flyte"):
        make_namespace(api, name=name)

    for each in render(values):
        assert api.create(each, dry_run=True).warnings == []


def test_the_pod_meets_the_restricted_pod_security_level(api):
    namespace = make_namespace(api, RESTRICTED)
    make_service_account(api, namespace, "podtailor")

    pod = api.create({**plain_pod(), "spec": pod_template(render())["spec"]}, namespace, dry_run=True)

    assert pod["spec"]["containers"][0]["securityContext"]["readOnlyRootFilesystem"]


def test_the_spread_the_budget_and_the_service_all_select_the_replicas():
    objects = render({"networkPolicy": {"enabled": True}})
    template = pod_template(objects)
    selectors = [
        the("Service", objects)["spec"]["selector"],
        the("PodDisruptionBudget", objects)["spec"]["selector"]["matchLabels"],
        the("NetworkPolicy", objects)["spec"]["podSelector"]["matchLabels"],
        *(each["labelSelector"]["matchLabels"] for each in template["spec"]["topologySpreadConstraints"]),
    ]

    assert all(
        selector and selector.items() <= template["metadata"]["labels"].items() for selector in selectors
    )


def test_each_option_reaches_its_object():
    objects = render(EVERY_OPTION)
    pod = pod_template(objects)["spec"]
    [container] = pod["containers"]

    assert container["image"] == "team/podtailor:7"
    assert {"--port=9443", "--metrics-port=9090", "--shared-namespace=flyte"} <= set(container["args"])
    assert {"--denial-code=422", "--drain-seconds=45", "--log-level=debug"} <= set(container["args"])
    assert pod["terminationGracePeriodSeconds"] > 45
    assert pod["imagePullSecrets"] == [{"name": "pull"}]
    for name in ("hostNetwork", "nodeSelector", "tolerations", "affinity", "priorityClassName"):
        assert pod[name] == EVERY_OPTION[name]
    assert "--watch-failures" in container["args"]
    seccomp = {"seccompProfile": {"type": "RuntimeDefault"}}
    assert pod["securityContext"] == EVERY_OPTION["podSecurityContext"] | seccomp
    labels = pod_template(objects)["metadata"]["labels"]
    assert (labels["team"], labels["app.kubernetes.io/name"]) == ("platform", "podtailor")
    assert {each["timeoutSeconds"] for each in the(REGISTRATIONS[0], objects)["webhooks"]} == {20, 5}
    assert the("NetworkPolicy", objects)["spec"]["ingress"] == [
        {"ports": [{"port": 9443}]},
        {"ports": [{"port": 9090}], "from": [PROMETHEUS]},
    ]
    for registration in (the(kind, objects) for kind in REGISTRATIONS):
        assert registration["metadata"]["annotations"] == {"admissions.enforcer/disabled": "true"}
        assert base64.b64decode(registration["webhooks"][0]["clientConfig"]["caBundle"]).decode() == CA


def test_the_failure_code_is_a_flag_only_when_it_is_not_the_default():
    def flags(values):
        return [
            each
            for each in pod_template(render(values))["spec"]["containers"][0]["args"]
            if "failure" in each
        ]

    assert flags({}) == []
    assert flags({"failureCode": 500}) == ["--failure-code=500"]


@pytest.mark.parametrize(("values", "mutate"), [({}, "Fail"), ({"failurePolicy": "Ignore"}, "Ignore")])
def test_the_failure_policy_is_that_of_every_mutate_webhook_and_audits_always_fail_open(values, mutate):
    webhooks = the(REGISTRATIONS[0], render(values))["webhooks"]

    policies = {(each["clientConfig"]["service"]["path"], each["failurePolicy"]) for each in webhooks}
    assert policies == {("/mutate", mutate), ("/audit", "Ignore")}


@pytest.mark.parametrize("served", [["v1beta1"], ["v1"], ["v1beta1", "v1"]], ids=str)
def test_hold_uses_the_newest_mutating_policy_that_the_cluster_serves(served):
    flags = [f"--api-versions=admissionregistration.k8s.io/{each}/MutatingAdmissionPolicy" for each in served]

    objects = render({"failurePolicy": "Hold"}, *flags)

    versions = {each["apiVersion"] for each in objects if each["kind"].startswith("MutatingAdmission")}
    assert versions == {f"admissionregistration.k8s.io/{served[-1]}"}


def test_every_webhook_takes_exactly_the_engines_job_kinds_unless_jobs_are_off():
    def sent(values):
        return {
            frozenset(
                each
                for rule in webhook["rules"]
                for each in product(
                    *(rule[key] for key in ("operations", "apiGroups", "apiVersions", "resources"))
                )
            )
            for webhook in the(REGISTRATIONS[0], render(values))["webhooks"]
        }

    pods = frozenset({("CREATE", "", "v1", "pods")})
    jobs = {("CREATE", kind.group, version, kind.plural) for kind in JOB_KINDS for version in kind.versions}
    assert sent({}) == {pods | jobs}
    assert sent({"jobs": {"enabled": False}}) == {pods}


def test_values_reused_from_a_release_that_lacked_some_mean_their_defaults():
    since_0_1 = ["jobs", "authors", "failureCode", "failurePolicy"]
    since_0_2 = ["timeoutSeconds", "watchFailures", "history", "affinity", "podLabels", "podSecurityContext"]
    newer = dict.fromkeys(since_0_1 + since_0_2)  # Helm drops a null

    assert render(newer | {"image": {"digest": None}}) == render()


def test_a_digest_pins_the_image():
    def image(**values):
        return pod_template(render({"image": values}))["spec"]["containers"][0]["image"]

    digest = "sha256:" + "ab" * 32
    assert image(digest=digest) == f"{image()}@{digest}"
    assert image(digest=digest, tag="7") == f"podtailor:7@{digest}"


def test_the_replicas_opt_out_of_istio_unless_an_annotation_decides():
    inject = "sidecar.istio.io/inject"

    assert pod_template(render())["metadata"]["labels"][inject] == "false"
    assert inject not in pod_template(render({"podAnnotations": {inject: "true"}}))["metadata"]["labels"]


def test_with_cert_manager_the_certificate_is_mounted_injected_and_needs_no_rights_to_write():
    objects = render(yaml.safe_load((ROOT / "certs" / "cert-manager.values.yaml").read_text()))
    certificate = the("Certificate", objects)

    assert certificate["spec"]["dnsNames"] == [f"podtailor.{NAMESPACE}.svc"]
    assert certificate["spec"]["issuerRef"] == {"name": "podtailor-ca", "kind": "Issuer"}
    mounted = {"name": "tls", "secret": {"secretName": certificate["spec"]["secretName"]}}
    assert mounted in pod_template(objects)["spec"]["volumes"]
    for kind in REGISTRATIONS:
        source = the(kind, objects)["metadata"]["annotations"]["cert-manager.io/inject-ca-from"]
        assert source == f"{NAMESPACE}/{certificate['metadata']['name']}"
    assert not {"Role", "Secret"} & {each["kind"] for each in objects}
    assert "webhookconfigurations" not in json.dumps(the("ClusterRole", objects))


def test_cert_manager_gets_the_lifetime_of_the_certificate():
    lifetime = {"duration": "720h", "renewBefore": "240h30m"}
    mode = {"mode": "cert-manager", "issuerRef": {"name": "mine"}}

    assert lifetime.items() <= the("Certificate", render({"certificates": mode | lifetime}))["spec"].items()


@pytest.mark.parametrize("values", [{"policy": {"platformDefaults": {"cpu": "2"}}}, {"presets": ["gke"]}])
def test_a_change_of_policy_replaces_the_pods(values):
    assert pod_template(render(values)) != pod_template(render())


def test_every_preset_can_be_chosen_and_the_policy_in_the_values_outranks_them():
    presets = sorted(path.stem for path in (CHART / "presets").glob("*.yaml"))
    assert SCHEMA["properties"]["presets"]["items"]["enum"] == presets

    files = the("ConfigMap", render({"presets": presets}))["data"]

    names = {file: yaml.safe_load(text)["metadata"]["name"] for file, text in files.items()}
    assert len(set(names.values())) == len(presets) + 1
    assert max(names, key=names.get) == "values.yaml"


def test_the_schema_allows_the_same_policy_fields_as_the_crd():
    [crd] = [each for each in render() if each["metadata"]["name"] == "clustertailorpolicies.podtailor.io"]
    spec = crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]

    assert SCHEMA["properties"]["policy"]["properties"].keys() == spec["properties"].keys()


def test_the_schema_and_the_readme_have_every_value():
    defaults = yaml.safe_load((CHART / "values.yaml").read_text())
    first_cells = " ".join(re.findall(r"^\|(.*?)\|", (CHART / "README.md").read_text(), re.MULTILINE))

    assert SCHEMA["properties"].keys() - {"global"} == defaults.keys()
    assert defaults.keys() <= set(re.findall(r"`(\w+)", first_cells))
    for group in ("image", "history", "certificates", "ports", "networkPolicy", "monitoring"):
        assert SCHEMA["properties"][group]["properties"].keys() == defaults[group].keys()
        assert defaults[group].keys() <= set(re.findall(r"\.(\w+)`", first_cells))


REFUSED = {
    "a misspelt value": ({"replicaCount": 3}, "replicaCount"),
    "a misspelt nested value": ({"image": {"name": "x"}}, "name"),
    "a misspelt policy field": ({"policy": {"rule": []}}, "rule"),
    "an unknown preset": ({"presets": ["gcp"]}, "eks-karpenter"),
    "a failure code that Flyte takes for a denial": ({"failureCode": 403}, "failureCode"),
    "a failure policy in lower case": ({"failurePolicy": "ignore"}, "failurePolicy"),
    "a digest with no algorithm": ({"image": {"digest": "ab" * 32}}, "digest"),
    "namespaces for nobody": ({"authors": {"namespaces": ["vision"]}}, "authors.subjects"),
    "Hold on a cluster that can't mark": ({"failurePolicy": "Hold"}, "needs MutatingAdmissionPolicy"),
    "a time-out that the API server refuses": ({"timeoutSeconds": 31}, "timeoutSeconds"),
    "a Prometheus with no scheme": ({"history": {"prometheusUrl": "prometheus:9090"}}, "prometheusUrl"),
    "a token for no Prometheus": ({"history": {"tokenSecret": "token"}}, "history.prometheusUrl"),
    "a lifetime that would be ignored": ({"certificates": {"duration": "720h"}}, "mode=cert-manager"),
    "a lifetime in days, which cert-manager refuses": ({"certificates": {"duration": "90d"}}, "duration"),
    "no replica": ({"replicas": 0}, "replicas"),
    "a privileged port": ({"ports": {"webhook": 443}}, "webhook"),
    "one port for both": ({"ports": {"webhook": 8080}}, "must differ"),
    "the kubelet's port on the node": ({"hostNetwork": True}, "kubelet's port"),
    "cert-manager without an issuer": ({"certificates": {"mode": "cert-manager"}}, "issuerRef.name"),
    "an issuer that would be ignored": ({"certificates": {"issuerRef": {"name": "x"}}}, "mode=cert-manager"),
    "a Secret that would be ignored": ({"certificates": {"secretName": "x"}}, "mode=existing-secret"),
    "no Secret": ({"certificates": {"mode": "existing-secret", "caBundle": CA}}, "secretName"),
    "a CA that is not PEM": (
        {"certificates": {"mode": "existing-secret", "secretName": "x", "caBundle": "LS0tLS1CRUdJTg=="}},
        "--set-file",
    ),
}


@pytest.mark.parametrize(("values", "named"), REFUSED.values(), ids=REFUSED)
def test_values_that_cannot_work_are_refused_by_name(values, named):
    with pytest.raises(CommandError, match=named):
        render(values)
