"""`podtailor doctor`: checks a live installation end to end, through the API server alone."""

from collections import Counter

import click

from podtailor.cli.console import write_json
from podtailor.cli.doctor.checks import run_checks
from podtailor.cli.doctor.findings import Result
from podtailor.cli.options import namespace_option, output_option, source_options
from podtailor.cli.page import Page
from podtailor.cli.sources import Sources

EXAMPLES = """\b
Examples:
  # The whole installation
  podtailor doctor
\b
  # One namespace's policies and pods, with the dry run there
  podtailor doctor -n vision-production --context prod
\b
  # Would the cluster bear these policies, if they were applied?
  podtailor doctor --config policies/
\b
  # Only what failed
  podtailor doctor -o json | jq '.checks[] | select(.status == "failed")'
"""

_STYLES = {"ok": "green", "warning": "yellow", "unknown": "yellow", "failed": "bold red"}
_COLUMNS = (14, 9)
_MAX_FINDINGS = 10  # of one check, in text


@click.command(epilog=EXAMPLES)
@namespace_option("Look at this one only, and make the dry run there.")
@output_option("json")
@source_options(without=("live", "namespace", "preset", "shared_namespace"))
def doctor(sources: Sources, namespace: str | None, output: str) -> None:
    """Check a live installation end to end, and say how to fix what is wrong.

    It changes nothing: its one pod is a dry run. A check that you have no right to make is `unknown`.

    With --config or --values, it judges those files as if they were applied. The dry run still meets the
    policies that are in force.

    Exit status: 0 nothing failed and the dry run passed, 1 a check failed, 2 it can't tell.
    """
    page, results = Page(), []
    for result in run_checks(sources, namespace or ""):
        results.append(result)
        if output == "text":
            _print(page, result)
    counts = Counter(result.status.value for result in results)
    status = "failed" if counts["failed"] else results[-1].status.value  # Else the dry run's status.
    if output == "json":
        write_json({"status": status, "checks": [result.to_json() for result in results]})
    else:
        page.heading(", ".join(f"{counts[word]} {word}" for word in reversed(_STYLES) if counts[word]))
    raise SystemExit({"ok": 0, "failed": 1}.get(status, 2))


def _print(page: Page, result: Result) -> None:
    worst_first = sorted(result.findings, key=lambda finding: -list(_STYLES).index(finding.status))
    for number, finding in enumerate(worst_first[:_MAX_FINDINGS]):
        name = "" if number else result.name
        page.row(_COLUMNS, (name, "bold"), (finding.status, _STYLES[finding.status]), finding.message)
        if finding.fix:
            page.row(_COLUMNS, "", ("  fix", "dim"), finding.fix)
        lines = (finding.command or "").splitlines()
        for line in lines:
            page.command(line, 4 if len(lines) == 1 else 0)  # A shell ignores an indented EOF.
    if (more := len(worst_first) - _MAX_FINDINGS) > 0:
        page.paragraph(f"And {more:,} more; -o json lists them all.", sum(_COLUMNS))
