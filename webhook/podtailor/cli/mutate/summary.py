"""Prints `mutate -o summary`."""

from collections.abc import Iterable, Iterator, Mapping

from rich.table import Table

from podtailor.cli.console import console, counted, say, text
from podtailor.engine.decision import Outcome
from podtailor.explain.subject import MANAGED
from podtailor.report.summary import DIFFERENT, CauseCount, Summary

MAX_CAUSES = 20
MAX_DETAILS = 4

_OUTCOMES = {
    Outcome.ALLOWED: "unchanged",
    Outcome.PATCHED: "altered",
    Outcome.DENIED: "denied",
    Outcome.FAILED: "failed on an invalid policy or template",
}


def print_summary(summary: Summary) -> None:
    counts = {"pod": summary.outcomes.total() + summary.not_sent - summary.jobs, "job": summary.jobs}
    say((" and ".join(counted(count, noun) for noun, count in counts.items() if count), "bold"))
    rows = [
        (summary.outcomes[outcome], label)
        for outcome, label in _OUTCOMES.items()
        if summary.outcomes[outcome] or outcome is not Outcome.FAILED
    ]
    if summary.not_sent:
        why = f"in kube-system, or with neither Flyte's labels nor {MANAGED}=true"
        rows.append((summary.not_sent, f"never sent to podtailor: {why}"))
    if summary.rewound:
        rows.append((summary.different, "of those allowed would differ from the stored pod"))
    rows += ((count, f"that the audited {would}") for would, count in sorted(summary.audits.items()))
    _print_rows((f"{count:,}", label, "") for count, label in rows)

    before, after = summary.gpus_before, summary.gpus_after
    if before != after:
        say()
        say(("GPUs of the pods that are allowed", "bold"))
        _print_rows(
            (f"{after[name]:,}", f"{name}, from {before[name]:,}", "") for name in sorted(before | after)
        )

    first = ("Denied", "Failed", DIFFERENT, "Altered", "Warnings")
    for title in (*first, *sorted(summary.sections.keys() - set(first))):
        if causes := summary.sections.get(title):
            say()
            say((title, "bold"))
            _print_rows(_cause_rows(causes))
    for note in _notes(summary):
        say()
        console().print(text(note))


def _notes(summary: Summary) -> Iterator[str]:
    yield (
        "This is what would happen if these pods were created again, with every namespace opted in. "
        "Pods that exist are never changed, and pods that the API server refused are not in its lists."
    )
    if summary.tailored_before:
        yield (
            f"Tailored before: {counted(summary.tailored_before, 'pod')}. What podtailor wrote then now "
            "looks like the author's choice: a changed default is missed, a removed rule is not undone, "
            "and a changed `enforce` may deny where a new pod would pass."
            + ("" if summary.rewound else " --rewind undoes it first.")
        )


def _cause_rows(causes: Mapping[str, CauseCount]) -> Iterator[tuple[str, str, str]]:
    ranked = sorted(causes.items(), key=lambda named: -named[1].pods)
    for name, cause in ranked[:MAX_CAUSES]:
        yield f"{cause.pods:,}", name, "cyan"
        for detail, pods in cause.details.most_common(MAX_DETAILS):
            yield "", detail if pods == cause.pods else f"{detail} ({pods:,})", ""
        if len(cause.details) > MAX_DETAILS:
            yield "", f"and {len(cause.details) - MAX_DETAILS:,} more", ""
        before = f"; {cause.tailored_before:,} tailored before" if cause.tailored_before else ""
        yield "", f"such as {cause.example}{before}", "dim"
    if len(ranked) > MAX_CAUSES:
        yield "", f"and {counted(len(ranked) - MAX_CAUSES, 'rarer cause')}", ""


def _print_rows(rows: Iterable[tuple[str, str, str]]) -> None:
    """Print rows, each a count, a text and its style."""
    if not console().is_terminal:  # Don't wrap, so that grep can match whole lines.
        for count, label, _ in rows:
            say(f"{count:>7}  {label}")
        return
    table = Table.grid(padding=(0, 2))
    table.add_column(justify="right", min_width=7)
    table.add_column(overflow="fold")
    for count, label, style in rows:
        table.add_row(count, text(label, style))
    console().print(table)
