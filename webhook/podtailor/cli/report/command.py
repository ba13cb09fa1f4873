"""`podtailor report`: counts who asks for what, from pods or from the server's log."""

import io
import json
import re
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import IO

import click

from podtailor.cli.console import progress, warn, write_json
from podtailor.cli.inputs import read_subjects
from podtailor.cli.offline_warnings import selector_warnings
from podtailor.cli.options import source_options
from podtailor.cli.report.log_reader import MARK, Log, read_log
from podtailor.cli.report.output import Report, as_json, print_report
from podtailor.cli.sources import Sources
from podtailor.policy.catalog.catalog import Catalog
from podtailor.policy.files.config import Source
from podtailor.policy.problems import InputError, suggest
from podtailor.report.usage import COLUMNS, Usage
from podtailor.report.uses import use_of

EXAMPLES = """\b
Examples:
  # Since the replicas started, and what in the cluster nobody has asked for
  kubectl logs -n podtailor -l app.kubernetes.io/name=podtailor --tail=-1 |
    podtailor report --live
\b
  # The GPUs of today's pods, by task
  kubectl get pods -A -o json | podtailor report --by namespace,task
"""

_HEAD_BYTES = 2**16
_MAX_LINE_LENGTH = 2**20  # longer than any line that the server writes
_STARTS_AN_OBJECT = re.compile(r'^(?:- )?(?:apiVersion|kind):|\A[\s\[{]*"(?:apiVersion|kind|metadata)"', re.M)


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
@click.option("-o", "--output", type=click.Choice(["text", "json"]), default="text", show_default=True)
@source_options()
def report(file: str | None, by: list[str], output: str, sources: Sources) -> None:
    """Count who asks for what, the GPUs granted, and denials by cause.

    FILE, or else standard input, holds the server's log or pods. Given the policies, this also lists the
    templates and accelerators that nobody asked for.
    """
    if file is None and sys.stdin.isatty():
        raise click.UsageError("Give a FILE of the server's log or of pods, or pipe one in.")
    config = sources.load(only=sources.namespace)
    if file in (None, "-"):
        log = _read("<stdin>", sys.stdin.buffer, None, config.catalog, sources, "task" in by)
    else:
        try:
            with Path(file).open("rb") as stream:
                size = Path(file).stat().st_size or None
                log = _read(file, stream, size, config.catalog, sources, "task" in by)
        except OSError as error:
            raise InputError(f"{file}: {error.strerror}") from None

    usage = Usage(by)
    for use, times in log.uses.items():
        if sources.namespace in (None, use.namespace):
            usage.add(use, times)
    for warning in selector_warnings(config, sources, usage.namespaces):
        warn(warning)
    unused = None if sources.is_empty else usage.unused(config, sources.namespace or "default")
    if output == "json":
        write_json(as_json(Report(usage, log, unused)))
    else:
        print_report(Report(usage, log, unused))


def _read(
    name: str, stream: IO[bytes], size: int | None, catalog: Catalog, sources: Sources, keeps_tasks: bool
) -> Log:
    buffered = io.BufferedReader(stream, _HEAD_BYTES)  # type: ignore[type-var]
    encoding = json.detect_encoding(head := buffered.peek())
    start = head.decode(encoding, "replace")
    if _STARTS_AN_OBJECT.search(start) and f'"message":{MARK}' not in start:
        return _read_pods(Source(name, buffered.read()), catalog, sources.namespace)
    lines = _lines(io.TextIOWrapper(buffered, encoding, "replace"), size)
    log = read_log(lines, lambda namespace: catalog.settings(namespace).gpu, keeps_tasks)
    if not log.uses and not log.dry_runs:
        raise InputError(
            f"{name}: holds neither pods nor a decision from podtailor's log, in {log.skipped:,} lines; "
            "the server logs decisions at level info, and `kubectl logs -l` needs --tail=-1"
        )
    return log


def _lines(text: IO[str], size: int | None) -> Iterator[str]:
    with progress() as bar:
        task, length = bar.add_task("Reading", total=size), 0
        for number, line in enumerate(iter(partial(text.readline, _MAX_LINE_LENGTH), "")):
            length += len(line)
            if not number % 4096:
                bar.update(task, completed=length, description=f"Reading line {number:,}")
            yield line


def _read_pods(source: Source, catalog: Catalog, namespace: str | None) -> Log:
    log = Log()
    subjects = read_subjects(source, namespace, shows_progress=True)
    once = {(each.kind, str(each), each.metadata.get("name") or id(each)): each for each in subjects}
    with progress() as bar:
        for subject in bar.track(once.values(), description="Counting"):
            if subject.is_sent_to_webhook:
                use = use_of(subject, catalog.settings(subject.namespace))
                log.uses[use] = log.uses.get(use, 0) + 1
            else:
                log.skipped += 1
    return log
