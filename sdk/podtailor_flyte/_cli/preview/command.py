"""Run a preview: find the calls, build their pods, ask podtailor about them, and print the result."""

import argparse
import json
from collections.abc import Mapping, Sequence
from pathlib import Path

from podtailor_flyte._cli.preview.calls import Call, Execution
from podtailor_flyte._cli.preview.flyte1 import Registration
from podtailor_flyte._cli.preview.jobs import make_object
from podtailor_flyte._cli.preview.loading import serialize
from podtailor_flyte._cli.preview.podtailor import Podtailor
from podtailor_flyte._cli.preview.report import task_reports, unmatched_globs
from podtailor_flyte._cli.preview.table import print_report

MAX_ATTEMPTS = 11  # enough for the longest `on-retry`, and for growth to show its trend

_FLYTES_OWN = "Flyte's own configuration: its default pod template, and a project's defaults and limits"


def preview(options: argparse.Namespace, launch: Mapping[str, str], policy_flags: Sequence[str]) -> int:
    """Print the report. Return 1 if any attempt of any task would be denied."""
    namespace = options.namespace or f"{options.project}-{options.domain}"
    podtailor = Podtailor(policy_flags, namespace)
    model, models = serialize(Path(options.file), options.name, options.project, options.domain)
    registration = Registration(models)
    calls = list(registration.calls(model, Execution(options.project, options.domain, launch)))

    defaults = podtailor.platform_defaults()
    objects = [make_object(call, attempt, defaults) for call in calls for attempt in _attempts(call)]
    decisions = iter(podtailor.decisions(objects))
    decided = [(call, [next(decisions) for _ in _attempts(call)]) for call in calls]

    tasks = task_reports(decided)
    report = {
        "namespace": namespace,
        "allowed": all(attempt["allowed"] for task in tasks for attempt in task["attempts"]),
        "tasks": tasks,
        "warnings": list(dict.fromkeys(registration.warnings)),
        "unmatchedGlobs": unmatched_globs(decided, launch),
        "unseen": [*dict.fromkeys(registration.unseen), _FLYTES_OWN],
    }
    if options.output == "json":
        print(json.dumps(report, indent=2))
    else:
        print_report(report)
    return 0 if report["allowed"] else 1


def _attempts(call: Call) -> range:
    return range(1, min(call.retries + 1, MAX_ATTEMPTS) + 1)
