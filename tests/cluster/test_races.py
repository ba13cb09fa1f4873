"""Real lists and events, handed to the mirror in the worst order."""

import pytest

from podtailor.cluster import mirror as mirror_module
from podtailor.cluster import object_cache
from podtailor.cluster.client import Listing, version_of
from podtailor.cluster.conditions import ReadyConditions
from podtailor.cluster.mirror import Mirror
from podtailor.cluster.resources import NAMESPACES, POD_TEMPLATES, POLICIES
from podtailor.cluster.status import StatusWriter
from podtailor.engine.admit import admit
from tests.cluster.harness import ENABLED, ObservedCatalog, policy, pool_spec
from tests.engine.builders import task_pod
from tests.support.objects import make_namespace


class Scene:
    """One namespace that has opted in, with the policy `first`. The mirror has seen only its label."""

    def __init__(self, api, client):
        self.api, self.client = api, client
        self.catalog = ObservedCatalog()
        self.mirror = Mirror(self.catalog, ReadyConditions(self.catalog, StatusWriter(client)), None)
        self.namespace = make_namespace(api, ENABLED)
        api.create(policy("first", pool_spec("a")), self.namespace)
        self.mirror.update(NAMESPACES, api.get("Namespace", self.namespace), deleted=False)

    def listing(self, resource=POLICIES):
        listing = self.client.list(resource, self.namespace)
        return Listing(listing.version, iter(list(listing.items)))

    def take(self, listing, resource=POLICIES):
        self.mirror.refill(self.mirror.cache(resource, self.namespace), listing)

    def load(self):
        for resource in (POD_TEMPLATES, POLICIES):
            self.take(self.listing(resource), resource)

    def edit(self, pool):
        return self.api.patch("TailorPolicy", "first", {"spec": pool_spec(pool)}, self.namespace)

    def delete(self):
        """Returns the object of the DELETED event."""
        query = {"resourceVersion": self.listing().version}
        self.api.delete("TailorPolicy", "first", self.namespace)
        return next(self.client.watch(POLICIES, self.namespace, query, timeout=60))["object"]

    def pool(self):
        decision = admit(task_pod(), self.catalog.settings(self.namespace))
        return decision.pod["spec"]["nodeSelector"]["pool"]

    def known(self):
        return self.catalog.knows_namespace(self.namespace)


@pytest.fixture
def scene(api, client):
    return Scene(api, client)


def test_a_namespace_is_unknown_until_its_policies_are_in(scene):
    assert not scene.known()
    scene.take(scene.listing(POD_TEMPLATES), POD_TEMPLATES)
    assert not scene.known()
    scene.take(scene.listing())
    assert [kind for _, kind, *_ in scene.catalog.history] == ["TailorPolicy", "Namespace"]


def test_a_first_list_that_an_event_overtakes_does_not_count(scene):
    scene.take(scene.listing(POD_TEMPLATES), POD_TEMPLATES)
    slow = scene.listing()
    scene.mirror.update(POLICIES, scene.api.create(policy("second"), scene.namespace), deleted=False)
    scene.take(slow)
    assert not scene.known()
    assert scene.mirror.stale_namespaces() == [scene.namespace]
    scene.take(scene.listing())
    assert scene.known()
    assert scene.catalog.names(scene.namespace) == {"first", "second"}


def test_a_slow_read_does_not_overwrite_a_newer_event(scene):
    scene.load()
    slow = scene.listing()
    scene.mirror.update(POLICIES, scene.edit("b"), deleted=False)
    scene.take(slow)
    assert scene.pool() == "b"


def test_a_slow_read_does_not_bring_back_a_deleted_policy(scene):
    scene.load()
    slow = scene.listing()
    scene.mirror.update(POLICIES, scene.delete(), deleted=True)
    scene.take(slow)
    assert scene.catalog.names(scene.namespace) == set()


def test_a_late_event_does_not_undo_a_newer_read(scene):
    late = scene.edit("b")
    scene.edit("c")
    scene.load()
    scene.mirror.update(POLICIES, late, deleted=False)
    assert scene.pool() == "c"


def test_a_slow_read_does_not_bring_back_old_labels(scene):
    scene.load()
    slow = scene.api.get("Namespace", scene.namespace)
    newer = scene.api.patch("Namespace", scene.namespace, {"metadata": {"labels": {"team": "vision"}}})
    scene.mirror.update(NAMESPACES, newer, deleted=False)
    scene.mirror.set_namespace(scene.namespace, slow, version_of(slow))
    assert scene.catalog.held["Namespace", "", scene.namespace]["team"] == "vision"


def test_a_relist_adds_before_it_removes_and_leaves_the_unchanged_alone(scene):
    scene.api.create(policy("same"), scene.namespace)
    scene.load()
    scene.delete()
    scene.api.create(policy("renamed"), scene.namespace)
    scene.catalog.history.clear()
    scene.mirror.replace(POLICIES, scene.client.list(POLICIES))
    assert [(verb, name) for verb, *_, name in scene.catalog.history] == [
        ("put", "renamed"),
        ("discard", "first"),
    ]


def test_a_namespace_that_opts_in_during_a_relist_keeps_its_policies(api, client):
    catalog = ObservedCatalog()
    mirror = Mirror(catalog, ReadyConditions(catalog, StatusWriter(client)), None)
    namespace = make_namespace(api, ENABLED)
    api.create(policy("first"), namespace)
    listing = client.list(POLICIES)

    def pages():
        yield from listing.items
        mirror.update(NAMESPACES, api.get("Namespace", namespace), deleted=False)
        mirror.refill(mirror.cache(POLICIES, namespace), client.list(POLICIES, namespace))

    mirror.replace(POLICIES, Listing(listing.version, pages()))
    assert catalog.names(namespace) == {"first"}


def test_a_relist_wins_when_etcd_has_gone_back_in_time(scene):
    scene.load()
    backup = scene.listing()
    scene.mirror.update(POLICIES, scene.edit("b"), deleted=False)
    scene.mirror.replace(POLICIES, backup)
    assert scene.pool() == "a"


def test_a_namespace_that_opts_out_leaves_before_its_policies(scene, monkeypatch):
    monkeypatch.setattr(mirror_module, "LEASE_SECONDS", -1)
    scene.load()
    unlabelled = {"metadata": {"labels": dict.fromkeys(ENABLED)}}
    scene.mirror.update(NAMESPACES, scene.api.patch("Namespace", scene.namespace, unlabelled), deleted=True)
    assert not scene.known()
    assert scene.catalog.names(scene.namespace) == {"first"}
    scene.mirror.end_leases()
    assert scene.catalog.held == {}


def test_a_heavy_namespaces_events_are_skipped_until_a_list_has_caught_up(scene, monkeypatch):
    scene.load()
    with monkeypatch.context() as heavy:
        heavy.setattr(object_cache.ObjectCache, "is_heavy", True)
        scene.mirror.update(POLICIES, scene.edit("b"), deleted=False)
    slow = scene.listing()
    scene.mirror.update(POLICIES, scene.edit("c"), deleted=False)
    assert (scene.pool(), scene.known()) == ("a", True)

    scene.take(slow)
    assert (scene.pool(), scene.mirror.stale_namespaces()) == ("b", [scene.namespace])
    scene.take(scene.listing())
    assert (scene.pool(), scene.mirror.stale_namespaces()) == ("c", [])
    scene.mirror.update(POLICIES, scene.edit("d"), deleted=False)
    assert scene.pool() == "d"


def test_a_slow_check_holds_up_no_other_namespace_and_makes_its_own_heavy(scene, api, monkeypatch):
    scene.load()
    other, check, used = make_namespace(api, ENABLED), object_cache.check, [0]

    def slow_check(obj):
        scene.mirror.update(NAMESPACES, api.get("Namespace", other), deleted=False)  # needs the lock
        used[0] += 3_600
        return check(obj)

    monkeypatch.setattr(object_cache, "check", slow_check)
    monkeypatch.setattr(object_cache.time, "thread_time", lambda: used[0])
    scene.mirror.update(POLICIES, scene.edit("b"), deleted=False)
    assert [scene.mirror.cache(POLICIES, name).is_heavy for name in (scene.namespace, other)] == [True, False]
