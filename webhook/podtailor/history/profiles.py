"""Writes a task's history as a TaskProfile object, and reads it back."""

import hashlib
import re
from collections.abc import Sequence
from datetime import UTC, datetime

from podtailor.history.method import MIB, recommend_sizes
from podtailor.history.runs import Run, SizedTask
from podtailor.kube.names import quote
from podtailor.kube.quantity import from_milli, parse_quantity
from podtailor.kube.tree import Json
from podtailor.policy.catalog.objects import API_VERSION
from podtailor.policy.spec.profile import TASK_PROFILE, memory_text

# `recommend --apply` changes and removes only the profiles that have this label.
OWN_LABEL, OWN_VALUE = "app.kubernetes.io/managed-by", "podtailor-recommend"

# A line of `evidence.history`. One string costs the API server and each replica far less than a mapping.
_RUN_LINE = re.compile(
    r"(?P<ended>2\S+Z) (?P<seconds>[0-9]{1,9})s memory=(?P<peak>\S+)"
    r"(?: cpu=(?P<cpu>\S+))?(?: killedAt=(?P<limit>\S+))? pod=(?P<pod>.*)",
    re.DOTALL,
)


def profile_name(task: SizedTask) -> str:
    """Return the task's name made fit for an object, with a hash that tells its sizes and projects apart."""
    key = "\n".join((task.project, task.domain, task.name, task.asked.label))
    words = re.findall("[a-z0-9]+", task.name.lower())
    return "-".join([*words, hashlib.sha256(key.encode()).hexdigest()[:8]])


def profile_object(task: SizedTask, history: Sequence[Run]) -> Json:
    return {
        "apiVersion": API_VERSION,
        "kind": TASK_PROFILE,
        "metadata": {
            "name": profile_name(task),
            "namespace": task.namespace,
            "labels": {OWN_LABEL: OWN_VALUE},
        },
        "spec": profile_spec(task, history),
    }


def profile_spec(task: SizedTask, history: Sequence[Run]) -> Json:
    sizes = recommend_sizes(task.asked, history)
    amounts = {
        "requests": _amounts(sizes.millicores, sizes.memory_request),
        "limits": _amounts(None, sizes.memory_limit),
    }
    return {
        "project": task.project,
        "domain": task.domain,
        "task": task.name,
        "asked": _amounts(*task.asked),
        **{field: each for field, each in amounts.items() if each},
        **({"evidence": _evidence(history)} if history else {}),
    }


def _evidence(history: Sequence[Run]) -> Json:
    return {
        "runs": len(history),
        "kills": sum(run.was_killed for run in history),
        "largestPeak": memory_text(-(-max(run.peak_bytes for run in history) // MIB) * MIB),
        "lastRun": datetime.fromtimestamp(max(run.ended for run in history), UTC).date().isoformat(),
        "history": list(map(_run_line, history)),
    }


def stored_runs(spec: Json) -> list[Run]:
    """Return the runs in a valid profile's evidence. Raises ValueError if a line can't be read."""
    return list(map(_read_run_line, (spec.get("evidence") or {}).get("history") or ()))


def _amounts(millicores: int | None, memory_bytes: int | None) -> dict[str, str]:
    cpu = {} if millicores is None else {"cpu": from_milli(millicores).text}
    return cpu | ({} if memory_bytes is None else {"memory": memory_text(memory_bytes)})


def _run_line(run: Run) -> str:
    ended = datetime.fromtimestamp(run.ended, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    cpu = "" if run.millicores is None else f" cpu={from_milli(run.millicores).text}"
    kill = "" if run.killed_at_bytes is None else f" killedAt={memory_text(run.killed_at_bytes)}"
    return f"{ended} {run.seconds}s memory={memory_text(run.peak_bytes)}{cpu}{kill} pod={run.pod}"


def _read_run_line(line: str) -> Run:
    if not (fields := _RUN_LINE.fullmatch(line)):
        raise ValueError(f"{quote(line)} is not a run as `podtailor recommend` writes them")
    return Run(
        pod=fields["pod"],
        ended=int(datetime.fromisoformat(fields["ended"]).timestamp()),
        seconds=int(fields["seconds"]),
        peak_bytes=parse_quantity(fields["peak"]).milli // 1000,
        millicores=parse_quantity(fields["cpu"]).milli if fields["cpu"] else None,
        killed_at_bytes=parse_quantity(fields["limit"]).milli // 1000 if fields["limit"] else None,
    )
