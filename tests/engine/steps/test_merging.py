"""Layers, keyed lists, containers and native templates."""

import pytest

from podtailor.engine.decision import Outcome
from tests.engine.builders import (
    both,
    cluster_policy,
    container,
    data,
    decide,
    denial,
    on_primary,
    pod_template,
    policy,
    tailored,
    task_pod,
)


def over(fragment, **pod):
    return decide(task_pod({"override-template": "t"}, **pod), policy({"templates": {"t": data(fragment)}}))


def under(fragment, **pod):
    return decide(task_pod({"template": "t"}, **pod), policy({"templates": {"t": data(fragment)}}))


@pytest.mark.parametrize("top", range(1, 12))
def test_each_of_the_eleven_layers_beats_all_below_it(top):
    def at(rank):
        return on_primary(resources=both(cpu=str(rank))) if rank <= top else {}

    rule = {"name": "r", "defaults": at(2), "override": at(6), "enforce": at(11)}
    card = {"perGpu": {"cpu": 4} if top >= 4 else {}, "fragment": at(8)}
    spec = {"templates": {"low": at(3), "high": at(7)}, "rules": [rule], "accelerators": {"card": card}}
    ask = {"template": "low", "override-template": "high", "accelerator": "card", "override": at(9)}
    own = both(cpu="5" if top >= 5 else "1")
    pod = task_pod(ask | ({"cpu": "10"} if top >= 10 else {}), job={"resources": own})
    result = tailored(pod, policy(spec | {"platformDefaults": {"cpu": 1}}))
    assert container(result)["resources"]["limits"]["cpu"] == str(top)


def test_later_policies_win_except_that_the_cluster_has_the_last_word_on_enforce():
    def rules(name):
        fragments = {"defaults": {"hostname": name}, "override": {"subdomain": name}}
        return {"rules": [{"name": name, **fragments, "enforce": {"schedulerName": name}}]}

    policies = [policy(rules("ns-b"), "b"), policy(rules("ns-a"), "a")]
    policies += [cluster_policy(rules("cluster-z"), "z"), cluster_policy(rules("cluster-y"), "y")]
    spec = tailored(task_pod(), *policies)["spec"]
    assert (spec["hostname"], spec["subdomain"], spec["schedulerName"]) == ("ns-b", "ns-b", "cluster-z")


def test_a_template_is_looked_up_nearest_first():
    def named(name):
        return {"spec": {"hostname": name}}

    sources = [
        policy({"templates": {"t": named("policy")}}),
        pod_template("t", named("native")),
        cluster_policy({"templates": {"t": named("cluster")}}),
        pod_template("t", named("shared"), namespace="flyte"),
    ]
    found = [tailored(task_pod({"template": "t"}), *sources[n:])["spec"]["hostname"] for n in range(4)]
    assert found == ["policy", "native", "cluster", "shared"]


def test_false_and_zero_win():
    wanted = {"hostNetwork": False, "terminationGracePeriodSeconds": 0}
    spec = over(wanted, spec={"hostNetwork": True, "terminationGracePeriodSeconds": 60}).pod["spec"]
    assert wanted.items() <= spec.items()


def test_what_the_api_server_filled_in_loses_to_a_template_and_what_the_author_chose_does_not():
    patient = {"key": "node.kubernetes.io/not-ready", "operator": "Exists", "effect": "NoExecute"}
    fragment = {"serviceAccountName": "trainer", "schedulerName": "kai", "tolerations": [patient]}
    own = {"serviceAccountName": "default", "serviceAccount": "default", "schedulerName": "volcano"}
    own["tolerations"] = [patient | {"tolerationSeconds": 300}]
    job = {"imagePullPolicy": "IfNotPresent"}
    pod = under(fragment | on_primary(imagePullPolicy="Always"), spec=own, job=job).pod
    assert (
        pod["spec"].items() >= (fragment | {"serviceAccount": "trainer", "schedulerName": "volcano"}).items()
    )
    assert container(pod)["imagePullPolicy"] == "Always"


def test_a_value_that_the_api_server_has_since_defaulted_is_left_alone():
    probe = {"httpGet": {"port": 80}}
    stored = {
        "httpGet": {"port": 80, "path": "/", "scheme": "HTTP"},
        "timeoutSeconds": 1,
        "periodSeconds": 10,
    }
    assert not over(on_primary(livenessProbe=probe, tty=False), job={"livenessProbe": stored}).patch


def test_a_host_port_and_a_pod_level_request_as_the_api_server_stores_them_are_left_alone():
    fragment = {"hostNetwork": True, "resources": {"requests": {"memory": "1Gi"}}}
    job = {"ports": [{"containerPort": 80, "hostPort": 80}], "resources": both(memory="1500M")}
    spec = {"hostNetwork": True, "resources": {"requests": {"memory": "1500M"}}}
    assert not over(fragment | on_primary(ports=[{"containerPort": 80}]), job=job, spec=spec).patch


def test_a_lower_layer_loses_also_where_the_last_entry_wins():
    def settings(source, ndots):
        return {"envFrom": [{"configMapRef": {"name": source}}]}, {
            "options": [{"name": "ndots", "value": ndots}]
        }

    (low_env, low_dns), (own_env, own_dns) = settings("low", "5"), settings("own", "1")
    pod = under(on_primary(**low_env) | {"dnsConfig": low_dns}, job=own_env, spec={"dnsConfig": own_dns}).pod
    assert container(pod)["envFrom"] == low_env["envFrom"] + own_env["envFrom"]
    assert pod["spec"]["dnsConfig"] == own_dns


def test_probes_profiles_and_commands_are_replaced_whole_and_structs_key_by_key():
    own = """
    args: [a, b]
    livenessProbe: {httpGet: {port: 80}, periodSeconds: 5}
    securityContext: {runAsUser: 1, seccompProfile: {type: Localhost, localhostProfile: p}}
    """
    wanted = {"args": ["c"], "livenessProbe": {"exec": {"command": ["true"]}}}
    context = {"seccompProfile": {"type": "RuntimeDefault"}}
    job = container(over(on_primary(**wanted, securityContext=context), job=own).pod)
    assert job.items() >= (wanted | {"securityContext": {"runAsUser": 1} | context}).items()


def test_ports_are_keyed_by_number_and_protocol_and_unkeyed_lists_by_content():
    own = {"ports": [{"containerPort": 53, "protocol": "TCP"}], "envFrom": [{"secretRef": {"name": "a"}}]}
    ports = [{"containerPort": 53, "protocol": "UDP"}, {"containerPort": 53, "name": "dns"}]
    sources = [{"secretRef": {"name": "b"}}, {"secretRef": {"name": "a"}}]
    job = container(over(on_primary(ports=ports, envFrom=sources), job=own).pod)
    assert (job["ports"], job["envFrom"]) == (ports[::-1], sources[::-1])


@pytest.mark.parametrize(
    ("own", "added", "order"),
    [
        ("A=1 X=1 C=1", "A=$(C)", "X C A"),
        ("A=1 X=1", "A=$(N) N=1", "N A X"),
        ("A=1 X=1 C=1", "A=$(N) N=$(C)", "X C N A"),
        ("A=1 B=$(A) C=1", "A=$(C)", "C A B"),
        ("A=$(B) B=1", "N=1", "A B N"),
        ("A=$$(N)", "N=1", "A N"),
        ("O=$(N) X=a X=b", "N=$(X)", "X X N O"),
        ("X=1", "A=$(B) B=$(A) P=$(P):x", "X B A P"),
    ],
)
def test_a_variable_comes_after_those_that_it_refers_to(own, added, order):
    def env(text):
        return [dict(zip(("name", "value"), pair.split("="), strict=True)) for pair in text.split()]

    job = container(over(on_primary(env=env(added)), job={"env": env(own)}).pod)
    assert [entry["name"] for entry in job["env"]] == order.split()


def test_a_cycle_never_makes_an_overridden_duplicate_effective():
    own = [{"name": "X", "value": "$(N)"}, {"name": "X", "value": "old"}]
    added = [{"name": "N", "value": "$(X)"}, {"name": "X", "value": "new"}]
    env = container(over(on_primary(env=added), job={"env": own}).pod)["env"]
    assert {entry["name"]: entry["value"] for entry in env}["X"] == "new"


def test_identical_repeats_are_reduced_to_one_with_no_policy():
    volume, mount = {"name": "v", "emptyDir": {}}, {"name": "v", "mountPath": "/v"}
    pod = tailored(task_pod(spec={"volumes": [volume] * 2}, job={"volumeMounts": [mount] * 3}))
    assert (pod["spec"]["volumes"], container(pod)["volumeMounts"]) == ([volume], [mount])


def test_computed_fields_go_with_what_they_were_computed_from():
    token = {"name": "kube-api-access-x1"}
    own = {"runtimeClassName": "kata", "overhead": {"cpu": "1"}, "volumes": [token | {"projected": {}}]}
    job = {"volumeMounts": [token | {"mountPath": "/var/run/secrets"}]}
    pod = over({"runtimeClassName": "gvisor", "automountServiceAccountToken": False}, spec=own, job=job).pod
    assert pod["spec"].keys().isdisjoint({"overhead", "volumes"})
    assert "volumeMounts" not in container(pod)


def test_default_then_primary_then_the_name_apply_whatever_their_order():
    fragment = """
    containers:
      - {name: job, workingDir: /named}
      - {name: primary, workingDir: /primary, image: "primary:1"}
      - {name: default, workingDir: /default, image: "default:1"}
    initContainers: [{name: primary-init, workingDir: /primary}, {name: default-init, workingDir: /default}]
    """
    init = [{"name": "setup"}, {"name": "flyte-copilot-downloader"}]
    spec = over(fragment, others=[{"name": "logs"}], spec={"initContainers": init}).pod["spec"]
    assert [(c["workingDir"], c["image"]) for c in spec["containers"]] == [
        ("/default", "default:1"),
        ("/named", "primary:1"),
    ]
    assert [c["workingDir"] for c in spec["initContainers"]] == ["/default", "/primary"]


def test_an_added_container_gets_lower_layers_defaults_and_flyte_is_told_the_primary():
    rule = {"name": "r", "defaults": {"containers": [{"name": "default", "workingDir": "/w"}]}}
    spec = {"rules": [rule], "templates": {"t": {"containers": [{"name": "logs", "image": "logs:1"}]}}}
    pod = tailored(
        task_pod({"override-template": "t"}, annotations={"primary_container_name": None}), policy(spec)
    )
    assert pod["spec"]["containers"][1] == {"name": "logs", "image": "logs:1", "workingDir": "/w"}
    assert pod["metadata"]["annotations"]["primary_container_name"] == "job"


def test_a_container_that_matches_nothing_is_an_error_in_an_override_and_a_warning_elsewhere():
    fragment = {"containers": [{"name": "jbo", "workingDir": "/w"}]}
    assert "'jbo' matches no container (the pod has job)" in denial(task_pod({"override": fragment}))
    decision = over(fragment)
    assert (decision.outcome, "'jbo' matches no container" in decision.warnings[0]) == (Outcome.ALLOWED, True)


@pytest.mark.parametrize(
    ("annotations", "other", "primary"),
    [
        ({"podtailor.io/primary-container": "x", "primary_container_name": "job"}, "x", "x"),
        ({"primary_container_name": "x", "flyte.org/primary-container": "job"}, "x", "x"),
        ({"flyte.org/primary-container": "x"}, "x", "x"),
        ({"primary_container_name": "gone"}, "run1-n0-0", "run1-n0-0"),
        ({}, "primary", "job"),
    ],
)
def test_the_primary_is_found_in_order(annotations, other, primary):
    pod = task_pod(
        {"cpu": "1"}, annotations={"primary_container_name": None} | annotations, others=[{"name": other}]
    )
    assert [c["name"] for c in tailored(pod)["spec"]["containers"] if "resources" in c] == [primary]


def without_primary(ask=None, main="a"):
    others = [{"name": "b"}, {"name": main}]
    return task_pod(ask, job={"args": []}, annotations={"primary_container_name": None}, others=others)


@pytest.mark.parametrize("main", ["primary", "ray-worker", "pytorch"])
def test_a_well_known_name_is_the_last_resort(main):
    assert container(tailored(without_primary({"cpu": "1"}, main)), main)["resources"] == both(cpu="1")


def test_with_no_primary_annotations_and_enforce_are_denied_and_other_rules_warn():
    def rule(part):
        return policy({"rules": [{"name": "r", part: on_primary(workingDir="/w")}]})

    for ask in ({"cpu": "1"}, {"gpu": "1"}, {"shm": "1Gi"}):
        assert "podtailor.io/primary-container" in denial(without_primary(ask))
    assert "no primary container" in denial(without_primary(), rule("enforce"))
    assert "skipped" in decide(without_primary(), rule("override")).warnings[0]


def test_shm_replaces_a_mount_that_is_not_memory_backed():
    job = {"volumeMounts": [{"name": "disk", "mountPath": "/dev/shm"}]}
    pod = tailored(task_pod({"shm": "1Gi"}, job=job, spec={"volumes": [{"name": "disk", "emptyDir": {}}]}))
    [mount] = container(pod)["volumeMounts"]
    assert pod["spec"]["volumes"][1] == {
        "name": mount["name"],
        "emptyDir": {"medium": "Memory", "sizeLimit": "1Gi"},
    }


def test_a_native_template_gives_only_what_its_author_chose():
    native = pod_template(
        "t",
        """
        metadata: {labels: {team: ml, project: x}, annotations: {podtailor.io/template: other}}
        spec:
          restartPolicy: Always
          terminationGracePeriodSeconds: 30
          futureKnob: {a: 1}
          containers:
            - {name: default, image: noop, imagePullPolicy: Always, env: [{name: FLYTE_INTERNAL_X, value: x}]}
            - {name: extra, image: "extra:1"}
        """,
    )
    own = task_pod({"override-template": "t"}, spec={"terminationGracePeriodSeconds": 5})
    pod = tailored(own, native)
    assert pod["spec"] == own["spec"] | {"futureKnob": {"a": 1}}
    assert pod["metadata"]["labels"] == own["metadata"]["labels"] | {"team": "ml"}


@pytest.mark.parametrize(
    ("fragment", "says"),
    [
        (on_primary(volumeMounts=[{"name": "gone", "mountPath": "/g"}]), "there is no volume gone"),
        (on_primary(resources={"claims": [{"name": "card"}]}), "no resourceClaims entry card"),
        (on_primary(ports=[{"name": "web", "containerPort": n} for n in (1, 2)]), "already named web"),
        (on_primary(securityContext={"privileged": True, "allowPrivilegeEscalation": False}), "privileged"),
        ("initContainers: [{name: job, image: x}]", "can't share a name"),
        (
            "initContainers: [{name: i, image: x, startupProbe: {tcpSocket: {port: 1}}}]",
            "restartPolicy: Always",
        ),
        ("dnsPolicy: None", "needs dnsConfig.nameservers"),
        ("resources: {limits: {ephemeral-storage: 1Gi}}", "set this on a container"),
        ({"metadata": {"annotations": {"big": "x" * 2**18}}}, "256 KiB"),
    ],
)
def test_a_result_that_the_api_server_would_refuse_is_denied_naming_the_layer(fragment, says):
    message = over(fragment).message
    assert says in message
    assert "override-template t (TailorPolicy/local@1)" in message


def test_a_patch_touches_only_what_changed():
    env = [{"name": name, "value": "1"} for name in "ABC"]
    added = [{"name": "B", "value": "$(N)"}, {"name": "N", "value": "2"}]
    patch = over(on_primary(env=added), job={"env": env}, others=[{"name": "logs"}]).patch
    touched = {operation["path"].removeprefix("/spec/containers/1/env/")[0] for operation in patch[1:]}
    assert (patch[0]["path"], touched) == ("/metadata/annotations/podtailor.io~1applied", {"1", "2"})


def test_a_toleration_with_no_value_is_the_one_with_an_empty_value():
    pod = task_pod(
        {"override": {"tolerations": [{"key": "a", "value": ""}]}}, spec={"tolerations": [{"key": "a"}]}
    )
    assert len(tailored(pod)["spec"]["tolerations"]) == 1


def test_a_pod_with_no_metadata_is_tailored():
    pod = task_pod(job={"resources": both(CPU="2")})
    del pod["metadata"]
    assert container(tailored(pod))["resources"] == both(cpu="2")


def test_an_env_name_with_a_control_character_is_denied():
    ask = {"override": on_primary(env=[{"name": "A\tB", "value": "x"}])}
    assert "must be printable ASCII" in denial(task_pod(ask))


@pytest.mark.parametrize(("value", "is_allowed"), [("runtime/default", True), ("default", False)])
def test_an_apparmor_annotation_names_a_known_profile(value, is_allowed):
    annotations = {"container.apparmor.security.beta.kubernetes.io/job": value}
    fleet = cluster_policy({"rules": [{"name": "r", "defaults": {"metadata": {"annotations": annotations}}}]})
    assert ("is not runtime/default" not in decide(task_pod(), fleet).message) == is_allowed
