"""`podtailor explain` on files."""

import json
import re
import shlex
import sys
from pathlib import Path

import pytest

from tests.cli.explaining import flyte_pod, podtailor, policy, prose, written
from tests.support.process import run

ROOT = Path(__file__).parents[3]
GPU = "nvidia.com/gpu"
CPU_REQUEST = "spec.containers[main].resources.requests.cpu"


def primary(**container):
    return {"containers": [{"name": "primary", **container}]}


def node(name, labels=None, taints=(), **allocatable):
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": labels or {}},
        "spec": {"taints": list(taints)},
        "status": {"allocatable": {"cpu": 8, "memory": "32Gi", **allocatable}},
    }


@pytest.fixture
def explain(tmp_path):
    def explain(pod, *config, output="text"):
        flags = ["--config", written(tmp_path, *config)] if config else []
        result = podtailor("explain", "-", *flags, "-o", output, stdin=json.dumps(pod))
        return json.loads(result.stdout) if output == "json" else result

    return explain


def test_a_field_names_the_layer_that_won_and_those_that_lost_highest_first(explain):
    sizes = policy("sizes", templates={"big": primary(resources={"requests": {"cpu": 4}})})
    pod = flyte_pod({"template": "big", "cpu": "8"}, resources={"requests": {"cpu": "2"}})
    fields = explain(pod, sizes, output="json")["admission"]["fields"]
    [cpu] = [field for field in fields if field["path"] == CPU_REQUEST]
    assert (cpu["value"], cpu["previous"], cpu["layer"]) == ("8", "2", "podtailor.io/cpu")
    [own, template] = cpu["lost"]
    assert own == {"layer": "pod", "value": "2"}
    assert template["value"] == "4"
    assert re.fullmatch(r"template big \(ClusterTailorPolicy/sizes@[0-9a-f]{8}\)", template["layer"])


def test_list_entries_stand_under_their_list_by_what_identifies_them(explain):
    terms = [{"matchExpressions": [{"key": "a.io/zone", "operator": "In", "values": ["x"]}]}]
    required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}
    both = {"affinity": {"nodeAffinity": required}, "containers": [{"name": "side", "image": "side:1"}]}
    pod = flyte_pod({"template": "both", "shm": "1Gi"}, schedulingGates=[{}])
    shown = prose(explain(pod, policy("p", templates={"both": both}), node("a")))
    assert "spec.containers + side image: side:1 template both" in shown
    assert "spec.containers[main].volumeMounts + /dev/shm present podtailor.io/shm" in shown
    assert "required node affinity + a.io/zone In [x] template both" in shown
    assert "needs a.io/zone=x (from template both); found none" in shown
    assert "gates are lifted: (unnamed)" in shown


def test_a_denial_lists_every_problem_and_exits_with_1(explain):
    result = explain(flyte_pod({"memory": "16GB", "gpus": "1"}), node("a"))
    assert result.exit_code == 1
    assert "is denied. 2 problems" in prose(result)
    assert "write 16Gi" in prose(result)
    assert "Scheduling" not in result.stdout


def test_an_audit_policy_is_shown_apart_from_what_is_applied(explain):
    trial = policy(
        "trial", mode="Audit", rules=[{"name": "spot", "override": {"nodeSelector": {"spot": "yes"}}}]
    )
    admission = explain(flyte_pod(), trial, output="json")["admission"]
    assert (admission["outcome"], admission["fields"], admission["warnings"]) == ("allowed", [], [])
    assert re.search(
        r"trial@\w+ would change it .* \+ spot yes rule spot override", prose(explain(flyte_pod(), trial))
    )


def test_rules_of_one_name_in_two_policies_are_told_apart(explain):
    def pinning(name):
        return policy(name, rules=[{"name": "pin", "override": {"nodeSelector": {"pool": name}}}])

    shown = "".join(explain(flyte_pod(), pinning("a"), pinning("b")).stdout.split())
    assert re.search(r"poolbrulepinoverride\(ClusterTailorPolicy/b@\w+\)overarulepinoverride\(Cluster", shown)


@pytest.mark.parametrize("output", ["text", "json"])
def test_no_env_value_is_shown_even_when_a_forged_record_points_at_it(explain, output):
    env = [{"name": "TOKEN", "value": "secret-1"}]
    added = {"name": "extra", "image": "side:1", "env": [{"name": "TOKEN", "value": "secret-2"}]}
    paths = ["spec", "spec.containers", "spec.containers[main]", "metadata.annotations.podtailor.io/override"]
    forged = {"x": dict.fromkeys(paths) | {"spec.containers[main].env[TOKEN]": {"value": "secret-3"}}}
    asks = {
        "template": "side",
        "override": json.dumps(primary(env=[{"name": "TOKEN", "value": "secret-4"}])),
        "applied": json.dumps({"version": 1, "changes": forged}),
    }
    pod = flyte_pod(asks, containers=[{"name": "main", "image": "task:1", "env": env}])
    result = explain(pod, policy("p", templates={"side": {"containers": [added]}}), output=output)
    shown = json.dumps(result) if output == "json" else result.stdout
    assert "TOKEN" in shown
    assert "(hidden)" in shown
    assert "secret-" not in shown


def test_users_text_is_neither_markup_nor_an_escape(explain):
    record = {
        "version": 1,
        "warnings": ["\x1b[2J[bold]x[/bold] :smile:"],
        "changes": {"\x1b]0;": {"[/]\n": 1}},
    }
    shown = explain(flyte_pod({"applied": json.dumps(record)})).stdout
    assert "\x1b" not in shown
    assert r"\x1b[2J[bold]x[/bold] :smile:" in shown


def test_hundreds_of_nodes_become_a_few_groups_each_traced_to_its_layer(explain):
    taint = {"key": "pool", "value": "gpu", "effect": "NoSchedule"}
    nodes = [
        *(node(f"small-{n}", {"size": "big"}, cpu=2 + n % 2) for n in range(200)),
        *(node(f"other-{n}", {"size": f"s{n}"}) for n in range(100)),
        node("tainted", {"size": "big"}, [taint]),
        node("right", {"size": "big"}),
    ]
    big = {"nodeSelector": {"size": "big"}, "remove": {"tolerations": ["pool"]}}
    pod = flyte_pod({"override-template": "big", "cpu": "4"}, tolerations=[taint])
    shown = prose(explain(pod, policy("p", templates={"big": big}), *nodes))
    assert "judged on 302 nodes 1 node could hold it: right" in shown
    assert "small-10 and 197 more resource needs cpu 4 (from podtailor.io/cpu); allocatable 2, 3" in shown
    assert "needs size=big (from override-template big); found s0, s1, s2 and 97 more" in shown
    assert "pool=gpu:NoSchedule is not tolerated (toleration removed by override-template big)" in shown
    assert "may be full now" in shown


def test_what_no_node_has_may_be_an_empty_pool_and_a_repair_is_not_blamed(explain):
    spread = [{"topologyKey": "zone", "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}]
    pod = flyte_pod(
        resources={"limits": {"gpu": 1}}, nodeSelector={"pool": "gpu"}, topologySpreadConstraints=spread
    )
    shown = prose(explain(pod, node("a")))
    assert f"needs {GPU} 1 (from pod); allocatable 0" in shown
    assert f"No node has {GPU}, pool=gpu. An autoscaled pool may be empty" in shown
    assert "This pod has: topology spread." in shown


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"status": {"allocatable": {"memory": "32GB"}}}, "write 32Gi"),
        ({"status": None}, "must list the node's resources"),
        ({"spec": {"taints": [{"key": "a"}]}}, "spec.taints[0]: needs a key, and an effect"),
        ({"spec": {"taints": [{"key": "a", "value": True, "effect": "NoSchedule"}]}}, "quote it"),
        ({"spec": []} | {"status": "ready"}, "must be a mapping"),
    ],
)
def test_a_node_that_can_not_be_judged_is_an_error_with_its_line(explain, change, complaint):
    result = explain(flyte_pod(), node("a") | change)
    assert result.exit_code == 2
    assert re.search(rf"\.json:\d+: .*{re.escape(complaint)}", result.stderr)


@pytest.mark.parametrize(
    ("target", "complaint"),
    [
        ("train-0", "write pod/train-0"),
        ("pod/", "not a valid name"),
        ("pod/a.yaml", "No such file"),
        ("pod/a", "kubeconfig"),
    ],
)
def test_a_target_that_can_not_be_used_says_why(target, complaint):
    result = podtailor("explain", target)
    assert result.exit_code == 2
    assert complaint in result.stderr


def test_offline_it_imports_neither_the_server_nor_the_cluster_client():
    script = (
        "import sys; from podtailor.cli.main import main; main(sys.argv[1:], standalone_mode=False);"
        "print(*{'kubernetes', 'fastapi', 'cryptography', 'orjson'} & sys.modules.keys())"
    )
    output = run(sys.executable, "-c", script, "explain", ROOT / "examples/problems/3-stale-gpu.yaml")
    assert output.splitlines()[-1] == "orjson"


def test_the_output_in_the_manual_is_what_the_commands_print(tmp_path, monkeypatch):
    manual = (ROOT / "docs/reference/explain.md").read_text()
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    for name, content in re.findall(r"```yaml\n# (\S+)\n(.*?)```", manual, re.DOTALL):
        (tmp_path / name).write_text(content)
    monkeypatch.chdir(tmp_path)
    sessions = re.findall(r"```console\n\$ podtailor (explain (?!pod/).*?)\n(.*?)```", manual, re.DOTALL)
    assert sessions
    for command, output in sessions:
        assert podtailor(*shlex.split(command)).stdout == output
        assert max(map(len, output.splitlines())) <= 80

    [record] = re.findall(r"```json\n(.*?)```", manual, re.DOTALL)
    pod = json.loads(podtailor("mutate", "pod.yaml", "--config", "policy.yaml", "-o", "json").stdout)
    assert json.loads(pod["metadata"]["annotations"]["podtailor.io/applied"]) == json.loads(record)


def test_a_share_or_a_claim_that_no_node_lists_rules_none_out_and_is_noted(explain):
    shared = flyte_pod(resources={"limits": {GPU: 1, "nvidia.com/gpumem": 4000}})
    shown = prose(explain(shared, node("a", **{GPU: 4}), node("b", **{GPU: 4, "nvidia.com/gpumem": 10})))
    assert "1 node could hold it: a 1 node could never hold it: b" in shown
    assert "may lack: nvidia.com/gpumem 4000" in shown

    dra = policy("p", accelerators={"dra": {"claimTemplate": "one"}})
    assert "may lack: claims 2" in prose(
        explain(flyte_pod({"accelerator": "dra", "gpu": "2"}), dra, node("a"))
    )
