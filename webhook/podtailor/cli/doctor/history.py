"""The `history` check: whether `sizeFromHistory` has profiles to go by, and whether they are kept fresh."""

from collections.abc import Iterator
from datetime import UTC, datetime

from podtailor.cli.console import counted
from podtailor.cli.doctor.cluster import Cluster
from podtailor.cli.doctor.findings import RESTORE, Finding, failed, ok, unknown, warning
from podtailor.cluster.client import ApiError
from podtailor.cluster.resources import TASK_PROFILES, Resource
from podtailor.kube.tree import Json
from podtailor.policy.problems import listing
from podtailor.policy.spec.profile import Profile, read_profile

_CRON_JOBS = Resource("batch/v1", "CronJob", "cronjobs")
_CRON_JOB = "podtailor-recommend"

# With no new run in a whole namespace for this long, `recommend` has probably stopped.
_QUIET_DAYS = 7
# `recommend --apply` removes a profile this old, so one that is still there is no longer kept up.
_STALE_DAYS = 90

_REFRESH = "Set the chart's `history.prometheusUrl`, or run this daily:"
_RECOMMEND = "podtailor recommend --prometheus URL --apply"


def history(cluster: Cluster) -> Iterator[Finding]:
    sized = {
        scope.namespace
        for scope in cluster.scopes
        for policy in (*scope.settings.policies, *scope.settings.audited)
        if any(rule.spec.size_from_history for rule in policy.rules)
    }
    if sized:
        yield from _check_profiles(cluster, sized)
    else:
        yield ok("No rule sizes tasks from their history.")
    if cron_job := cluster.find(_CRON_JOBS, _CRON_JOB, cluster.namespace):
        yield _judge_cron_job(cron_job)


def _check_profiles(cluster: Cluster, sized: set[str]) -> Iterator[Finding]:
    profiles = {namespace: cluster.catalog.profiles(namespace) for namespace in sorted(sized)}  # from files
    try:
        for obj in cluster.client.list(TASK_PROFILES, cluster.scope).items:
            if (namespace := obj["metadata"]["namespace"]) in sized:
                profiles[namespace].append(read_profile(obj))
    except ApiError as error:
        if error.status != 404:
            raise
        yield failed(f"The CRD of {TASK_PROFILES.kind} is not installed.", RESTORE)
        return
    findings = [finding for name, found in profiles.items() for finding in _judge_profiles(name, found)]
    if without := [name for name, found in profiles.items() if not found]:
        message = f"A rule sizes tasks from history in {listing(without, 3)}, but no TaskProfile is there."
        findings.append(warning(message, _REFRESH, _RECOMMEND))
    count = counted(sum(map(len, profiles.values())), "TaskProfile")
    yield from findings or [ok(f"{count} read, none invalid or stale.")]


def _judge_profiles(namespace: str, profiles: list[Profile]) -> Iterator[Finding]:
    if invalid := [profile for profile in profiles if profile.problems]:
        yield warning(
            f"In {namespace}, podtailor skips {counted(len(invalid), 'invalid TaskProfile')}, "
            f"such as {invalid[0].name}: {invalid[0].problems[0]}",
            "Correct or delete each:",
            f"kubectl -n {namespace} edit taskprofile {invalid[0].name}",
        )
    today = datetime.now(UTC).date()
    ages = {profile.name: (today - profile.last_run).days for profile in profiles if profile.last_run}
    if ages and (newest := min(ages.values())) > _QUIET_DAYS:
        message = f"The TaskProfiles in {namespace} are stale: their newest run was {newest} days ago."
        yield warning(message, _REFRESH, _RECOMMEND)
    elif stale := [name for name, age in ages.items() if age > _STALE_DAYS + 1]:
        message = f"In {namespace}, {listing(stale, 3)} went stale, with no run for over {_STALE_DAYS} days."
        yield warning(message, "Delete those TaskProfiles, unless you keep them on purpose.")


def _judge_cron_job(cron_job: Json) -> Finding:
    namespace, status = cron_job["metadata"]["namespace"], cron_job.get("status") or {}
    subject = f"CronJob {namespace}/{_CRON_JOB}"
    started, succeeded = status.get("lastScheduleTime"), status.get("lastSuccessfulTime")
    if cron_job["spec"].get("suspend"):
        return warning(f"{subject} is suspended, so no profile is updated.", "Resume it.")
    if succeeded and succeeded >= (started or ""):  # Both are UTC, in one format.
        return ok(f"{subject} last succeeded at {succeeded}.")
    if not started:
        return unknown(f"{subject} has not run yet.")
    is_young = (datetime.now(UTC) - datetime.fromisoformat(started)).total_seconds() < 3600
    if status.get("active") and is_young:
        return unknown(f"{subject} is running now.")
    return failed(
        f"{subject} did not finish its run of {started}. Its last success: {succeeded or 'never'}.",
        "Its log names the cause:",
        f"kubectl -n {namespace} logs --selector app.kubernetes.io/name={_CRON_JOB} --tail=20",
    )
