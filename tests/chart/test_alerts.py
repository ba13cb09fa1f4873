"""The chart's alert rules, under promtool's unit tests. Samples are a minute apart, from time zero."""

import pytest
import yaml

from tests.support.helm import render
from tests.support.process import run
from tests.support.tools import program, require

HOUR, DAY = 3600, 86_400
REPLICA = {"namespace": "podtailor", "pod": "a"}


def series(metric, pod="a", **labels):
    labels = {"job": "podtailor", **REPLICA, "pod": pod, **labels}
    return metric + "{" + ",".join(f'{key}="{value}"' for key, value in labels.items()) + "}"


def decisions(outcome, reason, route="mutate"):
    return series("podtailor_decisions_total", route=route, outcome=outcome, reason=reason)


def rejections(error_type, webhook="mutate.podtailor.io"):
    return f'apiserver_admission_webhook_rejection_count{{name="{webhook}",error_type="{error_type}"}}'


def failed_open(webhook):
    return f'apiserver_admission_webhook_fail_open_count{{name="{webhook}"}}'


def latencies(slow_in_1000):
    fast = 1000 - slow_in_1000
    return {
        series("podtailor_decision_duration_seconds_bucket", le=bound): f"0+{count}x90"
        for bound, count in {"1": fast, "2.5": 1000, "+Inf": 1000}.items()
    }


def expiring(seconds, certificate="serving"):
    """Always this far from its end."""
    name = series("podtailor_certificate_expiry_timestamp_seconds", certificate=certificate)
    return {name: f"{seconds}+60x90"}


def invalid(values):
    return {series("podtailor_invalid_policies", pod, kind="TailorPolicy"): values for pod in "ab"}


def held(values):
    return {series("podtailor_held_objects", pod, kind="Pod"): values for pod in "ab"}


WATCH = series("podtailor_watch_age_seconds", watch="tailorpolicies")
SHED = series("podtailor_shed_reviews_total", route="mutate", cause="queue_full")
DROPPED = series("podtailor_log_lines_dropped_total")
HEALTHY = {
    series("up"): "1x90",
    series("up", "b"): "1x90",
    decisions("patched", "none"): "0+100x90",
    decisions("failed", "read"): "0x90",
    WATCH: "5 65 " * 45,
    **invalid("0x90"),
    **latencies(slow_in_1000=0),
    **expiring(8 * HOUR),  # the least that a self-managed leaf ever has
    **expiring(120 * DAY, "ca"),
}
NO_CA = dict.fromkeys(expiring(0, "ca"), "_x90")
NO_REPLICA = {series("up"): "_x90", series("up", "b"): "_x90"}

# How each case differs from HEALTHY, and the one alert that then fires: from which minute, with which labels.
FIRING = {
    "no replica answers": ({series("up"): "0x90", series("up", "b"): "0x90"}, "PodtailorDown", 1, {}),
    "there is no replica": (NO_REPLICA, "PodtailorDown", 1, {}),
    "calls keep failing": ({rejections("calling_webhook_error"): "1+5x90"}, "PodtailorUnreachable", 2, {}),
    "calls for Flyte 2's pods keep failing": (
        {rejections("calling_webhook_error", "flyte2.mutate.podtailor.io"): "1+5x90"},
        "PodtailorUnreachable",
        2,
        {},
    ),
    "one execution's calls fail, two minutes apart": (
        {rejections("calling_webhook_error"): " ".join(f"{n} {n}" for n in range(4, 50))},
        "PodtailorUnreachable",
        4,
        {},
    ),
    "calls keep failing open": (
        {failed_open("mutate.podtailor.io"): "1+5x90"},
        "PodtailorUnreachable",
        2,
        {},
    ),
    "pods stay held": (held("3x90"), "PodtailorHoldingTasks", 10, {"namespace": "podtailor", "kind": "Pod"}),
    "pods keep failing": (
        {decisions("failed", "read"): "0+1x90"},
        "PodtailorFailingPods",
        6,
        {"namespace": "podtailor", "reason": "read"},
    ),
    "a namespace keeps being shed": (
        {SHED: "0+1x90", decisions("failed", "overload"): "0+1x90"},
        "PodtailorShedding",
        6,
        {"namespace": "podtailor", "cause": "queue_full"},
    ),
    "nobody reads the log": ({DROPPED: "0+50x90"}, "PodtailorDroppingLogs", 6, REPLICA),
    "5 pods in 100 are slow": (latencies(slow_in_1000=50), "PodtailorSlow", 11, REPLICA),
    "both replicas see an invalid policy": (
        invalid("1x90"),
        "PodtailorInvalidPolicy",
        5,
        {"namespace": "podtailor", "kind": "TailorPolicy"},
    ),
    "a watch hears nothing": ({WATCH: "0+60x90"}, "PodtailorWatchStale", 6, REPLICA),
    "a leaf is not renewed": (expiring(3 * HOUR), "PodtailorCertificateExpiring", 5, REPLICA),
    "a Secret is not renewed": (expiring(6 * DAY) | NO_CA, "PodtailorCertificateNotRenewed", 60, REPLICA),
    "the CA has no successor": (expiring(29 * DAY, "ca"), "PodtailorCANotRenewed", 60, REPLICA),
}
QUIET = {
    "all is well": {},
    "one replica is down": {series("up"): "0x90"},
    "both are down for a minute": {series("up", pod): "1x9 0 1x80" for pod in "ab"},
    "a killed replica fails a few calls": {rejections("calling_webhook_error"): "1x9 4x80"},
    "another webhook is down": {rejections("calling_webhook_error", "other.example.com"): "1+5x90"},
    "audits fail open": {failed_open("flyte2.audit.podtailor.io"): "1+5x90"},
    "authors make mistakes": {decisions("denied", "template"): "0+9x90", rejections("no_error"): "0+9x90"},
    "a backlog is being replaced": held("0x9 5000-1000x5 0x70"),
    "a read fails once": {decisions("failed", "read"): "0x9 3x80"},
    "one burst is shed, and overflows the log": {SHED: "0x9 300x80", DROPPED: "0x9 300x80"},
    "an audit fails": {decisions("failed", "read", route="audit"): "0+9x90"},
    "5 pods in 1,000 are slow": latencies(slow_in_1000=5),
    "no pod is created": dict.fromkeys(latencies(0), "7x90"),
    "a policy is fixed soon": invalid("0x9 1 1 1 0x80"),
    "the API server is away for three minutes": {WATCH: "5x9 65 125 185 5x80"},
    "cert-manager is about to renew": expiring(30 * DAY) | NO_CA,
}


@pytest.fixture(scope="module")
def rule_file():
    require("promtool")
    [rules] = [each for each in render({"monitoring": {"alerts": True}}) if each["kind"] == "PrometheusRule"]
    return rules["spec"]


@pytest.fixture
def promtool_test(rule_file, tmp_path):
    """Raises, with promtool's report, unless each (query, minute, labels of the results) holds."""

    def promtool_test(changes, *expectations):
        case = {
            "interval": "1m",
            "input_series": [{"series": s, "values": v.strip()} for s, v in (HEALTHY | changes).items()],
            "promql_expr_test": [
                {"expr": query, "eval_time": f"{minute}m", "exp_samples": samples}
                for query, minute, samples in expectations
            ],
        }
        (tmp_path / "rules.yaml").write_text(yaml.safe_dump(rule_file))
        (tmp_path / "test.yaml").write_text(yaml.safe_dump({"rule_files": ["rules.yaml"], "tests": [case]}))
        return run(program("promtool"), "test", "rules", tmp_path / "test.yaml")

    return promtool_test


EVER_FIRED = 'max without (alertstate, severity) (max_over_time(ALERTS{alertstate="firing"}[2h]))'


@pytest.mark.parametrize(("changes", "alert", "minute", "labels"), FIRING.values(), ids=FIRING)
def test_an_alert_fires_in_time_and_alone(promtool_test, changes, alert, minute, labels):
    written = ",".join(f'{key}="{value}"' for key, value in {"alertname": alert, **labels}.items())
    fired = [{"labels": f"{{{written}}}", "value": 1}]

    report = promtool_test(
        changes, (EVER_FIRED, minute - 1, []), (EVER_FIRED, minute, fired), (EVER_FIRED, 85, fired)
    )

    assert "SUCCESS" in report


@pytest.mark.parametrize("changes", QUIET.values(), ids=QUIET)
def test_no_alert_fires(promtool_test, changes):
    assert "SUCCESS" in promtool_test(changes, (EVER_FIRED, 85, []))


def test_every_alert_has_a_case_in_which_it_fires(rule_file):
    [group] = rule_file["groups"]

    assert {rule["alert"] for rule in group["rules"]} == {alert for _, alert, _, _ in FIRING.values()}
