"""Run a preview: find the calls, build their pods, ask podtailor about them, and print the result."""

import argparse
import json
from collections.abc import Mapping, Sequence
from typing import Any

from podtailor_flyte._cli.preview.attempts import decide
from podtailor_flyte._cli.preview.loading import load
from podtailor_flyte._cli.preview.podtailor import Podtailor
from podtailor_flyte._cli.preview.report import task_reports, unmatched_globs
from podtailor_flyte._cli.preview.table import print_report
from podtailor_flyte._launch import annotation_for_tasks

_FLYTES_OWN = "Flyte's own configuration: its default pod template, and a project's defaults and limits"


def preview(options: argparse.Namespace, entries: Mapping[str, Any], policy_flags: Sequence[str]) -> int:
    """Print the report for a launch with these settings. Return 1 if any attempt would be denied."""
    launch, found = load(options, annotation_for_tasks(entries) if entries else {})
    namespace = options.namespace or ("flyte" if launch.is_flyte2 else f"{launch.project}-{launch.domain}")
    podtailor = Podtailor(policy_flags, namespace)
    decided = decide(found.calls, podtailor, podtailor.platform_defaults(launch.project, launch.domain))

    tasks = task_reports(decided)
    report = {
        "project": launch.project,
        "domain": launch.domain,
        "namespace": namespace,
        "allowed": all(
            each["allowed"] for task in tasks for each in task["attempts"] + task["afterFailures"]
        ),
        "tasks": tasks,
        "warnings": list(dict.fromkeys(found.warnings)),
        "unmatchedGlobs": unmatched_globs(decided, entries),
        "unseen": [*dict.fromkeys(found.unseen), _FLYTES_OWN],
    }
    if options.output == "json":
        print(json.dumps(report, indent=2))
    else:
        print_report(report)
    return 0 if report["allowed"] else 1
