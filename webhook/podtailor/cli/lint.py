"""`podtailor lint`: reports the errors in policies, and settings that are legal but probably mistakes."""

from collections.abc import Sequence
from pathlib import Path

import click

from podtailor.cli.console import counted, say, write_json
from podtailor.cli.options import source_options
from podtailor.cli.sources import ClusterState, Sources
from podtailor.lint.policies import lint_objects
from podtailor.lint.releases import known_release
from podtailor.policy.catalog.catalog import Catalog
from podtailor.policy.files.config import Config, FileError, find_files
from podtailor.policy.problems import InputError

EXAMPLES = """\b
Examples:
  # Check a folder of policies; pods and test cases in it are skipped
  podtailor lint policies/
\b
  # In CI, with the chart's values, and failing on warnings too
  podtailor lint policies/ --values values.yaml --strict
\b
  # A new policy together with those in the cluster
  podtailor lint new.yaml --live
\b
  # Before a rollback: which stored policies would 0.2.0 refuse?
  podtailor lint --live --for-release 0.2.0
"""


@click.command(epilog=EXAMPLES)
@click.argument("paths", metavar="[PATH]...", nargs=-1, type=click.Path(exists=True, path_type=Path))
@click.option("--strict", is_flag=True, help="Exit with 1 on a warning too.")
@click.option(
    "--for-release",
    metavar="VERSION",
    help="Also count as an error whatever this older release would refuse.",
)
@click.option("-o", "--output", type=click.Choice(["json"]), help="For other programs to read.")
@source_options(without=("config", "shared_namespace"), is_live_by_variable=False)
def lint(
    paths: tuple[Path, ...], strict: bool, for_release: str | None, output: str | None, sources: Sources
) -> None:
    """Check the policies and PodTemplates in files and folders, as one configuration.

    An error is something that the server would refuse. A warning is about a probable mistake. The exit
    status is 1 if there is an error.
    """
    if not paths and sources.is_empty:
        raise click.UsageError("Give a PATH, --values, --preset or --live.")
    namespace = sources.namespace or "default"
    release = None if for_release is None else known_release(for_release)
    cluster = sources.read_cluster(only=sources.namespace)
    config = _read(paths, sources, cluster, namespace)
    errors = config.errors + config.warnings  # Other commands only skip an invalid TaskProfile.
    if not config.documents and not errors:
        where = ", ".join(map(str, paths)) or "the cluster"
        raise InputError(f"{where}: there is no policy or PodTemplate to check")

    warnings: list[FileError] = []
    for finding in lint_objects(
        config.documents, namespace, watch_failures=cluster.watch_failures, release=release
    ):
        (errors if finding.is_error else warnings).append(finding.document.error(finding.problem))
    for found in (errors, warnings):
        found.sort(key=lambda error: (error.file, error.line or 0))

    if output == "json":
        write_json({"errors": list(map(_as_json, errors)), "warnings": list(map(_as_json, warnings))})
    else:
        _print(errors, warnings, len(config.documents))
    if errors or (strict and warnings):
        raise SystemExit(1)


def _read(paths: Sequence[Path], sources: Sources, cluster: ClusterState, namespace: str) -> Config:
    """Return the configuration with its errors. Other commands' loaders raise them instead."""
    config = Config(Catalog())
    for file in find_files(paths):
        config.add_file(file, namespace)
    for document in sources.chart.documents:
        config.add(document, namespace)
    for document in config.not_replaced(each for each in cluster.documents if each.kind != "Namespace"):
        config.add(document, namespace)
    return config


def _as_json(error: FileError) -> dict[str, object]:
    return {"file": error.file, "line": error.line, "message": error.message}


def _print(errors: list[FileError], warnings: list[FileError], objects: int) -> None:
    for found, word, style in ((errors, "error", "red"), (warnings, "warning", "yellow")):
        for each in found:
            where = f"{each.file}:{each.line}" if each.line else each.file
            say((f"{where}: ", "bold"), (f"{word}: ", style), each.message, stderr=found is warnings)
    say(f"{counted(objects, 'object')}: {counted(len(errors), 'error')}, {counted(len(warnings), 'warning')}")
