"""Turn podtailor's decisions into the JSON that `-o json` prints."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from podtailor_flyte._cli.preview.attempts import CAUSES, FIRST, Attempt, Decided
from podtailor_flyte._cli.preview.calls import Json, TaskCall
from podtailor_flyte._task_checks import TYPES_CHECKED_ONLY, too_few_retries


def task_reports(decided: Iterable[Decided]) -> list[Json]:
    """Return one report for each task, and another for each of its calls that comes out differently."""
    reports: dict[str, Json] = {}
    for call, decisions in decided:
        outcomes = {attempt: _outcome(call, decision) for attempt, decision in decisions.items()}
        attempts = [{"attempt": each.number, **outcomes[each]} for each in _changes(outcomes, None)]
        if shortfall := too_few_retries(call.name, call.retries, decisions[FIRST]["retrySteps"]):
            attempts[0]["warnings"] = [*attempts[0]["warnings"], shortfall.removeprefix(f"{call.name} ")]
        name = min(decisions[FIRST]["taskNames"], key=len)
        report = {"task": name, "nodes": [], "attempts": attempts, "afterFailures": _after_failures(outcomes)}
        nodes = reports.setdefault(repr(report), report)["nodes"]
        if call.node not in nodes:
            nodes.append(call.node)
    return list(reports.values())


def _changes(outcomes: Mapping[Attempt, Json], cause: str | None) -> Iterator[Attempt]:
    """Yield the first attempt that has this cause, and each later one that differs from the one before."""
    before = None
    for attempt, outcome in outcomes.items():
        if attempt.cause == cause and outcome != before:
            before = outcome
            yield attempt


def _after_failures(outcomes: Mapping[Attempt, Json]) -> list[Json]:
    """Return what each cause of failure leads to, or nothing if the cause makes no difference."""
    if all(outcome == outcomes[Attempt(attempt.number)] for attempt, outcome in outcomes.items()):
        return []
    return [
        {"cause": cause, "failures": each.failures, "attempt": each.number, **outcomes[each]}
        for cause in CAUSES
        for each in _changes(outcomes, cause)
    ]


def _outcome(call: TaskCall, decision: Json) -> Json:
    is_sized = call.task["type"] not in TYPES_CHECKED_ONLY
    return {
        **{key: decision[key] for key in ("allowed", "message", "warnings")},
        "pods": [_pod(each, is_sized) for each in decision["pods"]],
    }


def _pod(decided: Json, is_sized: bool) -> Json:
    spec = decided["pod"]["spec"]
    primary: Json = next((each for each in spec["containers"] if each["name"] == decided["primary"]), {})
    resources = primary.get("resources", {}) if is_sized else {}
    mounts = {each["name"] for each in primary.get("volumeMounts", ()) if each["mountPath"] == "/dev/shm"}
    shm = (each for each in spec.get("volumes", ()) if each["name"] in mounts and "emptyDir" in each)
    return {
        "role": decided["role"],
        "requests": resources.get("requests", {}),
        "limits": resources.get("limits", {}),
        "total": decided["total"] if is_sized else {"requests": {}, "limits": {}},
        "sidecars": [each["name"] for each in _sized_sidecars(spec, primary)],
        "gpus": decided["gpus"] if is_sized else {},
        "shm": next((volume["emptyDir"].get("sizeLimit") for volume in shm), None),
        **{key: decided[key] for key in ("placement", "accelerators", "constraints")},
    }


def _sized_sidecars(spec: Json, primary: Json) -> Iterator[Json]:
    """Yield the containers that run beside the primary and add to the pod's size."""
    native = [each for each in spec.get("initContainers", ()) if each.get("restartPolicy") == "Always"]
    for container in *spec["containers"], *native:
        sides = [container.get("resources", {}).get(side, {}) for side in ("requests", "limits")]
        if container is not primary and any(str(amount) != "0" for side in sides for amount in side.values()):
            yield container


def unmatched_globs(decided: Sequence[Decided], launch_globs: Iterable[str]) -> list[str]:
    """Return the globs of the launch, or of its launch plans, that match no task."""
    has_matched = dict.fromkeys(launch_globs, False)
    for _, decisions in decided:
        for glob, matches in decisions[FIRST]["globs"].items():
            has_matched[glob] = has_matched.get(glob, False) or matches
    return [glob for glob, matched in has_matched.items() if not matched]
