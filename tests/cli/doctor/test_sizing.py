"""doctor's checks of rules that resize tasks: growth, and sizes from history."""

from datetime import UTC, datetime, timedelta

import pytest
import yaml

from tests.cli.doctor.doctoring import findings, named, stored
from tests.cli.explaining import policy
from tests.support.helm import CHART, NAMESPACE, RELEASE, helm
from tests.support.objects import node

RAISING = {
    "growOnRetry": {"memory": {"factor": 2, "max": "256Gi"}},
    "sizeFromHistory": {"memory": {"max": "256Gi"}, "cpu": {}},
}


def ago(**span):
    return (datetime.now(UTC) - timedelta(**span)).strftime("%Y-%m-%dT%H:%M:%SZ")


def with_rule(api, namespace, **rule):
    api.apply(policy("sizes", "TailorPolicy", rules=[{"name": "r", **rule}]), namespace)


@pytest.mark.parametrize("field", RAISING)
def test_a_max_above_the_largest_node_or_a_quota_is_a_warning(api, doctor, namespace, field):
    with_rule(api, namespace, **{field: RAISING[field]})
    doctor.finds("growth", "unknown", "There is no node")
    with node(api, "small", allocatable={"memory": "64Gi"}):
        finding = doctor.finds("growth", "warning", "memory to 256Gi, but the largest node has 64Gi")
        assert finding["message"].startswith(f"The {field} of rule r")
        with node(api, "large", allocatable={"memory": "256Gi"}):
            assert doctor.statuses()["growth"] == "ok"
            api.create(
                named("v1", "ResourceQuota", "team", spec={"hard": {"limits.memory": "200Gi"}}), namespace
            )
            doctor.finds("growth", "warning", f"ResourceQuota {namespace}/team (limits.memory 200Gi)")
        api.create(policy("cap", "TailorPolicy", guardrails={"maxResources": {"memory": "64Gi"}}), namespace)
        assert doctor.statuses()["growth"] == "ok"


@pytest.mark.parametrize(
    "rule",
    [
        {"growOnRetry": {"memory": {"factor": 2, "max": "8Gi", "after": ["OutOfMemory"]}}},
        {"when": {"failures": {"NodeLost": {"min": 2}}}, "override": {"nodeSelector": {"pool": "steady"}}},
    ],
)
def test_a_rule_that_needs_causes_is_a_warning_without_the_watch(api, doctor, namespace, rule, tmp_path):
    with_rule(api, namespace, **rule)
    assert "watchFailures" in doctor.finds("growth", "warning", "doesn't watch")["mend"]
    (values := tmp_path / "values.yaml").write_text("watchFailures: true")
    assert "warning" not in findings(doctor, "growth", "--values", values).values()


def profile(name, days_old):
    evidence = {"runs": 3, "largestPeak": "1Gi", "lastRun": ago(days=days_old).partition("T")[0]}
    spec = {"project": "p", "domain": "d", "task": name, "asked": {"memory": "8Gi"}, "evidence": evidence}
    return named("podtailor.io/v1alpha1", "TaskProfile", name, spec=spec)


def test_missing_stale_and_invalid_profiles_are_found(api, doctor, namespace):
    doctor.finds("history", "ok", "No rule sizes")
    with_rule(api, namespace, sizeFromHistory=RAISING["sizeFromHistory"])
    doctor.finds("history", "warning", f"in {namespace}, but no TaskProfile is there")
    with stored(api, profile("old", 120), namespace):
        doctor.finds("history", "warning", "stale: their newest run was 120 days ago")
        api.create(profile("fresh", 1), namespace)
        doctor.finds("history", "warning", "old went stale")
    doctor.finds("history", "ok", "1 TaskProfile read")
    api.patch("TaskProfile", "fresh", {"spec": {"requests": {"memory": "2GB"}}}, namespace)
    doctor.finds("history", "warning", "skips 1 invalid TaskProfile, such as fresh")


@pytest.mark.parametrize(
    ("status", "expected", "words"),
    [
        ({}, "unknown", "has not run yet"),
        ({"lastScheduleTime": ago(hours=3), "lastSuccessfulTime": ago(hours=2)}, "ok", "last succeeded"),
        ({"lastScheduleTime": ago(hours=3), "lastSuccessfulTime": ago(hours=26)}, "failed", "did not finish"),
        ({"lastScheduleTime": ago(hours=3)}, "failed", "Its last success: never"),
        ({"lastScheduleTime": ago(minutes=1), "active": [{"name": "run"}]}, "unknown", "is running now"),
        ({"lastScheduleTime": ago(hours=9), "active": [{"name": "run"}]}, "failed", "did not finish"),
    ],
)
def test_the_charts_cron_job_is_judged_by_its_last_run(api, doctor, cron_job, status, expected, words):
    with stored(api, cron_job, NAMESPACE):
        api.patch(
            "CronJob", cron_job["metadata"]["name"], {"status": status}, NAMESPACE, subresource="status"
        )
        doctor.finds("history", expected, words)


@pytest.fixture(scope="module")
def cron_job():
    values = {"history": {"prometheusUrl": "http://127.0.0.1:9090"}}
    rendered = helm("template", RELEASE, CHART, "--namespace", NAMESPACE, values=values)
    return next(each for each in yaml.safe_load_all(rendered) if each and each["kind"] == "CronJob")
