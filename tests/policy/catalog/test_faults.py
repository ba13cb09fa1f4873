"""Whatever in the configuration makes podtailor refuse a pod is found without a pod."""

import pytest

from podtailor.engine.admit import admit
from podtailor.engine.decision import Outcome
from podtailor.policy.catalog.budget import BUDGETS, Usage
from podtailor.policy.catalog.catalog import Catalog
from podtailor.policy.catalog.fault import Stops, count_by_kind
from podtailor.policy.catalog.faults import FaultTracker, faults_in, find_faults
from tests.engine.builders import NAMESPACE, cluster_policy, pod_template, policy, task_pod
from tests.policy.catalog.builders import catalog_of, namespace_object

A100 = {"accelerators": {"a100": {"fragment": {"nodeSelector": {"model": "a100"}}}}}
BIG = {"accelerators": {"big": {"extends": "a100"}}}
COUNTING = "rules: [{name: r, defaults: {containers: [{name: a, resources: {limits: {x.io/npu: 1}}}]}}]"
SETS_TEAM = "rules: [{name: r, defaults: {metadata: {labels: {team: a}}}}]"
READS_TEAM = "{substitute: true, templates: {t: {metadata: {annotations: {a: '${pod.labels.team}'}}}}}"
ASKS_BIG = {"accelerator": "big"}

# The objects, what a pod must ask for to be refused, and the object to blame.
CASES = {
    "invalid": ([policy({"rule": []})], {}, "local"),
    "a typo in extends": ([cluster_policy(BIG)], ASKS_BIG, "fleet"),
    "a loop": ([policy({"accelerators": {"big": {"extends": "big"}}})], ASKS_BIG, "local"),
    "extends, from another namespace": (
        [cluster_policy(A100 | {"namespaces": ["other"]}, "a"), cluster_policy(BIG)],
        ASKS_BIG,
        "fleet",
    ),
    "extends, from another domain": (
        [cluster_policy(A100 | {"domains": ["production"]}), policy(BIG | {"projects": ["vis*"]})],
        ASKS_BIG,
        "local",
    ),
    "extends, from an audit": ([cluster_policy(A100 | {"mode": "Audit"}), policy(BIG)], ASKS_BIG, "local"),
    "two ways to ask for a device": (
        [policy({"accelerators": {"big": {"resource": "a.io/gpu", "claimTemplate": "gpu"}}})],
        ASKS_BIG,
        "local",
    ),
    "a rule's GPU count": (
        [policy(COUNTING), cluster_policy({"gpu": {"resource": "x.io/npu"}})],
        {},
        "local",
    ),
    "a label that a rule sets": ([cluster_policy(SETS_TEAM), policy(READS_TEAM)], {"template": "t"}, "local"),
    "a native template": ([pod_template("t", {"spec": {"hostIPC": "no"}})], {"template": "t"}, "t"),
    "a shared template": ([pod_template("t", {"spec": {"hostIPC": "no"}}, "shared")], {"template": "t"}, "t"),
    "too many policies": ([policy({}, f"p{number:03}") for number in range(201)], {}, "p200"),
}


@pytest.mark.parametrize("has_namespaces", [True, False], ids=["live", "files"])
@pytest.mark.parametrize("case", CASES)
def test_each_cause_of_a_429_is_found(case, has_namespaces):
    objects, ask, blamed = CASES[case]
    catalog = catalog_of(*objects, *[namespace_object()] * has_namespaces, shared_namespace="shared")
    pod = task_pod(ask, labels={"project": "vision", "domain": "staging"})
    settings = catalog.settings_for(NAMESPACE, pod)
    assert admit(pod, settings).outcome is Outcome.FAILED

    [fault] = find_faults(catalog)
    assert (fault.name, fault.stops) == (blamed, Stops.SOME if ask else Stops.ALL)
    assert faults_in(settings) == [fault._replace(where="")]
    assert sum(count_by_kind([fault]).values()) == 1


@pytest.mark.parametrize(
    "objects",
    [
        [cluster_policy(A100), policy(BIG)],
        [
            cluster_policy(A100 | {"namespaceSelector": {"matchLabels": {"gpus": "yes"}}}, "a"),
            cluster_policy(BIG),
        ],
        [cluster_policy(A100 | {"projects": ["vis*"]}), policy(BIG | {"projects": ["vision"]})],
        [cluster_policy(A100), policy(BIG | {"mode": "Audit"})],
        [policy(COUNTING), cluster_policy({"gpu": {"resource": "x.io/npu"}, "mode": "Audit"})],
    ],
)
def test_policies_that_refuse_no_pod_have_no_fault(objects):
    assert find_faults(catalog_of(*objects, namespace_object(gpus="yes"))) == []


def test_a_typo_is_found_before_any_namespace_is_selected_and_in_an_audit():
    unused = cluster_policy(BIG | {"namespaces": ["none"]})
    faults = find_faults(catalog_of(unused, policy(BIG | {"mode": "Audit"}), namespace_object()))
    assert [(fault.name, fault.stops) for fault in faults] == [("fleet", Stops.SOME), ("local", Stops.NONE)]


def test_a_cluster_policys_fault_says_where_it_arises():
    objects = cluster_policy(A100 | {"namespaces": [NAMESPACE]}, "a"), cluster_policy(BIG)
    [fault] = find_faults(catalog_of(*objects, namespace_object(), namespace_object("other")))
    assert str(fault).startswith("ClusterTailorPolicy fleet: spec.accelerators.big: extends")
    assert str(fault).endswith("(in namespace other)")


@pytest.mark.parametrize("budget", [Usage(1, 2**20, 100), Usage(9, 200, 100), Usage(9, 2**20, 9)])
def test_objects_that_were_listed_from_a_cluster_count_toward_its_budget(monkeypatch, budget):
    monkeypatch.setitem(BUDGETS, "TailorPolicy", budget)
    catalog = Catalog()
    catalog.put_listed(policy({"projects": ["*abc*"]}, name) for name in "ab")
    assert [fault.reason for fault in find_faults(catalog, [NAMESPACE])] == ["OverBudget"]


def test_the_tracker_follows_each_change():
    catalog = catalog_of(cluster_policy(A100), policy(BIG), namespace_object())
    tracker = FaultTracker(catalog)

    def invalid():
        while tracker.advance():
            pass
        return tracker.counts["TailorPolicy"]

    assert invalid() == 0
    catalog.discard("ClusterTailorPolicy", "", "fleet")
    assert invalid() == 1
    catalog.discard("TailorPolicy", NAMESPACE, "local")
    assert invalid() == 0
