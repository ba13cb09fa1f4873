"""`podtailor mutate`: shows what the webhook would do to pods and jobs from a file."""

import sys
from collections.abc import Iterable, Iterator, Sequence

import click
import jsonpatch

from podtailor.cli.console import progress, say, warn, write, write_json
from podtailor.cli.diff import pod_diff, print_diff
from podtailor.cli.inputs import open_source, read_subjects, unshared
from podtailor.cli.mutate.decisions import decision_as_json
from podtailor.cli.mutate.summary import print_summary
from podtailor.cli.offline_warnings import config_warnings
from podtailor.cli.options import attempt_option, source_options
from podtailor.cli.sources import Sources
from podtailor.cli.yaml_writer import to_yaml
from podtailor.engine.decision import Outcome
from podtailor.explain.record.rewind import as_created
from podtailor.explain.subject import MANAGED, Subject
from podtailor.explain.trial import Trial, run_trial
from podtailor.kube.tree import Json
from podtailor.policy.held import can_be_held
from podtailor.report.summary import Summary

EXAMPLES = """\b
Examples:
  # What would happen to this pod under these policies, on its third attempt?
  podtailor mutate pod.yaml --config policies/ --attempt 3
\b
  # The JSON patch, under the cluster's own policies
  podtailor mutate pod.yaml --live -n flytesnacks-development -o patch
\b
  # Which of today's pods would come out differently under new policies?
  kubectl get pods -A -o json |
    podtailor mutate - --rewind --live --config new/ -o summary
"""


@click.command(epilog=EXAMPLES)
@click.argument("file", type=click.Path(allow_dash=True))
@click.option(
    "-o",
    "--output",
    type=click.Choice(["yaml", "json", "patch", "diff", "summary", "decisions"]),
    help="By default, diff on a terminal and yaml in a pipe.",
)
@click.option("--rewind", is_flag=True, help="First undo the changes in podtailor.io/applied.")
@attempt_option
@source_options()
def mutate(file: str, output: str | None, rewind: bool, attempt: int | None, sources: Sources) -> None:
    """Show what the webhook would do to the pods and jobs in FILE, or in standard input if it is -.

    FILE is YAML or JSON: objects, a list of them, or an AdmissionReview. Warnings and denials go to standard
    error. The exit status is 1 if one is denied, and 2 if the input is unusable.
    """
    output = output or ("diff" if sys.stdout.isatty() else "yaml")
    subjects = read_subjects(open_source(file), sources.namespace, shows_progress=output == "summary")
    if output == "patch" and len(subjects) > 1:
        raise click.UsageError(f"-o patch is for one pod, and there are {len(subjects)}; try -o diff.")
    namespaces = {subject.namespace for subject in subjects}
    config = sources.load(only=subjects[0].namespace if len(namespaces) == 1 else None)
    for warning in config_warnings(config, sources, namespaces):
        warn(warning)

    def trial_of(subject: Subject) -> Trial:
        return run_trial(subject, config.catalog, rewind, attempt)

    if output == "summary":
        summary = Summary()
        with progress() as bar:
            for subject in bar.track(subjects, description="Admitting"):
                created = subject._replace(object=as_created(subject.object))
                summary.add(trial_of(created) if subject.is_sent_to_webhook else None)
        print_summary(summary)
        is_refused = bool(summary.refused)
    elif output == "decisions":
        decisions = [decision_as_json(trial_of(subject)) for subject in subjects]
        write_json({"decisions": decisions})
        is_refused = not all(decision["allowed"] for decision in decisions)
    else:
        is_refused = _show(_allowed(map(trial_of, subjects)), subjects, output) < len(subjects)
    if is_refused:
        raise SystemExit(1)


def _show(trials: Iterable[Trial], subjects: Sequence[Subject], output: str) -> int:
    """Print the tailored objects in the chosen format, and return how many there were."""
    results: list[Json] = []
    for trial in trials:
        # Apply the patch as the API server would, so that a wrong patch shows here too.
        result = jsonpatch.apply_patch(unshared(trial.arrived), list(trial.patch), in_place=True)
        if output == "yaml":
            write(("---\n" * bool(results) + to_yaml(result)).encode())
        elif output == "patch":
            write_json(trial.patch)
        elif output == "diff":
            _print_changes(trial, result)
        results.append(result)
    # A List comes out as a List even if it has one item, so that a script can rely on `.items`.
    if output == "json" and (len(subjects) > 1 or "items" in subjects[0].document.path):
        write_json({"apiVersion": "v1", "kind": "List", "items": results})
    elif output == "json" and results:
        write_json(results[0])
    return len(results)


def _allowed(trials: Iterable[Trial]) -> Iterator[Trial]:
    """Yield the trials that were allowed, and print every warning and refusal."""
    for trial in trials:
        subject, decision = trial.subject, trial.decision
        if not subject.is_sent_to_webhook:
            warn(
                f"{subject}: the installed webhook would not see this {'job' if subject.is_job else 'pod'}; "
                f"it takes those with Flyte's labels or {MANAGED}=true, outside kube-system"
            )
        for warning in trial.warnings:
            warn(f"{subject}: {warning}")
        if decision.outcome is Outcome.FAILED and can_be_held(trial.arrived):
            warn(f"{subject}: under failurePolicy: Hold it would be stored and held, instead of refused")
        if decision.problems:
            say((f"{decision.outcome.title()}: ", "bold red"), f"{subject}: {decision.message}", stderr=True)
        else:
            yield trial


def _print_changes(trial: Trial, result: Json) -> None:
    subject = trial.subject
    before = as_created(subject.object) if trial.is_rewound else trial.arrived
    if lines := pod_diff(before, result):
        say((f"--- {subject}{' (as stored)' if trial.is_rewound else ''}", "bold"))
        say((f"+++ {subject} (tailored)", "bold"))
        print_diff(lines)
    else:
        say(f"{subject} is {'as stored' if trial.is_rewound else 'unchanged'}")
