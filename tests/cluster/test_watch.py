"""The client and the watch loop, against a real API server."""

import logging

import pytest

from podtailor.cluster import client as client_module
from podtailor.cluster import watch as watch_module
from podtailor.cluster.client import ApiError, Client
from podtailor.cluster.connection import transport
from podtailor.cluster.resources import POD_TEMPLATES
from podtailor.cluster.watch import Watch
from tests.cluster.harness import Relay, pod_template, running
from tests.support.process import free_port
from tests.support.proxy import Proxy
from tests.support.waiting import wait_until


class Names:
    def __init__(self):
        self.held, self.lists = set(), 0

    def replace(self, resource, listing):
        self.held = {obj["metadata"]["name"] for obj in listing.items}
        self.lists += 1

    def update(self, resource, obj, *, deleted):
        (self.held.discard if deleted else self.held.add)(obj["metadata"]["name"])


def test_objects_are_created_read_and_patched_as_raw_json(client, namespace):
    client.create(POD_TEMPLATES, pod_template("dry"), namespace, dry_run=True)
    client.create(POD_TEMPLATES, pod_template("real", nodeSelector={"a": "1", "b": "2"}), namespace)
    client.patch(POD_TEMPLATES, "real", {"template": {"spec": {"nodeSelector": {"a": None}}}}, namespace)
    assert client.get(POD_TEMPLATES, "real", namespace)["template"]["spec"]["nodeSelector"] == {"b": "2"}
    with pytest.raises(ApiError, match='"dry" not found') as raised:
        client.get(POD_TEMPLATES, "dry", namespace)
    assert raised.value.status == 404


def test_a_server_that_is_away_is_the_same_error_without_a_status(plane, tmp_path):
    kubeconfig = plane.write_kubeconfig(tmp_path / "config", "t", server=f"https://127.0.0.1:{free_port()}")
    with pytest.raises(ApiError, match="refused") as raised:
        Client.connect(kubeconfig).list(POD_TEMPLATES)
    assert raised.value.status is None


def test_a_list_is_paged_and_its_pages_shrink_for_large_objects(api, client, namespace, monkeypatch):
    monkeypatch.setattr(client_module, "PAGE_ITEMS", 16)
    monkeypatch.setattr(client_module, "PAGE_BYTES", 20_000)
    sizes = []
    decode = client_module.decode
    monkeypatch.setattr(client_module, "decode", lambda body: sizes.append(len(body)) or decode(body))
    names = [f"t{number:02}" for number in range(20)]
    for name in names:
        api.create(pod_template(name, schedulerName="s" * (5_000 if name < "t08" else 1)), namespace)

    items = list(client.list(POD_TEMPLATES, namespace).items)
    assert [(item["kind"], item["metadata"]["name"]) for item in items] == [("PodTemplate", n) for n in names]
    assert max(sizes) < 20_000


def test_a_watch_that_ends_normally_resumes_without_a_new_list(api, client, namespace, monkeypatch):
    monkeypatch.setattr(watch_module, "WATCH_SECONDS", 1)
    names = Names()
    watch = Watch(client, POD_TEMPLATES, names, namespace=namespace)
    with running(watch.run):
        listed_at = wait_until(lambda: watch.last_contact, "the list")
        wait_until(lambda: watch.last_contact > listed_at + 1, "a quiet watch to count as contact")
        api.create(pod_template("later"), namespace)
        wait_until(lambda: names.held == {"later"}, "the event")
    assert names.lists == 1


def test_a_silent_connection_is_given_up(plane, api, namespace, tmp_path, monkeypatch):
    monkeypatch.setattr(watch_module, "SILENCE_SECONDS", 2)
    token = api.http.headers["authorization"].split()[1]
    names = Names()
    with Relay(plane.port) as relay:
        client = Client.connect(plane.write_kubeconfig(tmp_path / "config", token, server=relay.url))
        watch = Watch(client, POD_TEMPLATES, names, namespace=namespace)
        with running(watch.run):
            watch.listed.wait()
            api.create(pod_template("before"), namespace)
            wait_until(lambda: names.held == {"before"}, "the first event")
            relay.silence_open_connections()
            api.create(pod_template("during"), namespace)
            wait_until(lambda: "during" in names.held, "the watch to recover")
    assert names.lists > 1


@pytest.mark.parametrize("is_pooled", [False, True], ids=["in mid-watch", "before the watch starts"])
def test_a_connection_that_loses_every_packet_is_given_up_with_no_read_time_out(
    plane, api, namespace, tmp_path, monkeypatch, is_pooled
):
    monkeypatch.setattr(watch_module, "SILENCE_SECONDS", 3600)
    quick = dict.fromkeys(transport.KEEP_ALIVE, 1) | {"TCP_USER_TIMEOUT": 2_000}
    monkeypatch.setattr(transport, "KEEP_ALIVE", quick)
    token = api.http.headers["authorization"].split()[1]

    with Proxy(("127.0.0.1", free_port()), lambda: [("127.0.0.1", plane.port)]) as link:

        class Stranded(Names):
            def replace(self, resource, listing):
                super().replace(resource, listing)
                if self.lists == 1:
                    if is_pooled:
                        link.silence_connections()
                    api.create(pod_template("first"), namespace)

            def update(self, resource, obj, *, deleted):
                link.silence_connections()

        names, url = Stranded(), "https://{}:{}".format(*link.address)
        client = Client.connect(plane.write_kubeconfig(tmp_path / "config", token, server=url))
        with running(Watch(client, POD_TEMPLATES, names, namespace=namespace).run):
            wait_until(lambda: names.held == {"first"}, "a new list")


def test_an_expired_watch_lists_again(plane, api, client, namespace, caplog):
    caplog.set_level(logging.INFO)
    api.create(pod_template("old"), namespace)

    class LeftBehind(Names):
        def replace(self, resource, listing):
            super().replace(resource, listing)
            if self.lists == 1:  # Before the watch starts, the history that it needs is lost.
                api.delete("PodTemplate", "old", namespace)
                api.create(pod_template("new"), namespace)
                plane.compact()
                plane.restart_api_server()

    names = LeftBehind()
    with running(Watch(client, POD_TEMPLATES, names, namespace=namespace).run):
        wait_until(lambda: names.held == {"new"}, "a new list")
    assert "a watch expired; listing again" in caplog.messages
