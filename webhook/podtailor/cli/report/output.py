"""Prints a report as text or as JSON."""

from collections.abc import Callable, Iterator, Mapping
from itertools import groupby
from typing import NamedTuple

from podtailor.cli.console import counted
from podtailor.cli.page import Page
from podtailor.cli.report.log_reader import Counted
from podtailor.kube.tree import Json
from podtailor.report.usage import Definition, Tally, UsageCounts, UseOutcome

MAX_ROWS = 50
MAX_CAUSES = 20


class Report(NamedTuple):
    usage: UsageCounts
    log: Counted
    unused: list[Definition] | None  # None without policies


def as_json(report: Report) -> Json:
    usage, log, unused = report
    return {
        "pods": usage.total.pods,
        **{result.value: usage.results[result] for result in UseOutcome},
        "admittedJobs": usage.admitted_jobs,
        "dryRuns": log.dry_runs,
        "skipped": log.skipped,
        "gpus": usage.total.gpus,
        "rows": [
            {column: value or None for column, value in zip(usage.by, key, strict=True)} | vars(tally)
            for key, tally in _ranked(usage)
        ],
        "refusals": list(_refusals(report)),
        "wouldDeny": list(_audit_denials(report)),
        "retries": dict(usage.retries.most_common()),
        "unused": None if unused is None else [each._asdict() for each in unused],
    }


def print_report(report: Report) -> None:
    page, (usage, log, unused) = Page(), report
    results = ", ".join(
        f"{usage.results[result]:,} {result}" for result in UseOutcome if usage.results[result]
    )
    page.paragraph(counted(usage.total.pods, "pod") + (f": {results}" if results else ""), style="bold")
    page.paragraph(f"GPUs granted: {_gpus(usage.total.gpus) or 'none'}")
    if retries := ", ".join(f"{pods:,} after {cause}" for cause, pods in usage.retries.most_common()):
        page.paragraph(f"Retries: {retries}")
    left_out = (
        (usage.admitted_jobs, "admitted job, whose pods count", "admitted jobs, whose pods count"),
        (log.dry_runs, "dry run", ""),
        (log.skipped, "other line or pod", "other lines or pods"),
    )
    if parts := [counted(*each) for each in left_out if each[0]]:
        page.paragraph(f"Left out: {'; '.join(parts)}")
    if usage.rows:
        _print_rows(page, usage)
    if usage.refusals:
        _print_refusals(page, list(_refusals(report)))
    if usage.would_deny:
        _print_audit_denials(page, list(_audit_denials(report)))
    elif usage.results[UseOutcome.AUDITED]:
        page.heading("No audit would have denied a pod.")
    if unused is not None:
        _print_unused(page, unused)


def _ranked(usage: UsageCounts) -> list[tuple[tuple[str, ...], Tally]]:
    return sorted(usage.rows.items(), key=lambda row: (-row[1].pods, row[0]))


def _refusals(report: Report) -> Iterator[Json]:
    ranked = sorted(report.usage.refusals.items(), key=lambda each: (-each[1], each[0]))
    for (result, reason, source), pods in ranked:
        example = report.log.examples.refusals.get((reason, source), "")
        yield {
            "outcome": result,
            "reason": reason,
            "source": source or None,
            "pods": pods,
            "example": example,
        }


def _audit_denials(report: Report) -> Iterator[Json]:
    ranked = sorted(report.usage.would_deny.items(), key=lambda each: (-each[1], each[0]))
    for (policy, namespace), pods in ranked:
        example = report.log.examples.audits[policy, namespace]
        yield {"policy": policy or None, "namespace": namespace, "pods": pods, "example": example}


def _gpus(gpus: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in sorted(gpus.items()) if count)


def _print_rows(page: Page, usage: UsageCounts) -> None:
    rows = _ranked(usage)
    page.blank()
    page.table(
        [column.upper() for column in usage.by],
        ["PODS", "REFUSED", "GPUS"],
        [
            [*(value or "-" for value in key), *(f"{n:,}" for n in (t.pods, t.refused, t.gpus.total()))]
            for key, t in rows[:MAX_ROWS]
        ],
    )
    if len(rows) > MAX_ROWS:
        page.paragraph(f"And {counted(len(rows) - MAX_ROWS, 'smaller row')}; -o json lists them all.")


def _print_refusals(page: Page, refusals: list[Json]) -> None:
    def name(each: Json) -> str:
        return f"{each['outcome']}, {each['reason']}" + (f": {each['source']}" if each["source"] else "")

    _print_causes(page, "Refusals, by cause", refusals, name)


def _print_audit_denials(page: Page, denials: list[Json]) -> None:
    def name(each: Json) -> str:
        return f"{each['policy'] or 'no particular policy'}, in {each['namespace']}"

    _print_causes(page, "Audits would deny, by policy and namespace", denials, name)


def _print_causes(page: Page, title: str, causes: list[Json], name: Callable[[Json], str]) -> None:
    """Print the most common causes, each with its number of pods and an example."""
    page.heading(title)
    width = len(f"{causes[0]['pods']:,}")
    for each in causes[:MAX_CAUSES]:
        page.row([2, width + 2], "", f"{each['pods']:>{width},}", (name(each), "cyan"))
        page.paragraph(f"such as {each['example']}", width + 4, "dim")
    if len(causes) > MAX_CAUSES:
        page.paragraph(f"And {counted(len(causes) - MAX_CAUSES, 'rarer cause')}; -o json lists them all.")


def _print_unused(page: Page, unused: list[Definition]) -> None:
    def place(each: Definition) -> str:
        return f"{each.what}s of {each.kind}/{each.object}" + (
            f" in {each.namespace}" if each.namespace else ""
        )

    page.heading("Nobody asked for" if unused else "Every template and accelerator was asked for.")
    for where, group in groupby(sorted(unused, key=place), place):
        page.row([2], "*", f"{where}: {', '.join(each.name for each in group)}")
