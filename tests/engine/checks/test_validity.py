"""Each thing that the API server refuses is denied here first, and its nearest valid neighbour is not."""

import pytest

from podtailor.engine.admit import admit
from tests.engine.builders import data, policy, settings_of, task_pod
from tests.support.api import ApiError

PROBE = "startupProbe: {tcpSocket: {port: 1}}"
SCRATCH = "volumes: [{name: v, emptyDir: {}}], "
SPREAD = "topologySpreadConstraints: [{maxSkew: 1, topologyKey: z, whenUnsatisfiable: %s}]"
NEAR = "affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: z, %s}]}}"
REQUIRED = (
    "affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [%s]}}}"
)
PREFERRED = (
    "affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: "
    "[{weight: %s, preference: {matchExpressions: [{key: a, operator: Exists}]}}]}}"
)


def job(fields):
    return f"containers: [{{name: job, {fields}}}]"


def mount(fields, others=""):
    return SCRATCH + job(f"{others}volumeMounts: [{{name: v, mountPath: /v, {fields}}}]")


# A spec with a gap, what the API server takes there, and what it refuses.
ROWS = [
    ("dnsConfig: {nameservers: [127.0.0.1, 127.0.0.2%s]}", ", 127.0.0.3", ", 127.0.0.3, 127.0.0.4"),
    ("dnsPolicy: None, dnsConfig: {%s}", "nameservers: [127.0.0.1]", "searches: [a]"),
    ("hostPID: true, shareProcessNamespace: %s", "false", "true"),
    ("shareProcessNamespace: true, hostPID: %s", "false", "true"),
    ("schedulingGates: [{name: a}], %s: n1", "hostname", "nodeName"),
    ("nodeName: n1, %s: [{name: a}]", "imagePullSecrets", "schedulingGates"),
    ("resources: {limits: {cpu: 1, %s: 2Mi}}", "hugepages-2Mi", "ephemeral-storage"),
    ("activeDeadlineSeconds: %s", "1", "0"),
    ("activeDeadlineSeconds: %s", "2147483647", "2147483648"),
    ("securityContext: {fsGroup: %s}", "0", "-1"),
    ("securityContext: {runAsGroup: %s}", "0", "-1"),
    ("securityContext: {supplementalGroups: [1, %s]}", "0", "-1"),
    ("securityContext: {seccompProfile: {type: %s}}", "RuntimeDefault", "Localhost"),
    ("securityContext: {seccompProfile: {localhostProfile: a, type: %s}}", "Localhost", "Unconfined"),
    ("hostname: %s", "a" * 63, "a" * 64),
    ("nodeName: %s", "a" * 253, "a" * 254),
    ("nodeSelector: {a: %s}", "a" * 63, "a" * 64),
    ("nodeSelector: {%s: a}", "a" * 63, "a" * 64),
    ("nodeSelector: {%s/a: a}", "a" * 253, "a" * 254),
    ("tolerations: [{%s}]", "operator: Exists", "value: a"),
    ("tolerations: [{key: a, value: b, operator: %s}]", "Equal", "Exists"),
    ("tolerations: [{key: a, tolerationSeconds: 0, effect: %s}]", "NoExecute", "NoSchedule"),
    ("volumes: [{name: v, emptyDir: {sizeLimit: '%s'}}]", "0", "-1"),
    ("volumes: [{name: v, emptyDir: {}%s}]", "", ", configMap: {name: a}"),
    (SPREAD, "DoNotSchedule, minDomains: 1", "ScheduleAnyway, minDomains: 1"),
    (SPREAD, "DoNotSchedule, minDomains: 1", "DoNotSchedule, minDomains: 0"),
    (NEAR, "labelSelector: {}, matchLabelKeys: [a]", "matchLabelKeys: [a]"),
    (NEAR % "labelSelector: {}, matchLabelKeys: [a], mismatchLabelKeys: [%s]", "b", "a"),
    (NEAR % "labelSelector: {matchLabels: {%s: x}}, matchLabelKeys: [node-id]", "a", "node-id"),
    (REQUIRED % "{matchExpressions: [{key: a, operator: In, values: [%s]}]}", "a", ""),
    (REQUIRED % "{matchExpressions: [{key: a, operator: Exists, values: [%s]}]}", "", "a"),
    (REQUIRED % "{matchExpressions: [{key: a, operator: Gt, values: ['1'%s]}]}", "", ", '2'"),
    (REQUIRED % "{matchFields: [{key: metadata.%s, operator: NotIn, values: [a]}]}", "name", "uid"),
    (REQUIRED % "{matchFields: [{key: metadata.name, operator: In, values: [a%s]}]}", "", ", b"),
    (REQUIRED % "{matchFields: [{key: metadata.name, operator: %s, values: ['1']}]}", "In", "Gt"),
    (PREFERRED, "1", "0"),
    (PREFERRED, "100", "101"),
    (job("ports: [{containerPort: %s}]"), "1", "65536"),
    (job("ports: [{containerPort: 65535, hostPort: %s}]"), "65535", "65536"),
    (job("ports: [{containerPort: 1, name: a}, {containerPort: 2%s}]"), "", ", name: a"),
    (job("env: [{name: A, value: '%s', valueFrom: {fieldRef: {fieldPath: metadata.name}}}]"), "", "a"),
    (job("env: [{name: A, valueFrom: {%s}}]"), "fieldRef: {fieldPath: status.podIP}", ""),
    (
        job("env: [{name: A, valueFrom: {fieldRef: {fieldPath: \"metadata.%s['A.b/c']\"}}}]"),
        "annotations",
        "labels",
    ),
    (job("livenessProbe: {tcpSocket: {port: 1}%s}"), "", ", exec: {command: [a]}"),
    (job("resources: {limits: {hugepages-2Mi: 2Mi}, requests: {%s: 1}}"), "cpu", "ephemeral-storage"),
    (job("securityContext: {allowPrivilegeEscalation: false, privileged: %s}"), "false", "true"),
    (job("securityContext: {privileged: true%s}"), "", ", allowPrivilegeEscalation: false"),
    (mount("subPath: '%s'"), "a..b", "a/../b"),
    (mount("subPathExpr: '%s'"), "a/b", "/a"),
    (mount("subPath: a, subPathExpr: '%s'"), "", "b"),
    (mount("recursiveReadOnly: Enabled, readOnly: %s"), "true", "false"),
    (mount("recursiveReadOnly: Enabled, readOnly: true, mountPropagation: %s"), "None", "HostToContainer"),
    (mount("mountPropagation: Bidirectional", "securityContext: {privileged: %s}, "), "true", "false"),
    (f"initContainers: [{{name: i, image: i, {PROBE}%s}}]", ", restartPolicy: Always", ""),
    ("initContainers: [{name: %s, image: i}]", "i", "job"),
    (
        "resourceClaims: [{name: %s, resourceClaimName: c}], " + job("resources: {claims: [{name: a}]}"),
        "a",
        "b",
    ),
]
SPECS = {
    f"{{{text % filling}}}": is_valid
    for text, valid, invalid in ROWS
    for filling, is_valid in ((valid, True), (invalid, False))
}


@pytest.mark.parametrize(("spec", "is_valid"), SPECS.items(), ids=lambda value: str(value)[-60:])
def test_a_template_is_refused_only_where_it_is_invalid(spec, is_valid):
    settings = settings_of(policy({"templates": {"t": data(spec)}}), may_be_invalid=True)
    message = admit(task_pod({"override-template": "t"}), settings).message
    assert (message == "") is is_valid, message


def test_the_api_server_agrees_with_every_row(api, namespace):
    def is_taken(spec):
        [primary] = spec.pop("containers", [{}])
        try:
            api.create(task_pod(job=primary, spec=spec), namespace, dry_run=True)
        except ApiError as error:
            if error.code != 422:
                raise
            return False
        return True

    assert [spec for spec, is_valid in SPECS.items() if is_taken(data(spec)) is not is_valid] == []
