"""`--watch-failures` on a real API server: the note reaches the patch, the log and the metric."""

import asyncio
import json

import pytest

from podtailor.cluster.failures.watch import FailureWatch
from podtailor.policy.catalog.catalog import Catalog
from podtailor.server.answers import Route
from podtailor.server.calls import SMALL_BYTES, Call
from tests.server.reviews import admission_of, answer, logged, patched, review
from tests.support.attempts import OUT_OF_MEMORY, flyte1_pod, flyte2_pod
from tests.support.metrics import Scrape
from tests.support.objects import make_namespace
from tests.support.server import Server
from tests.support.waiting import wait_until

NOTE = "podtailor.io/failures"


@pytest.fixture(scope="module")
def server(control_plane):
    with Server(flags=["--watch-failures", f"--kubeconfig={control_plane.kubeconfig}"]) as running:
        yield running


def retries(server):
    return Scrape.of(server.metrics_url).value("podtailor_retries_total", cause="OutOfMemory")


@pytest.mark.parametrize(
    ("build", "route", "padding"),
    [(flyte1_pod, "/mutate", 0), (flyte2_pod, "/audit", 0), (flyte2_pod, "/mutate", SMALL_BYTES)],
    ids=["Flyte 1", "audited", "in a worker"],
)
def test_a_retry_gets_the_cause_of_the_pod_before_it(server, api, build, route, padding):
    namespace, retry = make_namespace(api), build(2)
    retry["spec"]["containers"][0]["args"] = ["x" * padding]
    name = api.create(build(1), namespace)["metadata"]["name"]
    api.patch("Pod", name, {"status": OUT_OF_MEMORY}, namespace, subresource="status")

    def note(**request):
        response = answer(server, review(retry, namespace=namespace, **request), route)
        return patched(retry, response)["metadata"]["annotations"].get(NOTE)

    def is_seen():  # The watch lists nothing, and may have started after the first change.
        api.patch("Pod", name, {"metadata": {"labels": {"touched": str(next(touches))}}}, namespace)
        return note(dryRun=True) == "OutOfMemory"

    before, touches = retries(server), iter(range(10_000))
    wait_until(is_seen, "the watch to see the failure")

    assert note(uid=namespace) == "OutOfMemory"
    assert logged(server, namespace)[0]["failures"] == ["OutOfMemory"]
    assert retries(server) == before + 1


def test_a_first_attempt_is_answered_while_a_retry_waits_and_the_retry_does_not_fail():
    admission, answered = admission_of(Catalog(), failures=FailureWatch(client=None)), []

    async def ask(pod):
        body = await admission.answer(Call(json.dumps(review(pod)).encode()), Route.MUTATE)
        answered.append((pod["metadata"]["name"], json.loads(body)["response"]))

    async def ask_all():
        await asyncio.gather(ask(flyte1_pod(2)), ask(flyte1_pod(1)), ask(flyte2_pod(1)))

    asyncio.run(ask_all())
    untouched = {"allowed": True, "uid": "u-1"}
    assert answered == [("run1-n0-0", untouched), ("run1-a0-0", untouched), ("run1-n0-1", untouched)]
