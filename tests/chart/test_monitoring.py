"""The chart's monitoring objects and their manual, held against what an installed replica really serves."""

import base64
import json
import re

import httpx
import pytest
from cryptography import x509

from tests.support.api import ApiError
from tests.support.helm import CHART, NAMESPACE, render
from tests.support.installation import ENABLED, Installation
from tests.support.metrics import Scrape
from tests.support.objects import make_namespace
from tests.support.process import CommandError, Process, free_port
from tests.support.tools import program, require
from tests.support.traffic import task_pod
from tests.support.waiting import wait_until

EVERYTHING = {"monitoring": {"serviceMonitor": True, "alerts": True, "dashboard": True}}
MANUAL = (CHART.parents[1] / "docs/reference/monitoring.md").read_text()
# What the Prometheus Operator puts on each target of a ServiceMonitor, among others.
TARGET = {"job": "podtailor", "namespace": NAMESPACE, "pod": "podtailor-0"}
INVALID_POLICY = {
    "apiVersion": "podtailor.io/v1alpha1",
    "kind": "TailorPolicy",
    "metadata": {"name": "misspelt"},
    "spec": {"templates": {"large": {"nodeSelecter": {}}}},
}


def by_name(objects):
    return {(each["kind"], each["metadata"]["name"]): each for each in objects}


@pytest.fixture(scope="module")
def objects():
    return by_name(render(EVERYTHING))


@pytest.fixture(scope="module")
def alerts(objects):
    return objects["PrometheusRule", "podtailor"]["spec"]["groups"][0]["rules"]


@pytest.fixture(scope="module")
def panel_queries(objects):
    dashboard = json.loads(objects["ConfigMap", "podtailor-dashboard"]["data"]["podtailor.json"])
    return [query for panel in dashboard["panels"] for query in panel["targets"]]


@pytest.fixture(scope="module")
def broken_namespace(api):
    return make_namespace(api, ENABLED)


@pytest.fixture(scope="module")
def podtailor(control_plane, api, broken_namespace):
    """One replica, after an outage that refused one pod, and let another and an invalid policy in."""
    values = {"replicas": 1, "monitoring": {"dashboard": True}}
    with Installation(control_plane, values, start=False) as installation:
        api.create(INVALID_POLICY, broken_namespace)
        with pytest.raises(ApiError, match="failed calling webhook"):
            api.create(task_pod(), broken_namespace)
        installation.upgrade(values | {"failurePolicy": "Ignore"})
        wait_until(lambda: api.create(task_pod(), broken_namespace), "a pod", ignoring=(ApiError,))
        installation.start()
        yield installation


def scrape(podtailor):
    return Scrape.of("http://{}:{}/metrics".format(*podtailor.replicas[0].address("metrics")))


def selects(matchers, labels):
    return all(
        # A value that is left out with != must be served too, or it is misspelt.
        re.fullmatch(value if operator == "=~" else re.escape(value), labels.get(label, ""))
        for label, operator, value in re.findall(r'(\w+)(=~|!=|=)"(.*?)"', matchers)
    )


def test_each_object_is_off_by_default_and_has_a_switch_of_its_own():
    default = by_name(render()).keys()

    added = {
        switch: by_name(render({"monitoring": {switch: True}})).keys() - default
        for switch in EVERYTHING["monitoring"]
    }

    assert added == {
        "serviceMonitor": {("ServiceMonitor", "podtailor")},
        "alerts": {("PrometheusRule", "podtailor")},
        "dashboard": {("ConfigMap", "podtailor-dashboard")},
    }


def test_a_misspelt_switch_is_refused():
    with pytest.raises(CommandError, match="serviceMonitors"):
        render({"monitoring": {"serviceMonitors": True}})


def test_labels_reach_all_three_and_may_change_the_sidecars(objects):
    labels = {"release": "prometheus", "grafana_dashboard": "true"}

    labelled = render({"monitoring": {**EVERYTHING["monitoring"], "labels": labels}})

    kinds = [each["kind"] for each in labelled if labels.items() <= each["metadata"]["labels"].items()]
    assert sorted(kinds) == ["ConfigMap", "PrometheusRule", "ServiceMonitor"]
    assert objects["ConfigMap", "podtailor-dashboard"]["metadata"]["labels"]["grafana_dashboard"] == "1"


def test_the_service_monitor_selects_the_metrics_port_of_the_service_that_names_the_job(objects):
    monitor, service = objects["ServiceMonitor", "podtailor"]["spec"], objects["Service", TARGET["job"]]
    [endpoint] = monitor["endpoints"]

    assert monitor["selector"]["matchLabels"].items() <= service["metadata"]["labels"].items()
    assert {port["name"]: port["targetPort"] for port in service["spec"]["ports"]}[
        endpoint["port"]
    ] == "metrics"


def test_every_metric_label_and_value_that_a_query_names_is_served(podtailor, api, alerts, panel_queries):
    replica, api_server = Scrape("up 1\n"), Scrape(api.http.get("/metrics").text)
    replica.samples += scrape(podtailor).samples
    for sample in replica.samples:
        sample.labels.update(TARGET)

    for query in (each["expr"] for each in (*alerts, *panel_queries)):
        selectors = re.findall(r"(\w+)\{(.*?)\}", query)
        grouped = set(re.findall(r"\w+", " ".join(re.findall(r"\b(?:by|on) \((.*?)\)", query))))
        assert selectors, query
        for name, matchers in selectors:
            served = (api_server if name.startswith("apiserver_") else replica).series(name)
            found = [series for series in served if selects(matchers, series[0])]
            assert found, query
            assert grouped <= found[0][0].keys(), query


def test_an_alerts_text_names_only_labels_that_its_query_keeps(alerts):
    for alert in alerts:
        kept = re.findall(r"\w+", " ".join(re.findall(r"\bby \((.*?)\)", alert["expr"])))
        assert set(re.findall(r"\$labels\.(\w+)", str(alert["annotations"]))) <= set(kept)


def test_a_real_prometheus_has_data_and_a_legend_for_every_panel(podtailor, panel_queries, tmp_path):
    require("prometheus")
    target = {"targets": ["{}:{}".format(*podtailor.replicas[0].address("metrics"))], "labels": TARGET}
    job = {"job_name": TARGET["job"], "scrape_interval": "1s", "static_configs": [target]}
    (tmp_path / "config").write_text(json.dumps({"scrape_configs": [job]}))
    address = f"127.0.0.1:{free_port()}"
    flags = [f"--config.file={tmp_path / 'config'}", f"--storage.tsdb.path={tmp_path / 'data'}"]
    prometheus = Process([program("prometheus"), f"--web.listen-address={address}", *flags], tmp_path / "log")

    def ask(query):
        params = {"query": query.replace("$__rate_interval", "5m")}
        return httpx.get(f"http://{address}/api/v1/query", params=params, timeout=60, trust_env=False)

    try:
        prometheus.wait_until(lambda: "podtailor-0" in ask("sum_over_time(up[5m]) > 1").text, "two scrapes")
        for query in panel_queries:
            results = ask(query["expr"]).raise_for_status().json()["data"]["result"]
            assert results, query
            assert results[0]["metric"].keys() == set(re.findall(r"\{\{(\w+)\}\}", query["legendFormat"]))
    finally:
        prometheus.kill()


def test_the_manual_has_exactly_the_metrics_their_labels_and_the_alerts(podtailor, alerts):
    ours = [sample for sample in scrape(podtailor).samples if sample.name.startswith("podtailor_")]
    served = {re.sub("_(bucket|count|sum)$", "", each.name): each.labels.keys() - {"le"} for each in ours}
    values = {value for each in ours for label, value in each.labels.items() if label != "le"}

    rows = re.findall(r"^\| `(podtailor_\w+)(.*?)` \|", MANUAL, re.MULTILINE)
    listed = re.findall(r"^\| `(Podtailor\w+)` (?:\((\w+)\))?", MANUAL, re.MULTILINE)
    assert {name: set(re.findall(r"\w+", labels)) for name, labels in rows} == served
    assert values <= set(re.findall(r"`([\w-]+)`", MANUAL))
    assert {name: severity or "warning" for name, severity in listed} == {
        alert["alert"]: alert["labels"]["severity"] for alert in alerts
    }


def test_an_invalid_policy_and_its_failed_pods_are_counted_until_it_goes(podtailor, api, broken_namespace):
    def invalid(kind):
        return scrape(podtailor).value("podtailor_invalid_policies", kind=kind)

    with pytest.raises(ApiError, match="nodeSelecter"):
        api.create(task_pod(), broken_namespace)

    failure = {"route": "mutate", "outcome": "failed", "reason": "policy"}
    assert scrape(podtailor).value("podtailor_decisions_total", **failure) == 1
    assert (invalid("TailorPolicy"), invalid("ClusterTailorPolicy")) == (1, 0)
    api.delete("TailorPolicy", "misspelt", broken_namespace)
    wait_until(lambda: invalid("TailorPolicy") == 0, "the policy to be forgotten")


def test_the_expiries_are_those_of_the_ca_and_of_a_leaf_that_ends_long_before_it(podtailor):
    [bundle] = podtailor.ca_bundles()
    ca = x509.load_pem_x509_certificate(base64.b64decode(bundle))

    served = scrape(podtailor).series("podtailor_certificate_expiry_timestamp_seconds")

    expiries = {labels["certificate"]: value for labels, value in served}
    assert expiries["ca"] == ca.not_valid_after_utc.timestamp()
    assert round((expiries["ca"] - expiries["serving"]) / 86_400) == 364


def test_every_watch_ages_while_the_api_server_is_out_of_reach_and_starts_afresh_after(podtailor):
    def ages():
        return {at["watch"]: age for at, age in scrape(podtailor).series("podtailor_watch_age_seconds")}

    with podtailor.cut_off_from_api_server():
        wait_until(lambda: min(ages().values()) > 3, "every watch to age")
        stale = ages()

    assert len(stale) == 9
    for watch in stale:
        wait_until(lambda watch=watch: ages()[watch] < stale[watch], f"the watch of {watch} to be fresh")
