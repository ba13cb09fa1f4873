"""Print a preview as text: one table, then the denials, the warnings and what could not be seen."""

import re
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from podtailor_flyte._cli.preview.calls import Json
from podtailor_flyte._cli.preview.devices import GPU
from podtailor_flyte._launch import did_you_mean

_HEADERS = ("TASK", "CPU", "MEMORY", "DISK", "SHM", "GPUS", "PLACEMENT")
_ONLY_IF_USED = ("DISK", "SHM")
_DOMAIN = re.compile(r"[\w.-]+/")  # of a label's or a resource's name


class _ShownAttempt(NamedTuple):
    """One attempt of a task, as the report has it. `when` is empty for the first."""

    task: str
    when: str
    outcome: Json


def print_report(report: Json) -> None:
    is_terminal = sys.stdout.isatty()
    console = Console(width=None if is_terminal else 10_000, highlight=False)  # grep wants whole lines
    attempts = list(_shown_attempts(report["tasks"]))
    shared = _shared_constraints([pod for attempt in attempts for pod in attempt.outcome["pods"]])
    rows = [row for attempt in attempts for row in _rows(attempt, shared)]
    if is_terminal:
        rows = [{**row, "PLACEMENT": _DOMAIN.sub("", row.get("PLACEMENT", ""))} for row in rows]
    _print(console, _table(rows))

    notes = Table.grid(Column(no_wrap=True), Column(overflow="fold"), padding=(0, 1))
    for heading, style, text in _notes(attempts, shared, report):
        notes.add_row(Text(heading, style), Text(text))
    console.print()
    _print(console, notes)


def _print(console: Console, table: Table) -> None:
    with console.capture() as captured:
        console.print(table)
    for line in captured.get().splitlines():
        print(line.rstrip())


def _shown_attempts(tasks: Sequence[Json]) -> Iterator[_ShownAttempt]:
    counts = Counter(task["task"] for task in tasks)
    for task in tasks:
        label = task["task"] if counts[task["task"]] == 1 else f"{task['task']} ({', '.join(task['nodes'])})"
        unknown = ", cause unknown" if task["afterFailures"] else ""
        for each in task["attempts"]:
            yield _ShownAttempt(
                label, f"attempt {each['attempt']}{unknown}" if each["attempt"] > 1 else "", each
            )
        for causes, outcomes in _causes_alike(task["afterFailures"]):
            yield from (
                _ShownAttempt(label, f"after {each['failures']} {'/'.join(causes)}", each)
                for each in outcomes
            )


def _causes_alike(after_failures: Sequence[Json]) -> list[tuple[list[str], list[Json]]]:
    """Group the causes that lead to the same pods, so that they share their rows."""
    groups: dict[str, tuple[list[str], list[Json]]] = {}
    for cause, entries in groupby(after_failures, key=lambda each: each["cause"]):
        outcomes = [{**each, "cause": None, "attempt": None} for each in entries]
        groups.setdefault(repr(outcomes), ([], outcomes))[0].append(cause)
    return list(groups.values())


def _shared_constraints(pods: Sequence[Json]) -> list[str]:
    """Return the constraints that every row has. They are said once, below the table."""
    if len(pods) < 2:
        return []
    return [each for each in pods[0]["constraints"] if all(each in pod["constraints"] for pod in pods)]


def _table(rows: list[dict[str, str]]) -> Table:
    headers = [name for name in _HEADERS if name not in _ONLY_IF_USED or any(row.get(name) for row in rows)]
    table = Table(box=None, pad_edge=False)
    for name in headers:
        wraps = name in ("TASK", "PLACEMENT")
        table.add_column(name, no_wrap=not wraps, overflow="fold")
    for row in rows:
        table.add_row(*(Text(row.get(name, "")) for name in headers))
    return table


def _rows(attempt: _ShownAttempt, shared: Sequence[str]) -> Iterator[dict[str, str]]:
    heading, indent = (f"  {attempt.when}", "    ") if attempt.when else (attempt.task, "  ")
    pods = attempt.outcome["pods"]
    if not attempt.outcome["allowed"]:
        yield {"TASK": heading, "PLACEMENT": "denied"}
    elif [pod["role"] for pod in pods] == ["task"]:
        yield _cells(heading, pods[0], shared)
    else:
        yield {"TASK": heading}
        yield from (_cells(indent + pod["role"], pod, shared) for pod in pods)


def _cells(heading: str, pod: Json, shared: Sequence[str]) -> dict[str, str]:
    def amount(resource: str) -> str:
        sides = filter(None, (pod["total"][side].get(resource) for side in ("requests", "limits")))
        return "..".join(dict.fromkeys(map(str, sides)))

    gpus = (
        f"{count}" if name == GPU else f"{count} {_DOMAIN.sub('', name)}"
        for name, count in pod["gpus"].items()
    )
    placement = [
        " or ".join(pod["accelerators"]),
        *(each for each in pod["constraints"] if each not in shared),
    ]
    return {
        "TASK": " + ".join([heading, *pod["sidecars"]]),
        "CPU": amount("cpu") or "-",
        "MEMORY": amount("memory") or "-",
        "DISK": amount("ephemeral-storage"),
        "SHM": pod["shm"] or "",
        "GPUS": ", ".join(gpus) or "-",
        "PLACEMENT": ", ".join(filter(None, placement)) or ("-" if shared else "any node"),
    }


def _notes(
    attempts: Sequence[_ShownAttempt], shared: Sequence[str], report: Json
) -> Iterator[tuple[str, str, str]]:
    yield "For:", "dim", "project {project}, domain {domain}, namespace {namespace}".format(**report)
    if shared:
        yield "All rows:", "dim", ", ".join(shared)
    said: set[tuple[str, str]] = set()
    for task, when, outcome in attempts:
        where = f"{task}, {when}" if when else task
        if not outcome["allowed"]:
            yield "Denied:", "bold red", f"{where}: {outcome['message']}"
        for warning in outcome["warnings"]:
            if (task, warning) not in said:
                said.add((task, warning))
                yield "Warning:", "yellow", f"{where}: {warning}"
    for warning in report["warnings"]:
        yield "Warning:", "yellow", warning
    names = [task["task"] for task in report["tasks"]]
    for glob in report["unmatchedGlobs"]:
        yield "Warning:", "yellow", f"{glob} matches none of these tasks{did_you_mean(glob, names)}"
    for unseen in report["unseen"]:
        yield "Not seen:", "dim", unseen
