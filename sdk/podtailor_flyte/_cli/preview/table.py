"""Print a preview as text: one table, then the denials, the warnings and what could not be seen."""

import re
import sys
from collections import Counter
from collections.abc import Iterator

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from podtailor_flyte._cli.preview.calls import Json
from podtailor_flyte._cli.preview.pods import GPU

_HEADERS = ("TASK", "CPU", "MEMORY", "DISK", "SHM", "GPUS", "PLACEMENT")
_ONLY_IF_USED = ("DISK", "SHM")
_DOMAIN = re.compile(r"[\w.-]+/")  # of a label's or a resource's name


def print_report(report: Json) -> None:
    is_terminal = sys.stdout.isatty()
    console = Console(width=None if is_terminal else 10_000, highlight=False)  # grep wants whole lines
    counts = Counter(task["task"] for task in report["tasks"])
    labelled = [
        (task["task"] if counts[task["task"]] == 1 else f"{task['task']} ({', '.join(task['nodes'])})", task)
        for task in report["tasks"]
    ]
    rows = [row for label, task in labelled for row in _rows(label, task["attempts"])]
    if is_terminal:
        rows = [{**row, "PLACEMENT": _DOMAIN.sub("", row.get("PLACEMENT", ""))} for row in rows]
    _print(console, _table(rows))

    notes = Table.grid(Column(no_wrap=True), Column(overflow="fold"), padding=(0, 1))
    for heading, style, text in _notes(labelled, report):
        notes.add_row(Text(heading, style), Text(text))
    console.print()
    _print(console, notes)


def _print(console: Console, table: Table) -> None:
    with console.capture() as captured:
        console.print(table)
    for line in captured.get().splitlines():
        print(line.rstrip())


def _table(rows: list[dict[str, str]]) -> Table:
    headers = [name for name in _HEADERS if name not in _ONLY_IF_USED or any(row.get(name) for row in rows)]
    table = Table(box=None, pad_edge=False)
    for name in headers:
        wraps = name in ("TASK", "PLACEMENT")
        table.add_column(name, no_wrap=not wraps, overflow="fold")
    for row in rows:
        table.add_row(*(Text(row.get(name, "")) for name in headers))
    return table


def _rows(label: str, attempts: list[Json]) -> Iterator[dict[str, str]]:
    for attempt in attempts:
        heading, indent = (
            (label, "  ") if attempt["attempt"] == 1 else (f"  attempt {attempt['attempt']}", "    ")
        )
        if not attempt["allowed"]:
            yield {"TASK": heading, "PLACEMENT": "denied"}
        elif [pod["role"] for pod in attempt["pods"]] == ["task"]:
            yield _cells(heading, attempt["pods"][0])
        else:
            yield {"TASK": heading}
            yield from (_cells(indent + pod["role"], pod) for pod in attempt["pods"])


def _cells(heading: str, pod: Json) -> dict[str, str]:
    def amount(resource: str) -> str:
        sides = filter(None, (pod[side].get(resource) for side in ("requests", "limits")))
        return "..".join(dict.fromkeys(map(str, sides)))

    gpus = (
        f"{count}" if name == GPU else f"{count} {_DOMAIN.sub('', name)}"
        for name, count in pod["gpus"].items()
    )
    return {
        "TASK": heading,
        "CPU": amount("cpu") or "-",
        "MEMORY": amount("memory") or "-",
        "DISK": amount("ephemeral-storage"),
        "SHM": pod["shm"] or "",
        "GPUS": ", ".join(gpus) or "-",
        "PLACEMENT": pod["placement"] or "any node",
    }


def _notes(labelled: list[tuple[str, Json]], report: Json) -> Iterator[tuple[str, str, str]]:
    for label, task in labelled:
        said: set[str] = set()
        for attempt in task["attempts"]:
            where = label if attempt["attempt"] == 1 else f"{label}, attempt {attempt['attempt']}"
            if not attempt["allowed"]:
                yield "Denied:", "bold red", f"{where}: {attempt['message']}"
            for warning in attempt["warnings"]:
                if warning not in said:
                    said.add(warning)
                    yield "Warning:", "yellow", f"{where}: {warning}"
    for warning in report["warnings"]:
        yield "Warning:", "yellow", warning
    for glob in report["unmatchedGlobs"]:
        yield "Warning:", "yellow", f"{glob} matches none of these tasks"
    for unseen in report["unseen"]:
        yield "Not seen:", "dim", unseen
