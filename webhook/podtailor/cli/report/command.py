"""`podtailor report`: counts who asks for what, from pods or from the server's log."""

import gzip
import io
import json
import re
import sys
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import click

from podtailor.cli.console import progress, warn, write
from podtailor.cli.inputs import read_subjects
from podtailor.cli.offline_warnings import selector_warnings
from podtailor.cli.options import output_option, source_options
from podtailor.cli.report.log_formats import CHUNK_LENGTH, DECISION, find_entries
from podtailor.cli.report.log_reader import Counted, read_log
from podtailor.cli.report.output import Report, as_json, print_report
from podtailor.cli.sources import Sources
from podtailor.policy.catalog.catalog import Catalog
from podtailor.policy.files.config import Source
from podtailor.policy.problems import InputError, suggest
from podtailor.report.usage import COLUMNS, UsageCounts
from podtailor.report.uses import use_of

EXAMPLES = """\b
Examples:
  # Since the replicas started, and what in the cluster nobody has asked for
  kubectl logs -n podtailor -l app.kubernetes.io/name=podtailor --tail=-1 |
    podtailor report --live
\b
  # The GPUs of today's pods, by project and task
  kubectl get pods -A -o json | podtailor report --by project,task
\b
  # What audits would have denied, from an exported log
  podtailor report last-week.json.gz
"""

_HEAD_BYTES = 2**16
_GZIP_MAGIC = b"\x1f\x8b"
_NO_DECISIONS = "the server logs decisions at level info, and `kubectl logs -l` needs --tail=-1"
_UNKNOWN_FORMAT = "export the log as JSON or as raw lines, as `gcloud logging read --format=json` does"
_STARTS_AN_OBJECT = re.compile(
    r'^(?:- )?(?:apiVersion|kind):|\A[\s\[{]*"(?:apiVersion|kind|metadata|items)"', re.MULTILINE
)


def _columns(ctx: click.Context, param: click.Parameter, text: str) -> list[str]:
    names = list(dict.fromkeys(name.strip() for name in text.split(",")))
    for name in names:
        if name not in COLUMNS:
            raise click.BadParameter(f"{name!r} is not a column; {suggest(name, COLUMNS)}")
    return names


@click.command(epilog=EXAMPLES)
@click.argument("file", metavar="[FILE|-]", required=False, type=click.Path(allow_dash=True))
@click.option(
    "--by",
    metavar="COLUMNS",
    default="namespace,template,accelerator",
    show_default=True,
    callback=_columns,
    help=f"What makes a row, out of {', '.join(COLUMNS)}.",
)
@output_option("json")
@source_options()
def report(file: str | None, by: list[str], output: str, sources: Sources) -> None:
    """Count who asks for what, the GPUs granted, denials by cause, and what audits would deny.

    FILE, or else standard input, holds pods or the server's log, as kubectl, stern, logcli, Cloud Logging or
    Docker give it. It may be gzipped. Given the policies, this also lists the templates and accelerators that
    nobody asked for.
    """
    if file is None and sys.stdin.isatty():
        raise click.UsageError("Give a FILE of the server's log or of pods, or pipe one in.")
    config = sources.load(only=sources.namespace)
    name = "<stdin>" if file in (None, "-") else str(file)
    try:
        with click.open_file(file or "-", "rb") as stream:
            log = _read(name, stream, config.catalog, sources.namespace, "task" in by)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{name}: is a damaged or incomplete gzip file: {error}") from None
    except OSError as error:
        raise InputError(f"{name}: {error.strerror}") from None

    usage = UsageCounts(by)
    for use, times in log.uses.items():
        if sources.namespace in (None, use.scope.namespace):
            usage.add(use, times)
    for warning in selector_warnings(config, sources, usage.namespaces):
        warn(warning)
    unused = None if sources.is_empty else usage.unused(config, sources.namespace or "default")
    if output == "json":
        # orjson would refuse a sum of GPUs that needs more than 64 bits.
        write(f"{json.dumps(as_json(Report(usage, log, unused)), indent=2)}\n".encode())
    else:
        print_report(Report(usage, log, unused))


def _read(
    name: str, stream: IO[bytes], catalog: Catalog, namespace: str | None, keeps_tasks: bool
) -> Counted:
    """Count the pods or the log in a stream, which may be gzipped. Raises InputError if it holds neither."""
    buffered = _peekable(stream)
    size = None if name == "<stdin>" else Path(name).stat().st_size or None
    if buffered.peek().startswith(_GZIP_MAGIC):
        buffered, size = _peekable(gzip.GzipFile(fileobj=buffered)), None
    encoding = json.detect_encoding(head := buffered.peek())
    start = head.decode(encoding, "replace")
    if _STARTS_AN_OBJECT.search(start) and f'"message":"{DECISION}"' not in start:
        return _read_pods(Source(name, buffered.read()), catalog, namespace)
    chunks = _chunks(io.TextIOWrapper(buffered, encoding, "replace"), size)
    log = read_log(find_entries(chunks), catalog, keeps_tasks)
    if not log.uses and not log.dry_runs:
        advice = _UNKNOWN_FORMAT if DECISION in start else _NO_DECISIONS
        nothing = f"holds neither pods nor a decision from podtailor's log, in {log.skipped:,} lines"
        raise InputError(f"{name}: {nothing}; {advice}")
    return log


def _peekable(stream: Any) -> "io.BufferedReader[Any]":
    return io.BufferedReader(stream, _HEAD_BYTES)


def _chunks(text: IO[str], size: int | None) -> Iterator[str]:
    with progress() as bar:
        task = bar.add_task("Reading", total=size)
        while chunk := text.read(CHUNK_LENGTH):
            bar.advance(task, len(chunk))
            yield chunk


def _read_pods(source: Source, catalog: Catalog, namespace: str | None) -> Counted:
    counted = Counted()
    subjects = read_subjects(source, namespace, shows_progress=True)
    once = {(each.kind, str(each), each.metadata.get("name") or id(each)): each for each in subjects}
    with progress() as bar:
        for subject in bar.track(once.values(), description="Counting"):
            if subject.is_sent_to_webhook:
                use = use_of(
                    subject, catalog.settings_for(subject.namespace, subject.object), counted.examples
                )
                counted.uses[use] = counted.uses.get(use, 0) + 1
            else:
                counted.skipped += 1
    return counted
