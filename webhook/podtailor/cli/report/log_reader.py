"""Counts the decisions in a server's log of any length, each pod once."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from datetime import datetime

from podtailor.cli.report.log_formats import SHED
from podtailor.engine.layers.gpus import CLAIM_PREFIX
from podtailor.explain.devices import CLAIMS
from podtailor.kube.failures import MAX_CAUSES, Cause
from podtailor.kube.quantity import parse_quantity
from podtailor.kube.tree import Json
from podtailor.policy.catalog.catalog import Catalog
from podtailor.policy.devices.gpus import GpuSettings
from podtailor.policy.problems import InputError, Reason
from podtailor.report.audits import denials_in
from podtailor.report.usage import Examples, PodScope, Use, UseOutcome, task_of

_OUTCOMES = {
    "allowed": UseOutcome.ADMITTED,
    "patched": UseOutcome.ADMITTED,
    "denied": UseOutcome.DENIED,
    "failed": UseOutcome.FAILED,
}
_OTHER_ROUTES = ("validate", "replace-held")  # These review policies and deletes, not pods.
_MAX_SOURCE_LENGTH = 120
_CACHE_KIB = 48 * 1024  # about two million pods; the rest goes to a temporary file


@dataclass
class Counted:
    """The counts from a log, or from a list of pods."""

    uses: dict[Use, int] = field(default_factory=dict)  # each with its number of pods
    examples: Examples = field(default_factory=Examples)
    dry_runs: int = 0
    skipped: int = 0  # lines that are not decisions, or pods that the webhook is never sent


def read_log(entries: Iterable[Json | None], catalog: Catalog, keeps_tasks: bool) -> Counted:
    """Count the entries that `find_entries` gives. The catalog says which resources are GPUs.

    Of a pod's admissions the latest counts. They may be far apart, as when two replicas' logs follow each
    other, so every pod is remembered, in a table that SQLite keeps on disk when it outgrows its cache.
    """
    counted = Counted()
    numbers: dict[Use, int] = {}

    def rows() -> Iterator[tuple[int, float, int]]:
        for entry in entries:
            if entry is None or (entry["message"] == SHED and entry.get("route") in _OTHER_ROUTES):
                counted.skipped += 1
            elif entry.get("dryRun"):
                counted.dry_runs += 1
            else:
                try:
                    entry = _as_failure(entry) if entry["message"] == SHED else entry
                    identity, time = _identity(entry), _seconds(entry.get("time", 0))
                    use = _use(entry, catalog, keeps_tasks, counted.examples)
                except (ValueError, TypeError, AttributeError, LookupError, OverflowError):
                    counted.skipped += 1  # Another program has logged the message "decision".
                else:
                    yield identity, time, numbers.setdefault(use, len(numbers))

    try:
        with closing(sqlite3.connect("")) as database:
            database.execute(f"PRAGMA cache_size = -{_CACHE_KIB}")
            database.execute("CREATE TABLE pods (identity INTEGER PRIMARY KEY, time REAL, use INTEGER)")
            database.executemany(
                "INSERT INTO pods VALUES (?, ?, ?) ON CONFLICT (identity) DO UPDATE"
                " SET time = excluded.time, use = excluded.use WHERE excluded.time >= time",
                rows(),
            )
            uses = list(numbers)
            for (number,) in database.execute("SELECT use FROM pods"):
                counted.uses[uses[number]] = counted.uses.get(uses[number], 0) + 1
    except sqlite3.OperationalError as error:
        raise InputError(f"can't keep the log's pods in a temporary file: {error}; set TMPDIR") from None
    return counted


def _as_failure(shed: Json) -> Json:
    """Return a shed review as a failed decision. It names no pod, so each counts as a pod of its own."""
    error = f"{SHED}, with the cause {shed.get('cause')}"
    return shed | {"pod": "", "outcome": "failed", "reason": Reason.OVERLOAD, "error": error}


def _seconds(time: float | str) -> float:
    """Return the entry's time. The server writes a number, which a collector may replace with a date."""
    return datetime.fromisoformat(time).timestamp() if isinstance(time, str) else float(time)


def _identity(entry: Json) -> int:
    """Return a hash that is the same for every admission of one pod."""
    name = entry["pod"]
    # A pod with no name yet has an `id`, unless an older server wrote the line.
    is_unnamed = not name or name.endswith("-")
    creation = entry.get("id") or (is_unnamed and entry["uid"])
    return hash((entry["namespace"], entry.get("kind"), name, creation))


def _use(entry: Json, catalog: Catalog, keeps_tasks: bool, examples: Examples) -> Use:
    scope = PodScope(str(entry["namespace"] or ""), _label(entry, "project"), _label(entry, "domain"))
    outcome = UseOutcome.AUDITED if entry.get("audit") else _OUTCOMES[entry["outcome"]]
    parts = entry.get("roles") or (entry,)
    listed = (name for part in parts for name in (part.get("accelerator") or "").split(","))
    denials = _audit_denials(entry)
    use = Use(
        scope,
        task_of(str(entry.get("task") or "")) if keeps_tasks else "",
        tuple(str(name) for part in parts for name in part.get("templates") or ()),
        tuple(dict.fromkeys(filter(None, map(str.strip, listed)))),
        _gpus(entry, catalog.settings(*scope).gpu) if outcome is UseOutcome.ADMITTED else (),
        outcome,
        _cause(entry) if "error" in entry else ("", ""),
        "kind" in entry,
        tuple(denials),
        _last_failure(entry),
    )
    examples.add(use, entry.get("error"), denials)
    return use


def _last_failure(entry: Json) -> str:
    """Return why the pod before this one failed, or "" if none did. A short note lacks the latest causes."""
    noted = entry.get("failures") or ()
    if len(noted) < min(entry.get("attempt", 1) - 1, MAX_CAUSES):
        return Cause.UNKNOWN
    return str(noted[-1]) if noted else ""


def _label(entry: Json, name: str) -> str | None:
    return str(entry[name]) if name in entry else None


def _audit_denials(entry: Json) -> dict[str, str]:
    """Return each policy that would deny the pod, with its message. Older servers log only warnings."""
    denials = denials_in(entry.get("warnings") or ())
    for each in entry.get("wouldDeny") or ():  # Warnings are limited in number, so they may miss a policy.
        denials = denials_in([f"audit: would deny: {each['error']}"], str(each["policy"])) | denials
    return denials


def _gpus(entry: Json, gpu: GpuSettings) -> tuple[tuple[str, int], ...]:
    """Return the primary's GPUs. A claim counts only if an accelerator added it: others may not be GPUs."""
    if not (resources := entry.get("resources")):
        return ()
    limits = resources.get("limits") or {}
    counts = {name: parse_quantity(limits[name]).milli // 1000 for name in limits if gpu.is_gpu(name)}
    counts[CLAIMS] = sum(claim["name"].startswith(CLAIM_PREFIX) for claim in resources.get("claims") or ())
    return tuple(counted for counted in counts.items() if counted[1])


def _cause(entry: Json) -> tuple[str, str]:
    """Return a refusal's reason, and the annotation or layer that its first problem starts by naming."""
    first = entry["error"].partition(" problems: (1) ")[2] or entry["error"]
    source, colon, rest = first.partition(": ")
    if source.startswith("role ") and ": " in rest:
        source = rest.partition(": ")[0]
    is_source = colon and len(source) <= _MAX_SOURCE_LENGTH and not source.startswith(("spec.", "metadata."))
    return str(entry.get("reason") or ""), source if is_source else ""
