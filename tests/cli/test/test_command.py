from xml.etree import ElementTree

import pytest

from podtailor.cli.test import checks
from podtailor.engine.decision import Decision, Outcome
from podtailor.policy.catalog import catalog
from tests.cli.builders import cluster_policy, namespace_policy, pool_rule, task_pod


@pytest.fixture
def run_case(podtailor, write):
    return lambda keys: podtailor("test", write("t.yaml", f"- {{name: a case, {keys}}}\n"))


def fits(pool, **keys):
    return [{"name": pool, "expect": {"fits": [{"pool": pool}], "misses": [{}]}, **keys}]


def test_a_failure_shows_its_line_a_diff_and_what_podtailor_did(podtailor, write):
    case = "- name: big\n  ask: {cpu: 2}\n  expect:\n    resources:\n"
    case += "      job: {requests: {cpu: 2000m}, limits: {cpu: 4}}\n"
    result = podtailor("test", write("t.yaml", case + "- {name: fine, expect: {unchanged: true}}\n"))
    lines = result.stdout.splitlines()
    assert result.exit_code == 1
    assert lines[:6] == [
        "FAIL big",
        "  t.yaml:5: expect.resources.job: differs (- expected, + found)",
        "      limits:",
        '    -   cpu: "4"',
        '    +   cpu: "2"',
        "  podtailor's changes to the pod:",
    ]
    assert lines[-1] == "1 passed, 1 failed"


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("expect: {denied: []}", "the pod was allowed"),
        ("ask: {cpu: lots}, expect: {allowed: true}", "denied: podtailor.io/cpu: 'lots'"),
        ("ask: {cpu: lots}, expect: {denied: [memory]}", "does not mention 'memory'"),
        ("ask: {cpu: 2}, expect: {unchanged: true}", "the pod was changed"),
        ("expect: {unchanged: false}", "the pod was not changed"),
        ("expect: {warns: [cpu]}", "no warning mentions 'cpu'"),
        ("expect: {resources: {jbo: {}}}", "no such container, only job"),
        ("ask: {cpu: 2}, expect: {resources: {job: {requests: {cpu: 2}}}}", '+   cpu: "2"'),
        ("expect: {fields: {spec/restartPolicy: Always}}", "+ restartPolicy: Never"),
        ("expect: {fields: {spec/restartPolicy: null}}", "+ restartPolicy: Never"),
        ("spec: {priority: 1}, expect: {fields: {spec/priority: true}}", "+ priority: 1"),
        ("before: [{name: a}], expect: {lists: {spec/containers/name: [job, a]}}", "differs"),
        ("ask: {gpu: 1}, expect: {lists: {spec/tolerations/key: []}}", "+ - nvidia.com/gpu"),
        ("spec: {nodeSelector: {a: b}}, expect: {fits: [{a: c}]}", "does not select a node labelled a=c"),
        ("expect: {misses: [{a: c}]}", "selects a node labelled a=c; it asks for any node"),
    ],
)
def test_each_expectation_can_fail(run_case, keys, message):
    result = run_case(keys)
    assert result.exit_code == 1
    assert message in result.stdout


@pytest.mark.parametrize(
    "keys",
    [
        "ask: {memory: 1Gi}, expect: {fields: {spec/containers/0/resources/limits/memory: 1024Mi}}",
        "ask: {gpu: 1}, expect: {fields: {spec/containers/job/resources/limits/nvidia.com~1gpu: 1}}",
        "spec: {volumes: [{name: b}, {name: kube-api-access-x}, {name: a}]}, "
        "expect: {lists: {spec/volumes/name: [a, b]}}",
        "labels: {node-id: null}, expect: {fields: {metadata/labels/node-id: null}}",
        "pod: {spec: {containers: [{name: own}]}}, container: {tty: true}, "
        "expect: {fields: {spec/containers/own/tty: true}}",
    ],
)
def test_a_true_expectation_passes(run_case, keys):
    assert run_case(keys).output == "1 passed, 0 failed\n"


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("expects: {unchanged: true}", "did you mean expect?"),
        ("expect: {fit: [{}]}", "did you mean fits?"),
        ("expect: {resources: {job: {request: {}}}}", "did you mean requests?"),
        ("expect: {}", "expects nothing"),
        ("expect: {fields: {}, warns: []}", "expects nothing"),
        ("expect: {warns: ['']}", "can't be empty"),
        ("expect: {allowed: false}", "write `denied: []`"),
        ("expect: {denied: [], unchanged: false}", "has unchanged beside denied"),
        ("expect: {resources: {job: {both: {}, limits: {}}}}", "keep one or the other"),
        ("expect: {resources: {job: {both: {memory: 2GB}}}}", "write 2Gi"),
        ("expect: {fields: {spec/nodeSelecter: null}}", "did you mean nodeSelector?"),
        ("expect: {fields: {spec/nodeSelector/karpenter.sh/capacity-type: null}}", "write ~1"),
        ("expect: {lists: {spec/tolerations/kye: []}}", "did you mean key?"),
        ("expect: {lists: {spec/tolerations: []}}", "must be a list and a field of it"),
        ("expect: {fits: [{spot: true}]}", "quote it"),
        ("namespace: ml, expect: {allowed: true}", "namespaceName"),
        ("namespace: {rule: []}, expect: {allowed: true}", "did you mean rules?"),
        ("objects: [{kind: Secret}], expect: {allowed: true}", "'Secret' is not read"),
        ("pod: absent.yaml, expect: {allowed: true}", "absent.yaml: No such file"),
        ("pod: 3, expect: {allowed: true}", "must be a pod or a job, or the name of its file"),
        ("container: {env: x}, expect: {allowed: true}", "env: must be a list"),
    ],
)
def test_a_case_that_is_misspelt_or_checks_nothing_is_an_error(run_case, keys, message):
    result = run_case(keys)
    assert result.exit_code == 2
    assert "t.yaml:1: " in result.stderr
    assert message in result.stderr


@pytest.mark.parametrize(
    "content", [task_pod(), "- {nmae: a, expcet: {}}\n- {name: b, expect: {allowed: true}}"]
)
def test_finding_no_case_or_half_of_one_is_an_error(podtailor, write, content):
    assert podtailor("test", write("t.yaml", content)).exit_code == 2


def test_a_result_that_a_second_admission_would_change_fails(run_case, monkeypatch):
    def never_done(pod, settings):
        return Decision(
            Outcome.PATCHED, pod, [{"op": "add", "path": "/spec/containers/0/args/-", "value": "x"}]
        )

    monkeypatch.setattr(checks, "admit", never_done)
    assert "a second admission changed the result" in run_case("expect: {allowed: true}").stdout


def test_cases_run_under_their_own_folders_policies_unless_config_is_given(podtailor, write):
    for pool in ("a", "b"):
        write(f"{pool}/policy.yaml", cluster_policy(rules=[pool_rule(pool)]))
        write(f"{pool}/tests.yaml", fits(pool))
    assert podtailor("test", ".").output == "2 passed, 0 failed\n"
    result = podtailor("test", ".", "--config", "a")
    assert result.stdout.startswith("FAIL b\n")
    assert result.stdout.endswith("1 passed, 1 failed\n")


def test_a_case_is_in_its_named_namespace_else_its_pods_else_the_flags(podtailor, write):
    write("p.yaml", *(namespace_policy("p", ns, rules=[pool_rule(ns)]) for ns in ("named", "own", "flag")))
    write("pods/own.yaml", task_pod(namespace="own"))
    cases = fits("named", namespaceName="named", pod="pods/own.yaml") + fits("own", pod="pods/own.yaml")
    write("t.yaml", cases + fits("flag"))
    assert podtailor("test", "t.yaml", "-n", "flag").output == "3 passed, 0 failed\n"


def test_one_cases_policy_does_not_reach_the_next(podtailor, write):
    cases = [*fits("a", cluster={"rules": [pool_rule("a")]}), {"name": "b", "expect": {"unchanged": True}}]
    assert podtailor("test", write("t.yaml", cases)).output == "2 passed, 0 failed\n"


def test_an_invalid_policy_beside_the_cases_is_an_error_and_not_a_denial(run_case, write):
    write("policy.yaml", cluster_policy(mode="Loud"))
    result = run_case("expect: {denied: []}")
    assert result.exit_code == 2
    assert "policy.yaml:6: spec.mode" in result.stderr


def test_the_junit_report_lists_each_case_and_each_failure(podtailor, write, tmp_path):
    write("t.yaml", [{"name": "fine", "expect": {"allowed": True}}, *fits("a", name="<odd\x1b>")])
    assert podtailor("test", "t.yaml", "--junit", "out/report.xml").exit_code == 1
    [suite] = ElementTree.parse(tmp_path / "out/report.xml").getroot()
    assert suite.attrib == {"name": "t.yaml", "tests": "2", "failures": "1"}
    assert [(case.get("name"), len(case)) for case in suite] == [("fine", 0), ("<odd\\x1b>", 1)]
    assert "selects a node labelled nothing" in suite.findtext("testcase/failure")


def test_each_policy_is_checked_a_fixed_number_of_times_however_many_cases_there_are(
    podtailor, write, monkeypatch
):
    checked, check = [], catalog.check
    monkeypatch.setattr(catalog, "check", lambda obj: checked.append(obj["metadata"]["name"]) or check(obj))
    pools = [f"team-{number}" for number in range(20)]
    write("p.yaml", *(namespace_policy(pool, pool, rules=[pool_rule(pool)]) for pool in pools))
    cases = [case for pool in pools for case in fits(pool, namespaceName=pool, cluster={})]
    assert podtailor("test", write("t.yaml", cases)).output == "20 passed, 0 failed\n"
    assert checked.count("team-0") <= 2


def test_a_policy_that_names_no_namespace_goes_to_each_case_s(podtailor, write):
    write("p.yaml", namespace_policy(rules=[pool_rule("a")]))
    cases = [*fits("a", namespaceName="one"), *fits("a", namespaceName="two", cluster={})]
    assert podtailor("test", write("t.yaml", cases)).output == "2 passed, 0 failed\n"
