"""The order of status writes. What they write is tested on a real API server, in test_live.py."""

from podtailor.cluster.resources import POLICIES
from podtailor.cluster.status import VALID, PolicyVersion, StatusWriter
from tests.cluster.harness import running
from tests.support.waiting import wait_until


def test_namespaces_take_turns(monkeypatch):
    writer, order = StatusWriter(None), []
    monkeypatch.setattr(writer, "_write", lambda subject, _: order.append(subject.namespace))
    for uid, namespace in enumerate("aaaabb"):
        writer.report(PolicyVersion(POLICIES, namespace, "p", str(uid), 1, None), VALID, insist=False)

    with running(writer.run):
        wait_until(lambda: len(order) == 6, "every write")

    assert "".join(order) == "ababaa"
