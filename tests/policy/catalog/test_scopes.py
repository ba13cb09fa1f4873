"""`projects` and `domains`: what they select, what is cached for them, and labels that lie."""

import pickle

import pytest

from podtailor.engine.admit import admit
from podtailor.engine.decision import Outcome
from podtailor.policy.catalog import catalog as catalog_module
from podtailor.policy.catalog.budget import SELECTION_BUDGET
from tests.engine.builders import NAMESPACE, cluster_policy, policy, task_pod
from tests.policy.catalog.builders import catalog_of

CAP = {"guardrails": {"maxResources": {"cpu": 4}}}
VISION = {"project": "vision", "domain": "production"}


def decide(manifest, *objects):
    """Also checks that a worker process, which gets the settings pickled, would decide the same."""
    settings = catalog_of(*objects).settings_for(NAMESPACE, manifest)
    decision, copied = admit(manifest, settings), admit(manifest, pickle.loads(pickle.dumps(settings)))
    assert (copied.message, copied.pod) == (decision.message, decision.pod)
    return decision


@pytest.mark.parametrize("make", [policy, cluster_policy])
@pytest.mark.parametrize(
    ("scope", "labels", "is_selected"),
    [
        ({"projects": [], "domains": None}, {}, True),
        ({"projects": ["speech", "vis*"]}, VISION, True),
        ({"projects": ["*n"], "domains": ["prod*"]}, VISION, True),
        ({"domains": ["production"]}, {"domain": "production"}, True),
        ({"projects": ["vision"], "domains": ["staging"]}, VISION, False),
        ({"projects": ["vision"], "domains": ["*"]}, {"project": "vision"}, False),
        ({"projects": ["*"]}, {"domain": "production"}, False),
        ({"projects": ["Vision"]}, VISION, False),
    ],
)
def test_a_policy_applies_where_both_labels_match(make, scope, labels, is_selected):
    decision = decide(task_pod({"cpu": "8"}, labels=labels), make(CAP | scope))
    assert (decision.outcome is Outcome.DENIED) is is_selected


def test_a_cluster_policys_namespaces_must_match_too():
    scoped = cluster_policy(CAP | {"projects": ["vision"], "namespaces": ["other"]})
    assert decide(task_pod({"cpu": "8"}, labels=VISION), scoped).outcome is Outcome.PATCHED


@pytest.mark.parametrize("make", [policy, cluster_policy])
@pytest.mark.parametrize(
    ("scope", "stopped"),
    [({"projects": ["vision"]}, ["vision"]), ({"projects": "vision"}, []), ({}, ["vision", "speech"])],
)
def test_an_invalid_policy_holds_back_only_the_projects_that_it_can_be_seen_to_select(make, scope, stopped):
    catalog = catalog_of(make({"rules": "invalid"} | scope))
    assert [name for name in ("vision", "speech") if catalog.settings(NAMESPACE, name).faults] == stopped


def test_a_scope_does_not_change_the_order_of_policies():
    objects = policy({}, "b"), policy({"projects": ["vision"]}, "a"), cluster_policy({"domains": ["*"]}, "z")
    settings = catalog_of(*objects).settings(NAMESPACE, "vision", "production")
    assert [origin.name for origin in settings.origins] == ["z", "a", "b"]


def test_labels_that_select_the_same_policies_share_their_settings():
    catalog = catalog_of(policy({"projects": ["team-*"]}, "teams"), policy({}, "all"))
    distinct = {
        catalog.settings(NAMESPACE, f"{kind}-{n}", str(n)) for n in range(50) for kind in ("team", "x")
    }
    assert sorted(len(settings.policies) for settings in distinct) == [1, 2]


@pytest.mark.parametrize("bound", [("MAX_CACHED_SETTINGS", 8), ("SHARED_BYTES", 3_000)])
def test_the_cache_is_bounded_however_many_sets_of_policies_are_selected(monkeypatch, bound):
    monkeypatch.setattr(catalog_module, *bound)
    monkeypatch.setattr(catalog_module, "SMALL_BYTES", 0)
    catalog = catalog_of(*(policy({"projects": ["?" * bit + "1*"]}, f"p{bit}") for bit in range(6)))
    first = catalog.settings(NAMESPACE, "000000")
    for number in range(64):
        assert len(catalog.settings(NAMESPACE, f"{number:06b}").policies) == number.bit_count()
    assert catalog.settings(NAMESPACE, "000000") is not first


def test_only_the_policies_that_select_a_pod_count_toward_its_budget():
    count = SELECTION_BUDGET.objects + 1
    crowd = [policy({"projects": [f"team-{n}", "crowded"]}, f"p{n}") for n in range(count)]
    catalog = catalog_of(*crowd)
    assert not catalog.settings(NAMESPACE, "team-7").faults
    assert "narrow them with `projects`" in str(catalog.settings(NAMESPACE, "crowded").faults[0])
    for obj in crowd:
        catalog.put(obj, pinned=True)
    assert not catalog.settings(NAMESPACE, "crowded").faults  # Files have no budget.


def test_each_set_of_policies_can_be_listed_with_an_example():
    scopes = {"a": {"projects": ["vision-?*"]}, "b": {"domains": ["[op]rod"]}, "c": {"projects": ["speech"]}}
    catalog = catalog_of(*(policy(scope, name) for name, scope in scopes.items()))
    found = ["".join(p.name for p in settings.policies) for *_, settings in catalog.scopes(NAMESPACE)]
    assert sorted(found) == ["", "a", "ab", "b", "bc", "c"]
    assert [each.name for each in catalog.left_out(NAMESPACE, "speech", None)] == ["a", "b"]


def env(project="vision", domain="production"):
    names = {"PROJECT": project, "DOMAIN": domain}
    return {
        "env": [{"name": f"FLYTE_INTERNAL_EXECUTION_{key}", "value": value} for key, value in names.items()]
    }


def ray_job(group=None, **pod):
    template = task_pod(**{"labels": VISION, "job": env()} | pod)
    worker = {"groupName": "gpus", "template": {key: template[key] for key in ("metadata", "spec")}}
    metadata = {"name": "job", "labels": {"execution-id": "run1", "node-id": "n0", **VISION}}
    spec = {"rayClusterSpec": {"workerGroupSpecs": [worker | (group or {})]}}
    return {"apiVersion": "ray.io/v1", "kind": "RayJob", "metadata": metadata, "spec": spec}


def spark_job(**driver):
    kind = {"apiVersion": "sparkoperator.k8s.io/v1beta2", "kind": "SparkApplication"}
    return ray_job() | kind | {"spec": {"driver": {"cores": 1, **driver}}}


PRODUCTION = CAP | {"projects": ["vision", "vision-2"], "domains": ["production"]}


@pytest.mark.parametrize(
    "manifest",
    [
        task_pod(labels=VISION | {"project": "x"}, job=env()),
        task_pod(labels={"project": "x", "domain": "y"}, job=env()),
        task_pod(job=env()),
        task_pod(labels=VISION, job=env("speech")),
        task_pod(labels={"project": "x"}, job={"env": env()["env"] + env("x", "y")["env"]}),
        task_pod(labels=VISION, spec={"initContainers": [{"name": "i", "image": "i", **env(domain="dev")}]}),
        ray_job(labels=VISION | {"project": "x"}),
        ray_job({"labels": {"domain": "dev"}}),
        ray_job(job=env("x")),
        spark_job(labels={"project": "x"}),
        spark_job(**env("x")),
    ],
)
def test_an_object_is_denied_if_anything_in_it_would_select_other_policies(manifest):
    decision = decide(manifest, policy(PRODUCTION))
    assert decision.outcome is Outcome.DENIED
    assert "other policies select" in decision.message


@pytest.mark.parametrize(
    ("manifest", "spec"),
    [
        (task_pod(labels=VISION, job=env()), PRODUCTION),
        (ray_job(), PRODUCTION),
        (task_pod(labels=VISION, job=env("vision-2")), PRODUCTION),
        (task_pod(labels={"project": "x"}, job=env("y")), PRODUCTION),
        (task_pod(labels={"project": "x"}, job=env()), CAP),
        (task_pod(labels={"project": "x"}, job=env()), PRODUCTION | {"mode": "Audit"}),
        (task_pod(labels={"project": "x"}, job=env()), PRODUCTION | {"namespaces": ["other"]}),
    ],
)
def test_labels_may_differ_where_that_changes_no_policy_in_force(manifest, spec):
    assert not decide(manifest, cluster_policy(spec)).problems
