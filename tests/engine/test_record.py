"""The `applied` record, audits, and the wording of warnings and denials."""

import json

import pytest

from podtailor.engine.decision import Outcome
from podtailor.engine.record import Record
from tests.engine.builders import (
    both,
    checked,
    data,
    decide,
    denial,
    on_primary,
    policy,
    record,
    settings_of,
    tailored,
    task_pod,
)

APPLIED = "podtailor.io/applied"
POOL = {"rules": [{"name": "pool", "override": {"nodeSelector": {"pool": "b"}}}]}

# Pods in users' clusters carry this. It must open whole in every release.
VERSION_1 = (
    '{"version":1,"policies":["TailorPolicy/local@1"],'
    '"changes":{"rule pool override (TailorPolicy/local@1)":{"spec.nodeSelector.pool":"a"}},'
    '"warnings":["w"],"audit":{"TailorPolicy/trial@2":["audit: line"]},"truncated":true}'
)


def test_a_version_1_record_opens_whole():
    assert Record.read(VERSION_1).write(4096) == VERSION_1


def test_the_record_names_each_change_its_previous_value_its_layer_and_the_generation():
    assert record(tailored(task_pod(spec={"nodeSelector": {"pool": "a"}}), policy(POOL))) == {
        key: json.loads(VERSION_1)[key] for key in ("version", "policies", "changes")
    }


def test_no_env_value_reaches_the_record_a_warning_or_a_denial():
    job = {"env": [{"name": "TOKEN", "value": "old-secret"}]}
    fragment = on_primary(env=[{"name": "TOKEN", "value": "new-secret"}])
    pod = task_pod({"override": fragment}, job=job)
    audited = checked(pod, settings_of(), audit=True)
    said = [record(tailored(pod)), record(audited.pod), audited.warnings]
    for env in (
        "[T=new-secret]",
        "[{name: T=new-secret}]",
        "[{name: T, value: a,secret}]",
        "{T: secret}",
        "[{name: T, value: a,my_secret}]",
        "[{name: T, value: a,secret: b}]",
        "[{name: T, value: *secret}]",
    ):
        said.append(denial(task_pod({"override": f"containers: [{{name: primary, env: {env}}}]"})))
    said.append(denial(task_pod({"override": on_primary(env=[{"name": "NVIDIA_X", "value": "secret"}])})))
    assert "secret" not in json.dumps(said)
    assert "env[TOKEN]" in json.dumps(said[:3])


def test_reinvocation_carries_the_record_over_and_serves_a_new_container():
    everywhere = {"name": "all", "override": {"containers": [{"name": "default", "workingDir": "/w"}]}}
    rules = policy({"rules": [everywhere]})
    first = data(tailored(task_pod(job={"workingDir": "/old"}), rules))
    first["spec"]["containers"].insert(0, {"name": "injected"})
    [changes] = record(tailored(first, rules))["changes"].values()
    assert changes == {
        "spec.containers[job].workingDir": "/old",
        "spec.containers[injected].workingDir": None,
    }


@pytest.mark.parametrize(
    "forged", ["", "[]", "{", '{"version":1,"changes":[1]}', '{"version":1,"warnings":[1]}']
)
def test_an_unreadable_record_is_replaced(forged):
    assert record(tailored(task_pod({"applied": forged, "cpu": "1"})))["changes"].keys() == {
        "podtailor.io/cpu"
    }


@pytest.mark.parametrize("room", [100_000, 600, 0])
def test_the_record_shrinks_to_4_kib_or_the_room_left(room):
    many = policy({"templates": {"t": on_primary(env=[{"name": f"N{n}"} for n in range(500)])}})
    pod = task_pod({"template": "t"}, annotations={"filler": ""})
    annotations = pod["metadata"]["annotations"]
    annotations["filler"] = "x" * (256 * 1024 - room - len("".join([*annotations, *annotations.values()])))
    result = tailored(pod, many)
    written = result["metadata"]["annotations"].get(APPLIED, "")
    assert len(result["spec"]["containers"][0]["env"]) == 500
    assert min(room, 4096) // 2 <= len(written) <= min(max(room - len(APPLIED), 0), 4096)
    assert not written or json.loads(written)["truncated"]


def test_a_policy_in_audit_mode_reports_its_changes_and_makes_none():
    decision = decide(task_pod(job={"resources": both(gpu="1")}), policy(POOL | {"mode": "Audit"}))
    line = "audit: rule pool override (TailorPolicy/local@1) would set spec.nodeSelector.pool to b"
    assert decision.warnings == record(decision.pod)["audit"]["TailorPolicy/local@1"] == [line]
    assert "nodeSelector" not in decision.pod["spec"]
    assert decision.pod["spec"]["containers"][0]["resources"] == both(**{"nvidia.com/gpu": "1"})


def test_a_policy_in_audit_mode_reports_its_denials_and_makes_none():
    decision = decide(
        task_pod({"cpu": "8"}), policy({"mode": "Audit", "guardrails": {"maxResources": {"cpu": 4}}})
    )
    assert decision.outcome is Outcome.PATCHED
    assert decision.warnings[0].startswith(
        "audit: would deny: guardrails.maxResources of TailorPolicy/local@1"
    )


def test_an_audited_namespace_gets_neither_repairs_nor_denials():
    pod = task_pod(job={"resources": both(gpu="1")})
    decision = checked(pod, settings_of(), audit=True)
    assert decision.pod["spec"] == pod["spec"]
    assert any("name repair would set" in warning for warning in decision.warnings)
    assert "would deny" in checked(task_pod({"gpu": "x"}), settings_of(), audit=True).warnings[0]


def test_an_invalid_policy_fails_its_pods_for_a_retry_but_never_in_an_audit():
    broken = {"rules": [{"name": "r", "defaults": {"nodeSelecter": {}}}]}
    settings = settings_of(policy(broken), may_be_invalid=True)
    assert checked(task_pod(), settings).outcome is Outcome.FAILED
    assert checked(task_pod(), settings, audit=True).outcome is Outcome.ALLOWED
    trial = settings_of(policy(broken | {"mode": "Audit"}), may_be_invalid=True)
    assert checked(task_pod(), trial).outcome is Outcome.ALLOWED


@pytest.mark.parametrize("phrase", ["exceeded quota", "etcdserver: x", "etcdserver"])
def test_no_echo_starts_flytes_back_off(phrase):
    message = denial(task_pod({"cpu": phrase, "template": phrase, "override": {phrase: 1}, phrase: "x"}))
    assert "exceeded quota" not in message
    assert "etcdserver:" not in message


def test_warnings_and_denials_are_single_lines_and_warnings_are_short():
    pod = task_pod({"override": {"a\nb\x1b[31m": 1}, "template": "x" * 300, "c\rd" * 200: "1"})
    assert denial(pod).isprintable()
    warnings = checked(pod, settings_of(), audit=True).warnings
    assert len(warnings) == 3
    assert all(warning.isprintable() and len(warning) <= 256 for warning in warnings)
