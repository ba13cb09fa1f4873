"""Reads the server's decision lines from a log of any length, and counts each pod once."""

import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field

import orjson

from podtailor.engine.layers.gpus import CLAIM_PREFIX
from podtailor.explain.devices import CLAIMS
from podtailor.kube.quantity import parse_quantity
from podtailor.kube.tree import Json
from podtailor.policy.devices.gpus import GpuSettings
from podtailor.report.usage import Use, UseOutcome, task_of

MARK = '"decision"'

_RESULTS = {
    "allowed": UseOutcome.ADMITTED,
    "patched": UseOutcome.ADMITTED,
    "denied": UseOutcome.DENIED,
    "failed": UseOutcome.FAILED,
}
_MAX_SOURCE_LENGTH = 120
_CACHE_KIB = 48 * 1024  # about two million pods; the rest goes to a temporary file


@dataclass
class Log:
    uses: dict[Use, int] = field(default_factory=dict)  # each with its number of pods
    examples: dict[tuple[str, str], str] = field(default_factory=dict)  # a message for each cause
    dry_runs: int = 0
    skipped: int = 0  # lines that are not decisions, or pods that the webhook is never sent


def read_log(lines: Iterable[str], gpu_of: Callable[[str], GpuSettings], keeps_tasks: bool) -> Log:
    """Count the decisions in the lines. `gpu_of` says which resources are GPUs in a namespace.

    Of a pod's admissions the latest counts. They may be far apart, as when two replicas' logs follow each
    other, so every pod is remembered, in a table that SQLite keeps on disk when it outgrows its cache.
    """
    log = Log()
    numbers: dict[Use, int] = {}

    def rows() -> Iterator[tuple[int, float, int]]:
        for line in lines:
            try:
                entry = orjson.loads(line[line.index("{") :]) if MARK in line else {}
                if entry.get("message") != "decision":
                    log.skipped += bool(line.strip())
                elif entry.get("dryRun"):
                    log.dry_runs += 1
                else:
                    use = _use(entry, gpu_of, keeps_tasks)
                    row = _identity(entry), float(entry["time"]), numbers.setdefault(use, len(numbers))
                    if "error" in entry:
                        log.examples.setdefault(use.cause, str(entry["error"]))
                    yield row
            except (ValueError, TypeError, AttributeError, KeyError):  # cut short, or another program's
                log.skipped += 1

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
            log.uses[uses[number]] = log.uses.get(uses[number], 0) + 1
    return log


def _identity(entry: Json) -> int:
    """Return a hash that is the same for every admission of one pod."""
    name = entry["pod"]
    # A pod with no name yet has an `id`, unless an older server wrote the line.
    is_unnamed = not name or name.endswith("-")
    return hash(
        (entry["namespace"], entry.get("kind"), name, entry.get("id") or (is_unnamed and entry["uid"]))
    )


def _use(entry: Json, gpu_of: Callable[[str], GpuSettings], keeps_tasks: bool) -> Use:
    namespace, result = str(entry["namespace"]), _RESULTS[entry["outcome"]]
    if entry.get("audit"):
        result = UseOutcome.AUDITED
    parts = entry.get("roles") or (entry,)
    listed = (name for part in parts for name in (part.get("accelerator") or "").split(","))
    return Use(
        namespace,
        task_of(str(entry.get("task") or "")) if keeps_tasks else "",
        tuple(str(name) for part in parts for name in part.get("templates") or ()),
        tuple(dict.fromkeys(filter(None, map(str.strip, listed)))),
        _gpus(entry, gpu_of(namespace)) if result is UseOutcome.ADMITTED else (),
        result,
        _cause(entry) if "error" in entry else ("", ""),
        "kind" in entry,
    )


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
