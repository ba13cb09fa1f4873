"""The order and the brakes of the loop that deletes held objects. tests/chart/test_hold.py has the whole."""

import threading

import pytest

from podtailor.cluster import held
from podtailor.cluster.client import ApiError, Client
from tests.support.jobs import batch_job
from tests.support.traffic import HELD, flyte_2_pod, operator_pod


class Rig:
    """A replacer on the real API server. In place of the webhook, it refuses the names in `refused`."""

    def __init__(self, plane, namespace, monkeypatch):
        self.api, self.namespace = plane.api, namespace
        self.refused, self.tried = set(), []
        self.before_delete = lambda: None
        client = Client.connect(plane.kubeconfig)
        delete = client.delete

        def reviewed_delete(resource, name, *rest):
            self.tried.append(name)
            self.before_delete()
            if name in self.refused:
                raise ApiError("the policy is invalid", 429)
            return delete(resource, name, *rest)

        monkeypatch.setattr(client, "delete", reviewed_delete)
        self.replacer = held.HeldReplacer(client)

    def hold(self, name, project="vision", *, build=flyte_2_pod, gates=(HELD,), **metadata):
        pod = build()
        pod["metadata"] |= {"name": name, **metadata}
        pod["metadata"]["labels"] |= {HELD: "true", "project": project}
        pod["spec"]["schedulingGates"] = [{"name": gate} for gate in gates]
        return self.api.create(pod, self.namespace)

    def one_round(self):
        """Return the names that it tried to delete."""
        self.tried.clear()
        self.replacer.run_round(threading.Event())
        return self.tried

    def names(self):
        return [pod["metadata"]["name"] for pod in self.api.list("Pod", self.namespace)]


@pytest.fixture
def rig(plane, namespace, monkeypatch):
    return Rig(plane, namespace, monkeypatch)


def test_a_refusal_ends_the_round_for_its_project_only_and_is_logged_once(rig, caplog):
    for name, project in {"a": "broken", "b": "broken", "c": "vision"}.items():
        rig.hold(name, project)
    rig.refused = {"a", "b"}

    assert rig.one_round() == ["a", "c"]
    assert rig.replacer.counts["Pod"] == 2
    assert rig.one_round() == ["b"]
    assert sum(message.startswith("can't replace") for message in caplog.messages) == 1

    rig.refused = set()
    assert rig.one_round() == ["a", "b"]
    assert set(rig.replacer.counts.values()) == {0}


def test_an_object_that_is_always_refused_does_not_block_those_behind_it(rig):
    for name in "abc":
        rig.hold(name)
    rig.refused = {"a"}

    assert [[*rig.one_round()] for _ in range(2)] == [["a"], ["b", "c", "a"]]
    assert rig.names() == ["a"]


def test_a_refused_job_is_tried_again_before_the_rest_of_a_long_backlog(rig, monkeypatch):
    monkeypatch.setattr(held, "DELETES_PER_ROUND", 2)
    for name in "abc":
        rig.hold(name)
    job = batch_job()
    job["metadata"] |= {"name": "job", "labels": {HELD: "true", "project": "vision"}}
    rig.api.create(job, rig.namespace)

    rig.refused = {"job"}
    assert rig.one_round() == ["job", "a", "b"]
    rig.refused = set()
    assert rig.one_round() == ["job", "c"]
    assert rig.api.list("Job", rig.namespace) == []


def test_a_pod_that_is_held_again_at_once_waits_before_it_is_replaced_again(rig, monkeypatch):
    monkeypatch.setattr(held, "REPEAT_WAITS", (0, 3_600))
    rounds = []

    for _ in range(3):
        rig.hold("again")
        rounds.append([*rig.one_round()])

    assert rounds == [["again"], ["again"], []]


def test_a_replacement_of_the_same_name_survives_a_late_delete(rig):
    def replace_first():
        rig.api.delete("Pod", "a", rig.namespace)
        rig.hold("a")

    rig.hold("a")
    rig.before_delete = replace_first

    assert rig.one_round() == ["a"]
    assert rig.names() == ["a"]


def test_what_flyte_would_not_make_again_is_counted_and_left_alone(rig):
    rig.hold("running", gates=())
    rig.hold("an-operators", build=operator_pod)
    rig.hold("stuck", finalizers=["flyte/flytek8s"])
    rig.api.delete("Pod", "stuck", rig.namespace)

    assert rig.one_round() == []
    assert rig.replacer.counts["Pod"] == 3
    rig.api.patch("Pod", "stuck", {"metadata": {"finalizers": None}}, rig.namespace)
