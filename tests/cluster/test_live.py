"""`--live` as a whole, against a real API server."""

import json
from contextlib import contextmanager

import pytest

from podtailor.cluster import mirror
from podtailor.cluster.client import ApiError, Client
from podtailor.cluster.live import LiveConfiguration
from podtailor.cluster.resources import LIMIT_RANGES, POLICIES, TASK_PROFILES
from podtailor.cluster.snapshot import Snapshot
from podtailor.policy.catalog.budget import BUDGETS, Usage
from tests.cluster.harness import ENABLED, ObservedCatalog, pod_template, policy, pool_spec, running
from tests.policy.catalog.builders import limit_range, profile
from tests.support.objects import make_namespace, plain_pod, unique
from tests.support.server import Server
from tests.support.waiting import wait_until
from tools import crds

INVALID = {"rules": [{"name": "pool", "enforce": {"nodeSelecter": {"pool": "a"}}}]}


@contextmanager
def replica(client, shared_namespace=None):
    catalog = ObservedCatalog(shared_namespace)
    live = LiveConfiguration(client, catalog, shared_namespace)
    with running(*live.workers, *(watch.run for watch in live.watches)):
        wait_until(lambda: live.ready, "every watch to list")
        yield live, catalog


def lagging_replica(client, shared_namespace=None):
    """One whose watches have listed, and will never deliver another event."""
    with replica(client, shared_namespace) as stopped:
        return stopped


def ready_condition(api, name, namespace, reason):
    def condition():
        found = api.get("TailorPolicy" if namespace else "ClusterTailorPolicy", name, namespace)
        [ready] = found.get("status", {}).get("conditions", [{}])
        current = ready.get("observedGeneration") == found["metadata"]["generation"]
        return current and ready["reason"] == reason and ready

    return wait_until(condition, f"{name} to be {reason}")


def label(api, namespace, value):
    api.patch("Namespace", namespace, {"metadata": {"labels": {"podtailor.io/enabled": value}}})


def test_only_opted_in_and_shared_namespaces_are_cached(api, client):
    enabled, audited = make_namespace(api, ENABLED), make_namespace(api, {"podtailor.io/enabled": "audit"})
    shared, other = make_namespace(api), make_namespace(api, {"podtailor.io/enabled": "false"})
    everyone = other, shared, audited, enabled
    for namespace in everyone:
        api.create(pod_template("listed"), namespace)
    with replica(client, shared) as (_, catalog):
        assert [catalog.knows_namespace(namespace) for namespace in everyone] == [False, False, True, True]
        for namespace in everyone:
            api.create(pod_template("watched"), namespace)
        wait_until(lambda: "watched" in catalog.names(enabled), "the last event")
        assert [len(catalog.names(namespace)) for namespace in everyone] == [0, 2, 2, 2]
        assert catalog.held["Namespace", "", enabled] == ENABLED | {"kubernetes.io/metadata.name": enabled}


def test_opting_in_and_out_moves_the_cache_and_the_ready_condition(api, client, namespace, monkeypatch):
    monkeypatch.setattr(mirror, "LEASE_SECONDS", 1)
    with replica(client) as (_, catalog):
        api.create(policy("pool", pool_spec("a")), namespace)
        assert (
            "podtailor.io/enabled"
            in ready_condition(api, "pool", namespace, "NamespaceNotEnabled")["message"]
        )
        label(api, namespace, "true")
        wait_until(lambda: catalog.knows_namespace(namespace), "the namespace")
        assert catalog.names(namespace) == {"pool"}
        assert ready_condition(api, "pool", namespace, "Valid")["status"] == "True"
        label(api, namespace, None)
        ready_condition(api, "pool", namespace, "NamespaceNotEnabled")
        wait_until(lambda: not catalog.names(namespace), "its policies to be let go")


@pytest.mark.parametrize("kind", ["TailorPolicy", "ClusterTailorPolicy"])
def test_the_ready_condition_says_why_a_policy_is_invalid(api, client, kind):
    name, namespace = unique("pool"), make_namespace(api, ENABLED) if kind == "TailorPolicy" else None
    with replica(client):
        api.create(policy(name, INVALID, kind=kind), namespace)
        ready = ready_condition(api, name, namespace, "Invalid")
        assert ready["status"] == "False"
        assert "nodeSelecter" in ready["message"]
        api.patch(kind, name, {"spec": {"rules": []}}, namespace)
        assert ready_condition(api, name, namespace, "Valid")["observedGeneration"] == 2


def test_replicas_write_one_status_and_do_not_fight_over_another_opinion(api, client):
    namespace = make_namespace(api, ENABLED)
    with replica(client), replica(client):
        api.create(policy("pool"), namespace)
        theirs = {**ready_condition(api, "pool", namespace, "Valid"), "reason": "Invalid", "status": "False"}

        def let_both_catch_up():
            for _ in range(3):
                name = api.create(policy(unique("marker")), namespace)["metadata"]["name"]
                ready_condition(api, name, namespace, "Valid")

        let_both_catch_up()
        written = api.patch(
            "TailorPolicy", "pool", {"status": {"conditions": [theirs]}}, namespace, subresource="status"
        )
        let_both_catch_up()
        assert api.get("TailorPolicy", "pool", namespace) == written


@pytest.mark.parametrize("limit", [Usage(2, 2**20), Usage(200, 2_800)], ids=["objects", "bytes"])
def test_a_namespace_over_its_budget_fails_alone_until_it_fits(api, client, monkeypatch, limit):
    monkeypatch.setitem(BUDGETS, "TailorPolicy", limit)
    greedy, modest = make_namespace(api, ENABLED), make_namespace(api, ENABLED)
    kilobyte = {"templates": {"big": {"metadata": {"annotations": {"note": "x" * 1_000}}}}}
    with replica(client) as (_, catalog):
        for name in "abc":
            api.create(policy(name, kilobyte), greedy)
        api.create(policy("a", kilobyte), modest)
        assert "tailorpolicies" in str(wait_until(lambda: catalog.settings(greedy).faults, "the fault")[0])
        ready_condition(api, "c", greedy, "OverBudget")
        ready_condition(api, "a", modest, "Valid")
        assert catalog.names(greedy) == {"a", "b"}
        assert modest not in catalog.faults

        api.delete("TailorPolicy", "a", greedy)
        wait_until(lambda: catalog.faults[greedy] is None, "the fault to clear")
        assert catalog.names(greedy) == {"b", "c"}
        ready_condition(api, "c", greedy, "Valid")


@pytest.mark.parametrize("depth", [300, 2_000])
def test_an_absurdly_nested_policy_is_invalid_and_spoils_no_list(api, client, depth):
    namespace = make_namespace(api, ENABLED)
    body = json.dumps(policy("deep", {"templates": {"t": {"x": "HERE"}}}))
    body = body.replace('"HERE"', "[" * depth + '"]\\"["' + "]" * depth)
    path = api.path("TailorPolicy", namespace=namespace)
    api.http.post(path, content=body, headers={"content-type": "application/json"}).raise_for_status()
    api.create(policy("plain"), namespace)
    with replica(client) as (_, catalog):
        assert catalog.names(namespace) == {"deep", "plain"}
        wait_until(lambda: '"reason":"Invalid"' in api.http.get(f"{path}/deep").text, "its status")
    api.http.delete(f"{path}/deep").raise_for_status()


def test_a_live_read_finds_everything_that_the_watches_have_not_yet_shown(api, client):
    shared, fleet = make_namespace(api), unique("fleet")
    live, catalog = lagging_replica(client, shared)
    namespace = make_namespace(api, ENABLED)
    api.create(policy("pool"), namespace)
    api.create(pod_template("own"), namespace)
    api.create(pod_template("common"), shared)
    api.create(policy(fleet, kind="ClusterTailorPolicy"))

    live.read_missing(namespace, ["common"])
    assert catalog.names(namespace) == {"pool", "own"}
    assert catalog.names(shared) == {"common"}
    assert fleet in catalog.names("")
    assert catalog.history[-1] == ("put", "Namespace", "", namespace)


def test_a_pod_from_a_namespace_that_has_not_opted_in_still_gets_its_policies(api, client, namespace):
    api.create(policy("pool"), namespace)
    live, catalog = lagging_replica(client)
    live.read_missing(namespace, [])
    assert catalog.knows_namespace(namespace)
    assert catalog.names(namespace) == {"pool"}


@pytest.mark.parametrize("name", ["no-such-namespace", "../secrets", ""])
def test_a_namespace_that_does_not_exist_stays_unknown(client, name):
    live, catalog = lagging_replica(client)
    live.read_missing(name, [])
    assert not catalog.knows_namespace(name)


def test_a_shared_namespace_over_its_budget_makes_a_miss_retryable(api, client, monkeypatch):
    monkeypatch.setitem(BUDGETS, "PodTemplate", Usage(1, 2**20))
    shared, namespace = make_namespace(api), make_namespace(api, ENABLED)
    for name in "ab":
        api.create(pod_template(name), shared)
    live, _ = lagging_replica(client, shared)
    with pytest.raises(ApiError, match=f"{shared} is over"):
        live.read_missing(namespace, ["b"])


def test_a_replica_that_may_not_list_is_not_ready_and_reads_nothing(plane, tmp_path, caplog):
    client = Client.connect(plane.write_kubeconfig(tmp_path / "config", "not-a-token"))
    live = LiveConfiguration(client, ObservedCatalog(), None)
    with running(live.watches[0].run):
        wait_until(
            lambda: any("Unauthorized" in r.__dict__.get("cause", "") for r in caplog.records), "the log"
        )
    assert not live.ready
    with pytest.raises(ApiError, match="not yet read"):
        live.read_missing("default", [])


def test_the_last_good_state_serves_while_the_api_server_is_away_and_changes_flow_after(plane, api):
    namespace = make_namespace(api, ENABLED)
    api.create(policy("pool", pool_spec("a")), namespace)

    def review(namespace):
        request = {
            "uid": "1",
            "kind": {"group": "", "version": "v1", "kind": "Pod"},
            "resource": {"group": "", "version": "v1", "resource": "pods"},
            "operation": "CREATE",
            "namespace": namespace,
            "object": plain_pod(),
        }
        body = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request}
        return server.http.post("/mutate", json=body).json()["response"]

    def pool():
        return api.create(plain_pod(), namespace, dry_run=True)["spec"]["nodeSelector"]["pool"]

    with (
        Server(flags=["--live", f"--kubeconfig={plane.kubeconfig}"]) as server,
        server.registered(api, namespace),
    ):
        assert pool() == "a"
        before = review(namespace)
        plane.stop_api_server()
        try:
            wait_until(lambda: "a watch failed" in server.logs, "the watches to notice")
            assert server.http.get("/readyz").status_code == 200
            assert review(namespace)["patch"] == before["patch"]
            assert review("never-seen")["status"]["code"] == 429
        finally:
            plane.start_api_server()
        api.patch("TailorPolicy", "pool", {"spec": pool_spec("b")}, namespace)
        wait_until(lambda: pool() == "b", "the change to take effect")


def test_a_dangling_extends_shows_in_the_condition_and_the_count_until_it_is_mended(api, client):
    namespace, fleet = make_namespace(api, ENABLED), unique("fleet")
    base = policy(fleet, {"accelerators": {"a100": {}}}, kind="ClusterTailorPolicy")
    with replica(client) as (live, _):
        api.create(policy("big", {"accelerators": {"big": {"extends": "a100"}}}), namespace)
        changes = client.watch(POLICIES, namespace, {}, timeout=60)
        first = next(event["object"]["status"] for event in changes if "status" in event["object"])
        assert first["conditions"][0]["status"] == "False"  # never True, not even briefly
        assert "extends 'a100'" in ready_condition(api, "big", namespace, "Invalid")["message"]
        invalid = live.faults.counts["TailorPolicy"]

        api.create(base)
        ready_condition(api, "big", namespace, "Valid")
        assert live.faults.counts["TailorPolicy"] == invalid - 1
        api.delete("ClusterTailorPolicy", fleet)
        ready_condition(api, "big", namespace, "Invalid")


def test_limit_ranges_and_profiles_are_listed_and_then_followed(api, client):
    namespace, task = make_namespace(api, ENABLED), ("vision", "production", "flows-train", "8_64Gi")
    client.create(
        LIMIT_RANGES, limit_range({"type": "Pod", "max": {"cpu": 8}}, namespace=namespace), namespace
    )
    client.create(TASK_PROFILES, profile("b", namespace), namespace)
    with replica(client) as (_, catalog):
        assert catalog.settings(namespace).limit_ranges[0].max["cpu"].text == "8"
        assert catalog.settings(namespace).profile(*task).name == "b"
        assert {"LimitRange", "TaskProfile"} < {
            d.kind for d in Snapshot(client, namespace, None, False).documents
        }

        client.create(TASK_PROFILES, profile("a", namespace, requests={"memory": "0"}), namespace)
        client.delete(LIMIT_RANGES, "limits", namespace)
        wait_until(lambda: catalog.settings(namespace).profile(*task).problems, "the invalid profile")
        wait_until(lambda: not catalog.settings(namespace).limit_ranges, "the LimitRange to go")
        assert not catalog.settings(namespace).faults


def test_with_an_older_charts_rights_a_replica_is_ready_and_a_command_only_warns(
    plane, api, tmp_path, caplog
):
    name, namespace = unique("older"), make_namespace(api, ENABLED)
    resources = ["namespaces", "podtemplates", "tailorpolicies", "clustertailorpolicies"]
    rbac = {"apiVersion": "rbac.authorization.k8s.io/v1", "metadata": {"name": name}}
    api.create(
        rbac
        | {"kind": "ClusterRole", "rules": [{"apiGroups": ["*"], "resources": resources, "verbs": ["*"]}]}
    )
    binding = {"roleRef": {"kind": "ClusterRole", "name": name}, "subjects": [{"kind": "User", "name": name}]}
    api.create(rbac | {"kind": "ClusterRoleBinding"} | binding)
    kubeconfig = json.loads(plane.kubeconfig.read_text())
    kubeconfig["users"][0]["user"]["as"] = name
    (tmp_path / "config").write_text(json.dumps(kubeconfig))
    client = Client.connect(tmp_path / "config")

    with replica(client) as (live, catalog):
        assert catalog.knows_namespace(namespace)
        assert all(watch.last_contact for watch in live.watches)
    assert {r.kind for r in caplog.records if "going on without" in r.message} == {
        "LimitRange",
        "TaskProfile",
    }
    warnings = Snapshot(client, namespace, None, False).warnings
    assert [warning.partition(":")[0] for warning in warnings] == [
        "going on without LimitRanges",
        "going on without TaskProfiles",
    ]


def test_a_replica_is_ready_without_the_profiles_crd_and_takes_it_up_later(api, client):
    namespace, name = make_namespace(api, ENABLED), "taskprofiles.podtailor.io"
    api.delete("CustomResourceDefinition", name)
    wait_until(lambda: api.http.get(TASK_PROFILES.path()).status_code == 404, "the CRD to go")
    with replica(client) as (_, catalog):
        assert Snapshot(client, namespace, None, False).warnings == []
        api.create(crds.definition(TASK_PROFILES))
        path = TASK_PROFILES.path(namespace)
        wait_until(lambda: api.http.post(path, json=profile(namespace=namespace)).is_success, "the CRD")
        wait_until(lambda: catalog.profiles(namespace), "the profile")
