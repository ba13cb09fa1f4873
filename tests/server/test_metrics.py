"""The metrics of a real server. Those that need a cluster are in tests/chart/test_monitoring.py."""

import pytest
from cryptography import x509

from tests.engine.builders import NAMESPACE, both, policy, task_pod
from tests.support.jobs import pytorch_job
from tests.support.metrics import Scrape
from tests.support.server import Server

LATENCY = "podtailor_decision_duration_seconds"
POOL = {"rules": [{"name": "pool", "enforce": {"nodeSelector": {"pool": "a"}}}]}


@pytest.fixture(scope="module")
def server():
    capped = policy({"guardrails": {"maxResources": {"cpu": "8"}}})
    dangling = policy({"accelerators": {"big": {"extends": "a1OO"}}}, namespace="typo")
    with Server([capped, policy({"mode": "Audit", **POOL}, namespace="trial"), dangling]) as running:
        yield running


def send(server, pod, route="/mutate", namespace=NAMESPACE, operation="CREATE"):
    kind = {
        "group": pod.get("apiVersion", "").rpartition("/")[0],
        "version": "v1",
        "kind": pod.get("kind", "Pod"),
    }
    request = {"uid": "u", "kind": kind, "operation": operation, "namespace": namespace, "object": pod}
    review = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request}
    server.http.post(route, json=review).raise_for_status()


def counters(server):
    """Each by its short name and its labels' values, in the order of the labels' names."""
    return {
        (name.removeprefix("podtailor_").removesuffix("_total"), *map(labels.get, sorted(labels))): value
        for name, labels, value, *_ in Scrape.of(server.metrics_url).samples
        if name.startswith("podtailor_") and name.endswith("_total")
    }


def decision(outcome, reason="none", route="mutate"):
    return "decisions", outcome, reason, route


BARE_GPU = task_pod(job={"resources": both(gpu="1")})
COUNTED = {
    "unchanged": ({"pod": task_pod()}, [decision("allowed")]),
    "resized": ({"pod": task_pod({"cpu": "2"})}, [decision("patched")]),
    "repaired": (
        {"pod": BARE_GPU},
        [decision("patched"), ("repairs", "resource_name"), ("repairs", "gpu_toleration")],
    ),
    "a misspelt annotation": ({"pod": task_pod({"cpus": "2"})}, [decision("denied", "annotation")]),
    "a missing template": ({"pod": task_pod({"template": "huge"})}, [decision("denied", "template")]),
    "over a cap": ({"pod": task_pod({"cpu": "9"})}, [decision("denied", "guardrail")]),
    "an audited policy": (
        {"pod": task_pod(), "namespace": "trial"},
        [decision("allowed"), ("audit_findings", "change")],
    ),
    "an audited repair is not a repair": (
        {"pod": BARE_GPU, "route": "/audit"},
        [decision("allowed", route="audit"), ("audit_findings", "change")],
    ),
    "an audited denial is not a denial": (
        {"pod": task_pod({"cpu": "9"}), "route": "/audit"},
        [decision("allowed", route="audit"), ("audit_findings", "deny")],
    ),
    "a job counts once, and once for each role": (
        {"pod": pytorch_job({"roles": {"worker": {"cpu": "9"}}})},
        [
            decision("denied", "guardrail"),
            ("job_roles", "PyTorchJob", "allowed", "master"),
            ("job_roles", "PyTorchJob", "denied", "worker"),
        ],
    ),
    "an update is no decision": ({"pod": BARE_GPU, "operation": "UPDATE"}, []),
}


@pytest.mark.parametrize(("review", "expected"), COUNTED.values(), ids=COUNTED)
def test_a_review_adds_one_to_exactly_these_counters_which_were_there_before(server, review, expected):
    before = counters(server)

    send(server, **review)

    added = {key: value - before[key] for key, value in counters(server).items() if value != before[key]}
    assert added == dict.fromkeys(expected, 1)


def test_the_histogram_holds_every_decision_and_its_sum_agrees_with_its_buckets(server):
    send(server, BARE_GPU)

    scrape = Scrape.of(server.metrics_url)
    decided = sum(value for _, value in scrape.series("podtailor_decisions_total"))
    bounds, totals = zip(*((float(at["le"]), n) for at, n in scrape.series(f"{LATENCY}_bucket")), strict=True)
    counts = [total - below for total, below in zip(totals, (0, *totals), strict=False)]
    least = sum(count * bound for count, bound in zip(counts, (0, *bounds), strict=False))
    most = sum(count * bound for count, bound in zip(counts, bounds, strict=True) if count)
    assert scrape.value(f"{LATENCY}_count") == totals[-1] == decided
    assert least < scrape.value(f"{LATENCY}_sum") <= most


def test_a_policy_that_is_wrong_only_beside_the_others_counts_as_invalid(server):
    scrape = Scrape.of(server.metrics_url)
    counts = {labels["kind"]: count for labels, count in scrape.series("podtailor_invalid_policies")}
    assert counts == {"ClusterTailorPolicy": 0, "TailorPolicy": 1, "PodTemplate": 0}


def test_the_expiry_is_that_of_the_certificate_in_use_and_there_is_no_ca(server):
    expires = x509.load_pem_x509_certificate(server.cert_file.read_bytes()).not_valid_after_utc

    served = Scrape.of(server.metrics_url).series("podtailor_certificate_expiry_timestamp_seconds")

    assert served == [({"certificate": "serving"}, expires.timestamp())]


def test_more_pods_namespaces_and_mistakes_make_no_more_series(server):
    def every_series():
        return [(sample.name, sample.labels) for sample in Scrape.of(server.metrics_url).samples]

    before = every_series()
    for n in range(25):
        for ask in ({"cpu": f"{n + 1}"}, {"template": f"t{n}"}, {f"key{n}": "1"}, {"accelerator": f"a{n}"}):
            pod = task_pod(ask, labels={"execution-id": f"run{n}"})
            pod["metadata"]["name"] = f"pod-{n}"
            send(server, pod, ("/mutate", "/audit")[n % 2], namespace=f"team-{n}")

    assert every_series() == before
