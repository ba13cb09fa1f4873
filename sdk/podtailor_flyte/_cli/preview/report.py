"""Turn podtailor's decisions into the JSON that `-o json` prints."""

import fnmatch
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import yaml

from podtailor_flyte._cli.preview.calls import Call, Json
from podtailor_flyte._launch import TASKS
from podtailor_flyte._settings import PREFIX
from podtailor_flyte._task_checks import TYPES_CHECKED_ONLY, too_few_retries


def task_reports(decided: Iterable[tuple[Call, Sequence[Json]]]) -> list[Json]:
    """Return one report for each task, and another for each of its calls that comes out differently.

    Each call comes with a decision for each of its attempts.
    """
    reports: dict[str, Json] = {}
    for call, decisions in decided:
        attempts: list[Json] = []
        for number, decision in enumerate(decisions, 1):
            attempt = _attempt(call, decision)
            if not attempts or attempts[-1] != {"attempt": attempts[-1]["attempt"], **attempt}:
                attempts.append({"attempt": number, **attempt})
        if shortfall := too_few_retries(call.name, call.retries, _retry_steps(decisions[0])):
            attempts[0]["warnings"] = [*attempts[0]["warnings"], shortfall.removeprefix(f"{call.name} ")]
        name = min(decisions[0]["taskNames"], key=len)
        report = {"task": name, "nodes": [], "attempts": attempts}
        reports.setdefault(repr(report), report)["nodes"].append(call.node)
    return list(reports.values())


def _attempt(call: Call, decision: Json) -> Json:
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
        "gpus": decided["gpus"] if is_sized else {},
        "shm": next((volume["emptyDir"].get("sizeLimit") for volume in shm), None),
        "placement": decided["placement"],
    }


def unmatched_globs(decided: Sequence[tuple[Call, Sequence[Json]]], launch: Mapping[str, str]) -> list[str]:
    """Return the globs of the launch, or of its launch plans, that match no task."""
    names = {name for _, decisions in decided for name in decisions[0]["taskNames"]}
    every = [launch, *(call.execution.annotations for call, decisions in decided if decisions[0]["allowed"])]
    globs = dict.fromkeys(glob for annotations in every for glob, _ in _launch_entries(annotations))
    return [glob for glob in globs if not _matches(glob, names)]


def _matches(glob: str, names: Iterable[str]) -> bool:
    return any(fnmatch.fnmatchcase(name, glob) for name in names)


def _launch_entries(annotations: Mapping[str, str]) -> Iterator[tuple[str, Json]]:
    for key in sorted(annotations):
        if key == TASKS or key.startswith(f"{TASKS}."):
            for glob, entry in (_data(annotations[key]) or {}).items():
                yield str(glob), entry or {}


def _retry_steps(first: Json) -> int:
    """Return the length of the call's longest `on-retry`."""
    if not first["pods"]:  # denied, so its annotations may not even parse
        return 0
    annotations = first["pods"][0]["pod"]["metadata"].get("annotations", {})
    settings = {key: annotations.get(PREFIX + key) for key in ("roles", "on-retry")}
    for glob, entry in _launch_entries(annotations):
        if _matches(glob, first["taskNames"]):
            settings |= entry
    roles = filter(None, (_data(settings["roles"]) or {}).values())
    return max(len(_data(entry.get("on-retry")) or ()) for entry in (settings, *roles))


def _data(value: object) -> Any:
    return yaml.safe_load(value) if isinstance(value, str) else value
