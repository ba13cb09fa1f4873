"""Verdicts on nodes, held against the real scheduler's."""

import random
import re
from collections import Counter

import pytest

from podtailor.kube.node_fit import Fit, Needs, Obstacle, ObstacleKind, usage, verdict_on
from tests.support.controlplane import ControlPlane
from tests.support.objects import make_namespace, make_node, plain_pod
from tests.support.tools import require
from tests.support.waiting import wait_until

GPU = "nvidia.com/gpu"
LABELS = {"pool": ["a", "b", "c"], "zone": ["x", "y"], "gen": ["3", "5", "10", "new"]}
EFFECTS = ["NoSchedule", "NoExecute", "PreferNoSchedule"]
TAINT_KEYS = ["dedicated", GPU, "node.kubernetes.io/disk-pressure"]
NODES, PODS = 12, 120

# In the order of the scheduler's filters. It reports only the first that a node fails.
FILTERS = {
    "were unschedulable": {ObstacleKind.CORDON},
    "untolerated taint": {ObstacleKind.TAINT, ObstacleKind.CONDITION},
    "node affinity/selector": {ObstacleKind.LABEL},
}


def a_node(name="n", labels=None, spec=None, **allocatable):
    return {
        "metadata": {"name": name, "labels": labels or {}},
        "spec": spec or {},
        "status": {"allocatable": {"cpu": "8", **allocatable}},
    }


def requiring(*terms):
    return {
        "nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": list(terms)}}
    }


def test_a_node_that_is_too_small_differs_from_one_that_is_full():
    needs = Needs(plain_pod(resources={"limits": {"cpu": "6"}}))
    assert needs.obstacles(a_node(cpu="4")) == [Obstacle(ObstacleKind.RESOURCE, "cpu", "6", "4")]
    assert needs.obstacles(a_node(), {"cpu": 2001}) == [Obstacle(ObstacleKind.FULL, "cpu", "6", "5999m")]
    assert needs.obstacles(a_node(), {"cpu": 2000}) == []


def test_a_cordon_counts_once_beside_the_taint_that_kubernetes_adds_for_it():
    taint = {"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"}
    obstacles = Needs(plain_pod()).obstacles(a_node(spec={"unschedulable": True, "taints": [taint]}))
    assert [obstacle.kind for obstacle in obstacles] == [ObstacleKind.CORDON]
    assert verdict_on(obstacles) is Fit.UNAVAILABLE


def test_of_several_affinity_terms_the_nearest_says_what_a_node_lacks():
    def term(**labels):
        return {"matchExpressions": [{"key": k, "operator": "In", "values": [v]} for k, v in labels.items()]}

    needs = Needs(plain_pod(affinity=requiring(term(pool="a", zone="x"), term(pool="b", zone="y"))))
    assert needs.obstacles(a_node(labels={"pool": "b"})) == [
        Obstacle(ObstacleKind.LABEL, "zone", "zone=y", None)
    ]


def test_finished_and_unbound_pods_take_no_room():
    pod = plain_pod(resources={"requests": {"cpu": "1"}}, nodeName="n")
    pods = [pod, pod | {"status": {"phase": "Succeeded"}}, plain_pod(resources={"requests": {"cpu": "1"}})]
    assert usage(pods) == {"n": {"cpu": 1000, "pods": 1000}}


def some(rng, make, most):
    return [make() for _ in range(rng.randint(0, most))]


def random_node(rng, api, name):
    taints = {
        key: {"key": key, "value": rng.choice(["", "yes"]), "effect": rng.choice(EFFECTS)}
        for key in TAINT_KEYS
        if rng.random() < 0.2
    }
    allocatable = {
        "cpu": rng.choice(["3900m", "8", "32"]),
        "memory": rng.choice(["8Gi", "16G", "128Gi"]),
        "pods": rng.choice(["2", "110", "110"]),
        **rng.choice([{}, {GPU: "1"}, {GPU: "8"}]),
    }
    labels = {key: rng.choice(values) for key, values in LABELS.items() if rng.random() < 0.8}
    make_node(api, name, labels=labels, taints=list(taints.values()), allocatable=allocatable)
    return api.patch("Node", name, {"spec": {"unschedulable": name.endswith("7")}})


def random_pod(rng):
    def container(**more):
        requests = {
            "cpu": rng.choice(["0", "100m", "2", "4"]),
            "memory": rng.choice(["0", "1Gi", "8Gi", "15Gi"]),
        }
        resources = {"requests": requests, "limits": rng.choice([{}, {}, {}, {GPU: "1"}, {GPU: "2"}])}
        return {"name": f"c{rng.getrandbits(40)}", "image": "task:1", "resources": resources, **more}

    def expression():
        key = rng.choice(list(LABELS))
        operator = rng.choice(["In", "In", "NotIn", "Exists", "DoesNotExist", *["Gt", "Lt"] * (key == "gen")])
        values = {"Gt": ["4"], "Lt": ["10"], "Exists": [], "DoesNotExist": []}
        return {"key": key, "operator": operator, "values": values.get(operator, rng.sample(LABELS[key], 2))}

    def term():
        not_named = {"key": "metadata.name", "operator": "NotIn", "values": [f"node-{rng.randrange(NODES)}"]}
        return {
            "matchExpressions": some(rng, expression, 2),
            "matchFields": [not_named] * (rng.random() < 0.2),
        }

    def toleration():
        how = rng.choice([{"operator": "Exists"}, {"value": "yes"}, {}])
        key = rng.choice([*TAINT_KEYS, "node.kubernetes.io/unschedulable", *[""] * ("operator" in how)])
        return {"key": key, "effect": rng.choice(["", "", *EFFECTS]), **how}

    terms = some(rng, term, 2)
    return plain_pod(
        containers=[container(), *some(rng, container, 1)],
        initContainers=some(rng, lambda: container(**rng.choice([{}, {"restartPolicy": "Always"}])), 2),
        nodeSelector={key: rng.choice(values) for key, values in LABELS.items() if rng.random() < 0.15},
        affinity=requiring(*terms) if terms else {},
        tolerations=some(rng, toleration, 3),
    )


def reasons_expected(obstacles_by_node):
    """How many nodes the scheduler should count under each reason."""
    reasons = Counter()
    for obstacles in obstacles_by_node.values():
        kinds = {obstacle.kind for obstacle in obstacles}
        if first := next((reason for reason, its in FILTERS.items() if kinds & its), None):
            reasons[first] += 1
        else:
            reasons.update("Too many pods" if o.key == "pods" else f"Insufficient {o.key}" for o in obstacles)
    return reasons


def reasons_given(message):
    reasons = Counter()
    for count, words in re.findall(
        r"(?:: |, )(\d+) ([^,]+?)(?=, |\. |\.$)", message.partition("preemption")[0]
    ):
        reasons[next((reason for reason in FILTERS if reason in words), words)] += int(count)
    return reasons


@pytest.fixture
def own_api():
    """Not the shared control plane, since the scheduler's counts take in every node."""
    require("etcd", "kube-apiserver", "kube-scheduler")
    with ControlPlane(scheduler=True) as plane:
        yield plane.api


def scheduled(api, namespace, pod):
    """The pod once the scheduler has bound it, or tried it on every node."""
    name = api.create(pod, namespace)["metadata"]["name"]

    def settled():
        now = api.get("Pod", name, namespace)
        message = next((c.get("message", "") for c in now["status"].get("conditions", [])), "")
        return now if now["spec"].get("nodeName") or message.startswith(f"0/{NODES} ") else None

    return wait_until(settled, "the scheduler's verdict")


def test_verdicts_and_reasons_agree_with_the_real_scheduler_on_generated_pods(own_api):
    api, rng = own_api, random.Random(5)
    namespace = make_namespace(api)
    nodes = [random_node(rng, api, f"node-{number}") for number in range(NODES)]
    # Node events arrive in order, so once the last node takes a pod the scheduler knows them all as they are.
    last = plain_pod(nodeSelector={"last": "yes"}, tolerations=[{"operator": "Exists"}])
    api.patch("Node", f"node-{NODES - 1}", {"metadata": {"labels": {"last": "yes"}}})
    api.create(last, namespace)
    wait_until(
        lambda: api.list("Pod", namespace)[0]["spec"].get("nodeName"), "the scheduler to know the nodes"
    )
    bound, seen = api.list("Pod", namespace), Counter()

    for _ in range(PODS):
        pod, used = random_pod(rng), usage(bound)
        found = {
            n["metadata"]["name"]: Needs(pod).obstacles(n, used.get(n["metadata"]["name"])) for n in nodes
        }
        result = scheduled(api, namespace, pod)
        if node := result["spec"].get("nodeName"):
            assert found[node] == [], pod
            bound.append(result)
        else:
            assert all(found.values()), pod
            assert reasons_given(result["status"]["conditions"][0]["message"]) == reasons_expected(found), pod
            api.delete("Pod", pod["metadata"]["name"], namespace)
            seen.update(obstacle.kind for obstacles in found.values() for obstacle in obstacles)

    assert set(seen) == set(ObstacleKind)
    assert 10 < len(bound) < PODS - 10


@pytest.mark.parametrize(("operator", "tolerated"), [("Lt", ["-1", "899"]), ("Gt", ["901", "1000"])])
def test_lt_and_gt_compare_the_taint_s_number_with_the_toleration_s(operator, tolerated):
    needs = Needs(plain_pod(tolerations=[{"key": "sla", "operator": operator, "value": "900"}]))

    def fits(value):
        return not needs.obstacles(
            a_node(spec={"taints": [{"key": "sla", "value": value, "effect": "NoSchedule"}]})
        )

    assert list(filter(fits, ["-1", "899", "900", "901", "1000", "0901", "high", ""])) == tolerated
