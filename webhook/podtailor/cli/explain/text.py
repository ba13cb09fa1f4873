"""Prints an explanation for people to read."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from podtailor.cli.console import counted
from podtailor.cli.explain.fields import LayerNames, layers_in, print_fields
from podtailor.cli.explain.verdict import verdict_of
from podtailor.cli.page import Page
from podtailor.explain.explanation import Decided, Explanation, Recorded
from podtailor.explain.record.drift import Drift, State
from podtailor.explain.retries import Retry
from podtailor.explain.scheduling.nodes import Mismatch
from podtailor.explain.scheduling.obstacles import Scheduling
from podtailor.explain.scope import Exclusions
from podtailor.kube.node_fit import Fit, ObstacleKind
from podtailor.policy.fragments.layers import LayerId

_MAX_GROUPS = 8
_MAX_EXAMPLES = 3

_RECORDS = {
    "complete": "was recorded at admission as follows",
    "truncated": "was recorded at admission, in part, as follows",
    "unreadable": "has a record that can't be read",
    "absent": "has no record of admission",
}
_DRIFTS = {
    State.UNCHANGED: ("unchanged", ""),
    State.CHANGED: ("changed: was {admitted}, is {now}", "yellow"),
    State.REPLACED: ("replaced by a newer object", "yellow"),
    State.DELETED: ("deleted", "yellow"),
    State.DESELECTED: ("no longer selects it", "yellow"),
    State.ADDED: ("applies now, and did not then", "yellow"),
    State.UNKNOWN: ("can't tell", ""),
}
_VERDICTS = {
    Fit.FITS: ("could hold it", "green"),
    Fit.FULL: ("could hold it, but full now", "yellow"),
    Fit.UNAVAILABLE: ("could hold it, but out of service now", "yellow"),
    Fit.NEVER: ("could never hold it", "red"),
}


def print_explanation(explanation: Explanation) -> None:
    page, names = Page(), LayerNames(_layers(explanation))
    _print_verdict(page, f"{explanation.kind} {explanation.namespace}/{explanation.name}", explanation)
    _print_waits(page, explanation)
    _print_details(page, explanation, names)
    for role in _shown_roles(explanation):
        if role.admission:
            page.blank()
            _print_verdict(page, f"Role {role.role}", role)
        _print_details(page, role, names)
    legend = [f"{origin}: {', '.join(layers)}" for origin, layers in names.legend().items()]
    _print_list(page, "Where the layers are written", legend)
    if explanation.scope:
        _print_exclusions(page, explanation.scope)
    _print_list(page, "Could not be read", explanation.unread)


def _print_exclusions(page: Page, scope: Exclusions) -> None:
    labels = {"project": scope.project, "domain": scope.domain}
    has = " and ".join(f"no {name}" if value is None else f"{name} {value}" for name, value in labels.items())
    _print_list(page, f"It has {has}, so these policies don't apply", [_some(scope.excluded)])


def _shown_roles(job: Explanation) -> list[Explanation]:
    """Return a job's roles without their problems and warnings, which the job itself has listed."""
    if job.admission and job.admission.problems:
        return []
    return [
        replace(role, admission=role.admission and replace(role.admission, warnings=[])) for role in job.roles
    ]


def _print_verdict(page: Page, subject: str, explanation: Explanation) -> None:
    words, style = verdict_of(explanation)
    page.paragraph(f"{subject} {words}.", style=style)


def _print_waits(page: Page, explanation: Explanation) -> None:
    """Print why Hold or Kueue keeps the pod or job from starting."""
    if held := explanation.held:
        _print_list(page, "Why", [held.cause], "yellow")
        _print_list(page, "What frees it", held.remedies)
        page.row([2], "*", "To delete it by hand:")
        page.command(held.command, 4)
    if wait := explanation.kueue:
        queue = f" in the queue {wait.queue}" if wait.queue else ""
        page.heading(f"Kueue holds it{queue}" + (f", as Workload {wait.workload}" if wait.workload else ""))
        for reason in wait.reasons:
            page.row([2], "*", (reason, "yellow"))


def _print_details(page: Page, explanation: Explanation, names: LayerNames) -> None:
    scheduling = explanation.scheduling
    # Whoever asks about a Pending pod wants to know why it waits, so that comes before its fields.
    is_pending = explanation.phase == "Pending"
    if scheduling and is_pending:
        _print_scheduling(page, scheduling, names)
    if explanation.admission:
        _print_admission(page, explanation.admission, names)
    if record := explanation.record:
        subject = f"Role {explanation.role}" if explanation.role and not explanation.admission else "It"
        page.heading(f"{subject} {_RECORDS[record.state]}.")
        _print_record(page, record, names)
    _print_list(page, "Size from history", explanation.history)
    if explanation.retry:
        _print_retry(page, explanation.retry, names)
    if scheduling and not is_pending:
        _print_scheduling(page, scheduling, names)


def _print_retry(page: Page, retry: Retry, names: LayerNames) -> None:
    after = f" (after {', '.join(retry.failures)})" if retry.failures else ""
    page.heading(
        f"This is attempt {retry.attempt:,}{after}" + (", which changes these." if retry.fields else ".")
    )
    if retry.fields:
        print_fields(page, retry.fields, names)
    if not retry.failures:
        page.paragraph("Nothing says why it failed before, so each earlier failure counts as Unknown.")


def _layers(explanation: Explanation) -> Iterator[LayerId]:
    if admission := explanation.admission:
        yield from layers_in(admission.fields)
        for audit in admission.audits:
            yield from layers_in(audit.fields)
    for part in (explanation.record, explanation.retry):
        yield from layers_in(part.fields if part else ())
    for role in _shown_roles(explanation):
        yield from _layers(role)


def _print_list(page: Page, title: str, lines: Sequence[str], style: str = "") -> None:
    if lines:
        page.heading(title)
    for line in lines:
        page.row([2], "*", (line, style))


def _print_admission(page: Page, admission: Decided, names: LayerNames) -> None:
    _print_list(page, counted(len(admission.problems), "problem"), admission.problems)
    if admission.fields:
        print_fields(page, admission.fields, names)
    _print_list(page, "Warnings", admission.warnings, "yellow")
    for audit in admission.audits:
        _print_list(page, f"In Audit mode, {audit.origin} would deny it", audit.problems)
        if audit.fields:
            page.heading(f"In Audit mode, {audit.origin} would change it")
            print_fields(page, audit.fields, names)


def _print_record(page: Page, record: Recorded, names: LayerNames) -> None:
    for note in record.notes:
        page.paragraph(note)
    if record.fields:
        print_fields(page, record.fields, names)
    _print_list(page, "Warnings at admission", record.warnings, "yellow")
    for origin, lines in record.audits.items():
        _print_list(page, f"Audit of {origin}", [line.removeprefix("audit: ") for line in lines])
    if record.drift:
        page.heading("Policies and templates since then")
        width = min(max(len(drift.name) for drift in record.drift) + 2, page.width // 2)
        for drift in record.drift:
            page.row([2, width], "", drift.name, _drift_words(drift))


def _drift_words(drift: Drift) -> tuple[str, str]:
    words, style = _DRIFTS[drift.state]
    if drift.state is State.UNKNOWN:
        words += ": it could not be read" if drift.admitted else " whether it applied then"
    return words.format(admitted=drift.admitted, now=drift.now), style


def _print_scheduling(page: Page, scheduling: Scheduling, names: LayerNames) -> None:
    total = sum(len(group.nodes) for group in scheduling.groups)
    page.heading(f"Scheduling, judged on {counted(total, 'node')}" if total else "Scheduling")
    if scheduling.node:
        page.paragraph(f"It is bound to {scheduling.node}, so the scheduler has no more to do.", 2)
    if scheduling.gates:
        gates = ", ".join(scheduling.gates)
        page.paragraph(f"The scheduler won't look at it until these gates are lifted: {gates}.", 2, "yellow")
    for group in scheduling.groups[:_MAX_GROUPS]:
        words, style = _VERDICTS[group.verdict]
        page.paragraph(f"{counted(len(group.nodes), 'node')} {words}: {_some(group.nodes)}", 2, style)
        for cause in group.causes:
            page.row([4, 10], "", cause.kind, _cause_words(cause, names))
    if rest := scheduling.groups[_MAX_GROUPS:]:
        more = counted(sum(len(group.nodes) for group in rest), "more node")
        page.paragraph(f"{more} ruled out in other ways; -o json lists them all.", 2)
    for note in scheduling.notes:
        page.row([2, 2], "", "*", note)
    events = [f"{e.reason} ({e.source}, {e.time[:19]}Z): {e.message}" for e in scheduling.events]
    _print_list(page, "Events", events)


def _cause_words(cause: Mismatch, names: LayerNames) -> str:
    layers = ", ".join(map(names, cause.layers))
    asked = f" (from {layers})" if layers else ""
    found = _some("none" if value is None else value or '""' for value in cause.found)
    match cause.kind:
        case ObstacleKind.LABEL:
            return f"needs {cause.wanted}{asked}; found {found}"
        case ObstacleKind.RESOURCE:
            return f"needs {cause.key} {cause.wanted}{asked}; allocatable {found}"
        case ObstacleKind.FULL:
            return f"needs {cause.key} {cause.wanted}{asked}; free {found}"
        case ObstacleKind.CORDON:
            return "until `kubectl uncordon`"
    return f"{cause.wanted} is not tolerated" + (f" (toleration removed by {layers})" if layers else "")


def _some(words: Iterable[str]) -> str:
    listed = list(words)
    more = len(listed) - _MAX_EXAMPLES
    return ", ".join(listed[:_MAX_EXAMPLES]) + (f" and {more:,} more" if more > 0 else "")
