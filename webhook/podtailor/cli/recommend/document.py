"""`podtailor recommend -o json`."""

from collections.abc import Sequence
from datetime import UTC, datetime

from podtailor.history.profiles import profile_name, profile_spec
from podtailor.history.savings import Estimate, Hours, by_gain, total
from podtailor.kube.tree import Json


def as_json(estimates: Sequence[Estimate], since: int, until: int) -> Json:
    return {
        "since": _time(since),
        "until": _time(until),
        "totals": {
            "runs": sum(each.runs for each in estimates),
            "kills": sum(each.kills for each in estimates),
            "memoryGiBHours": _hours(total(each.memory for each in estimates)),
            "cpuCoreHours": _hours(total(each.cpu for each in estimates)),
        },
        "tasks": list(map(_task, by_gain(estimates))),
    }


def _task(estimate: Estimate) -> Json:
    spec = profile_spec(estimate.task, estimate.history)
    evidence = spec.pop("evidence", None)
    return {
        "namespace": estimate.task.namespace,
        **spec,
        "profile": profile_name(estimate.task) if evidence else None,
        "evidence": evidence and {name: value for name, value in evidence.items() if name != "history"},
        "runs": estimate.runs,
        "kills": estimate.kills,
        "memoryGiBHours": _hours(estimate.memory),
        "cpuCoreHours": _hours(estimate.cpu),
    }


def _hours(hours: Hours) -> Json:
    figures = {
        "reserved": hours.reserved,
        "used": hours.used,
        "withProfile": hours.with_profile,
        "saved": hours.saved,
    }
    return {name: round(figure, 3) for name, figure in figures.items()}


def _time(unix_time: int) -> str:
    return datetime.fromtimestamp(unix_time, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
