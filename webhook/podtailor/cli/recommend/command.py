"""`podtailor recommend`: reads what tasks used from Prometheus, and prints or stores their profiles."""

import re
import sys
from pathlib import Path

import click

from podtailor.cli.console import counted, progress, say, warn, write, write_json
from podtailor.cli.options import (
    FILE,
    context_option,
    kubeconfig_option,
    namespace_option,
    output_option,
    setting,
)
from podtailor.cli.recommend.credentials import request_headers
from podtailor.cli.recommend.document import as_json
from podtailor.cli.recommend.text import print_estimates
from podtailor.cli.sources import Sources
from podtailor.cli.yaml_writer import to_yaml
from podtailor.cluster.profile_store import ProfileStore, Stored
from podtailor.history.profiles import profile_object
from podtailor.history.runs import DAY_SECONDS, Run, SizedTask, history_of
from podtailor.history.savings import estimate, tally_runs
from podtailor.kube.names import quote
from podtailor.policy.spec.profile import ASKED_LABEL
from podtailor.prometheus.client import Prometheus
from podtailor.prometheus.reader import HOW_TO_EXPORT_LABELS, RunReader

EXAMPLES = """\b
Examples:
  # Which tasks waste most. This needs no cluster, and changes nothing
  podtailor recommend --prometheus http://localhost:9090
\b
  # One namespace's profiles, for review or for Git
  podtailor recommend --prometheus http://localhost:9090 -n vision -o yaml
\b
  # Merge the last two days' runs into the cluster's profiles, from Mimir
  podtailor recommend --prometheus https://mimir.example.com/prometheus \\
    --header 'X-Scope-OrgID: ml' --token-file token --since 2d --apply
"""

_UNIT_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": DAY_SECONDS, "w": 7 * DAY_SECONDS}
_MAX_DAYS = 400


def _seconds(ctx: click.Context, param: click.Parameter, text: str) -> int:
    """Read a duration as Prometheus writes them, such as `14d` or `1h30m`."""
    written = text.strip().lower()
    if not re.fullmatch(r"(?:[0-9]{1,9}[smhdw])+", written):
        raise click.BadParameter(f"{quote(text)} is not a duration; write it as 90s, 30m, 12h, 14d or 2w")
    seconds = sum(int(count) * _UNIT_SECONDS[unit] for count, unit in re.findall(r"([0-9]+)(.)", written))
    if not 0 < seconds <= _MAX_DAYS * DAY_SECONDS:
        raise click.BadParameter(f"{quote(text)} must be above zero, and at most {_MAX_DAYS}d")
    return seconds


@click.command(epilog=EXAMPLES)
@setting(
    "--prometheus",
    "The address of Prometheus, Thanos, Mimir or VictoriaMetrics.",
    metavar="URL",
    required=True,
)
@namespace_option("Otherwise, every namespace.")
@setting("--since", "How far back to read.", metavar="DURATION", default="14d", callback=_seconds)
@output_option("json", "yaml")
@click.option("--apply", is_flag=True, help="Merge the runs into the cluster's TaskProfiles.")
@setting("--token-file", "A bearer token for Prometheus.", type=FILE)
@click.option(
    "--header",
    metavar="'NAME: VALUE'",
    multiple=True,
    help="A header for Prometheus, or @FILE with one on each line. Repeatable.",
)
@setting("--ca-file", "The CA of Prometheus's certificate.", type=FILE)
@click.option(
    "--timeout",
    metavar="DURATION",
    default="60s",
    show_default=True,
    callback=_seconds,
    help="How long to wait for each query.",
)
@kubeconfig_option
@context_option
def recommend(
    prometheus: str,
    namespace: str | None,
    since: int,
    output: str,
    apply: bool,
    token_file: Path | None,
    header: tuple[str, ...],
    ca_file: Path | None,
    timeout: int,
    kubeconfig: Path | None,
    context: str | None,
) -> None:
    """Size each task from what its runs used, as Prometheus recorded it.

    The text ranks tasks by what would be saved or added. The YAML is a TaskProfile for each task, which the
    webhook follows where a rule has `sizeFromHistory`.
    """
    client = Prometheus(prometheus.strip(), request_headers(token_file, header), ca_file, timeout)
    cluster = Sources(kubeconfig=kubeconfig, context=context)
    store = ProfileStore(cluster.connect(), namespace) if apply else None
    with progress() as bars:
        bar = bars.add_task("Reading Prometheus", total=None)
        reader = RunReader(client, since, namespace)
        bars.update(bar, total=len(reader.windows))
        tallies = tally_runs(reader.runs(lambda: bars.advance(bar)))
    for warning in reader.warnings:
        warn(warning)

    # Nothing is stored until every query has been answered in full.
    histories = {task: history for task in sorted(tallies) if (history := history_of(tallies[task].recent))}
    stored = _store(store, histories, reader) if store else None
    histories |= stored.histories if stored else {}

    if output == "yaml":
        for task, history in histories.items():
            write(f"---\n{to_yaml(profile_object(task, history))}".encode())
        if not histories:
            warn("there is no profile to print: no run has ended that lasted a minute or was killed")
    else:
        estimates = [estimate(task, tally, histories.get(task, [])) for task, tally in tallies.items()]
        if output == "json":
            write_json(as_json(estimates, reader.now - since, reader.now))
        else:
            print_estimates(estimates, since, suggest_next_step=not apply)
    if stored:
        _report_changes(stored, is_beside_data=output != "text")


def _store(store: ProfileStore, histories: dict[SizedTask, list[Run]], reader: RunReader) -> Stored:
    with progress() as bars:
        stored = store.merge(
            histories, reader.now, lambda jobs: bars.track(jobs, description="Storing profiles")
        )
    if histories and stored.had_profiles and not reader.saw_asked_label:
        warn(
            f"no pod has the label {ASKED_LABEL} in Prometheus. Either no rule has `sizeFromHistory` yet, or "
            "the label is not exported, and then resized pods are filed under the wrong size."
        )
        for line in HOW_TO_EXPORT_LABELS.splitlines():
            say(line, stderr=True)
    return stored


def _report_changes(stored: Stored, is_beside_data: bool) -> None:
    for warning in stored.warnings:
        warn(warning)
    changes = ", ".join(f"{count:,} {change}" for change, count in sorted(stored.changes.items()))
    say(("TaskProfiles: ", "bold"), changes or "none to store", stderr=is_beside_data)
    if stored.failures:
        failed = counted(len(stored.failures), "profile")
        say(("Error: ", "red"), f"{failed} could not be stored. The first: {stored.failures[0]}", stderr=True)
        sys.exit(1)
